"""Opens the report of a task or a review as a Markdown file, which any editor can show."""

from typing import Any

from lsprotocol import types

from waypost_protocol.methods import review as methods
from waypost_server.rpc import dispatch
from waypost_server.rpc.lsp.editor_client import EditorClient


async def show(editor: EditorClient, params: dict[str, Any]) -> dict[str, str]:
    report = await dispatch.call(editor.caller, methods.REPORT, params)
    name = f"task-{report.task.id}" if report.task else f"review-{report.reviews[0].id}"
    # A starting daemon empties this folder.
    path = editor.services.home.path / "scratch" / "reports" / f"waypost-{name}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(report.markdown, "utf-8")
    editor.start(_open(editor, path.as_uri()))
    return {"uri": path.as_uri()}


async def _open(editor: EditorClient, uri: str) -> None:
    capability = editor.capabilities.show_document
    params = types.ShowDocumentParams(uri, take_focus=True)
    shown = (
        capability
        and capability.support
        and await editor.request(types.WINDOW_SHOW_DOCUMENT, params)
    )
    if not shown or not shown.success:
        editor.tell(f"The report is at {uri}")
