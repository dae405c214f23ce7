"""Planted differences, and runs that have none."""

import os
import random
import shutil

import pytest

from support import arm, etm, machine, paths, pt, tarmac, tools, walks
from support.paths import ask, line, record
from support.screen import Screen


def divergences(*words):
    return ask("diff", *words, status=1)["divergence"]


def is_equal(*words):
    return ask("diff", *words)["summary"][0]["equal"]


class Swerving(walks.OrderlyThread):
    """Its luck changes after some instructions."""

    swerve = None

    def step(self):
        if len(self.history) == self.swerve:
            self.random.seed(self.swerve)
        return super().step()


def random_run(name, seed, base, swerve, features=()):
    """Packets, sync points and addresses depend on the name, and the path only on the rest."""
    chance = random.Random(seed)
    thread = Swerving(chance, machine.Program(chance, base))
    thread.swerve = swerve
    processor = machine.Processor(random.Random(name), features, period=300 + 200 * len(name))
    while len(thread.history) < 40000:
        processor.run_on(thread, 200)
        processor.flush()
        processor.out += pt.PAD * 700 * len(name)
        if chance.random() < 0.1:
            processor.interrupt(thread)
            thread.take_signal()
    processor.interrupt(thread)
    code = tools.write(f"{name}/code.bin", thread.program.code)
    tools.run("pack", tools.write(f"{name}.pt", bytes(processor.out)), "--image",
              f"{code}@{base:#x}", "-o", f"{name}.tw")
    return [each if isinstance(each, str) else each - base for each in thread.history]


@pytest.mark.parametrize("seed", range(16))
def test_random_runs(seed):
    features = [name for number, name in enumerate(("long", "deferred", "timing", "cycles"))
                if seed >> number & 1]
    first = random_run("a", seed, 0x400000, None, features)
    assert random_run("same", seed, 0x7F0012345000, None) == first
    assert is_equal("a.tw", "same.tw", "--jobs", 1 + seed % 3)
    other = random_run("other", seed, 0x55550000, random.Random(seed).randrange(39000), features)
    expected = next(at for at, pair in enumerate(zip(first, other)) if pair[0] != pair[1])
    found = divergences("a.tw", "other.tw", "--all")
    assert (found[0]["a"]["pos"], found[0]["b"]["pos"]) == (expected, expected)
    # Between a rejoin and the next divergence, the runs have the same branches. A signal's handler
    # may return to two places in one straight run of code.
    program = machine.Program(random.Random(seed), 0)
    plain = {at for at, each in program.instructions.items() if each.kind == "plain"}
    for before, after in zip(found, found[1:]):
        a, b = (run[before[side]["rejoin"]["pos"] - 1:after[side]["pos"] + 1]
                for run, side in ((first, "a"), (other, "b")))
        ours, theirs = ([each for each in run[:-1] if each not in plain] for run in (a, b))
        assert after["kind"] == "end" or (a[0] == b[0] and ours == theirs and a[-1] != b[-1])


@pytest.mark.parametrize("target, flags", [(None, ["-O0"]), (None, ["-O2"]), ("a64", ["-O0"]),
                                           ("thumb", ["-O0"]), (None, ["-O0", "-static"])], ids=str)
