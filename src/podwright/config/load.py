"""From the command line to Settings: defaults, then --config, then --config-dir, then flags."""

import sys
from collections.abc import Sequence
from typing import Any

from podwright.config.checks import find_futilities, find_problems
from podwright.config.describe import help_text
from podwright.config.effective import effective_configuration, effective_flags
from podwright.config.eviction import eviction_thresholds
from podwright.config.flags import scan_flags
from podwright.config.knowledge import knowledge
from podwright.config.layers import Given, Layers
from podwright.config.settings import Settings, host_name
from podwright.config.support import support_warnings


def read_flags(argv: Sequence[str]) -> Layers:
    """The flags alone, with no file read. Raises ConfigError."""
    flags = Layers([])
    flags.add_flags(list(scan_flags(argv)))
    return flags


def asks_for_version(flags: Layers) -> bool:
    return flags.value("--version") in ("true", "raw") and not flags.value("--help")


def load_settings(argv: Sequence[str]) -> tuple[Settings, list[str]]:
    """The settings and the warnings to log. Raises ConfigError, or SystemExit after --help."""
    uses = list(scan_flags(argv))
    warnings: list[str] = []
    flags_alone = read_flags(argv)
    if flags_alone.value("--help"):
        sys.stdout.write(help_text())
        raise SystemExit(0)

    layers = Layers(warnings)
    if config := flags_alone.value("--config"):
        layers.add_file(config)
    else:
        layers.add_legacy_defaults()
    if config_dir := flags_alone.value("--config-dir"):
        layers.add_drop_ins(config_dir)
    layers.add_flags(uses)

    settings = _build(layers)
    for label, problem in find_problems(settings):
        raise layers.refuse(label, problem)
    return settings, [*warnings, *find_futilities(settings), *support_warnings(layers, uses)]


def _build(layers: Layers) -> Settings:
    table = knowledge()
    if (layers.value("maxParallelImagePulls") or 1) > 1:
        layers.given.setdefault("serializeImagePulls", Given(False, layers.origin("maxParallelImagePulls")))
    values: dict[str, Any] = {}
    for entry in (*table.fields.values(), *table.flags.values()):
        if entry.setting and entry.label in layers.given:
            value = layers.value(entry.label)
            # An emptied flag such as --root-dir= falls back to the default.
            if value not in (None, "") or entry.keeps_zero:
                values[entry.setting] = value
    values["eviction_hard"], values["eviction_soft"] = eviction_thresholds(layers)
    if not layers.value("serializeImagePulls"):
        values.setdefault("max_parallel_image_pulls", None)
    if values.get("enforce_node_allocatable") == ("none",):
        values["enforce_node_allocatable"] = ()
    if values.get("tls_min_version") != "VersionTLS13":
        values.pop("tls_min_version", None)
    values["node_name"] = values.get("hostname_override", "").strip().lower() or host_name()
    return Settings(**values, configz=effective_configuration(layers), flagz=effective_flags(layers))
