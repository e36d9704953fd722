"""Search, recommenders and multilabel ranking."""
