"""The OpenAPI description of the service, derived from the catalogue and the request models."""
