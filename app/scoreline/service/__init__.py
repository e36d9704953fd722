"""A function for each verb, which HTTP, Python and the command line all call."""
