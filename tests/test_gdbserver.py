"""gdb on our server, against gdb on the live program; and the protocol itself."""

import os
import random
import re
import signal
import socket
import subprocess
import time

import pytest

from support import arm, gdb, tools


def session(*commands, words=("run.tw",)):
    tools.need("gdb-multiarch")
    done = tools.run("gdb", *words, "--batch",
                     *(word for each in commands for word in ("-ex", each)),
                     "--", "-nx", status={0, 1})
    assert "warning" not in done.err.replace("warning: File transfers", ""), done.err
    return done


def lines_of(stops):
    """Down to main, which is the end of lines.c."""
    stacks = [[(frame["kind"], frame["line"] or 0) for frame in frames] for frames in stops]
    return [stack[:1 + [line >= 50 for _, line in stack].index(True)] for stack in stacks]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_steps_are_those_of_a_live_program(level):
    program = tools.record_program("lines.c", level, "-Wl,-z,now", as_under_gdb=True)
    end = ("__libc_start_call_main",)
    for start, command in (("main", "next"), ("total", "step"), ("factorial", "next"),
                           ("classify", "finish"), ("main", "stepi")):
        limit = 2 if command == "finish" else 60
        expected = gdb.stops(program, start, command, limit=limit, until=end)
        assert len(expected) > 1
        assert gdb.served_stops(start, command, limit=limit, until=end) == expected, command


@pytest.mark.parametrize("source, flags",
                         [("stacks.c", ["-O0"]), ("stacks.c", ["-O2", "-Wl,-z,lazy"]),
                          ("exceptions.cc", ["-O2"])], ids=str)
def test_backtraces_are_those_of_a_live_program(source, flags):
    program = tools.record_program(source, *flags, as_under_gdb=True)
    expected = gdb.stops(program, "main", "continue", "probe")
    found = gdb.served_stops("main", "continue", "probe", limit=len(expected))
    # There is no frame for a signal, and beneath a context's stack gdb finds two that are none.
    expected = [[frame["addr"] for frame in (frames if frames[-1]["addr"] else frames[:-2])
                 if frame["kind"] == "function"] for frames in expected]
    assert [[frame["addr"] for frame in frames if frame["kind"] == "function"]
            for frames in found] == expected and len(expected) >= 9


def test_lazy_binding_at_every_instruction():
    program = tools.record_program("lines.c", "-O2", "-Wl,-z,lazy", as_under_gdb=True)
    until = ("exit", "__GI_exit")
    assert gdb.served_stops("main", "stepi", until=until) == gdb.stops(program, "main", "stepi",
                                                                       until=until)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_aarch64(level):
    program, emulator = arm.compile_program("a64", "lines.c", "program", level), arm.emulator("a64")
    tools.run("record", "-q", "-o", "run.tw", "--", program, env={**os.environ,
                                                                  "QEMU_LD_PREFIX": emulator[2]})
    for start, command in (("main", "next"), ("total", "step"), ("factorial", "stepi")):
        expected = gdb.stops(program, start, command, limit=8, emulator=emulator)
        found = gdb.served_stops(start, command, limit=8)
        assert lines_of(found) == lines_of(expected) and len(found) == 8


def test_backwards_as_in_gdbs_own_recording():
    program = tools.record_program("lines.c", "-O0", as_under_gdb=True)
    start = ["break main", "continue", "delete"]
    moves = ["advance 56", "echo ==\\n", "reverse-next", "reverse-next", "reverse-step",
             "reverse-step", "break factorial", "reverse-continue", "delete", "reverse-finish",
             "reverse-stepi", "break classify", "reverse-continue", "reverse-continue", "delete",
             "reverse-finish", "reverse-nexti", "reverse-step", "reverse-step"]
    moves = [each for move in moves for each in (move, "bt")]
    live = ["set print frame-arguments none", "starti", *start, "record full", *moves]
    expected = tools.call("gdb", "-nx", "-batch", program,
                          *(word for each in live for word in ("-ex", each))).out
    found = session(*start, *moves, "reverse-continue").out
    expected, stacks = (re.findall(r"(?m)^#\d.*", each.split("==")[1])
                        for each in (expected, found))
    assert stacks == expected and len(expected) > 30
    assert "No more reverse-execution history" in found


def test_threads_and_libraries():
    tools.record_program("workers.c", "-O0", "-pthread")
    os.remove("program")
    where = 'python print("at", gdb.selected_thread().ptid[1], gdb.newest_frame().older().name())'
    done = session("break work", *["continue", where] * 6, "info threads", "thread 1", "bt",
                   "thread 3",
                   *["reverse-continue", where] * 5, "finish", "delete", "break sem_post",
                   "continue",
                   where, "disassemble work", "continue", "continue", "delete", "continue",
                   "info threads")
    turns = [2, 3] * 3
    assert re.findall(r"at (\d) take_turns", done.out)[:12] == [
        str(each) for each in turns + turns[-2::-1] + [2]]
    threads = re.findall(r"(?m)^[* ] \d +Thread (\d)", done.out)
    assert threads[0] == threads[-1] == "1" and "3" in threads and threads.count("3") == 1
    assert re.search(r"#\d .* in main \(\)", done.out) and "End of assembler dump" in done.out


def test_nothing_is_made_up_but_the_stack(lines):
    done = session("break classify", "continue", "print sink", "print n", "print $rax",
                   "print $xmm0.v2_int64",
                   "x/s 0", "print $sp", "set var sink = 1", "watch sink", "continue",
                   words=[lines.path])
    assert done.err.count("invented") == 1 and "0x5ac00000000" in done.err
    assert done.err.count("Cannot access memory") + done.out.count("Cannot access memory") >= 4
    assert "$1 = <unavailable>" in done.out and re.search(r"= \(void \*\) 0x5abf", done.out)


