"""A blocking JSON-RPC connection to the daemon. Params and results are plain JSON values."""

import json
import os
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from waypost import errors, launch
from waypost.errors import WaypostError
from waypost_hook import process_variables
from waypost_protocol import __version__
from waypost_protocol.home import Home

Json = dict[str, Any]

METHOD_NOT_FOUND = -32601
STOP_SECONDS = 30
PING_SECONDS = 1.0
CONNECTION_ATTEMPTS = 5

# The umask is read by setting it, so two threads that read it at once could leave it changed.
_reading_umask = threading.Lock()


class Client:
    """One connection, for one thread. `connect` makes it."""

    def __init__(self, connection: socket.socket) -> None:
        self.daemon_version = ""
        self._socket = connection
        self._unread = bytearray()
        self._events: deque[Json] = deque()
        self._last_id = 0
        self._silence = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def call(self, method: str, params: Mapping[str, Any] | None = None, /, **more: Any) -> Json:
        """Call a method and wait for its result. Params that are None are left out."""
        given = {k: v for k, v in {**(params or {}), **more}.items() if v is not None}
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": given})
        while True:
            reply = self._receive(None)
            # A message that the daemon could not read is answered with no id.
            if reply and "method" not in reply and reply.get("id") in (self._last_id, None):
                break
        if error := reply.get("error"):
            raise self._error(method, error)
        result: Json = reply["result"]
        return result

    def pages(
        self, method: str, field: str, params: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Iterator[Json]:
        """Every item in `field`, over all pages of a list."""
        page = self.call(method, params, **more)
        yield from page[field]
        while "nextCursor" in page:
            page = self.call(method, params, **{**more, "cursor": page["nextCursor"]})
            yield from page[field]

    def next_event(self, timeout: float | None = None) -> Json | None:
        """The next event after `events/subscribe`, or None if `timeout` seconds pass first."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._events:
            if not self._receive(deadline):
                return None
        return self._events.popleft()

    def _send(self, message: Json) -> None:
        unsent, stalled = memoryview(frame(message)), 0.0
        while unsent:
            try:
                self._socket.settimeout(PING_SECONDS)
                unsent, stalled = unsent[self._socket.send(unsent) :], 0.0
            except TimeoutError:
                if (stalled := stalled + PING_SECONDS) >= errors.FROZEN_SECONDS:
                    # Whatever followed would be taken for the rest of this message.
                    self.close()
                    raise errors.frozen() from None
            except OSError:
                raise _disconnected() from None

    def _receive(self, deadline: float | None) -> Json | None:
        while (body := self._whole_message()) is None:
            left = PING_SECONDS if deadline is None else deadline - time.monotonic()
            timeout = min(max(left, 1e-4), PING_SECONDS)
            try:
                self._socket.settimeout(timeout)
                chunk = self._socket.recv(2**18)
            except TimeoutError:
                self._count_silence(timeout)
                if left < PING_SECONDS:
                    return None
                continue
            except OSError:
                chunk = b""
            if not chunk:
                raise _disconnected()
            self._unread += chunk
            self._silence = 0.0
        message: Json = json.loads(body)
        if message.get("method") == "events/publish":
            self._events.append(message["params"])
        return message

    def _count_silence(self, seconds: float) -> None:
        """Pings a daemon that has been quiet, and gives up on one that does not answer that.

        It adds up short waits and reads no clock, so a laptop's sleep or Ctrl-Z counts as one wait.
        """
        before, self._silence = self._silence, self._silence + seconds
        if before < PING_SECONDS <= self._silence:
            self._send({"id": "ping", "method": "daemon/status"})
        elif self._silence >= errors.FROZEN_SECONDS:
            self._silence = 0.0
            raise errors.frozen()

    def _whole_message(self) -> bytearray | None:
        if (start := self._unread.find(b"\r\n\r\n") + 4) < 4:
            return None
        end = start + int(self._unread[:start].partition(b":")[2])
        if len(self._unread) < end:
            return None
        body = self._unread[start:end]
        del self._unread[:end]
        return body

    def _error(self, method: str, error: Json) -> WaypostError:
        reason, message = error.get("data", {}).get("reason", "internal"), error["message"]
        if error["code"] == METHOD_NOT_FOUND:
            reason, message = "unknownMethod", f"Waypost {self.daemon_version} has no {method}."
            if _is_older(self.daemon_version):
                message += " It is busy; `waypost daemon stop` makes way for the newer one."
        return WaypostError(reason, message, error["code"])


def connect(
    home: str | os.PathLike[str] | None = None,
    *,
    role: Literal["human", "harness", "agent"] = "human",
    env: Mapping[str, str] | None = None,
    start: bool = True,
) -> Client:
    """Connect to the daemon of `home`, by default the user's own.

    `env` is what checks and agents run in, by default this process's. With `start`, a daemon is
    started if there is none, and an idle one is replaced if it is older or stale.
    """
    place = Home(home)
    for attempts_left in reversed(range(CONNECTION_ATTEMPTS)):
        connection = launch.dial_or_start(place) if start else launch.dial_running(place)
        if not connection:
            raise WaypostError("notRunning", "No daemon is running.")
        client = Client(connection)
        try:
            client._send(environment_message(launch.environment(place) if env is None else env))
            options = {"waypost": {"role": role}}
            hello = client.call("initialize", capabilities={}, initializationOptions=options)
            client.daemon_version = hello["serverInfo"]["version"]
            outdated = start and attempts_left and _should_replace(client)
            if not outdated or not stop(client, if_idle=True):
                return client
        except WaypostError as error:
            # A daemon may leave just as a client arrives.
            if error.reason != "disconnected" or not attempts_left:
                client.close()
                raise
        client.close()
    raise _disconnected()


def _should_replace(client: Client) -> bool:
    outdated = _is_older(client.daemon_version) or client.call("daemon/status").get("stale")
    return bool(outdated) and launch.can_start()


def stop(client: Client, *, if_idle: bool) -> bool:
    """Ask the daemon to stop, and wait until it has hung up."""
    if not client.call("daemon/stop", ifIdle=if_idle)["stopping"]:
        return False
    try:
        while client.next_event(STOP_SECONDS):
            pass
    except WaypostError as error:
        if error.reason != "disconnected":
            raise
    return True


def environment_message(env: Mapping[str, str]) -> Json:
    with _reading_umask:
        variables = {**env, **process_variables()}
    return {"method": "client/environment", "params": {"variables": variables}}


def frame(message: Json) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}, default=os.fspath).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _is_older(version: str) -> bool:
    theirs, ours = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (version, __version__))
    return theirs < ours


def _disconnected() -> WaypostError:
    return WaypostError("disconnected", "The daemon stopped.")
