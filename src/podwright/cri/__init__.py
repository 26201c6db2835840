"""The runtime's client, and its log format."""