def test_branches_loops_and_tables(target, flags):
    paths.build(*flags, target=target)
    assert is_equal(record("c", 3), record("c", 3, name="again.tw"))
    first, second = divergences("c3.tw", record("c", 6), "--all")
    assert [each["a"]["at"]["line"] for each in (first, second)] == [line("choice")] * 2
    assert first["path"][-2:] == ["main", "choose"] and first["call"] == 3
    (loop,) = divergences(record("n", 0), record("n", 3), "--all")
    assert loop["a"]["at"]["line"] == line("inner loop") and loop["a"]["instructions"] == 0
    (table,) = divergences(record("d", 1), record("d", 2), "--all")
    assert table["a"]["at"]["line"] == line("table")
    if "-O0" in flags:
        assert first["a"]["rejoin"]["line"] == line("after the choice")
        assert [first[side]["next"]["line"] - line("choice") for side in "ab"] == [1, 3]
        assert loop["b"]["rejoin"]["line"] == line("after the loop")
    stop = tools.replay_records(["c6.tw"], f"goto t1:{second['b']['pos']}")[1]
    assert stop["addr"] == second["b"]["at"]["addr"]


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-static"]], ids=str)
def test_the_allocator_and_string_routines_are_only_counted(flags):
    paths.build("-fno-builtin", *flags)
    traces = [record("m", 0), record("m", 7)]
    if flags == ["-fno-plt"]:
        # Without its debug file, the C library does not name its string routines.
        images = [each["name"] for each in tools.info(traces[0])["images"]
                  if "libc" in each["name"]]
        tools.call("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", images[0],
                   "libc.so.6")
        traces = [record("m", way, tools.compile_program(
            "paths.c", "program", "-fno-builtin", "-fno-plt", "-Wl,-rpath,$ORIGIN"))
                  for way in (0, 7)]
        assert "strlen_" not in tools.run("calls", traces[0], "--all").out
    skipped = ask("diff", *traces)["summary"][0]["skipped"]
    assert skipped["allocator"] >= 2 and skipped["strings"] >= 2
    assert "copy" in divergences(*traces, "--everything", "--from", "copy")[0]["path"]


def test_generated_code_and_children(behaviours):
    paths.build()
    for name, way in (("a.tw", 3), ("b.tw", 6)):
        tools.run("record", "-q", "-o", name, "--", "sh", "-c",
                  f"{behaviours} generate; ./program c {way}; true")
    found = divergences("a.tw", "b.tw", "--all", "--skip", "libc", "--skip", "dash")
    assert [(each["a"]["thread"], each["a"]["at"]["line"]) for each in found] == [
        (3, line("choice"))] * 2


def test_only_and_skip():
    paths.build()
    traces = record("c", 3), record("c", 6)
    for words in (["--skip", "choose"], ["--skip", "paths.c"], ["--skip", "programs/"],
                  ["--only", "main"], ["--only", "libc"], ["--skip", "image:prog*"]):
        assert ask("diff", *traces, *words)["summary"][0]["skipped"]["chosen"], words
    assert "all code" in tools.run("diff", *traces, "--only", "chose", status=2).err
    for words in (["--only", "ch*"], ["--skip", "libc"], ["--skip", "file:choose"]):
        assert divergences(*traces, *words)[0]["a"]["at"]["line"] == line("choice")


def test_signals_returns_and_ends():
    paths.build()
    found = divergences(record("s", 0), record("s", 1))[0]
    assert found["a"]["at"]["line"] == line("load") and found["b"]["next"]["sym"] == "handle"
    found = divergences(record("r", 0), record("r", 1), "--only", "stray", "--only", "landed")[0]
    assert (found["kind"], found["a"]["at"]["text"], found["b"]["next"]) == ("end", "ret", None)
    assert "goes no further" in tools.run("diff", "r0.tw", "r1.tw", "--from", "stray", status=1).out


def test_threads_are_paired_by_their_creators():
    paths.build()
    traces = record("t", 0), record("t", 2)
    (found,) = divergences(*traces, "--only", "choose", "--all")
    assert found["a"]["thread"] != found["b"]["thread"] and found["call"] == 2
    assert is_equal(*traces, "--only", "choose", "--thread", found["b"]["thread"])
    found = divergences(record("c", 0), "t0.tw", "--only", "work", "--all")
    assert [(each["kind"], each["a"]) for each in found] == [("thread", None)] * 4


