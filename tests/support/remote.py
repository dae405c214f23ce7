"""Targets on loopback: QEMU, gdbserver, and a relay that stands in for branch tracing."""

import contextlib
import json
import re
import socket
import subprocess
import threading
import time

from . import tools


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Qemu:
    """A machine with that memory. With `pages` it runs into long mode, and else never starts."""

    def __init__(self, memory, pages=True):
        tools.need("qemu-system-x86_64")
        memory.map_large(0xFFE00000, 0xFFE00000, 1)
        first = min(memory.pages)
        tools.call("as", tools.TESTS / "programs" / "long_mode.s", "-o", "bios.o",
                   f"--defsym=ROOT={memory.root}",
                   f"--defsym=CR4_BITS={0x1020 if memory.levels == 5 else 0x20}")
        tools.call("objcopy", "-O", "binary", "bios.o", "bios.bin")
        self.address = f"127.0.0.1:{free_port()}"
        self.process = subprocess.Popen(
            ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-cpu", "max", "-m", "32",
             "-bios", "bios.bin", "-qmp", "stdio", "-gdb", f"tcp:{self.address}", "-device",
             f"loader,file={memory.raw('memory.bin', first)},addr={first},force-raw=on",
             *["-S"] * (not pages)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.ask("qmp_capabilities")
        while pages and "HLT=1" not in self.monitor("info registers"):
            time.sleep(0.01)

    def ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.process.stdin,
              flush=True)
        reply = {}
        while "return" not in reply:
            reply = json.loads(self.process.stdout.readline())
            assert "error" not in reply, reply
        return reply["return"]

    def monitor(self, line):
        return self.ask("human-monitor-command", **{"command-line": line})

    def dump(self, kind="elf", paging=False):
        self.ask("dump-guest-memory", paging=paging, protocol="file:dump", format=kind)
        return "dump"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def packet(body):
    body = re.sub(rb"[$#}*]", lambda found: bytes([0x7D, found[0][0] ^ 0x20]), body)
    return b"$%s#%02x" % (body, sum(body) % 256)


def read_packet(file):
    """With its frame, or None at the end."""
    data = b""
    while not re.search(rb"#..$", data[-3:]):
        byte = file.read(1)
        if not byte:
            return None
        data = byte if byte == b"$" else data + byte
    return data


class Client:
    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")

    def ask(self, body):
        self.socket.sendall(packet(body))
        reply = read_packet(self.file)
        self.socket.sendall(b"+")
        return reply

    def close(self):
        self.file.close()
        self.socket.close()


@contextlib.contextmanager
def stub(answer):
    """Serves one client. `answer` gives a framed reply, "stall" or "drop" for each request."""
    def serve():
        with server.accept()[0] as connection, connection.makefile("rb") as file, \
                contextlib.suppress(ConnectionError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := read_packet(file):
                reply = answer(request[1:-3])
                if reply == "drop":
                    return
                if reply != "stall":
                    connection.sendall(b"+" + reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        thread.join()


@contextlib.contextmanager
def gdbserver(program):
    """Its program has run to a trap. Gives its address and the program's first line."""
    tools.need("gdbserver")
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen(["gdbserver", address, program], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            while "Listening" not in (line := process.stderr.readline()):
                assert line
            with contextlib.closing(Client(address)) as client:
                client.ask(b"qSupported:xmlRegisters=i386")
                assert client.ask(b"c").startswith(b"$T05")
            while "Listening" not in (line := process.stderr.readline()):
                assert line
            yield address, process.stdout.readline()
        finally:
            process.kill()


def branch_trace(trace, request):
    """The reply to qXfer:btrace:read, from "Branch Trace Format" in gdb's manual."""
    document = (b'<!DOCTYPE btrace SYSTEM "btrace.dtd">\n<btrace version="1.0">\n<pt>\n'
                b'<pt-config>\n<cpu vendor="GenuineIntel" family="6" model="85" stepping="4"/>\n'
                b"</pt-config>\n<raw>\n%s</raw>\n</pt>\n</btrace>\n" % trace.hex().encode())
    offset, size = (int(number, 16) for number in request.split(b":")[-1].split(b","))
    return packet((b"m" if offset + size < len(document) else b"l") + document[offset:][:size])
