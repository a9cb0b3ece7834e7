import pytest

from tests.support.editor import Editor


@pytest.fixture
async def editors(world):
    opened = []

    async def open_editor(folder, **options):
        opened.append(await Editor().open(world, folder, **options))
        return opened[-1]

    yield open_editor
    for editor in opened:
        await editor.leave()
