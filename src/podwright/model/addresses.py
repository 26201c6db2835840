"""IP addresses as Kubernetes reads them."""

import ipaddress
import re


def without_leading_zeros(text: str) -> str:
    """Kubernetes reads 010.0.0.1 as 10.0.0.1, where Python refuses it."""
    return re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9])", "", text)


def parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Raises ValueError. An IPv4 address in IPv6's notation, such as ::ffff:10.0.0.1, is an IPv4 address."""
    address = ipaddress.ip_address(without_leading_zeros(text))
    return getattr(address, "ipv4_mapped", None) or address


def is_ip(text: str) -> bool:
    try:
        parse_ip(text)
    except ValueError:
        return False
    return True
