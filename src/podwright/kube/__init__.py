"""The API server's client."""
