"""The daemon as a process: one for each home, logging to a file, leaving when idle."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Mapping
from logging.handlers import RotatingFileHandler

import filelock

from waypost_protocol import __version__
from waypost_protocol.base import Model
from waypost_protocol.errors import Refusal
from waypost_protocol.home import HELD, Home, remedy
from waypost_server.background_jobs import cancel_other_tasks
from waypost_server.redaction import Redactor

log = logging.getLogger("waypost_server")

MAX_LOG_BYTES = 5 * 2**20
# A daemon that is leaving holds the lock a moment longer than its socket.
LOCK_TIMEOUT_SECONDS = 0.3
# While a thread computes, one request waits this long for the interpreter a dozen times over.
SWITCH_INTERVAL_SECONDS = 0.0005


def main(standalone: bool) -> int:
    home = Home()
    try:
        home.create()
        with filelock.FileLock(home.lock, timeout=LOCK_TIMEOUT_SECONDS, mode=0o600):
            home.holder.write_text(_describe_holder(standalone))
            asyncio.run(_serve(home, standalone, _start_logging(home)))
    except filelock.Timeout:
        holder = home.holder.read_text() if home.holder.exists() else "another daemon"
        print(f"{home.path} is held by {holder}.", file=sys.stderr)
        # A standalone daemon will never open the socket that a client is waiting for.
        return 2 if standalone or "--standalone" in holder else HELD
    except Refusal as refusal:
        print(refusal.message, file=sys.stderr)
        return 2
    except OSError as error:
        cause = f"The daemon cannot use {error.filename or home.path}: {error.strerror}."
        print(cause, remedy(error), file=sys.stderr)
        return 2
    return 0


def _describe_holder(standalone: bool) -> str:
    """Returns what a daemon that finds the home locked by this one will say of it."""
    who = "`waypost serve --standalone`" if standalone else "a daemon"
    advice = "Set" if standalone else "Stop it with `waypost daemon stop`, or set"
    return f"{who}, process {os.getpid()}. {advice} WAYPOST_HOME to another folder"


class _RedactingFormatter(logging.Formatter):
    environments: Callable[[], list[Mapping[str, str]]] = list
    """The environments of clients, whose keys the daemon's own environment may lack."""

    def format(self, record: logging.LogRecord) -> str:
        return Redactor(os.environ, *self.environments())(super().format(record))


def _start_logging(home: Home) -> _RedactingFormatter:
    handler = RotatingFileHandler(
        home.log, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8", errors="backslashreplace"
    )
    formatter = _RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(formatter)
    # A line that could not be written would be printed as it is, and that leads to the log too.
    logging.raiseExceptions = False
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.INFO)
    # pygls logs whole messages, and those hold what people typed.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    # dotenv is given a line at a time, so it would call each malformed one line 1.
    logging.getLogger("dotenv").setLevel(logging.ERROR)
    return formatter


async def _serve(home: Home, standalone: bool, formatter: _RedactingFormatter) -> None:
    # Nearly all that is imported lives to the end, so a collection would only take time.
    gc.disable()
    # Only the generated reference needs the protocol's docstrings, which are slow to read.
    Model.model_config["use_attribute_docstrings"] = False
    # Imported under the lock, so that the losers of a race to start cost next to nothing.
    from waypost_server.workspace import installation, watchdog

    # Before the rest, so that it has loaded by the time that there is a client.
    watchdog.start()
    from waypost_server.maintenance import retention
    from waypost_server.rpc import late_import, transports
    from waypost_server.services import Services

    installation.load()
    # Each full collection would otherwise walk every imported module, and hold up all sessions.
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    services = await Services.start(home)
    formatter.environments = services.environments_in_use
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, services.stopping.set)
    services.jobs.group("retention", keeps_daemon_alive=False).start(
        "the store", retention.run_daily(services)
    )
    services.jobs.group("import", keeps_daemon_alive=False).start(
        "JSON-RPC", late_import.after_first_hooks()
    )
    log.info("Waypost %s started as process %d", __version__, os.getpid())
    try:
        if standalone:
            async with transports.on_stdio(services):
                await services.stopping.wait()
        else:
            async with transports.on_socket(services, home.socket()):
                # Whoever started the daemon has stopped listening to it by now.
                with home.log.open("ab") as file:
                    os.dup2(file.fileno(), 2)
                await services.until_stopped_or_idle()
    finally:
        try:
            await services.close()
        finally:
            await cancel_other_tasks()
        log.info("Stopped")
