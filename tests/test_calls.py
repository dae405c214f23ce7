"""The call tree, lists of calls, folded loops and the motion between rounds."""

import collections
import math
import random
import re

import pytest

from support import paths, profiles, pt, tools, walks
from support.paths import ask, line, record
from support.screen import Screen


@pytest.mark.parametrize("source, flags", [("lines.c", ["-O2"]), ("costs.c", [
    "-O2", tools.TESTS / "programs" / "costs_twin.c"]), ("exceptions.cc", ["-O0"])],
    ids=["lines", "costs", "exceptions"])
def test_counts_are_callgrinds(source, flags):
    tools.need_x86()
    program = tools.compile_program(source, "program", *flags)
    tools.run("record", "-q", "-o", "run.tw", "--", program, 2)
    text = open(profiles.callgrind("theirs", "--compress-strings=no", "--separate-recs=1",
                                   program, 2)).read()
    expected, found = collections.Counter(), collections.Counter()
    for name, count in re.findall(r"(?m)^cfn=(.*)\ncalls=(\d+)", text):
        expected[name] += int(count)
    for node in ask("calls", "run.tw", "--all")["node"]:
        if node["image"] == str(program) and node["function"] in expected:
            found[node["function"]] += node["calls"]
    assert found == {name: expected[name] for name in found} and len(found) > 3
    for name, count in found.most_common(3):
        assert len(ask("calls", "run.tw", name)["call"]) == count


def test_the_tree(lines):
    nodes = ask("calls", lines.path, "--depth", 6, "--from", "main", "--to", "clamp")["node"]
    assert [(each["depth"], each["function"], each["calls"]) for each in nodes[4:]] == [
        (4, "main", 1), (5, "total", 1), (6, "classify", 4), (5, "factorial", 1),
        (6, "factorial", 1), (5, "clamp", 1)]
    assert nodes[6]["instructions"] == sum(row["sym"] == "classify" for row in lines.rows)
    assert sum(each["own_instructions"] for each in nodes) == nodes[0]["instructions"]
    assert nodes[6]["pos"] == lines.entries("classify")[0]
    nodes = ask("calls", lines.path, "--sort", "instructions", "--top", 1, "--all")["node"]
    assert [each["depth"] for each in nodes] == list(range(len(nodes)))


def test_each_call_ends_where_finish_lands():
    tools.record_program("stacks.c", "-O2")
    for name in ("recurse", "tail_start", "dive", "probe"):
        calls = ask("calls", "run.tw", name)["call"]
        starts = [each["pos"] for each in tools.records("run.tw", name, command="find",
                                                        kinds=("visit",))]
        ends = tools.positions(["run.tw"], *(f"goto {start}\nfinish" for start in starts))
        assert [(each["call"], each["pos"], each["instructions"]) for each in calls] == [
            (number + 1, start, end - start) for number,
            (start, end) in enumerate(zip(starts, ends))]


