"""Simulates how often the paired tests reject a null that is true."""
