"""The numeric core. It knows nothing of HTTP, pydantic or Dask."""
