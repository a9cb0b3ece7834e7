"""An agent CLI's own terminal interface, in a private tmux."""

import re
import shlex
import shutil
import subprocess

from tests.e2e.agent_clis import TOOLS
from tests.support.world import eventually, is_gone

TURN_SECONDS = 120
"""On a busy machine, a first turn and its review can take a minute."""
POLL_SECONDS = 0.1
"""Each look at the screen starts a process."""
TOAST_ROW = re.compile(r"┃  ([^┃\n]{54})  ┃")
"""opencode wraps a message in a box of this width, which it draws over the chat for a while."""


class Terminal:
    def __init__(self, command, env, cwd):
        program = shutil.which("tmux") or shutil.which(TOOLS / "tmux/bin/tmux")
        assert program, "Run tests/e2e/install-tmux.sh first."
        self._tmux = [program, "-u", "-S", f"{env['TMPDIR']}/tmux"]
        self._env = env | {"TERM": "xterm-256color"}
        self._run("new-session", "-d", "-x", "200", "-y", "100", "-c", cwd, shlex.join(command))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.screen)
        pid = self._run("display-message", "-p", "#{pane_pid}").strip()
        self._run("kill-server")
        # An agent runs its last hook as it exits, which would start a daemon that was stopped.
        eventually(lambda: not pid or is_gone(int(pid)))

    @property
    def screen(self):
        """What is shown, with a toast's rows joined into a last line."""
        rows = self._capture()
        return TOAST_ROW.sub("", rows) + " ".join(map(str.strip, TOAST_ROW.findall(rows)))

    def shows(self, text, times=1):
        eventually(lambda: self.screen.count(text) >= times, TURN_SECONDS, POLL_SECONDS)

    def type(self, text):
        def times_shown():
            return TOAST_ROW.sub("", self._capture()).count(text.strip())

        before = times_shown()
        self._run("send-keys", "-l", text)
        eventually(lambda: times_shown() > before)
        self.press("Enter")

    def paste(self, text):
        self._run("set-buffer", text)
        self._run("paste-buffer", "-p")

    def press(self, key):
        # An Enter that comes with the text is taken for part of a paste.
        self._run("run-shell", "sleep 0.5")
        self._run("send-keys", key)

    def _capture(self):
        return self._run("capture-pane", "-p", "-J")

    def _run(self, *arguments):
        command = [*self._tmux, *arguments]
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout
