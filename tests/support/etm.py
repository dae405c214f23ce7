"""ETMv4 packets from Arm's IHI 0064, the formatter's frames, and the files that hold them."""

import re
import struct

from . import arm, perfdata, tools
from .perfetto import varint

REGISTERS = {"TRCCONFIGR": 0, "TRCTRACEIDR": 0x10, "TRCIDR0": 0x28000EA1, "TRCIDR1": 0x4100F443,
             "TRCIDR2": 0x488, "TRCIDR8": 0}
CYCLES, CONTEXT_IDS, TIMESTAMPS = 1 << 4, 1 << 6, 1 << 11
TRACE_ON, OVERFLOW = b"\x04", b"\x00\x05"
CALL, IRQ = 2, 14


def sync(counts_cycles=False):
    return bytes(11) + b"\x80" + (b"\x01\x09\x01\x01" if counts_cycles else b"\x01\x00")


def address(instruction, context=None):
    at, is_thumb = instruction.address, instruction.mode == "thumb"
    low = [at >> 1 & 127, at >> 8 & 255] if is_thumb else [at >> 2 & 127, at >> 9 & 127]
    body = bytes(low) + (at >> 16).to_bytes(6, "little")
    if context is None:
        return bytes([0x9D + is_thumb]) + body
    state = 0x20 | (instruction.mode == "a64") << 4 | bool(context) << 7
    return bytes([0x85 + is_thumb]) + body + bytes([state]) + struct.pack(
        "<I", context) * bool(context)


def timestamp(time):
    return b"\x02" + varint(time)


def is_waypoint(step):
    return step.instruction.kind not in ("plain", "system call")


def whole(steps):
    """The trace shows nothing after the last branch."""
    return steps[:max(at for at, step in enumerate(steps) if is_waypoint(step)) + 1]


def encode(steps, context=0, time=None, cycles=0):
    """With `cycles`, each instruction takes that many."""
    out = bytearray(sync(cycles) + TRACE_ON + address(steps[0].instruction, context))
    out += timestamp(time) if time else b""
    uncounted = 0
    for step, following in zip(steps, steps[1:] + [None]):
        kind = step.instruction.kind
        uncounted += cycles
        if is_waypoint(step):
            out.append(0xF6 if step.is_skipped else 0xF7)
            out += (b"\x0e" + varint(uncounted - 1)) if cycles else b""
            uncounted = 0
        if not following:
            break
        reached = following.trap or following.instruction
        if kind == "system call":
            out += bytes([6, CALL << 1 | 1]) + address(step.instruction.following)
        if kind != "plain" and not step.instruction.target and not step.is_skipped:
            out += address(reached)
        if following.trap:
            out += bytes([6, IRQ << 1 | 1]) + address(reached) + address(following.instruction)
    return bytes(out)


def frame(trace_id, data):
    """Up to 14 bytes. Id 0 takes over where they end."""
    slots, flags = [trace_id << 1 | 1, *data] + [0] * (14 - len(data)), 0
    for at in range(2, len(data) + 1, 2):
        flags |= (slots[at] & 1) << at // 2
        slots[at] &= 0xFE
    if len(data) < 14 and len(data) % 2:
        slots[len(data) + 1] = 1
    elif len(data) < 14:
        slots[len(data):len(data) + 2] = [1, data[-1]]
        flags |= 1 << len(data) // 2
    return bytes([*slots, flags])


def frames(streams):
    """Interleaves the bytes of each trace id."""
    return b"".join(frame(trace_id, data[at:at + 14])
                    for at in range(0, max(map(len, streams.values())), 14)
                    for trace_id, data in streams.items() if data[at:])


def option(config=0, **registers):
    return ",".join(["etm4"] + [f"{name}={value:#x}" for name, value in
                                {**REGISTERS, "TRCCONFIGR": config, **registers}.items()
                                if value is not None])


