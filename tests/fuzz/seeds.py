"""The fuzz targets' first inputs, made of the tests' own files. docs/fuzzing.md has their form.

`python -m fuzz.seeds FOLDER TARGET...` fills a folder for each target there, and `traces`.
"""

import contextlib
import gzip
import json
import os
import pathlib
import random
import shutil
import struct
import sys
import tempfile
import zlib

import pytest
import test_cases
import test_dumps
import test_perf_data
from support import arm, dumps, etm, gpu, machine, profiles, pt, tarmac, tools, walked, windows
from support.gpu import note
from support.perfdata import PerfData

BASE = 0x400000
NAME_MESSAGE = 0x7477
START = """.globl _start, strlen
_start: mov $1, %edi; call main; mov $60, %eax; xor %edi, %edi; syscall
strlen: mov $8, %eax; ret
.section .note.GNU-stack, ""
"""
# In the order of the first byte of an input that chooses among them.
TRACES = ["x86.tw", "arm.tarmac", "snapshot", "gpu.tw"]


def read(path):
    return pathlib.Path(path).read_bytes()


def join(main, parts):
    """`parts` are pairs of a name and its bytes, or a dict of those."""
    pairs = parts.items() if isinstance(parts, dict) else parts
    return bytes(main) + b"".join(b"\n@@@ %s\n%s" % (name.encode(), data) for name, data in pairs)


def options(flags=0, model=0, clock=(0, 0, 0, 0, 0), ring=(0, 0), cr3=0, levels=0, within=(0, 0)):
    return struct.pack("<8B6Q", flags, model, 0, *clock, *ring, cr3, levels, *within)


def ring_options(words, **more):
    return options(12, ring=(int(words[3], 16), int(words[5], 16)), **more)


def opened(path):
    """A .tw file as the parts that are packed into it again."""
    data = read(path)
    return join(b"", [
        ("%d-%d-%d" % struct.unpack_from("<H2xIQ", data, start + 4),
         tools.call("zstd", "-d", input=data[start + 36:end]).stdout)
        for start, end, kind in gpu.chunks(data) if kind != 1])


def lines(choice, *texts):
    return bytes([choice]) + "\n".join(texts).encode()


def x86_run(seed, features=(), count=200):
    chance = random.Random(seed)
    program = machine.Program(chance, BASE, functions=6)
    processor = machine.Processor(chance, features, period=100)
    return processor.run(machine.Thread(chance, program), count), program.code


def small_program(name="app", *flags):
    """lines.c without the C library, and with no path of this machine."""
    return tools.compile_program(
        "lines.c", name, tools.write("start.s", START).name, "-nostdlib", "-static", "-O1",
        "-Wl,-z,noseparate-code", f"-ffile-prefix-map={tools.TESTS}=.",
        f"-ffile-prefix-map={os.getcwd()}=.", *flags)


def recording():
    tools.run("record", "-q", "-o", "x86.tw", "--", small_program())
    return "x86.tw"


def arm_steps(seed, count=40):
    return arm.Program(random.Random(seed), ["a64", "a32"][seed % 2], count=4).run(count, 0.03)


def tarmac_text(style, seed, count=25):
    steps = arm_steps(seed, count)
    return tarmac.text(style, steps, tarmac.invent_accesses(random.Random(seed), steps)).encode()


def kernel_notes(device="tgllp"):
    """A loop, a load and a store, with a buffer that has a name."""
    after = {"skl": ""}.get(device, "{@1}")
    send = {"skl": "send (8|M0) r12 r10 0xC 0x02106EFF",
            "tgllp": "send.dc1 (8|M0) r12 r10 null 0x0 0x02106EFF {@1}",
            "acm-g10": "send.dc1 (8|M0) r12 r10 null:0 0x0 0x02106EFF {@1}"}[device]
    return gpu.assembled(f"""
        mov (8|M0) r10.0<1>:ud 0x0:ud
        top:
        add (8|M0) r10.0<1>:ud r10.0<8;8,1>:ud 0x4:ud {after}
        {send}
        mul (8|M0) r11.0<1>:f r1.0<8;8,1>:f r2.0<8;8,1>:f
        cmp (8|M0) (lt)f0.0 null<1>:ud r10.0<8;8,1>:ud 0x10:ud {after}
        (f0.0) while (8|M0) top""", bytes(range(256)), device)


