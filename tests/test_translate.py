"""The translator. Its oracles are the program's native run, the step engine, libipt and perf."""

import os
import pathlib
import platform
import random
import re
import sys
import time

import pytest
from support import scramble, tools

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")
REAL_HOME = os.path.expanduser("~")
ANY_STATUS = set(range(-64, 256))


def fixed(*words, **options):
    """Runs a command without address randomisation."""
    if tools.call("setarch", "-R", "true", status=ANY_STATUS).returncode:
        pytest.skip("address randomisation cannot be turned off")
    return tools.call("setarch", "-R", *words, **{"status": ANY_STATUS, **options})


def record(*words, engine="translate", **options):
    """The program's output and status must be the native ones. Gives its recording."""
    native = fixed(*words, **options)
    done = fixed(tools.TRACEWALK, "record", "--engine", engine, "-o", f"{engine}.tw", "--", *words,
                 **options)
    status = native.returncode if native.returncode >= 0 else 128 - native.returncode
    assert (done.stdout, done.returncode) == (native.stdout, status), done.err
    found = tools.info(f"{engine}.tw", "--strict")
    assert f"recorded {found['instructions']} instructions" in done.err
    assert "warning" not in done.err
    return f"{engine}.tw"


def story(path):
    """Each thread's instructions, system calls and signals."""
    return [(each["thread"], each.get("text") or each["name"], each["addr"])
            for each in tools.records(path, "--events")
            if each["type"] == "insn" or each["kind"] in ("syscall", "signal")]


def check_against_stepping(*words):
    translated = record(*words)
    assert story(translated) == story(record(*words, engine="step"))
    tools.run("export", translated, "-o", "run.data")
    ran = tools.addresses(translated, "--thread", 1)
    assert tools.perf("run.data")[tools.info(translated)["threads"][0]["tid"]] == ran
    return ran


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    return tools.compile_program("hazards.c", tmp_path_factory.mktemp("hazards") / "hazards", "-O1",
                                 "-static-pie", "-pthread")


@pytest.mark.parametrize("what", ["signals", "crash", "mark"])
def test_behaviours_are_as_when_stepped(behaviours, what):
    check_against_stepping(behaviours, what)


@pytest.mark.parametrize("what", ["faults", "segments", "changes", "children"])
def test_hazards_are_as_when_stepped(hazards, what):
    check_against_stepping(hazards, what)


def test_a_dynamic_program_is_as_when_stepped():
    ran = check_against_stepping(tools.compile_program("lines.c", "lines", "-O2"))
    assert tools.libipt("addresses", "perf", "", "run.data") == ran


@pytest.mark.parametrize("what", ["masks", "restarts", "crowd", "reuse"])
def test_hazards_are_as_when_native(hazards, what):
    record(hazards, what, status=0)


def test_the_translators_memory_is_refused_and_that_is_said(hazards):
    done = tools.run("record", hazards, "intrusion")
    assert done.out == "Cannot allocate memory\n" and "--engine step would allow it" in done.err


def storm(seed):
    has_avx2 = {"avx2", "bmi2"} <= set(pathlib.Path("/proc/cpuinfo").read_text().split())
    code = tools.write("scramble.s", scramble.source(random.Random(seed), has_avx2))
    return tools.compile_program("storm.c", "storm", code, "-O1", "-pthread",
                                 "-static" if seed % 2 else "-static-pie")


def scrambled(path, thread):
    """What a thread ran of the random code, by its addresses in the program."""
    at = tools.symbols("storm")
    base = tools.addresses(path, 1, "--thread", 1)[0] - at["_start"]
    return [address - base for address in tools.addresses(path, "--thread", thread)
            if at["scramble"] <= address - base < at["scramble_end"]]


@pytest.mark.parametrize("seed", range(4))
def test_random_code_is_as_when_stepped(seed):
    program = storm(seed)
    for engine in "step", "translate":
        record(program, 1, 2, 0, engine=engine)
    assert scrambled("translate.tw", 2) == scrambled("step.tw", 2) != []


def executed(path):
    """By label of the random code."""
    rows = tools.records(path, "--self", command="profile", kinds=("procedure",))
    return {row["sym"]: row["counts"] for row in rows if re.match(r"[fl]\d", row["sym"] or "")}


@pytest.mark.parametrize("seed", range(4, 8))
def test_signals_against_threads_change_nothing(seed, monkeypatch):
    """Half of the runs have a cache so small that it is often cleared."""
    program = storm(seed)
    rounds = 3 * 10 ** 8 // len(scrambled(record(program, 1, 20, 0), 2))
    calm = executed(record(program, 3, rounds, 0))
    if seed % 4 > 1:
        monkeypatch.setenv("TRACEWALK_CACHE_KIB", "128")
    done = fixed(tools.TRACEWALK, "record", "-o", "stormy.tw", program, 3, rounds, 1, status=0)
    assert done.out == fixed(program, 3, rounds, 0).out and int(done.err.split()[0]) > 50
    assert executed("stormy.tw") == calm != {} and not tools.info("stormy.tw")["gaps"]


