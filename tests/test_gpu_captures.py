"""Captures, and work-groups on several threads: both must change nothing."""

import os
import pathlib
import random
import resource
import shutil
import signal
import subprocess

import pytest
from support import gpu, tools
from support.gpu import INPUT

pytestmark = gpu.needs_driver
KERNELS = ["sort", "histogram", "spills", "sort"]


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """The capture of four launches, and what a tool saw of them live."""
    with tools.working_in(tmp_path_factory.mktemp("captured")):
        done = gpu.gpu("-o", "run.tw", "-t", "mem", "--list", "-t", "toggle", *gpu.command(
            tools.TESTS / "programs" / "kernels.cl", *KERNELS, options="-DWIDTH=16"))
        return pathlib.Path("run.tw").resolve(), [
            line for line in done.out.splitlines() if line.split()[0] not in KERNELS]


def numbers(*words, **options):
    return [launch["launch"] for launch in gpu.launches(*words, **options)]


def test_a_replay_shows_a_tool_what_the_run_did(captured):
    path, live = captured
    assert gpu.replay("-t", "mem", "--list", "-t", "toggle", path).out.splitlines() == live
    assert [(launch["kernel"], launch["groups"], launch["threads"], launch["lanes"],
             launch["differs"]) for launch in gpu.launches(path)] == [
                 (name, [4, 1, 1], 4, 16, False) for name in KERNELS]


def test_choosing_launches(captured):
    path = captured[0]
    assert numbers("--kernel", "sort", path) == [1, 4]
    assert numbers("--kernel", "s*", "--launch", "2:", path) == [3, 4]
    assert numbers("--launch", "1,3-4", "--kernel", "spills", "--kernel", "histogram", path) == [3]
    gpu.replay("--launch", 2, "--launch", 4, "-o", "part.tw", path)
    assert gpu.launches("part.tw") == gpu.launches(path)[1::2]
    done = gpu.replay("--kernel", "sotr", "-o", "none.tw", path, status=1)
    assert "sort (launch 1), histogram (launch 2)" in done.err and not os.path.exists("none.tw")
    for text in "0", "3:2", "x", "1,", ":4":
        assert "--launch takes" in gpu.replay("--launch", text, path, status=2).err
    assert "would overwrite" in gpu.replay("-o", path, path, status=2).err


def test_a_run_captures_only_what_is_chosen():
    queues = tools.BUILD / "tests" / "two-queues"
    done = gpu.gpu("-o", "run.tw", "--kernel", "first", "--launch", "1:3", "-t", "icount", queues)
    assert [line.split()[1] for line in done.out.splitlines()] == ["first:", "50"]
    assert numbers("run.tw") == [2]
    # Four pages of the buffer, one more if it is not aligned, and the payload and surfaces.
    assert 4 < sum(note[0] == 13 for note in gpu.notes("run.tw")) < 10
    assert "no file was written" in gpu.gpu("-o", "run.tw", "true").err
    assert numbers("run.tw") == [2]
    assert "cannot create" in gpu.gpu("-o", "absent/run.tw", queues, status=125).err


def test_a_released_capture_opens():
    assert [(launch["kernel"], launch["differs"]) for launch in gpu.launches(
        tools.TESTS / "recordings" / "launches-1.tw")] == [("collatz", False)]


def test_a_replay_that_ends_otherwise_says_so(captured):
    gpu.replay("--launch", 1, "-o", "one.tw", captured[0])
    notes = list(gpu.notes("one.tw"))
    gpu.replay(gpu.write_capture("same.tw", notes))
    first = INPUT[0].to_bytes(4, "little")
    gpu.write_capture("other.tw", [(*note[:3], note[3].replace(first, b"else")) for note in notes])
    assert "launch 1 did not end as it did" in gpu.replay("other.tw", status=1).err


def test_damage_loses_only_its_own_launch(captured):
    whole = captured[0].read_bytes()
    chunks = list(gpu.chunks(whole))
    assert [kind for _, _, kind in chunks] == [5, 5, 5, 5, 1]
    for seed in range(12):
        start, end, _ = chunks[seed % 4]
        at = random.Random(seed).randrange(start + 50, end)
        tools.write("bad.tw", whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1:])
        assert numbers("bad.tw", status=3) == [n + 1 for n in range(4) if n != seed % 4]
        tools.write("cut.tw", whole[:at])
        assert numbers("cut.tw", status=3) == list(range(1, seed % 4 + 1))
    assert "cut short, and has 3 whole launches" in gpu.replay("cut.tw", status=3).err
    assert "is no .tw file" in gpu.replay(tools.write("text", "hello"), status=3).err
    recording = tools.TESTS / "recordings" / "version-1.tw"
    assert "no GPU launches" in gpu.replay(recording, status=3).err


def test_a_full_disk_leaves_the_old_file(captured):
    tools.write("old.tw", "old")
    done = gpu.replay("-o", "old.tw", captured[0], status=3, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (list(gpu.chunks(captured[0].read_bytes()))[1][0] + 9,) * 2))
    assert "cannot write" in done.err
    assert [path.read_text() for path in pathlib.Path().glob("old.tw*")] == ["old"]


