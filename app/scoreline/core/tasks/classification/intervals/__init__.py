"""The interval methods of classification."""