def test_builds_and_programs():
    paths.build()
    text = paths.SOURCE.read_text().replace("#define KEPT", "\n\n#define KEPT")
    tools.compile_program(tools.write("new/paths.c", text), "new/program", "-fstack-protector-all")
    record("c", 3), record("c", 3, "new/program", "same.tw"), record("c", 6, "new/program")
    assert "different builds of program" in tools.run("diff", "c3.tw", "same.tw", status=2).err
    # The protector's check belongs to the closing line, which both builds run.
    assert is_equal("c3.tw", "same.tw", "--by", "line")
    found = divergences("c3.tw", "c6.tw", "--by", "line", "--all")
    assert [[each[side]["at"]["line"] - line("choice") for side in "ab"] for each in found] == [
        [0, 2]] * 2
    assert found[0]["a"]["rejoin"]["line"] == line("after the choice")
    tools.run("record", "-q", "-o", "true.tw", "--", "true")
    assert "no line" in tools.run("diff", "true.tw", "true.tw", "--by", "line", status=2).err
    assert "different programs" in tools.run("diff", "c3.tw", "true.tw", status=2).err
    shutil.copy("program", "renamed")
    assert is_equal("c3.tw", record("c", 3, "./renamed", "renamed.tw"))


def test_a_gap_is_neither_a_difference_nor_equality():
    image, at = tools.assemble("top: dec ecx; jnz top; once: jz odd; nop; odd: syscall")

    def trace(name, rounds, has_gap, last):
        gap = pt.OVF + pt.ip(pt.FUP, at["top"])
        return tools.write(name, pt.sync(at["top"]) + pt.tnt("TTT") + gap * has_gap +
                           pt.tnt("T" * rounds + "N" + last) + pt.ip(pt.PGD))

    whole = trace("whole.pt", 4, False, "T")
    for other in (trace("lost.pt", 1, True, "T"), trace("lost4.pt", 4, True, "T")):
        for pair in ((whole, other), (other, whole), (other, other)):
            found = ask("diff", *pair, "--image", image, status=4)
            assert found["summary"][0]["equal"] is None and "divergence" not in found
            assert [(each["a"]["pos"], int(each["b"]["rejoin"]["addr"], 16))
                    for each in found["uncompared"]] == [(6, at["once"])]
    found = divergences(whole, trace("odd.pt", 1, True, "N"), "--image", image)
    assert int(found[0]["b"]["at"]["addr"], 16) == at["once"]


@pytest.mark.parametrize("seed", range(4))
def test_a_run_with_gaps_never_diverges_from_itself(seed):
    assert "overflow" in random_run("lossy", seed, 0x400000, None, ["overflows"])
    assert ask("diff", "lossy.tw", "lossy.tw", "--all", status=4)["uncompared"]


@pytest.mark.parametrize("seed", range(3))
def test_coresight(seed):
    steps = arm.random_run(seed, 3000)[1]
    folders = [etm.snapshot([etm.encode(etm.whole(each))], folder=name)
               for name, each in (("a", steps), ("b", steps[:2000]))]
    assert is_equal(folders[0], folders[0])
    found = divergences(*folders)[0]
    assert (found["kind"], found["b"]["pos"]) == ("end", tools.info(folders[1])["instructions"])


@pytest.mark.parametrize("seed", range(6))
def test_tarmac(seed):
    steps = arm.random_run(seed, 4000)[1]
    cut = random.Random(seed).randrange(1000, 3000)
    for name, each in (("a", steps), ("b", steps[:cut])):
        tools.write(name, tarmac.text(tarmac.STYLES[0], each))
    assert is_equal("a", "a")
    (found,) = divergences("a", "b", "--all")
    assert (found["kind"], found["a"]["pos"], found["b"]["pos"]) == ("end", cut, cut)


REAL = {
    "sqlite3": ([":memory:", "with recursive c(x) as (select 1 union all select x + 1 from c where "
                 "x < 3000) select count(*) from c where x != {} + 0 * x;"], "1500", "1501"),
    "python3": (["-Sc", "n = 0\nfor i in range(3000):\n    if i == {}: n += 1"], "1500", "1501"),
    "gzip": (["-nc", "{}"], "aaaa", "bbbb"),
}


