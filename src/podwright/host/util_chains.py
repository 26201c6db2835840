"""makeIPTablesUtilChains: the two chains that kube-proxy and network plugins expect a kubelet to make."""

import asyncio
import logging
import shutil

from podwright.host.commands import CommandError, run_command

log = logging.getLogger(__name__)

CHECK_S = 60
_HINT = "KUBE-IPTABLES-HINT"  # Tells a container whether this machine uses iptables-nft or iptables-legacy.
_FIREWALL = "KUBE-FIREWALL"
# With route_localnet, a neighbour could reach what listens only on 127.0.0.1. kube-proxy adds the very same rule,
# comment and order included, so any other spelling would leave two.
_GUARD = (
    *("-m", "comment", "--comment", "block incoming localnet connections"),
    *("-d", "127.0.0.0/8", "!", "-s", "127.0.0.0/8"),
    *("-m", "conntrack", "!", "--ctstate", "RELATED,ESTABLISHED,DNAT", "-j", "DROP"),
)


async def keep_util_chains() -> None:
    """Make them, and again after a firewall's reload. Returns if iptables cannot make them at all."""
    try:
        await _make()
    except CommandError as error:  # As on a machine with nftables alone, where nothing looks for them.
        level = logging.WARNING if shutil.which("iptables") else logging.INFO
        log.log(level, "%s and %s are not made: %s", _HINT, _FIREWALL, error)
        return
    while True:
        await asyncio.sleep(CHECK_S)
        try:
            if not await _succeeds("-C", _FIREWALL, *_GUARD):
                await _make()
                log.info("made the iptables chain %s again", _FIREWALL)
        except CommandError as error:
            log.warning("cannot restore the iptables chain %s: %s", _FIREWALL, error)


async def _make() -> None:
    """The guard comes last, so that it vouches for the rest."""
    try:
        await _make_chain("ip6tables", "mangle", _HINT)
    except CommandError as error:
        log.debug("%s is not made for IPv6: %s", _HINT, error)
    await _make_chain("iptables", "mangle", _HINT)
    await _make_chain("iptables", "filter", _FIREWALL)
    for verb, chain, rule in (
        ("-I", "INPUT", ("-j", _FIREWALL)),
        ("-I", "OUTPUT", ("-j", _FIREWALL)),
        ("-A", _FIREWALL, _GUARD),
    ):
        if not await _succeeds("-C", chain, *rule):
            await run_command("iptables", "-w", verb, chain, *rule)


async def _make_chain(program: str, table: str, chain: str) -> None:
    await _succeeds("-t", table, "-N", chain, program=program)


async def _succeeds(*arguments: str, program: str = "iptables") -> bool:
    """Status 1 means that the rule to check is absent, or the chain to make is there. Any other failure is raised."""
    try:
        await run_command(program, "-w", *arguments)
    except CommandError as error:
        if error.returncode != 1:
            raise
        return False
    return True
