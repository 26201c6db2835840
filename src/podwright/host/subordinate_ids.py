"""The user and group IDs that the machine's administrator has set aside for a user, as subuid(5) describes."""

import pwd
import re
import shutil
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError, run_command

ALL_IDS = 2**32


async def subordinate_ids(user: str, etc: Path = Path("/etc")) -> range | None:
    """None if there is no such user. Raises ValueError unless it has one range, the same for users and groups.

    Only `getsubids` knows ranges that come from a directory service. A machine without it has only the files.
    """
    try:
        uid = (await in_thread(pwd.getpwnam, user)).pw_uid
    except KeyError:
        return None
    if program := shutil.which("getsubids"):
        uids, gids = [await _ask(program, *option, user) for option in ((), ("-g",))]
    else:
        uids, gids = [await in_thread(_read, etc / name, (user, str(uid))) for name in ("subuid", "subgid")]
    if len(uids) != 1:
        raise ValueError(f"user {user} has {len(uids)} ranges of subordinate user IDs, and needs one")
    if uids != gids:
        raise ValueError(f"the subordinate user and group IDs of user {user} differ")
    if not (all(re.fullmatch("[0-9]{1,10}", each) for each in uids[0]) and len(uids[0]) == 2):
        raise ValueError(f"the subordinate IDs of user {user} are not a first ID and a count")
    first, count = map(int, uids[0])
    if first + count > ALL_IDS:
        raise ValueError(f"the subordinate IDs of user {user} go beyond {ALL_IDS - 1}")
    return range(first, first + count)


async def _ask(*argv: str) -> list[list[str]]:
    try:
        output = await run_command(*argv, timeout_s=30)
    except CommandError as error:
        raise ValueError(str(error)) from None
    return [line.split()[2:] for line in output.decode(errors="replace").splitlines()]  # "0: USER FIRST COUNT"


def _read(path: Path, names: tuple[str, ...]) -> list[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return []
    entries = (line.strip().split(":") for line in text.splitlines())
    return [entry[1:] for entry in entries if entry[0] in names]
