"""Simulations of drift alarms and of estimates, and the speed of both beside their peers."""
