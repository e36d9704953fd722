"""Vega-Lite specifications from results.

Users' text enters a specification only as a data value or a literal title, never as a field name or an expression.
"""
