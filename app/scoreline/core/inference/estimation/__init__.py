"""Estimates of metrics over rows whose truth has not arrived."""
