"""What Skylake and Arc have that Tiger Lake lacks, and whole programs on all three."""

import itertools
import json
import math
import operator
import pathlib
import random
import re
import struct
from fractions import Fraction

import pytest
from support import gpu, tools
from support.gpu import INPUT

pytestmark = gpu.needs_driver
EVERY = pytest.mark.parametrize("device", gpu.DEVICES)
CODES = {"half": "e", "float": "f", "double": "d"}
PLAIN_OR_NOT = pytest.mark.parametrize("is_plain", [False, True])


def run(device, body, *words, **options):
    """Gives the opcodes and messages that ran."""
    done = gpu.run_body(body, "--device", device, "-t", gpu.tool("kinds"), "-o", "run.tw", *words,
                        **options)
    gpu.audit("run.tw")
    return gpu.kinds(done.out, device)


def parts(path, kind):
    return [record for record in gpu.probed(tools.call(gpu.PARTS, path).out)
            if record["type"] == kind]


def test_an_unknown_device_lists_the_known_ones():
    assert "has tgllp, skl, acm-g10" in gpu.gpu("--device", "h100", "true", status=125).err
    help_text = tools.run("help", "gpu", "run").out
    assert all(device in help_text for device in gpu.DEVICES)


def hard_reals(code, count):
    """Pairs of every size, with the ends of the range, and with quotients that are almost ties."""
    chance, size = random.Random(1), struct.calcsize(code)
    digits, most = {"e": (11, 15), "f": (24, 127), "d": (53, 1023)}[code]
    ends = [0.0, -0.0, 1.0, -3.0, math.inf, math.nan, 2.0 ** most, 2.0 ** (1 - most),
            2.0 ** (2 - most - digits), (2 - 2.0 ** (1 - digits)) * 2.0 ** most]
    pairs = list(itertools.product(ends, ends))
    while len(pairs) < count:
        pairs.append(struct.unpack(f"2{code}", chance.randbytes(2 * size)))
        a, b = (chance.getrandbits(digits - 1) | 1 << digits - 1 for _ in range(2))
        pairs += [(float(a), float(b)), (float((2 * a + 1) * b >> digits + 1), float(b))]
    return pairs[:count]


def as_ieee(function, code, *values):
    """Python raises where IEEE 754 has a result. Doubles have the bits to round a float twice."""
    try:
        result = function(*values)
    except ZeroDivisionError:
        result = values[0] * math.copysign(math.inf, values[1])
    except ValueError:
        result = math.nan
    try:
        return struct.unpack(code, struct.pack(code, result))[0]
    except OverflowError:
        return math.copysign(math.inf, result)


def check_reals(code, pairs, functions):
    found = gpu.output(code)
    for number, function in enumerate(functions):
        assert [value.hex() for value in found[number * len(pairs):][:len(pairs)]] == [
            as_ieee(function, code, *pair).hex() for pair in pairs]


def run_reals(device, name, pairs, formulas, **options):
    data = b"".join(struct.pack(f"2{CODES[name]}", *pair) for pair in pairs)
    stores = "".join(f"((global {name} *)out)[{number * len(pairs)} + id] = {formula};"
                     for number, formula in enumerate(formulas))
    return run(device, f"{name} a = ((global {name} *)in)[2 * id], "
               f"b = ((global {name} *)in)[2 * id + 1]; {stores}", items=len(pairs),
               data=data * len(formulas), **options)


