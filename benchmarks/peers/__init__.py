"""The services that Scoreline is timed against."""
