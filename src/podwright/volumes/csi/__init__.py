"""Volumes that a CSI driver mounts."""
