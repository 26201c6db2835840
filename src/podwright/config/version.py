"""The Kubernetes version that podwright follows, and the form in which it says so."""

from podwright import __version__

FOLLOWED_MINOR = 34

# kubeadm parses this as a semantic version, so our own name can only be build metadata.
KUBELET_VERSION = f"v1.{FOLLOWED_MINOR}.0+podwright.{__version__}"
