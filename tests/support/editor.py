"""A stock LSP client, on `waypost serve`, that keeps all that it is sent."""

import asyncio
from collections import defaultdict

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from tests.support.shop import TESTS
from tests.support.world import BIN

SKIP = '@pytest.mark.skip(reason="später 😀")'
SKIPPED = "import pytest\n" + TESTS.replace("def test_ten", f"{SKIP}\ndef test_ten")
WINDOW = types.WindowClientCapabilities(
    work_done_progress=True, show_document=types.ShowDocumentClientCapabilities(support=True)
)


class Editor(LanguageClient):
    def __init__(self):
        super().__init__("stock", "1")
        self.diagnostics, self.bars = {}, defaultdict(list)
        self.messages, self.documents, self.questions = [], [], []

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def publish(params):
            self.diagnostics[params.uri] = list(params.diagnostics)

        @self.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)
        def create(params):
            assert params.token not in self.bars
            self.bars[params.token] = []

        @self.feature(types.PROGRESS)
        def progress(params):
            self.bars[params.token].append(params.value)

        @self.feature(types.WINDOW_SHOW_MESSAGE)
        def message(params):
            self.messages.append(params.message)

        @self.feature(types.WINDOW_SHOW_DOCUMENT)
        def document(params):
            self.documents.append(params.uri)
            return types.ShowDocumentResult(success=True)

        @self.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def question(params):
            self.questions.append(asked := Asked(params))
            title = await asked.answer
            return types.MessageActionItem(title) if title else None

    async def open(self, world, folder, role="human", encoding=None, env=None):
        await self.start_io(str(BIN / "waypost"), "serve", env=world.env | (env or {}))
        general = types.GeneralClientCapabilities(position_encodings=encoding and [encoding])
        self.welcome = await self.initialize_async(
            types.InitializeParams(
                types.ClientCapabilities(window=WINDOW, general=general),
                root_uri=folder and folder.as_uri(),
                workspace_folders=folder and [types.WorkspaceFolder(folder.as_uri(), "it")],
                initialization_options={"waypost": {"role": role}},
            )
        )
        self.initialized(types.InitializedParams())
        return self

    async def leave(self):
        for asked in self.questions:
            asked.click(None)
        await self.shutdown_async(None)
        self.exit(None)
        await self.stop()

    async def command(self, name, *arguments):
        params = types.ExecuteCommandParams(name, list(arguments))
        return await self.workspace_execute_command_async(params)

    async def actions(self, uri, span, *shown):
        document, context = types.TextDocumentIdentifier(uri), types.CodeActionContext([*shown])
        params = types.CodeActionParams(document, span, context)
        return await self.text_document_code_action_async(params)

    async def question(self, number=1):
        await until(lambda: len(self.questions) >= number)
        return self.questions[number - 1]


class Asked:
    def __init__(self, params):
        self.text, self.titles = params.message, [action.title for action in params.actions]
        self.answer = asyncio.get_running_loop().create_future()

    def click(self, title):
        if not self.answer.done():
            self.answer.set_result(title)


def verify(client, shop, check="true"):
    review = client.call("review/verify", cwd=shop, checks=[check])
    return client.call("review/wait", reviewId=review["id"])


def skip_a_test(client, shop):
    shop.write({"test_prices.py": SKIPPED})
    verify(client, shop)
    return (shop.path / "test_prices.py").as_uri()


async def until(probe):
    """The first true value of `probe`."""
    async with asyncio.timeout(60):
        while not (value := probe()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value
