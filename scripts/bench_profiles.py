"""The part of the benchmark that is about annotate and profile."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from measuring import LIBIPT, MIB, TRACEWALK, Command, best, cost, note, report

PYTHON = os.path.realpath("/usr/bin/python3")
LARGEST = "_PyEval_EvalFrameDefault"
SAMPLES = 1_050_000
WORK = """import ast, difflib, inspect, json, re, sys, time
source = inspect.getsource(difflib)
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps([{"a": number, "b": str(number)} for number in range(5000)]))
    ast.dump(ast.parse(source))
    sorted(re.findall(r"\\w+", source))
    difflib.SequenceMatcher(None, source[:3000], source[1000:4000]).ratio()
    if time.process_time() > float(sys.argv[2]):
        break
"""
# In tests/programs/known_costs.c, the cycles of a round.
LOOPS = {"additions": 32, "multiplications": 48, "mixed": 40, "branching": 36}
ROUNDS = 40_000_000

Record = dict[str, Any]


def output(command: Command) -> str:
    return subprocess.check_output(command, text=True, env={**os.environ, "PYTHONHASHSEED": "1"})


def records(command: str, *words: str | Path) -> list[Record]:
    return [json.loads(line) for line in
            output([TRACEWALK, command, "-q", "--json", *words]).splitlines()]


def sample(path: Path, rate: int, *command: str | Path) -> str:
    return output(["perf", "record", "-q", "-e", "cpu-clock", "-F", str(rate), "-o", path,
                   *command])


def count(path: Path, *command: str | Path) -> None:
    output(["valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
            f"--callgrind-out-file={path}", *command])


def resident_bytes(command: Command) -> int:
    """The most, mapped files included. GNU time is small, unlike a copy of this process."""
    return int(cost(command, Path())[1] * MIB)


def compare(what: str, ours: Command, peer: Command, target: int, rounds: int) -> None:
    quick, alone, slow = best([ours, [*ours, "--jobs", "1"], peer], rounds)
    report(what, f"{quick:.3f} s, {slow:.2f} s: {slow / quick:.1f}x", f">= {target}x",
           slow / quick >= target)
    note("  with one job", f"{alone:.3f} s: {slow / alone:.1f}x")
    small, large = resident_bytes(ours), resident_bytes(peer)
    report("  memory", f"{small / MIB:.0f} MiB, {large / MIB:.0f} MiB", "less", small < large)


def measure_samples(folder: Path, rounds: int) -> None:
    path = folder / "python.data"
    rate = min(50000, int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
    sample(path, rate, PYTHON, "-c", WORK, "1000000", str(SAMPLES / rate))
    samples = sum(records("profile", path)[-1]["counts"].values())
    if samples < 900_000:
        sys.exit(f"perf took only {samples} samples")
    note("samples of Python", f"{samples}, {path.stat().st_size / MIB:.0f} MiB")
    compare("annotate against perf annotate",
            [TRACEWALK, "annotate", "-q", "-p", LARGEST, PYTHON, path],
            ["perf", "annotate", "-q", "--stdio", "-i", path, "-s", LARGEST], 10, rounds)
    profile: Command = [TRACEWALK, "profile", "-q", path]
    compare("profile against perf report", profile, ["perf", "report", "-q", "--stdio", "-i", path],
            5, rounds)
    once, often = resident_bytes(profile), resident_bytes([*profile, *[path] * 99])
    report("  memory for 100 such files", f"{often / MIB:.0f} MiB: {often / once:.2f}x", "<= 1.2x",
           often <= 1.2 * once)


def measure_counts(name: str, path: Path, rounds: int) -> None:
    words: Command = ["-q", path, "--sysroot", path.parent, "--no-cache"]
    annotate: Command = [TRACEWALK, "annotate", *words]
    own: Command = [TRACEWALK, "profile", "--self", *words]
    alone, shared, table = best([[*annotate, "--jobs", "1"], annotate, [*own, "--jobs", "1"]],
                                max(rounds // 3, 1))
    inclusive, peer = best([[TRACEWALK, "profile", *words],
                            [LIBIPT, "count", "perf", path.parent, path]], 2)
    report(f"{name}: annotate, one job, against libipt",
           f"{alone:.3f} s, {peer:.2f} s: {peer / alone:.1f}x", ">= 10x", peer / alone >= 10)
    note("  on all processors", f"{shared:.3f} s: {peer / shared:.1f}x")
    report("  profile --self, one job", f"{table:.3f} s: {peer / table:.1f}x", ">= 10x",
           peer / table >= 10)
    note("  profile with inclusive counts, all processors",
         f"{inclusive:.2f} s: {peer / inclusive:.1f}x")
    note("  memory of annotate", f"{resident_bytes(annotate) / MIB:.0f} MiB")


def blocks(found: list[Record]) -> list[Record]:
    return [each for each in found if each["type"] == "block"]


def measure_loops(folder: Path) -> float:
    """Returns the nanoseconds of a cycle, which the chain of additions gives."""
    program, samples, counts = folder / "known", folder / "known.data", folder / "known.out"
    output(["gcc", "-O2", "tests/programs/known_costs.c", "-o", program])
    clocked = sample(samples, 10000, program, str(ROUNDS)).split()
    count(counts, program, str(ROUNDS))
    cycle = float(clocked[0]) / LOOPS["additions"]
    for (name, cycles), clock in zip(LOOPS.items(), map(float, clocked)):
        exact, alone = (blocks(records("annotate", "-p", name, program, samples, *more))
                        for more in ([counts], list[Path]()))
        time, guess = (sum((block["estimate"] or 0) * known["runs"] for block, known in
                           zip(each, exact)) / ROUNDS for each in (exact, alone))
        note(f"{name}, {cycles} cycles: with counts", f"{time / cycle:.1f} "
             f"({100 * (time / cycle / cycles - 1):+.1f}%; {100 * (time / clock - 1):+.1f}% "
             f"against its own clock); samples alone {guess:.1f}")
    return cycle


def measure_estimates(folder: Path) -> None:
    """On a real program, samples alone are held against samples with exact counts."""
    cycle = measure_loops(folder)
    samples, counts = folder / "work.data", folder / "work.out"
    work = [PYTHON, "-c", WORK, "30", "1e9"]
    sample(samples, 20000, *work)
    count(counts, *work)
    exact, alone = (blocks(records("annotate", PYTHON, "--top", "60", *files))
                    for files in ([samples, counts], [samples]))
    truths = {block["addr"]: block for block in exact}
    errors = [(abs(math.log2(block["estimate"] * cycle / truth["estimate"])), block["share"])
              for block in alone if block["estimate"] and (truth := truths.get(block["addr"]))
              and truth["estimate"] and truth["instructions"] == block["instructions"]]
    whole = sum(share for _, share in errors)
    note("Python's blocks, samples alone",
         f"off by {2 ** (sum(error * share for error, share in errors) / whole):.1f}x on average; "
         f"{100 * sum(share for error, share in errors if error < 1) / whole:.0f}% of the time is "
         "within 2x")
