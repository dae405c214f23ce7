"""Backtraces and line steps on recordings, against live gdb on the same programs."""

import itertools

import pytest

from support import gdb, tools

RETPOLINES = ["-mindirect-branch=thunk", "-mfunction-return=thunk", "-fcf-protection=none"]


def record(source, *flags):
    program = tools.compile_program(source, "program", *flags)
    # gdb turns off address randomisation too.
    tools.call("setarch", "-R", tools.TRACEWALK, "record", "-q", "-o", "run.tw", "--", program)
    return program


def our_stops(start, command, count, *setup):
    """As gdb.stops(), with the position of each."""
    found = []
    for each in tools.replay_records(["run.tw"], *setup, f"goto {start}",
                                     *[f"{command}\nbt"] * count):
        if each["type"] == "stop":
            found.append(dict(each, frames=[]))
        elif each["type"] == "frame" and each["kind"] == "trap":
            found[-1]["frames"].append(dict(kind="trap"))
        elif each["type"] == "frame":
            found[-1]["frames"].append(dict(kind=each["kind"], addr=int(each["addr"], 16),
                                            line=each["line"]))
    return found[1:]


def known(frames):
    """gdb goes on past the bottom of a context's stack, to a frame at address 0."""
    return [frame for frame in frames if frame.get("addr") != 0]


@pytest.mark.parametrize("source, flags", [
    ("stacks.c", ["-O0", "-static"]),
    ("stacks.c", ["-O2", "-static"]),
    ("stacks.c", ["-O2", "-Wl,-z,lazy"]),
    ("stacks.c", ["-O2", "-static", *RETPOLINES]),
    ("stacks.c", ["-O2", "-static", "-s"]),
    ("exceptions.cc", ["-O0", "-static"]),
    ("exceptions.cc", ["-O2", "-static"]),
], ids=lambda value: value if isinstance(value, str) else "".join(value))
def test_backtraces(source, flags):
    start, probe = "main", "probe"
    if "-s" in flags:
        names = tools.symbols(tools.compile_program(source, "named", *flags[:-1]))
        start, probe = hex(names["main"]), hex(names["probe"])
    expected = gdb.stops(record(source, *flags), start, "continue", probe)
    found = our_stops(start, "continue", len(expected) + 1, f"break {probe}")
    assert len(expected) >= 9 and found.pop()["reason"] == "end"
    assert [stop["frames"] for stop in found] == [known(frames) for frames in expected]


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-fno-plt", *RETPOLINES]], ids="".join)
def test_callers_at_every_instruction(flags):
    """This passes through stubs, the dynamic linker's lazy binding, and thunks."""
    program = record("lines.c", "-O2", *flags)
    expected = gdb.stops(program, "main", "stepi", limit=400 if RETPOLINES[0] in flags else 1500)
    # gdb takes a step of its own to enter an inlined call.
    expected = [[frame["addr"] for frame in frames if frame["kind"] == "function"]
                for frames in expected]
    found = [[frame["addr"] for frame in stop["frames"] if frame["kind"] == "function"]
             for stop in our_stops("main", "stepi", len(expected))]
    assert len(expected) > 300 and found == expected


def drop_returns_to_the_same_line(stops):
    """gdb may stop where a call comes back to its line. That begins no visit, so we do not."""
    kept = stops[:1]
    for before, frames in zip(stops, stops[1:]):
        is_return = len(frames) < len(before) and frames[0]["line"] == before[-len(frames)]["line"]
        kept += [frames] * (not is_return)
    return kept


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_line_steps(level):
    program = record("lines.c", level, "-static")
    for start, command in itertools.product(["main", "total", "factorial"], ["step", "next"]):
        expected = drop_returns_to_the_same_line(
            gdb.stops(program, start, command, until=("__libc_start_call_main",)))
        found = our_stops(start, command, len(expected))
        assert len(expected) > 8
        assert [stop["frames"] for stop in found] == expected, (start, command)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_steps_land_in_the_same_places_both_ways(level):
    record("stacks.c", level, "-static")
    forward = [stop for stop in our_stops("start", "step", 900) if stop["reason"] == "done"]
    backward = [stop for stop in our_stops("end", "reverse-step", 900) if stop["reason"] == "done"]
    assert 300 < len(forward) < 900 and backward == forward[::-1]
