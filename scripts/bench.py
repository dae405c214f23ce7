"""Times tracewalk and its peers on the traces in TW_TEST_DATA, in one run. Use scripts/bench."""

import argparse
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import bench_arm
import bench_checkers
import bench_connect
import bench_dumps
import bench_gpu
import bench_gpu_traces
import bench_profiles
import bench_questions
import bench_record
from measuring import (LIBIPT, MIB, MISSED, SYNC, TRACEWALK, Command, best, peak_bytes, report,
                       seconds)
from support import traces

# The least speed-up over libipt. All but the last count toward the mean.
TARGETS = {"gzip": 10, "xz": 10, "sqlite": 10, "cc1": 10, "python-start": 4}
CELL = 16 << 10
TIME_MOTIONS = "build/tests/time-motions"
# The most that each may take, as a share of one full decode.
MOTIONS = {"seek": 0.01, "backtrace": 0.01, "over": 0.01, "out": 0.01, "main": 0.01,
           "once": 0.05, "never": 0.05}


def scaling(path: Path, rounds: int) -> tuple[float, float]:
    """The gain from two jobs; and what the machine allows, from two separate runs at once."""
    one, two = open_cold(path, 1), open_cold(path, 2)
    times = [(seconds(one), seconds(two), seconds(one, copies=2)) for _ in range(rounds)]
    alone, shared, beside = (sum(each) for each in zip(*times))
    return alone / shared, 2 * alone / beside


def open_cold(path: Path, jobs: int) -> Command:
    return [TRACEWALK, "info", path, "--sysroot", path.parent, "--no-cache", "--jobs", str(jobs)]


