"""Opens the account of a task or a review, in an editor that can show only files."""

from typing import Any

from lsprotocol import types

from waypost_protocol.methods import review as methods
from waypost_server.rpc import dispatch
from waypost_server.rpc.lsp.window import Window


async def show(window: Window, params: dict[str, Any]) -> dict[str, str]:
    report = await dispatch.call(window.caller, methods.REPORT, params)
    name = f"task-{report.task.id}" if report.task else f"review-{report.reviews[0].id}"
    # A starting daemon empties this folder.
    path = window.services.home.path / "scratch" / "reports" / f"waypost-{name}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(report.markdown, "utf-8")
    window.start(_open(window, path.as_uri()))
    return {"uri": path.as_uri()}


async def _open(window: Window, uri: str) -> None:
    ability = window.abilities.show_document
    params = types.ShowDocumentParams(uri, take_focus=True)
    shown = ability and ability.support and await window.request(types.WINDOW_SHOW_DOCUMENT, params)
    if not shown or not shown.success:
        window.tell(f"The report is at {uri}")
