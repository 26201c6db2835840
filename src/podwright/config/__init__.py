"""Flags and KubeletConfiguration."""
