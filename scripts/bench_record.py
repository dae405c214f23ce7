"""The part of the benchmark that is about recording."""

import json
import statistics
import struct
import subprocess
from pathlib import Path

from measuring import TRACEWALK, Command, cost, note, report

ROUNDS = 3
LOOP = """
def loop(count):
    table = {}
    for i in range(count):
        table[i % 1000] = table.get(i % 977, 0) + i * i % 7
loop(COUNT)"""
QUERIES = """
create table t(a integer primary key, b text, c integer);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1200000)
    insert into t select i, printf('%x', i * 2654435761 % 1000003), i * 7919 % 10007 from n;
create index by_b on t(b);
select count(*), sum(c) from t where b like '%a%';
select c % 10, count(*) from t group by 1;"""


def least(commands: list[Command], folder: Path, rounds: int) -> list[float]:
    times = [[cost(each, folder)[0] for each in commands] for _ in range(rounds)]
    return [min(row[i] for row in times) for i in range(len(commands))]


def python_loop(count: int) -> Command:
    return ["/usr/bin/python3", "-c", LOOP.replace("COUNT", str(count))]


def programs(folder: Path) -> dict[str, Command]:
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    (folder / "large").write_bytes(Path(cc1).read_bytes()[:30_000_000])
    (folder / "small").write_bytes(Path(cc1).read_bytes()[:8_000_000])
    subprocess.run(["gcc", "-E", "-D_GNU_SOURCE", "-Iinclude", "-Isrc", "src/gpu/vector.c", "-o",
                    folder / "vector.i"], check=True)
    return {"gzip": ["gzip", "-c", "large"], "python": python_loop(12_000_000),
            "sqlite3": ["sqlite3", ":memory:", QUERIES],
            "cc1": [cc1, "-quiet", "-O2", "-fpreprocessed", "vector.i", "-o", "/dev/null"],
            "xz -T2": ["xz", "-T2", "--block-size=2MiB", "-c", "small"]}


def flow_bytes(path: Path) -> int:
    data, start, total = path.read_bytes(), 16, 0
    while data.startswith(b"TWCH", start):
        size = 36 + struct.unpack_from("<I", data, start + 24)[0]
        total += size * (data[start + 4] == 3)
        start += size
    return total


def measure(folder: Path) -> None:
    record: Command = [Path(TRACEWALK).resolve(), "record", "--engine", "translate", "-o", "run.tw"]
    ratios, stored, instructions = [], 0, 0
    for name, command in programs(folder).items():
        native, ours = least([command, record + command], folder, ROUNDS)
        found = json.loads(subprocess.check_output([TRACEWALK, "info", "--json", "--strict",
                                                    folder / "run.tw"]))
        size = flow_bytes(folder / "run.tw")
        stored, instructions = stored + size, instructions + found["instructions"]
        ratios.append(ours / native)
        report(f"{name}: CPU time over native", f"{ours:.2f} s, {native:.2f} s: {ratios[-1]:.1f}x",
               "<= 10x", ratios[-1] <= 10)
        note("  instructions, and bytes of flow for each",
             f"{found['instructions'] / 1e9:.1f} G, {size / found['instructions']:.4f}")
        slow = cost(["valgrind", "-q", "--tool=callgrind", *command], folder)[0]
        report("  against callgrind", f"{slow:.0f} s: {slow / ours:.1f}x", ">= 5x",
               slow >= 5 * ours)
    mean = statistics.geometric_mean(ratios)
    report("geometric mean over native", f"{mean:.2f}x", "<= 5x", mean <= 5)
    report("bytes of flow for an instruction", f"{stored / instructions:.4f}", "<= 0.02",
           stored <= 0.02 * instructions)
    ours, slow = least([[*record, "true"], ["valgrind", "-q", "--tool=none", "true"]], folder, 10)
    report("true, against valgrind --tool=none", f"{ours:.2f} s, {slow:.2f} s", "less", ours < slow)
    short, long = (cost(record + python_loop(n), folder)[1] for n in (3 * 10**6, 3 * 10**7))
    report("memory for a run ten times as long", f"{short:.0f} and {long:.0f} MiB", "flat",
           long < 1.1 * short)
