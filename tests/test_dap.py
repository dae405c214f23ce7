"""The debug adapter, driven by Microsoft's test client; and the editors' files."""

import json
import random
import shutil
import subprocess
import zipfile


from support import profiles, tools

SOURCE = tools.TESTS / "programs" / "lines.c"


def test_breakpoints(editor, lines):
    editor.launch(lines.path)
    assert editor.position() == lines.entries("main")[0]
    wanted = [lines.line("sum += classify"), lines.line("int sum = 0") - 3, 5000]
    found = editor.ask("setBreakpoints", source={"path": str(SOURCE)},
                       breakpoints=[{"line": line} for line in wanted])["breakpoints"]
    assert [(each["verified"], each.get("line")) for each in found] == [
        (True, wanted[0]), (True, wanted[1] + 2), (False, None)]
    assert [editor.ask("continue")["hitBreakpointIds"] for _ in range(3)] == [
        [found[at]["id"]] for at in (1, 0, 0)]
    assert [(each["name"], each["source"]["path"], each["line"])
            for each in editor.frames()[:2]] == [
        ("total", str(SOURCE), wanted[0]), ("main", str(SOURCE), lines.line("total(argc"))]
    editor.ask("setBreakpoints", source={"path": str(SOURCE)}, breakpoints=[])
    found = editor.ask("setFunctionBreakpoints",
                       breakpoints=[{"name": "factorial"}, {"name": "factorail"}])
    assert "factorial" in found["breakpoints"][1]["message"]
    assert editor.ask("continue")["reason"] == "function breakpoint"
    assert editor.position() == lines.entries("factorial")[0]
    address = lines.rows[lines.entries("classify")[-1]]["addr"]
    editor.ask("setInstructionBreakpoints",
               breakpoints=[{"instructionReference": hex(int(address, 16) - 9), "offset": 9}])
    assert editor.ask("reverseContinue")["reason"] == "instruction breakpoint"
    assert editor.position() == lines.entries("classify")[-1] + 1
    editor.ask("setInstructionBreakpoints", breakpoints=[])
    assert "start" in editor.ask("reverseContinue")["description"] and editor.position() == 1


def test_steps_are_the_prompts(editor, lines):
    editor.launch(lines.path, **{"from": "total"})
    names = {("next", "line"): "next", ("next", "instruction"): "nexti",
             ("stepIn", "statement"): "step",
             ("stepIn", "instruction"): "stepi", ("stepBack", "line"): "reverse-next",
             ("stepBack", "instruction"): "reverse-nexti"}
    moves = [("next", "line")] * 3 + random.Random(2).choices(list(names), k=20)
    found = []
    for command, granularity in [*moves, ("stepOut", "line")]:
        assert editor.ask(command, granularity=granularity)["reason"] == "step"
        found.append(editor.position())
    assert found == tools.positions([lines.path, "--from", "total"], *map(names.get, moves),
                                    "finish")


def test_console_and_disassembly(editor, lines):
    editor.launch(lines.path)
    assert editor.ask("evaluate", "stopped", expression="goto factorial@3",
                      context="repl")["threadId"] == 1
    assert "error" in editor.ask("evaluate", expression="next", context="hover")
    assert "no command" in editor.ask("evaluate", expression="nonsense", context="repl")["error"]
    frames = editor.frames()
    assert [each["name"] for each in frames[:4]] == ["factorial"] * 3 + ["main"]
    assert editor.ask("stackTrace", startFrame=3, levels=1)["stackFrames"][0]["name"] == "main"
    scope = editor.ask("scopes", frameId=frames[0]["id"])["scopes"][0]
    assert editor.ask("variables",
                      **scope)["variables"][0]["value"] == f"t1:{lines.entries('factorial')[2]}"
    here = frames[0]["instructionPointerReference"]
    found = editor.ask("disassemble", memoryReference=here, instructionOffset=-5,
                       instructionCount=15)["instructions"]
    before, after = (list(profiles.disassembly(lines.path.parent / "program", name))
                     for name in ("clamp", "factorial"))
    assert [int(each["address"], 16) - int(here, 16) + after[0]
            for each in found] == before[-5:] + after[:10]
    assert found[5]["symbol"] == "factorial" and found[5]["line"] == lines.line("int factorial") + 1
    padded = editor.ask("disassemble", memoryReference="0x100", instructionOffset=-3,
                        instructionCount=7)
    assert [each["presentationHint"] for each in padded["instructions"]] == ["invalid"] * 7


