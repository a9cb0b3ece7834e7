"""The daemon's subclasses of pygls's server and protocol, made fit for many clients.

Stock pygls serves one editor, and ends with it. Here each connection has a server object of its
own. This is the only module that touches pygls's private names, which is why its version is pinned.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any

import pydantic_core
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import MsgId

from waypost_protocol import __version__
from waypost_server.rpc import framing
from waypost_server.rpc.framing import INVALID_REQUEST, BadMessage

log = logging.getLogger(__name__)

NOT_INITIALIZED = -32002
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

# What a client may leave unread, and have unanswered, before it is dropped or made to wait.
MAX_UNSENT_BYTES = 2 * framing.MAX_MESSAGE_BYTES
MAX_CALLS_IN_FLIGHT = 512

# Building a converter takes longer than all else in a short connection.
shared_converter = cache(converters.get_converter)

Route = Callable[[dict[str, Any]], Awaitable[object]]


class Protocol(LanguageServerProtocol):
    """Reads, routes and answers the JSON-RPC messages of one connection."""

    stream: asyncio.StreamWriter
    route: Callable[[str], Route | None]
    """Finds one of Waypost's own methods, which take and give plain JSON."""
    on_early_notification: Callable[[str, object], None]
    """Gets notifications that come before `initialize`."""
    exited = False

    async def serve(self, reader: asyncio.StreamReader) -> None:
        while not self.exited and not self.stream.is_closing():
            try:
                self._receive(await framing.read_message(reader))
            except BadMessage as bad:
                data = {"reason": "limit"} if bad.limit else None
                self._fail(bad.id, JsonRpcException(bad.message, bad.code, data))
                if bad.fatal:
                    return
                await framing.skip(reader, bad.unread)
            if len(self.calls()) >= MAX_CALLS_IN_FLIGHT:
                await self.wait_for_one_call()

    async def wait_for_one_call(self) -> None:
        """Waits until a call ends. A wait for all would keep every result in memory meanwhile."""
        await asyncio.wait(self.calls(), return_when=asyncio.FIRST_COMPLETED)

    def calls(self) -> list[asyncio.Task[Any]]:
        """Returns the client's requests that are still being served."""
        pending: list[object] = list(self._request_futures.values())
        return [call for call in pending if isinstance(call, asyncio.Task)]

    def _receive(self, message: dict[str, Any]) -> None:
        method, id = message.get("method"), message.get("id")
        # Lua and PHP write an empty object as [].
        params = message["params"] = message.get("params") or {}
        if method is None:
            self._receive_reply(message)
        elif method == types.EXIT:
            self.exited = True
        elif self._shutdown:
            self._refuse(id, INVALID_REQUEST, "This connection has been shut down.")
        elif (self._workspace is None) != (method == types.INITIALIZE):
            if method == types.INITIALIZE:
                self._refuse(id, INVALID_REQUEST, "This connection is initialized already.")
            elif id is None:
                self.on_early_notification(method, params)
            else:
                self._refuse(id, NOT_INITIALIZED, "Send `initialize` first.")
        elif not isinstance(params, dict):
            self._refuse(id, INVALID_PARAMS, "Params are an object, not a list or a value.")
        elif route := self.route(method):
            call = asyncio.ensure_future(route(params))
            # Under a key of its own if need be, so that it is neither lost nor kept for ever.
            key = id if id is not None and id not in self._request_futures else f"#{call!r}"
            self._request_futures[key] = call  # type: ignore[assignment]
            call.add_done_callback(partial(self._answer, key=key, id=id))
        else:
            self._receive_standard(method, id, params)

    def _receive_standard(self, method: str, id: MsgId | None, params: Any) -> None:
        params_type: Any = types.METHOD_TO_TYPES.get(method, (None, None, None))[2]
        if method == types.INITIALIZE:
            params = {"processId": None, **params, "capabilities": params.get("capabilities") or {}}
        try:
            params = self._converter.structure(params, params_type) if params_type else None
        except Exception:
            self._refuse(id, INVALID_PARAMS, f"These are not the params of {method}.")
            return
        if id is None:
            self._handle_notification(method, params)
        else:
            self._handle_request(id, method, params)

    def _receive_reply(self, message: dict[str, Any]) -> None:
        try:
            self.handle_message(self.structure_message(message))
        except Exception:
            log.warning("A client's reply could not be read")

    def _execute_handler(self, msg_id: MsgId, *args: Any, **kwargs: Any) -> None:
        """Runs a handler, then drops its future. pygls keeps each notification's for ever."""
        super()._execute_handler(msg_id, *args, **kwargs)
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _send_handler_result(self, future: Future[Any], *, msg_id: MsgId) -> None:
        self._answer(future, key=msg_id, id=msg_id)

    def _answer(
        self, call: Future[Any] | asyncio.Future[Any], key: MsgId, id: MsgId | None
    ) -> None:
        self._request_futures.pop(key, None)
        error = JsonRpcRequestCancelled() if call.cancelled() else call.exception()
        if error is None:
            try:
                if id is not None:
                    self._write({"jsonrpc": "2.0", "id": id, "result": call.result()})
                return
            except Exception as unsendable:
                error = unsendable
        if not isinstance(error, JsonRpcException):
            log.error("A request failed", exc_info=error)
            message = (
                f"An internal fault ({type(error).__name__}). The daemon's log has the details."
            )
            error = JsonRpcException(message, INTERNAL_ERROR)
        if id is not None:
            self._fail(id, error)

    def _refuse(self, id: MsgId | None, code: int, message: str) -> None:
        if id is not None:
            self._fail(id, JsonRpcException(message, code))

    def _fail(self, id: MsgId | None, error: JsonRpcException) -> None:
        details = {"data": error.data} if error.data else {}
        body = {"code": error.code, "message": error.message, **details}
        self._write({"jsonrpc": "2.0", "id": id, "error": body})

    def _send_data(self, data: Any) -> None:
        self._write(self._converter.unstructure(data))

    def _write(self, message: object) -> None:
        if self.stream.is_closing():
            return
        if self.stream.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            log.warning("Dropped a client that does not read")
            self.stream.transport.abort()
            return
        body = pydantic_core.to_json(message, exclude_none=True, fallback=self._unstructure)
        self.stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _unstructure(self, value: object) -> object:
        if not hasattr(value, "__attrs_attrs__"):
            raise TypeError(f"{type(value).__name__} is not JSON")
        return self._converter.unstructure(value)

    def publish(self, method: str, params: object) -> None:
        self._write({"jsonrpc": "2.0", "method": method, "params": params})

    # pygls caches these two by `self`, which keeps every connection alive.
    def get_message_type(self, method: str) -> Any:  # type: ignore[override]
        return types.METHOD_TO_TYPES.get(method, (None,))[0]

    def get_result_type(self, method: str) -> Any:  # type: ignore[override]
        return types.METHOD_TO_TYPES.get(method, (None, None))[1]


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__(
            "waypost",
            __version__,
            types.TextDocumentSyncKind.None_,
            protocol_cls=Protocol,
            converter_factory=shared_converter,
        )

    def report_server_error(self, error: Exception, source: object) -> None:
        """Logs the error, which pygls would show in the editor."""
        log.warning("%s", error)
