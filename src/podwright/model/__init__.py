"""Values and protocols that every layer shares."""