def test_threads_and_moved_sources(editor):
    tools.record_program("workers.c", "-O0", f"-ffile-prefix-map={SOURCE.parent}=/built/here")
    source = shutil.copy(SOURCE.with_name("workers.c"), tools.write("my src/workers.c", ""))
    editor.launch("run.tw", sourceMap={"/built/here": str(source.parent)})
    assert [each["id"] for each in editor.ask("threads")["threads"]] == [1]
    editor.ask("setBreakpoints", source={"path": str(source)}, breakpoints=[{"line": 10}])
    thread, seen = 1, []
    for command in ["continue"] * 4 + ["reverseContinue"] * 2:
        seen.append(thread := editor.ask(command, threadId=thread)["threadId"])
    assert seen == [2, 3, 2, 3, 2, 3] and len(editor.ask("threads")["threads"]) == 3
    assert editor.frames(3)[0]["source"]["path"] == str(source)
    assert "main" in [each["name"] for each in editor.frames(1)]


class Wire:
    def __init__(self, *words):
        self.process = subprocess.Popen([tools.TRACEWALK, "dap", *map(str, words)], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, command, **arguments):
        self.send_bytes(
            json.dumps(dict(seq=1, type="request", command=command, arguments=arguments)).encode())

    def send_bytes(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def until(self, name):
        while True:
            size = int(self.process.stdout.readline().split()[1]) + 2
            text = b""
            while len(text) < size:
                text += self.process.stdout.read(size - len(text))
            message = json.loads(text)
            if name in (message["type"], message.get("event")):
                return message

    def leave(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0


def test_progress_pause_and_vanishing(endless):
    wire = Wire(*endless)
    wire.send("initialize", supportsProgressReporting=True)
    wire.send("launch")
    wire.send("configurationDone")
    wire.until("stopped")
    for line in ("break 0x1000", "ignore 1 1000000000"):
        wire.send("evaluate", expression=line)
    wire.send("continue", threadId=1)
    assert wire.until("progressStart")["body"]["cancellable"]
    wire.send("pause", threadId=1)
    wire.until("progressEnd")
    assert wire.until("stopped")["body"]["reason"] == "pause"
    wire.send("continue", threadId=1)
    wire.leave()


def test_bad_requests(lines):
    wire = Wire()
    for body in (b"", b"{", b"[1]", b'{"command": 7}', b"\xff" * 9, b"[" * 9999, b" " * (17 << 20)):
        wire.send_bytes(body)
        assert not wire.until("response")["success"]
    wire.process.stdin.write(b"Content-Length: x\r\n\r\n")
    assert not wire.until("response")["success"]
    for command, arguments, message in [
            ("next", {}, "launch one"), ("launch", {}, '"trace"'), ("fly", {}, "fly"),
            ("launch", {"trace": "absent.tw"}, "absent.tw"),
            ("launch", {"trace": str(lines.path), "from": "nowhere"}, "nowhere")]:
        wire.send(command, **arguments)
        assert message in wire.until("response")["message"]
    wire.send("launch", trace=str(lines.path), **{"from": 5})
    assert wire.until("response")["success"]
    chance, odd = random.Random(3), [None, -1, 0, 1, 2 ** 31, 2 ** 63, "x", "0x1", [], [{}], [3],
                                     {}]
    keys = (
        "threadId frameId startFrame levels source breakpoints memoryReference offset expression "
        "instructionOffset instructionCount variablesReference granularity").split()
    for command in chance.choices(
            ("stackTrace scopes variables disassemble evaluate next setBreakpoints "
             "setFunctionBreakpoints setInstructionBreakpoints").split(),
            k=400):
        wire.send(command, **{key: chance.choice(odd) for key in keys})
        assert wire.until("response")["command"] == command
    wire.leave()


def test_the_extension_packages():
    shutil.copytree(tools.TESTS.parent / "editors" / "vscode", "extension")
    tools.need("node")
    tools.call("node", "--check", "extension/extension.js")
    tools.call("node", tools.peer("node_modules/@vscode/vsce/vsce"), "package", "--no-dependencies",
               "--allow-missing-repository", "--skip-license", "-o", "../made.vsix",
               cwd="extension")
    assert {"extension/extension.js",
            "extension/package.json"} <= set(zipfile.ZipFile("made.vsix").namelist())
