"""Instructions that the compiler rarely emits, assembled by iga64 and run from captures.

The expected values follow the definitions in the vISA manual of Intel's graphics compiler.
"""

import math
import random
import struct

import pytest
from support import gpu

WORD = 2 ** 32
SOURCES = [[random.Random(8 * source + lane).getrandbits(32) for lane in range(8)]
           for source in range(3)]
REALS = [[value / WORD * 6 + 0.5 for value in source] for source in SOURCES]
PAGE = struct.pack("24I24f", *sum(SOURCES, []), *sum(REALS, []))


def signed(value):
    return value - (value >> 31 << 32)


def run(source, *words, device="tgllp", **options):
    gpu.write_capture("run.tw", gpu.assembled(source, PAGE, device))
    return gpu.replay(*words, "run.tw", **{"status": 1, **options})


def ends_with(source, layout="8I", device="tgllp"):
    """What the code leaves in r10."""
    last = gpu.probed(run(source, "-t", gpu.tool("probe"), device=device).out)[-2]
    return list(struct.unpack_from(layout, bytes.fromhex(last["registers"]), 320))


def operands(opcode, kind, count):
    """For r10 and as many of r1 to r3, or of r4 to r6 for floats."""
    regions = ["<8;1>", "<8;1>", "<1>"] if count == 3 else ["<8;8,1>"] * count
    return f"{opcode} (8|M0) r10.0<1>:{kind} " + " ".join(
        f"r{number}.0{region}:{kind}"
        for number, region in enumerate(regions, 1 + 3 * (kind == "f")))


def field(width, offset, value):
    return value >> offset % 32 & (1 << width % 32) - 1


def parts(word, bits, is_signed=False):
    sign = is_signed << bits - 1
    return [(field(bits, at, word) ^ sign) - sign for at in range(0, 32, bits)]


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


