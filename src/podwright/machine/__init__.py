"""One machine: what carries out the decisions of `workloads`. A node of a cluster loads none of this."""
