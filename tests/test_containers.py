"""The files of Windows' IPT driver, and lldb's bundles."""

import json
import os
import random
import struct

import pytest
from support import dumps, machine, pt, tools


def by_thread(*words):
    return {thread["tid"]: tools.addresses(*words, "--thread", thread["id"])
            for thread in tools.info(*words)["threads"]}


@pytest.mark.parametrize("with_header", [True, False])
def test_ipt(sample, with_header):
    short, long = sample(count=2000, period=300), sample(count=60000, period=300)
    kept = tools.libipt("addresses", "raw", long.code, long.BASE,
                        tools.write("kept.pt", long.trace[-0x1000:]))
    data = dumps.ipt({0x10001: long.trace, 0x1F4: short.trace}, 0x1000, with_header)
    words = [tools.write("trace.bin", data), *long.image]
    assert by_thread(*words) == {0x10001: kept, 0x1F4: short.history}
    info = tools.info(*words)
    assert (info["container"], info["mtc_freq"], info["nom_freq"]) == ("ipt", 3, 24)
    tools.write("trace.bin", data[:-0x1000 + len(short.trace) // 2])
    found = by_thread(*words)
    assert found[0x10001] == kept and found[0x1F4] == short.history[:len(found[0x1F4])]
    assert "cut short" in tools.run("info", *words).err


def bundle(**more):
    return {"type": "intel-pt", **more,
            "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 79, "stepping": 1}}


def save(description, encoding="utf-8"):
    return tools.write("bundle/trace.json", json.dumps(description, indent=2).encode(encoding))


@pytest.mark.parametrize("key, encoding", [("iptTrace", "utf-8"), ("traceBuffer", "utf-16"),
                                           ("iptTrace", "utf-8-sig")])
def test_a_bundle_of_threads(key, encoding):
    tools.write("m.s", ".globl first, second\nfirst: nop\nsecond: nop; syscall\n")
    os.makedirs("bundle/modules")
    tools.call("gcc", "-shared", "-nostdlib", "-Wl,--build-id=0x6aa9a4e26f282f33", "m.s", "-o",
               "bundle/modules/libm.so")
    start = 0x7F0000000000 + tools.symbols("bundle/modules/libm.so")["first"]
    for tid in (7, 8):
        tools.write(f"bundle/threads/{tid}.trace", pt.visit(start + tid - 7))
    module = {"file": "modules/libm.so", "systemPath": "/opt/libm.so",
              "loadAddress": "0x7f0000000000", "uuid": "6AA9A4E2-6F28-2F33"}
    description = bundle(processes=[{"pid": 7, "modules": [module], "threads": [
        {"tid": tid, key: f"threads/{tid}.trace"} for tid in (7, 8, 9)] + [{"tid": 10}]}])
    for path in (save(description, encoding), "bundle"):
        assert by_thread(path) == {7: [start, start + 1, start + 2], 8: [start + 1, start + 2]}
    assert tools.records("bundle")[0]["sym"] == "first" and tools.info("bundle")["model"] == 79
    assert "9.trace: not found" in tools.run("info", "bundle").err
    tools.write("bundle/threads/8.trace", pt.visit(start + 2))
    assert by_thread("bundle")[8] == [start + 2]
    module["uuid"] = "11111111-2222-3333"
    assert "1111111122223333" in tools.run("info", save(description), "--strict", status=4).err


def test_a_bundle_of_processors():
    """Two processes take turns on two processors, with different code at one address."""
    chance = random.Random(4)
    threads = {tid: machine.Thread(chance, machine.Program(chance, 0x400000)) for tid in (5, 6)}
    cpus = [(machine.Processor(chance, ["timing"]), bytearray()) for _ in range(2)]
    now = 1 << 40
    for _ in range(30):
        tid, (processor, records) = chance.choice([5, 6]), chance.choice(cpus)
        processor.tsc = now + 2000
        records += struct.pack("<I2H4IQ", 15, 0, 32, 0, 0, tid, tid, 500 + (now + 1000) // 2)
        processor.sync()
        processor.run(threads[tid], 500)
        threads[tid].stack = []
        now = processor.tsc + 1000
        records += struct.pack("<I2H4IQ", 15, 0x2000, 32, 0, 0, tid, tid, 500 + now // 2)
    path = save(bundle(
        tscPerfZeroConversion={"timeMult": 1 << 30, "timeShift": 31, "timeZero": "500"},
        cpus=[{"id": number, "iptTrace": str(tools.write(f"bundle/{number}.pt", bytes(cpu.out))),
               "contextSwitchTrace": tools.write(f"bundle/{number}.ctx", bytes(records)).name}
              for number, (cpu, records) in enumerate(cpus)],
        processes=[{"pid": tid, "threads": [{"tid": tid}], "modules": [
            {"file": tools.write(f"bundle/{tid}.bin", thread.program.code).name,
             "systemPath": "/bin/app", "loadAddress": 0x400000}]}
            for tid, thread in threads.items()]))
    assert by_thread(path) == {tid: thread.history for tid, thread in threads.items()}


def test_a_bundle_of_a_kernel():
    tools.assemble("nop; syscall", base=0xFFFFFFFF81000000)
    tools.write("bundle/0.pt", pt.sync() + pt.ip(pt.PGE, 0xFFFFFFFF81000000) + pt.ip(pt.PGD))
    path = save(bundle(kernel={"file": "../code.bin"}, cpus=[{"id": 3, "iptTrace": "0.pt"}]))
    assert tools.addresses(path) == [0xFFFFFFFF81000000, 0xFFFFFFFF81000001]
    assert tools.info(path)["threads"][0]["name"] == "cpu 3"


@pytest.mark.parametrize("text, cause", [
    ('{"type": "intel-pt", "processes": [', "cut short"), ('{"name": 1}', "no trace bundle"),
    ('{"type": "intel-pt", "processes": 5}', "no trace"),
    ('{"type": "intel-pt", "processes": [{"threads": [{"tid": []}]}]}', '"tid" is no'),
    ('{"type": "intel-pt", "cpus": [{"id": 0, "iptTrace": "/dev/zero"}]}', "not found")])
def test_bad_bundles(text, cause):
    assert cause in tools.run("info", tools.write("trace.json", text), status=3).err


def test_paths_in_a_bundle_are_never_written_to():
    tools.write("bundle/code.bin", b"\x90\x0f\x05")
    tools.write("bundle/1.pt", pt.visit(0x1000))
    save(bundle(processes=[{"threads": [{"tid": 1, "iptTrace": "1.pt"}], "modules": [
        {"file": "code.bin", "systemPath": "../../escaped", "loadAddress": 4096}]}]))
    os.mkdir("out")
    tools.run("export", "bundle", "-o", "out/trace.data")
    assert set(os.listdir()) <= {"bundle", "out", "home"}
    assert all(name.startswith("trace.data") for name in os.listdir("out"))
