"""Arm programs recorded under QEMU, against its own log and gdb-multiarch."""

import os
import re

import pytest

from support import arm, gdb, tools, walks

TARGETS = ["a64", "thumb", "a32"]
each_target = pytest.mark.parametrize("target", TARGETS)


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    folder, built = tmp_path_factory.mktemp("guests"), {}

    def build(target, linking="-pie"):
        arm.emulator(target)
        path = folder / f"{target}{linking}"
        if path not in built:
            built[path] = arm.compile_program(target, "guest.c", path, "-O2", linking)
        return path
    return build


def record(*words, **options):
    return tools.run("record", "-o", "run.tw", *words, **options)


def without_extensions(target):
    """gdb does not know how QEMU signs addresses and saves SVE registers."""
    return arm.emulator(target) + ["-cpu", "cortex-a72"] * (target == "a64")


def count_visits(function, *words):
    done = tools.run("find", "run.tw", function, "--count", *words, status={0, 1})
    return int(done.out.split()[0])


@each_target
@pytest.mark.parametrize("linking, work", [("-static", "library"), ("-pie", "library"),
                                           ("-static", "branches")])
def test_every_instruction_is_the_one_that_qemu_stepped(guests, target, linking, work):
    program = guests(target, linking)
    done = record(program, work)
    stepped = tools.call(*arm.emulator(target), "-singlestep", "-d", "exec,nochain", "-D", "log",
                         program, work)
    with open("log") as log:
        expected = [int(line.split("/")[1], 16) for line in log if line.startswith("Trace")]
    assert done.out == stepped.out and f"recorded {len(expected)} instructions" in done.err
    # Where libraries are mapped depends on what the emulator itself has mapped.
    assert [each % 4096 for each in tools.addresses("run.tw")] == [each % 4096 for each in expected]
    assert [tools.info("run.tw")[key] for key in ("source", "gaps")] == ["qemu", 0]
    events = tools.records("run.tw", "--events", kinds=("event",))
    last = [each for each in events if each["kind"] == "syscall"][-1]
    assert (last["name"], last["value"]) == (
        ("exit_group", "0x5e") if target == "a64" else (None, "0xf8"))
    if linking == "-static":
        assert tools.addresses("run.tw") == expected


@each_target
def test_motions(target):
    arm.emulator(target)
    record(arm.compile_program(target, "stacks.c", "program", "-O2", "-static"))
    walks.check_consistency(["run.tw", "--quiet"], tools.addresses("run.tw"), 1)


@each_target
@pytest.mark.parametrize("source, level", [
    ("stacks.c", "-O0"), ("stacks.c", "-O2"), ("exceptions.cc", "-O2")])
def test_backtraces(target, source, level):
    program = arm.compile_program(target, source, "program", level, "-static", "-funwind-tables")
    expected = gdb.stops(program, "main", "continue", "probe", emulator=without_extensions(target))
    record(program)
    found = gdb.our_stops("main", "continue", len(expected) + 1, "break probe")
    assert len(expected) >= 9 and found.pop()["reason"] == "end"
    for stop, frames in zip(found, expected):
        ours = stop["frames"]
        # gdb cannot unwind through QEMU's signal frames for 32-bit Arm, and a fault is a gap.
        if dict(kind="trap") in frames and (target != "a64" or dict(kind="gap") in ours):
            ours, frames = ours[:2], frames[:2]
        assert ours == frames


@each_target
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_line_steps(target, level):
    program = arm.compile_program(target, "lines.c", "program", level, "-static",
                                  *["-mbranch-protection=standard"] * (target == "a64"))
    record(program)
    for command in ("step", "next"):
        expected = gdb.drop_returns_to_the_same_line(gdb.stops(
            program, "main", command, until=("__libc_start_call_main",),
            emulator=without_extensions(target)))
        assert len(expected) > 8
        found = gdb.our_stops("main", command, len(expected))
        assert [stop["frames"] for stop in found] == expected


@each_target
def test_threads(guests, target):
    record(guests(target), "threads")
    assert tools.info("run.tw")["gaps"] == 0
    assert sorted(count_visits("tick", "--thread", each) for each in range(1, 5)) == [
        0, 300000, 600000, 900000]


def test_more_threads_in_turn_than_may_live_at_once(guests):
    assert "warning" not in record(guests("a64", "-static"), "many").err
    assert len(tools.info("run.tw")["threads"]) == 1101


@each_target
def test_children_are_followed_up_to_an_exec(guests, target):
    assert "does not follow exec" in record(guests(target), "processes").err
    threads = tools.info("run.tw")["threads"]
    assert len({each["pid"] for each in threads}) == 3
    assert sorted(count_visits("tick", "--thread", each["id"]) for each in threads) == [0, 5, 7]


