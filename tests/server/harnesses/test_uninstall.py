"""`waypost uninstall` takes no more than `install` gave."""

import pytest

SETTINGS = ".claude/settings.json"


@pytest.mark.parametrize("text", ["", "\ufeff", "{\r\n}\r\n"])
def test_a_file_that_held_nothing_comes_back_as_it_was(client, shop, text):
    (file := shop.path / ".mcp.json").write_bytes(text.encode())

    client.call("harness/install", harness="claude", cwd=shop)
    client.call("harness/uninstall", harness="claude", cwd=shop)

    assert file.read_bytes() == text.encode()


def test_what_a_link_points_to_stays_when_somebody_else_installed(client, shop, tmp_path):
    (target := tmp_path / "dotfile.json").write_text('{"mcpServers": {"waypost": {}}}')
    (shop.path / ".mcp.json").symlink_to(target)

    client.call("harness/uninstall", harness="claude", cwd=shop)

    assert (shop.path / ".mcp.json").read_text() == "{}\n"


def test_a_broken_file_with_nothing_of_ours_does_not_keep_the_hooks_in(client, shop):
    client.call("harness/install", harness="claude", cwd=shop)
    shop.write({".mcp.json": "{oops"})

    client.call("harness/uninstall", harness="claude", cwd=shop)

    assert not (shop.path / SETTINGS).exists()
    assert (shop.path / ".mcp.json").read_text() == "{oops"