@pytest.mark.parametrize("name", REAL)
def test_real_programs(name):
    """The oracle is the two whole listings, of runs without ASLR."""
    program = f"/usr/bin/{name}"
    tools.need(program)
    words, *inputs = REAL[name]
    data = bytearray(random.Random(1).choices(b"abcdefgh", k=9000))
    tools.write("aaaa", bytes(data)), tools.write("bbbb", bytes(data[:8000] + b"z" + data[8001:]))
    tools.record_program("lines.c", as_under_gdb=True)
    settings = {"PATH": os.environ["PATH"], "PYTHONHASHSEED": "0", "TRACEWALK_ENGINE": "translate"}
    for trace, fixed, value in (("a.tw", True, inputs[0]), ("b.tw", True, inputs[1]),
                                ("again.tw", name == "python3", inputs[0])):
        tools.call(*["setarch", "-R"] * fixed, tools.TRACEWALK, "record", "-q", "-o", trace, "--",
                   program, *(word.format(value) for word in words), env=settings)
    assert is_equal("a.tw", "again.tw")
    a, b = (tools.run("list", "--addresses", each).stdout.split() for each in ("a.tw", "b.tw"))
    expected = next(at for at, pair in enumerate(zip(a, b)) if pair[0] != pair[1])
    assert divergences("a.tw", "b.tw", "--everything")[0]["a"]["pos"] == expected > 100000
    found = divergences("a.tw", "b.tw")[0]
    assert a[found["a"]["pos"] - 1] == b[found["b"]["pos"] - 1] and found["a"]["pos"] >= expected
    assert a[found["a"]["pos"]] != b[found["b"]["pos"]]


def test_one_call_against_another():
    paths.build()
    found = ask("diff", record("c", 3), "--call", "choose@3", status=1)
    assert [each["call"] for each in found["call"]] == [3, 1]
    assert {each["line"] - line("choice"): (each["a"]["count"], each["b"]["count"])
            for each in found["line"]} == {1: (1, 0), 3: (0, 1)}
    assert found["divergence"][0]["a"]["at"]["line"] == line("choice")
    found = ask("diff", "c3.tw", "--call", "t1:choose@-1", "--against", "choose@2")
    assert [each["call"] for each in found["call"]] == [8, 2] and "function" not in found
    for words, message in ((["choose"], "no call"), (["choose@9"], "has 8 calls"),
                           (["choose@-9"], "has 8 calls"), (["chose@1"], "choose"),
                           (["choose@1", "--against", "typical"], "no call")):
        assert message in tools.run("diff", "c3.tw", "--call", *words, status=2).err


def test_the_longest_call_of_one_thread():
    tools.record_program(tools.write("two.c", """#include <pthread.h>
        void spin(int rounds) { for (volatile int i = 0; i < rounds; i++); }
        void *other(void *none) { spin(3); spin(9); spin(5); return none; }
        int main(void) { pthread_t thread; spin(100);
            pthread_create(&thread, 0, other, 0); return pthread_join(thread, 0); }""").resolve())
    found = ask("diff", "run.tw", "--call", "t2:spin@max", "--against", "t1:spin@1", status=1)
    assert [(each["thread"], each["call"]) for each in found["call"]] == [(2, 2), (1, 1)]


def test_side_by_side():
    paths.build()
    first, second = divergences(record("c", 3), record("c", 6), "--all")

    def shown(positions):
        return [rf"▶ *{position} " for position in positions]

    with Screen("view", "c3.tw", "c6.tw", size=(140, 30)) as screen:
        screen.at(first["a"]["pos"], "c3.tw.*c6.tw", "Divergence 1", *shown([first["b"]["pos"]]),
                  "round == way.*round == way")
        screen.press("r").wait(*shown(first[side]["rejoin"]["pos"] for side in "ab"))
        screen.press("d").wait("Divergence 2", *shown(second[side]["pos"] for side in "ab"))
        screen.press("w", "i").at(second["b"]["pos"] + 1, *shown([second["a"]["pos"]]))
        screen.press("d").wait("no later divergence")
        screen.press("D").at(first["b"]["pos"], "Divergence 1")
        screen.press("q").wait("status 0, restored")


def test_the_path_has_no_parameters():
    source = tools.write("pick.cc", """volatile int seen;
        namespace n { void pick(int count, const char *) { if (count > 1) seen++; } }
        int main(int count, char **words) { n::pick(count, *words); }""").resolve()
    program = tools.record_program(source)
    tools.run("record", "-o", "other.tw", "--", program, "word")
    assert ", in main > n::pick, at " in tools.run("diff", "run.tw", "other.tw", status=1).out
