"""Where pods and the objects that they refer to come from."""
