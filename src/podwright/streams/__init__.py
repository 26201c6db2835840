"""SPDY and WebSocket transports for exec, attach and port-forward."""
