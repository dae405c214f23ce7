"""Building Windows images with clang and lld-link, and asking LLVM about them."""

import collections
import json
import pathlib
import re
import struct

from . import pt, tools

TARGETS = {"x86-64": "x86_64", "x86": "i686", "arm64": "aarch64"}
Image = collections.namedtuple("Image", "path base instructions")


def build(folder, machine="x86-64", *flags, link=(), source="windows.cc", is_local=False):
    """Leaves a DLL and its PDB in the folder."""
    for program in ("clang-16", "lld-link-16", "llvm-dlltool-16"):
        tools.need(program)
    folder = pathlib.Path(folder).resolve()
    tools.write(folder / "other.def", "LIBRARY other.dll\nEXPORTS\nborrowed\n")
    kind = {"x86-64": "i386:x86-64", "x86": "i386", "arm64": "arm64"}[machine]
    tools.call("llvm-dlltool-16", "-m", kind, "-d", "other.def", "-l", "other.lib", cwd=folder)
    tools.call("clang-16", f"--target={TARGETS[machine]}-pc-windows-msvc", "-g", "-gcodeview",
               "-fno-exceptions", "-funwind-tables", "-c",
               source if is_local else tools.TESTS / "programs" / source,
               "-o", "own.obj", *(flags or ["-O2"]), cwd=folder)
    tools.call("lld-link-16", "/debug", "/dll", "/noentry", "/nodefaultlib", "/opt:noicf",
               "own.obj", "other.lib", "/out:shapes.dll",
               "/pdbaltpath:D:\\build\\shapes.pdb", *link, cwd=folder)
    return read(folder / "shapes.dll")


def read(path):
    """Its instructions are their text, by address."""
    tools.need("llvm-objdump-16")
    listing = tools.call("llvm-objdump-16", "-d", "--no-show-raw-insn", path).out
    found = re.findall(r"^ *([0-9a-f]+): \s*(.*)$", listing, re.MULTILINE)
    return Image(path, int(header(path, "ImageBase"), 16),
                 {int(address, 16): text for address, text in found})


def header(path, field):
    text = tools.call("llvm-readobj-16", "--file-headers", "--coff-debug-directory", path).out
    return re.search(rf"{field}: (.*)", text)[1]


def store_key(path):
    """Of its PDB: the GUID as it is written, and the age."""
    raw = bytes.fromhex(header(path, "PDBGUID").strip("()"))
    return ("%08X%04X%04X" % struct.unpack("<IHH", raw[:8]) + raw[8:].hex().upper() +
            "%X" % int(header(path, "PDBAge")))


def exports(path):
    text = tools.call("llvm-readobj-16", "--coff-exports", path).out
    return {name: int(place, 16) for name, place in re.findall(r"Name: (.*)\s+RVA: (.*)", text)}


def sections(path):
    """Each one's place, and its bytes in the file."""
    data = pathlib.Path(path).read_bytes()
    text = tools.call("llvm-readobj-16", "--sections", path).out
    found = re.findall(r"VirtualAddress: (.*)\s+RawDataSize: (.*)\s+PointerToRawData: (.*)", text)
    return {int(place, 16): data[int(at, 16):][:int(size)] for place, size, at in found}


def loaded(path):
    """As it lies in memory at the address that it was linked for."""
    memory = bytearray(int(header(path, "SizeOfImage")))
    for place, data in {0: pathlib.Path(path).read_bytes()[:0x400], **sections(path)}.items():
        memory[place:place + len(data)] = data
    return bytes(memory)


def llvm_frames(image):
    """For each instruction, (function, file:line) of each frame, innermost first."""
    tools.need("llvm-symbolizer-16")
    asked = "".join(f"{address:#x}\n" for address in image.instructions).encode()
    done = tools.call("llvm-symbolizer-16", "--output-style=JSON", f"--obj={image.path}",
                      input=asked)
    return [[(frame["FunctionName"], f"{frame['FileName']}:{frame['Line']}")
             for frame in json.loads(line)["Symbol"]] for line in done.out.splitlines()]


def our_frames(image, **options):
    """For each instruction, its symbol and the same."""
    is_arm = "ARM64" in header(image.path, "Machine")
    trace = tools.write("any.trace", "1 clk IT (1) 00001000 d503201f O EL3h_s : NOP\n" * 4
                        if is_arm else pt.visit(0x1000))
    asked = "".join(f"{address:x}\n" for address in image.instructions).encode()
    done = tools.call(tools.BUILD / "tests" / "symbolize", trace, image.path, input=asked,
                      **options)
    rows = [line.split("\t") for line in done.out.split("\n")[:-1]]
    return [(row[0], list(zip(row[1::2], row[2::2]))) for row in rows]


def call_trace(address, bits=64):
    """Of the function `straight`, which has one call and no other branch."""
    return pt.sync(bits=bits) + pt.ip(pt.PGE, address) + pt.tnt("T") + pt.ip(pt.PGD)
