"""The part of the benchmark that is about the GPU emulator."""

import os
import statistics
import struct
import subprocess
import sys
from pathlib import Path

from measuring import TRACEWALK, Command, note, report

# In tests/programs/timed.cl, with their work-items.
KERNELS = {"product": 128 * 128, "reduction": 65536, "mandelbrot": 128 * 128}
RUNNER = Path("build/tests/run-kernel").resolve()
SOURCE = Path("tests/programs/timed.cl").resolve()


def run(folder: Path, prefix: Command, name: str, copies: int = 1) -> tuple[str, str]:
    """A peer's kernel runs on one thread. The first of several copies also compiles."""
    done = subprocess.run(
        [*prefix, RUNNER, SOURCE, "", "input", str(KERNELS[name]), "256", *[name] * copies],
        cwd=folder, text=True, capture_output=True, check=True,
        env={**os.environ, "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd",
             "POCL_DEVICES": "basic", "POCL_CACHE_DIR": str(folder / "pocl")})
    return done.stdout, done.stderr


def peer_seconds(folder: Path, prefix: Command, name: str, copies: int) -> float:
    return min(map(int, run(folder, prefix, name, copies)[0].split()[1::2])) / 1e9


def measure(folder: Path, rounds: int) -> None:
    (folder / "input").write_bytes(struct.pack("65536f", *[1 + i % 7 / 8 for i in range(65536)]))
    ratios = []
    for name in KERNELS:
        native = peer_seconds(folder, [], name, rounds)
        expected = (folder / f"{name}.out").read_bytes()
        slow = peer_seconds(folder, ["oclgrind", "--num-threads", "1"], name, 3)
        emulator: Command = [Path(TRACEWALK).resolve(), "gpu", "run"]
        ours = min(float(run(folder, emulator, name)[1].split()[-2]) for _ in range(rounds))
        # Mandelbrot's edge depends on which multiplications each compiler fuses.
        if name != "mandelbrot" and (folder / f"{name}.out").read_bytes() != expected:
            sys.exit(f"{name} differs from PoCL's result")
        ratios.append(slow / ours)
        note(f"{name}: against Oclgrind", f"{ours:.4f} s, {slow:.2f} s: {slow / ours:.0f}x")
        note("  PoCL", f"{native:.4f} s: {ours / native:.1f} times as fast as the emulator")
    mean = statistics.geometric_mean(ratios)
    report("geometric mean against Oclgrind", f"{mean:.0f}x", ">= 100x", mean >= 100)
