"""Scoreline: an HTTP service that scores models."""

__version__ = "0.2.0"
