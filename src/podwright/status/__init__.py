"""What goes back to the API server about pods."""
