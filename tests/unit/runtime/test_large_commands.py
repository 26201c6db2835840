"""A command that multiplies a variable costs the agent little memory."""

from support.node_rig import app, on_rig

ENV = [{"name": "A", "value": "x" * 100_000}]
WORDS = ["$(A)"] * 100


@on_rig()
async def test_arguments_are_refused_and_a_probe_fails(rig):
    wordy = rig.put("wordy", containers=[app(env=ENV, args=WORDS)])
    rig.put("probed", containers=[app(env=ENV, readinessProbe={"exec": {"command": ["true", *WORDS]}})])
    await rig.until(lambda: "longer than 6 MiB" in rig.waiting(wordy).get("message", ""))
    await rig.until(lambda: any(why == "Unhealthy" and "6 MiB" in text for _, why, text in rig.events.seen))
    assert (len(rig.created()), rig.requests("ExecSync")) == (1, [])
