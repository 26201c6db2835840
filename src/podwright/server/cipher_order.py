"""Which cipher suite of TLS 1.3 the HTTPS API prefers.

OpenSSL prefers AES on every CPU. Without instructions for it, as on a Raspberry Pi 4, AES takes several times as long
as ChaCha20, and limits the speed of every stream. The Go kubelet prefers ChaCha20 there.
"""

import ctypes
import importlib
import re
import ssl
import sys

from podwright.host.cgroups import read_kernel_file

# The ssl module cannot order these suites, so OpenSSL is called directly. In these versions of CPython, the first
# field of an SSLContext is OpenSSL's context.
_KNOWN_LAYOUT = sys.implementation.name == "cpython" and sys.version_info < (3, 15)


def lacks_aes_instructions() -> bool:
    """False on a machine that is neither x86 nor ARM."""
    features = re.search(r"^(?:flags|Features)\s*:(.*)", read_kernel_file("/proc/cpuinfo") or "", re.MULTILINE)
    return features is not None and "aes" not in features[1].split()


def prefer_chacha20(context: ssl.SSLContext) -> None:
    """Changes only the order of the suites that are allowed. Does nothing where OpenSSL is built into Python itself."""
    library = getattr(importlib.import_module("_ssl"), "__file__", None)
    if not (_KNOWN_LAYOUT and library):
        return
    if set_suites := getattr(ctypes.CDLL(library), "SSL_CTX_set_ciphersuites", None):
        allowed = [each["name"] for each in context.get_ciphers() if each["protocol"] == "TLSv1.3"]
        ordered = sorted(allowed, key=lambda name: "CHACHA20" not in name)
        set_suites(ctypes.c_void_p.from_address(id(context) + object.__basicsize__), ":".join(ordered).encode())
