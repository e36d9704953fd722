"""A reply as JSON, a table or a picture."""
