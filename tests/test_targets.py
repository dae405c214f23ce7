"""Live targets, and the dumps that QEMU writes."""

import contextlib
import pathlib
import random
import re
import signal
import socket
import subprocess

import pytest
from support import dumps, pt, remote, tools
from support.dumps import Machine

READING = re.compile(rb"q|m|p|Hg")


@pytest.mark.parametrize("levels", [4, 5])
def test_qemu_live(sample, levels):
    box = Machine(sample, levels)
    with remote.Qemu(box.memory) as qemu:
        words = ["--target", qemu.address, *box.words[1:]]
        assert tools.history(*words, "-o", "saved.tw", "--cpu", "6/85/4") == box.expected
        assert qemu.ask("query-status")["running"]
        qemu.ask("stop")
        before = qemu.monitor("info registers")
        assert tools.info(*words)["instructions"] == len(box.expected)
        assert not qemu.ask("query-status")["running"]
        assert qemu.monitor("info registers") == before
        with contextlib.closing(remote.Client(qemu.address)) as client:
            assert client.ask(b"qqemu.PhyMemMode") == remote.packet(b"0")
    assert tools.history("saved.tw") == box.expected
    assert tools.info("saved.tw")["model"] == 85


def test_qemu_before_paging(sample):
    box = Machine(sample)
    box.memory.write(0x1300000, b"\x90\x90\x0f\x05")
    flat = box.memory.add_ring(pt.visit(0x1300000))
    with remote.Qemu(box.memory, pages=False) as qemu:
        for source in (["--target", qemu.address], [qemu.dump()]):
            assert tools.addresses(*source, *flat) == [0x1300000, 0x1300001, 0x1300002]
            assert tools.history(*source, *box.words, "--cr3", hex(box.memory.root)) == box.expected
        tools.run("info", "--target", qemu.address, *box.words, *box.run.image, "-o", "saved.tw")
        assert qemu.ask("query-status")["status"] == "prelaunch"
    box.run.code.unlink()
    assert tools.history("saved.tw") == box.expected


@pytest.mark.parametrize("kind, paging, levels", [
    ("elf", False, 4), ("elf", True, 4), ("elf", False, 5), ("kdump-zlib", False, 5)])
