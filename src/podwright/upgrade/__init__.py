"""Rewriting a node's files for another kubelet version."""
