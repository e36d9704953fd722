"""Vega-Lite specifications from results.

Users' text enters a specification as data, in a scale's domain or as a parameter. Vega compiles literal titles and
legend values into expressions, where a class called "if" or "constructor" breaks the picture.
"""
