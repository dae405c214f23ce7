"""Bad input gives what can be decoded and a gap, or a message; never a crash or a false listing."""

import random
import struct

import pytest
from support import pt, tools
from support.perfdata import PerfData


def as_perf(run):
    data = PerfData(timed=True, cpuid="GenuineIntel,6,85,4")
    data.name(7, 7, "sample")
    data.map(7, run.BASE, len(run.program.code), run.code)
    data.trace(run.trace, tid=7)
    return data


def test_decoding_goes_on_from_the_next_sync_point(sample):
    run = sample(count=20000, period=500)
    at, resumed = run.processor.syncs[2] + 16, run.processor.syncs[3]
    whole = as_perf(run).as_file()
    offset = whole.index(run.trace) + at
    path = tools.write("perf.data", whole[:offset] + b"\x05" + whole[offset + 1:])
    (gap,) = tools.records(path, kinds=["gap"])
    assert (gap["reason"], gap["offset"], gap["stream_offset"]) == ("damaged", offset, at)
    tail = tools.libipt("addresses", "raw", run.code, run.BASE,
                        tools.write("tail.pt", run.trace[resumed:]))
    assert tools.history(path) == run.history[:gap["after"]] + ["damaged"] + tail
    assert f"byte offset {offset}" in tools.run("list", path).out
    assert f"byte offset {offset}" in tools.run("list", path, "--addresses").err
    tools.run("list", path, "--strict", status=4)


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_cut_file_gives_its_beginning(sample, form):
    run = sample(count=20000)
    whole = getattr(as_perf(run), form)()
    for kept in (1000, 1001, 1002, 3000):
        path = tools.write("perf.data", whole[:whole.index(run.trace) + kept])
        *listed, gap = tools.history(path)
        assert gap == "truncated" and len(listed) > kept and listed == run.history[:len(listed)]
        assert "cut short" in tools.run("info", path).err


def test_file_of_a_killed_perf(sample):
    run = sample()
    data = as_perf(run)
    data.cpuid = None
    whole = data.as_file()
    path = tools.write("perf.data", whole[:48] + bytes(8) + whole[56:])
    assert tools.history(path) == run.history


def test_bytes_before_the_first_sync_point(sample):
    run = sample()
    tools.write("trace.pt", b"\x4d\x01" + run.trace)
    assert tools.history(*run.words) == ["damaged"] + run.history
    tools.write("trace.pt", bytes(40000) + run.trace)
    assert tools.history(*run.words) == run.history


def test_other_build_without_a_build_id_is_named(sample):
    run = sample()
    path = tools.write("perf.data", as_perf(run).as_file())
    assert not tools.run("info", path).err
    sample(seed=2)
    for _ in ("decoded", "cached"):
        assert f"{run.code}: " in tools.run("info", path, "--strict", status=4).err


def test_one_gap_spans_many_segments(sample):
    run = sample(count=20000, period=200)
    tools.write("trace.pt", run.trace * 30)
    assert tools.history("trace.pt") == ["missing-code"]
    assert tools.info("trace.pt")["gaps"] == 1
    assert "--image" in tools.run("info", "trace.pt").err


@pytest.mark.parametrize("field", ["events", "data", "trace"])
def test_size_past_the_end(sample, field):
    run = sample()
    whole = bytearray(as_perf(run).as_file())
    at = {"events": 32, "data": 48, "trace": whole.index(run.trace) - 40}[field]
    struct.pack_into("<Q", whole, at, 1 << 50)
    assert "past the end" in tools.run("info", tools.write("perf.data", whole), status=3).err


@pytest.mark.parametrize("contents, cause", [
    (b"", "empty"), (b"hello\n" * 100, "not a trace"), (b"\x7fELF" + pt.PSB, "ELF file"),
    (b"PERFILE2\x68", "cut short"), (b"2ELIFREP" + bytes(100), "big-endian"),
    (b"\x89TWK\n\x1a\n" + bytes(20), "binary mode"),
    (b"\x89TWK\r\n\x1a\n\x09" + bytes(20), "newer tracewalk"),
    (PerfData().as_file(), "no trace"),
])
def test_foreign_files(contents, cause):
    done = tools.run("list", tools.write("input", contents), status=3)
    assert cause in done.err and not done.out


def test_paths_that_are_no_files(tmp_path):
    assert "No such file" in tools.run("info", "absent", status=3).err
    assert "folder" in tools.run("info", tmp_path, status=3).err


def mutate(chooser, data, limit):
    data = bytearray(data)
    for _ in range(chooser.choice([1, 3, 20])):
        at = chooser.randrange(min(limit, len(data)))
        data[at:at + chooser.choice([1, 1, 1, 4])] = chooser.choice(
            [chooser.randbytes(1), b"\xff" * 4, bytes(4), b""])
    return bytes(data)


@pytest.mark.parametrize("seed", range(6))
def test_index_and_listing_agree_on_damaged_packets(sample, seed):
    features = ["timing", "interrupts", "wide", "cycles", "long"][:seed]
    run = sample(seed, 60000, features, period=2000)
    for _ in range(12):
        tools.write("trace.pt", mutate(run.random, run.trace * 3, 1 << 30))
        found, listed = tools.info(*run.words), tools.run("list", "--addresses", *run.words)
        assert found["instructions"] == listed.out.count("\n")
        assert found["gaps"] == listed.err.count("gap after")
        assert "psb" in tools.run("packets", "--summary", "trace.pt").out


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("compressed", [0, 2])
def test_damaged_records_never_crash(sample, form, compressed):
    whole = getattr(as_perf(sample(count=500, features=["timing"])), form)(compressed)
    chooser = random.Random(compressed)
    for _ in range(60):
        path = tools.write("perf.data", mutate(chooser, whole, 700))
        done = tools.run("list", path, "--timestamps", status={0, 3})
        assert done.returncode == 0 or done.err.startswith("tracewalk: ")
