"""Which of the runtime's capabilities are on."""

from collections.abc import Iterable
from typing import NamedTuple

from waypost_protocol.contracts import ContractKind, Mode, Preset, Switch
from waypost_server.config.keys import ModeKeys

_MINIMAL: frozenset[Switch] = frozenset({"guard", "circuit", "delta"})
MODES: dict[Mode, frozenset[Switch]] = {
    "off": frozenset(),
    "minimal": _MINIMAL,
    "balanced": _MINIMAL | {"reconcile"},
    "strict": _MINIMAL | {"reconcile", "investigate"},
    "custom": frozenset(),
}
PRESETS: dict[Preset, tuple[Mode, bool]] = {
    "creative": ("minimal", False),
    "coding": ("balanced", True),
    "external": ("balanced", False),
    "safe": ("strict", True),
}
SWITCH_OF: dict[ContractKind, Switch] = {
    "guard": "guard",
    "circuit": "circuit",
    "nonAtomic": "reconcile",
    "verify": "investigate",
    "followUp": "followUp",
}


class ModeSetting(NamedTuple):
    mode: Mode
    switches: frozenset[Switch]


DEFAULT = ModeSetting("balanced", MODES["balanced"])


def resolve(layers: Iterable[ModeKeys], setting: ModeSetting = DEFAULT) -> ModeSetting:
    """Returns the setting after these layers. Each overrides what it names, and leaves the rest."""
    mode, on = setting
    for layer in layers:
        chosen, follows = PRESETS[layer.preset] if layer.preset else (None, "followUp" in on)
        if chosen := layer.mode or ("custom" if layer.switches is not None else chosen):
            mode = chosen
            on = frozenset(layer.switches or ()) if mode == "custom" else MODES[mode]
            follows = follows and mode not in ("off", "custom")
            follows = follows or "followUp" in on
        if layer.follow_up is not None:
            follows = layer.follow_up
        on = on | {"followUp"} if follows else on - {"followUp"}
    return ModeSetting(mode, on)
