"""The HTTP client of probes and hooks.

A probe's verdict decides whether a container is killed, so this client has to send what Go's sends and accept what
Go's accepts. aiohttp rewrites paths, refuses replies that Go takes, and has no HTTP/2.
tests/unit/probes/test_like_go.py holds this package to a recording of the Go kubelet.
"""
