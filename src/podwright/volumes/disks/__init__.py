"""Disks that the node itself connects to: iSCSI and Fibre Channel."""
