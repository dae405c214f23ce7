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
def frames_from_main():
    "Innermost first. It needs no debug files, which are seldom those of the trace's C library."
    frames = [gdb.newest_frame()]
    while not (frames[-1].name() or "").startswith("__libc_start_main"):
        frames.append(frames[-1].older())
    return frames[:-2]
def leave_main():
    for _ in frames_from_main():
        gdb.execute("monitor reverse-finish")
def finish_to_named_call():
    for _ in range(max(each.level() for each in frames_from_main()
                       if each.name() and each.older().name() and each.name() != "main")):
        gdb.execute("monitor finish")
end
"""
FORMATS = ("perfetto", "flamegraph", "folded", "callgrind", "bolt")


def in_gdb(path: Path, commands: list[str]) -> list[tuple[float, int]]:
    """For each timed command, its seconds and the instructions that it passed."""
    script = path.with_suffix(".gdb")
    script.write_text(TIMER + "".join(
        f"monitor position\n{each}\nmonitor position\n" if each.startswith("timed") else
        each + "\n" for each in commands))
    done = subprocess.run([TRACEWALK, "gdb", "-q", path, "--sysroot", path.parent, "--batch", "-x",
                           script, "--", "-nx"], text=True, capture_output=True, timeout=120)
    if done.returncode:
        sys.exit(f"gdb failed on {path}: {done.stderr}")
    positions = [int(each) for each in re.findall(r"(?m)^t\d+:(\d+)$", done.stderr)]
    return list(zip(map(float, re.findall(r"(?m)^took (.*)", done.stdout)),
                    (abs(a - b) for a, b in zip(positions[::2], positions[1::2]))))


def measure_gdb(name: str, path: Path, rounds: int) -> None:
    """Each command is timed within gdb."""
    words: Command = [TRACEWALK, "info", "-q", path, "--sysroot", path.parent]
    (decode,) = best([[*words, "--no-cache", "--jobs", "1"]], rounds)
    seconds(words)
    motions = {"reverse-continue": ["monitor goto end", "bt"],
               "nexti": ["monitor goto t1:50%", "python leave_main()"]}
    # gdb must have names for the function and its caller, and these two programs have none.
    if name not in ("gzip", "xz"):
        motions["reverse-finish"] = ["monitor goto t1:50%", "python finish_to_named_call()"]
    commands = ["set backtrace past-main"] + [
        each for title, before in motions.items() for each in (*before, f"timed {title}")]
    runs = [in_gdb(path, commands) for _ in range(rounds)]
    for title, figures in zip(motions, zip(*runs), strict=True):
        time, distance = min(figures)
        if distance < 1000:
            sys.exit(f"{name}: gdb's {title} passed only {distance} instructions")
        report(f"{name}: gdb's {title}", f"{1000 * time:.1f} ms for {distance:,}",
               f"<= {50 * decode:.1f} ms", time <= decode / 20)


def export(path: Path, kind: str, *more: str) -> Command:
    """It goes nowhere, as perf's text does."""
    return [TRACEWALK, "export", "-q", path, "--sysroot", path.parent, "--no-cache", "--format",
            kind, "-o", "-", *more]


def measure_timeline(path: Path, rounds: int) -> None:
    times = best([export(path, "perfetto"), export(path, "perfetto", "--min-instructions", "1")],
                 rounds)
    peer = seconds(["perf", "script", "-f", "-i", path, "--symfs", path.parent, "--call-trace"])
    for title, ours in zip(("Perfetto", "every call"), times):
        report(f"{path.name.split('.')[0]}: {title}, against perf",
               f"{ours:.3f} s, {peer:.1f} s: {peer / ours:.1f}x", ">= 10x", peer / ours >= 10)


def measure_memory(path: Path, longer: Path) -> None:
    """Both are long enough for the memo to reach its limit. The index is left out."""
    base = [peak_bytes([TRACEWALK, "stack", "-q", each, "--sysroot", each.parent, "--no-cache"])
            for each in (path, longer)]
    for kind in FORMATS:
        short, long = (peak_bytes(export(each, kind)) for each in (path, longer))
        growth = long - short - (base[1] - base[0])
        report(f"{kind}: memory for 13 and 40 billion",
               f"{short / MIB:.0f} MiB, then {long / MIB:.0f} MiB", "flat", growth < 8 * MIB)


def measure(paths: dict[str, Path], long_traces: list[Path], rounds: int) -> None:
    for name, path in list(paths.items())[:-1]:
        measure_gdb(name, path, rounds)
        times = best([export(path, kind) for kind in FORMATS[:4]], rounds)
        note(f"  {', '.join(FORMATS[:4])}", ", ".join(f"{each:.2f} s" for each in times))
    for name in ("python-start", "xz"):
        measure_timeline(paths[name], rounds)
    measure_memory(*long_traces)
