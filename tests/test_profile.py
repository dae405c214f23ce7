"""Ranking, comparing, saving and merging profiles; and callgrind's and pprof's own files."""

import gzip
import os
import random
import re

import pytest
from support import profiles, tools
from support.profiles import BASE, BRANCHES, CHAIN, IN_USER, IP, PERIOD, TID, TIME, Samples

NAMES = ["main", "divide", "choose", "descend"]
CALLGRIND = """# callgrind format
version: 1
creator: callgrind-3.19.0
positions: instr line
events: Ir Dr

ob=(1) /gone/app
fl=(1) /src/a.c
fn=(1) first
0x1000 3 5 2
+4 * 5
cfn=(2) second'2
calls=2 0x2000 9
* +1 900 900
jcnd=1/5 -4 *
* *
fn=(2)
0x2000 9 70
totals: 80 2
"""


def random_file(costs, seed):
    chooser, at = random.Random(seed), tools.symbols(costs)
    start = BASE + 4096 * chooser.randrange(99)
    file = Samples("cycles", "misses", fields=IP | TID | TIME | PERIOD | CHAIN | BRANCHES)
    file.map(costs, start).map("/lib/gone.so", 0x1000, identity=b"g" * 20)
    for _ in range(30):
        stack = [start + at[name] + 1 for name in chooser.choices(NAMES, k=chooser.randint(1, 4))]
        stack[0] = chooser.choice([stack[0] - 1, 0x1000 + chooser.randrange(5), 5])
        jump = (start + at["divide"] + 2, start + at["divide"], chooser.randrange(4))
        file.add(stack[0], 1, chooser.randrange(2), chooser.randrange(1, 999),
                 chain=[IN_USER, *stack], branches=[jump, jump])
    return file.save(f"{seed:03}.data")


def as_json(*words):
    return tools.run(*words, "--json", "-q").out


def test_rows_and_their_order(costs):
    at, file = tools.symbols(costs), Samples("cycles", fields=IP | TID | TIME | PERIOD | CHAIN)
    for count, *stack in ((6, "divide", "main"), (3, "choose", "descend", "descend", "main")):
        file.map(costs).add(BASE + at[stack[0]], count, chain=[IN_USER] + [
            BASE + at[name] + (name != stack[0]) for name in stack])
    file.add(7).save("a.data")
    rows = [line.split() for line in tools.run("profile", "a.data").out.splitlines()[3:]]
    assert rows == [["6", "60.00%", "6", "60.00%", "app", "divide"],
                    ["3", "30.00%", "3", "30.00%", "app", "choose"],
                    ["1", "10.00%", "1", "10.00%", "[unknown]", "[unknown]"],
                    ["0", "9", "90.00%", "app", "main"], ["0", "3", "30.00%", "app", "descend"]]
    top = profiles.profile("a.data", "--sort", "inclusive", "--top", 1)["procedure"]
    assert [each["sym"] for each in top] == ["main"]
    alone = profiles.profile("a.data", "--self")["procedure"]
    assert len(alone) == 3 and alone[0]["inclusive"] == {"cycles": None}
    images = profiles.profile("a.data", "--by", "image")["image"]
    assert profiles.by_name(images, "cycles", "inclusive") == {str(costs): 9, "[unknown]": 1}


def test_a_difference_between_builds(costs):
    other = tools.compile_program("costs.c", "other", "-O0", tools.TESTS / "programs/costs_twin.c")
    for name, program, counts in (("1", costs, (50, 20, 30)), ("2", other, (50, 5, 0)),
                                  ("3", other, (0, 0, 70))):
        file, at = Samples("cycles").map(program), tools.symbols(program)
        for procedure, count in zip(NAMES, counts):
            file.add(BASE + at[procedure], count, period=2)
        file.save(name)
    found = profiles.profile("1", "--diff", "2", "3")["procedure"]
    assert [(each["sym"], each["before"]["cycles"], each["after"]["cycles"], each["change"])
            for each in found] == [("choose", 30, 70, 80), ("divide", 20, 5, -30),
                                   ("main", 50, 50, 0)]
    assert re.search(r"30 +30.00% +0 +-30 +-30.00% +app +choose",
                     tools.run("profile", "--diff", "1", "2").out)
    tools.run("profile", "--diff", "1", "2", "3", status=2)
    Samples("misses").add(1).save("4")
    assert "no event in common" in tools.run("profile", "--diff", "1", "4", status=2).err


