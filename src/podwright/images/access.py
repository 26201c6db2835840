"""Whether a pod may use an image that is already on the node, without asking the registry (KEP-2535)."""

from collections.abc import Iterable

from podwright.config.settings import Settings
from podwright.config.version import is_on
from podwright.images.credentials import Login
from podwright.images.record_files import Access, Account, Record, Secret
from podwright.model.image_names import full_image_name, repository_of

MOST_SECRETS = 100  # A record with this many gains no more by mere use, only by a pull.
OPEN = Access(node_pods_accessible=True)


def is_exempt(settings: Settings, image: str, *, pulled: bool) -> bool:
    """Whether the node's policy asks for no proof. `pulled`: a kubelet is known to have pulled the image."""
    if not is_on("KubeletEnsureSecretPulledImages", settings.feature_gates):
        return True
    match settings.image_pull_credentials_verification_policy:
        case "NeverVerify":
            return True
        case "NeverVerifyPreloadedImages":
            return not pulled
        case "NeverVerifyAllowlistedImages":
            name = repository_of(image)
            return any(
                name.startswith(each[:-1]) if each.endswith("/*") else name == each
                for each in settings.preloaded_images_verification_allowlist
            )
    return False


def needs_record(settings: Settings, image: str, logins: Iterable[Login]) -> bool:
    """Whether a pull that left no trace on disk could give a private image to every pod, after a restart."""
    passes_for_preloaded = is_exempt(settings, image, pulled=False) and not is_exempt(settings, image, pulled=True)
    return passes_for_preloaded and any(proved_by(each) != OPEN for each in logins)


def proved_by(login: Login | None) -> Access:
    """Who may use an image that this login has pulled. The node's own logins, and none, are every pod's."""
    if login is None or login.holder is None:
        return OPEN
    if isinstance(login.holder, Account):
        return Access(kubernetes_service_accounts=(login.holder,))
    return Access(kubernetes_secrets=(login.holder,))


def recorded(record: Record | None, image: str) -> Access:
    """What the record says of the image's repository, however that was spelled."""
    wanted, access = repository_of(full_image_name(image)), Access()
    for repository, each in record.credential_mapping.items() if record else ():
        if repository_of(full_image_name(repository)) == wanted:
            access = merged(access, each)
    return access


def known_login(access: Access, logins: Iterable[Login]) -> Login | None:
    """A login of an account that has pulled the image, or from a Secret that has, or equal to one that has."""
    secrets = access.kubernetes_secrets
    for login in logins:
        if isinstance(holder := login.holder, Secret):
            same_content = any(each.credential_hash == holder.credential_hash for each in secrets)
            if same_content or (len(secrets) < MOST_SECRETS and _place(holder) in map(_place, secrets)):
                return login
        elif holder in access.kubernetes_service_accounts:
            return login
    return None


def merged(old: Access, new: Access) -> Access:
    """A Secret that is in both keeps its new hash."""
    if old.node_pods_accessible or new.node_pods_accessible:
        return OPEN
    secrets = {_place(each): each for each in old.kubernetes_secrets + new.kubernetes_secrets}
    accounts = {*old.kubernetes_service_accounts, *new.kubernetes_service_accounts}
    return Access(tuple(sorted(secrets.values(), key=_place)), tuple(sorted(accounts, key=_place)))


def _place(holder: Secret | Account) -> tuple[str, str, str]:
    return holder.namespace, holder.name, holder.uid