def test_qemu_dumps(sample, kind, paging, levels):
    box = Machine(sample, levels)
    # With paging, QEMU dumps only what is mapped.
    box.memory.map_large(0x1000000, 0x1000000, 1)
    with remote.Qemu(box.memory) as qemu:
        path = qemu.dump(kind, paging)
    assert tools.history(path, *box.words) == box.expected
    if kind == "elf":
        return
    tools.need("makedumpfile")
    with open(path, "rb") as flattened:
        tools.call("makedumpfile", "-R", "whole", stdin=flattened)
    assert tools.history("whole", *box.words) == box.expected
    for method in ("lzo", "snappy", "zstd"):
        packed = tools.write("repacked", dumps.repack(open("whole", "rb").read(), method))
        assert tools.history(packed, *box.words) == box.expected
    for name in (path, "whole"):
        whole = open(name, "rb").read()
        for _ in range(10):
            data = bytearray(whole[:box.run.random.choice([len(whole), len(whole) // 2])])
            for at in box.run.random.sample([at for at in range(0x3000) if data[at]], 6):
                data[at] = box.run.random.choice([0, 0xFF, 0x7F, 1])
            tools.run("info", tools.write("damaged", bytes(data)), *box.words, status={0, 3})


@pytest.fixture
def served():
    with remote.gdbserver(tools.compile_program("ring_owner.c", "owner", "-O1")) as found:
        yield found


def test_gdbserver_without_a_trace(served):
    for _ in range(2):
        done = tools.run("decode", "--target", served[0], "-o", "saved.tw", status=3)
        assert "no Intel PT trace" in done.err and "record btrace pt" in done.err
    assert not list(pathlib.Path().glob("saved*"))


def test_gdbserver_with_a_trace(served):
    """All but the trace itself comes from the real server."""
    address, line = served
    function = int(line.split()[-1], 16)
    trace, requests = bytes(40000) + pt.visit(function), []

    def answer(request):
        requests.append(request)
        return (remote.branch_trace(trace, request) if request.startswith(b"qXfer:btrace:read:all")
                else client.ask(request))

    with contextlib.closing(remote.Client(address)) as client, remote.stub(answer) as relay:
        rows = tools.records("--target", relay, "-o", "saved.tw")
    assert int(rows[0]["addr"], 16) == function and rows[-1]["text"] == "syscall"
    assert all(row["sym"].endswith("getppid") for row in rows) and "libc" in rows[0]["image"]
    assert all(READING.match(request) for request in requests)
    assert tools.records("saved.tw") == rows
    info = tools.info("saved.tw")
    assert (info["model"], info["stepping"], info["threads"][0]["name"]) == (85, 4, "owner")


def probe(memory, requests, fault=None):
    """A stub that knows only how to read memory, and repeats characters as the protocol allows."""
    def answer(request):
        requests.append(request)
        if fault and (reply := fault(request)):
            return reply
        if not request.startswith(b"m"):
            return remote.packet(b"")
        address, size = (int(number, 16) for number in request[1:].split(b","))
        page = memory.pages.get(address & -0x1000)
        if not page:
            return remote.packet(b"E14")
        body = page[address % 0x1000:][:size].hex().encode().replace(b"0" * 16, b"0*,")
        return b"$%s#%02x" % (body, sum(body) % 256)
    return remote.stub(answer)


def test_a_probe(sample):
    box, requests = Machine(sample), []
    with probe(box.memory, requests) as address:
        assert tools.history("--target", address, *box.words, "--cr3",
                             hex(box.memory.root)) == box.expected
    assert all(READING.match(request) for request in requests)
    assert len(set(requests)) == len(requests)


@pytest.mark.parametrize("fault, cause", [("stall", "within 5 s"), ("drop", "closed")])
@pytest.mark.parametrize("saves", [False, True])
def test_a_target_that_fails_on_the_way(sample, fault, cause, saves):
    box = Machine(sample)
    last = b"m%x," % box.memory.regions[(len(box.run.trace) // 0x1000 + 3) % 4]
    with probe(box.memory, [], lambda request: request.startswith(last) and fault) as address:
        done = tools.run("list", "--addresses", "--target", address, *box.words, *box.run.image,
                         "--timeout", 5 if fault == "stall" else 60, *["-o", "saved.tw"] * saves,
                         status=3 * saves)
    found = tools.addresses("saved.tw") if saves else [int(at, 16) for at in done.out.split()]
    assert cause in done.err and len(found) < len(box.expected)
    # The page at the write position is read first, and holds both ends.
    assert found[:9000] == box.expected[:9000] and found[-1000:] == box.expected[-1000:]
    assert not saves or "lost" in tools.history("saved.tw")


def test_a_branch_trace_that_breaks_off(sample):
    run = sample(count=60000, period=300)

    def answer(request):
        if not request.startswith(b"qXfer:btrace:read"):
            return remote.packet(b"")
        offset = int(request.split(b":")[-1].split(b",")[0], 16)
        return remote.branch_trace(run.trace, request) if offset < len(run.trace) else "drop"

    with remote.stub(answer) as address:
        assert "saved.tw" in tools.run("info", "--target", address, *run.image, "-o", "saved.tw",
                                       status=3).err
    found = tools.history("saved.tw")
    assert found[-1] == "truncated" and 1000 < len(found) < len(run.history)
    assert found[:-1] == run.history[:len(found) - 1]


@pytest.mark.parametrize("reply, cause", [
    ("stall", "within 0.2 s"), ("drop", "closed"), (b"$OK#00" * 9, "damaged"),
    (remote.packet(b""), "cannot trace"), (b"HTTP/1.1 400 Bad Request\r\n", "within")])
def test_what_is_no_target(reply, cause):
    with remote.stub(lambda request: reply) as address:
        assert cause in tools.run("info", "--target", address, "--timeout",
                                  0.2 if "within" in cause else 60, status=3).err


def test_refusals():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"127.0.0.1:{port}", f"tcp:127.0.0.1:{port}", f":{port}"):
            assert "refused" in tools.run("decode", "--target", address, "-5", status=3).err
    assert "HOST:PORT" in tools.run("decode", "--target", "127.0.0.1", status=2).err
    assert "--output-mask" in tools.run("decode", "--target", f":{port}", "/topa", status=2).err
    assert "file" in tools.run("decode", "--target", f":{port}", "run.tw", status=2).err


def test_an_interrupt_leaves_qemu_as_it_was():
    requests = []

    def fault(request):
        return {b"qqemu.PhyMemMode": remote.packet(b"0"), b"Qqemu.PhyMemMode:1":
                remote.packet(b"OK")}.get(request) or request.startswith(b"m") and "stall"

    with probe(dumps.Memory(random.Random(1)), requests, fault) as address, \
            subprocess.Popen([tools.TRACEWALK, "info", "--target", address, "/output_base", "0",
                              "/output_mask", "fff"]) as process:
        tools.wait_for(lambda: any(request.startswith(b"m") for request in requests))
        process.send_signal(signal.SIGINT)
    assert requests[-1] == b"Qqemu.PhyMemMode:0" and process.returncode in (130, -signal.SIGINT)
