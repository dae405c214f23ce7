"""A machine's memory with its page tables, and the files that it can be dumped to."""

import ctypes
import struct
import zlib

from . import pt, tools

PAGE = 0x1000
END = 1
KERNEL = 0xFFFFF80312340000


def ring_of(trace, size):
    """What a ring holds once `trace` has been written to it, and the write position."""
    ring = bytearray(size)
    for at, byte in enumerate(trace):
        ring[at % size] = byte
    return ring, len(trace) % size


class Memory:
    """Pages are handed out in a scrambled order, from 16 MiB on."""

    def __init__(self, random, levels=4):
        self.pages, self.levels = {}, levels
        self.free = random.sample(range(0x1000000, 0x1200000, PAGE), 0x200)
        self.root = self.take()

    def take(self):
        address = self.free.pop()
        self.pages[address] = bytearray(PAGE)
        return address

    def write(self, address, data):
        for at, byte in enumerate(data, address):
            self.pages.setdefault(at & -PAGE, bytearray(PAGE))[at % PAGE] = byte

    def entry(self, address, root=None, level=0):
        """Where the entry for an address lies. The tables above it are made."""
        table = root or self.root
        for above in range(self.levels - 1, level, -1):
            at = (address >> 12 + 9 * above & 511) * 8
            if not self.pages[table][at]:
                self.write(table + at, pt.little(self.take() | 3, 8))
            table = struct.unpack_from("<Q", self.pages[table], at)[0] & -PAGE
        return table + (address >> 12 + 9 * level & 511) * 8

    def map(self, address, data, root=None):
        """Gives the physical address of each page."""
        data, frames = bytes(address % PAGE) + data, []
        for at in range(0, len(data), PAGE):
            frames.append(self.take())
            self.write(frames[-1], data[at:at + PAGE])
            self.write(self.entry(address + at, root), pt.little(frames[-1] | 1 << 63 | 0x21, 8))
        return frames

    def map_large(self, address, frame, level):
        self.write(self.entry(address, level=level), pt.little(frame | 0x83, 8))

    def add_ring(self, trace, count=4):
        """A ToPA table of that many pages. Gives the words that name it."""
        ring, position = ring_of(trace, count * PAGE)
        table, self.regions = self.take(), [self.take() for _ in range(count)]
        self.write(table, struct.pack(f"<{count + 1}Q", *self.regions, table | END))
        for index, region in enumerate(self.regions):
            self.write(region, ring[index * PAGE:][:PAGE])
        mask = position % PAGE << 32 | position // PAGE << 7 | 0x7F
        return ["/offline", "/topa", "/output_base", f"{table:x}", "/output_mask", f"{mask:x}"]

    def runs(self):
        found = []
        for address in sorted(self.pages):
            if found and found[-1][0] + len(found[-1][1]) == address:
                found[-1][1] += self.pages[address]
            else:
                found.append([address, bytearray(self.pages[address])])
        return found

    def raw(self, path, first=0):
        with open(path, "wb") as file:
            for address, data in self.pages.items():
                file.seek(address - first)
                file.write(data)
        return path


def note(owner, kind, value):
    name = owner.encode() + b"\0"
    return (struct.pack("<3I", len(name), len(value), kind) + name + bytes(-len(name) % 4) +
            value + bytes(-len(value) % 4))


def vmcore(runs, facts):
    """As /proc/vmcore has it. `facts` are the lines of VMCOREINFO."""
    notes = note("CORE", 1, bytes(336)) + note("VMCOREINFO", 0, "\n".join(facts).encode())
    at = 64 + 56 * (len(runs) + 1)
    out = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<2HI3QI6H", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                                                    len(runs) + 1, 0, 0, 0)
    out += struct.pack("<2I6Q", 4, 0, at, 0, 0, len(notes), len(notes), 0)
    at += len(notes)
    for address, data in runs:
        out += struct.pack("<2I6Q", 1, 7, at, 0xFFFF888000000000 + address, address, len(data),
                           len(data), 0)
        at += len(data)
    return out + notes + b"".join(data for _, data in runs)


def compress(page, method):
    out, size = ctypes.create_string_buffer(2 * PAGE), ctypes.c_size_t(2 * PAGE)
    length = ctypes.c_size_t(PAGE)
    if method == "zstd":
        size.value = ctypes.CDLL("libzstd.so.1").ZSTD_compress(out, size, page, length, 1)
    elif method == "snappy":
        ctypes.CDLL("libsnappy.so.1").snappy_compress(page, length, out, ctypes.byref(size))
    else:
        ctypes.CDLL("liblzo2.so.2").lzo1x_1_compress(page, length, out, ctypes.byref(size),
                                                     ctypes.create_string_buffer(1 << 17))
    return out.raw[:size.value]


