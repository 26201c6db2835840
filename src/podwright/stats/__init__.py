"""Usage, read on request."""
