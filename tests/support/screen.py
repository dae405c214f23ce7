"""A command in a real terminal emulator: tmux takes the keys and gives the screen."""

import os
import pathlib
import re
import shlex
import tempfile
import time

from . import tools

PATIENCE_SECONDS = 30


class Screen:
    """A shell runs the command, and then says its status and whether the terminal is as it was."""

    def __init__(self, *words, size=(80, 24), before="", **environment):
        tools.need("tmux")
        # The path of a socket must be short.
        self.folder = tempfile.TemporaryDirectory(prefix="tw")
        settings = {"TERM": "tmux-256color", "LC_ALL": "C.UTF-8", **environment}
        command = shlex.join(["env", *(f"{key}={value}" for key, value in settings.items()),
                              str(tools.TRACEWALK), *map(str, words)])
        tools.write("session.sh", f"""trap : INT; ulimit -c 0; modes=$(stty -g)
            {before} sh -c 'echo $$ >pid; exec "$@"' sh {command}; status=$?
            [ "$modes" = "$(stty -g)" ] && state=restored || state=spoilt
            echo; echo "status $status, $state"; exec sleep 600""")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh session.sh")

    def tmux(self, *words):
        return tools.call("tmux", "-u", "-f", "/dev/null", "-S", f"{self.folder.name}/socket",
                          *words, env={**os.environ, "LC_ALL": "C.UTF-8"}).out

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self.folder.cleanup()

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            # What follows an escape at once is taken for the rest of a sequence.
            time.sleep(0.1 * (key == "Escape"))
        return self

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)
        return self

    def enter(self, text):
        return self.type(text).press("Enter")

    def mouse(self, x, y, button=0):
        """In whichever protocol the program has asked for."""
        if self.flag("mouse_sgr_flag"):
            codes = f"\033[<{button};{x + 1};{y + 1}M\033[<{button};{x + 1};{y + 1}m".encode()
        else:
            codes = b"".join(b"\033[M" + bytes([32 + each, 33 + x, 33 + y])
                             for each in ([button, 3] if button < 64 else [button]))
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in codes))
        return self

    def click(self, text, offset=0):
        return self.mouse(*self.find(text, offset))

    def flag(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip() == "1"

    def signal(self, number):
        os.kill(int(pathlib.Path("pid").read_text()), number)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait(self, *patterns, absent=None):
        """Until the screen matches all of them. Returns its text."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            text = self.text()
            if all(re.search(each, text, re.MULTILINE) for each in patterns) and not (
                    absent and re.search(absent, text, re.MULTILINE)):
                return text
            assert time.monotonic() < deadline, f"{patterns}, {absent}:\n{text}"
            time.sleep(0.02)

    def find(self, text, offset=0):
        for y, line in enumerate(self.wait(re.escape(text)).splitlines()):
            if text in line:
                return line.index(text) + offset, y

    def at(self, position, *patterns, **options):
        return self.wait(rf"index \[ *{position}\]", *patterns, **options)
