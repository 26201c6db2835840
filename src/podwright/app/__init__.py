"""Wiring: the parts of the kubelet and of the Docker shim, put together and run as a process."""
