"""Backtraces and line steps on recordings, against live gdb on the same programs."""

import itertools

import pytest

from support import gdb, tools

RETPOLINES = ["-mindirect-branch=thunk", "-mfunction-return=thunk", "-fcf-protection=none"]


def record(source, *flags):
    return tools.record_program(source, *flags, as_under_gdb=True)


@pytest.mark.parametrize("source, flags", [
    ("stacks.c", ["-O0", "-static"]),
    ("stacks.c", ["-O2", "-static"]),
    ("stacks.c", ["-O2", "-Wl,-z,lazy"]),
    ("stacks.c", ["-O2", "-static", *RETPOLINES]),
    ("stacks.c", ["-O2", "-static", "-s"]),
    ("exceptions.cc", ["-O0", "-static-pie"]),
    ("exceptions.cc", ["-O2", "-static-pie"]),
], ids=lambda value: value if isinstance(value, str) else "".join(value))
def test_backtraces(source, flags):
    start, probe = "main", "probe"
    if "-s" in flags:
        names = tools.symbols(tools.compile_program(source, "named", *flags[:-1]))
        start, probe = hex(names["main"]), hex(names["probe"])
    expected = gdb.stops(record(source, *flags), start, "continue", probe)
    found = gdb.our_stops(start, "continue", len(expected) + 1, f"break {probe}")
    assert len(expected) >= 9 and found.pop()["reason"] == "end"
    # Beneath a context's stack, gdb takes a pointer and a zero for two more frames.
    expected = [frames if frames[-1]["addr"] else frames[:-2] for frames in expected]
    assert [stop["frames"] for stop in found] == expected


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-fno-plt", *RETPOLINES]], ids="".join)
def test_callers_at_every_instruction(flags):
    """This passes through stubs, the dynamic linker's lazy binding, and thunks."""
    program = record("lines.c", "-O2", *flags)
    expected = gdb.stops(program, "main", "stepi", until=("exit", "__GI_exit"))
    found = gdb.our_stops("main", "stepi", len(expected))
    assert len(expected) > 150
    for stop, frames in zip(found, expected):
        ours, theirs = ([frame["addr"] for frame in each if frame["kind"] == "function"]
                        for each in (stop["frames"], frames))
        # The unwind table of a thunk is wrong once that has changed the return address.
        if "_thunk" in (stop["sym"] or "") and len(theirs) == len(ours) + 1:
            del theirs[1]
        assert ours == theirs, stop


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("source, starts, commands", [
    ("lines.c", ["main", "total", "factorial"], ["step", "next"]),
    ("stacks.c", ["main"], ["step", "next"]),
    ("exceptions.cc", ["main"], ["step"]),
], ids=["lines", "stacks", "exceptions"])
def test_line_steps(source, starts, commands, level):
    program = record(source, level, "-static-pie")
    for start, command in itertools.product(starts, commands):
        expected = gdb.drop_returns_to_the_same_line(
            gdb.stops(program, start, command, until=("__libc_start_call_main",)))
        found = gdb.our_stops(start, command, len(expected))
        assert len(expected) > 8
        assert [stop["frames"] for stop in found] == expected, (start, command)
    if source == "lines.c":
        forward, backward = ([stop for stop in gdb.our_stops(*way, 200) if stop["reason"] == "done"]
                             for way in (("start", "step"), ("end", "reverse-step")))
        assert 50 < len(forward) < 200 and backward == forward[::-1]