def test_times_order_threads_and_measure_a_sleep():
    start = time.monotonic_ns()
    tools.run("record", "-o", "run.tw", "sh", "-c", "sleep 0.3; exec cat /absent", status=1)
    elapsed = time.monotonic_ns() - start
    events = [each for each in tools.records("run.tw", "--events", "--timestamps", kinds=("event",))
              if each["kind"] in ("syscall", "sysret", "signal")]
    names = [each["name"] for each in events]
    sleep = names.index("clock_nanosleep")
    assert 0.3e9 <= events[sleep + 1]["time_ns"] - events[sleep]["time_ns"] < 2 * elapsed
    assert events[sleep + 1]["time_ns"] < events[names.index("SIGCHLD")]["time_ns"]
    assert "ENOENT" in names and names[-1] == "exit_group"
    assert re.fullmatch(r"times .* at most \d+ instructions apart, and include the cost .*",
                        tools.info("run.tw")["timing_advice"])


PROGRAMS = {
    "coreutils": ["sh", "-c", "seq 3000 | sort -r | uniq | sha256sum; ls -l /usr/bin/true; false"],
    "view": ["bash", "-c", "readlink /proc/$$/exe; ls /proc/self/fd; env | grep -v '^_='; "
                           "grep 'Sig[BIC]' /proc/self/status"],
    "bash": ["bash", "-c", 'trap "echo trapped" USR1; kill -USR1 $$; for i in 1 2; do (echo $i) | '
                           "tr 1 x & wait; done; yes | head -2; echo $(exit 3) $?"],
    "script": ["./script", "word"],
    "gzip": ["gzip", "-nc", "/bin/bash"],
    "xz": ["xz", "-T2", "--block-size=200K", "-c", "/bin/bash"],
    "sqlite3": ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 "
                                       "from n where i < 20000) select sum(i * i) from n"],
    "git": ["sh", "-c", "rm -rf .git; git init -q . 2>&-; git add main.c; git write-tree"],
    "make": ["make", "-sB"],
    "python3": [sys.executable, "-c", """if True:
        import concurrent.futures as f, subprocess
        print(list(f.ThreadPoolExecutor(3).map(
            lambda n: subprocess.check_output(["echo", str(sum(range(n)))]), [9, 99999, 7])))"""],
    "perl": ["perl", "-e", '$SIG{ALRM} = sub { die "late\\n" }; '
                           'eval { alarm 1; 1 while 1 }; print $@'],
    "node": ["node", "-e", "let s = 0; const f = x => (x * 7 + 1) % 13; "
                           "for (let i = 0; i < 3e6; i++) s += f(i) + /a+b/.test('aab'); "
                           "console.log(s)"],
    "g++": ["./exceptions"],
    "rustc": ["./rust"],
    "go": ["./go"]}
SOURCES = {
    "script": '#!/bin/sh -e\necho "$0 $1"\n',
    "main.c": '#include <stdio.h>\nint main(void) { return puts("made") < 0; }\n',
    "Makefile": "all: ; gcc -O1 main.c -o made && ./made\n",
    "rust.rs": """fn main() {
        let all: Vec<_> = (0..3u64).map(|n| std::thread::spawn(move || 6 / n)).collect();
        for each in all { println!("{:?}", each.join().ok()); } }""",
    "go.go": """package main
        import ("fmt"; "runtime")
        func main() {
            sums := make(chan int)
            for i := 0; i < 4; i++ { go func() {
                sum := 0
                for n := 0; n < 30000000; n++ { sum += n % 7 }
                runtime.GC()
                sums <- sum }() }
            fmt.Println(<-sums + <-sums + <-sums + <-sums)
            defer func() { fmt.Println(recover()) }()
            var nowhere *int
            fmt.Println(*nowhere)
        }"""}


@pytest.mark.parametrize("name", PROGRAMS)
def test_real_programs_run_as_they_do_natively(name):
    if name not in ("coreutils", "view", "script"):
        tools.need(name)
    for path, text in SOURCES.items():
        tools.write(path, text).chmod(0o755)
    if name == "g++":
        tools.compile_program("exceptions.cc", "exceptions")
    if name == "go":
        tools.call("go", "build", "-o", "go", "go.go")
    if name == "rustc":
        tools.call("rustc", "rust.rs", env={**os.environ, "HOME": REAL_HOME})
    assert fixed(*PROGRAMS[name]).stdout or name == "g++"
    record(*PROGRAMS[name])
