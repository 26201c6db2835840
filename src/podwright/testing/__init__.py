"""In-memory stand-ins for the runtime and the API server."""
