"""What a model that ignores its input would score on the same rows."""
