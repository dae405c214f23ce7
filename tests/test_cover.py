"""Coverage against gcov, and in genhtml."""

import collections
import json
import re

import pytest

from support import paths, pt, tools
from support.paths import ask, line, record

RUNS = [("c", 3), ("n", 2), ("d", 1), ("d", 4), ("m", 1), ("x", 0)]


def test_it_agrees_with_gcov():
    paths.build("-O0", "--coverage", name="counted")
    paths.build("-O0")
    for job, way in RUNS:
        tools.call("./counted", job, way)
    (theirs,) = json.loads(tools.call("gcov", "-b", "-j", "-t", "counted-paths.gcda").out)["files"]
    found = ask("cover", *(record(*run) for run in RUNS))
    ours = {each["line"]: each["count"] for each in found["line"]}
    # gcov gives a function's entry to the line of its name, and labels have no code of their own.
    source = paths.SOURCE.read_text().splitlines()
    expected = {each["line_number"]: each["count"] for each in theirs["lines"]
                if not re.match(r"\w|\tcase ", source[each["line_number"] - 1])}
    assert {number: ours[number] for number in expected} == expected and len(expected) > 60
    assert all(re.match(r"\t*([{}]|continue)", source[number - 1])
               for number in ours.keys() - expected.keys())
    assert {each["function"]: each["count"] for each in found["function"]} == {
        each["name"]: each["execution_count"] for each in theirs["functions"]}
    ways = collections.defaultdict(list)
    for each in found["branch"]:
        ways[each["line"]].append(each["count"])
    expected = {each["line_number"]: sorted(way["count"] for way in each["branches"])
                for each in theirs["lines"] if each["branches"]}
    del expected[line("table")], ways[line("table")]
    assert {number: sorted(counts) for number, counts in ways.items()} == expected


@pytest.mark.parametrize("target", ["a64", "thumb"])
def test_arm_gives_the_same_lines(target):
    found = []
    for each in (None, target):
        paths.build("-O0", target=each)
        records = ask("cover", record("c", 3), record("d", 4))
        found.append(({each["line"]: each["count"] for each in records["line"]},
                      {each["function"]: each["count"] for each in records["function"]}))
    shared = found[0][0].keys() & found[1][0].keys()
    assert len(shared) > 70 and found[0][1] == found[1][1]
    assert [found[0][0][each] for each in shared] == [found[1][0][each] for each in shared]


def test_genhtml_thresholds_and_choices():
    tools.need("genhtml")
    paths.build("-O2")
    traces = [record(*run) for run in RUNS[:2]]
    (total,) = ask("cover", *traces)["summary"]
    tools.run("cover", *traces, "-o", "run.info")
    done = tools.call("genhtml", "--branch-coverage", "run.info", "-o", "html")
    for kind in ("lines", "functions", "branches"):
        assert f"({total[kind]['hit']} of {total[kind]['found']} {kind})" in done.out
    assert not done.err
    share = 100 * total["lines"]["hit"] // total["lines"]["found"]
    tools.run("cover", *traces, "--fail-under", share)
    assert "under" in tools.run("cover", *traces, "--fail-under", f"{share + 1}%", status=1).err
    tools.run("cover", *traces, "--only", "choose", "--only", "nest", "--fail-under", 100)
    assert "unused" not in tools.run("cover", *traces, "--skip", "unused", "--lcov").out
    assert "no code" in tools.run("cover", *traces, "--skip", "program", status=2).err
    assert "percentage" in tools.run("cover", *traces, "--fail-under", "most", status=2).err


def test_what_a_gap_may_hide_is_unknown():
    _, at = tools.assemble('.file 1 "a.c"\n.loc 1 1\ntop: jz end\n.loc 1 2\nnop\n.loc 1 3\n'
                           "end: syscall")
    tools.call("as", "-g", "code.s", "-o", "code.o")
    tools.call("ld", "-Ttext=0x1000", "-e", "0x1000", "code.o", "-o", "code.elf")
    run = pt.sync(at["top"]) + pt.tnt("T") + pt.ip(pt.PGD)
    for name, trace, count, status in (("whole", run, 0, 1), ("lossy", run + pt.OVF, None, 4)):
        found = ask("cover", tools.write(name, trace), "--image", "code.elf", "--fail-under", 90,
                    status=status)
        assert [each["count"] for each in found["line"]] == [1, count, 1]
    done = tools.run("cover", "whole", "lossy", "--image", "code.elf", "--lcov")
    assert "DA:1,2\nDA:3,2\n" in done.out and "gap may hide 1" in done.err
