"""KUBE-IPTABLES-HINT and KUBE-FIREWALL, with real iptables."""

import asyncio

from podwright.host import util_chains
from support import lab

GUARD = (
    '-A KUBE-FIREWALL ! -s 127.0.0.0/8 -d 127.0.0.0/8 -m comment --comment "block incoming localnet connections" '
    "-m conntrack ! --ctstate RELATED,ESTABLISHED,DNAT -j DROP"
)
FILTER = ["-N KUBE-FIREWALL", "-A INPUT -j KUBE-FIREWALL", "-A OUTPUT -j KUBE-FIREWALL", GUARD]


def ours(table="filter"):
    return [rule for rule in lab.run("iptables", "-w", "-t", table, "-S").splitlines() if "KUBE-" in rule]


def remove():
    removal = "*filter\n-D INPUT -j KUBE-FIREWALL\n-D OUTPUT -j KUBE-FIREWALL\n-F KUBE-FIREWALL\n-X KUBE-FIREWALL\n"
    lab.run("iptables", "-w", "-t", "mangle", "-X", "KUBE-IPTABLES-HINT")
    lab.run("iptables-restore", "-w", "--noflush", stdin=f"{removal}COMMIT\n")


async def test_they_are_made_once_and_again_after_a_reload(monkeypatch):
    assert ours() == []
    monkeypatch.setattr(util_chains, "CHECK_S", 0.05)
    keeping = asyncio.create_task(util_chains.keep_util_chains())
    for disturb in (lambda: None, remove, lambda: lab.run("iptables", "-w", "-F", "KUBE-FIREWALL")):
        disturb()
        await lab.eventually(lambda: GUARD in ours())
        assert (ours(), ours("mangle")) == (FILTER, ["-N KUBE-IPTABLES-HINT"])
    keeping.cancel()
    await asyncio.wait([keeping])
    remove()


async def test_a_machine_without_iptables_gets_no_warning(monkeypatch, tmp_path, caplog):
    lab.env("LAB_NODE")
    monkeypatch.setenv("PATH", str(tmp_path))
    caplog.set_level("INFO")
    await util_chains.keep_util_chains()
    assert [(each.levelname, "cannot run iptables" in each.message) for each in caplog.records] == [("INFO", True)]
