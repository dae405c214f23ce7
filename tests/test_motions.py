"""Every motion against a brute-force walk, and stacks against those that the runs really had."""

import random
import re

import pytest

from support import machine, pt, tools, walks

BY_LINE = ["step", "next", "line-finish", "continue", "line-instance"]
FEATURES = [(), ("timing", "cycles"), ("long", "wide"), ("deferred",), ("uncompressed",)]


@pytest.mark.parametrize("seed", range(12))
def test_motions_by_instruction(seed):
    # The most padding gives more segments than one footprint of the index covers.
    thread, words = walks.record(seed, 30000, FEATURES[seed % 5],
                                 [0, 2000, 20000, 200000][seed % 4],
                                 period=[4096, 40, 700][seed % 3], pops=seed % 2)
    chance = random.Random(seed)
    walks.check_motions(words + ["--jobs", 1 + seed % 3],
                        walks.Walker(thread.history, thread.depths),
                        chance, walks.BY_INSTRUCTION, walks.choose_places(thread.history, chance),
                        500)


@pytest.mark.parametrize("seed", range(20, 26))
def test_depths_and_stacks(seed):
    thread, words = walks.record(seed, 20000, FEATURES[seed % 5], 5000, period=[4096, 40][seed % 2])
    lowest = min(thread.depths)
    assert max(thread.depths) - lowest > 5
    assert walks.our_depths(words,
                            len(thread.depths)) == [depth - lowest for depth in thread.depths]
    positions = random.Random(seed).sample(range(len(thread.history)), 200)
    stacks = []
    for each in tools.replay_records(words, *(f"goto {at + 1}\nbt" for at in positions)):
        if each["type"] == "stop":
            stacks.append([])
        if each["type"] == "frame":
            stacks[-1].append(each["addr"] and int(each["addr"], 16))
    for position, frames in zip(positions, stacks, strict=True):
        expected = [thread.history[position]]
        for call in reversed(thread.stacks[position]):
            expected += [None, call[0]] if isinstance(call, tuple) else [call]
        assert frames[:len(expected)] == expected
        # Callers from before the trace are there if it returns to them.
        assert len([frame for frame in frames if frame]) == 1 + thread.depths[position] - lowest


@pytest.mark.parametrize("seed", range(30, 34))
def test_a_wild_run_has_the_same_depths_wherever_it_is_cut(seed):
    """Its returns sometimes go anywhere, so only the trace's own rules can say what is right."""
    found = [walks.our_depths(walks.record(seed, 15000, features, padding, orderly=False,
                                           period=period)[1], 15000)
             for features, padding, period in [((), 0, 1 << 20), ((), 9000, 30),
                                               (("uncompressed",), 3000, 500)]]
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("seed", range(40, 44))
def test_motions_keep_to_their_depths_across_gaps(seed):
    thread, words = walks.record(seed, 15000, ("overflows", "interrupts"), 6000, orderly=False,
                                 period=200)
    addresses = [each for each in thread.history if each != "overflow"]
    assert len(addresses) < len(thread.history)
    walks.check_consistency(words, addresses, seed)
    gaps = thread.history.count("overflow")
    assert f"Passed {gaps} gaps" in tools.replay(words, "continue").out


def read_visits(rows):
    """From an unoptimised program's listing: the depths, and the line of each visit that begins."""
    depths, visits, frames = [], [], [None]
    for row in rows:
        depths.append(len(frames))
        visits.append(row["line"] if row["line"] != frames[-1] else None)
        frames[-1] = row["line"]
        if row["text"].startswith("call"):
            frames.append(None)
        elif row["text"].startswith("ret"):
            frames.pop()
    return depths, visits


@pytest.mark.parametrize("source", ["lines.c", "loops.c"])
def test_motions_by_line(source):
    tools.record_program(source, "-O0", "-static-pie")
    rows = tools.records("run.tw", kinds=("insn",))
    depths, visits = read_visits(rows)
    # A step passes over the line that opens a function.
    landings = [visit and row["off"] > 0 for visit, row in zip(visits, rows)]
    with_lines = [row["pos"] for row in rows if row["line"]]
    walker = walks.Walker([row["addr"] for row in rows], depths, landings, visits,
                          [row["line"] for row in rows])
    places = {f"{source}:{line}": line for line in set(visits) - {None}}
    walks.check_motions(["run.tw"], walker, random.Random(1), BY_LINE, places, 600,
                        with_lines[0], with_lines[-1])


def test_one_line_loops_of_a_billion_instructions():
    """Motions by line pass over these by way of the index."""
    program = tools.compile_program("loops.c", "program", "-O0", "-static")
    code = tools.call("objdump", "-d", "--disassemble=main", program).out
    tops = [int(top, 16) for top in re.findall(r"jle +([0-9a-f]+)", code)]
    first, second = ((pt.sync(top) + b"\xfe" * 4000) * 4000 for top in tops)
    words = [tools.write("trace.pt", pt.sync(tools.symbols(program)["main"]) + pt.tnt("T") + first +
                         pt.tnt("NT") + second + pt.tnt("TN") + pt.ip(pt.PGD)), "--image", program]
    head = tools.records(*words, "1", "40", kinds=("insn",))
    line = next(row["line"] for row in head if row["addr"] == hex(tops[0]))
    start = next(row["pos"] for row in head if row["line"] == line)
    tail = tools.records(*words, "-40", kinds=("insn",))
    end = next(row["pos"] for row in tail if (row["line"] or 0) > line + 1)
    middle, *rest = tools.positions(
        words + ["--from", start], "step", f"break loops.c:{line}", f"break loops.c:{line + 1}",
        "next", "reverse-continue", "reverse-next", "continue", f"goto loops.c:{line}@-1")
    before, after = tools.records(*words, middle - 1, middle, kinds=("insn",))
    assert (before["line"], after["line"]) == (line, line + 1) and end > 10 ** 9
    assert rest == [middle, middle, end, middle, start, middle, start]


@pytest.mark.parametrize("seed", range(50, 62))
def test_motions_in_a_damaged_trace(seed):
    _, words = walks.record(seed, 6000, machine.Processor.FEATURES[seed % 3::3], 3000,
                            orderly=False,
                            period=150)
    chance, trace = random.Random(seed), bytearray(words[0].read_bytes())
    for at in chance.sample([at for at, byte in enumerate(trace) if byte], 25):
        trace[at] = chance.randrange(256)
    words[0].write_bytes(trace)
    walks.check_consistency(words, tools.addresses(*words), seed)
