"""The bounds of histograms, in seconds, that the Go kubelet's metrics share. prometheus-client's own differ."""

DEFAULT_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
