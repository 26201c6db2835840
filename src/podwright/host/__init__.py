"""The machine: files, mounts, cgroups, processes."""
