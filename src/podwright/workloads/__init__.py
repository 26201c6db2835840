"""Workloads, Services and claims on one machine, as pure functions. A node of a cluster loads none of this."""
