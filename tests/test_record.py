"""What the engines that use ptrace have in common, the .tw file, and its export to perf."""

import collections
import os
import pathlib
import platform
import random
import signal
import subprocess

import pytest
from support import gpu, tools

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")
ENGINE = ["--engine"]


@pytest.fixture(params=["step", "translate"], autouse=True)
def engine(request):
    ENGINE[1:] = [request.param]
    return request.param


def record(*words, status=0):
    """Returns each thread's addresses, which perf must find in the export too."""
    done = tools.run("record", *ENGINE, "-o", "run.tw", "--", *words, status=status)
    found = tools.info("run.tw", "--strict")
    assert f"recorded {found['instructions']} instructions" in done.err
    threads = [tools.addresses("run.tw", "--thread", each["id"]) for each in found["threads"]]
    tools.run("export", "run.tw", "--format", "perf", "-o", "run.data")
    assert tools.addresses("run.data") == sum(threads, [])
    by_tid = {each["tid"]: ran for each, ran in zip(found["threads"], threads)}
    assert tools.perf("run.data") == by_tid
    return threads


def counted():
    return tools.compile_program("counted.s", "counted", "-nostdlib", "-static")


def test_every_instruction_once():
    program = counted()
    (ran,) = record(program, status=42)
    at, visits = tools.symbols(program), collections.Counter(ran)
    assert len(ran) == 1 + 5 * 4 + 8 + 3 and (ran[0], ran[-1]) == (at["_start"], at["last"])
    assert [visits[at[name]] for name in ("turn", "leaf", "fill", "here")] == [5, 5, 1, 1]
    assert tools.libipt("addresses", "perf", "", "run.data") == ran


def test_gdb_steps_through_the_same_instructions(behaviours):
    tools.need("gdb")
    at = tools.symbols(behaviours)
    script = "break *mark_twice\nrun mark\n" + 'printf "at %lx\\n", $pc\nstepi\n' * 200
    out = tools.call("gdb", "-nx", "-batch", "-x", tools.write("script", script), behaviours,
                     status={0, 1}).out
    stepped = [int(line[3:], 16) for line in out.splitlines() if line.startswith("at ")]
    (ran,) = record(behaviours, "mark", status=9)
    assert len(stepped) > 100 and ran[ran.index(at["mark_twice"]):][:len(stepped)] == stepped


