"""The replay prompt, positions and locations, and the stack and find commands."""

import re
import signal
import subprocess

import pytest

from support import tools
from support.screen import Screen


def test_position_forms_agree_everywhere(lines):
    total, entries = len(lines.rows), lines.entries("factorial")
    text = "return n * sink"
    visits = [row["pos"] for before, row in zip(lines.rows, lines.rows[1:])
              if row["line"] == lines.line(text) != before["line"]]
    address = lines.rows[entries[0] - 1]["addr"]
    forms = {"1234": 1234, "1,234": 1234, " T1:77 ": 77, "start": 1, "END": total,
             "50%": total // 2, "0%": 1, "100 %": total, "factorial": entries[0],
             "factorial@3": entries[2], "t1:factorial@-2": entries[-2],
             "factorial+0x1@2": entries[1] + 1, f"{address}@2": entries[1],
             f"*{address}@-1": entries[-1], f"lines.c:{lines.line(text)}@-1": visits[-1],
             f"./programs/lines.c:{lines.line(text)}@1": visits[0], "0s": 1}
    assert tools.positions([lines.path],
                           *(f"goto {form}" for form in forms)) == list(forms.values())
    for form, position in forms.items():
        rows = tools.records(lines.path, "--from", form, "--to", form)
        assert [row["pos"] for row in rows] == [position], form
    assert tools.records(lines.path, "--from", "main", "--to", "9999s")[-1]["pos"] == total


def test_times(lines):
    rows = tools.records(lines.path, "--timestamps", kinds=("insn",))
    times = sorted({row["time_ns"] - rows[0]["time_ns"] for row in rows})
    assert len(times) > 5
    for time_ns in times[1:6]:
        first = next(row["pos"] for row in rows if row["time_ns"] - rows[0]["time_ns"] >= time_ns)
        assert tools.positions([lines.path], f"goto {time_ns}ns", f"goto {time_ns / 1e6:.6f}ms",
                               f"goto {(time_ns - 1) / 1e3:.3f} µs") == [first] * 3


@pytest.mark.parametrize("command, message", [
    ("stpe", "no command 'stpe'; nearest: step"),
    ("re", "could be any of: reverse-stepi"),
    ("p x", "only the flow"),
    ("break factoriel", "no function 'factoriel'; nearest: factorial"),
    ("break line.c:20", "no source file 'line.c'; nearest: lines.c"),
    ("break lines.c:15", "no code; nearest: lines.c:14, lines.c:17"),
    ("break lines.c:9999", r"no code; nearest: lines.c:\d+$"),
    ("break 12abc", "no location"),
    ("break main if x", "a condition needs values"),
    ("goto 99999999", r"past the end: thread 1 has instructions 1 to \d+"),
    ("goto 0", "1 to"),
    ("goto 999s", r"past the end: thread 1 has times up to [\d.]+ms"),
    ("goto 101%", "from 0% to 100%"),
    ("goto 12x", "no position; give one like"),
    ("goto t2:1", "no thread 2; the trace has 1"),
    ("goto factorial@4", "factorial@1 to factorial@3"),
    ("goto factorial@0", "first visit is @1"),
    ("goto abort", "never comes to abort"),
    ("goto 'a", "no mark 'a'"),
    ("mark 5", "taken for a position"),
    ("stepi -1", "number from 1 up"),
    ("delete 7", "no breakpoint 7"),
    ("ignore 7 1", "no breakpoint 7"),
    ("frame 99", "the stack has 0 to"),
    ("down", "innermost"),
    ("info brakes", "nearest: "),
    ("source nothing", "nothing"),
    ("!decode /src 9 3", "reversed"),
    ("list 9", "no source file; give one, as in a.c:9"),
    ("list", "no line information"),
])
def test_bad_commands(lines, command, message):
    done = tools.run("replay", lines.path, "--batch", "--from", "500", "-ex", command, "-ex",
                     "position", status=2)
    assert done.out == "t1:500\n" and re.search(message, done.err.strip())


def test_gdb_names_and_repeating(lines):
    pairs = [("si", "stepi"), ("ni 3", "nexti 3"), ("s", "step"), ("n", "next"), ("fin", "finish"),
             ("rsi", "reverse-stepi"), ("rni", "reverse-nexti"), ("rs", "reverse-step"),
             ("rn", "reverse-next"), ("b classify", "break classify"), ("rc", "reverse-continue"),
             ("cont", "continue"), ("reverse-fin", "reverse-finish"), ("STEPI", "stepi")]
    short, full = (tools.positions([lines.path, "--from", "classify"],
                                   *each) for each in zip(*pairs))
    assert short == full and len(set(full)) > 6
    typed = b"goto 10\n\nstepi 5\n\n\n# a comment\nposition\nbogus\n\nposition\nquit\nposition\n"
    done = tools.run("replay", lines.path, input=typed)
    assert re.findall(r"^t1:\d+$", done.out, re.MULTILINE) == ["t1:25", "t1:25"]


