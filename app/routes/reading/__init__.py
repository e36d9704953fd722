"""From an upload and its query string to a validated request, or to a refusal in plain words."""