def make_traces(folder):
    """The sound traces that some targets work on."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(recording(), folder)
    tools.write(folder / "arm.tarmac", tarmac_text("fast", 2, 200))
    etm.snapshot([etm.encode(etm.whole(arm_steps(1, 300)))], folder=str(folder / "snapshot"))
    gpu.write_capture(folder / "gpu.tw", kernel_notes())


def seed_pt():
    for path in sorted(tools.TESTS.glob("cases/*.case")):
        case = test_cases.parse(path)
        test_cases.build(case)
        words = case.get("options", "6/0").replace("--cpu", "").split()
        yield join(read("trace.pt"), {
            "code@1000": read("code.bin"),
            "options": options(model=int(words[0][2:]),
                               within=(0x1000, 0x100F * (len(words) > 1)))})
    for seed, feature in enumerate(machine.Processor.FEATURES):
        trace, code = x86_run(seed, ["timing", feature])
        yield join(trace, {f"code@{BASE:x}": code, "options": options(clock=(2, 100, 24, 3, 1))})


def pt_data(**kind):
    trace, code = x86_run(1, ["timing"] * kind.get("timed", 0), 60)
    data = PerfData(cpuid="GenuineIntel,6,85,4", **kind)
    data.name(7, 7, "app", is_exec=True, tsc=1)
    data.map(7, BASE, 4096, "/code", tsc=2)
    data.fork(8, 7, 8, tsc=3)
    data.start(7, 7, tsc=4)
    data.switch(7, 7, False, tsc=5)
    data.poke(BASE, code[:1], code[:1], tsc=6)
    data.aux(7, len(trace), False)
    data.trace(trace, **(dict(cpu=0) if kind.get("per_cpu") else dict(tid=7)))
    data.switch(7, 7, True, tsc=1 << 41)
    return data, {"code": code}


def sample_data(fields):
    main = tools.symbols(small_program())["main"]
    data = profiles.Samples("cycles", "instructions", fields=fields)
    data.map("/app", BASE, 0x1000, identity=profiles.build_id("app"))
    data.fork(2, 1, 10)
    data.execute(2, 20)
    for step in range(4):
        data.add(main + step, event=step % 2, chain=[profiles.IN_USER, main, main + 9],
                 branches=[(main + 9, main, 3), (main - 9, main, 4)], counters=[step, step])
    return data.save("perf.data")


def seed_perf():
    for kind in ({}, dict(timed=True), dict(timed=True, per_cpu=True, system_wide=True),
                 dict(snapshot=True, filters="filter 0x0/0x100@/code")):
        data, parts = pt_data(**kind)
        yield from (join(form, parts) for form in (data.as_file(), data.as_pipe(),
                                                   data.as_file(1), data.as_pipe(2)))
    data = PerfData(timed=True)
    data.map(7, 0x9000, 4096, "/jit-7.dump", tsc=100)
    data.map(7, test_perf_data.BASE, 4096, "//anon", tsc=600)
    data.trace(pt.visit(test_perf_data.BASE, pt.tsc(1000)), tid=7)
    rows = struct.pack("<QQQII", test_perf_data.BASE, 1, test_perf_data.BASE, 3, 0) + b"app.js\0"
    yield join(data.as_file(), {
        "jit-7.dump": struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 1) +
        test_perf_data.jit_record(2, 500, rows) +
        test_perf_data.jit_load(500, 1, b"made", test_perf_data.SHORT),
        "perf-7.map": b"%x 10 made\n" % test_perf_data.BASE})
    for fields in (0x107, 0x10FFF):
        yield join(read(sample_data(fields)), {"app": read("app")})
    steps = etm.whole(arm_steps(2))
    for kind in ((False, 0, True), (True, etm.TIMESTAMPS | etm.CONTEXT_IDS, False, True)):
        data = etm.PerfData(*kind)
        data.map(40, arm.BASE, 0x1000, "/code", tsc=2)
        data.turn(40, 40, 0, 10, etm.encode(steps, 40 * kind[0], 1000 * kind[0]))
        yield join(data.as_file(), {"code": read("code.bin")})


def recordings():
    yield recording()
    yield from (tools.TESTS / "recordings" / name for name in ("version-1.tw", "arm-1.tw"))
    tools.write("arm.tarmac", tarmac_text("fast", 2))
    for source in (["arm.tarmac"], ["x86.tw", "--from", 30]):
        tools.run("pack", *source, "-o", "packed.tw")
        yield "packed.tw"


def seed_tw():
    yield from map(opened, recordings())
    trace, code = x86_run(1)
    yield join(b"", {"8-0-0": trace, "2-0-0": b"".join([
        note(15, [6, 85, 4]), note(16, [0, 0, 4]), note(17, [0x9000, 0xA000], b"/lib", b"1234"),
        note(18, [BASE], body=code), note(2, [1, 1]), note(5, [0]), note(7, [0]), note(19, [0])])})
    data, parts = pt_data(timed=True)
    yield join(b"", {"2-0-0": note(4, [len(parts["code"])], b"/code"), "4-0-0": parts["code"],
                     "6-0-0": data.as_file()})


def seed_container():
    for path in recordings():
        yield from (read(path), read(path)[:-16])


def seed_cache():
    for choice in range(len(TRACES)):
        yield bytes([choice])
    yield struct.pack("<BHBQ", 0, 8, 8, 0x1000)


def seed_elf():
    for flags in ([], ["-gdwarf-4", "-O2"], ["-g0", "-s"]):
        entry = struct.unpack_from("<Q", read(small_program("app", *flags)), 24)[0]
        yield join(pt.visit(entry), {"app@": read("app")})
    tools.compile_program("inlined.c", "lib", "-shared", "-fPIC", "-nostdlib", "-O1",
                          "-Wl,-z,noseparate-code,-z,norelro")
    yield join(pt.visit(BASE + tools.symbols("lib")["main"]), {f"lib@{BASE:x}": read("lib")})


def small_pdb(path):
    """The same streams in blocks of 512 bytes, which leaves less padding to mutate."""
    data = read(path)
    size, _, _, directory_bytes, _, where = struct.unpack_from("<6I", data, 32)

    def gather(numbers, at, length):
        count = -(-length // size)
        return b"".join(data[number * size:][:size] for number in
                        struct.unpack_from(f"<{count}I", numbers, at))[:length], at + 4 * count

    def store(stream):
        first = len(out) // 512
        out.extend(stream + bytes(-len(stream) % 512))
        return b"".join(pt.little(number, 4) for number in range(first, len(out) // 512))

    directory, _ = gather(data, where * size, directory_bytes)
    at = 4 + 4 * struct.unpack_from("<I", directory)[0]
    out, listed = bytearray(data[:512]), directory[:at]
    for length, in struct.iter_unpack("<I", directory[4:at]):
        stream, at = gather(directory, at, length % 0xFFFFFFFF)
        listed += store(stream)
    where = store(store(listed))
    out[32:56] = struct.pack("<5I", 512, 1, len(out) // 512, len(listed), 0) + where
    return bytes(out)


def seed_pe():
    for target, link in (("x86-64", []), ("x86", []), ("x86-64", ["/debug:symtab"])):
        image = windows.build(".", target, link=link)
        trace = windows.call_trace(BASE + min(windows.exports(image.path).values()),
                                   32 if target == "x86" else 64)
        yield join(trace, {f"shapes.dll@{BASE:x}": read(image.path)})
    image = windows.build(".", "x86-64", "-O1", "-gdwarf", link=["/debug:dwarf"])
    yield join(windows.call_trace(image.base + 0x1000), {"shapes.dll@": read(image.path)})


def seed_pdb():
    for target, level in (("x86-64", "-O2"), ("x86-64", "-O0"), ("x86", "-O2")):
        windows.build(".", target, level)
        yield small_pdb("shapes.pdb")


def small_memory():
    """Its few pages lie together, from the second on."""
    trace, code = x86_run(3)
    memory = dumps.Memory(random.Random(1))
    memory.pages, memory.free = {}, list(range(0x20000, 0, -dumps.PAGE))
    memory.root = memory.take()
    memory.map(BASE, code)
    return memory, memory.add_ring(pt.sync(status=pt.pip(memory.root)) + trace, 1)


def kdump(memory, facts):
    """As makedumpfile's IMPLEMENTATION has it, with zlib."""
    head = (b"KDUMP   \6".ljust(272, b"\0") + b"x86_64").ljust(424, b"\0")
    head = (head + struct.pack("<4I", 1, dumps.PAGE, 1, 2)).ljust(dumps.PAGE, b"\0")
    more = (struct.pack("<32x4Q", dumps.PAGE + 64, len(facts), 0, 0) + facts).ljust(4096, b"\0")
    bits = pt.little(sum(1 << at // dumps.PAGE for at in memory.pages), dumps.PAGE)
    descriptors, pages = b"", b""
    for _, page in sorted(memory.pages.items()):
        packed = zlib.compress(page)
        descriptors += struct.pack("<Q2I8x", 4 * dumps.PAGE + 24 * len(memory.pages) + len(pages),
                                   len(packed), 1)
        pages += packed
    return head + more + 2 * bits + descriptors + pages


def seed_dump():
    memory, words = small_memory()
    facts = ["PAGESIZE=4096", "NUMBER(phys_base)=-16777216", "KERNELOFFSET=1000", "BUILD-ID=1234",
             f"SYMBOL(init_top_pgt)={0xFFFFFFFF81000000 + memory.root:x}"]
    yield join(read(memory.raw("raw")), {"options": ring_options(words, cr3=memory.root)})
    ring = {"options": ring_options(words)}
    yield join(dumps.vmcore(memory.runs(), facts), ring)
    packed = kdump(memory, "\n".join(facts).encode())
    yield join(packed, ring)
    yield join(b"makedumpfile".ljust(4096, b"\0") + struct.pack(">2Q", 0, 500) + packed[:500] +
               struct.pack(">2Q", 4096, len(packed) - 4096) + packed[4096:] + b"\xff" * 16, ring)
    modules = dumps.add_module_list(memory, BASE + 0x4000, [("\\a.sys", BASE, 0x1000)])
    yield from (join(kind(memory, modules), ring)
                for kind in (dumps.windows_full, dumps.windows_bitmap))
    image = windows.build(".")
    trace = windows.call_trace(BASE + windows.exports(image.path)["straight"])
    for kept in ([(BASE, windows.loaded(image.path))], []):
        dump = read(test_dumps.minidump(image, BASE, kept, dumps.ipt({7: trace}, 64)))
        yield join(dump, {} if kept else {"shapes.dll": read(image.path)})
    elf = read(small_program("app", "-g0", "-s"))
    files = struct.pack("<5Q", 1, 4096, BASE, BASE + 4096, 0) + b"/app\0"
    core = bytearray(dumps.vmcore([[BASE, elf]], ["." * 80]))
    notes = (dumps.note("CORE", 0x46494C45, files) +
             dumps.note("CORE", 6, struct.pack("<4Q", 33, BASE, 0, 0))).ljust(400, b"\0")
    core[176:176 + len(notes)] = notes
    struct.pack_into("<2Q", core, 136, BASE, 0)
    yield join(pt.visit(struct.unpack_from("<Q", elf, 24)[0]), {"core@": core})


def seed_tarmac():
    for seed, style in enumerate(2 * tarmac.STYLES):
        yield tarmac_text(style, seed, 12)
    yield join(tarmac_text("fast", 1, 8), {"code@": read("code.elf")})
    yield tarmac_text("gem5", 2, 4).decode().encode("utf-16")


def seed_snapshot():
    for seed, config in enumerate([0, etm.CYCLES, etm.TIMESTAMPS | etm.CONTEXT_IDS]):
        packets = etm.encode(etm.whole(arm_steps(seed)), 7 * (seed == 2), 99 * (seed == 2),
                             seed == 1)
        folder = pathlib.Path(etm.snapshot([packets] * (1 + seed // 2), config, f"shot{seed}"))
        parts = {path.name: read(path).replace(b"mem/", b"")
                 for path in sorted(folder.rglob("*.*"))}
        yield join(parts.pop("snapshot.ini"), parts)
        yield join(etm.frames({0x10: packets}),
                   {"etm": etm.option(config).encode(), f"code@{arm.BASE:x}": read("code.bin")})


def seed_bundle():
    trace, code = x86_run(2, ["timing"], 60)
    yield from (join(dumps.ipt({5: trace, 6: trace}, 128, has_header), {f"code@{BASE:x}": code})
                for has_header in (False, True))
    process = {"pid": 5, "triple": "x86_64", "threads": [{"tid": 5, "iptTrace": "trace"}],
               "modules": [{"file": "code", "systemPath": "/app", "loadAddress": BASE,
                            "uuid": "1234ABCD"}]}
    cpus = {"cpus": [{"id": 0, "iptTrace": "trace", "contextSwitchTrace": "switches"}],
            "tscPerfZeroConversion": {"timeMult": 1 << 30, "timeShift": 31, "timeZero": "500"}}
    switches = b"".join(struct.pack("<I2H4IQ", 15, is_out << 13, 32, 0, 0, 5, 5, 1 << 38 + is_out)
                        for is_out in (0, 1))
    for more in ({"processes": [process]}, {"processes": [process], **cpus},
                 {"kernel": {"file": "code", "loadAddress": hex(BASE)}, **cpus}):
        text = json.dumps({"type": "intel-pt", "cpuInfo": {"family": 6, "model": 79}, **more})
        yield join(text.encode(), {"trace": trace, "code": code, "switches": switches})


def seed_callgrind():
    profiles.callgrind("counts", "--collect-jumps=yes", "--cache-sim=yes", small_program())
    text = read("counts").replace(os.getcwd().encode(), b"")
    yield from (text, join(text, {"app": read("app")}))
    tools.run("export", recording(), "--format", "callgrind", "-o", "counts")
    yield read("counts")


def seed_pprof():
    tools.run("export", recording(), "--format", "pprof", "-o", "run.pprof")
    yield from (read("run.pprof"), gzip.decompress(read("run.pprof")))
    tools.run("profile", sample_data(0x10FFF), "--sysroot", ".", "-o", "run.pprof")
    plain = gzip.decompress(read("run.pprof"))
    yield from (plain, join(plain, {"app": read("app")}))


def seed_gdb():
    main = f"{tools.symbols(small_program())['main']:x}"
    for choice in range(3):
        yield lines(choice, "qSupported:swbreak+", "?", "qC", "Hg1", "T1", "g", "p10", "p0",
                    f"m{main},20", "m5abffffff00,100", "m8000,10", "qAttached", "!-", "!$g#00", "D")
        yield lines(choice, "QStartNoAckMode", f"Z0,{main},1", "Z2,8000,4", "Z1,10008,4", "bc", "c",
                    "s", "bs", f"vCont;r{main},ffffff:1;c", "vCont;s:1", f"z0,{main},1", "!\3", "k")
        yield lines(choice, *(f"qXfer:{name}:0,100" for name in (
            "features:read:target.xml", "threads:read:", "auxv:read:", "libraries-svr4:read:",
            "exec-file:read:")), "qRcmd,656e64", "vFile:setfs:0",
            f"vFile:open:{os.path.abspath('app').encode().hex()},0,0", "vFile:pread:0,40,0",
            "vFile:fstat:0", "vFile:close:0", "M0,1:00", "vKill;1")


def seed_stub():
    trace, code = x86_run(3, count=40)
    first = "PacketSize=4000;qXfer:btrace:read+"
    document = ('l<btrace><pt><pt-config><cpu family="6" model="85" stepping="4"/></pt-config>'
                f"<raw>{trace.hex()}</raw></pt></btrace>")
    page = code.ljust(4096, b"\0").hex()
    yield "\n".join([first, 'l<threads><thread id="p1.2" name="app"/></threads>', "OK", document,
                     "l/app", "l", 'l<list><library name="/lib" l_addr="0x9000"/></list>', "E01",
                     page]).encode()
    yield "\n".join(["T05", first, "", "m1", "l", "OK", document, "", "", "", "!$0*~#d8", page]
                    ).encode()
    registers = "".join(f'<reg name="{name}"/>' for name in ("cr0", "cr3", "cr4", "efer"))
    yield join("\n".join([
        first, "0", "OK", 'l<target><xi:include href="a.xml"/></target>', f"l<f>{registers}</f>",
        "01000000", "00100000", "20000000", "00050000", trace.ljust(4096, b"\0").hex(), page
    ]).encode(), {"options": options(4, ring=(0x1000, 0xFFF))})


def request(command, **arguments):
    return json.dumps({"seq": 1, "command": command, "arguments": arguments},
                      separators=(",", ":"))


def seed_dap():
    main = hex(tools.symbols(small_program())["main"])
    start = [request("initialize", linesStartAt1=True), request("launch", stopOnEntry=True),
             request("configurationDone")]
    source = {"path": "lines.c", "sourceReference": 1}
    for choice in range(len(TRACES)):
        yield lines(choice, *start, request("threads"), request("stackTrace", threadId=1, levels=9),
                    request("scopes", frameId=1), request("variables", variablesReference=1),
                    request("disassemble", memoryReference=main, instructionCount=4,
                            instructionOffset=-2), request("source", **source))
        yield lines(choice, *start,
                    request("setBreakpoints", source=source, breakpoints=[{"line": 20}]),
                    request("setFunctionBreakpoints", breakpoints=[{"name": "total"}]),
                    request("setInstructionBreakpoints",
                            breakpoints=[{"instructionReference": main, "offset": 1}]),
                    *(request(name, threadId=1, granularity="instruction") for name in (
                        "continue", "next", "stepIn", "stepOut", "stepBack", "reverseContinue",
                        "pause", "terminate", "disconnect")))
        yield lines(choice, *start, *(request("evaluate", expression=text, context="repl")
                                      for text in ("goto 50%", "bt", "x 0x8000", "info registers",
                                                   "b main", "watch x1", "rc", "counts", "help")))
    yield lines(0, "!Content-Length: 2\r", "!\r", "!{}", request(
        "launch", images=["a@0x10"], sourceMap={"/a": "b"}, sysroot=".", workItem="1", launch=1))


def seed_position():
    yield from (lines(0, text) for text in (
        "t1:12", "start\nend", "50%", "0.001 us", "factorial@-1", "lines.c:20@2", "total+0x0"))
    yield from (lines(1, text) for text in ("$x1", "[x1, #-8]\n0x8000,4", "*pc+4", "*0x10000"))
    yield from (lines(3, text) for text in ("r10:f", "r10.3:ud", "0x10:uw,4\nf0.0", "by_hand@1"))
    yield lines(2, "7\n0x10000")


def tbx_message(kind, body, data=b""):
    return struct.pack(f"<3I{len(body)}I", kind, 0, 4 * len(body), *body) + data


def seed_tbx():
    """A context whose ring starts a batch that launches the kernel, as the driver does it."""
    def store(address, *words, data=b""):
        data += struct.pack(f"<{len(words)}I", *words)
        return tbx_message(4, [0, address, len(data)], data)

    for choice, device in enumerate(["tgllp", "skl", "acm-g10"]):
        code = kernel_notes(device)[3][3]
        walk = [0x7105000D, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1, 255, 255]
        if device == "acm-g10":
            walk = [0x72080025, 0, 0, 0, 0, 255, 0, 1, 1, 1, *[0] * 8, 0x1000, 0, 0, 0, 0, 1,
                    *[0] * 15]
        parts = [b"by_hand\0", code, b"", b"", b"", b"", bytes(24)]
        name = b"".join(pt.little(len(part), 8) + part for part in parts)
        yield bytes([choice]) + b"".join([
            *(tbx_message(2, [0, page, page << 12 | 1, 0]) for page in (0x21, 0x22)),
            *(store(0x10000 + 0x1000 * level, 0x11001 + 0x1000 * level) for level in range(3)),
            store(0x13000, 1, 0, 0x1001, 0, 0x2001, 0), store(0x1000, data=code),
            store(0x100, 0x1000, 0, 0, 0, 0, 0, 1, 1),
            store(0x2000, 0x70020002, 0, 32, 0x100, *walk, 0x7A000004, 1 << 14, 0x200, 0, 1, 0,
                  0x10000002, 0x208, 0, 7, 0x0E004002, 7, 0x208, 0, 0x05000000),
            store(0x22000, 0x18800001, 0x2000, 0, 0),
            store(0x21000, 0x1100000B, 0x2034, 0, 0x2030, 16, 0x2038, 0x22000, 0x203C, 1, 0x2270,
                  0x10000, 0x2274, 0),
            tbx_message(NAME_MESSAGE, [0, 0, len(name)], name),
            tbx_message(0, [1, 0x2510, 0x20000]), tbx_message(0, [1, 0x2550, 1]),
            tbx_message(0, [0, 0x2234, 0]), tbx_message(5, [0, 0x200, 8])])


def seed_gpu():
    for device in gpu.DEVICES:
        yield opened(gpu.write_capture("one.tw", kernel_notes(device)))


seed_capture = seed_gpu


def compiled_captures():
    """Real kernels. They are slow to make, so the tests do without them."""
    for device in gpu.DEVICES if gpu.RUNNER.exists() else ():
        yield opened(walked.capture("all.tw", "parting", device=device, items=16, group=16))
        gpu.gpu("--device", device, "-o", "all.tw", "--", *gpu.command(
            tools.TESTS / "programs" / "kernels.cl", "functions", "atomics", "reduction", "bits",
            "integers", "rounding", "sizes", "private_arrays", items=gpu.GROUP))
        launch = []
        for each in gpu.notes("all.tw"):
            launch.append(note(*each))
            if each[0] == 14:
                yield join(b"", {"5-0-0": b"".join(launch)})
                launch = []


def save(folder, seeds, prefix="seed"):
    folder.mkdir(parents=True, exist_ok=True)
    return [tools.write(folder / f"{prefix}-{number}", seed) for number, seed in enumerate(seeds)]


def make(target, folder):
    """Uses the working folder for scratch. Gives the paths."""
    return save(folder / target, globals()[f"seed_{target}"]())


def main(folder, *targets):
    folder = pathlib.Path(folder).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(HOME=scratch, XDG_CACHE_HOME=scratch, TRACEWALK_ENGINE="translate",
                          DEBUGINFOD_URLS="")
        make_traces(folder / "traces")
        for target in targets:
            try:
                make(target, folder)
            except pytest.skip.Exception as reason:
                print(f"{target} lacks seeds: {reason}", file=sys.stderr)
        wanting = {"gpu", "capture"} & set(targets)
        compiled = list(compiled_captures()) if wanting else []
        for target in wanting:
            save(folder / target, compiled, "compiled")


if __name__ == "__main__":
    main(*sys.argv[1:])