@pytest.mark.parametrize("encode", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: text.replace(" ", " \t ").replace("\n", "  \n\n").strip().encode(),
])
def test_files_of_commands_as_people_save_them(lines, encode):
    tools.write("steps", encode("break factorial\ncontinue 2\n# up\nreverse-stepi 2\nposition\n"))
    done = tools.run("replay", lines.path, "--batch", "-x", "steps")
    assert done.out.splitlines()[-1] == f"t1:{lines.entries('factorial')[1] - 2}"


def test_a_file_that_runs_itself(lines):
    tools.write("loop", "source loop\nsource loop\n")
    assert "nested" in tools.run("replay", lines.path, "--batch", "-x", "loop", status=2).err


def test_breakpoint_commands_marks_and_undo(lines):
    classify, factorial = lines.entries("classify"), lines.entries("factorial")
    steps = [("tbreak classify", 1), ("break factorial", 1), ("run", classify[0]),
             ("continue", factorial[0]), ("mark here", factorial[0]),
             ("clear factorial", factorial[0]),
             ("continue", len(lines.rows)), ("undo", factorial[0]), ("undo", classify[0]),
             ("redo 2", len(lines.rows)), ("goto here", factorial[0]),
             ("reverse-advance classify", classify[-1]), ("start", lines.entries("main")[0]),
             (f"break {lines.line('sink = clamp')}", lines.entries("main")[0]),
             ("continue", lines.first_on("sink = clamp"))]
    commands, expected = zip(*steps)
    assert tools.positions([lines.path], *commands) == list(expected)


def test_finish_leaves_the_selected_frame(lines):
    selected, counted = (tools.positions([lines.path, "--from", "factorial@3"], *commands)[-1]
                         for commands in (["up 2", "finish"], ["finish 3"]))
    assert selected == counted and lines.rows[counted - 1]["sym"] == "main"


def test_list_and_disassemble(lines):
    number = lines.line("sum += ")
    out = tools.replay([lines.path, "--from", f"lines.c:{number}"], "list", "list", "list -",
                       "list 1,2").out
    shown = [line.split("\t", 1) for line in out.splitlines()]
    assert all(text == lines.source[int(line) - 1] for line, text in shown)
    assert [int(line) - number for line, _ in shown[:30]] == [*range(-5, 15), *range(-5, 5)]
    assert [line for line, _ in shown[30:]] == ["1", "2"]
    ours = tools.replay([lines.path, "--from", "classify+0x1"], "disassemble").out.splitlines()
    theirs = re.findall(r"^ +([0-9a-f]+):", tools.call(
        "objdump", "--no-show-raw-insn", "--disassemble=classify",
        lines.path.parent / "program").out,
        re.MULTILINE)
    assert [line[2:].split()[0][-3:] for line in ours] == [each[-3:] for each in theirs]
    assert [line.startswith("=>") for line in ours].index(True) == 1


@pytest.mark.parametrize("words",
                         ["/src -12", "/SrcOnly 3", "15 23", "/info", "/family 6 /model 55 4"])
def test_decode_as_in_windbg(lines, words):
    ours = tools.replay([lines.path], f"!decode {words}").out.splitlines()
    assert [line for line in ours if not line.startswith("warning")] == tools.run(
        "decode", lines.path, *words.split()).out.splitlines()


def test_json_holds_only_records(lines):
    found = tools.replay_records([lines.path], "break total", "continue", "bt", "list", "help",
                                 "info threads", "disassemble", "position", "bogus", status=2)
    assert {each["type"] for each in found} == {"header", "text", "stop", "frame", "position",
                                                "error", "summary"}
    assert found[-1]["failures"] == 1


def test_find_and_stack(lines):
    entries = lines.entries("factorial")

    def find(*words, **options):
        out = tools.run("find", lines.path, *words, **options).out
        return [int(line.split()[0].removeprefix("t1:")) for line in out.splitlines()]

    assert find("factorial") == entries
    assert find("factorial", "--count") == [3]
    assert find("--last", "factorial") == entries[-1:] and find("factorial",
                                                                "--first") == entries[:1]
    assert find("factorial", "--from", entries[1], "--to", entries[2] - 1) == [entries[1]]
    assert find("factorial", "--last", "--to", entries[1]) == [entries[1]]
    assert find("abort", status=1) == [] and find("abort", "--count", status=1) == [0]
    assert "nearest: factorial" in tools.run("find", lines.path, "factoriel", status=2).err
    frames = tools.records(lines.path, "factorial@3", command="stack", kinds=("frame",))
    assert [(each["function"], each["pos"]) for each in frames[:4]] == [
        ("factorial", entries[2]), ("factorial", entries[2] - 1), ("factorial", entries[1] - 1),
        ("main", entries[0] - 1)]
    assert "1 to" in tools.run("stack", lines.path, "99999999", status=2).err


