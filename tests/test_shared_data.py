"""Traces of real programs and from real hardware, against libipt and perf.

scripts/test-long does the same for every address of the large traces.
"""

import collections
import hashlib
import re

import pytest
from support import tools, traces

HARDWARE = "public/perf/perf_data_converter/perf.data{}.intel_pt-4.14"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


def unpack(folder, name):
    return [traces.unpack(tools.shared("traces"), name, folder), "--sysroot", folder]


@pytest.mark.parametrize("name", traces.INSTRUCTIONS)
def test_counts(folder, name):
    words = unpack(folder, name)
    found = tools.info(*words, "--strict")
    assert [each["instructions"] for each in found["threads"]] == traces.INSTRUCTIONS[name]
    assert tools.records(*words, -1)[0]["text"] == "syscall"
    words[0].unlink()


def test_addresses_agree_with_libipt_and_perf(folder):
    words = unpack(folder, "ls")
    listed = tools.addresses(*words)
    assert listed == tools.libipt("addresses", "perf", folder, words[0])
    assert {1000: listed} == tools.perf(words[0], "--symfs", folder)


def test_addresses_have_the_hash_of_libipts(folder):
    listed = tools.run("list", "--addresses", *unpack(folder, "python-start")).stdout
    assert hashlib.sha256(listed).hexdigest() == (
        "0a3f20ec974c8c08423de7c3e071190ff4a5d636394824a1008f66605b11d276")


@pytest.mark.parametrize("form", ["", ".piped"])
def test_hardware_packets_agree_with_perf(form):
    path = tools.shared(HARDWARE.format(form))
    tools.need("perf")
    # perf reads all of the pipe form only from a pipe.
    dump = tools.call("perf", "report", "-f", "-D", "-i", "-" if form else path,
                      input=path.read_bytes()).out
    theirs = re.findall(r"(?m)^\.  [0-9a-f]{8}: (?: [0-9a-f]{2})+ +([A-Z][A-Za-z.]+) ?(\S*)", dump)
    ours = [each for each in tools.records(path, command="packets") if each["name"] != "pad"]
    assert len(ours) > 80000
    assert collections.Counter(each["name"] for each in ours) == collections.Counter(
        name.lower() for name, _ in theirs if name != "PAD")
    for kind in ("tsc", "mtc"):
        assert sorted(each["payload"] for each in ours if each["name"] == kind) == sorted(
            value for name, value in theirs if name == kind.upper())


def test_hardware_times_agree_with_perf():
    path = tools.shared(HARDWARE.format(""))
    tools.need("perf")
    script = tools.call("perf", "script", "-f", "-i", path, "--itrace=p", "--ns", "-F",
                        "time,event").out
    theirs = {int(time.replace(".", "")) for time in re.findall(r"([\d.]+): +psb", script)}
    ours = tools.records(path, command="packets")
    assert theirs and theirs <= {each["time_ns"] for each in ours if each["name"] == "tsc"}
    # The estimate from MTC packets, where they are on, must lead up to the next exact count.
    steps = [after["tsc"] - before["tsc"] for before, after in zip(ours, ours[1:])
             if after["name"] == "tsc" and before["tsc"] and before["stream"] == after["stream"]]
    assert min(steps) >= 0 and sum(step < 1000 for step in steps) >= 2


@pytest.mark.parametrize("name, count", [
    ("linux-perf-data/sleep.data", 7), ("linux-perf-data/sleep.compressed.pipe.data", 8),
    ("simpleperf/perf_merge1.data", 27), ("simpleperf/perf_with_two_event_types.data", 10)])
def test_files_from_other_versions_of_perf(name, count):
    path = tools.shared(f"public/perf/{name}")
    assert sum(tools.info(path)["samples"].values()) == count
    assert "no instruction trace" in tools.run("list", path, status=3).err


def test_the_index_misses_no_code_of_a_real_program(folder):
    words = unpack(folder, "python-start")
    stops = tools.replay_records(words, *(f"goto {share / 4}%" for share in range(400)))
    seen = {each["pos"]: each["addr"] for each in stops if each["type"] == "stop"}
    # Coming from far away, the search must not pass over the instruction at each of them.
    commands = [command for position, address in seen.items() for command in (
        f"goto {max(position - 2000000, 1)}", f"advance {address}")]
    landings = tools.positions(words, *commands)[1::2]
    assert len(seen) > 300 and all(max(position - 2000000, 1) < landing <= position for
                                   landing, position in list(zip(landings, seen, strict=True))[1:])