def fused(a, b):
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return a * b + a
    exact = Fraction(a) * Fraction(b) + Fraction(a)
    return float(exact) if abs(exact) < 2 ** 1024 - 2 ** 970 else math.inf * (exact // abs(exact))


@PLAIN_OR_NOT
def test_doubles_are_rounded_correctly(is_plain, monkeypatch):
    if is_plain:
        monkeypatch.setenv("TRACEWALK_GPU_PLAIN", "1")
    pairs = hard_reals("d", 4096)
    formulas = {"a / b": operator.truediv, "sqrt(a)": lambda a, b: math.sqrt(a),
                "a + b": operator.add, "-a * fabs(b)": lambda a, b: -a * abs(b),
                "fma(a, b, a)": fused, "a < b ? a : 2": lambda a, b: a if a < b else 2.0,
                "(float)a": lambda a, b: as_ieee(float, "f", a),
                "as_long(a)": lambda a, b: float(*struct.unpack("q", struct.pack("d", a)))}
    assert run_reals("skl", "double", pairs, formulas) >= {"math.invm", "math.rsqtm", "madm"}
    check_reals("d", pairs, formulas.values())


@pytest.mark.parametrize("device, is_plain", [("tgllp", True), ("skl", False), ("acm-g10", False)])
def test_halves_are_rounded_correctly(device, is_plain, monkeypatch):
    if is_plain:
        monkeypatch.setenv("TRACEWALK_GPU_PLAIN", "1")
    pairs = hard_reals("e", 4096)
    formulas = {"a + b": operator.add, "-a * fabs(b)": lambda a, b: -a * abs(b),
                "a < b ? a : 2": lambda a, b: a if a < b else 2.0}
    run_reals(device, "half", pairs, formulas,
              before="#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
    check_reals("e", pairs, formulas.values())


@pytest.mark.parametrize("mode", ["rte", "rtz", "rtp", "rtn"])
def test_floats_become_halves(mode):
    """Those on either side of a half, and of the tie between it and the next."""
    halves = [value for value, in struct.iter_unpack("e", struct.pack("31744H", *range(31744)))]
    lowers = [0, 1, 1022, 1023, 1024, 31742, *random.Random(1).sample(range(31742), 26)]
    cases = list(itertools.product(lowers, [0, 1 / 4096, 0.5, 0.5 + 1 / 4096], [1, -1]))
    gpu.run_body(f"vstore_half_{mode}(as_float(in[id]), id, (global half *)out);", data=b"".join(
        struct.pack("f", sign * (halves[lower] * (1 - part) + halves[lower + 1] * part))
        for lower, part, sign in cases))
    assert gpu.output("H")[:len(cases)] == [(sign < 0) << 15 | lower + {
        "rte": round(lower + part) - lower, "rtz": 0, "rtp": part > 0 < sign,
        "rtn": part > 0 > sign}[mode] for lower, part, sign in cases]


@EVERY
def test_floats_are_divided_correctly_on_request(device):
    pairs = hard_reals("f", 4096)
    run_reals(device, "float", pairs, ["a / b", "sqrt(a)"],
              flags="-cl-fp32-correctly-rounded-divide-sqrt")
    check_reals("f", pairs, [operator.truediv, lambda a, b: math.sqrt(a)])


@PLAIN_OR_NOT
def test_skylake_has_integers_of_64_bits(is_plain, monkeypatch):
    if is_plain:
        monkeypatch.setenv("TRACEWALK_GPU_PLAIN", "1")
    done = gpu.run_body("""ulong a = ((global ulong *)in)[id], b = ((global ulong *)in)[id ^ 1];
        ((global ulong *)out)[id] = a * b + (a << b) - (b >> a) + ((long)a >> b ^ ~b) +
            min(a, b) + 3 * max((long)a, (long)b) + (int)a + (a | b & 0xffff00000000);""",
                        "--device", "skl", "-t", "imix", items=128)
    assert re.search(r" add +u?q$", done.out, re.MULTILINE)
    values = struct.unpack("128Q", struct.pack("256I", *INPUT))

    def signed(value, bits=64):
        return (value + 2 ** (bits - 1)) % 2 ** bits - 2 ** (bits - 1)

    assert gpu.output("Q") == [
        (a * b + (a << b % 64) - (b >> a % 64) + (signed(a) >> b % 64 ^ ~b) + min(a, b) +
         3 * max(signed(a), signed(b)) + signed(a, 32) + (a | b & 0xffff00000000)) % 2 ** 64
        for a, b in ((value, values[item ^ 1]) for item, value in enumerate(values))]


def test_arc_adds_and_combines_three_at_once():
    ran = run("acm-g10", """uint a = in[id], b = in[id ^ 1], c = in[id ^ 2];
        out[id] = (a + b + c) * (a & b | ~a & c) * (a ^ b ^ c);""")
    assert ran >= {"add3", "bfn", "load.ugm", "store.ugm"}
    assert gpu.results("one") == [
        (a + b + c) * (a & b | ~a & c) * (a ^ b ^ c) % 2 ** 32
        for a, b, c in ([INPUT[item ^ other] for other in range(3)] for item in range(256))]


def terms(words, kind):
    """What a row or a column packs, for a type of cl_intel_subgroup_matrix_multiply_accumulate."""
    data = struct.pack(f"{len(words)}I", *words)
    if kind == "bf16":
        data = b"".join(b"\0\0" + data[at:at + 2] for at in range(0, len(data), 2))
    if kind[1] == "4":
        return [(byte >> shift & 15 ^ 8 * (kind == "i4")) - 8 * (kind == "i4")
                for byte in data for shift in (0, 4)]
    code = {"i8": "b", "u8": "B", "f16": "e", "bf16": "f"}[kind]
    return [value for value, in struct.iter_unpack(code, data)]


@pytest.mark.parametrize("left, right, depth, rows", [
    ("i8", "i8", 32, 8), ("u8", "i8", 32, 2), ("i4", "u4", 64, 4), ("f16", "f16", 16, 8),
    ("bf16", "bf16", 16, 4)])
def test_arc_multiplies_matrices(left, right, depth, rows):
    is_real, chance = "f" in left, random.Random(1)
    sums = "float" if is_real else "int"
    data = chance.randbytes(1024)
    if is_real:
        data = b"".join(struct.pack("e" if left == "f16" else "f", chance.randrange(-9, 9))[-2:]
                        for _ in range(512))
    a, b = (f"{'u' * (kind[0] == 'u')}int" for kind in (left, right))
    assert "dpas" in run("acm-g10", f"""vstore{rows}(convert_int{rows}(
        intel_sub_group_{left}_{right}_matrix_mad_k{depth}(as_{a}{rows}(vload{rows}(id, in)),
            as_{b}8(vload8(id, in + 64)), ({sums}{rows})id)), id, (global int *)out);""",
                         width=8, items=8, group=8, data=data)
    words = struct.unpack("256I", data)
    assert gpu.output("i")[:8 * rows] == [
        column + sum(map(operator.mul, terms(words[row:8 * rows:rows], left),
                         terms(words[64 + 8 * column:][:8], right)))
        for column in range(8) for row in range(rows)]


@pytest.mark.parametrize("device, precision, way", [
    *itertools.product(gpu.DEVICES, "S", ["direct", "indirect"]), ("skl", "D", "indirect")])
def test_clblast_multiplies_matrices(device, precision, way):
    gpu.need_clblast()
    a, b, c, found = json.loads(gpu.gpu("--device", device,
                                        *gpu.python("gemm.py", precision, way)).out)
    assert found == [[2 * sum(map(operator.mul, row, column)) + 3 * old
                      for column, old in zip(b, olds)] for row, olds in zip(a, c)]


def test_clpeak_runs():
    assert gpu.clpeak("acm-g10", 256, "--compute-integer") == [
        "int", "int2", "int4", "int8", "int16"]


@pytest.mark.parametrize("device", ["skl", "acm-g10"])
def test_tools_see_a_capture_as_they_saw_the_run(device):
    names = ["mem", "toggle", "simd", "imix", "ops", "bbltrace", "icount"]
    words = [f"--tool={name}" for name in names]
    live = gpu.run_body("""local uint near[GROUP]; near[id % GROUP] = in[id];
        barrier(CLK_LOCAL_MEM_FENCE); if (in[id] & 1) out[id] = near[id % GROUP ^ 1];""",
                        "--device", device, "-o", "run.tw", *words).out
    replayed = gpu.replay(*words, "run.tw").out
    assert live.startswith(replayed) and all(f"{name} one:" in live for name in names)
    odd = [item for item, value in enumerate(INPUT) if value & 1]
    listed = re.findall(r" (write|read) +(buffer\d|local) +0x(\w+) 4 ?(\w*)$",
                        gpu.replay("-t", "mem", "--list", "run.tw").out, re.MULTILINE)
    assert sorted((int(place, 16), data) for *what, place, data in listed
                  if what == ["write", "buffer0"]) == [
                (4 * item, struct.pack("I", INPUT[item ^ 1]).hex()) for item in odd]
    assert [sum(row[:2] == (verb, "local") for row in listed) for verb in ("write", "read")] == [
        len(INPUT), len(odd)]
    build, *records = gpu.probed(gpu.replay("-t", gpu.tool("probe"), "run.tw").out)
    code = next(note[3] for note in gpu.notes("run.tw") if note[0] == 12)
    assert [(record["InsOffset"], record["opcode"], record["IsEOT"]) for record in records
            if record["type"] == "ins"] == [(iga["offset"], iga["op"], "EOT" in iga["text"])
                                            for iga in gpu.disassemble(code, device)]
    # As GED numbers them.
    assert build["GetModel"] == {"skl": 5, "acm-g10": 10}[device]


# Arc numbers the first group's items itself, and the driver numbers those of the second.
@EVERY
@pytest.mark.parametrize("group, order", [((4, 8, 3), "0, 1, 2"), ((3, 5, 7), "0, 1, 2"),
                                          ((3, 5, 7), "1, 0, 2"), ((8, 4, 2), "1, 0, 2")])
def test_lanes_are_the_work_items_that_they_say(device, group, order):
    sizes = [2 * side for side in group]
    source = tools.write("one.cl", f"""__attribute__((intel_reqd_workgroup_walk_order({order})))
        kernel void one(global uint4 *out, global uint4 *in) {{
            out[get_global_linear_id()] = (uint4)(
                get_group_id(0) + 2 * get_group_id(1) + 4 * get_group_id(2), get_sub_group_id(),
                get_sub_group_local_id(), (uint)(ulong)out ^ (ulong)in >> 12); }}""")
    size = 16 * math.prod(sizes)
    gpu.gpu("--device", device, "-o", "run.tw", *gpu.command(
        source, "one", options="-cl-std=CL2.0", items=",".join(map(str, sizes)),
        group=",".join(map(str, group)), data=bytes(size)))
    said = list(struct.iter_unpack("4I", pathlib.Path("one.out").read_bytes()))
    assert sorted((lane["item"][::-1], lane["seat"], lane["is_found"])
                  for lane in parts("run.tw", "lane")) == [
        (list(item), list(row[:3]), 1)
        for item, row in zip(itertools.product(*map(range, sizes[::-1])), said)]
    out, given = parts("run.tw", "buffer")
    assert [(buffer["name"], buffer["size"]) for buffer in (out, given)] == [("out", size),
                                                                             ("in", size)]
    assert (out["address"] ^ given["address"] >> 12) % 2 ** 32 == said[0][3]


@EVERY
@pytest.mark.parametrize("own_bytes", [0, 37])
def test_local_arguments_offsets_and_uneven_groups(device, own_bytes):
    said = json.loads(gpu.gpu("--device", device, "-o", "run.tw", "--kernel", "arguments",
                              *gpu.python("arguments.py", own_bytes)).out)
    assert sorted(lane["item"][:2] + lane["seat"][1:] for lane in parts("run.tw", "lane")
                  if lane["is_found"]) == sorted(said)
    stores = re.findall(r" write +local +0x(\w+) \d+ (2222|33333333)0*$",
                        gpu.replay("-t", "mem", "--list", "run.tw").out, re.MULTILINE)
    assert {(buffer["name"], buffer["address"], buffer["size"])
            for buffer in parts("run.tw", "buffer") if buffer["name"] in ("near", "far")} == {
        ("near", int(place, 16), 6) if data == "2222" else ("far", int(place, 16), 48)
        for place, data in stores}


@EVERY
def test_branches_are_as_iga_has_them(device):
    gpu.run_body("""for (uint n = in[id] % 99; n > 1; n = n % 2 ? 3 * n + 1 : n / 2) {
            if (in[n % 256] % 7 == 0) break;
            if (n % 3) atomic_inc(out); else out[id] = in[n % 5]; }
        for (int i = in[0] % 4; i--;) if (in[i] & 1) atomic_inc(out + i);""",
                 "--device", device, "-o", "run.tw")
    assert gpu.check_decoding("run.tw", device) >= (
        {"goto", "join"} if device == "acm-g10" else {"if", "else", "endif", "while", "break"})


@EVERY
def test_rarer_branches_are_as_iga_has_them(device):
    gpu.write_capture("run.tw", gpu.assembled("""(W) jmpi end
        top:
        (f0.0) goto (16|M0) near far
        (W&~f1.0) jmpi top
        (f0.1) cont (8|M0) near far
        near:
        join (16|M0) far
        (f0.0) goto.b (16|M0) far top
        far:
        (W) jmpi r2.0<0;1,0>:d
        (f0.0) call (16|M0) r3.0<1> top
        call (16|M0) r3.0<1> r2.0<0;1,0>:d
        (f0.0) ret (16|M0) r3.0
        end:""", b"", device))
    assert len(gpu.check_decoding("run.tw", device)) >= 7
