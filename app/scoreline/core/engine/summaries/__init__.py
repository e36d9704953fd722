"""What rows reduce to. Only summaries read rows together with weights."""
