"""Running kernels on the emulator, and reading what Intel's disassembler says of them."""

import ctypes
import ctypes.util
import functools
import json
import os
import pathlib
import random
import re
import struct
import subprocess

import pytest

from . import tools

RUNNER = tools.BUILD / "tests" / "run-kernel"
PARTS = tools.BUILD / "tests" / "gpu-parts"
VENDORS = pathlib.Path("/etc/OpenCL/vendors")
# With the name that iga64 has for each one's instructions.
DEVICES = {"tgllp": "12p1", "skl": "9", "acm-g10": "12p71"}
BRANCHES = {"if", "else", "endif", "while", "break", "cont", "goto", "join", "call", "ret",
            "jmpi"}
# With it the compiler uses no bound buffers.
POINTERS = "-cl-intel-greater-than-4GB-buffer-required"
SIDE, GROUP = 16, 64
ITEMS = SIDE * SIDE
FLOATS = ["product", "stencil", "functions", "natives"]
INTEGERS = ["reduction", "scan", "sort", "histogram", "divergent", "integers", "rounding",
            "private_arrays", "spills", "atomics", "wide_atomics", "sizes", "bits", "tickets"]
INPUT = [random.Random(seed).getrandbits(32) for seed in range(ITEMS)]

# The opcodes and messages that test_gpu.py and test_gpu_assembled.py must run.
COMPILED = set((tools.TESTS / "programs" / "gpu_kinds.txt").read_text().splitlines())
ASSEMBLED = {"fbl", "a64 untyped surface read", "a64 untyped surface write",
             "a64 qword scattering write"}

needs_driver = pytest.mark.skipif(not RUNNER.exists() or not (VENDORS / "intel.icd").exists(),
                                  reason="intel-opencl-icd or OpenCL's headers are not installed")


def gpu(*words, **options):
    return tools.run("gpu", "run", *words, **options)


def replay(*words, **options):
    return tools.run("gpu", "replay", *words, **options)


def launches(*words, **options):
    return [record for record in probed(replay("--json", *words, **options).out)
            if record["type"] == "launch"]


def audit(path):
    """That a capture's instructions do just what they declare; see programs/gpu_audit.c."""
    done = tools.call(tools.BUILD / "tests" / "gpu-audit", path, status={0, 1})
    assert re.fullmatch(r"[1-9]\d* lanes, \d+ touches\n", done.out), done.out


def tool(name):
    """One of those in tests/tools."""
    return tools.BUILD / "tests" / f"{name}.so"


def command(source, *kernels, options="", items=ITEMS, group=GROUP, data=None):
    data = tools.write("input", data or struct.pack(f"{ITEMS}I", *INPUT))
    return [RUNNER, source, f"-DSIDE={SIDE} -DGROUP={GROUP} {options}", data, items, group,
            *kernels]


def python(program, *words):
    """The command for one of tests/programs."""
    return ["/usr/bin/python3", "-B", tools.TESTS / "programs" / program, *words]


def pocl(*words):
    """Runs a command with PoCL as its only platform."""
    if not (VENDORS / "pocl.icd").exists():
        pytest.skip("pocl-opencl-icd is not installed")
    if not os.path.isdir("/sys/devices/system/cpu"):
        pytest.skip("PoCL needs /sys")
    return tools.call(*words, env={**os.environ, "OCL_ICD_VENDORS": VENDORS / "pocl.icd",
                                   "POCL_CACHE_DIR": os.getcwd()})


def results(kernel):
    return list(struct.unpack(f"{ITEMS}{'f' if kernel in FLOATS else 'I'}",
                              pathlib.Path(f"{kernel}.out").read_bytes()))


def run_body(body, *words, before="", width=16, items=ITEMS, group=GROUP, data=None, flags="",
             **options):
    source = tools.write("one.cl", f"""{before}
        __attribute__((intel_reqd_sub_group_size({width})))
        kernel void one(global uint *out, global uint *in) {{
            int id = get_global_id(0); {body} }}""")
    return gpu(*words, "--", *command(source, "one", options=f"-cl-std=CL2.0 {flags}", items=items,
                                      group=group, data=data), **options)


