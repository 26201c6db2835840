"""The commands: their flags, their output and their exit statuses."""