def test_a_report_that_cannot_be_written_is_a_failure(captured):
    for words, status in ([["replay", captured[0]], 3],
                          [["run", "-t", "imix", tools.BUILD / "tests" / "example-opencl"], 125]):
        assert "cannot write the standard output" in tools.call(
            "sh", "-c", '"$@" >/dev/full', "sh", tools.TRACEWALK, "gpu", *words, status=status).err


def test_a_launch_that_fails_is_captured():
    live = gpu.run_body("if (id == 200) *(global uint *)(0x123400000000 + in[0] % 2 * 4) = 1;",
                        "-o", "run.tw", status=125).err
    assert "group 3,0,0" in live
    assert gpu.replay("run.tw", status=3).err == live.replace("launch", "run.tw: launch", 1)


ENDLESS = "while (atomic_add(out, in[0] == 1) == 0);"


def test_a_launch_that_is_stopped_replays_that_far():
    gpu.run_body(ENDLESS, "-o", "run.tw", "--max-instructions", 54321, status=125)
    assert "stopped after 54321 instructions" in gpu.replay("run.tw", status=3).err
    assert "not ended after 99 " in gpu.replay("--max-instructions", 99, "run.tw", status=3).err


def test_a_signal_ends_the_program_and_keeps_the_capture():
    source = tools.write("one.cl",
                         "kernel void one(global uint *out, global uint *in) {%s}" % ENDLESS)
    with subprocess.Popen([tools.TRACEWALK, "gpu", "run", "-o", "run.tw", "-t", "mem", "--list=1",
                           *map(str, gpu.command(source, "one"))], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.terminate()
        run.stdout.read()
        assert run.wait(60) == 128 + signal.SIGTERM
    assert "was stopped after" in gpu.replay("run.tw", status=3).err


def test_a_replay_ends_with_its_reader_or_an_interrupt():
    gpu.write_capture("run.tw", gpu.assembled(
        "top:\n(W) send.dc1 (8|M0) r10 r9 null 0x0 0x02106EFF\n(W) jmpi top", b""))
    for status in 0, 130:
        with subprocess.Popen([tools.TRACEWALK, "gpu", "replay", "-t", "mem", "--list", "run.tw"],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            run.stdout.readline()
            if status:
                run.send_signal(signal.SIGINT)
                run.stdout.read()
            run.stdout.close()
            assert run.wait(60) == status and (status or not run.stderr.read())


def test_without_its_plugins_kernels_run_unnamed():
    shutil.copy(tools.TRACEWALK, "tracewalk")
    tools.call("./tracewalk", "gpu", "run", "-o", "run.tw",
               tools.BUILD / "tests" / "example-opencl")
    assert gpu.launches("run.tw")[0]["kernel"].startswith("unnamed_")
    assert "TRACEWALK_PLUGINS" in tools.call("./tracewalk", "gpu", "replay", "-t", "simd", "run.tw",
                                             status=2).err
    tools.call("./tracewalk", "gpu", "replay", "-t", "simd", "run.tw",
               env={**os.environ, "TRACEWALK_PLUGINS": tools.BUILD / "plugins"})


def churn(value):
    for _ in range(900):
        value = (value * 5 + (value >> 9)) % 2 ** 32
    return value


def in_order(step):
    out = [0] * 256
    for group in range(64):
        step(out, group, churn(INPUT[group]))
    return out


def add(out, place, value):
    out[place] = (out[place] + value) % 2 ** 32


# 64 groups of one work-item, each long enough to be worth a thread.
@pytest.mark.parametrize("body, step", [
    ("out[id] = x;", add),
    ("out[id] += x;", add),
    ("((global uchar *)out)[id] = x;", lambda out, id, x: add(out, id // 4, x % 256 << id % 4 * 8)),
    ("out[x % 8] = id % 2;", lambda out, id, x: out.__setitem__(x % 8, id % 2)),
    ("out[id + 1] = out[id] + x;", lambda out, id, x: add(out, id + 1, out[id] + x)),
    ("out[id + 16] = id == 50 ? out[16 + 7] : x;",
     lambda out, id, x: add(out, id + 16, out[23] if id == 50 else x)),
    ("out[atomic_inc(out) + 1] = x;", lambda out, id, x: (add(out, 0, 1), add(out, id + 1, x))),
    ("volatile global uint *turn = out; while (*turn != id); out[id + 1] = x; *turn = id + 1;",
     lambda out, id, x: (add(out, 0, 1), add(out, id + 1, x)))])
def test_groups_act_as_if_in_order(body, step):
    gpu.run_body(f"uint x = in[id]; for (int i = 0; i < 900; i++) x = x * 5 + (x >> 9); {body}",
                 "--jobs", 3, "-o", "run.tw", items=64, group=1)
    assert gpu.results("one") == in_order(step)
    for jobs in 1, 2, 7:
        assert not gpu.launches("--jobs", jobs, "run.tw")[0]["differs"]
    assert len({gpu.replay("--jobs", jobs, "--max-instructions", 77777, "run.tw", status=3).err
                for jobs in (1, 2, 7)}) == 1
