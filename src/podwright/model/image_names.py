"""Image names, short and full."""


def repository_of(name: str) -> str:
    """The name without its tag and digest."""
    name = name.partition("@")[0]
    head, colon, tail = name.rpartition(":")
    return head if colon and "/" not in tail else name


def full_image_name(name: str) -> str:
    """For example, `busybox` is `docker.io/library/busybox:latest`. A digest beats a tag."""
    repository = repository_of(name)
    version = "@" + name.partition("@")[2] if "@" in name else name[len(repository) :] or ":latest"
    host, slash, path = repository.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = "docker.io", repository
    if host in ("docker.io", "index.docker.io"):
        host, path = "docker.io", path if "/" in path else f"library/{path}"
    return f"{host}/{path}{version}"
