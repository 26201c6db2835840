"""Running probes and hooks. Nothing here stops a container."""
