"""The time and memory that an evaluation will take, for a server that must find it a place."""
