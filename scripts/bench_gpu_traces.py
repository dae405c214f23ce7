"""The part of the benchmark that is about walking a GPU capture."""

import random
import subprocess
from pathlib import Path

from bench_gpu import RUNNER
from measuring import MIB, TRACEWALK, Command, best, note, report, seconds

ITEMS = 1 << 20
# Each work-item makes ROUNDS dependent steps, and writes a word of its own.
KERNEL = """kernel void walk(global uint *out, global uint *in) {
    uint id = get_global_id(0), value = in[id];
    for (uint round = 0; round < ROUNDS; round++)
        value = value * 1664525 + (value >> 13 ^ in[(id + round) & 1023]);
    out[id] = value;
}"""


def capture(folder: Path, rounds: int) -> Path:
    path = folder / f"walk-{rounds}.tw"
    subprocess.run([Path(TRACEWALK).resolve(), "gpu", "run", "-q", "-g", "-o", path, RUNNER,
                    "walk.cl", f"-DROUNDS={rounds}", "random", str(ITEMS), "256", "walk"],
                   cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return path


def measure(folder: Path, rounds: int) -> None:
    (folder / "walk.cl").write_text(KERNEL)
    (folder / "random").write_bytes(random.Random(1).randbytes(4 * ITEMS - 4))
    short, long = capture(folder, 10), capture(folder, 1000)
    sizes = [path.stat().st_size / MIB for path in (short, long)]
    report("capture of 4 MiB in, at 10 and 1000 rounds", f"{sizes[0]:.2f} and {sizes[1]:.2f} MiB",
           "flat", sizes[1] < 1.05 * sizes[0])
    note("indexing a million work-items", f"{seconds([TRACEWALK, 'info', long]):.2f} s")

    def session(*commands: str) -> Command:
        return [TRACEWALK, "replay", long, "--work-item", "777777", "--batch",
                *(word for command in commands for word in ("-ex", command))]

    running, opening, writer, origin = best([
        [TRACEWALK, "gpu", "replay", "-q", long], session("goto 50%", "info registers"),
        [TRACEWALK, "find", long, "--write", "out[777777]"],
        session("goto end", "origin out[777777]")], rounds)
    report("opening one thread, against running the launch",
           f"{1000 * opening:.1f} ms, {running:.2f} s: 1/{running / opening:.0f}", "<= 1/100",
           100 * opening <= running)
    running, opening = best([[TRACEWALK, "gpu", "replay", "-q", short],
                             [short if word == long else word for word in session("goto 50%")]],
                            rounds + 1)
    note("the same at 10 rounds", f"{1000 * opening:.1f} ms, {running:.2f} s: "
                                  f"1/{running / opening:.0f}")
    note("find --write, origin", f"{1000 * writer:.1f} ms, {1000 * origin:.1f} ms")
