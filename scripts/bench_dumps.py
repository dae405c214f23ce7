"""The part of the benchmark that is about dumps and PDBs."""

import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import MIB, SYNC, TRACEWALK, Command, best, note, report, seconds

PAGE = 4096
RING_BYTES = 4 * MIB
CODE = 0xFFFFF80000000000
MODULES, FUNCTIONS = 300, 400


def start_at(address: int) -> bytes:
    return SYNC + b"\x99\x01\xdd" + struct.pack("<Q", address) + b"\x02\x23"


def make_memory(size: int) -> tuple[dict[int, bytes], list[str]]:
    """The ring, the code and each table lie far apart. The loop counts down for ever."""
    root, *tables, code, ring = (size * part // 8 // RING_BYTES * RING_BYTES
                                 for part in range(1, 7))
    parts = {code: b"\x90\xff\xc9\x75\xfb",
             ring: (start_at(CODE).ljust(PAGE, b"\xfe")) * (RING_BYTES // PAGE)}
    for level, (table, below) in enumerate(zip([root, *tables], [*tables, code])):
        parts[table + (CODE >> 39 - 9 * level & 511) * 8] = struct.pack("<Q", below | 3)
    return parts, ["--cr3", hex(root), "--offline", "--output-base", hex(ring), "--output-mask",
                   hex(RING_BYTES - 1)]


def make_header(kind: str, size: int) -> bytes:
    """All of memory follows it."""
    if kind == "raw":
        return b""
    if kind == "ELF":
        return (b"\x7fELF\2\1\1" + bytes(9) +
                struct.pack("<2HI3QI6H", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0) +
                struct.pack("<2I6Q", 1, 7, 2 * PAGE, 0, PAGE, size - PAGE, size - PAGE, 0)
                ).ljust(PAGE, b"\0")
    header = bytearray(b"PAGEDU64".ljust(2 * PAGE, b"\0"))
    struct.pack_into("<I", header, 0x30, 0x8664)
    struct.pack_into("<I4x3Q", header, 0x88, 1, size // PAGE, 0, size // PAGE)
    struct.pack_into("<I", header, 0xF98, 1 if kind == "Windows full" else 5)
    if kind == "Windows full":
        return bytes(header)
    first = 3 * PAGE + size // PAGE // 8 + PAGE & -PAGE
    return (bytes(header) + b"FDMPDUMP" + bytes(24) +
            struct.pack("<3Q", first, size // PAGE, size // PAGE) +
            b"\xff" * (size // PAGE // 8)).ljust(first, b"\0")


def make_dump(path: Path, kind: str, size: int) -> Command:
    parts, words = make_memory(size)
    with path.open("wb") as file:
        origin = file.write(make_header(kind, size))
        for address, data in parts.items():
            file.seek(origin + address)
            file.write(data)
        file.truncate(origin + size)
        os.fsync(file.fileno())
    return [TRACEWALK, "info", "--no-cache", "--strict", path, *words]


def bytes_read(command: Command, path: Path) -> int:
    """How much of the file the command brings into the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    seconds(command)
    return int(subprocess.check_output(["fincore", "-bno", "RES", path]))


def measure_dump(folder: Path, kind: str, rounds: int) -> None:
    small, large = (make_dump(folder / f"{size}.dump", kind, size * MIB) for size in (160, 16384))
    read = bytes_read(large, folder / "16384.dump")
    short, long = best([small, large], rounds)
    report(f"{kind} dump: 16 GB against 160 MB",
           f"{long * 1000:.1f} ms, {short * 1000:.1f} ms: {long / short:.2f}x", "<= 2x",
           long <= 2 * short)
    note("  read of it, with a ring of 4 MiB", f"{read / MIB:.1f} MiB")


def make_module(folder: Path, number: int) -> str:
    (folder / f"{number}.c").write_text("".join(
        f"int f{number}_{i}(int *p) {{\nint a = p[{i}], b = a * {number};\nreturn a + b; }}\n"
        for i in range(FUNCTIONS)))
    subprocess.run(["clang-16", "--target=x86_64-pc-windows-msvc", "-g", "-gcodeview", "-c",
                    f"{number}.c"], cwd=folder, check=True)
    return f"{number}.o"


def measure_pdb(folder: Path, rounds: int) -> None:
    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(lambda number: make_module(folder, number), range(MODULES)))
    subprocess.run(["lld-link-16", "/debug", "/dll", "/noentry", "/nodefaultlib", "/out:big.dll",
                    *objects], cwd=folder, check=True)
    image, pdb, address = folder / "big.dll", folder / "big.pdb", 0x180001000
    (folder / "one.pt").write_bytes(start_at(address) + b"\x01")
    words: Command = [folder / "one.pt", "--image", image, "--no-cache", "-q"]
    one, everything, peer = best([[TRACEWALK, "list", "--source", *words, "1"],
                                  [TRACEWALK, "find", *words, "f0_0"],
                                  ["llvm-symbolizer-16", f"--obj={image}", hex(address)]], rounds)
    report(f"one lookup in a PDB of {pdb.stat().st_size / MIB:.0f} MiB, against all",
           f"{one * 1000:.1f} ms, {everything * 1000:.0f} ms", "< 1/4", one < everything / 4)
    note("  llvm-symbolizer", f"{peer * 1000:.1f} ms")


def measure(folder: Path, rounds: int) -> None:
    for kind in ("raw", "ELF", "Windows full", "Windows bitmap"):
        measure_dump(folder, kind, rounds)
    measure_pdb(folder, rounds)
