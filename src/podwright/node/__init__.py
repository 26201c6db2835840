"""The Node object, and protecting the machine."""
