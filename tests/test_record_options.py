"""Bounding a recording, attaching, failures, the hardware engine against a stand-in, and doctor."""

import json
import os
import pathlib
import platform
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support import pt, tools
from support.perfdata import PerfData

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")
PHASES = """#include <stdio.h>
    #include <stdlib.h>
    #include <pthread.h>
    #include <unistd.h>
    volatile unsigned long state = 1;
    void tick(void) { state = state * 6364136223846793005 + 1; if (state >> 63) state ^= 4; }
    void begin(void) {}
    void finish(void) {}
    void ticks(long n) { while (n--) tick(); }
    void *idle(void *none) { for (;;) usleep(1000); }
    int main(int argc, char **argv) {
        pthread_t id;
        if (argc > 2) pthread_create(&id, NULL, idle, NULL);
        finish(); ticks(3); begin(); ticks(5); finish(); ticks(atol(argv[1]));
        printf("%lu\\n", state);
        return 7;
    }"""


@pytest.fixture
def phases():
    return tools.compile_program(tools.write("phases.c", PHASES), "phases", "-static", "-pthread")


def visits(name):
    return tools.addresses("trace.tw").count(tools.symbols("phases")[name])


@pytest.mark.parametrize("engine", ["translate", "step"])
@pytest.mark.parametrize("words, ticks", [
    (["--start-at", "begin", "--stop-at", "finish"], 5), (["--stop-at", "begin"], 3),
    (["--start-at", "begin"], 5 + 9), (["--start-at", "finish", "--stop-at", "finish"], 8)])
def test_bounds(phases, engine, words, ticks):
    done = tools.run("record", "--engine", engine, *words, phases, 9, "threads", status=7)
    assert done.out == tools.call(phases, 9, status=7).out and visits("tick") == ticks
    if words[0] == "--start-at":
        assert tools.records("trace.tw", "--strict", "--thread", 1, 1)[0]["sym"] == words[1]


def test_bounds_in_a_library_and_bounds_that_are_never_met(phases):
    tools.run("record", "--start-at", "getopt_long", "--stop-at", "exit", "ls", "/")
    assert re.search("getopt_long", tools.records("trace.tw", 1)[0]["sym"])
    before = pathlib.Path("trace.tw").read_bytes()
    assert "is no function" in tools.run("record", "--start-at", "nil", phases, 1, status=125).err
    assert "never entered" in tools.run("record", "--start-at", "idle", phases, 1, status=125).err
    assert pathlib.Path("trace.tw").read_bytes() == before
    assert "--stop-at names no" in tools.run("record", "--stop-at", "nil", phases, 1, status=7).err


def test_a_bound_that_is_not_the_next_costs_no_stop(phases):
    """Stopping at each of these calls would take a quarter of an hour."""
    for words in ["--start-at", "tick", "--stop-at", "printf"], ["--start-at", "printf",
                                                                 "--stop-at", "tick"]:
        tools.run("record", *words, phases, 3 * 10 ** 7, status=7)
    assert visits("printf") == 1


def test_letting_go_interrupts_no_call():
    source = tools.write("waits.c", """#include <pthread.h>
        #include <sys/epoll.h>
        #include <unistd.h>
        void *finish(void *none) { return none; }
        void *later(void *none) { usleep(200000); return finish(none); }
        int main(void) {
            pthread_create(&(pthread_t){ 0 }, 0, later, 0);
            return epoll_wait(epoll_create(1), &(struct epoll_event){ 0 }, 1, 700);
        }""")
    program = tools.compile_program(source, "waits", "-static", "-pthread")
    for engine in "translate", "step":
        tools.run("record", "--engine", engine, "--stop-at", "finish", program)


def test_busy_threads_keep_no_other_waiting():
    """Each of the 100 calls stops its thread, and lets the others have about a buffer of turns."""
    source = tools.write("busy.c", """#include <pthread.h>
        #include <sys/mman.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void turn(void) {}
        void *spin(void *none) { for (long i = 0; i < 200000000; i++) turn(); _exit(1); }
        int main(void) {
            pthread_t id;
            int status;
            if (fork()) return wait(&status), WEXITSTATUS(status);
            for (int i = 0; i < 4; i++) pthread_create(&id, 0, spin, 0);
            for (int i = 0; i < 100; i++) munmap(0, 0);
            _exit(7);
        }""")
    program = tools.compile_program(source, "busy", "-static", "-pthread")
    tools.run("record", "--engine", "translate", program, status=7)


def test_last_keeps_the_end(phases):
    tools.run("record", "-o", "whole.tw", phases, 3000000, status=7)
    tools.run("record", "--last", "100K", phases, 3000000, status=7)
    found = tools.info("trace.tw")
    assert 100 << 10 <= found["trace_bytes"] < 160 << 10 and found["gaps"] == 1
    count = -found["instructions"]
    assert tools.addresses("trace.tw", count) == tools.addresses("whole.tw", count)
    for size in "0", "5X", "1.5M", "99999999999999G":
        assert "--last takes" in tools.run("record", "--last", size, "true", status=125).err


