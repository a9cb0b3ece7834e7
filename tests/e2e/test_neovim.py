"""Headless Neovim, configured with exactly the lines in the manual."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.shop import OBJECTIVE, TESTS

ROOT = Path(__file__).parents[2]
NVIM = ROOT / ".tools" / "nvim" / "bin" / "nvim"
SKIP = '@pytest.mark.skip(reason="später 😀")'

PERSON = """
local function wait(probe) assert(vim.wait(60000, probe, 20), "it never happened") end
wait(function() return vim.lsp.get_clients({ name = "waypost" })[1] end)
local seen = { progress = {} }
vim.api.nvim_create_autocmd("LspProgress", {
  callback = function(event) seen.progress[event.data.params.value.kind] = true end,
})

vim.cmd("Waypost verify")
wait(function() return vim.diagnostic.get(0)[1] and seen.progress["end"] end)
local found = vim.diagnostic.get(0)[1]
seen.marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, 0 })
vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title:find("Accept") end })
wait(function() return not vim.diagnostic.get(0)[1] end)

vim.cmd("Waypost pause")
vim.cmd("Waypost open " .. vim.env.TASK)
wait(function() return vim.bo.filetype == "markdown" end)
seen.report = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\\n")
io.stdout:write(vim.json.encode(seen))
"""


def test_neovim_gets_a_diagnostic_and_runs_commands(world, client, shop, tmp_path):
    (lines,) = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)
    (tmp_path / "init.lua").write_text(lines)
    (tmp_path / "person.lua").write_text(PERSON)
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE)
    skipped = TESTS.replace("def test_ten", f"{SKIP}\ndef test_ten")
    shop.write({"test_prices.py": f"import pytest\n{skipped}"})
    script = ("-c", f"luafile {tmp_path / 'person.lua'}", "-c", "qall!")
    done = subprocess.run(
        [NVIM, "--headless", "-u", tmp_path / "init.lua", "test_prices.py", *script],
        cwd=shop,
        env=world.env | {"TASK": task["id"]},
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert done.stdout, done.stderr
    seen = json.loads(done.stdout)
    assert seen["marked"] == [SKIP]
    assert seen["progress"].keys() >= {"begin", "end"}
    assert OBJECTIVE in seen["report"]
    assert client.call("task/get", taskId=task["id"])["state"] == "paused"
