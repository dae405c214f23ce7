"""A packed trace is the same as its original, with no other file at hand."""

import os
import random
import shutil

import pytest

import test_cases
import test_random
import test_tarmac
from support import pt, tools, walks, windows

FIELDS = ("type", "thread", "addr", "sym", "off", "file", "line", "text", "tsc", "time", "reason",
          "kind", "value", "speculative", "skipped")

# No packets without the processor's quirk give these cases' events.
RETOLD = ("endless_loop", "erratum_bdm64", "erratum_skl014", "paging_turns_tracing_off",
          "return_after_sync_is_unknown")


def listing(*words, events=True):
    return [[each.get(key) for key in FIELDS]
            for each in tools.records(*words, "--timestamps", *["--events"] * events)]


def check(words, chance=None, rounds=3, events=True):
    """Packs the whole, and then some parts of the first thread."""
    tools.run("pack", *words, "-o", "whole.tw")
    assert listing("whole.tw", events=events) == listing(*words, events=events)
    total = tools.info(*words)["threads"][0]["instructions"]
    for _ in range(rounds if chance and total else 0):
        first, last = sorted(chance.randint(1, total) for _ in range(2))
        part = [*words, "--from", first, "--to", last]
        tools.run("pack", *part, "-o", "part.tw")
        assert listing("part.tw", events=False) == listing(*part, events=False), (first, last)
        middle = chance.randint(first, last)
        assert stack(["part.tw"], middle - first + 1) == stack(words, middle), (first, last, middle)


def stack(words, position):
    """Where a gap cut a frame off is known only to the block, so that is left out."""
    frames = [(each["kind"], each["addr"], each["sym"], each["line"])
              for each in tools.replay_records(words, f"goto {position}", "bt")
              if each["type"] == "frame"]
    return [frame for above, frame in zip([[None]] + frames, frames) if above[0] != "gap"]


@pytest.mark.parametrize("path", sorted(tools.TESTS.glob("cases/*.case")), ids=lambda p: p.stem)
def test_every_case(path):
    words = test_cases.build(test_cases.parse(path))[0]
    if tools.info(*words)["instructions"]:
        check(words, events=path.stem not in RETOLD)
    else:
        assert "no instructions" in tools.run("pack", *words, "-o", "whole.tw", status=3).err


@pytest.mark.parametrize("seed", range(6))
def test_random_runs(seed):
    _, words = walks.record(seed, 8000, test_random.features_for(seed),
                            period=[300, 4096][seed % 2])
    check([*words, *test_random.CLOCK_OPTIONS], random.Random(seed))


def test_a_long_run_with_gaps(sample):
    run = sample(5, 60000, ["overflows", "timing"])
    tools.write("trace.pt", (run.trace + pt.OVF) * 120)
    tools.run("pack", *run.words, "-o", "whole.tw")
    assert tools.info("whole.tw")["gaps"] == tools.info(*run.words)["gaps"] > 0
    assert tools.addresses("whole.tw", -70000) == tools.addresses(*run.words, -70000)


def test_a_loop_that_needs_no_packet():
    image, at = tools.assemble("a: nop; b: jmp a")
    trace = b"".join(pt.sync(at[name]) for name in "abababab")
    check([tools.write("trace.pt", trace), "--image", image], random.Random(1), rounds=8)


def test_the_binaries_may_go():
    tools.compile_program("loops.c", "libspare.so", "-shared", "-fPIC")
    program = tools.record_program("stacks.c", "-O2", "-Wl,--no-as-needed", "-L.", "-lspare",
                                   f"-Wl,-rpath,{os.getcwd()}")
    tools.call("objcopy", "--only-keep-debug", program, "program.debug")
    tools.call("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    tools.run("record", "-q", "-o", "run.tw", "--", program)
    tools.run("export", "run.tw", "-o", "run.data")
    part = ["run.data", "--from", "compare@2", "--to", "handle@2"]
    expected, frames = listing(*part, events=False), stack(["run.data"], "compare@2")
    tools.run("pack", *part, "-o", "kept/part.tw", status=3)
    os.mkdir("kept")
    tools.run("pack", *part, "-o", "kept/part.tw")
    for name in set(os.listdir()) - {"kept"}:
        shutil.rmtree(name) if os.path.isdir(name) else os.remove(name)
    assert listing("kept/part.tw", events=False) == expected and any(row[6] for row in expected)
    assert stack(["kept/part.tw"], 1) == frames and frames[0][2] == "compare" and len(frames) > 5
    assert not tools.run("info", "kept/part.tw", "--strict").err
    tools.run("pack", "kept/part.tw", "-o", "again.tw")
    assert listing("again.tw", events=False) == expected and stack(["again.tw"], 1) == frames


@pytest.mark.parametrize("behaviour", ["threads", "signals", "processes", "generate", "crash"])
def test_recordings(behaviours, behaviour):
    tools.run("record", "-q", "-o", "run.tw", "--", behaviours, behaviour, status=set(range(140)))
    check(["run.tw"], random.Random(behaviour), rounds=1)
    assert tools.info("whole.tw")["threads"] == tools.info("run.tw")["threads"]


@pytest.mark.parametrize("seed", range(6))
def test_tarmac_keeps_its_values(seed):
    run = test_tarmac.Run(seed, 1500)
    check(run.words, run.random, rounds=2)
    first = run.random.randrange(1, 1000)
    tools.run("pack", *run.words, "--from", first, "--to", first + 300, "-o", "part.tw")
    memory = [where for accesses in run.accesses for kind, where, _ in accesses if kind == "write"]
    asked = ["info registers", *(f"x/8xb {address:#x}" for address in memory[::len(memory) // 9])]
    for offset in (0, 150, 300):
        ours, expected = (
            [each["text"].removesuffix("  (changed)")
             for each in tools.replay_records(words, f"goto {position}", *asked)
             if each["type"] == "text"]
            for words, position in ((["part.tw"], offset + 1), (run.words, first + offset)))
        assert ours == expected and len(ours) > 20
    assert tools.info("part.tw")["source"] == "tarmac"


@pytest.mark.parametrize("name", ["TC2", "tc2-ptm-rstk-t32"])
def test_coresight(name):
    check([tools.shared(f"public/coresight/{name}")], random.Random(name), rounds=2)


def test_a_windows_image_takes_its_pdb():
    dll = windows.build("built")
    start = dll.base + windows.exports(dll.path)["straight"]
    words = [tools.write("trace.pt", windows.call_trace(start)), "--image", dll.path]
    expected = listing(*words)
    tools.run("pack", *words, "-o", "whole.tw")
    shutil.rmtree("built")
    assert listing("whole.tw") == expected and any(row[6] for row in expected)