@pytest.mark.parametrize("flags, names", [
    ([], ["cat", "ls"]), (["--no-children"], ["cat"]), (["--no-exec"], ["sh", "sh"])])
def test_following(flags, names):
    done = tools.run("record", *flags, "sh", "-c", "ls -d /; exec cat /absent", status=1)
    found = tools.info("trace.tw", "--strict")
    ran = {os.path.basename(image["name"]) for image in found["images"]}
    assert done.out == "/\n" and len(found["threads"]) == len(names)
    assert ran & {"cat", "ls"} == set(names) - {"sh"}


def has_flow():
    return any(b"TWCH\x03" in path.read_bytes() for path in pathlib.Path().glob("trace.tw*"))


def test_attaching_leaves_the_process_running(phases):
    with subprocess.Popen([phases, str(10 ** 13), "threads"]) as program:
        try:
            tools.wait_for_work(program.pid, 0.03)
            with subprocess.Popen([tools.TRACEWALK, "record", "-p", str(program.pid)],
                                  stderr=subprocess.PIPE) as recorder:
                tools.wait_for(lambda: has_flow() or recorder.poll())
                if recorder.poll() and b"not permitted" in recorder.stderr.read():
                    pytest.skip("attaching is not allowed here")
                recorder.send_signal(signal.SIGINT)
                assert recorder.wait(60) == 0
            assert visits("tick") > 10 and len(tools.info("trace.tw", "--strict")["threads"]) == 2
            tools.run("record", "-p", program.pid, "--start-at", "tick", "--stop-at", "tick")
            assert visits("tick") == 1
            time.sleep(0.1)
            status = pathlib.Path(f"/proc/{program.pid}/status").read_text()
            assert "TracerPid:\t0" in status and "(running)" in status
        finally:
            program.kill()
    for words, cause in [([program.pid], "No such process"), ([1, "true"], "not both"),
                         ([1, "--engine", "translate"], "only --engine step")]:
        assert cause in tools.run("record", "-p", *words, status=125).err


def test_threads_start_in_a_process_that_is_attached():
    """glibc ends a process that could use rseq for its first thread and cannot for a later one."""
    source = tools.write("phases.c", """#include <pthread.h>
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void *work(void *none) { return none; }
        void start(void) { pthread_t id; pthread_create(&id, 0, work, 0); pthread_join(id, 0); }
        int main(void) {
            int status;
            write(1, "ready\\n", 6);
            getchar();
            start();
            if (!fork()) start(), _exit(0);
            wait(&status);
            return status ? 1 : 7;
        }""")
    program = tools.compile_program(source, "phases", "-static", "-pthread")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        status = pathlib.Path(f"/proc/{process.pid}/status")
        with subprocess.Popen([tools.TRACEWALK, "record", "-p", str(process.pid)],
                              stderr=subprocess.PIPE) as recorder:
            tools.wait_for(lambda: "TracerPid:\t0" not in status.read_text() or recorder.poll())
            process.stdin.close()
            if recorder.wait(60) and b"not permitted" in recorder.stderr.read():
                pytest.skip("attaching is not allowed here")
        assert (process.wait(60), recorder.returncode) == (7, 0)
    assert visits("work") == 2


def test_a_program_that_is_killed_leaves_all_that_it_ran(phases):
    with subprocess.Popen([tools.TRACEWALK, "record", "sh", "-c",
                           f"echo $$; exec {phases} 9999999999"],
                          stdout=subprocess.PIPE) as recorder:
        pid = int(recorder.stdout.readline())
        tools.wait_for(has_flow)
        os.kill(pid, signal.SIGKILL)
        assert recorder.wait(60) == 137
    assert tools.records("trace.tw", "--strict", -1)[0]["sym"] in ("tick", "ticks")