def test_inlined_copies_and_names_of_c_plus_plus():
    tools.record_program("lines.c", "-O2", "-static-pie")
    source = (tools.TESTS / "programs" / "lines.c").read_text().splitlines()
    line = source.index("\tif (value > sink)") + 1
    for location in ("clamp", f"lines.c:{line}"):
        frames = [each for each in tools.replay_records(["run.tw"], f"break {location}",
                                                        *["continue\nbt 2"] * 2)
                  if each["type"] == "frame"]
        assert [each["function"] for each in frames] == ["clamp", "main"] * 2
        assert frames[1]["line"] < frames[3]["line"]
    names = tools.symbols(tools.record_program("exceptions.cc", "-O0", "-static-pie"))
    counts = {"area": 2, "shapes::area": 2, "area(int,int)": 1, "'shapes::area(int)'": 1,
              "twice": 2,
              "shapes::twice<double>": 1, "~guard": 5, "guard::~guard()": 5,
              next(name for name in names if name.endswith("areaEii")): 1}
    assert {name: int(tools.run("find", "run.tw", name,
                                "--count").out) for name in counts} == counts
    tools.run("find", "run.tw", "hapes::area", status=2)


def test_a_trace_without_lines_says_so(sample):
    done = tools.replay(sample().words, "goto 9", "step", "position", status=2)
    assert "no line information" in done.err and done.out.endswith("t1:9\n")


def test_interrupting_a_script(endless):
    with subprocess.Popen([tools.TRACEWALK, "replay", *endless, "--batch", "-ex", "break *0x1000",
                           "-ex", "continue 999999999", "-ex", "goto 1"],
                          stdout=subprocess.PIPE, text=True) as process:
        assert "Breakpoint 1" in process.stdout.readline()
        tools.wait_for_work(process.pid, 0.1)
        process.send_signal(signal.SIGINT)
        (position,) = re.findall(r"^t1:(\d+)", process.stdout.read(), re.MULTILINE)
    assert process.returncode == 130 and 1 < int(position) < 288000000


def test_editing_completion_and_history(lines):
    with Screen("replay", lines.path) as screen:
        screen.wait(r"\(tw\)$")
        screen.type("brea").press("Tab").type("facto").press("Tab").wait(r"\(tw\) break factorial$")
        screen.press("Enter").wait("Breakpoint 1 at factorial")
        screen.type("reverse-n").press("Tab", "Tab").wait("reverse-next  reverse-nexti")
        screen.press("C-c").wait(r"\n\(tw\)\n*\Z")
        screen.enter("c").wait(f"t1:{lines.entries('factorial')[0]} ")
        screen.press("Enter").wait(f"t1:{lines.entries('factorial')[1]} ", r"\(tw\)\n*\Z")
        screen.press("C-d").wait("status 0, restored")
    with Screen("replay", lines.path) as screen:
        screen.wait(r"\(tw\)$")
        screen.press("Up", "Up").wait(r"\(tw\) break factorial$")


def test_control_c_at_the_prompt_stops_only_the_command(endless):
    with Screen("replay", *endless, "-ex", "break *0x1000") as screen:
        screen.wait(r"\(tw\)$")
        screen.enter("continue 999999999")
        tools.wait_for_work(int(open("pid").read()), 0.1)
        position = int(re.findall(r"t1:(\d+)", screen.press("C-c").wait(r"Stopped.\nt1:"))[-1])
        screen.enter("!decode").wait(r"^ +\d+ +0x100")
        screen.press("C-c").wait(r"\(tw\)\n*\Z")
        screen.enter("position").wait(f"^t1:{position}$")


def test_the_example_of_the_library(lines):
    out = tools.call(tools.BUILD / "tests" / "example-callers", lines.path, "factorial").out
    assert out.splitlines() == [f"{position}: from {caller}" for position, caller in zip(
        lines.entries("factorial"), ["main", "factorial", "factorial"])]


def test_commands_from_a_pipe(sample):
    assert tools.run("replay", *sample(0, 100).words, "--batch", "-x", "-",
                     input=b"goto 7\r\nposition\n").out.endswith("t1:7\n")