def test_a_saved_profile_reads_as_its_inputs_did(costs, costs_trace):
    inputs = [random_file(costs, 1), costs_trace, tools.write("cg", CALLGRIND),
              profiles.callgrind("cg2", "--collect-jumps=yes", costs)]
    done = tools.run("profile", *inputs, "-o", "all.pprof", umask=0o022)
    assert not done.out and os.stat("all.pprof").st_mode & 0o777 == 0o644
    for words in (["profile"], ["profile", "--by", "line"], ["profile", "--by", "image"],
                  ["annotate", costs, "--source", "--top", 20]):
        assert as_json(*words, "all.pprof") == as_json(*words, *inputs)


def test_merging_in_stages_with_gnu_parallel(costs):
    tools.need("parallel")
    paths = [random_file(costs, seed).name for seed in range(48)]
    tools.run("profile", "-q", *paths, "-o", "direct.pprof")
    for stage, size in (("a", 5), ("b", 4), ("c", 99)):
        tools.call("parallel", "--will-cite", "-n", size, tools.TRACEWALK, "profile", "-q", "{}",
                   "-o", stage + "{#}.pprof", ":::", *paths)
        paths = sorted(name for name in os.listdir() if re.fullmatch(stage + r"\d+.pprof", name))
    assert paths == ["c1.pprof"]
    assert open("c1.pprof", "rb").read() == open("direct.pprof", "rb").read()
    tools.run("profile", "-q", "c1.pprof", "direct.pprof", "-o", "c1.pprof")
    twice, once = (profiles.profile(name)["summary"][0]["counts"]
                   for name in ("c1.pprof", "direct.pprof"))
    assert sum(once.values()) == 48 * 30 and twice == {key: 2 * once[key] for key in once}


def test_go_tool_pprof_agrees(costs, costs_trace):
    tools.need("go")
    inputs = [random_file(costs, 2), costs_trace]
    ours = profiles.profile(*inputs, "-o", "all.pprof", "-q")["procedure"]
    for event in ("cycles", "executed"):
        out = tools.call("go", "tool", "pprof", "-top", "-nodefraction=0", "-noinlines",
                         f"-sample_index={event}", "all.pprof").out
        theirs = {words[5]: [int(re.match(r"\d+", words[at])[0]) for at in (0, 3)]
                  for words in map(str.split,
                                   out.splitlines()) if words[-1:] and words[-1] in NAMES}
        assert theirs == {name: [profiles.by_name(ours, event, key).get(name, 0)
                                 for key in ("weights", "inclusive_weights")] for name in NAMES}
    tools.call("go", "tool", "pprof", "-proto", "-output", "again.pb.gz", "all.pprof")
    assert profiles.annotate("-p", "divide", costs, "again.pb.gz")["insn"] == profiles.annotate(
        "-p", "divide", costs, "all.pprof")["insn"]


def test_a_profile_that_go_made():
    tools.need("go")
    tools.write("a.go", """package main
import ("os"; "runtime/pprof"; "time")
//go:noinline
func spin() (sum int) { for i := 0; i < 1e6; i++ { sum = sum*3 + i }; return }
func main() {
    file, _ := os.Create("cpu.pprof"); pprof.StartCPUProfile(file)
    for start := time.Now(); time.Since(start) < 4e8; { spin() }
    pprof.StopCPUProfile()
}""")
    tools.call("go", "build", "-o", "a", "a.go")
    tools.call("./a")
    out = tools.call("go", "tool", "pprof", "-top", "-addresses", "-nodefraction=0",
                     "-sample_index=samples", "cpu.pprof").out
    theirs = {int(address, 16): int(count) for count, address in re.findall(
        r"(?m)^ *([1-9]\d*) .* (\w{16}) main.spin", out)}
    found = profiles.annotate("-p", "main.spin", "a", "cpu.pprof")
    assert found["event"][0]["unit"] == "nanoseconds" and theirs
    assert sum(profiles.by_address(found["insn"], "cpu").values()) == sum(theirs.values())
    assert profiles.by_address(found["insn"], "cpu") == theirs


