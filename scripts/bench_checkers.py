"""The part of the benchmark that is about the checkers of GPU kernels. It follows bench_gpu's."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import bench_gpu
from measuring import TRACEWALK, Command, note, report

DEVICES = ("tgllp", "skl", "acm-g10")
TARGET = 10


def replay_seconds(command: Command) -> float:
    """Processor time. A finding would end it with 1."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {command}")
    return float(usage.ru_utime + usage.ru_stime)


def own_seconds(folder: Path, device: str, name: str, rounds: int) -> float:
    """As for Oclgrind, the time of running one group is taken off."""
    program, capture = Path(TRACEWALK).resolve(), folder / "checked.tw"
    times = []
    for items in (bench_gpu.KERNELS[name], 256):
        bench_gpu.run(folder, [program, "gpu", "run", "--device", device, "-o", capture], name,
                      items=items)
        times.append(min(replay_seconds([program, "gpu", "replay", "-q", "-t", "races", capture])
                         for _ in range(rounds)))
    return times[0] - times[1]


def measure(folder: Path, rounds: int) -> None:
    ratios: dict[str, list[float]] = {device: [] for device in DEVICES}
    for name in bench_gpu.KERNELS:
        slow = bench_gpu.oclgrind_seconds(folder, name, "--data-races")
        note(f"{name}: oclgrind --data-races", f"{slow:.2f} s")
        for device in DEVICES:
            ours = own_seconds(folder, device, name, rounds)
            ratios[device].append(slow / ours)
            note(f"  -t races, {device}", f"{ours:.4f} s: {slow / ours:.0f}x")
    for device, each in ratios.items():
        report(f"-t races against Oclgrind, {device}",
               f"{statistics.geometric_mean(each):.0f}x, and at least {min(each):.0f}x",
               f">= {TARGET}x", min(each) >= TARGET)
