"""`gpu run`, with Intel's real driver and compiler. PoCL is the peer."""

import os
import pathlib
import random
import re
import socket
import struct
import subprocess
import time

import pytest
from support import tools
from support.gpu import (COMPILED, DEVICES, FLOATS, INPUT, INTEGERS, ITEMS, POINTERS, audit,
                         check_decoding, command, gpu, kinds, needs_driver, pocl, results,
                         run_body, tool)

pytestmark = needs_driver


@pytest.fixture(scope="module")
def from_pocl(tmp_path_factory):
    with tools.working_in(tmp_path_factory.mktemp("pocl")):
        pocl(*command(tools.TESTS / "programs" / "kernels.cl", *FLOATS, *INTEGERS))
        return {kernel: results(kernel) for kernel in FLOATS + INTEGERS}


def check_kernels(from_pocl, options, *words):
    done = gpu(*words, *command(tools.TESTS / "programs" / "kernels.cl", *from_pocl,
                                options=f"-DWIDTH={options}"))
    for kernel, expected in from_pocl.items():
        assert any(expected)
        assert results(kernel) == (pytest.approx(expected, rel=2e-6) if kernel in FLOATS
                                   else expected), kernel
    return done.out


def test_kernels_give_pocls_results_and_use_every_opcode_and_message(from_pocl):
    ran = [check_kernels(from_pocl, options, "-t", tool("kinds"))
           for options in ("8", "16", "32", f"16 {POINTERS}")]
    missing = COMPILED - kinds("".join(ran) + check_recursion(8, "-t", tool("kinds")))
    assert not missing


@pytest.mark.parametrize("device, options, is_plain", [
    ("tgllp", "16", False), ("tgllp", "16", True), ("skl", "8", True), ("skl", "32", False),
    ("skl", f"16 {POINTERS}", False), ("acm-g10", "8", True), ("acm-g10", "32", False),
    ("acm-g10", f"16 {POINTERS}", False)])
def test_kernels_give_pocls_results_without_tools(from_pocl, device, options, is_plain,
                                                  monkeypatch):
    if is_plain:
        monkeypatch.setenv("TRACEWALK_GPU_PLAIN", "1")
    check_kernels(from_pocl, options, "--jobs", 3, "--device", device, "-o", "run.tw")
    audit("run.tw")


@pytest.mark.parametrize("device", DEVICES)
def test_queues_wait_for_each_other_and_kernels_keep_their_names(device):
    *lines, last = gpu("--device", device, "-t", "icount",
                       tools.BUILD / "tests" / "two-queues").out.splitlines()
    assert last == "153 50"
    assert [re.match(r"icount ([a-z]+)", line)[1] for line in lines] == [
        "unnamed", "first", "second", "first"]


def test_the_example():
    done = gpu(tools.BUILD / "tests" / "example-opencl")
    # OEIS A006877 and A006878.
    assert done.out == "6171 takes 261 steps\n"
    assert re.fullmatch(r"tracewalk: emulated \d+ instructions of \d launch.* s\n", done.err)


def check_recursion(width, *words):
    done = run_body("out[id] = fib(in[id] % 9);", *words, width=width,
                    before="uint fib(uint n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }")
    assert results("one") == [(0, 1, 1, 2, 3, 5, 8, 13, 21)[value % 9] for value in INPUT]
    return done.out


@pytest.mark.parametrize("device, width", [("tgllp", 16), ("tgllp", 32), ("skl", 16),
                                           ("acm-g10", 16)])
def test_divergent_recursion(device, width):
    check_recursion(width, "--device", device, "-o", "run.tw")
    audit("run.tw")
    assert check_decoding("run.tw", device) >= {"call", "ret"}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("width", [8, 16, 32])
def test_sub_groups(device, width):
    # The compiler has no block reads at SIMD32.
    own = "in[id]" if width == 32 else f"intel_sub_group_block_read(in + id / {width} * {width})"
    run_body(f"""out[id] = sub_group_scan_inclusive_add(in[id]) + sub_group_reduce_max(in[id]) +
        intel_sub_group_shuffle(in[id], in[id] % {width}) + {own};""", "--device", device,
             width=width)
    parts = [INPUT[start:start + width] for start in range(0, ITEMS, width)]
    assert results("one") == [(sum(part[:lane + 1]) + max(part) + part[own % width] + own) % 2 ** 32
                              for part in parts for lane, own in enumerate(part)]


@pytest.mark.parametrize("device", DEVICES)
def test_printf_and_atomics_come_in_the_same_order_each_time(device):
    body = 'out[id] = atomic_inc(in); if (id % 50 == 1) printf("item %d\\n", id);'
    runs = [(re.findall(r"item (\d+)", run_body(body, "--device", device).out), results("one"))
            for _ in range(2)]
    assert runs[0] == runs[1]
    assert sorted(map(int, runs[0][0])) == list(range(1, ITEMS, 50))
    assert sorted(runs[0][1]) == list(range(INPUT[0], INPUT[0] + ITEMS))