@pytest.mark.parametrize("save", [
    str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"), lambda text: text.replace("\n", " \r").rstrip().encode(),
    lambda text: text.replace(" ", "\t").replace("#\tcallgrind\tformat\n", "").encode(),
    lambda text: gzip.compress(text.encode())])
def test_callgrind_without_its_image(save):
    done = tools.run("profile", tools.write("cg", save(CALLGRIND)), "--by", "line", "--strict")
    assert [line.split() for line in done.out.splitlines()[4:]] == [
        ["70", "87.50%", "0", "app", "a.c:9", "second"],
        ["10", "12.50%", "2", "app", "a.c:3", "first"]]


def test_bad_callgrind_files():
    for text, status, message in (
            (CALLGRIND[:CALLGRIND.index("0\ntotals")], 0, "cut short at line 18"),
            (CALLGRIND.replace("instr line", "line"), 3, "--dump-instr=yes"),
            (CALLGRIND.replace("+4 * 5", "+4 * five"), 3, "line 11 has a cost that is no number"),
            (CALLGRIND.replace("fn=(2)\n", "fn=(3)\n"), 3, "line 17 uses the number of a name")):
        done = tools.run("profile", tools.write("cg", text), status=status)
        assert message in done.err and (status or "Ir: 10\n" in done.out)


def test_a_saved_profile_that_is_cut_short(costs):
    tools.run("profile", *(random_file(costs, seed) for seed in range(9)), "-o", "a.pprof")
    whole = open("a.pprof", "rb").read()
    done = tools.run("profile", tools.write("cut", whole[:-150]))
    assert "cut short" in done.err and 0 < int(re.search(r"cycles: (\d+)", done.out)[1]) < 270
    assert "cut short" in tools.run("profile", tools.write("cut", whole[:60]), status=3).err


@pytest.mark.parametrize("kind", ["perf", "pprof", "callgrind"])
def test_damage_never_crashes(costs, kind):
    tools.run("profile", random_file(costs, 3), "-o", "a.pprof")
    whole = {"perf": open("003.data", "rb").read(), "callgrind": CALLGRIND.encode(),
             "pprof": gzip.open("a.pprof").read()}[kind]
    chooser = random.Random(kind)
    for number in range(60):
        data = bytearray(whole)
        for _ in range(chooser.randint(1, 4)):
            data[chooser.randrange(len(data))] = chooser.choice([0, 255, chooser.randrange(256)])
        words = [["profile", "--by", "line"], ["annotate", costs], ["profile", "-o", "b.pprof"]]
        done = tools.run(*words[number % 3], tools.write("bad", bytes(data)), status={0, 1, 3})
        assert "Sanitizer" not in done.err and "runtime error" not in done.err


def test_counts_at_the_prompt(costs, costs_trace):
    path = Samples("cycles").map(costs).add(BASE + tools.symbols(costs)["divide"], 17).save("a")
    words = [costs_trace, "--from", "divide@1"]
    assert re.search(r"=> .* divide .*; executed 2\n", tools.replay(words, "disassemble").out)
    assert "executed" not in tools.replay(words, "list", "counts off", "disassemble").out
    out = tools.replay([*words, "--profile", path], "disassemble", "list costs.c:30,30").out
    assert "; cycles 17, executed 2\n" in out
    on_line = sum(row["line"] == 30 for row in tools.records(costs_trace, kinds=("insn",))
                  if row["sym"] == "divide")
    assert re.search(rf"cycles +executed\n +0 +{on_line}  30\t", out)
    tools.run("profile", costs_trace, "-o", "own.pprof")
    assert "executed 2\n" in tools.replay([*words, "--profile", "own.pprof"], "disassemble").out


def test_the_example_program(costs):
    address = list(profiles.disassembly(costs, "choose"))[2]
    path = Samples("cycles").map(costs).add(BASE + address, 4).add(BASE + 0x1000, 1).save("a")
    line = re.search(r":(\d+)", tools.call("addr2line", "-e", costs, hex(address)).out)[1]
    out = tools.call(tools.BUILD / "tests" / "example-hottest-line", path, path).out
    assert out == f"choose {address:#x} 8 line {line}\n"
