"""Rings and code in dumps of memory. test_targets.py has those that QEMU writes."""

import os
import random
import re
import shutil
import struct

import pytest
from support import dumps, machine, pt, tools, windows
from support.dumps import KERNEL, Machine

KINDS = ["raw", "vmcore", "windows_full", "windows_bitmap"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("levels", [4, 5])
def test_ring_and_code(sample, kind, levels):
    box = Machine(sample, levels)
    words = [*box.dump(kind), *box.words]
    assert tools.history(*words) == box.expected
    assert tools.info(*words)["instructions"] == len(box.expected)
    assert not tools.run("decode", *words, "-1", "--strict").err


@pytest.mark.parametrize("kind", KINDS)
def test_a_dump_supplies_the_code_of_another_file(sample, kind):
    box = Machine(sample)
    assert tools.history("trace.pt", "--image", *box.dump(kind)) == box.run.history


@pytest.mark.parametrize("level", [1, 2])
def test_large_pages(sample, level):
    run = sample()
    memory, size = dumps.Memory(run.random), 1 << 12 + 9 * level
    first = run.BASE & -size
    for address, frame in ((first, 2 * size), (first + size, size)):
        memory.map_large(address, frame, level)
    cut = first + size - run.BASE
    memory.write(3 * size - cut, run.program.code[:cut])
    memory.write(size, run.program.code[cut:])
    path = tools.write("dump", dumps.vmcore(memory.runs(), []))
    assert tools.history("trace.pt", "--image", path, "--cr3", f"{memory.root:x}") == run.history


@pytest.mark.parametrize("is_guest", [False, True])
def test_changes_of_cr3(is_guest):
    """Two processes have different code at one address, and a third has ended."""
    chance = random.Random(3)
    memory, processor = dumps.Memory(chance), machine.Processor(chance, period=1 << 30)
    threads = {}
    for root, base in ((memory.take(), 0x400000), (memory.take(), 0x400000), (0x7000, KERNEL)):
        threads[root] = machine.Thread(chance, machine.Program(chance, base))
        memory.map(base, threads[root].program.code, root if base != KERNEL else None)
    expected = []
    for root in chance.choices(list(threads), k=60):
        thread = threads[root]
        thread.history, thread.stack = [], []
        processor.sync()
        processor.out += pt.pip(root | 0x20, is_guest)
        processor.run(thread, 2000)
        expected += thread.history
    words = [tools.write("trace.pt", bytes(processor.out)), "--image", memory.raw("dump"), "--cr3",
             f"{memory.root:#x}"]
    assert tools.addresses(*words) == expected == tools.addresses(*words)


def test_the_instruction_after_a_load_of_cr3_is_the_new_one():
    memory = dumps.Memory(random.Random(1))
    other = memory.take()
    memory.map(0x1000, b"\x0f\x22\xd8" + b"\x90\x90\x90\x0f\x05")
    memory.map(0x1000, b"\xcc\xcc\xcc" + b"\x48\x31\xc0\x0f\x05", other)
    words = memory.add_ring(pt.sync(0x1000, status=pt.pip(memory.root)) + pt.pip(other) +
                            pt.ip(pt.PGD))
    assert tools.addresses(memory.raw("dump"), *words) == [0x1000, 0x1003, 0x1006]


@pytest.mark.parametrize("kind", ["vmcore", "windows_bitmap"])
def test_a_missing_page_of_code(sample, kind):
    box = Machine(sample)
    del box.memory.pages[box.frames[1]]
    page = (box.run.BASE & -0x1000) + 0x1000
    words = [*box.dump(kind), *box.words]
    gaps = [int(row["addr"], 16) for row in tools.records(*words, kinds=("gap",))
            if row["reason"] == "missing-code"]
    assert gaps and all(page - 15 < address < page + 0x1000 for address in gaps)
    assert "page is missing" in tools.run("info", *words, "--strict", status=4).err
    assert tools.history(*words, *box.run.image) == box.expected


def test_a_missing_page_of_the_ring(sample):
    box = Machine(sample)
    lost = box.memory.regions[(len(box.run.trace) // 0x1000 + 2) % 4]
    del box.memory.pages[lost]
    words = [*box.dump("vmcore"), *box.words]
    found = tools.history(*words)
    after = len(found) - found.index("lost") - 1
    assert found.count("lost") == 1 and 1000 < after < len(found) - 1000
    assert found[-after:] == box.expected[-after:] and found[:1000] == box.expected[:1000]
    assert f"{lost:#x}" in tools.run("info", *words).err


def test_the_cache_tells_page_tables_apart(sample):
    box = Machine(sample)
    other = box.memory.take()
    words = [box.memory.raw("dump"), *box.words, "--cr3"]
    assert tools.info(*words, hex(box.memory.root))["instructions"] == len(box.expected)
    assert tools.info(*words, hex(other))["instructions"] == 0
    assert "--cr3" in tools.run("info", *words[:-1]).err


def test_a_relocated_kernel_takes_names_from_its_vmlinux():
    tools.write("k.s", ".globl _start\n_start: nop\npatched: nop; nop; nop; syscall\n")
    tools.call("as", "k.s", "-o", "k.o")
    for name, identity in (("vmlinux", "12345678"), ("other", "87654321")):
        tools.call("ld", "-n", "-Ttext=0xffffffff81000000", f"--build-id=0x{identity}", "k.o",
                   "--section-start=.note.gnu.build-id=0xffffffff81001000", "-o", name)
    memory, start = dumps.Memory(random.Random(1)), 0xFFFFFFFF81000000 + 0x2A00000
    memory.map(start, b"\x90\x0f\x1f\x00\x0f\x05")
    words = memory.add_ring(pt.visit(start))
    facts = ["KERNELOFFSET=2a00000", "BUILD-ID=12345678",
             f"SYMBOL(swapper_pg_dir)={0xFFFFFFFF80000000 + memory.root:x}"]
    words.append(tools.write("vmcore", dumps.vmcore(memory.runs(), facts)))
    expected = [("_start", 0), ("patched", 0), ("patched", 3)]
    tools.write("root/usr/lib/debug/.build-id/12/345678.debug", open("vmlinux", "rb").read())
    for option in (["--image", "vmlinux"], ["--sysroot", "root"]):
        assert [(row["sym"], row["off"]) for row in tools.records(*words, *option)] == expected
    assert re.search("87654321.*12345678",
                     tools.run("list", *words, "--image", "other", status=3).err)


def test_the_core_of_a_process():
    """gdb dumps no code that a file holds, so that comes from the files that the core names."""
    tools.need("gdb")
    program = tools.compile_program("ring_owner.c", "owner", "-O1")
    done = tools.call("gdb", "-batch", "-nx", "-ex", "run", "-ex", "gcore core", program)
    ring, function = re.search(r"ring 0x(\w+) function 0x(\w+)", done.out).groups()
    words = ["core", "/offline", "/output_base", ring, "/output_mask", "fff"]
    rows = tools.records(*words)
    assert int(rows[0]["addr"], 16) == int(function, 16)
    assert all(row["sym"].endswith("getppid") for row in rows)
    assert "libc" in rows[0]["image"] and rows[-1]["text"] == "syscall"
    assert "/offline" in tools.run("list", "core", status=3).err


@pytest.mark.parametrize("kind", ["windows_full", "windows_bitmap"])
def test_modules_of_a_windows_kernel(driver, kind):
    memory, image = dumps.Memory(random.Random(2)), windows.loaded(driver.path)
    frames = memory.map(KERNEL, image)
    # Windows has put the page of code on its standby list.
    memory.write(memory.entry(KERNEL + 0x1000), pt.little(frames[1] | 0x880, 8))
    modules = dumps.add_module_list(memory, KERNEL - 0x100000, [
        ("\\SystemRoot\\system32\\ntoskrnl.exe", KERNEL - 0x2000000, 0x1000000),
        ("\\??\\C:\\Treiber\\für alle\\Shapes.dll", KERNEL, len(image))])
    words = memory.add_ring(windows.call_trace(KERNEL + windows.exports(driver.path)["straight"]))
    words.append(tools.write("MEMORY.DMP", getattr(dumps, kind)(memory, modules)))
    assert re.search(r"Shapes!straight\+0x4 +call", tools.run("decode", *words, "/symbols").out)
    tools.write(f"store/shapes.pdb/{windows.store_key(driver.path)}/shapes.pdb",
                driver.path.with_suffix(".pdb").read_bytes())
    done = tools.run("decode", *words, "/src", "--symbol-path", "store", "--strict")
    assert "Shapes!hidden" in done.out and "[windows.cc:55]" in done.out and not done.err
    assert "hidden" in tools.run("profile", *words, "--symbol-path", "store").out
    rows = tools.records(driver.path, *words, "-p", "hidden", command="annotate", kinds=("insn",))
    assert {row["counts"]["executed"] for row in rows} == {1}


def minidump(image, base, memory=(), ipt=None, has_record=True):
    tools.need("yaml2obj-16")
    record = (b"RSDS" + bytes.fromhex(windows.header(image.path, "PDBGUID").strip("()")) +
              struct.pack("<I", 1) + b"D:\\build\\shapes.pdb\0") * has_record
    stamp = re.search(r"0x\w+", windows.header(image.path, "TimeDateStamp"))[0]
    ranges = "".join(f"\n      - Start of Memory Range: {address:#x}\n        Content: "
                     f"'{data.hex()}'" for address, data in memory)
    tools.write("dump.yaml", f"""--- !minidump
Streams:
  - Type: SystemInfo
    Processor Arch: AMD64
    Processor Level: 6
    Processor Revision: 0x5504
    Platform ID: Win32NT
    CPU: {{ Vendor ID: GenuineIntel, Version Info: 0, Feature Info: 0 }}
  - Type: ModuleList
    Modules:
      - Base of Image: {base:#x}
        Size of Image: {windows.header(image.path, "SizeOfImage")}
        Time Date Stamp: {int(stamp, 16)}
        Module Name: 'C:\\Program Files\\App\\SHAPES.DLL'
        CodeView Record: '{record.hex()}'
  - Type: MemoryList
    Memory Ranges: {ranges or "[]"}
""" + (f"  - Type: 0x17\n    Content: '{ipt.hex()}'\n" if ipt else ""))
    tools.call("yaml2obj-16", "dump.yaml", "-o", "app.dmp")
    return "app.dmp"


def test_a_minidump(driver):
    base = 0x7FF712340000
    trace = windows.call_trace(base + windows.exports(driver.path)["straight"])
    expected = tools.records(tools.write("run.pt", trace), "--image", f"{driver.path}@{base:#x}")
    ring = [minidump(driver, base, [(0x20000, trace.ljust(0x1000, b"\0"))]), "/offline",
            "/output_base", "20000", "/output_mask", "fff"]
    assert "SHAPES.DLL: not found" in tools.run("list", *ring).err
    assert tools.info(*ring)["model"] == 0x55
    stamp = re.search(r"0x(\w+)", windows.header(driver.path, "TimeDateStamp"))[1]
    size = int(windows.header(driver.path, "SizeOfImage"))
    tools.write(f"store/shapes.dll/{stamp:0>8}{size:x}/shapes.dll", driver.path.read_bytes())
    shutil.copytree(driver.path.parent, "root/program files/app")

    def shown(rows):
        return [(row["addr"], row["text"], row["sym"], row["line"]) for row in rows]

    for words in ([*ring, "--image", driver.path], [*ring, "--sysroot", "root"],
                  [*ring, "--symbol-path", "store", "--symbol-path", "root/program files/app"],
                  ["run.pt", "--image", "app.dmp", "--image", driver.path]):
        assert shown(tools.records(*words)) == shown(expected)
    # With the code in the dump, the PDB alone names it.
    minidump(driver, base, [(base + 0x1000, windows.sections(driver.path)[0x1000])],
             dumps.ipt({0x1A4: trace}, 0x1000))
    shutil.copy(driver.path.with_suffix(".pdb"), ".")
    assert shown(tools.records("app.dmp")) == shown(expected)
    assert tools.info("app.dmp")["threads"][0]["tid"] == 0x1A4


@pytest.mark.parametrize("has_record", [True, False])
def test_a_module_of_another_build_is_not_used(driver, has_record):
    trace = windows.call_trace(driver.base + windows.exports(driver.path)["straight"])
    minidump(driver, driver.base, ipt=dumps.ipt({4: trace}, 0x1000), has_record=has_record)
    windows.build(".", "x86-64", "-O0", link=["/timestamp:1"])
    done = tools.run("list", "app.dmp", "--strict", status=4)
    assert "differ" in done.err and "missing-code" in done.out
    shutil.copy(driver.path, ".")
    os.remove("shapes.pdb")
    assert not tools.run("list", "app.dmp", "--strict").err


def test_a_minidump_that_windows_wrote():
    """Its thread faulted at 0x40429e, by the expected output that comes with it."""
    path = tools.shared("rust-minidump/testdata/test.dmp")
    trace = pt.sync(bits=32) + pt.ip(pt.PGE, 0x40429E) + pt.ip(pt.FUP, 0x40429E) + pt.ip(pt.PGD)
    trace += pt.ip(pt.PGE, 0x7C90EB94) + pt.ip(pt.PGD) + pt.ip(pt.PGE, 0x40429E) + pt.ip(pt.PGD)
    rows = tools.records(tools.write("run.pt", trace), "--image", path)
    assert (rows[-2]["text"], rows[-2]["image"]) == ("ret", "C:\\WINDOWS\\system32\\ntdll.dll")
    assert (rows[-1]["reason"], rows[-1]["image"]) == ("missing-code", "c:\\test_app.exe")


@pytest.mark.parametrize("kind", KINDS[1:])
def test_damage(sample, kind):
    box = Machine(sample)
    whole = box.dump(kind)[0].read_bytes()
    used = [at for at, byte in enumerate(whole[:0x2400]) if byte not in b"\0PAGE"]
    for _ in range(25):
        data = bytearray(whole)
        for at in box.run.random.sample(used, 4):
            data[at] = box.run.random.choice([0, 0xFF, 0x7F, 1])
        tools.run("info", tools.write("dump", bytes(data)), *box.words, status={0, 3})
    for size in (10, 0x100, 0x2010, len(whole) // 2):
        assert tools.run("info", tools.write("dump", whole[:size]), *box.words, status={0, 3}).err


@pytest.mark.parametrize("content, cause", [
    (b"PAGEDUMP" + bytes(0x2000), "x86-64"),
    (bytes(dumps.windows_header(0, 0, 4)), ".dump /f"),
    (b"makedumpfile".ljust(5000, b"\0"), "makedumpfile -R"),
])
def test_dumps_that_are_not_read(content, cause):
    assert cause in tools.run("info", tools.write("dump", content), status=3).err
