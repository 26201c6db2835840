"""The container hash, which is a wire format: a kubelet restarts a container whose hash differs."""

import functools
import json

from podwright.model.api_types.containers import RawContainer

_FNV_OFFSET = 0x811C9DC5
_FNV_PRIME = 0x01000193
_GO_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def container_hash(container: RawContainer) -> str:
    """The `io.kubernetes.container.hash` annotation as Go kubelets write it since 1.31.

    Only the name and the image count: nothing else of a running container can change.
    """
    return _hash_of(container["name"], container.get("image", ""))


@functools.lru_cache(maxsize=1024)
def _hash_of(name: str, image: str) -> str:
    as_json = json.dumps({"image": image, "name": name}, separators=(",", ":"), ensure_ascii=False)
    # What is hashed is not the JSON but Go's debug print of its bytes.
    numbers = " ".join(map(str, as_json.translate(_GO_JSON_ESCAPES).encode()))
    digest = _FNV_OFFSET
    for byte in f"([]uint8)[{numbers}]".encode():
        digest = (digest ^ byte) * _FNV_PRIME & 0xFFFFFFFF
    return f"{digest:x}"
