"""The HTTP layer: a handler for each group of routes, and the running, rendering and errors that they share."""
