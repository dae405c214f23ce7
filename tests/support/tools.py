"""Running tracewalk and its peers."""

import contextlib
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess
import time

import pytest

TESTS = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("TW_BUILD", TESTS.parent / "build")).resolve()
TRACEWALK = BUILD / "tracewalk"
DATA = (TESTS.parent / os.environ.get("TW_TEST_DATA", "../shared")).resolve()


def call(*words, status=0, timeout=300, **options):
    """Runs a command and checks its status, which may be a set of those allowed."""
    done = subprocess.run([str(word) for word in words], capture_output=True, timeout=timeout,
                          **options)
    done.out, done.err = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    assert done.returncode in (status if isinstance(status, set) else {status}), done.err
    return done


def run(*words, **options):
    return call(TRACEWALK, *words, **options)


def info(*words, **options):
    return json.loads(run("info", "--json", *words, **options).stdout)


def all_records(command, *words, status=0):
    done = run(command, "--json", *words, status=status)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert found[0]["schema"] == 1 and found[-1]["type"] == "summary"
    return found


def records(*words, command="list", kinds=("insn", "gap", "event", "line", "packet")):
    return [record for record in all_records(command, *words) if record["type"] in kinds]


def history(*words):
    """Addresses, with the reason of each gap and the kind of each event among them."""
    return [int(record["addr"], 16) if record["type"] == "insn" else
            record.get("reason") or record["kind"] for record in records(*words)]


def addresses(*words, **options):
    return [int(line, 16) for line in run("list", "--addresses", *words, **options).out.split()]


def write(name, data):
    path = pathlib.Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@contextlib.contextmanager
def working_in(folder):
    """For a fixture that outlives a test, and so has no folder or cache of a test's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield folder


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_work(pid, seconds):
    """Until the process has had that much more processor time, however busy the machine is."""
    def used():
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) / os.sysconf("SC_CLK_TCK")

    start = used()
    wait_for(lambda: used() >= start + seconds)


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def need_x86():
    if platform.machine() != "x86_64":
        pytest.skip("recording needs x86-64")


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in TW_TEST_DATA")
    return DATA / name


def libipt(*words):
    peer = BUILD / "tests" / "peer-libipt"
    if not peer.exists():
        pytest.skip("libipt is not installed")
    lines = call(peer, *words).out.splitlines()
    return [int(line, 16) if re.fullmatch("[0-9a-f]+", line) else line for line in lines]


def perf(path, *words):
    """The addresses that perf decodes, by tid. It must report no error."""
    need("perf")
    found = {}
    done = call("perf", "script", "-f", "-i", path, "--itrace=i1ie", "-F", "tid,ip", *words)
    for line in done.out.splitlines():
        tid, address = line.split()
        found.setdefault(int(tid), []).append(int(address, 16))
    return found


def compile_program(source, name, *flags):
    compiler = "g++" if str(source).endswith(".cc") else "gcc"
    need(compiler)
    call(compiler, "-g", TESTS / "programs" / source, "-o", name, *flags)
    return pathlib.Path(name).resolve()


def record_program(source, *flags, as_under_gdb=False):
    """Leaves the recording in run.tw."""
    need_x86()
    fixed = ["setarch", "-R"] * as_under_gdb
    if fixed and subprocess.run([*fixed, "true"], capture_output=True).returncode:
        pytest.skip("address randomisation cannot be turned off")
    program = compile_program(source, "program", *flags)
    call(*fixed, TRACEWALK, "record", "-q", "-o", "run.tw", "--", program)
    return program


def symbols(path):
    lines = [line.split() for line in call("nm", path).out.splitlines()]
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


def assemble(source, name="code", base=0x1000):
    """Raw code from Intel syntax. Returns its --image value, and its labels."""
    write(f"{name}.s", f".intel_syntax noprefix\n{source}\n")
    call("as", f"{name}.s", "-o", f"{name}.o")
    call("ld", f"-Ttext={base:#x}", f"--entry={base:#x}", f"{name}.o", "-o", f"{name}.elf")
    call("objcopy", "-O", "binary", "-j", ".text", f"{name}.elf", f"{name}.bin")
    return f"{name}.bin@{base:#x}", symbols(f"{name}.elf")


def replay(words, *commands, **options):
    """Runs commands of the prompt on the trace that `words` open."""
    write("commands", "\n".join(commands) + "\n")
    return run("replay", *words, "--batch", "-x", "commands", **options)


def replay_records(words, *commands, **options):
    done = replay([*words, "--json"], *commands, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def positions(words, *commands):
    """Where each command leaves the cursor, within its thread."""
    done = replay(words, *(f"{command}\nposition" for command in commands))
    return [int(found) for found in re.findall(r"^t\d+:(\d+)$", done.out, re.MULTILINE)]


def total(*words, event):
    """Of one event in a profile."""
    return next(each["weight"] for each in records(*words, command="profile", kinds=("event",))
                if each["name"] == event)


def peer(pattern):
    """A file that scripts/test has installed from elsewhere than Debian."""
    need("node")
    found = sorted((TESTS.parent / "build" / "peers").glob(pattern))
    if not found:
        pytest.skip(f"build/peers has no {pattern}; see install_peers in scripts/common.sh")
    return found[0]


def browse(page, *words):
    """The page's elements, once its scripts have run."""
    need("chromium")
    # Chromium does not start as root with its sandbox.
    done = call("chromium", "--headless", "--disable-gpu", "--no-first-run",
                "--disable-background-networking", "--disable-component-update",
                f"--user-data-dir={page.parent}/browser", *["--no-sandbox"] * (os.geteuid() == 0),
                *words, "--dump-dom", page.as_uri(), status=set(range(-64, 256)))
    if done.returncode and re.search("No usable sandbox|Failed to move to new namespace", done.err):
        pytest.skip("Chromium's sandbox cannot start here")
    assert done.returncode == 0, done.err
    return done.out
