"""All that knows of HTTP: routes, admission, the OpenAPI document and the page."""