def test_percentiles_top_rows_and_gaps():
    _, at = tools.assemble("top: call f; jmp top; .type f,@function; f: dec ecx; jnz f; ret")
    chance = random.Random(5)
    rounds = [int(chance.lognormvariate(4, 1.3)) for _ in range(3000)]
    trace = pt.sync(at["top"]) + b"".join(
        pt.tnt("T" * 6) * (each // 6) + pt.tnt("T" * (each % 6) + "NT") for each in rounds)
    trace += pt.tnt("TT") + pt.OVF + pt.ip(pt.FUP, at["f"]) + pt.tnt("N") + pt.ip(pt.TIP, 0x1005)
    words = [tools.write("trace.pt", trace + pt.tnt("T" * 6)), "f", "--image", "code.elf"]
    costs = [2 * each + 3 for each in rounds]
    found = ask("calls", *words, "--sort", "instructions", "--top", 50)
    assert [each["call"] - 1 for each in found["call"]] == sorted(
        range(3000), key=lambda number: -costs[number])[:50]
    (spread,), ranked = found["spread"], sorted(costs)
    assert (spread["total"], spread["min"], spread["max"]) == (sum(costs), ranked[0], ranked[-1])
    for name, share in (("median", 0.5), ("p90", 0.9), ("p99", 0.99)):
        assert spread[name] == pytest.approx(ranked[math.ceil(share * 3000) - 1], rel=0.01)
    assert 4 < len(found["bucket"]) < 16 and sum(each["calls"] for each in found["bucket"]) == 3000
    for each in found["bucket"]:
        assert each["calls"] == sum(each["from"] <= cost <= each["to"] for cost in costs)
    assert [(each["gap"], each["unfinished"]) for each in ask("calls", *words)["call"][-3:]] == [
        (False, False), (True, False), (False, True)]
    assert "no times" in tools.run("calls", *words, "--sort", "time", status=3).err


def test_every_call_gets_a_share_of_the_time():
    """The clock is read far less often than once a call, or once between sync points."""
    tools.record_program(tools.write("even.c", """volatile int sum;
        void add(int n) { sum += n; }
        void work(void) { for (int i = 0; i < 3000; i++) ((void (*volatile)(int))add)(i); }
        int main(void) { for (int i = 0; i < 2000; i++) work(); }""").resolve())
    assert all(call["time_ns"] for call in ask("calls", "run.tw", "work", "--all")["call"])


def test_a_sleep_is_the_slowest_call():
    paths.build()
    source = tools.write("nap.c", "#include <unistd.h>\nvoid nap(int n) { usleep(n); }\n"
                         "int main(void) { for (int i = 1; i < 9; i++) nap(i == 5 ? 900000 : 1); }")
    tools.record_program(source)
    (call,) = ask("calls", "run.tw", "nap", "--sort", "time", "--top", 1)["call"]
    assert call["call"] == 5 and call["time_ns"] >= 900000000
    found = ask("diff", "run.tw", "--call", "nap@max", "--sort", "time", status={0, 1})
    assert "nanosleep" in found["function"][0]["function"]
    assert "0 calls" in tools.run("calls", "run.tw", "abort", status=1).out
    assert "nap" in tools.run("calls", "run.tw", "nup", status=2).err


def unfolded(*words):
    found, repeats = [], 0
    for each in tools.records(*words, "--fold", kinds=("insn", "gap", "repeat")):
        if each["type"] == "repeat":
            found += found[-each["length"]:] * each["count"]
            repeats += 1
        else:
            found.append(each.get("reason") or int(each["addr"], 16))
    return found, repeats


@pytest.mark.parametrize("seed", range(5))
def test_folding_loses_nothing(seed):
    thread, words = walks.record(seed, 20000, ["overflows"] * (seed % 2), padding=3000 * seed)
    found, repeats = unfolded(*words)
    assert found == thread.history and repeats


def test_nested_and_endless_loops(endless):
    assert [(each["pos"], each["length"], each["count"]) for each in tools.records(
        *endless, "--fold", "--to", 30000000, kinds=("repeat",))] == [(7, 3, 9999998)]
    paths.build()
    words = [record("n", 0), "--from", "nest"]
    assert unfolded(*words)[0] == tools.addresses(*words)
    _, at = tools.assemble("top: nop; inner: nop; jz inner; jnz top; syscall")
    trace = pt.sync(at["top"]) + pt.tnt("TTTTNT") * 9 + pt.tnt("NN") + pt.ip(pt.PGD)
    assert [(each["length"], each["count"]) for each in tools.records(
        tools.write("a.pt", trace), "--image", "code.elf", "--fold", kinds=("repeat",))] == [
            (2, 2), (2, 2), (12, 7)]


def test_rounds_that_take_another_path():
    paths.build()
    trace = record("c", 5)

    def calls_before(*commands):
        starts = [each["pos"] for each in ask("calls", trace, "choose")["call"]]
        return [sum(start < position for start in starts)
                for position in tools.positions([trace], *commands)]

    assert calls_before("goto choose@2", "iteration", "iteration", "iteration", "reverse-iteration",
                        "reverse-iteration", "reverse-iteration 2") == [1, 4, 5, 7, 6, 4, 0]
    fifth, back = tools.positions([trace, "--from", "choose@2"], "iteration", "reverse-iteration")
    with Screen("view", trace, "--from", "choose@2") as screen:
        screen.press("]").at(fifth)
        screen.press("[").at(back)
    # Of the inner loop's rounds only the last differs.
    body = f"paths.c:{line('inner loop') + 1}"
    visits = [each["pos"] for each in tools.records(record("n", 0), body, command="find",
                                                    kinds=("visit",))]
    assert tools.positions(["n0.tw", "--from", body], "iteration") == [visits[4]]


def test_a_name_that_only_holds_cold_is_no_part():
    tools.record_program(tools.write("cold.c", """void coldest(void) __asm__("cache.coldest");
        void coldest(void) {}
        int main(void) { coldest(); }""").resolve())
    assert "cache.coldest" in tools.run("calls", "run.tw", "--all").out
    assert ",cache.coldest\n" in tools.run("cover", "run.tw", "--lcov").out