def test_a_thread_may_spin_until_a_later_one_acts():
    run_body("""volatile global uint *flag = out + get_group_id(0);
        if (get_local_id(0) == GROUP - 1) atomic_xchg(flag, 7);
        if (get_local_id(0) == 0) while (!atomic_add(flag, in[0] == 1));""")
    assert results("one")[:5] == [7, 7, 7, 7, 0]


@pytest.mark.parametrize("body, instruction, cause", [
    ("*(global uint *)(0x123400000000 + in[0] % 2 * 4) = 1;", "send.dc1",
     "no memory is mapped at 0x12340000000"),
    ("if (get_local_id(0) < 16) barrier(CLK_GLOBAL_MEM_FENCE); out[id] = 1;", "sync.bar",
     "only 1 of the group's 4 threads reach this barrier"),
    ("while (atomic_add(out, in[0] == 1) == 0);", "", "raise --max-instructions"),
    ("out[id] = __builtin_IB_read_cycle_counter();", "tm0", "does not have this instruction")])
def test_a_launch_that_goes_wrong_says_where(body, instruction, cause):
    err = run_body(body, "--max-instructions", 100000, status=125,
                   before="ulong __builtin_IB_read_cycle_counter(void);").err
    assert re.search(rf"launch 1, kernel one: group 0,0,0, thread \d, offset 0x\w+: "
                     f"`.*{instruction}.*`: .*{cause}", err), err
    assert not os.path.exists("one.out")


def test_an_endless_kernel_ends_with_its_program():
    source = tools.write("one.cl", """kernel void one(global uint *out, global uint *in) {
        while (atomic_add(out, in[0] == 1) == 0); }""")
    with subprocess.Popen([tools.TRACEWALK, "gpu", "run", "sh", "-c", 'echo $$; exec "$@"', "sh",
                           *map(str, command(source, "one"))],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        program = int(server.stdout.readline())
        # Only a launch takes this much of the emulator's own processor time.
        tools.wait_for_work(server.pid, 1)
        os.kill(program, 9)
        try:
            assert server.wait(60) == 137 and b"of 1 launch" in server.stderr.read()
        finally:
            server.kill()


def test_statuses_and_mistakes():
    assert gpu("-q", "sh", "-c", "exit 7", status=7).err == ""
    gpu("sh", "-c", "kill -SEGV $$", status=139)
    assert "cannot run ./absent" in gpu("./absent", status=127).err
    assert "name a program" in gpu(status=125).err
    assert "no such subcommand: walk" in tools.run("gpu", "walk", status=2).err
    assert "libigc1" in gpu("true", status=125, env={**os.environ, "TRACEWALK_IGA": "absent"}).err
    for words in ["gpu", "--help"], ["help", "gpu", "run"]:
        assert "--max-instructions" in tools.run(*words).out


@pytest.fixture
def served():
    """A running `gpu run`, its port and its program's process, which ends with its input."""
    with subprocess.Popen([tools.TRACEWALK, "gpu", "run", "sh", "-c", "echo $TbxPort $$; read _"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as server:
        yield server, *map(int, server.stdout.readline().split())


def test_memory_keeps_what_is_written_however_it_arrives(served):
    server, port, _ = served
    data = random.Random(1).randbytes(10000)
    sent = (struct.pack("<6I", 4, 1, 12, 3 << 24, 4000, len(data)) + data +
            struct.pack("<6I", 5, 2, 12, 3 << 24, 3999, len(data) + 1))
    with socket.create_connection(("127.0.0.1", port), 30) as link:
        for start in range(0, len(sent), 7):
            link.sendall(sent[start:start + 7])
        assert link.makefile("rb").read(25 + len(data)) == struct.pack(
            "<6I", 6, 2, 12, 3 << 24, 3999, len(data) + 1) + b"\0" + data
        link.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert server.wait(30) == 125 and b"not TBX" in server.stderr.read()


def test_the_listener_is_on_loopback_and_ends_with_the_program(served):
    server, port, _ = served
    table = pathlib.Path("/proc/net/tcp")
    listening = f"0100007F:{port:04X} 00000000:0000 0A"
    assert listening in table.read_text()
    server.communicate(b"\n")
    assert listening not in table.read_text()


def test_the_program_ends_with_the_emulator(served):
    server, _, program = served
    server.kill()
    for _ in range(3000):
        try:
            if ") Z " in pathlib.Path(f"/proc/{program}/stat").read_text():
                return
        except OSError:
            return
        time.sleep(0.01)
    pytest.fail("the program is still running")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_other_users_are_not_served(served):
    client = (f"import socket; link = socket.create_connection(('127.0.0.1', {served[1]}), 30);"
              "assert link.recv(1) == b''")
    tools.call("/usr/bin/python3", "-c", client, user=65534, cwd="/")