@each_target
def test_a_signal_is_a_gap_unless_it_comes_at_a_system_call(guests, target):
    record(guests(target), "signals")
    assert tools.info("run.tw")["gaps"] == 1 and count_visits("handle") == 2
    first, second, after = (tools.replay(["run.tw"], f"goto {place}", "bt").out
                            for place in ("handle@1", "handle@2", "tick@1"))
    assert re.search(r"(?s)#0 .*handle.*#1 .*signal.*raise.*signals.*main", first)
    assert re.search(r"(?s)#0 .*handle.*#1 .*gap.*signals.*main", second)
    assert "hidden" not in after and re.search(r"#2 .* main", after)
    at = tools.positions(["run.tw"], "goto handle@2")[0]
    assert [each.get("reason") or each["name"] for each in tools.records(
        "run.tw", "--events", at - 1, at, kinds=("gap", "event"))
        if each.get("kind") in (None, "signal")] == ["hidden", "SIGALRM"]


@each_target
def test_a_crash(guests, target):
    record(guests(target), "crash", status=139)
    *_, last, gap = tools.records("run.tw", "-1", kinds=("insn", "gap"))
    assert (last["sym"], gap["reason"]) == ("crash", "hidden")
    assert "signal SIGSEGV" in tools.run("list", "run.tw", "-1", "--events").out


@each_target
def test_code_that_is_generated_or_loaded(guests, target):
    record(guests(target), "generate")
    rows = tools.records("run.tw", "-3000", kinds=("insn",))
    made = [int(row["addr"], 16) % 4096 for row in rows if row["image"].startswith("[anon")]
    assert made == [0, 4, 0, 4, 8, 0, 4, 8, 12] and tools.info("run.tw")["gaps"] == 0
    record(guests(target), "load")
    assert tools.info("run.tw")["gaps"] == 0
    assert (count_visits("ilogb"), count_visits("__b64_ntop")) == (2, 2)


def test_the_program_runs_as_under_qemu_alone(guests):
    words, environment = [guests("a64"), "echo"], dict(os.environ, WORD="a b")
    assert record(*words, status=7, env=environment).out == "3 a b\n"


def test_only_the_end_is_kept(guests):
    record("--last", "32K", guests("a64"), "threads")
    found = tools.info("run.tw")
    assert 0 < found["trace_bytes"] < 200000 and found["instructions"]


def test_a_stored_recording_opens():
    """It is of programs/counted_thumb.s."""
    rows = tools.records(tools.TESTS / "recordings" / "arm-1.tw", kinds=("insn", "gap"))
    assert [(row["sym"], row["off"], row.get("skipped", False)) for row in rows] == [
        ("_start", 0, False), *[("_start", 2, False), ("step", 0, False), ("step", 4, True),
                                ("step", 8, False), ("_start", 6, False)] * 2,
        ("_start", 2, False), ("step", 0, False), ("step", 4, False), ("_start", 6, False),
        ("_start", 8, False), ("_start", 10, False)]


def test_what_cannot_be_done(guests):
    program = guests("a64")
    assert "qemu-user" in record(program, status=125, env=dict(os.environ, PATH="/absent")).err
    assert "x86-64" in record("--start-at", "main", program, status=125).err
    assert "no program for" in record("--engine", "qemu", tools.TRACEWALK, status=126).err
    record(program)
    assert "x86" in tools.run("export", "run.tw", "-o", "out.data", status=3).err
    assert "only the flow" in tools.replay(["run.tw"], "info registers", status=2).err


@pytest.mark.parametrize("target, loader, package", [
    ("a64", "/lib/absent-aarch64.so", "arm64"), ("a32", "/lib/absent-armhf.so", "armhf"),
    ("a32", "/lib/absent.so", "armel")])
def test_a_missing_loader_names_its_package(target, loader, package, monkeypatch):
    arm.emulator(target)
    monkeypatch.delenv("QEMU_LD_PREFIX", raising=False)
    program = arm.compile_program(target, "guest.c", "guest", f"-Wl,--dynamic-linker={loader}")
    assert f"{loader}; install the package libc6-{package}-cross" in record(program, status=126).err


@each_target
def test_annotate_counts_what_the_listing_has(guests, target):
    program = guests(target)
    record(program, "library")
    rows = tools.records(program, "run.tw", "-p", "compare", command="annotate", kinds=("insn",))
    assert rows[0]["counts"]["executed"] == count_visits("compare") > 100


@each_target
def test_why_sees_an_exit(guests, target):
    record(guests(target), "library")
    assert [each["kind"] for each in tools.records("run.tw", command="why", kinds=("finding",))
            if each["kind"] in ("exit", "end")] == ["exit"]
