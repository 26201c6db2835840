"""Time, supervised loops and threads."""