def output(code):
    """All that run_body() left, as numbers of one of `struct`'s types."""
    return [value for value, in struct.iter_unpack(code, pathlib.Path("one.out").read_bytes())]


def chunks(data):
    """Of a .tw file, as docs/tw-format.md has it: where each starts and ends, and its kind."""
    start = 16
    while data.startswith(b"TWCH", start):
        end = start + 36 + struct.unpack_from("<I", data, start + 24)[0]
        yield start, end, data[start + 4]
        start = end


def notes(path):
    """The type, numbers, text and bytes of each note of a capture."""
    whole = pathlib.Path(path).read_bytes()
    data = tools.call("zstd", "-d", input=b"".join(
        whole[start + 36:end] for start, end, kind in chunks(whole) if kind == 5)).stdout
    at = 0
    while at < len(data):
        kind, count, size = struct.unpack_from("<HHI", data, at)
        text = at + 8 + 8 * count
        end = data.index(b"\0", text) + 1
        yield (kind, struct.unpack_from(f"<{count}Q", data, at + 8), data[text:end - 1],
               data[end:end + size])
        at = end + size


def note(kind, numbers, text=b"", body=b""):
    return (struct.pack(f"<HHI{len(numbers)}Q", kind, len(numbers), len(body), *numbers) + text +
            b"\0" + body)


def pack_chunk(kind, flags, offset, size, stored):
    hashed = ctypes.CDLL("libxxhash.so.0").XXH64
    hashed.restype = ctypes.c_uint64
    header = b"TWCH" + struct.pack("<HHIQII", kind, flags, 0, offset, size, len(stored))
    checksum = hashed(header, ctypes.c_size_t(len(header)), ctypes.c_uint64(0))
    return header + struct.pack("<Q", checksum) + stored


def write_capture(path, launch):
    """A capture of one launch, from its notes."""
    data = b"".join(note(*each) for each in launch)

    def chunk(kind, body, offset=0):
        stored = tools.call("zstd", f"--stream-size={len(body)}", input=body).stdout
        return pack_chunk(kind, 1, offset, len(body), stored)

    whole, entries = b"\x89TWK\r\n\x1a\n" + struct.pack("<Q", 1), b""
    for offset in range(0, len(data), 1 << 22):
        part = chunk(5, data[offset:offset + (1 << 22)], offset)
        entries += struct.pack("<Q", len(whole)) + part[:36]
        whole += part
    return tools.write(path, whole + chunk(1, entries) + struct.pack("<Q", len(whole)) +
                       b"TWKEND\r\n")


def assembled(source, page, device="tgllp"):
    """The notes of a launch of one SIMD8 thread. `page` is at address 0, and r1 to r8 start as
    its beginning. Its outcome is not that of the code."""
    tools.need("iga64")
    end = {"tgllp": "send.ts (8|M0) null r127 null 0x0", "skl": "send (8|M0) null r127 0x27",
           "acm-g10": "send.gtwy (8|M0) null r127 null:0 0x0"}[device]
    # Arc's threads are given no payload.
    load = "(W) send.dc0 (8|M0) r1 r127 null:0 0x0 0x028845FD\n" * (device == "acm-g10")
    tools.write("code.asm", f"{load}{source}\n(W) {end} 0x02000010 {{EOT}}\n")
    tools.call("iga64", "-a", f"-p={DEVICES[device]}", "code.asm", "-o", "code.krn")
    return [(8, [], device.encode(), b""), (9, [0, 0, 0, 1, 1, 1], b"", b""),
            (10, [1, 8, 255, 1024, 8], b"", b""),
            (12, [1], b"by_hand", pathlib.Path("code.krn").read_bytes()),
            (13, [0], b"", page.ljust(4096, b"\0")), (14, [], b"", b"")]


