"""Scoreline: an HTTP service that scores models."""
