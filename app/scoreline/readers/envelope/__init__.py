"""What wraps the data: its media type, its compression and the parts of a form."""