def probed(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def disassemble(code, device="tgllp"):
    """iga64's JSON for each instruction, with its offset and text."""
    tools.need("iga64")
    words = ["iga64", "-d", f"-p={DEVICES[device]}", "-n", "-Xprint-hex-floats",
             tools.write("code.krn", code)]
    found = [item for item in json.loads(tools.call(*words, "-Xprint-json").out)["insts"]
             if item["kind"] == "I"]
    lines = re.findall(r"^/\* \[(\w+)\] +\*/(.*?)(?://.*)?$", tools.call(*words, "-Xprint-pc").out,
                       re.MULTILINE)
    return [{**item, "offset": int(offset, 16), "text": " ".join(text.split())}
            for item, (offset, text) in zip(found, lines, strict=True)]


@functools.cache
def describe_message(unit, descriptor, device="tgllp"):
    return subprocess.run(["iga64", f"-p={DEVICES[device]}", "-Xdsd", unit, "0x0", descriptor],
                          text=True, capture_output=True).stdout


def kinds(output, device="tgllp"):
    """The opcodes and messages in what tools/kinds.c prints, as iga64 names them."""
    tools.need("iga64")
    found = set()
    for text in re.findall(r"^ran: (?:\(\S+\) )?([^{\n]*)", output, re.MULTILINE):
        opcode, *words = text.split()
        if not opcode.startswith("send"):
            found.add(re.sub(r"^(bfn|dpas)\..*", r"\1", opcode))
        elif words[-1].startswith("0x"):
            found.add(name_message(opcode, *words[-2:], device))
    return found


def name_message(opcode, extra, descriptor, device):
    """Gen9's messages are Gen12's, with the unit as a number."""
    if device == "skl":
        units = {2: "smpl", 3: "gtwy", 7: "ts", 9: "dcro", 10: "dc0", 12: "dc1"}
        opcode, device = units[int(extra, 16) & 15], "tgllp"
    about = describe_message(opcode.removeprefix("send."), descriptor, device)
    if opcode in ("send.ugm", "send.slm"):
        return re.search(r"^\w+\.(ugm|slm)", about, re.MULTILINE)[0]
    name = re.search(r"^\S+ \((.*)\)$", about, re.MULTILINE)[1]
    return re.sub(r" (with \w+|x\d+|flushing.*)$", "", name)


def need_clblast():
    if not ctypes.util.find_library("clblast"):
        pytest.skip("libclblast is not installed")


def clpeak(device, size_bytes, *words, **options):
    """The names of its figures, on a device that seems to take only buffers of that size."""
    tools.need("clpeak")
    small = tools.compile_program("small_device.c", "small.so", "-shared", "-fPIC")
    done = gpu("--device", device, "env", f"LD_PRELOAD={small}",
               f"SMALL_DEVICE_BYTES={size_bytes}", "clpeak", *words, **options)
    return re.findall(r"^ {4,}(\S.*?) *: (?:-?[\d.]+|inf)(?: us)?$", done.out.partition("MHz")[2],
                      re.MULTILINE)


def expected_branch(iga, address):
    """The kind and the target of an instruction, and its text with addresses for its labels."""
    labels = []

    def place(match):
        labels.append(address + int(match[0]))
        return hex(labels[-1])

    is_branch = iga["op"] in BRANCHES
    text = re.sub(r"(?<= )-?\d+(?= |$)", place, iga["text"]) if is_branch else iga["text"]
    if not is_branch:
        return "indirect jump" if "EOT" in text else "plain", -1, text
    if not labels:
        return {"ret": "return", "call": "indirect call"}.get(iga["op"], "indirect jump"), -1, text
    # A goto that loops goes to its second label.
    target = labels[-1] if iga["op"] == "goto" and labels[-1] <= address else labels[0]
    is_jump = iga["op"] == "jmpi" and not re.match(r"\(\S*f\d", text)
    return "call" if iga["op"] == "call" else "jump" if is_jump else "conditional", target, text


def check_decoding(path, device):
    """That the views decode a capture's kernels as iga64 does. Gives their opcodes."""
    theirs = [iga for note in notes(path) if note[0] == 12 for iga in disassemble(note[3], device)]
    ours = [record for record in probed(tools.call(PARTS, path).out) if record["type"] == "insn"]
    for insn, iga in zip(ours, theirs, strict=True):
        assert insn["address"] == ours[0]["address"] + iga["offset"]
        *expected, text = expected_branch(iga, insn["address"])
        assert [insn["kind"], insn["target"]] == expected, (insn, text)
        # The command spells a truth table out, and the library does not.
        assert iga["op"] == "bfn" or insn["text"] == text, (insn, text)
    return {iga["op"] for iga in theirs}
