"""Why a pull failed, for `explain`. A runtime gives its cause only as text, and knows nothing of the pod's secrets."""

import re
from collections.abc import Sequence

from podwright.images.credentials import Login
from podwright.images.record_files import Secret
from podwright.model.image_names import parse_image_name
from podwright.model.pod import Container

_REFUSED = r"\b40[13] |[Uu]nauthorized|authorization failed|access denied|no basic auth|authentication required"
_CAUSES = (
    ("no match for platform|no matching manifest", "The image has no variant for this node's architecture."),
    ("HTTP response to HTTPS", "{registry} has no TLS. Allow plain HTTP for it in the runtime's configuration."),
    ("x509|certificate", "This node does not trust {registry}. Give the runtime its CA, and check the node's clock."),
    (r"\b429 |toomanyrequests", "{registry} limits pulls. Log in with a pull secret, or use a mirror."),
    ("no space left on device", "Free space on the runtime's disk; `podwright gc` removes unused images."),
    (
        "lookup .*(no such host|misbehaving|unreachable|refused|timeout)",
        "This node cannot resolve {registry}. Check the name, and the node's DNS.",
    ),
    (
        "dial tcp|connection re|timeout",
        "This node cannot reach {registry}. Check the name and port, the network and any proxy.",
    ),
    ("not found|manifest unknown", "{registry} has no such image or tag. Correct the image's name, or push it."),
    ("", "Check the image's name and tag, its pull secret, and that this node reaches the registry."),
)


def pull_remedy(
    container: Container, cause: str, logins: Sequence[Login], secret_problems: Sequence[str], *, present: bool
) -> str:
    """`secret_problems` are sentences on the pull secrets that gave no login. A `present` image is on the node."""
    name = parse_image_name(container.image)
    if re.search(_REFUSED, cause):
        remedy = _refusal(name.registry, logins, secret_problems)
    else:
        remedy = next(each for pattern, each in _CAUSES if re.search(pattern, cause)).format(registry=name.registry)
    if not present or container.raw.get("imagePullPolicy") != "Always":
        return remedy
    default = ", which is the default for :latest and for no tag" if name.tag == "latest" else ""
    return (
        f"The image is on this node, but imagePullPolicy is Always{default}. "
        f"Set it to IfNotPresent to use that copy. Otherwise: {remedy}"
    )


def _refusal(registry: str, logins: Sequence[Login], secret_problems: Sequence[str]) -> str:
    if logins:
        holders = (
            f'pull secret "{each.holder.name}"' if isinstance(each.holder, Secret) else "the node" for each in logins
        )
        refused = f"{registry} refused the login of {' and of '.join(dict.fromkeys(holders))}."
        return " ".join([refused, "Correct it, or check that it may read this image.", *secret_problems])
    if secret_problems:
        return " ".join([f"{registry} wants a login.", *secret_problems])
    return (
        f"{registry} wants a login, and the pod has no imagePullSecrets. Add one. "
        "Some registries answer so for a mistyped name too."
    )
