"""Exact counts from traces, against the runs that made them and against callgrind."""

import collections
import re

import pytest
from support import profiles, pt, tools, traces
from test_random import features_for

OWN = ["main", "divide", "choose", "descend", "twin", "complain"]


def as_one_procedure(run):
    """The words that annotate a random run, whose code is wrapped in an ELF file."""
    tools.assemble('.type all, @function\nall: .incbin "code.bin"\n.size all, . - all', "all",
                   run.BASE)
    return ["-p", "all", "all.elf", "trace.pt"]


def taken_in(run, history):
    taken = collections.Counter()
    for address, following in zip(history, history[1:]):
        facts = run.program.instructions.get(address)
        taken[address] += bool(facts and facts.kind == "conditional" and following == facts.target)
    return taken


@pytest.mark.parametrize("seed", range(16))
def test_each_instruction_of_a_random_run(sample, seed):
    run = sample(seed, 40000, features_for(seed), period=[200, 4096, 1 << 20][seed % 3], pops=True)
    found = profiles.annotate(*as_one_procedure(run), "-q")["insn"]
    ran = collections.Counter(each for each in run.history if isinstance(each, int))
    assert profiles.by_address(found, "executed") == ran


@pytest.mark.parametrize("feature", ["long", "deferred", "uncompressed", "cycles"])
def test_branches_and_edges_with_any_number_of_jobs(sample, feature):
    run = sample(5, 50000, [feature, "timing"], period=900, pops=True)
    copies = (3 << 20) // len(run.trace)
    tools.write("trace.pt", run.trace * copies)
    taken = taken_in(run, run.history + [run.thread.address])
    steps = collections.Counter(zip(run.history, run.history[1:] + [run.thread.address]))
    for jobs in (1, 3):
        found = profiles.annotate(*as_one_procedure(run), "--jobs", jobs)
        last = {each["block"]: int(each["addr"], 16) for each in found["insn"]}
        for each in found["insn"]:
            address = int(each["addr"], 16)
            facts = run.program.instructions[address]
            if facts.kind == "conditional" and facts.target != address + facts.size:
                assert each["taken"] == taken[address] * copies
        edges = collections.Counter()
        for edge in found["edge"]:
            edges[last[edge["from"]], int(found["block"][edge["to"]]["addr"], 16)] += edge["count"]
        jumps = {pair: count * copies for pair, count in steps.items() if run.program.instructions[
            pair[0]].kind in ("conditional", "jump", "indirect jump")}
        assert len(jumps) > 30 and jumps == {pair: edges[pair] for pair in jumps}


@pytest.mark.parametrize("seed", range(4))
def test_any_range(sample, seed):
    run = sample(seed, 90000, [name for name in features_for(seed) if name != "overflows"],
                 period=700, pops=True)
    words = as_one_procedure(run)
    for _ in range(4):
        first = run.random.randrange(1, 89000)
        last = min(first + run.random.choice([0, 2, 70, 60000]), 90000)
        found = profiles.annotate(*words, "--image", "all.elf", "--from", first, "--to", last)
        ran = collections.Counter(run.history[first - 1:last])
        assert profiles.by_address(found["insn"], "executed") == ran


def test_counts_and_jumps_equal_callgrinds(costs, costs_trace):
    profiles.callgrind("plain.out", "--compress-pos=no", "--compress-strings=no", costs, 2)
    profiles.callgrind("usual.out", "--collect-jumps=yes", costs, 2)
    expected, after_call = collections.Counter(), False
    for line in open("plain.out"):
        if line.startswith("0x") and not after_call:
            expected[int(line.split()[0], 16)] += int(line.split()[2])
        after_call = line.startswith("calls=")
    helpers = re.findall(r"(?m)^(\w+) t helper$", tools.call("nm", costs).out)
    words = [word for name in OWN + helpers for word in ("-p", name)] + [costs]
    traced = profiles.annotate(*words, costs_trace)
    theirs = profiles.annotate(*words, "usual.out")
    listed = {int(each["addr"], 16) for each in traced["insn"]}
    expected = {address: count for address, count in expected.items() if address in listed}
    assert len(expected) > 100
    assert profiles.by_address(traced["insn"], "executed") == expected
    assert profiles.by_address(theirs["insn"], "Ir") == expected
    assert [each.get("taken") or 0 for each in traced["insn"]] == [
        each.get("taken") or 0 for each in theirs["insn"]]
    assert [edge for edge in traced["edge"] if edge["count"]] == [
        edge for edge in theirs["edge"] if edge["count"]]
    assert "taken 75.0% (300 of 400)" in tools.run("annotate", "-p", "divide", costs,
                                                   costs_trace).out


