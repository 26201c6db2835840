"""Cgroups, CPUs and devices."""
