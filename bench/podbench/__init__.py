"""The benchmark. Each part measures pairs of samples, ours and theirs, in turns."""