def follow_calls(rows, key):
    """Self and inclusive counts, from the listing and a stack of its calls."""
    stack, own, inclusive = [], collections.Counter(), collections.Counter()
    for row in rows:
        own[key(row)[0]] += 1
        inclusive.update({each for frame in stack + [row] for each in key(frame)})
        if row["text"].startswith("call") or row["text"].startswith("addr32 call"):
            stack.append(row)
        elif row["text"].startswith("ret"):
            stack.pop()
    return own, inclusive


@pytest.mark.parametrize("words", [[], ["--jobs", 1], ["-o", "saved.pprof"]])
def test_inclusive_counts_by_procedure_and_line(costs_trace, words):
    rows = tools.records(costs_trace, "--source", kinds=("insn",))
    own, inclusive = follow_calls(rows, lambda row: [(row["sym"] or "").removesuffix(".cold")])
    found = profiles.profile(costs_trace, *words)["procedure"]
    for name in OWN + ["helper"]:
        assert profiles.by_name(found, "executed")[name] == own[name]
        assert profiles.by_name(found, "executed", "inclusive")[name] == inclusive[name]
    own, inclusive = follow_calls(rows, lambda row: [
        (each["file"], each["line"]) for each in [row] + row["inlined_at"]])
    lines = profiles.profile(costs_trace, "--by", "line", *words)["line"]
    assert {(each["file"], each["line"]): (each["counts"]["executed"],
                                           each["inclusive"]["executed"])
            for each in lines if each["file"] == "costs.c"} == {
        line: (own[line], count) for line, count in inclusive.items() if line[0] == "costs.c"}


def test_inclusive_counts_of_a_range(costs_trace):
    first, last = tools.positions([costs_trace], "goto descend@9", "goto descend@30")
    for words in ([], ["-o", "part.pprof"]):
        found = profiles.profile(costs_trace, "--from", "descend@9", "--to", last, *words)
        inclusive = profiles.by_name(found["procedure"], "executed", "inclusive")
        assert inclusive["main"] == inclusive["descend"] == last - first + 1 > inclusive["choose"]
        assert set(profiles.by_name(found["procedure"], "executed")) == {"descend", "choose"}


def test_a_recording_needs_no_file_of_its_program(costs, costs_trace):
    tools.call("cp", costs, "gone")
    tools.run("record", "-q", "-o", "gone.tw", "--", "./gone", 2)
    tools.call("rm", "gone")
    assert profiles.annotate("-p", "divide", "gone.tw")["insn"] == profiles.annotate(
        "-p", "divide", costs, costs_trace)["insn"]
    assert profiles.by_name(profiles.profile("gone.tw", costs_trace)["procedure"], "executed")[
        "divide"] == 2 * sum(row["sym"] == "divide" for row in tools.records("gone.tw"))


def test_gaps_are_told_of():
    image, at = tools.assemble("a: nop; jz a; syscall")
    tools.write("t.pt", pt.sync(at["a"]) + pt.tnt("TT") + pt.OVF + pt.ip(pt.FUP, at["a"])
                + pt.tnt("N") + pt.ip(pt.PGD))
    done = tools.run("profile", "t.pt", "--image", image, "--strict", status=4)
    assert "gaps" in done.err and "executed: 7\n" in done.out


def test_counts_of_a_real_trace_add_up(tmp_path):
    path = traces.unpack(tools.shared("traces"), "python-start", tmp_path)
    words = [path, "--sysroot", path.parent, "-q"]
    ran = collections.Counter(row["image"] for row in tools.records(*words, "--first", 200000))
    part = profiles.profile(*words, "--by", "image", "--to", 200000)["image"]
    assert profiles.by_name(part, "executed") == ran
    whole = profiles.profile(*words, "--self")["summary"][0]
    assert whole["counts"]["executed"] == tools.info(*words)["instructions"]
