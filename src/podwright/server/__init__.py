"""The kubelet's HTTPS API and the local socket."""
