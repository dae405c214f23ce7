"""perf.data in its many forms. Where perf 6.1 can read a file, it confirms it first."""

import random
import struct

import pytest
from support import machine, perfdata, pt, tools, walks
from support.perfdata import PerfData

BASE = 0x555500001000
KERNEL_BASE = 0xFFFFFFFF81000000
SHORT, LONG = b"\x90\x0f\x05", b"\x48\x89\xd8\x90\x0f\x05"
RAN_SHORT, RAN_LONG = [BASE, BASE + 1], [BASE, BASE + 3, BASE + 4]


def save(data, name="perf.data"):
    return tools.write(name, data.as_file())


def by_tid(path):
    found = tools.info(path)
    assert found["gaps"] == 0
    return {each["tid"]: tools.addresses(path, "--thread", each["id"]) for each in found["threads"]}


def of_sample(run, **options):
    data = PerfData(**options)
    data.name(7, 7, "sample")
    data.map(7, run.BASE, len(run.program.code), run.code)
    data.start(7, 7)
    return data


def one_visit(path="code.bin", **options):
    data = PerfData()
    data.name(7, 7, "sample")
    data.map(7, BASE, 4096, path, **options)
    data.trace(pt.visit(BASE), tid=7)
    return data


class System:
    """Two processors, whose clocks advance together, and the records of what they run."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.data = PerfData(timed=True, per_cpu=True, system_wide=seed % 2)
        self.cpus = [machine.Processor(self.random, ["timing", "padding"], 700, pops=True)
                     for _ in range(2)]

    def when(self, cpu=0):
        latest = max(each.tsc for each in self.cpus) + 1500
        for each in self.cpus:
            each.pass_time(latest - each.tsc)
        return {"tsc": latest, "cpu": cpu}

    def load(self, pid, name):
        program = machine.Program(self.random, BASE)
        self.data.map(pid, BASE, len(program.code), tools.write(name, program.code), **self.when())
        return program

    def run(self, pid, tid, thread):
        cpu = self.random.randrange(2)
        self.data.switch(pid, tid, False, **self.when(cpu))
        self.when()
        self.cpus[cpu].run(thread, self.random.randint(1, 900))
        self.data.switch(pid, tid, True, **self.when(cpu))

    def save(self):
        self.when()
        for number, cpu in enumerate(self.cpus):
            self.data.trace(cpu.out, cpu=number, tsc=cpu.tsc)
        return save(self.data)


@pytest.mark.parametrize("seed", range(4))
def test_threads_move_between_processors_fork_exec_and_remap(seed):
    system = System(seed)
    system.data.name(10, 10, "first", True, **system.when())
    program = system.load(10, "first.bin")
    system.data.fork(10, 10, 11, **system.when())
    system.data.fork(20, 10, 20, **system.when())
    system.data.fork(30, 10, 30, **system.when())
    threads = {tid: machine.Thread(system.random, program) for tid in (10, 11, 20, 30)}
    for turn in range(400):
        if turn == 150:
            system.data.name(20, 20, "second", True, **system.when())
        if turn in (150, 250):
            pid = {150: 20, 250: 10}[turn]
            program = system.load(pid, f"{turn}.bin")
            for tid in {pid, pid + 1} & set(threads):
                threads[tid].program, threads[tid].address, threads[tid].stack = program, BASE, []
        tid = [20, 11, 30, 10][turn] if turn < 4 else system.random.choice(list(threads))
        system.run(tid // 10 * 10, tid, threads[tid])
    path = system.save()
    expected = {tid: thread.history for tid, thread in threads.items()}
    assert by_tid(path) == expected
    assert [(each["tid"], each["name"]) for each in tools.info(path)["threads"]] == [
        (20, "second"), (11, "first"), (30, "first"), (10, "first")]
    walks.check_consistency([path, "--thread", 3], expected[30], seed)
    assert tools.perf(path) == expected


def test_trace_may_start_before_its_switch_record():
    data = PerfData(timed=True, per_cpu=True)
    for pid, code, start in ((1, SHORT, 1000), (2, LONG, 2000), (1, SHORT, 3000)):
        data.map(pid, BASE, 4096, tools.write(f"{pid}.bin", code))
        data.switch(pid, pid, False, tsc=start + 10)
        data.switch(pid, pid, True, tsc=start + 500)
        data.trace(pt.visit(BASE, pt.tsc(start)), cpu=0)
    assert by_tid(save(data)) == {1: RAN_SHORT * 2, 2: RAN_LONG}


def test_first_exec_needs_no_fine_time():
    data = PerfData(timed=True)
    data.name(7, 7, "perf-exec")
    data.name(7, 7, "program", True, tsc=1100)
    data.map(7, BASE, 4096, tools.write("code.bin", SHORT), tsc=1200)
    data.trace(pt.visit(BASE, pt.tsc(1000)) + pt.visit(BASE), tid=7)
    assert tools.history(save(data)) == RAN_SHORT * 2


def test_fork_record_may_follow_the_childs_own_without_time():
    data = one_visit(tools.write("code.bin", SHORT))
    data.fork(7, 6, 7)
    assert tools.history(save(data)) == RAN_SHORT


def test_vdso_of_the_running_kernel(tmp_path):
    data = one_visit("[vdso]")
    assert "this kernel's is used" in tools.run("info", save(data)).err
    assert not tools.info("perf.data")["images"][0]["missing"]
    assert tools.info("perf.data", "--sysroot", tmp_path)["images"][0]["missing"]
    data.build_id("[vdso]", WRONG_ID)
    assert tools.history(save(data)) == ["missing-code"]


def test_times_are_perfs(sample):
    run = sample(features=["timing"])
    data = of_sample(run, timed=True)
    data.trace(run.trace, tid=7)
    listed = tools.records(save(data), "--timestamps")
    assert len({each["tsc"] for each in listed}) > 10
    assert all(each["time_ns"] == perfdata.time_of(each["tsc"]) for each in listed)
    seconds = tools.run("list", "perf.data", "/timestamps", 1).out.split()[1]
    assert seconds.replace(".", "") == str(listed[0]["time_ns"])


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
@pytest.mark.parametrize("compressed", [0, 1, 2])
def test_forms(sample, form, compressed):
    run = sample()
    data = of_sample(run, cpuid="GenuineIntel,6,85,4")
    data.trace(run.trace, tid=7)
    contents = getattr(data, form)(compressed)
    if form == "as_file" and not compressed:
        assert tools.perf(save(data)) == {7: run.history}
    assert tools.addresses(tools.write("perf.data", contents)) == run.history
    assert tools.addresses("-", input=contents) == run.history
    assert tools.info("perf.data")["model"] == 85
    assert tools.info("perf.data", "/model", "8f")["model"] == 0x8F


def test_file_compressed_as_a_whole():
    tools.write("code.bin", SHORT)
    tools.call("zstd", save(one_visit()))
    assert tools.addresses("perf.data.zst") == RAN_SHORT


def test_packets_span_padded_records(sample):
    run = sample(count=20000, features=["timing"])
    data = of_sample(run)
    for at in range(0, len(run.trace), 13):
        data.trace(run.trace[at:at + 13], tid=7)
    assert tools.history(save(data)) == run.history


def test_snapshots_are_joined_where_they_overlap(sample):
    run = sample(count=30000, features=["timing"], period=300)
    data = of_sample(run, snapshot=True)
    size = len(run.trace)
    for start, end in ((0, size // 3), (0, size // 2 + 3), (size // 4 + 1, size)):
        data.trace(run.trace[start:end], tid=7)
    assert tools.history(save(data)) == run.history


@pytest.mark.parametrize("snapshot", [False, True])
def test_lost_trace_is_a_gap(snapshot):
    data = PerfData(snapshot=snapshot)
    data.map(7, BASE, 4096, tools.write("code.bin", SHORT))
    first = pt.visit(BASE, pt.tsc(1))
    data.aux(7, len(first), truncated=True)
    data.trace(first, tid=7)
    data.trace(pt.visit(BASE, pt.tsc(2)), tid=7)
    assert tools.history(save(data)) == RAN_SHORT + ["lost"] + RAN_SHORT


def test_remapping_without_time_follows_the_files_order():
    data = one_visit(tools.write("code.bin", SHORT))
    data.map(7, BASE, 4096, tools.write("other.bin", LONG))
    data.trace(pt.visit(BASE), tid=7)
    assert tools.history(save(data)) == RAN_SHORT + RAN_LONG
    assert "no timestamps" in tools.run("info", "perf.data").err


def test_guest_code_is_not_taken_from_the_host():
    data = PerfData()
    data.map(7, BASE, 4096, tools.write("code.bin", SHORT))
    data.trace(pt.visit(BASE, pt.pip(0x1000, guest=True)) + pt.visit(BASE), tid=7)
    assert tools.history(save(data)) == ["missing-code"] + RAN_SHORT


def test_recorded_filters_serve_the_erratum():
    code = tools.write("code.bin", b"\xeb\x00\xeb\x00\x90\x0f\x05")
    data = PerfData(filters=f"filter 0x0/0x4@{code}", cpuid="GenuineIntel,6,78,3")
    data.map(7, BASE, 4096, code)
    data.trace(pt.visit(BASE), tid=7)
    assert tools.history(save(data)) == [BASE, BASE + 2]


def build_elf(path, body, build_id, base=0x1000):
    tools.write("elf.s", f".intel_syntax noprefix\n.globl _start\n_start: {body}\n")
    tools.call("as", "elf.s", "-o", "elf.o")
    tools.write(path, b"")
    tools.call("ld", f"--build-id=0x{build_id.hex()}", f"-Ttext={base:#x}", "elf.o", "-o", path)


RIGHT_ID, WRONG_ID = b"\xab" * 20, b"\xcd" * 20


@pytest.mark.parametrize("in_header", [False, True])
def test_image_with_another_build_id_is_refused(in_header):
    build_elf("root/bin/app", "mov rax, rbx; syscall", WRONG_ID)
    data = one_visit("/bin/app", offset=0x1000, build_id=None if in_header else RIGHT_ID)
    if in_header:
        data.build_id("/bin/app", RIGHT_ID)
    words = [save(data), "--sysroot", "root"]
    assert tools.history(*words) == ["missing-code"]
    (warning,) = tools.run("info", *words, "--strict", status=4).err.splitlines()
    assert all(part in warning for part in (RIGHT_ID.hex(), WRONG_ID.hex(), "--sysroot"))
    assert "differs" in tools.run("info", *words, "--image", f"root/bin/app@{BASE - 0x1000:#x}",
                                  status=3).err
    build_elf("any name", "nop; syscall", RIGHT_ID)
    assert tools.history(*words, "--image", "any name") == RAN_SHORT


def test_an_image_beside_the_trace_needs_its_build_id():
    build_elf("report/app", "nop; syscall", RIGHT_ID)
    for build_id, expected in (RIGHT_ID, RAN_SHORT), (None, ["missing-code"]):
        data = one_visit("/absent/app", offset=0x1000, build_id=build_id)
        assert tools.history(save(data, "report/perf.data")) == expected


@pytest.mark.parametrize("name, leaf", [("/bin/app", "elf"), ("[vdso]", "vdso")])
def test_perfs_store_supplies_images(name, leaf):
    data = one_visit(name, offset=0x1000)
    data.build_id(name, RIGHT_ID)
    path = f"home/.debug/.build-id/ab/{'ab' * 19}/{leaf}"
    build_elf(path, "nop; syscall", RIGHT_ID)
    if leaf == "vdso":
        data = PerfData()
        data.build_id(name, RIGHT_ID)
        data.map(7, BASE - 0x1000, 0x2000, name, offset=BASE)
        data.trace(pt.visit(BASE), tid=7)
    assert [(each["addr"], each["sym"]) for each in tools.records(save(data))] == [
        (hex(address), "_start") for address in RAN_SHORT]


def test_kcore_folder_with_text_pokes():
    data = PerfData(timed=True)
    data.map(perfdata.NONE, KERNEL_BASE, 4096, "[kernel.kallsyms]_text", misc=perfdata.KERNEL)
    data.poke(KERNEL_BASE, b"\x48\x89\xd8", b"\x90\x66\x90", tsc=1500)
    data.trace(pt.visit(KERNEL_BASE, pt.tsc(1000)) + pt.visit(KERNEL_BASE, pt.tsc(2000)), tid=7)
    assert "--kcore" in tools.run("info", save(data, "run/data")).err
    build_elf("run/kcore_dir/kcore", "mov rax, rbx; sysretq", RIGHT_ID, KERNEL_BASE)
    tools.write("run/kcore_dir/kallsyms", f"{KERNEL_BASE:x} T entry\n{KERNEL_BASE + 1:x} d data\n"
                f"{KERNEL_BASE + 3:x} t leave\t[module]\n")
    assert [(each["sym"], each["off"]) for each in tools.records("run")] == [
        ("entry", 0), ("leave", 0), ("entry", 0), ("entry", 1), ("leave", 0)]
    tools.write("run/kcore_dir/kallsyms", f"{0:016x} T hidden\n")
    assert [each.get("sym") for each in tools.records("run")] == [None] * 5


def jit_record(kind, tsc, body):
    return struct.pack("<IIQ", kind, 16 + len(body), tsc) + body


def jit_load(tsc, index, name, code):
    head = struct.pack("<IIQQQQ", 7, 7, BASE, BASE, len(code), index)
    return jit_record(0, tsc, head + name + b"\0" + code)


def test_jitdump_supplies_code_names_and_lines():
    lines = struct.pack("<QQQII", BASE, 2, BASE, 3, 0) + b"app.js\0"
    lines += struct.pack("<QII", BASE + 1, 4, 0) + b"\xff\0"
    move = struct.pack("<IIQQQQQ", 7, 7, 0, BASE, BASE + 64, len(SHORT), 1)
    tools.write("jit-7.dump", struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 1)
                + jit_record(2, 500, lines) + jit_load(500, 1, b"old", SHORT)
                + jit_record(1, 1400, move) + jit_load(1500, 2, b"new", LONG) + b"\0\0\0")
    data = PerfData(timed=True)
    data.map(7, 0x9000, 4096, "/gone/jit-7.dump", tsc=100)
    data.map(7, BASE, 4096, "//anon", tsc=600)
    visits = ((BASE, 1000), (BASE, 2000), (BASE + 64, 3000))
    data.trace(b"".join(pt.visit(address, pt.tsc(tsc)) for address, tsc in visits), tid=7)
    old = [("old", 3), ("old", 4)]
    assert [(each["sym"], each["line"]) for each in tools.records(save(data))] == (
        old + [("new", None)] * 3 + old)
    tools.run("pack", "perf.data", "-o", "packed.tw")
    assert tools.records("packed.tw") == tools.records("perf.data")


@pytest.mark.parametrize("encode", [
    str.encode, lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16")])
def test_perf_map_names_generated_code(encode):
    save(one_visit("//anon"))
    tools.write("perf-7.map", encode(f"{BASE:x} 2 stale\n\n{BASE:#x} 0x3 JS:*hot loop\n"))
    assert "jitdump" in tools.run("info", "perf.data").err
    assert "in JS:*hot loop" in tools.run("list", "perf.data").out
    code = tools.write("code.bin", SHORT)
    listed = tools.records("perf.data", "--image", f"{code}@{BASE:#x}")
    assert [(each["sym"], each["off"]) for each in listed] == [("JS:*hot loop", n) for n in (0, 1)]
