"""Which images a credential is for."""

from fnmatch import fnmatchcase

from podwright.model.image_names import DEFAULT_REGISTRY, parse_image_name


def matches(pattern: str, image: str) -> bool:
    """Whether a pattern such as `*.example.com:5000/team` covers the image.

    A `*` stands for part of one label of the host. The ports must be equal, and the path is a prefix.
    """
    try:
        name = parse_image_name(image)
    except ValueError:
        return False
    authority, _, path = pattern.split("://", 1)[-1].partition("/")
    if (path + "/").startswith(("v1/", "v2/")):  # The registry API's prefix, as `docker login` records it.
        path = path[3:]
    if authority == f"index.{DEFAULT_REGISTRY}":
        authority = DEFAULT_REGISTRY
    if authority == name.registry:
        return name.path.startswith(path)
    (host, _, port), (their_host, _, their_port) = authority.partition(":"), name.registry.partition(":")
    labels, their_labels = host.split("."), their_host.split(".")
    return (
        port == their_port
        and len(labels) == len(their_labels)
        and all(map(fnmatchcase, their_labels, labels))
        and name.path.startswith(path)
    )
