"""The lab: a real node on a throwaway host. docs/lab.md is its manual."""
