"""Pulling and collecting images."""
