"""How runs ended, and why lines did not run."""

import re
import subprocess

import pytest

from support import paths, pt, tools
from support.paths import ask, line, record


def findings(*words, status=0):
    return {each["kind"]: each for each in ask("why", *words, status=status)["finding"]}


def test_faults():
    paths.build()
    found = ask("why", record("r", 0))
    fault, stray = found["finding"]
    assert (fault["signal"], fault["target"]["line"]) == ("SIGSEGV", line("fault"))
    assert (stray["at"]["line"], stray["target"]["sym"]) == (line("return"), "landed")
    assert stray["expected"]["sym"] == "main" and stray["earlier"]["line"] == line("call")
    assert [each["sym"] for each in found["frame"][:2]] == ["stray", "main"]
    found = findings(record("r", 1))
    assert found["stray-return"]["target"]["addr"] == found["nowhere"]["target"]["addr"] == "0x1234"
    found = findings(record("j", 0))
    assert found.keys() == {"signal", "nowhere"} and found["nowhere"]["at"]["line"] == line("jump")
    found = findings(record("a", 0))
    assert found.keys() == {"signal"} and found["signal"]["signal"] == "SIGABRT"


@pytest.mark.parametrize("source, flags", [("stacks.c", ["-O0"]), ("stacks.c", ["-O2"]),
                                           ("exceptions.cc", ["-O2"]),
                                           ("lines.c", ["-O2", "-mfunction-return=thunk",
                                                        "-mindirect-branch=thunk"])], ids=str)
def test_sound_runs_have_nothing_to_report(source, flags):
    tools.record_program(source, *flags)
    assert list(findings("run.tw")) == ["exit"]


@pytest.mark.parametrize("flags", [["-O1"], ["-O0", "-fstack-protector-all"]], ids=str)
def test_the_loop_that_overran(flags):
    tools.need_x86()
    tools.compile_program(tools.TESTS.parent / "examples" / "server.c", "server", "-fno-inline",
                          *flags)
    tools.run("record", "-q", "-o", "run.tw", "--", "./server", status={134, 139},
              input=b"user1\n" * 57 + b"x" * 200 + b"\n")
    loop = findings("run.tw")["long-loop"]
    assert (loop["at"]["sym"], loop["earlier_calls"]) == ("parse_name", 57)
    assert loop["count"] - loop["earlier_most"] == 195


def test_only_what_the_trace_shows():
    image, at = tools.assemble("top: dec ecx; jnz top; jmp rax")
    start = pt.sync(at["top"]) + pt.tnt("TN")
    found = findings(tools.write("a.pt", start + pt.ip(pt.TIP, 0x9000) + pt.tnt("T")), "--image",
                     image)
    assert found.keys() == {"gap", "nowhere"} and found["nowhere"]["at"]["pos"] == 5
    assert "shows no signal" in tools.run("why", tools.write("b.pt", start + pt.ip(pt.PGD)),
                                          "--image", image).out
    paths.build(target="a64")
    assert findings(record("j", 0))["signal"]["partial"]


def test_the_thread_that_crashed():
    paths.build()
    tools.run("record", "-q", "-o", "run.tw", "--", "sh", "-c", "./program j 0; true")
    assert findings("run.tw")["signal"]["at"]["thread"] == 2
    assert list(findings("run.tw", "--thread", 1)) == ["exit"]


@pytest.mark.parametrize("target, flags", [(None, ["-O0"]), (None, ["-O1"]), ("a64", ["-O0"]),
                                           ("thumb", ["-O0"])], ids=str)
def test_lines_that_did_not_run(target, flags):
    paths.build(*flags, target=target)

    def why_not(trace, number, **options):
        ((kind, finding),) = findings(trace, "--not", f"paths.c:{number}", **options).items()
        return kind, finding["at"] and finding["at"]["line"], finding["count"], finding["name"]

    assert why_not(record("c", 0), line("choice") + 1) == ("turned-away", line("choice"), 8, None)
    finding = findings("c0.tw", "--not", f"paths.c:{line('choice') + 1}")["turned-away"]
    visits = tools.records("c0.tw", finding["at"]["addr"], command="find", kinds=("visit",))
    assert [finding[key]["pos"] for key in ("earlier", "at")] == [visits[0]["pos"],
                                                                  visits[7]["pos"]]
    assert why_not("c0.tw", line("rare")) == ("turned-away", line("guard"), 1, "rare")
    assert why_not("c0.tw", line("unused")) == ("never-called", None, None, "unused")
    assert why_not("c0.tw", line("choice"), status=1)[:2] == ("reached", line("choice"))
    assert why_not(record("d", 1), line("fifth case"))[:2] == ("turned-away", line("table"))
    if "-O0" in flags:
        assert why_not(record("x", 0), line("beyond"))[:2] == ("never-passed", line("leave"))
    assert "has no code" in tools.run("why", "c0.tw", "--not", "paths.c:3", status=2).err


def as_pattern(text):
    """Numbers may differ but for lines and calls, and ... stands for anything."""
    pattern = ""
    for part in re.split(
            r"(^\.\.\.\n|\.\.\.|\.c:\d+|call \d+|\d+/\d+|0x\w+| *\b[\d.]+(?:[mun]?s)?\b)",
            text, flags=re.MULTILINE):
        pattern += ("(?:.*\n)*" if part == "...\n" else ".*" if part == "..." else
                    r"0x\w+" if part.startswith("0x") else
                    r" *[\d.]+(?:[mun]?s)?" if re.fullmatch(r" *[\d.]+(?:[mun]?s)?", part) else
                    re.escape(part))
    return pattern


def test_the_manuals_cases(tmp_path):
    tools.need_x86()
    tools.need("genhtml")
    (tmp_path / "examples").symlink_to(tools.TESTS.parent / "examples")
    page = (tools.TESTS.parent / "docs" / "questions.md").read_text()
    cases = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", page)
    assert len(cases) > 15
    for command, expected in cases:
        done = subprocess.run(["bash", "-c", f"PATH={tools.BUILD}:$PATH; {command}"], text=True,
                              capture_output=True)
        status = 139 if "< bad.txt" in command else int(command.startswith("tracewalk diff"))
        assert done.returncode == status, (command, done.stderr)
        assert re.fullmatch(as_pattern(expected), done.stdout), (command, done.stdout)
