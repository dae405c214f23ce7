"""Timing commands, for the benchmarks."""

import subprocess
import sys
import time
from pathlib import Path

TRACEWALK = "build/tracewalk"
LIBIPT = "build/tests/peer-libipt"
MIB = 1 << 20
SYNC = b"\x02\x82" * 8
MISSED: list[str] = []

Command = list[str | Path]


def seconds(command: Command, copies: int = 1, statuses: tuple[int, ...] = (0,)) -> float:
    start = time.perf_counter()
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(copies)]
    if any([process.wait() not in statuses for process in processes]):
        sys.exit(f"this failed: {command}")
    return time.perf_counter() - start


def best(commands: list[Command], rounds: int, statuses: tuple[int, ...] = (0,)) -> list[float]:
    """The commands take turns, so that a busy moment does not fall on one alone."""
    return [min(times) for times in zip(*([seconds(each, 1, statuses) for each in commands]
                                          for _ in range(rounds)))]


def peak_bytes(command: Command) -> int:
    """Memory other than mapped files, sampled while the command runs."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max(peak, sum(int(line.split()[1]) for line in status
                                 if line.startswith(("RssAnon", "RssShmem"))))
    if process.returncode not in (0, 1, 4):
        sys.exit(f"this failed: {command}")
    return peak * 1024


def cost(command: Command, folder: Path) -> tuple[float, float]:
    """The CPU seconds of all its processes, and the peak MiB of the largest."""
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], cwd=folder, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"this failed: {command}\n{done.stderr}")
    user, system, peak = map(float, done.stderr.split()[-3:])
    return user + system, peak / 1024


def report(what: str, figure: str, target: str, is_met: bool) -> None:
    print(f"{what:<50} {figure:<38} {target:<12} {'met' if is_met else 'MISSED'}", flush=True)
    if not is_met:
        MISSED.append(what.strip())


def note(what: str, figure: str) -> None:
    print(f"{what:<50} {figure}", flush=True)
