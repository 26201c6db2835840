"""Setting up and tearing down volumes."""
