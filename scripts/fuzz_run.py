"""Runs fuzz targets in turn, and adds what each run had to FOLDER/ledger.txt.

Usage: fuzz_run.py PROGRAM FOLDER SECONDS TARGET...
"""

import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
# An input that takes longer or needs more is a fault.
BOUNDS = ["-timeout=20", "-rss_limit_mb=3072", "-malloc_limit_mb=1536"]


def processor_seconds(pid: int) -> float:
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    # Its own time, and that of the children that it has waited for.
    ticks: int = sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def await_end(pid: int, seconds: float) -> float:
    """Gives the processor time that it had. libFuzzer's own limit is by the wall clock."""
    while True:
        ended, _, usage = os.wait4(pid, os.WNOHANG)
        if ended:
            return float(usage.ru_utime + usage.ru_stime)
        if processor_seconds(pid) >= seconds:
            os.kill(pid, signal.SIGUSR1)
        time.sleep(0.3)


def last(pattern: str, log: str) -> str:
    return str((["0"] + re.findall(pattern, log, re.MULTILINE))[-1])


def run(program: str, folder: pathlib.Path, seconds: float, target: str) -> bool:
    """Whether it found nothing."""
    corpus, faults = folder / "corpus" / target, folder / "faults"
    for each in (corpus, faults):
        each.mkdir(parents=True, exist_ok=True)
    starts = [folder / "seeds" / target, ROOT / "tests" / "fuzz" / "inputs" / target]
    log_path = folder / f"{target}.log"
    with tempfile.TemporaryDirectory() as scratch, log_path.open("w") as file:
        process = subprocess.Popen(
            [program, *BOUNDS, "-print_final_stats=1", "-print_funcs=0",
             f"-artifact_prefix={faults}/{target}-", corpus,
             *(each for each in starts if each.exists())],
            stdin=subprocess.DEVNULL, stdout=file, stderr=file,
            env={**os.environ, "TW_FUZZ_TARGET": target, "TMPDIR": scratch,
                 "TW_FUZZ_TRACES": str(folder / "seeds" / "traces"),
                 "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
                 "UBSAN_OPTIONS": "print_stacktrace=1",
                 "LSAN_OPTIONS": f"suppressions={ROOT}/tests/leaks.supp:print_suppressions=0"})
        used = await_end(process.pid, seconds)
    log = log_path.read_text(errors="replace")
    is_clean = "exiting as requested" in log
    runs, edges = last(r"executed_units: (\d+)", log), last(r"^#\d+.* cov: (\d+)", log)
    line = (f"{target:10} {used:7.1f} s {runs:>9} runs {edges:>6} edges  " +
            ("clean" if is_clean else "FAULT " + last(r"^SUMMARY: (.*)", log)))
    with (folder / "ledger.txt").open("a") as ledger:
        print(line, file=ledger)
    print(line if is_clean else f"{line}\n  see {log_path}", flush=True)
    return is_clean


def main(program: str, folder: str, seconds: str, *targets: str) -> int:
    outcomes = [run(program, pathlib.Path(folder).resolve(), float(seconds), target)
                for target in targets]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
