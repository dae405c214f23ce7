"""perf.data files, from Linux's perf_event.h and perf's description of its format."""

import struct
import subprocess

from .machine import Processor

NONE = 0xFFFFFFFF
PMU = 8
TIME_ZERO, TIME_MULT, TIME_SHIFT = 5000, 3 << 29, 31
EXEC = SWITCH_OUT = 1 << 13
KERNEL, USER = 1, 2


def time_of(tsc):
    return TIME_ZERO + (tsc * TIME_MULT >> TIME_SHIFT)


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


def text(name):
    return padded(str(name).encode(errors="surrogateescape") + b"\0")


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class PerfData:
    def __init__(self, timed=False, per_cpu=False, snapshot=False, filters="", cpuid=None,
                 system_wide=False):
        self.timed, self.per_cpu, self.cpuid = timed, per_cpu, cpuid
        self.system_wide = system_wide
        # Each is (whether perf would compress it, its bytes).
        self.records, self.build_ids, self.offsets = [], [], {}
        words = [PMU, TIME_SHIFT, TIME_MULT, TIME_ZERO, timed, 1 << 10, 1 << 11,
                 2 * per_cpu + system_wide, snapshot, per_cpu, 1 << 9, 15 << 14, Processor.EBX,
                 Processor.EAX, 2, Processor.NOMINAL, len(filters)]
        body = struct.pack("<18Q", 1, *words) + (text(filters) if filters else b"")
        self.records.append((False, record(70, body)))

    def event(self, kind, body, pid, tid=None, tsc=0, cpu=0, misc=0):
        ids = struct.pack("<II", pid, pid if tid is None else tid)
        ids += struct.pack("<Q", time_of(tsc) if tsc else 0) * self.timed
        ids += struct.pack("<Q", cpu) * self.per_cpu + struct.pack("<Q", 1)
        self.records.append((True, record(kind, padded(body) + ids, misc)))

    def name(self, pid, tid, name, is_exec=False, **when):
        self.event(3, struct.pack("<II", pid, tid) + text(name), pid, tid, misc=EXEC * is_exec,
                   **when)

    def fork(self, pid, parent, tid, **when):
        self.event(7, struct.pack("<IIIIQ", pid, parent, tid, parent, 0), pid, tid, **when)

    def map(self, pid, start, size, path, offset=0, build_id=None, misc=USER, **when):
        identity = struct.pack("<B3x20s", len(build_id), build_id) if build_id else bytes(24)
        body = struct.pack("<IIQQQ", pid, pid, start, size, offset) + identity
        self.event(10, body + struct.pack("<II", 5, 2) + text(path), pid,
                   misc=misc | bool(build_id) << 14, **when)

    def start(self, pid, tid, **when):
        self.event(12, struct.pack("<II", pid, tid), pid, tid, **when)

    def switch(self, pid, tid, is_out, **when):
        """System-wide, the task on the other side is always the idle one."""
        if self.system_wide and not is_out:
            self.event(15, struct.pack("<II", pid, tid), 0, misc=SWITCH_OUT, **when)
        self.event(14 + self.system_wide, bytes(8 * self.system_wide), pid, tid,
                   misc=SWITCH_OUT * is_out, **when)

    def aux(self, tid, end, truncated):
        self.event(11, struct.pack("<QQQ", 0, end, truncated), tid)

    def poke(self, address, old, new, **when):
        self.event(20, struct.pack("<QHH", address, len(old), len(new)) + old + new, NONE,
                   misc=KERNEL, **when)

    def trace(self, data, tid=NONE, cpu=NONE, tsc=0):
        key = (tid, cpu)
        index = list(self.offsets).index(key) if key in self.offsets else len(self.offsets)
        offset = self.offsets.get(key, 0)
        self.offsets[key] = offset + len(data)
        body = struct.pack("<QQQIIII", len(padded(data)), offset, tsc, index, tid, cpu, 0)
        self.records.append((False, record(71, body) + padded(bytes(data))))

    def build_id(self, path, build_id):
        body = struct.pack("<i20sB3x", -1, build_id, len(build_id)) + text(path)
        self.build_ids.append(record(67, body, USER | 1 << 15))

    def _attr(self):
        config = 0x2001 | (1 << 10 | 1 << 9 | Processor.MTC_FREQ << 14) * self.timed
        fields = 3 | 4 * self.timed | 128 * self.per_cpu | 1 << 16
        flags = 1 << 5 | 1 << 18 | self.per_cpu << 26
        return padded(struct.pack("<IIQQQQQ", PMU, 128, config, 1, fields, 0, flags), 128)

    def _data(self, compressed):
        """With compression, frames are cut into pieces of 50 bytes, so that records span them."""
        if not compressed:
            return b"".join(data for _, data in self.records)
        plain = b"".join(data for packs, data in self.records if packs)
        frame = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
        pieces = [frame[at:at + 50] for at in range(0, len(frame), 50)]
        packed = [record(81, piece) if compressed == 1 else
                  record(83, struct.pack("<Q", len(piece)) + padded(piece)) for piece in pieces]
        rest = [data for packs, data in self.records if not packs]
        return b"".join(rest[:1] + packed + rest[1:])

    def _features(self):
        features = {2: b"".join(self.build_ids)} if self.build_ids else {}
        if self.cpuid:
            features[9] = struct.pack("<I", len(text(self.cpuid))) + text(self.cpuid)
        return features

    def as_pipe(self, compressed=0):
        head = b"PERFILE2" + struct.pack("<Q", 16) + record(64, self._attr() + struct.pack("<Q", 1))
        if self.cpuid:
            head += record(80, padded(struct.pack("<Q", 9) + self._features()[9]))
        return head + b"".join(self.build_ids) + self._data(compressed)

    def as_file(self, compressed=0):
        data, features = self._data(compressed), self._features()
        head = b"PERFILE2" + struct.pack("<9Q24x", 104, 144, 112, 144, 256, len(data), 0, 0,
                                         sum(1 << bit for bit in features))
        head += struct.pack("<Q", 1) + self._attr() + struct.pack("<QQ", 104, 8)
        at, table = 256 + len(data) + 16 * len(features), b""
        for section in features.values():
            table += struct.pack("<QQ", at, len(section))
            at += len(section)
        return head + data + table + b"".join(features.values())