def test_real_values():
    trace = tools.shared("public/tarmac/calltest64.tarmac")
    ours = dict(re.findall(r"(?m)^(\w+) +(0x\S+)",
                           tools.replay([trace], "goto 60", "info registers").out))
    out = session("info registers", words=[trace, "--from", 60]).out
    theirs = dict(re.findall(r"(?m)^(x\d+|sp) +(\S+)", out))
    assert len(theirs) == 32 and sum(value != "<unavailable>" for value in theirs.values()) > 3
    assert theirs == {name: hex(int(ours[name], 16)) if ours.get(name) and "?" not in ours[name]
                      else "<unavailable>" for name in theirs}


def test_monitor(lines):
    done = session("monitor goto classify@3", "bt", "stepi", "monitor position", "monitor nonsense",
                   words=[lines.path])
    assert re.search(r"#0  classify.*\n#1 .* total", done.out)
    assert f"t1:{lines.entries('classify')[2] + 1}\n" in done.err and "nonsense" in done.err


def test_on_a_pipe_from_a_trace_that_is_slow_to_open(lines):
    tools.need("gdb")
    os.mkfifo("slow.tw")
    with subprocess.Popen(["sh", "-c", 'sleep 7; cat "$0" > slow.tw', lines.path]):
        out = tools.call("gdb", "-nx", "-batch", "-ex",
                         f"target remote | {tools.TRACEWALK} gdbserver slow.tw",
                         "-ex", "break total", "-ex", "continue", "-ex", "bt").out
    assert re.search(r"#1 .* main", out)


class Client:
    def __init__(self, *words):
        self.server = subprocess.Popen(
            [tools.TRACEWALK, "gdbserver", "-q", *map(str, words), "--listen",
             "0"], stderr=subprocess.PIPE, text=True)
        self.port = int(
            re.fullmatch(r".*listening on 127.0.0.1:(\d+)\n", self.server.stderr.readline())[1])
        self.socket = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        self.file = self.socket.makefile("rb")

    def send(self, body):
        self.socket.sendall(b"$%s#%02x" % (body, sum(body) % 256))

    def receive(self):
        text = b""
        while text[-3:-2] != b"#":
            text += self.file.read(1) or pytest.fail("the server has gone")
        return text[text.index(b"$") + 1:-3]

    def ask(self, body):
        self.send(body)
        return self.receive()

    def leave(self):
        self.file.close(), self.socket.close()
        assert self.server.communicate(timeout=60)[1] == "" and self.server.returncode == 0


def test_bad_packets(lines):
    client, chance = Client(lines.path), random.Random(1)
    client.socket.sendall(b"$g#00")
    assert client.file.read(1) == b"-" and client.ask(b"qNothing") == b""
    for body in (b"m", b"mzz,1", b"m0,8", b"m1" + b"0" * 20 + b",1", b"p", b"Z0,", b"Z2,1000,4",
                 b"Hg77",
                 b"T77", b"vCont;", b"vCont;s:77", b"qRcmd,7", b"qXfer:threads:read", b"M0,1:00",
                 b"G00",
                 b"qXfer:features:read:other.xml:0,99", b"vFile:open:zz", b"vFile:pread:"):
        assert client.ask(body) == b"E01", body
    assert client.ask(b"vFile:open:%s,0,0" % str(lines.path).encode().hex().encode()) == b"F-1,2"
    starts = [b"m", b"p", b"Z", b"z", b"H", b"vCont;", b"qXfer:auxv:read::", b"vFile:pread:",
              b"vFile:open:"]
    for _ in range(500):
        client.ask(chance.choice(starts) +
                   bytes(chance.choices(b"0011fff,,:;-rsg", k=chance.randrange(24))))
    assert client.ask(b"?").startswith(b"T05")
    client.socket.sendall(b"$m10")
    client.leave()


def test_interrupting_and_vanishing(endless):
    client = Client(*endless)
    client.send(b"vCont;r1000,2000:1")
    time.sleep(0.1)
    client.socket.sendall(b"\x03")
    assert client.receive().startswith(b"T02")
    client.send(b"vCont;r1000,2000:1")
    client.leave()


def test_ctrl_c_in_gdb(endless):
    tools.need("gdb")
    with subprocess.Popen(
            [tools.TRACEWALK, "gdb", *endless, "--batch", "-ex", "echo ready\\n", "-ex",
             "stepi 100000000", "-ex", "monitor position"], start_new_session=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as both:
        assert "ready\n" in iter(both.stdout.readline, "")
        time.sleep(1)
        os.killpg(both.pid, signal.SIGINT)
        try:
            out = both.communicate(timeout=30)[0]
        except subprocess.TimeoutExpired:
            os.killpg(both.pid, signal.SIGKILL)
            raise
    assert 1 < int(re.search(r"t1:(\d+)", out)[1]) < 100000000


def test_listening(lines):
    assert "PORT" in tools.run("gdbserver", lines.path, "--listen", "a:b", status=2).err
    with subprocess.Popen(
            [tools.TRACEWALK, "gdbserver", "-q", lines.path, "--listen", "127.0.0.2:0"],
            stderr=subprocess.PIPE, text=True) as server:
        warning = server.stderr.readline()
        server.terminate()
    assert "anyone who can reach" in warning
