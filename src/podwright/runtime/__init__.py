"""Observing pods in the runtime, and building its requests."""