@pytest.mark.parametrize("opcode, kind, count, meaning", [
    ("avg", "ud", 2, lambda a, b, c: (a + b + 1) // 2),
    ("avg", "d", 2, lambda a, b, c: (signed(a) + signed(b) + 1) // 2),
    ("ror", "ud", 2, lambda a, b, c: (a << 32 | a) >> b % 32),
    ("fbh", "ud", 1, lambda a, b, c: 32 - a.bit_length()),
    ("fbh", "d", 1, lambda a, b, c: 32 - max(signed(a), ~signed(a)).bit_length()),
    ("bfe", "ud", 3, field),
    ("bfe", "d", 3, lambda a, b, c: signed(field(a, b, signed(c)) << 32 - a % 32) >> 32 - a % 32),
    ("dp4a", "ud", 3, lambda a, b, c: a + dot(parts(b, 8), parts(c, 8))),
    ("dp4a", "d", 3, lambda a, b, c: a + dot(parts(b, 8, True), parts(c, 8, True))),
    ("bfi1", "ud", 2, lambda a, b, c: (1 << a % 32) - 1 << b % 32),
    ("bfi2", "ud", 3, lambda a, b, c: b * (a & -a) & a | c & ~a)])
def test_integers(opcode, kind, count, meaning):
    assert ends_with(operands(opcode, kind, count)) == [meaning(*lane) % WORD
                                                        for lane in zip(*SOURCES)]


@pytest.mark.parametrize("source, meaning", [
    (operands("frc", "f", 1), lambda a, b, c: a - math.floor(a)),
    ("mov (8|M0) acc0.0<1>:f r6.0<8;8,1>:f\n" + operands("mac", "f", 2),
     lambda a, b, c: a * b + c)])
def test_floats(source, meaning):
    assert ends_with(source, "8f") == pytest.approx([meaning(*lane) for lane in zip(*REALS)],
                                                    rel=1e-5)


def test_skylake_interpolates():
    assert ends_with("lrp (8|M0) r10.0<1>:f r4.0<2;1>:f r5.0<2;1>:f r6.0<1>:f", "8f",
                     "skl") == pytest.approx([a * b + (1 - a) * c for a, b, c in zip(*REALS)],
                                             rel=1e-5)


def test_arc_rounds_to_bfloat16():
    # Eight bits of precision.
    assert ends_with("""mov (8|M0) r11.0<2>:bf r4.0<8;8,1>:f
        mov (8|M0) r10.0<1>:f r11.0<16;8,2>:bf""", "8f", "acm-g10") == [
        math.ldexp(round(part * 256), exponent - 8) for part, exponent in map(math.frexp, REALS[0])]


def test_arc_multiplies_matrices_of_two_bits():
    # r1 and r2 have 32 terms of each column, and r3 those of the one row.
    row = [term for word in SOURCES[2] for term in parts(word, 8)]
    assert ends_with("dpas.8x1 (8|M0) r10:d null:d r1:s2 r3.0:ub", "8i", "acm-g10") == [
        dot(row, parts(low, 2, True) + parts(high, 2, True)) for low, high in zip(*SOURCES[:2])]


def test_jumps_and_continues():
    # Each lane counts the rounds of three in which its lowest bit is clear.
    assert ends_with("""(W) jmpi top
        mov (8|M0) r10.0<1>:ud 99:ud
        top:
        and (8|M0) (ne)f0.0 null<1>:ud r1.0<8;8,1>:ud 1:uw
        shr (8|M0) r1.0<1>:ud r1.0<8;8,1>:ud 1:uw
        add (8|M0) r11.0<1>:ud r11.0<8;8,1>:ud 1:uw
        cmp (8|M0) (lt)f1.0 null<1>:ud r11.0<8;8,1>:ud 3:uw
        (f0.0) cont (8|M0) again again
        add (8|M0) r10.0<1>:ud r10.0<8;8,1>:ud 1:uw
        nop
        again:
        (f1.0) while (8|M0) top""") == [3 - bin(value % 8).count("1") for value in SOURCES[0]]


# r12 has each lane's number, and r13 the address of its first float.
LANES = """mov (8|M0) r11.0<1>:uw 0x76543210:uv
    mov (8|M0) r12.0<1>:ud r11.0<8;8,1>:uw
    shl (8|M0) r13.0<1>:ud r12.0<8;8,1>:ud 2:uw
    add (8|M0) r13.0<1>:ud r13.0<8;8,1>:ud 96:uw
    """
READ_BACK = "\nsend.dc1 (8|M0) r10 r13 null 0x0 0x02106EFF"


@pytest.mark.parametrize("source, name, expected", [
    ("send.dc1 (8|M0) null r13 r5 0x40 0x0206D1FF" + READ_BACK, "max", list(map(max, *REALS[:2]))),
    ("send.dc1 (8|M0) null r13 r5 0x40 0x0206D2FF" + READ_BACK, "min", list(map(min, *REALS[:2]))),
    ("send.dc1 (8|M0) null r13 r4 0x80 0x0206D3FF" + READ_BACK, "compare", REALS[1]),
    ("""add (8|M0) r12.0<1>:ud r12.0<8;8,1>:ud 24:uw
        send.dc0 (8|M0) null r12 r6 0x40 0x0202C2FF""" + READ_BACK, "dword scatter", REALS[2]),
    ("""add (8|M0) r12.0<1>:ud r12.0<8;8,1>:ud 32:uw
        send.dcro (8|M0) r10 r12 null 0x0 0x0210C2FF""", "dword gather", REALS[1]),
    ("""(W) mov (1|M0) a0.0<1>:ud 0x02106EFF:ud
        send.dc1 (8|M0) r10 r13 null 0x0 a0.0""", "", REALS[0])])
def test_messages(source, name, expected):
    assert ends_with(LANES + source, "8f") == pytest.approx(expected)
    words = source[source.index("send."):].split()
    assert not name or name in gpu.describe_message(words[0][5:], words[6])
    assert " stateless 0x" in run(LANES + source, "-t", "mem", "--list").out


@pytest.mark.parametrize("name, data, expected", [
    ("fadd", "r5:1", [a + b for a, b, c in zip(*REALS)]),
    ("fsub", "r5:1", [a - b for a, b, c in zip(*REALS)]),
    ("fmin", "r5:1", list(map(min, *REALS[:2]))), ("fmax", "r5:1", list(map(max, *REALS[:2]))),
    ("fcas", "r4:2", REALS[1])])
def test_arcs_atomics_on_floats(name, data, expected):
    operation = 0x13 + ["fadd", "fsub", "fmin", "fmax", "fcas"].index(name)
    descriptor = hex(0x02000500 + operation)
    assert f"atomic_{name}.ugm" in gpu.describe_message("ugm", descriptor, "acm-g10")
    assert ends_with(f"""{LANES}send.ugm (8|M0) null r13 {data} 0x0 {descriptor}
        send.ugm (8|M0) r10 r13 null:0 0x0 0x02100500""", "8f", "acm-g10") == pytest.approx(
        expected, abs=1e-6)


def test_what_only_piglit_gets_the_compiler_to_emit():
    # Lane n stores a qword at 1024 + 8n, stores over its upper half, and loads both halves.
    source = LANES + """shl (8|M0) r13.0<1>:ud r12.0<8;8,1>:ud 3:uw
        add (8|M0) r14.0<2>:ud r13.0<8;8,1>:ud 1024:uw
        fbl (8|M0) r16.0<1>:ud r3.0<8;8,1>:ud
        send.dc1 (8|M0) null r14 r1 0x80 0x040682FF
        send.dc1 (8|M0) null r14 r16 0x40 0x04066DFF
        send.dc1 (8|M0) r10 r14 null 0x0 0x04246CFF"""
    assert ends_with(source, "16I") == [
        *(SOURCES[0] + SOURCES[1])[::2],
        *((value & -value).bit_length() - 1 for value in SOURCES[2])]
    assert gpu.kinds(run(source, "-t", gpu.tool("kinds")).out) >= gpu.ASSEMBLED


@pytest.mark.parametrize("source, cause", [
    ("cmpn (8|M0) (lt)f0.0 null<1>:f r1.0<8;8,1>:f r2.0<8;8,1>:f",
     "does not have this instruction"),
    ("mov (8|M0) r10.0<1>:ud tm0.0<0;1,0>:ud", "does not have this instruction"),
    ("send.dc1 (8|M0) r10 r1 null 0x0 0x021FC0FF", "does not have this message"),
    ("send.dc1 (8|M0) r127 r1 null 0x0 0x024060FF", "does not fit in the registers"),
    ("send.dc1 (8|M0) r10 r1 null 0x0 0x02106EFF", "no memory is mapped")])
def test_what_cannot_run_is_named_under_every_tool(source, cause):
    tools = [f"--tool={name}" for name in ("mem", "toggle", "simd", "imix", "ops", "bbltrace",
                                           gpu.tool("probe"))]
    done = run(f"nop\n{source}", *tools, status=3)
    assert f"kernel by_hand: group 0,0,0, thread 0, offset 0x10: `{source}" in done.err
    assert cause in done.err and "0x0 (not ended)" in done.out
    assert [record["type"] for record in gpu.probed(done.out)[-3:]] == ["after", "before",
                                                                        "complete"]


@pytest.mark.parametrize("note, cause", [
    ((8, [], b"h100", b""), "is for the device 'h100'"),
    ((9, [0, 0, 0, WORD - 1, WORD - 1, WORD - 1], b"", b""), "than the device can take"),
    *[((10, numbers, b"", b""), "than the device can take") for numbers in (
        [0, 8], [65, 8], [1, 33], [1, 8, 255, 1 << 30], [1, 8, 255, 0, WORD - 1, 2])],
    ((11, [0, 0, 0, 0, 0, 40], b"", b""), "than the device can take"),
    ((11, [4096], b"", b""), "no memory is mapped at 0x1"),
    ((12, [1], b"empty", b""), "damaged"),
    ((12, [1], b"junk", b"\xff" * 24), "kernel junk: ")])
def test_impossible_launches(note, cause):
    notes = gpu.assembled("nop", PAGE)
    gpu.write_capture("run.tw", [*notes[:3], note, *notes[3:]])
    for words in [], ["-t", "imix"]:
        assert cause in gpu.replay(*words, "run.tw", status=3).err


def test_unknown_notes_are_skipped_and_names_stay_text():
    notes = gpu.assembled("nop", PAGE)
    notes[3] = (*notes[3][:2], "größe\x1b[2J\u202e".encode(), notes[3][3])
    gpu.write_capture("run.tw", [(99, [1], b"new", b"new"), *notes[:5], (99, [], b"", b""),
                                 (14, [0, 2, 0], b"", b"")])
    assert gpu.replay("-t", "icount", "run.tw").out == "icount größe?[2J???: 2 instructions\n"
