"""A report for people: its summary in plain words, and its layout as one HTML file."""
