"""The part of the benchmark that is about Arm traces."""

import importlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench_record import least
from measuring import MIB, TRACEWALK, Command, best, note, peak_bytes, report, seconds
from support import traces

ROUNDS = 5
TARMAC_BYTES = 10 ** 9
REPEATS = 20
# It makes the decoders start afresh.
BARRIER = b"\xff\xff\xff\x7f" * 4
TARGETS = {"aarch64": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
           "thumb": ("arm-linux-gnueabihf-gcc", "qemu-arm")}


def instructions(*words: str | Path) -> int:
    return int(json.loads(subprocess.check_output([TRACEWALK, "info", "--json", "--strict",
                                                   *words]))["instructions"])


def cold(*words: str | Path) -> Command:
    return [TRACEWALK, "info", "--no-cache", "--jobs", "1", *words]


def least_of_each(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    return min(first for first, _ in pairs), min(second for _, second in pairs)


def report_scan(what: str, ours_ns: float, intel_ns: float) -> None:
    report(f"{what}: scanning, against Intel PT",
           f"{ours_ns:.3f} ns, {intel_ns:.3f} ns: {ours_ns / intel_ns:.2f}x", "<= 2x",
           ours_ns <= 2 * intel_ns)


def fresh_cache() -> Path:
    cache = Path(os.environ["XDG_CACHE_HOME"]) / "tracewalk"
    shutil.rmtree(cache, ignore_errors=True)
    return cache


def measure_coresight(folder: Path, data: Path) -> None:
    snapshot = shutil.copytree(data / "public/coresight/bugfix-exact-match", folder / "snapshot",
                               copy_function=shutil.copyfile)
    buffer = snapshot / "cstrace.bin"
    dumps = re.findall(r"file=(.*)\naddress=(.*)", (snapshot / "cpu_0.ini").read_text())
    registers = dict(re.findall(r"(\w+)\(.*=(.*)", (snapshot / "etm_0.ini").read_text()))
    peer: Command = ["build/tests/peer-opencsd", buffer,
                     *(registers[f"TRC{name}"] for name in ("CONFIGR", "IDR0", "IDR1", "IDR2")),
                     *(word for name, address in dumps for word in (address, snapshot / name))]
    if int(subprocess.check_output(peer)) != instructions(snapshot):
        sys.exit("OpenCSD alone counts other instructions than tracewalk")
    firsts = []
    for _ in range(3 * ROUNDS):
        fresh_cache()
        firsts.append((seconds([TRACEWALK, "info", snapshot]), seconds(peer)))
    ours, theirs = least_of_each(firsts)
    report("CoreSight: first open, against OpenCSD",
           f"{ours:.3f} s, {theirs:.3f} s: {ours / theirs:.2f}x", "<= 1.3x", ours <= 1.3 * theirs)
    buffer.write_bytes((buffer.read_bytes() + BARRIER) * REPEATS)
    cache, count, scans = fresh_cache(), instructions(snapshot), []
    for _ in range(ROUNDS):
        # The index is written last, and without it the lowered flow is scanned again.
        max(cache.iterdir(), key=lambda path: path.stat().st_mtime_ns).unlink()
        scans.append(seconds([TRACEWALK, "info", "--jobs", "1", snapshot]))
    intel = traces.unpack(data / "traces", "cc1", folder)
    words: Command = [intel, "--sysroot", intel.parent]
    report_scan("CoreSight, cc1", 1e9 * min(scans) / count,
                1e9 * best([cold(*words)], ROUNDS)[0] / instructions(*words))


def measure_qemu(folder: Path) -> None:
    record: Command = [Path(TRACEWALK).resolve(), "record", "-q", "-o"]
    for name, compiler in [("x86-64", "gcc")] + [(key, each[0]) for key, each in TARGETS.items()]:
        subprocess.run([compiler, "-O2", "-static", "tests/programs/workloads.c", "-o",
                        folder / name], check=True)
    for work in ("sort", "match", "compress"):
        native, path = folder / "native.tw", folder / "run.tw"
        seconds([*record, native, "--engine", "translate", folder / "x86-64", work])
        for name, (_, emulator) in TARGETS.items():
            commands: list[Command] = [[emulator, folder / name, work],
                                       [*record, path, folder / name, work]]
            for what, (plain, ours) in [("elapsed", best(commands, 3)),
                                        ("CPU", least(commands, folder, 3))]:
                report(f"{name}, {work}: {what} time over QEMU's",
                       f"{ours:.2f} s, {plain:.2f} s: {ours / plain:.2f}x", "<= 2.5x",
                       ours <= 2.5 * plain)
            count = instructions(path)
            ours, intel = best([cold(path), cold(native)], ROUNDS)
            report_scan(f"  {name}, {work}", 1e9 * ours / count, 1e9 * intel / instructions(native))


def grep_seconds(path: Path, pattern: str) -> float:
    """Its output is read, since it stops at the first match if that goes to /dev/null."""
    start = time.perf_counter()
    subprocess.check_output(["grep", "-c", pattern, path], env={**os.environ, "LC_ALL": "C"})
    return time.perf_counter() - start


def measure_tarmac(name: str, text: bytes, pattern: str, folder: Path) -> None:
    path = folder / "large.tarmac"
    with path.open("wb") as file:
        for _ in range(TARMAC_BYTES // len(text) + 1):
            file.write(text)
    times = []
    for _ in range(3):
        cache = fresh_cache()
        times.append((seconds([TRACEWALK, "info", path]), grep_seconds(path, pattern)))
    ours, theirs = least_of_each(times)
    report(f"Tarmac, {name}: 1 GB, against grep -c",
           f"{ours:.2f} s, {theirs:.2f} s: {theirs / ours:.2f}", ">= 0.1", ours <= 10 * theirs)
    share = sum(each.stat().st_size for each in cache.iterdir()) / path.stat().st_size
    report("  its index, against the file", f"{share:.3f}", "< 0.2", share < 0.2)
    again, values = best([[TRACEWALK, "info", path], [
        TRACEWALK, "replay", path, "--batch", "-ex", "goto 77%", "-ex", "info registers"]], 3)
    note("  reopening; and all registers somewhere", f"{again:.3f} s; {values:.3f} s")
    note("  memory", f"{peak_bytes(cold(path)) / MIB:.0f} MiB")
    path.unlink()


def random_tarmac(folder: Path) -> bytes:
    """Its values are random, and it is longer than a compressor looks back."""
    # The tests' helpers carry no types.
    arm, tarmac = (importlib.import_module(f"support.{name}") for name in ("arm", "tarmac"))
    home = Path.cwd()
    os.chdir(folder)
    _, steps = arm.random_run(0, 200000)
    os.chdir(home)
    return str(tarmac.text("fast", steps, tarmac.invent_accesses(random.Random(0), steps))).encode()


def measure(folder: Path, data: Path) -> None:
    measure_qemu(folder)
    measure_tarmac("random values", random_tarmac(folder), " IT ", folder)
    if not (data / "public").is_dir():
        sys.exit(f"{data} has no public/; set TW_TEST_DATA to the folder that holds it")
    for name, file, pattern in [("Fast Models", "aarch32-fastmodel", " IT "),
                                ("ES", "aarch64-es-ld-st-style", " ES ")]:
        measure_tarmac(name, (data / f"public/tarmac/calculator-{file}.tarmac").read_bytes(),
                       pattern, folder)
    measure_coresight(folder, data)
