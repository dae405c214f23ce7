"""Reading what annotate and profile print, and making perf.data files of samples."""

import json
import re
import struct
import subprocess

import pytest

from . import tools
from .perfdata import EXEC, KERNEL, NONE, USER, padded, record, text

IP, TID, TIME, ADDR, READ, CHAIN, ID, CPU, PERIOD, RAW, BRANCHES = (
    1 << bit for bit in (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11))
IDENTIFIER = 1 << 16
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
BASE = 0x555500000000


def read(command, *words, **options):
    """The records by their type."""
    lines = tools.run(command, "--json", *words, **options).stdout.splitlines()
    found = [json.loads(line) for line in lines]
    assert found[0]["schema"] == 1 and found[-1]["type"] == "summary"
    kinds = ("event", "procedure", "image", "line", "block", "insn", "edge", "summary")
    return {kind: [each for each in found if each["type"] == kind] for kind in kinds}


def annotate(*words, **options):
    return read("annotate", *words, **options)


def profile(*words, **options):
    return read("profile", *words, **options)


def by_address(records, event, key="counts"):
    return {int(each["addr"], 16): each[key][event] for each in records if each[key][event]}


def by_name(records, event, key="counts"):
    found = {}
    for each in records:
        name = each.get("sym") or each["image"]
        if each[key][event]:
            found[name] = found.get(name, 0) + each[key][event]
    return found


def build_id(path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", tools.call("readelf", "-n", path).out)[1])


def disassembly(path, name, objdump="objdump"):
    """objdump's text of each instruction, by address."""
    out = tools.call(objdump, "-d", "--no-show-raw-insn", f"--disassemble={name}", path).out
    return {int(address, 16): words for address, words in re.findall(r"(?m)^ *(\w+):\t(.*)", out)}


def perf_record(name, *words):
    tools.need("perf")
    done = subprocess.run(["perf", "record", "-q", "-o", name, *map(str, words)],
                          capture_output=True)
    if done.returncode:
        pytest.skip(f"perf cannot record here: {done.stderr.decode()[:200]}")
    return done.stdout


def callgrind(name, *words):
    tools.need("valgrind")
    tools.call("valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--skip-plt=no",
               f"--callgrind-out-file={name}", *words)
    return name


class Samples:
    """A perf.data of the named events, which all record the same fields."""

    def __init__(self, *names, fields=IP | TID | TIME | PERIOD, branch_type=8, period=0):
        self.names, self.branch_type, self.period = names, branch_type, period
        self.fields = fields | (0 if fields & IDENTIFIER or len(names) == 1 else ID)
        self.records, self.build_ids = [], []

    def _words(self, *fields):
        return b"".join(struct.pack("<Q", value) for bit, value in fields if self.fields & bit)

    def note(self, kind, body, pid=1, time=0, misc=USER):
        ids = self._words((TID, pid << 32 | pid), (TIME, time), (ID, 1), (CPU, 0), (IDENTIFIER, 1))
        self.records.append(record(kind, padded(body) + ids, misc))

    def map(self, path, start=BASE, size=1 << 24, offset=0, pid=1, identity=None, **when):
        """The build id is the file's own, unless one is given, or b"" for none."""
        self.note(1, struct.pack("<IIQQQ", pid, pid, start, size, offset) + text(path), pid, **when)
        identity = build_id(path) if identity is None else identity
        if identity:
            body = struct.pack("<i20sB3x", -1, identity, len(identity)) + text(path)
            self.build_ids.append(record(67, body, when.get("misc", USER) | 1 << 15))
        return self

    def map_kernel(self, start, identity):
        self.map("[kernel.kallsyms]_text", start, 1 << 24, start, NONE, b"", misc=KERNEL)
        body = struct.pack("<i20sB3x", -1, identity, len(identity)) + text("[kernel.kallsyms]")
        self.build_ids.append(record(67, body, KERNEL | 1 << 15))
        return self

    def fork(self, pid, parent, time):
        self.note(7, struct.pack("<IIIIQ", pid, parent, pid, parent, time), pid, time)

    def execute(self, pid, time):
        self.note(3, struct.pack("<II", pid, pid) + text("new"), pid, time, EXEC)

    def add(self, address, count=1, event=0, period=1000, pid=1, time=1000, chain=(), branches=(),
            counters=(), misc=USER):
        """A branch is (from, to, cycles), the newest first."""
        body = self._words((IDENTIFIER, event + 1), (IP, address), (TID, pid << 32 | pid),
                           (TIME, time), (ADDR, 77), (ID, event + 1), (CPU, 0), (PERIOD, period),
                           (READ, len(counters)),
                           *((READ, word) for index, value in enumerate(counters)
                             for word in (value, index + 1)),
                           (CHAIN, len(chain)), *((CHAIN, each) for each in chain),
                           (RAW, 4), (BRANCHES, len(branches)),
                           *[(BRANCHES, 0)] * (self.branch_type >> 17 & 1),
                           *((BRANCHES, word) for source, target, cycles in branches
                             for word in (source, target, cycles << 4)))
        self.records.append(record(9, body, misc) * count)
        return self

    def save(self, name):
        count = len(self.names)
        attr = padded(struct.pack("<IIQQQQQ24xQ", 4, 128, 0, self.period, self.fields,
                                  12 if self.fields & READ else 0, 1 << 18, self.branch_type), 128)
        data, start = b"".join(self.records), 104 + 152 * count
        names = struct.pack("<II", count, 128) + b"".join(
            attr + struct.pack("<II", 1, len(text(event))) + text(event) + struct.pack("<Q", at + 1)
            for at, event in enumerate(self.names))
        head = b"PERFILE2" + struct.pack("<9Q24x", 104, 144, 104 + 8 * count, 144 * count, start,
                                         len(data), 0, 0, 1 << 2 | 1 << 12)
        head += b"".join(struct.pack("<Q", at + 1) for at in range(count))
        head += b"".join(attr + struct.pack("<QQ", 104 + 8 * at, 8) for at in range(count))
        ids, at = b"".join(self.build_ids), start + len(data) + 32
        table = struct.pack("<4Q", at, len(ids), at + len(ids), len(names))
        return tools.write(name, head + data + table + ids + names)
