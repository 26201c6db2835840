"""Whether a Go kubelet will start with the node's feature gates: gates that need gates, and fields that do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from podwright.config.knowledge import Entry, did_you_mean, knowledge
from podwright.config.layers import Given
from podwright.config.values import convert, is_zero
from podwright.upgrade.node import ConfigFile, KubeletSetup

_DEPENDENCIES_FROM = 35
_WHOLE_STAGES = {"AllAlpha": "alpha", "AllBeta": "beta"}
# The kubelet fills these in while their gate is on. If the gate is then turned off, it refuses its own default.
_FILLED_IN = ("crashLoopBackOff.maxContainerRestartPeriod", "imagePullCredentialsVerificationPolicy")
_GATED_EVEN_AT_DEFAULT = (*_FILLED_IN, "memorySwap.swapBehavior")
_OPTION_GATES = {"cpuManagerPolicyOptions": "CPUManagerPolicy", "topologyManagerPolicyOptions": "TopologyManagerPolicy"}


class Gates:
    """The gates of one kubelet version, after it has applied each set of values in turn."""

    def __init__(self, minor: int, *layers: Mapping[str, Given]) -> None:
        self._minor = minor
        self._given: dict[str, Given] = {}
        for layer in layers:
            self._given |= layer
            for name in layer.keys() & _WHOLE_STAGES.keys():
                for gate in knowledge().gates.values():
                    if gate.stage_in(minor) == _WHOLE_STAGES[name]:
                        self._given.setdefault(gate.name, Given(layer[name].raw, f"{name} at {layer[name].origin}"))

    def is_on(self, name: str) -> bool:
        if name in self._given:
            return bool(self._given[name].raw)
        on_from = knowledge().gates[name].on_from
        return on_from is not None and on_from <= self._minor

    def off_among(self, names: Sequence[str]) -> list[str]:
        """A gate that this version lacks guards nothing."""
        return [name for name in names if knowledge().gates[name].exists_in(self._minor) and not self.is_on(name)]

    def unmet_needs(self, gate: Entry) -> list[str]:
        is_in_force = gate.exists_in(self._minor) and self.is_on(gate.name)
        return self.off_among(gate.needs_in(self._minor)) if is_in_force else []

    def describe(self, name: str) -> str:
        return f"{name} ({self._given[name].origin if name in self._given else 'by default'})"


def gate_problems(setup: KubeletSetup, minor: int) -> Iterator[str]:
    """Each reason for which that kubelet would not start. Unknown, removed and locked gates are settled before."""
    flags = {
        name: Given(on, flag.place)
        for flag in setup.flags
        if flag.in_force and flag.entry.field == "featureGates"
        for name, on in flag.value().items()
    }
    files = _gates_in(setup.config_files)
    final = Gates(minor, flags, files | flags)
    # The kubelet applies its defaults after reading --config and again after --config-dir. Both times the files'
    # gates win over the flags'. Without --config, the first defaults are those of a kubelet with no gate set.
    defaulting = [Gates(minor, flags, _gates_in(setup.config_files[:1])) if setup.config_path else Gates(minor)]
    if setup.config_dir:
        defaulting.append(Gates(minor, flags, files))

    if minor >= _DEPENDENCIES_FROM:
        yield from _first_unmet_dependencies(final, Gates(minor, flags), defaulting)
    yield from _fields_without_gates(setup, final, minor)
    yield from _defaults_without_gates(setup, final, defaulting, minor)
    yield from _options_without_gates(setup, final, minor)


def _gates_in(files: Sequence[ConfigFile]) -> dict[str, Given]:
    """A later file changes only the gates that it names, and a null takes a gate, or all of them, away."""
    found: dict[str, Given] = {}
    for file in files:
        block = file.document.find("featureGates")
        if block and isinstance(block.value, dict):
            found |= {name: Given(node.value, f"{file.path}:{node.line}") for name, node in block.value.items()}
        elif block:
            found = {}
    return {name: given for name, given in found.items() if given.raw is not None}


def _first_unmet_dependencies(final: Gates, flags_alone: Gates, defaulting: Sequence[Gates]) -> Iterator[str]:
    """Dependencies are checked at each step of reading, so gates that agree only in the end are refused too."""
    piecemeal = " The kubelet checks its flags and --config before it has read all gates: set these in one place."
    for gates in (final, flags_alone, *defaulting):
        dependents: dict[str, list[str]] = defaultdict(list)
        for gate in knowledge().gates.values():
            for needed in gates.unmet_needs(gate):
                dependents[needed].append(gate.name)
        for needed, names in dependents.items():
            remedy = f"Set {needed}=true, or {','.join(f'{name}=false' for name in names)}."
            yield (
                f"Feature gate {gates.describe(needed)} is off, and from 1.{_DEPENDENCIES_FROM} the kubelet does not "
                f"start while a gate that needs it is on: {', '.join(map(gates.describe, names))}. {remedy}"
                + ("" if gates is final else piecemeal)
            )
        if dependents:
            return


def _fields_without_gates(setup: KubeletSetup, gates: Gates, minor: int) -> Iterator[str]:
    for field in knowledge().fields.values():
        off = gates.off_among(field.needs)
        if off and (given := setup.given(field.name, minor)) and _is_in_use(field, given):
            yield _needs_gate(f"{given.origin}: {field.name}", off[0], gates, minor)


def _is_in_use(field: Entry, given: Given) -> bool:
    if field.name == "tracing":  # Even an empty block asks for tracing.
        return True
    if is_zero(field, given.raw):
        return False
    if field.default is None or field.name in _GATED_EVEN_AT_DEFAULT:
        return True
    try:
        return bool(convert(field, given.raw) != convert(field, field.default))
    except ValueError:
        return True


def _defaults_without_gates(
    setup: KubeletSetup, final: Gates, defaulting: Sequence[Gates], minor: int
) -> Iterator[str]:
    for name in _FILLED_IN:
        field = knowledge().fields[name]
        (gate,) = field.needs
        is_filled_in = any(gates.is_on(gate) for gates in defaulting)
        if field.exists_in(minor) and not setup.given(name, minor) and is_filled_in != final.is_on(gate):
            yield (
                f"Feature gate {final.describe(gate)} has another value when the 1.{minor} kubelet chooses the default "
                f"of {name}, and it would refuse that default. Set the gate only in the file that --config names."
            )


def _options_without_gates(setup: KubeletSetup, gates: Gates, minor: int) -> Iterator[str]:
    for field, prefix in _OPTION_GATES.items():
        given = setup.given(field, minor)
        if given is None or not isinstance(given.raw, dict):
            continue
        # From 1.28 the topology manager's options are not read while it is off.
        if field.startswith("topology") and minor >= 28 and setup.value("topologyManagerPolicy") in (None, "none"):
            continue
        known = {
            name: option
            for name, option in knowledge().policy_options.items()
            if option.field == field and option.exists_in(minor)
        }
        for name in given.raw:
            if name not in known:
                hint = did_you_mean(name, known) or " Remove it."
                yield f"{given.origin}: {field} has no option {name[:80]!r} in 1.{minor}.{hint}"
            elif (stage := known[name].stage_in(minor)) != "stable":
                for gate in gates.off_among([f"{prefix}{stage.title()}Options"]):
                    yield _needs_gate(f"{given.origin}: the option {name}", gate, gates, minor)


def _needs_gate(what: str, gate: str, gates: Gates, minor: int) -> str:
    return (
        f"{what} needs feature gate {gates.describe(gate)}, which is off, so the 1.{minor} kubelet would not start. "
        f"Set {gate}=true, or remove the setting."
    )
