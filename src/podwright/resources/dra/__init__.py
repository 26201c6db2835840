"""Dynamic resource allocation: the ResourceClaims of pods, and the drivers that prepare them."""
