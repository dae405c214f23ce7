"""The part of the benchmark that is about diff, calls and cover."""

import struct
import subprocess
from pathlib import Path

from measuring import MIB, SYNC, TRACEWALK, Command, best, note, peak_bytes, report, seconds


def cut_short(path: Path) -> Path:
    """A copy of a perf.data whose last record of trace lacks its last thousandth."""
    whole = bytearray(path.read_bytes())
    at, size = struct.unpack_from("<QQ", whole, 40)
    end, last = at + size, (0, 0)
    while at < end:
        kind, _, length = struct.unpack_from("<IHH", whole, at)
        payload = struct.unpack_from("<Q", whole, at + 8)[0] if kind == 71 else 0
        last = (at + length, payload) if payload else last
        at += length + payload
    cut = whole.rfind(SYNC, last[0], last[0] + last[1] * 999 // 1000)
    whole[cut:sum(last)] = bytes(sum(last) - cut)
    shorter = path.with_suffix(".cut")
    shorter.write_bytes(whole)
    return shorter


def ask(command: str, *words: str | Path) -> Command:
    return [TRACEWALK, command, "-q", "--sysroot", Path(words[0]).parent, *words]


def compare(name: str, path: Path, commands: dict[str, Command], rounds: int) -> None:
    """With the index at hand, and then without, which adds a decode."""
    cold = [[*each, "--no-cache"] for each in (ask("info", path), *commands.values())]
    decode, *times = best([*cold, *commands.values()], rounds, statuses=(0, 1))
    for title, first, again in zip(commands, times, times[len(commands):]):
        unit = decode * (2 if title == "diff" else 1)
        for state, time in (("indexed", again), ("from nothing", first)):
            report(f"{name}: {title}, {state}", f"{time:.2f} s, {unit:.2f} s: {time / unit:.1f}x",
                   "<= 3x", time <= 3 * unit)


def measure_recordings(folder: Path, rounds: int) -> None:
    program, path = folder / "workloads", folder / "workload.tw"
    subprocess.run(["gcc", "-O2", "-g", "tests/programs/workloads.c", "-o", program], check=True)
    for work in ("sort", "match", "compress"):
        seconds([TRACEWALK, "record", "-q", "-o", path, "--", program, work])
        compare(work, path, {"cover": ask("cover", path)}, rounds)


def measure(paths: dict[str, Path], long_traces: list[Path], rounds: int) -> None:
    for name, path in list(paths.items())[:-1]:
        compare(name, path,
                {"diff": ask("diff", path, cut_short(path)), "calls": ask("calls", path),
                 "calls of one": ask("calls", path, "malloc", "--sort",
                                     "instructions")},
                rounds)
    measure_recordings(paths["gzip"].parent, rounds)
    for title in ("stack", "diff", "calls"):
        peaks = [peak_bytes(ask(title, each, "--no-cache", *[each] * (title == "diff")))
                 for each in long_traces]
        note(f"{title}: memory for 13 and 40 billion",
             ", then ".join(f"{each / MIB:.0f} MiB" for each in peaks))
