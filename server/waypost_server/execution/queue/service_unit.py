"""Builds the systemd or launchd unit that keeps the daemon going across logouts and reboots."""

import plistlib
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.home import HELD, HOME_VARIABLE
from waypost_protocol.methods.conduct import ServiceUnit

SERVICE_VARIABLE = "WAYPOST_SERVICE"
"""Tells the daemon to stay when it is idle."""
LABEL = "dev.waypost.daemon"
# While a daemon that a client started holds the home, the service's own gives way and retries.
RETRY_SECONDS = 30
_KEPT_VARIABLES = ("PATH", "LANG", HOME_VARIABLE, "XDG_STATE_HOME", "XDG_CONFIG_HOME")


def unit(system: str, python: str, env: Mapping[str, str]) -> ServiceUnit:
    """Returns the unit. Of `env` it holds only what locates programs and the home: never a key."""
    variables = {name: env[name] for name in _KEPT_VARIABLES if env.get(name)}
    variables[SERVICE_VARIABLE] = "1"
    command = [python, "-P", "-m", "waypost_server"]
    user = Path(env.get("HOME") or Path.home())
    if any(re.search(r"[\x00-\x1f\x7f]", text) for text in (python, *variables.values())):
        raise Refusal("setup", "A unit cannot hold a path with a control character in it.")
    if system == "launchd":
        return _launchd(command, variables, user / "Library/LaunchAgents" / f"{LABEL}.plist")
    folder = Path(env.get("XDG_CONFIG_HOME") or user / ".config")
    return _systemd(command, variables, folder / "systemd/user/waypost.service")


def _systemd(command: list[str], variables: Mapping[str, str], path: Path) -> ServiceUnit:
    if re.search(r"""["'\\]""", command[0]):
        raise Refusal("setup", f"systemd cannot run {command[0]}. Install Waypost somewhere else.")
    lines = [
        *("[Unit]", "Description=Waypost", "StartLimitIntervalSec=0", "", "[Service]"),
        f"ExecStart={_quoted(command[0])} {' '.join(command[1:])}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        *("Restart=always", f"RestartSec={RETRY_SECONDS}", f"SuccessExitStatus={HELD}"),
        # The daemon ends its agents itself, after putting their tasks on record as paused.
        *("KillMode=mixed", "", "[Install]", "WantedBy=default.target", ""),
    ]
    reload = "systemctl --user daemon-reload"
    return ServiceUnit(
        path=str(path),
        text="\n".join(lines),
        enable=[
            *_save_commands(path, "systemd"),
            reload,
            f"systemctl --user enable --now {path.name}",
            "loginctl enable-linger",
        ],
        undo=[
            f"systemctl --user disable --now {path.name}",
            shlex.join(["rm", str(path)]),
            reload,
            "loginctl disable-linger",
        ],
    )


def _launchd(command: list[str], variables: Mapping[str, str], path: Path) -> ServiceUnit:
    job = {
        "Label": LABEL,
        "ProgramArguments": command,
        "EnvironmentVariables": dict(variables),
        "RunAtLoad": True,
        "KeepAlive": True,
        "ThrottleInterval": RETRY_SECONDS,
    }
    quoted = shlex.quote(str(path))
    return ServiceUnit(
        path=str(path),
        text=plistlib.dumps(job).decode(),
        enable=[*_save_commands(path, "launchd"), f'launchctl bootstrap "gui/$(id -u)" {quoted}'],
        undo=[f'launchctl bootout "gui/$(id -u)/{LABEL}"', f"rm {quoted}"],
    )


def _save_commands(path: Path, system: str) -> list[str]:
    return [
        shlex.join(["mkdir", "-p", str(path.parent)]),
        f"waypost queue service --system {system} > {shlex.quote(str(path))}",
    ]


def _quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text).replace("%", "%%"))
