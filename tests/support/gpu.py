"""Running kernels on the emulator, and reading what Intel's disassembler says of them."""

import ctypes
import functools
import json
import pathlib
import random
import re
import struct
import subprocess

import pytest

from . import tools

RUNNER = tools.BUILD / "tests" / "run-kernel"
VENDORS = pathlib.Path("/etc/OpenCL/vendors")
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


def tool(name):
    """One of those in tests/tools."""
    return tools.BUILD / "tests" / f"{name}.so"


def command(source, *kernels, options="", items=ITEMS, group=GROUP):
    data = tools.write("input", struct.pack(f"{ITEMS}I", *INPUT))
    return [RUNNER, source, f"-DSIDE={SIDE} -DGROUP={GROUP} {options}", data, items, group,
            *kernels]


def results(kernel):
    return list(struct.unpack(f"{ITEMS}{'f' if kernel in FLOATS else 'I'}",
                              pathlib.Path(f"{kernel}.out").read_bytes()))


def run_body(body, *words, before="", width=16, items=ITEMS, group=GROUP, **options):
    source = tools.write("one.cl", f"""{before}
        __attribute__((intel_reqd_sub_group_size({width})))
        kernel void one(global uint *out, global uint *in) {{
            int id = get_global_id(0); {body} }}""")
    return gpu(*words, "--", *command(source, "one", options="-cl-std=CL2.0", items=items,
                                      group=group), **options)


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


def write_capture(path, launch):
    """A capture of one launch, from its notes."""
    data = b"".join(struct.pack(f"<HHI{len(numbers)}Q", kind, len(numbers), len(body), *numbers) +
                    text + b"\0" + body for kind, numbers, text, body in launch)
    hashed = ctypes.CDLL("libxxhash.so.0").XXH64
    hashed.restype = ctypes.c_uint64

    def chunk(kind, body):
        stored = tools.call("zstd", f"--stream-size={len(body)}", input=body).stdout
        header = b"TWCH" + struct.pack("<HHIQII", kind, 1, 0, 0, len(body), len(stored))
        return header + struct.pack("<Q", hashed(header, ctypes.c_size_t(28),
                                                 ctypes.c_uint64(0))) + stored

    first = chunk(5, data)
    return tools.write(path, b"\x89TWK\r\n\x1a\n" + struct.pack("<Q", 1) + first +
                       chunk(1, struct.pack("<Q", 16) + first[:36]) +
                       struct.pack("<Q", 16 + len(first)) + b"TWKEND\r\n")


def assembled(source, page):
    """The notes of a launch of one SIMD8 thread. `page` is at address 0, and r1 to r8 start as
    its beginning. Its outcome is not that of the code."""
    tools.need("iga64")
    tools.write("code.asm", f"{source}\n(W) send.ts (8|M0) null r127 null 0x0 0x02000010 {{EOT}}\n")
    tools.call("iga64", "-a", "-p=12p1", "code.asm", "-o", "code.krn")
    return [(8, [], b"tgllp", b""), (9, [0, 0, 0, 1, 1, 1], b"", b""),
            (10, [1, 8, 255, 1024, 8], b"", b""),
            (12, [1], b"by_hand", pathlib.Path("code.krn").read_bytes()),
            (13, [0], b"", page.ljust(4096, b"\0")), (14, [], b"", b"")]


def probed(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def disassemble(code):
    """iga64's JSON for each instruction, with its offset and text."""
    tools.need("iga64")
    words = ["iga64", "-d", "-p=12p1", "-n", "-Xprint-hex-floats", tools.write("code.krn", code)]
    found = [item for item in json.loads(tools.call(*words, "-Xprint-json").out)["insts"]
             if item["kind"] == "I"]
    lines = re.findall(r"^/\* \[(\w+)\] +\*/(.*?)(?://.*)?$", tools.call(*words, "-Xprint-pc").out,
                       re.MULTILINE)
    return [{**item, "offset": int(offset, 16), "text": " ".join(text.split())}
            for item, (offset, text) in zip(found, lines, strict=True)]


@functools.cache
def describe_message(unit, descriptor):
    return subprocess.run(["iga64", "-p=12p1", "-Xdsd", unit, "0x0", descriptor], text=True,
                          capture_output=True).stdout


def kinds(output):
    """The opcodes and messages in what tools/kinds.c prints, as iga64 names them."""
    tools.need("iga64")
    found = set()
    for text in re.findall(r"^ran: (?:\(\S+\) )?(.*)", output, re.MULTILINE):
        words = text.split()
        if not words[0].startswith("send."):
            found.add(words[0])
            continue
        about = describe_message(words[0].removeprefix("send."), words[6])
        name = re.search(r"^\S+ \((.*)\)$", about, re.MULTILINE)[1]
        found.add(re.sub(r" (with \w+|x\d+|flushing.*)$", "", name))
    return found
