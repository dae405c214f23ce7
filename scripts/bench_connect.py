"""The part of the benchmark that is about gdb and exports."""

import re
import subprocess
import sys
from pathlib import Path

from measuring import MIB, TRACEWALK, Command, best, note, peak_bytes, report, seconds

TIMER = """python
import time
class Timed(gdb.Command):
    def invoke(self, text, _):
        start = time.perf_counter()
        gdb.execute(text)
        print("took", time.perf_counter() - start)
Timed("timed", gdb.COMMAND_USER)
def named():
    frame, found = gdb.newest_frame(), []
    while frame.older():
        found += [frame] * bool(frame.name())
        frame = frame.older()
    return found
end
"""
FORMATS = ("perfetto", "flamegraph", "folded", "callgrind", "bolt", "tw")


def in_gdb(path: Path, thread: int, commands: list[str]) -> list[tuple[float, int]]:
    """For each timed command, its seconds and the position that it came to."""
    script = path.with_suffix(".gdb")
    script.write_text(TIMER + "".join(
        each + "\nmonitor position" * each.startswith("timed") + "\n" for each in commands))
    done = subprocess.run([TRACEWALK, "gdb", "-q", path, "--sysroot", path.parent, "--thread",
                           str(thread), "--batch", "-x", script, "--", "-nx"], text=True,
                          capture_output=True)
    if done.returncode:
        sys.exit(f"gdb failed on {path}: {done.stderr}")
    return list(zip(map(float, re.findall(r"(?m)^took (.*)", done.stdout)),
                    map(int, re.findall(r"(?m)^t\d+:(\d+)$", done.stderr))))


def measure_gdb(name: str, path: Path, rounds: int) -> None:
    """At the middle, the innermost and the outermost call that gdb can name are left backwards."""
    words: Command = [TRACEWALK, "info", "-q", path, "--sysroot", path.parent]
    (decode,) = best([[*words, "--no-cache", "--jobs", "1"]], rounds)
    seconds(words)
    thread = 2 if name == "xz" else 1
    commands = ["set backtrace past-main on", "bt", "monitor goto 99%", "timed reverse-continue"]
    for frame in (0, -1):
        commands += ["monitor goto 50%", f"python named()[{frame}].select()", "timed reverse-finish"]
    commands += ["timed nexti"]
    runs = [in_gdb(path, thread, commands) for _ in range(rounds)]
    titles = ("reverse-continue to the start", "reverse-finish", "reverse-finish, far out", "nexti")
    for title, figures in zip(titles, zip(*runs)):
        time = min(figures)[0]
        report(f"{name}: gdb's {title}", f"{1000 * time:.1f} ms", f"<= {50 * decode:.1f} ms",
               time <= decode / 20)
    note("  instructions that nexti passed", f"{runs[0][3][1] - runs[0][2][1]:,}")


def export(path: Path, kind: str, *more: str) -> Command:
    return [TRACEWALK, "export", "-q", path, "--sysroot", path.parent, "--no-cache", "--format",
            kind, "-o", path.with_suffix(".export"), *more]


def measure_timeline(path: Path, rounds: int) -> None:
    (ours,) = best([export(path, "perfetto", "--min-instructions", "1")], rounds)
    peer = seconds(["perf", "script", "-f", "-i", path, "--symfs", path.parent, "--call-trace"])
    report(f"{path.name.split('.')[0]}: every call to Perfetto, against perf",
           f"{ours:.3f} s, {peer:.1f} s: {peer / ours:.1f}x", ">= 10x", peer / ours >= 10)


def measure_memory(path: Path, longer: Path) -> None:
    """The index, which any command has, is left out."""
    base = [peak_bytes([TRACEWALK, "stack", "-q", each, "--sysroot", each.parent, "--no-cache"])
            for each in (path, longer)]
    for kind in FORMATS:
        short, long = (peak_bytes(export(each, kind)) for each in (path, longer))
        growth = long - short - (base[1] - base[0])
        report(f"{kind}: memory for ten times the trace",
               f"{short / MIB:.0f} MiB, then {long / MIB:.0f} MiB", "flat", growth < 8 * MIB)


def measure(paths: dict[str, Path], longer_gzip: Path, rounds: int) -> None:
    for name, path in list(paths.items())[:-1]:
        measure_gdb(name, path, rounds)
        times = best([export(path, kind) for kind in FORMATS[:4]], rounds)
        note(f"  {', '.join(FORMATS[:4])}", ", ".join(f"{each:.2f} s" for each in times))
    for name in ("python-start", "xz"):
        measure_timeline(paths[name], rounds)
    measure_memory(paths["gzip"], longer_gzip)
