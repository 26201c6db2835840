"""The shapes of Kubernetes objects, for the type checker. At run time each object is the dict that its JSON gave.

Only the fields that podwright uses are listed. Any field may be absent, and an object may have others.
"""
