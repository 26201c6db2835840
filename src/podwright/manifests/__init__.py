"""Reading, defaulting and validating manifests."""
