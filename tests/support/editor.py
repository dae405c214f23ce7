"""An editor's side of the debug adapter: Microsoft's test client."""

import json
import subprocess

from . import tools

MOVES = ("continue", "reverseContinue", "next", "stepIn", "stepOut", "stepBack",
         "configurationDone")


class Editor:
    def __init__(self):
        self.process = subprocess.Popen(
            ["node", tools.TESTS / "peers" / "dap.js",
             tools.peer("node_modules/@vscode/debugadapter-testsupport"), tools.TRACEWALK],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, command, event=None, **arguments):
        event = "stopped" if command in MOVES else event
        print(json.dumps([command, {"threadId": 1, **arguments}, event]), file=self.process.stdin,
              flush=True)
        return json.loads(self.process.stdout.readline())

    def launch(self, trace, **settings):
        assert self.ask("initialize", adapterID="tracewalk")["supportsStepBack"]
        assert self.ask("launch", "initialized", trace=str(trace), **settings) == {}
        assert self.ask("configurationDone")["reason"] == "entry"

    def frames(self, thread=1):
        return self.ask("stackTrace", threadId=thread)["stackFrames"]

    def position(self):
        return int(self.ask("evaluate", expression="position", context="repl")["result"][3:])
