"""Ranking rows: four kinds of input, each reduced to where the judged items stand in their lists."""
