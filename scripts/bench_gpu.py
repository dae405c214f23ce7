"""The part of the benchmark that is about the GPU emulator."""

import os
import resource
import statistics
import struct
import subprocess
import sys
from pathlib import Path

from measuring import TRACEWALK, Command, cost, note, report

# In tests/programs/timed.cl, with their work-items.
KERNELS = {"product": 128 * 128, "reduction": 65536, "mandelbrot": 128 * 128}
# The options of each way to run them, and its target.
WAYS = {"tgllp": ("-j1", 100), "skl": ("-j1 --device skl", 100),
        "acm-g10": ("-j1 --device acm-g10", 100), "icount": ("-t icount", 30),
        "simd": ("-t simd", 0), "all jobs": ("", 0)}
RUNNER = Path("build/tests/run-kernel").resolve()
SOURCE = Path("tests/programs/timed.cl").resolve()


def run(folder: Path, prefix: Command, name: str, copies: int = 1,
        items: int = 0) -> tuple[str, str]:
    """A peer's kernel runs on one thread. The first of several copies also compiles."""
    done = subprocess.run(
        [*prefix, RUNNER, SOURCE, "", "input", str(items or KERNELS[name]), "256",
         *[name] * copies],
        cwd=folder, text=True, capture_output=True, check=True,
        env={**os.environ, "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd",
             "POCL_DEVICES": "basic", "POCL_CACHE_DIR": str(folder / "pocl")})
    return done.stdout, done.stderr


def pocl_seconds(folder: Path, name: str, copies: int) -> float:
    return min(map(int, run(folder, [], name, copies)[0].split()[1::2])) / 1e9


def oclgrind_seconds(folder: Path, name: str, *words: str) -> float:
    """Processor time, which a busy machine does not add to, less that of running one group."""
    def used(items: int) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run(folder, ["oclgrind", "--num-threads", "1", *words], name, items=items)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    return min(used(KERNELS[name]) for _ in range(3)) - used(256)


def own_seconds(folder: Path, name: str, rounds: int, *words: str) -> float:
    emulator: Command = [Path(TRACEWALK).resolve(), "gpu", "run", *words]
    return min(float(run(folder, emulator, name)[1].split()[-2]) for _ in range(rounds))


def replay_mib(folder: Path, items: int) -> float:
    """The peak memory of a launch that touches one page, however many work-items it has."""
    (folder / "wide.cl").write_text(
        "kernel void wide(global int *out, global int *in) { out[get_local_id(0)] = 1; }")
    program = Path(TRACEWALK).resolve()
    subprocess.run([program, "gpu", "run", "-q", "-o", "wide.tw", RUNNER, "wide.cl", "", "input",
                    str(items), "256", "wide"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return cost([program, "gpu", "replay", "-q", "wide.tw"], folder)[1]


def measure(folder: Path, rounds: int) -> None:
    (folder / "input").write_bytes(struct.pack("65536f", *[1 + i % 7 / 8 for i in range(65536)]))
    ratios: dict[str, list[float]] = {way: [] for way in WAYS}
    for name in KERNELS:
        native = pocl_seconds(folder, name, rounds)
        expected = (folder / f"{name}.out").read_bytes()
        slow = oclgrind_seconds(folder, name)
        note(f"{name}: Oclgrind, PoCL", f"{slow:.2f} s, {native:.4f} s")
        for way, (words, _) in WAYS.items():
            ours = own_seconds(folder, name, rounds, *words.split())
            # Mandelbrot's edge depends on which multiplications each compiler fuses.
            if name != "mandelbrot" and (folder / f"{name}.out").read_bytes() != expected:
                sys.exit(f"{name} differs from PoCL's result")
            ratios[way].append(slow / ours)
            note(f"  {way}", f"{ours:.4f} s: {slow / ours:.0f}x Oclgrind, "
                             f"1/{ours / native:.1f} of PoCL")
    for way, (_, target) in WAYS.items():
        mean = statistics.geometric_mean(ratios[way])
        if target:
            report(f"mean against Oclgrind, {way}", f"{mean:.0f}x", f">= {target}x", mean >= target)
        else:
            note(f"mean against Oclgrind, {way}", f"{mean:.0f}x")
    small, large = (replay_mib(folder, items) for items in (1 << 18, 1 << 28))
    report("memory for 2^18 and 2^28 work-items", f"{small:.1f} and {large:.1f} MiB", "flat",
           large < 1.2 * small)