def shorten_trace(path: Path) -> Path:
    """A copy of a perf.data with a tenth of each thread's trace: its start and its end."""
    whole = path.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    at, records = start, bytearray()
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", whole, at)
        payload = struct.unpack_from("<Q", whole, at + 8)[0] if kind == 71 else 0
        record = bytearray(whole[at:at + length])
        if payload:
            packets = whole[at + length:at + length + payload]
            head, tail = (packets.rfind(SYNC, 0, payload * share // 20) for share in (1, 19))
            # Padding keeps the end cut into the same segments, which differ much in their cost.
            record += packets[:max(head, 0)] + bytes((tail - max(head, 0)) % CELL) + packets[tail:]
            record += bytes(-len(record) % 8)
            struct.pack_into("<Q", record, 8, len(record) - length)
        records += record
        at += length + payload
    shorter = path.with_suffix(".shorter")
    shorter.write_bytes(whole[:48] + struct.pack("<Q", len(records)) + whole[56:start] + records)
    return shorter


def time_motions(paths: list[Path], rounds: int) -> list[dict[str, float]]:
    """Each from a cached index, where no code has been decoded yet. The best of the rounds."""
    found: list[dict[str, float]] = [{} for _ in paths]
    for path in paths:
        seconds([TRACEWALK, "info", "-q", path, "--sysroot", path.parent])
    for _ in range(rounds):
        for path, figures in zip(paths, found):
            words = subprocess.check_output([TIME_MOTIONS, path.parent, path], text=True).split()
            for key, value in zip(words[::2], map(float, words[1::2])):
                figures[key] = min(figures.get(key, value), value)
    return found


def measure_replay(name: str, path: Path, peer: float, rounds: int) -> None:
    whole, tenth = time_motions([path, shorten_trace(path)], max(rounds // 5, 1))
    if whole["main-share"] < 0.99 or not whole["once-count"]:
        sys.exit(f"{name}: main, or code that runs once, was not found: {whole}")
    for motion, share in MOTIONS.items():
        limit, growth = share * peer / 20, whole[motion] / max(tenth[motion], 1e-9)
        report(f"{name}: {motion}", f"{1000 * whole[motion]:.2f} ms", f"<= {1000 * limit:.1f} ms",
               whole[motion] <= limit)
        if share == 0.01:
            report(f"{name}: {motion}, against a tenth of the trace", f"{growth:.2f}x", "<= 2x",
                   growth <= 2)
    replay: Command = [TRACEWALK, "replay", *open_cold(path, 1)[2:], "--batch"]
    (ready,) = best([replay], rounds)
    report(f"{name}: ready to replay, against libipt", f"{ready:.3f} s: {peer / ready:.1f}x",
           f">= {TARGETS[name]}x", peer / ready >= TARGETS[name])
    tour = [word for share in range(100) for word in ("-ex", f"goto {share}%", "-ex", "bt")]
    report_memory(f"{name}: memory, replaying", path, peak_bytes([*replay, *tour]))


def report_memory(what: str, path: Path, peak: int) -> None:
    limit = 100 * MIB + path.stat().st_size / 20
    report(what, f"{peak / MIB:.0f} MiB", f"<= {limit / MIB:.0f} MiB", peak <= limit)


def measure_decoding(name: str, path: Path, rounds: int) -> tuple[float, float]:
    """Returns the speed-up over libipt, and that of two jobs over one."""
    cached: Command = [TRACEWALK, "info", path, "--sysroot", path.parent]
    seconds(cached)
    one, again = best([open_cold(path, 1), cached], rounds)
    gain, ceiling = scaling(path, rounds)
    (peer,) = best([[LIBIPT, "count", "perf", path.parent, path]], 2)
    report(f"{name}: one job against libipt", f"{one:.3f} s, {peer:.2f} s: {peer / one:.1f}x",
           f">= {TARGETS[name]}x", peer / one >= TARGETS[name])
    if name != "python-start":
        report(f"{name}: two jobs against one", f"{gain:.2f}x (two processes: {ceiling:.2f}x)",
               ">= 1.7x", gain >= 1.7)
        report(f"{name}: cached against first open", f"{again:.4f} s: {again / one:.3f}", "<= 0.1",
               again / one <= 0.1)
    report_memory(f"{name}: memory", path,
                  max(peak_bytes(open_cold(path, jobs)) for jobs in (1, 2)))
    if name != "python-start":
        measure_replay(name, path, peer, rounds)
    return peer / one, gain


def measure_listing(path: Path, rounds: int) -> None:
    (ours,) = best([[TRACEWALK, "list", path, "--sysroot", path.parent, "--no-cache"]], rounds)
    peer = seconds(["perf", "script", "-f", "-i", path, "--symfs", path.parent, "--itrace=i1i",
                    "-F", "ip,sym,symoff"])
    report("python-start: list against perf script", f"{ours:.3f} s, {peer:.1f} s: "
           f"{peer / ours:.1f}x", ">= 20x", peer / ours >= 20)


def repeat_trace(path: Path, times: int) -> Path:
    """A copy of a perf.data of one thread, with its last record, which is the trace, repeated."""
    whole = path.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    at = start
    while struct.unpack_from("<I", whole, at)[0] != 71:
        at += struct.unpack_from("<H", whole, at + 6)[0]
    longer = path.with_suffix(f".{times}")
    records = whole[start:at] + whole[at:start + size] * times
    longer.write_bytes(whole[:48] + struct.pack("<Q", len(records)) + whole[56:start] + records)
    return longer


def measure_growth(path: Path, rounds: int) -> None:
    short, long = best([open_cold(path, 1), open_cold(repeat_trace(path, 10), 1)], rounds)
    report("gzip: ten times the trace", f"{long:.2f} s: {long / short:.1f}x", "<= 11x",
           long / short <= 11)


def measure_traces(paths: dict[str, Path], rounds: int) -> None:
    results = [measure_decoding(name, path, rounds) for name, path in paths.items()]
    speed, gain = (statistics.geometric_mean(each) for each in zip(*results[:-1]))
    report("geometric mean against libipt", f"{speed:.1f}x", ">= 20x", speed >= 20)
    report("geometric mean of two jobs against one", f"{gain:.2f}x", ">= 1.7x", gain >= 1.7)
    measure_listing(paths["python-start"], rounds)
    measure_growth(paths["gzip"], rounds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="runs of each tracewalk command")
    parser.add_argument("--only", help="one part alone",
                        choices=("traces", "profiles", "gpu", "record", "arm", "dumps",
                                 "connect", "questions"))
    arguments = parser.parse_args()
    source = Path(os.environ.get("TW_TEST_DATA", "../shared")) / "traces"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        os.environ["PERF_BUILDID_DIR"] = f"{folder}/perf"
        if arguments.only in (None, "gpu"):
            bench_gpu.measure(Path(folder), arguments.rounds)
            bench_checkers.measure(Path(folder), arguments.rounds)
            bench_gpu_traces.measure(Path(folder), arguments.rounds)
        if arguments.only in (None, "record"):
            bench_record.measure(Path(folder))
        if arguments.only in (None, "arm"):
            bench_arm.measure(Path(folder), source.parent.resolve())
        if arguments.only in (None, "dumps"):
            bench_dumps.measure(Path(folder), arguments.rounds)
        if arguments.only in ("gpu", "record", "arm", "dumps"):
            return
        if arguments.only in (None, "profiles"):
            bench_profiles.measure_samples(Path(folder), arguments.rounds)
            bench_profiles.measure_estimates(Path(folder))
        if not source.is_dir():
            sys.exit(f"{source} is not there; set TW_TEST_DATA to the folder that holds traces/")
        paths = {name: traces.unpack(source, name, Path(folder)) for name in TARGETS}
        if arguments.only in (None, "profiles"):
            for name in list(TARGETS)[:-1]:
                bench_profiles.measure_counts(name, paths[name], arguments.rounds)
        for part, measure in (("connect", bench_connect.measure),
                              ("questions", bench_questions.measure)):
            if arguments.only in (None, part):
                measure(paths, [repeat_trace(paths["gzip"], each) for each in (10, 30)],
                        max(arguments.rounds // 3, 1))
        if arguments.only in (None, "traces"):
            measure_traces(paths, arguments.rounds)


if __name__ == "__main__":
    main()
    sys.exit(f"missed: {'; '.join(MISSED)}" if MISSED else 0)