def repack(kdump, method):
    """The same dump, with another compression in place of zlib."""
    out, flag = bytearray(kdump), {"lzo": 2, "snappy": 4, "zstd": 0x20}[method]
    headers, bitmaps = struct.unpack_from("<2I", kdump, 432)
    first = (1 + headers + bitmaps) * PAGE
    count = bin(int.from_bytes(kdump[first - bitmaps * PAGE // 2:first], "little")).count("1")
    out[424] = flag
    for at in range(first, first + 24 * count, 24):
        offset, size, flags = struct.unpack_from("<Q2I", kdump, at)
        if flags:
            packed = compress(zlib.decompress(kdump[offset:offset + size]), method)
            struct.pack_into("<Q2I", out, at, len(out), len(packed), flag)
            out += packed
    return bytes(out)


def windows_header(root, modules, kind):
    header = bytearray(b"PAGE" * 0x800)
    struct.pack_into("<8s2I3Q", header, 0, b"PAGEDU64", 15, 19041, root | 2, 0, modules)
    struct.pack_into("<I", header, 0x30, 0x8664)
    struct.pack_into("<I", header, 0xF98, kind)
    return header


def windows_full(memory, modules=0):
    """Its header has room for few runs, so one spans all the pages."""
    header = windows_header(memory.root, modules, 1)
    first, end = min(memory.pages), max(memory.pages) + PAGE
    middle = (first + end) // 2 & -PAGE
    struct.pack_into("<I4x5Q", header, 0x88, 2, (end - first) // PAGE, first // PAGE,
                     (middle - first) // PAGE, middle // PAGE, (end - middle) // PAGE)
    return bytes(header) + b"".join(memory.pages.get(at, bytes(PAGE))
                                    for at in range(first, end, PAGE))


def windows_bitmap(memory, modules=0):
    count = max(memory.pages) // PAGE + 1
    bits = pt.little(sum(1 << at // PAGE for at in memory.pages), (count + 31) // 32 * 4)
    first = 0x2038 + len(bits) + PAGE & -PAGE
    out = (windows_header(memory.root, modules, 5) + b"FDMPDUMP" + bytes(24) +
           struct.pack("<3Q", first, len(memory.pages), count) + bits)
    return bytes(out).ljust(first, b"\0") + b"".join(memory.pages[at]
                                                     for at in sorted(memory.pages))


def add_module_list(memory, address, modules):
    """PsLoadedModuleList, of (path, base, size)."""
    places = [address + 0x200 * index for index in range(len(modules) + 1)]
    data = struct.pack("<2Q", places[1], places[-1]).ljust(0x200, b"\0")
    for index, (path, base, size) in enumerate(modules, 1):
        name = path.encode("utf-16-le")
        data += (struct.pack("<2Q32x2QI4x2H4xQ", places[(index + 1) % len(places)],
                             places[index - 1], base, 0, size, len(name), len(name),
                             places[index] + 0x100).ljust(0x100, b"\0") + name).ljust(0x200, b"\0")
    memory.map(address, data)
    return address


def ipt(threads, size, with_header=True):
    """What Windows' IPT driver gives, of traces by tid."""
    data = b""
    for tid, trace in threads.items():
        ring, position = ring_of(trace, size)
        data += struct.pack("<Q5I", tid, 1, 3, 24, position, size) + ring
    return struct.pack("<2HI", 1, 1, len(data)) * with_header + data


class Machine:
    """A run whose ring has wrapped, with its code in memory."""

    def __init__(self, sample, levels=4):
        self.run = sample(count=120000, period=300)
        self.memory = Memory(self.run.random, levels)
        self.frames = self.memory.map(self.run.BASE, self.run.program.code)
        self.words = self.memory.add_ring(self.run.trace)
        kept = self.run.trace[-0x4000:]
        assert len(self.frames) > 1 and kept != self.run.trace
        self.expected = tools.libipt("addresses", "raw", self.run.code, self.run.BASE,
                                     tools.write("kept.pt", kept))
        assert self.expected == self.run.history[-len(self.expected):]

    def facts(self, *more):
        return ["OSRELEASE=6.1.0", "PAGESIZE=4096", "NUMBER(phys_base)=-16777216",
                f"SYMBOL(init_top_pgt)={0xFFFFFFFF81000000 + self.memory.root:x}",
                f"NUMBER(pgtable_l5_enabled)={self.memory.levels - 4}", *more]

    def dump(self, kind):
        if kind == "raw":
            return [self.memory.raw("dump"), "--cr3", f"{self.memory.root:#x}", "--page-levels",
                    self.memory.levels]
        if kind == "vmcore":
            return [tools.write("dump", vmcore(self.memory.runs(), self.facts()))]
        modules = add_module_list(self.memory, KERNEL, [("\\absent.sys", KERNEL, 0x1000)])
        return [tools.write("dump", globals()[kind](self.memory, modules))]
