# What e2e.test expects of a node beyond the defaults.
enableSystemLogQuery: true