@pytest.mark.parametrize("limit, is_kept", [(3 << 20, True), (5000, False)])
def test_a_full_disk_stops_only_the_recording(phases, limit, is_kept):
    old = tools.write("trace.tw", "old")
    done = tools.run("record", phases, 10 ** 8, "threads", status=125,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.out == tools.call(phases, 10 ** 8, status=7).out and "cannot write" in done.err
    assert list(pathlib.Path().glob("trace.tw*")) == [pathlib.Path("trace.tw")]
    if is_kept:
        assert "has its run up to there" in done.err
        assert tools.info("trace.tw")["instructions"] > 10 ** 7
    else:
        assert old.read_text() == "old"


def test_what_cannot_be_translated_is_named():
    program = tools.compile_program("counted32.s", "counted", "-m32", "-nostdlib", "-static")
    try:
        tools.call(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert re.search("counted is recorded by --engine step.* 32-bit",
                     tools.run("record", program).err)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_an_ordinary_user_and_set_user_id():
    folder = pathlib.Path(subprocess.check_output(["mktemp", "-d"], text=True).strip())
    try:
        folder.chmod(0o777)
        shutil.copy(tools.TRACEWALK, folder)
        pathlib.Path(shutil.copy("/usr/bin/id", folder)).chmod(0o4755)
        done = tools.call("./tracewalk", "record", "./id", "-u", user=65534, cwd=folder)
        assert done.out == "65534\n" and re.search("id is set-user-id.*--engine hardware", done.err)
        assert tools.info(folder / "trace.tw", "--strict")["instructions"] > 10000
        done = tools.run("record", "setpriv", "--reuid", 65534, "sh", "-c", "id -u; :")
        assert done.out == "65534\n" and "warning" not in done.err
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def stand_in(sample, monkeypatch):
    """A machine with Intel PT, whose perf notes its arguments and gives a trace of a sample."""
    run, data = sample(), PerfData()
    data.name(7, 7, "sample")
    data.map(7, run.BASE, len(run.program.code), run.code)
    data.start(7, 7)
    data.trace(run.trace, tid=7)
    tools.write("made.data", data.as_file())
    tools.write("bin/perf", """#!/bin/sh
        printf '%s\\n' "$@" >arguments
        cp made.data "$6" || exit 255
        while [ "$1" != -- ]; do shift; done
        shift
        "$@"
        """).chmod(0o755)
    os.makedirs("sys/bus/event_source/devices/intel_pt")
    monkeypatch.delenv("TRACEWALK_ENGINE")
    monkeypatch.setenv("SYSFS_PATH", os.path.abspath("sys"))
    monkeypatch.setenv("PATH", os.path.abspath("bin") + ":" + os.environ["PATH"])
    if os.geteuid() and int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("only root may use perf here")
    return run


def test_the_hardware_engine_drives_perf_and_packs_the_code(stand_in):
    expected = tools.addresses("made.data", "--strict")
    done = tools.run("record", "--last", "3M", "sh", "-c", "echo hi; exit 4", status=4)
    assert done.out == "hi\n"
    words = pathlib.Path("arguments").read_text().splitlines()
    assert words[:5] + words[6:] == ["record", "-q", "-e", "intel_pt//u", "-o", "--snapshot=e",
                                     "-m,1024", "--", "sh", "-c", "echo hi; exit 4"]
    stand_in.code.unlink()
    assert tools.addresses("trace.tw", "--strict") == expected != []
    assert [path.name for path in pathlib.Path().glob("trace.tw*")] == ["trace.tw"]
    tools.run("export", "trace.tw", "-o", "back.data")
    assert pathlib.Path("back.data").read_bytes() == pathlib.Path("made.data").read_bytes()
    assert tools.run("profile", "trace.tw").out


def test_a_packed_file_is_not_taken_for_another_build_at_its_path(stand_in):
    tools.write("app.s", ".globl _start\n_start: nop; syscall\n")
    tools.call("gcc", "-nostdlib", "-static", "app.s", "-o", "app", "-Wl,-Ttext=0x1000",
               "-Wl,--build-id=0x" + "ab" * 20)
    data = PerfData()
    data.name(7, 7, "app")
    for address, build_id in (0x11000, b"\xab" * 20), (0x21000, b"\xcd" * 20):
        data.map(7, address, 4096, os.path.abspath("app"), offset=0x1000, build_id=build_id)
    data.trace(pt.visit(0x11000) + pt.visit(0x21000), tid=7)
    tools.write("made.data", data.as_file())
    assert "differs" in tools.run("record", "true").err
    os.unlink("app")
    assert tools.history("trace.tw") == [0x11000, 0x11001, "missing-code"]


def test_the_hardware_engines_failures(stand_in, monkeypatch):
    assert "cannot run absent" in tools.run("record", "absent", status=127).err
    assert "need --engine translate" in tools.run("record", "--engine", "hardware", "--no-exec",
                                                  "true", status=125).err
    assert "instructions" in tools.run("record", "--start-at", "exit", "-o", "other.tw", "true").err
    tools.write("made.data", "junk")
    kept = re.search(r"kept as (\S+):", tools.run("record", "-o", "x.tw", "true", status=125).err)
    assert pathlib.Path(kept[1]).read_text() == "junk"
    os.unlink("made.data")
    assert "perf could not record" in tools.run("record", "true", status=125).err
    assert not list(pathlib.Path().glob("trace.tw*"))
    monkeypatch.setenv("SYSFS_PATH", "absent")
    assert "no Intel PT" in tools.run("record", "--engine", "hardware", "true", status=125).err


def test_doctor(stand_in, monkeypatch):
    def ask():
        return {each.get("name"): each for each in map(
            json.loads, tools.run("doctor", "--json").out.splitlines())}

    assert ask()[None] == {"type": "summary", "engine": "hardware"}
    monkeypatch.setenv("SYSFS_PATH", "absent")
    monkeypatch.setenv("TRACEWALK_IGA", "absent")
    found = ask()
    assert found[None]["engine"] == "translate" and found["step"]["available"]
    assert not found["iga"]["available"] and "libigc1" in found["iga"]["problem"]
    # What is already traced cannot be traced again.
    done = tools.run("record", "--engine", "translate", tools.TRACEWALK, "doctor", status=1,
                     env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert re.search(r"no  engine +translate .*\n.*ptrace must be allowed", done.out)
