"""CRI served on Docker Engine, in a process of its own."""