def test_32_bit_program():
    program = tools.compile_program("counted32.s", "counted", "-m32", "-nostdlib", "-static")
    try:
        tools.call(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    record(program)
    assert [each["text"] for each in tools.records("run.tw")] == (
        ["mov ebx, 0x3"] + ["dec ebx", f"jnz {tools.symbols(program)['turn']:#x}"] * 3
        + ["mov eax, 0x1", "int 0x80"])


@pytest.mark.parametrize("what, status, marks", [
    ("threads", 0, [0, 20, 30]), ("signals", 3, [3]), ("processes", 9, [1, 0, 2]),
    ("spawn", 9, [0, 2])])
def test_calls_fall_in_the_right_threads(behaviours, what, status, marks):
    if what == "processes":
        # The thread that execs takes another's id, which perf.data has no way to say.
        tools.run("record", *ENGINE, "-o", "run.tw", behaviours, what, status=status)
        threads = [tools.addresses("run.tw", "--strict", "--thread", n) for n in (1, 2, 3)]
    else:
        threads = record(behaviours, what, status=status)
    assert [ran.count(tools.symbols(behaviours)["mark"]) for ran in threads] == marks


def test_job_control_and_a_thread_that_is_killed(behaviours):
    *others, last = record(behaviours, "stop", status=5)
    assert len(others) == 2 and last.count(tools.symbols(behaviours)["mark"]) >= 50


def test_loop_without_conditional_branch(behaviours):
    done = tools.run("record", *ENGINE, "-o", "run.tw", behaviours, "spin", status=set(range(100)))
    turns = tools.addresses("run.tw", "--strict").count(tools.symbols(behaviours)["spin_turn"])
    assert turns > 10 and turns % 100 == done.returncode


def test_restarted_system_call_runs_twice(behaviours):
    record(behaviours, "restart")
    listed = [each for each in tools.records("run.tw", "--thread", 1) if "nanosleep" in each["sym"]]
    assert [each["text"] for each in listed].count("syscall") == 2


def test_generated_code_and_the_vdso(behaviours):
    record(behaviours, "generate", status=3)
    listed = tools.records("run.tw")
    assert [each["text"] for each in listed if each["image"].startswith("[anon")] == [
        "push 0x1", "pop rax", "ret", "nop", "push 0x2", "pop rax", "ret"]
    assert any(each["image"] == "[vdso]" for each in listed)


def test_crash_ends_before_the_faulting_instruction(behaviours):
    (ran,) = record(behaviours, "crash", status=128 + signal.SIGILL)
    assert ran[-1] == tools.symbols(behaviours)["before_crash"]


def test_libraries_at_one_address():
    for name, nops in (("one", 1), ("two", 2)):
        tools.write(f"{name}.s", ".globl entry\nentry:" + "nop;" * nops + "ret\n")
        tools.call("gcc", "-shared", "-nostdlib", "-znoexecstack", f"{name}.s", "-o", f"{name}.so")
    record(tools.compile_program("plugins.c", "plugins"), "./one.so", "./two.so")
    listed = [each for each in tools.records("run.tw") if each["sym"] == "entry"]
    assert [(each["image"][-6:], each["text"]) for each in listed] == [
        ("one.so", "nop"), ("one.so", "ret"),
        ("two.so", "nop"), ("two.so", "nop"), ("two.so", "ret")]
    assert listed[0]["addr"] == listed[2]["addr"]


def test_recording_outlives_the_program():
    program = counted()
    (ran,) = record(program, status=42)
    before = tools.run("list", "run.tw", "--source").out
    program.write_bytes(b"rebuilt")
    assert "[counted.s:" in before and tools.run("list", "run.tw", "--source").out == before
    tools.run("export", "run.tw", "-o", "later.data")
    assert tools.libipt("addresses", "perf", "", "later.data") == ran
    assert os.stat("run.tw").st_mode & 0o077 == 0


def test_damaged_recordings_never_mislead(behaviours):
    threads = record(behaviours, "threads")
    whole = pathlib.Path("run.tw").read_bytes()
    cut = tools.write("cut.tw", whole[:whole.rindex(b"TWCH")])
    assert tools.addresses(cut) == sum(threads, []) and "cut short" in tools.run("info", cut).err
    chooser = random.Random(1)
    starts = [at for at in range(len(whole)) if whole.startswith(b"TWCH", at)]
    for at in [start + chooser.randrange(60) for start in starts * 4]:
        for bad in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1:]):
            done = tools.run("list", "--addresses", "--strict", tools.write("bad.tw", bad),
                             status={0, 3, 4})
            listed = [int(line, 16) for line in done.out.split()]
            assert set(listed) <= set(sum(threads, []))
            assert done.returncode or listed == sum(threads, [])


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_to_the_recorder(sent):
    source = tools.write("loop.s", ".globl _start\n_start: test %eax, %eax; jz _start\n")
    program = tools.compile_program(source, "loop", "-nostdlib", "-static")
    process = subprocess.Popen([tools.TRACEWALK, "record", *ENGINE, "-qo", "run.tw", program],
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    # The image, the notes and some flow.
    tools.wait_for(lambda: any(path.read_bytes().count(b"TWCH") >= 3
                               for path in pathlib.Path().glob("run.tw*")))
    process.send_signal(sent)
    assert process.wait(60) == (-sent if sent == signal.SIGKILL else 128 + sent)
    (path,) = pathlib.Path().glob("run.tw*")
    found = tools.info(path)
    assert found["instructions"] > 100 and found["gaps"] == (sent == signal.SIGKILL)


def test_program_keeps_its_streams_and_options():
    done = tools.run("record", *ENGINE, "-q", "/bin/sh", "-c", 'read x; echo "$x $0"', "--json",
                     input=b"hi\n")
    assert (done.out, done.err) == ("hi --json\n", "") and os.path.exists("trace.tw")


@pytest.mark.parametrize("words, status, cause", [
    (["./absent"], 127, "No such file"), (["./old.tw.txt"], 126, "Permission denied"),
    ([], 125, "name a program"), (["--engine", "magic", "true"], 125, "no engine"),
    (["--bogus", "true"], 125, "unknown"), (["-o", "absent/x.tw", "true"], 125, "cannot create"),
    (["-o", "/dev/full", "true"], 125, "No space"),
])
def test_own_failures_leave_the_old_file(words, status, cause):
    old = [tools.write(name, "old") for name in ("old.tw", "old.tw.txt")]
    assert cause in tools.run("record", *ENGINE, "-o", "old.tw", *words, status=status).err
    assert old[0].read_text() == "old" and sorted(os.listdir()) == ["old.tw", "old.tw.txt"]


def test_library_example():
    record(counted(), status=42)
    shown = tools.call(tools.BUILD / "tests" / "example-last-runs", "run.tw").out.splitlines()
    assert shown[0].startswith("13: ") and shown[-1].startswith("30: 3 from ")
    assert shown[-1].endswith(" in leave")


def test_damage_to_the_last_flow_and_to_the_directory_is_told(costs_trace):
    whole = bytearray(costs_trace.read_bytes())
    last = max(start for start, _, kind in gpu.chunks(whole) if kind == 3)
    whole[last + 8] ^= 1
    whole[whole.rindex(b"TWCH") + 40] ^= 0xFF
    assert "is damaged" in tools.run("info", tools.write("bad.tw", bytes(whole)), status={0, 3}).err
