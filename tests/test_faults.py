"""Full disks, caches that cannot be used, kills, and files that change while they are open."""

import json
import os
import pathlib
import resource
import signal
import subprocess

import pytest

from support import tools

CACHE = pathlib.Path("home/.cache/tracewalk")
WRITERS = [["list", "-o", "out"], ["pack", "-o", "out.tw"], ["export", "-o", "out.pftrace"],
           ["export", "-o", "out.data"], ["export", "-o", "out.pprof"],
           ["profile", "-o", "out.pprof"], ["annotate", "--html", "out.html"]]


def start(*words, **options):
    return subprocess.Popen([str(word) for word in (tools.TRACEWALK, *words)], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            **options)


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def leftovers():
    return [str(path) for path in pathlib.Path().rglob("*.part-*")]


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[0] + words[2][3:])
def test_a_full_disk_keeps_the_old_file(lines, words):
    old = tools.write(words[2], "old")
    assert words[2] in tools.run(*words, lines.path, status=3, preexec_fn=room_for(300)).err
    assert old.read_text() == "old" and not leftovers()
    tools.run(*words, lines.path)
    assert old.stat().st_size > 300


def test_a_full_disk_under_the_cache(sample):
    run = sample(count=100000)
    assert tools.addresses(*run.words, preexec_fn=room_for(60)) == run.history
    assert not list(CACHE.glob("*"))


@pytest.mark.parametrize("state", ["no home", "read-only", "a file", "a dangling link"])
def test_a_cache_that_cannot_be_used(sample, state, monkeypatch):
    run = sample()
    CACHE.parent.mkdir(parents=True)
    if state == "no home":
        monkeypatch.delenv("HOME")
    elif state == "read-only":
        # Even root can make nothing there.
        monkeypatch.setenv("XDG_CACHE_HOME", "/proc/sys")
    elif state == "a file":
        CACHE.write_text("mine")
    else:
        CACHE.symlink_to("absent/folder")
    for _ in range(2):
        done = tools.run("list", "--addresses", *run.words)
        assert [int(word, 16) for word in done.out.split()] == run.history and not done.err
    assert state != "a file" or CACHE.read_text() == "mine"


def test_processes_index_one_trace_at_once(endless):
    expected = tools.info(*endless, "--no-cache")
    for _ in range(3):
        racers = [start("info", "--json", *endless) for _ in range(4)]
        assert [json.loads(each.communicate(timeout=120)[0]) for each in racers] == [expected] * 4
        entry, = CACHE.glob("*")
        inode = entry.stat().st_ino
        assert tools.info(*endless) == expected and entry.stat().st_ino == inode
        entry.unlink()


@pytest.mark.parametrize("words", WRITERS[:2], ids=lambda words: words[0])
def test_a_kill_during_a_write(endless, words):
    old = tools.write(words[2], "old")
    with start(*words, *endless) as process:
        tools.wait_for(lambda: any(os.path.getsize(path) for path in leftovers()
                                   if path.startswith("out")))
        process.kill()
    assert process.returncode == -signal.SIGKILL and old.read_text() == "old"


@pytest.mark.parametrize("words", WRITERS[:3], ids=lambda words: words[0])
def test_an_interrupt_during_a_write(endless, words):
    old = tools.write(words[2], "old")
    with start(*words, *endless) as process:
        tools.wait_for(lambda: list(pathlib.Path().glob("out*.part-*")))
        process.send_signal(signal.SIGINT)
    assert process.returncode in (130, -signal.SIGINT)
    assert old.read_text() == "old" and leftovers() == []


def ask(process, command):
    print(f"{command}\nposition", file=process.stdin, flush=True)
    return process.stdout.readline()


@pytest.mark.parametrize("change", ["emptied", "halved", "a byte shorter", "rewritten"])
@pytest.mark.parametrize("victim", ["trace.pt", "code.bin"])
def test_a_file_changes_while_it_is_open(sample, victim, change):
    run = sample(count=400000)
    data = pathlib.Path(victim).read_bytes()
    with start("replay", *run.words) as process:
        assert ask(process, "") == "t1:1\n"
        pathlib.Path(victim).write_bytes({
            "emptied": b"", "halved": data[:len(data) // 2], "rewritten": data[::-1],
            "a byte shorter": data.rstrip(b"\0")[:-1]}[change])
        out, err = process.communicate("goto 90%\ndecode -100\nbacktrace\n", timeout=60)
    assert process.returncode >= 0 and out == ""
    assert f"{victim} was cut short or rewritten" in err


@pytest.mark.parametrize("change", ["emptied", "halved", "rewritten"])
def test_a_debug_file_changes_while_it_is_open(change):
    program = tools.record_program("lines.c", "-O0", "-static-pie")
    tools.call("objcopy", "--only-keep-debug", program, "app.debug")
    tools.call("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program)
    tools.run("record", "-q", "-o", "run.tw", "--", program)
    debug = pathlib.Path("app.debug")
    data = debug.read_bytes()
    with start("replay", "run.tw", "--from", "main", "--json") as process:
        print("backtrace", file=process.stdin, flush=True)
        assert any("lines.c" in line for line in process.stdout)
        debug.write_bytes({"emptied": b"", "halved": data[:len(data) // 2],
                           "rewritten": data[::-1]}[change])
        out, err = process.communicate("break factorial\ncontinue\ndecode -s -30\n", timeout=60)
    assert process.returncode >= 0 and "factorial" not in out
    assert "was cut short or rewritten" in out + err


def test_a_trace_that_is_replaced_or_grows_stays_as_it_was(sample):
    run = sample(count=100000)
    with start("replay", *run.words) as process:
        assert ask(process, "") == "t1:1\n"
        with open("trace.pt", "ab") as file:
            file.write(run.trace)
        os.replace(tools.write("other", "other"), "trace.pt")
        out, err = process.communicate("decode --addresses -50\n", timeout=60)
    assert [int(word, 16) for word in out.split()] == run.history[-50:] and not err


@pytest.mark.parametrize("words", [["list", "--addresses"], ["pack", "-o", "out.tw"]],
                         ids=lambda words: words[0])
def test_a_trace_is_cut_during_a_command(endless, words):
    """Its loop has three addresses, and nothing else may be printed."""
    old = tools.write("out.tw", "old")
    with start(*words, *endless) as process:
        first = process.stdout.readline() if words[0] == "list" else ""
        tools.wait_for(lambda: first or leftovers())
        os.truncate("endless.pt", 5000)
        shown, err = (first + process.stdout.read()).split(), process.stderr.read()
    assert process.returncode == 3 and "open it again" in err
    assert shown == (["1000", "1001", "1003"] * len(shown))[:len(shown)]
    assert old.read_text() == "old" and not leftovers()