def snapshot(streams, config=0, folder="snapshot", dump=None, **registers):
    """A core for each stream, with code.bin as their memory."""
    with open("code.bin", "rb") as file:
        tools.write(f"{folder}/mem/code.bin", file.read()[:dump])
    tools.write(f"{folder}/trace.bin", frames({0x10 + i: data for i, data in enumerate(streams)}))
    cores = range(len(streams))
    for i in cores:
        tools.write(f"{folder}/cpu{i}.ini",
                    f"[device]\nname=cpu{i}\nclass=core\ntype=ARM-AA64\n\n"
                    f"[dump]\nfile=mem/code.bin\naddress={arm.BASE:#x}\n")
        values = {**REGISTERS, "TRCCONFIGR": config, "TRCTRACEIDR": 0x10 + i, **registers}
        tools.write(f"{folder}/etm{i}.ini",
                    f"[device]\nname=etm{i}\nclass=trace_source\ntype=ETM4\n\n[regs]\n" +
                    "".join(f"{name}(id:0x1)={value:#x}\n" for name, value in values.items()))
    tools.write(f"{folder}/snapshot.ini",
                "[snapshot]\nversion=1.0\n\n[device_list]\n" +
                "".join(f"core{i}=cpu{i}.ini\nunit{i}=etm{i}.ini\n" for i in cores) +
                "\n[trace]\nmetadata=trace.ini\n")
    tools.write(f"{folder}/trace.ini",
                "[timestamp]\nfrequency=25000000\n\n[trace_buffers]\nbuffers=buffer0\n\n"
                "[buffer0]\nname=ETB\nfile=trace.bin\nformat=coresight\n\n[source_buffers]\n" +
                "".join(f"etm{i}=ETB\n" for i in cores) + "\n[core_trace_sources]\n" +
                "".join(f"cpu{i}=etm{i}\n" for i in cores))
    return folder


def listed(folder):
    """By trace id, the (start, count) of each range that OpenCSD's own lister finds."""
    tools.need("trc_pkt_lister")
    found = {}
    out = tools.call("trc_pkt_lister", "-ss_dir", folder, "-decode_only", "-logstdout").out
    for unit, start, count in re.findall(
            r"ID:(\w+); OCSD_GEN_TRC_ELEM_INSTR_RANGE\(exec range=(\w+):\S+ num_i\((\d+)", out):
        found.setdefault(int(unit, 16), []).append((int(start, 16), int(count)))
    return found


def fits(addresses, ranges):
    at = 0
    for start, count in ranges:
        if addresses[at:at + 1] != [start]:
            return False
        at += count
    return at == len(addresses)


class PerfData(perfdata.PerfData):
    """As `perf record -e cs_etm//u` writes it, on two processors."""

    def __init__(self, per_cpu, config=0, is_raw=False, hardware_ids=False):
        super().__init__(timed=True, per_cpu=per_cpu)
        self.config, self.is_raw = config, is_raw
        words = [3, 1 + hardware_ids, perfdata.PMU << 32 | 2, 0]
        for cpu in range(2):
            values = {**REGISTERS, "TRCCONFIGR": config,
                      "TRCTRACEIDR": 1 << 31 | 0x40 if hardware_ids else 0x10 + cpu}
            words += [0x4040404040404040, cpu, 7, *values.values(), 0xCC]
        self.records = [(False, perfdata.record(70, struct.pack(f"<{len(words)}Q", *words)))]
        for cpu in range(2 * hardware_ids):
            self.event(21, struct.pack("<Q", 0x10 + cpu), 0, cpu=cpu)

    def turn(self, pid, tid, cpu, time, data, flags=0):
        data = data if self.is_raw else frames({0x10 + cpu: data})
        where = dict(tid=tid, cpu=cpu) if self.per_cpu else dict(tid=tid)
        offset = self.offsets.get((perfdata.NONE, cpu) if self.per_cpu else (tid, perfdata.NONE), 0)
        self.event(11, struct.pack("<QQQ", offset, len(data), flags | self.is_raw << 8), pid,
                   tsc=time, **where)
        self.trace(data, **(dict(cpu=cpu) if self.per_cpu else where))

    def _attr(self):
        # perf's own bits for context ids and timestamps.
        config = bool(self.config & CONTEXT_IDS) << 14 | bool(self.config & TIMESTAMPS) << 28
        attr = super()._attr()
        return attr[:8] + struct.pack("<Q", config) + attr[16:]

    def _features(self):
        """perf needs an index of the AUXTRACE records."""
        at, index = 256, []
        for _, data in self.records:
            index += [struct.pack("<QQ", at, 48)] * (data[0] == 71)
            at += len(data)
        return {**super()._features(), 18: struct.pack("<Q", len(index)) + b"".join(index)}
