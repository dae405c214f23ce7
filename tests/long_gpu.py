"""Whole programs on each device, and kernels that take the compiler long."""

import json
import random
import struct

import pytest
from support import gpu, tools
from support.gpu import DEVICES, FLOATS, INPUT, INTEGERS

pytestmark = gpu.needs_driver
EVERY = pytest.mark.parametrize("device", DEVICES)


def with_vectors(*names):
    return [name + width for name in names for width in ("", "2", "4", "8", "16")]


@EVERY
def test_clpeak_runs_all_its_parts(device):
    # That part needs larger buffers, with which the others would take many minutes.
    assert gpu.clpeak(device, 1 << 16, "--global-bandwidth") == with_vectors("float")
    # Its measure of latency takes thousands of launches, whatever the device.
    found = gpu.clpeak(device, 256, timeout=3600)
    computed = with_vectors("float", "half", *["double"] * (device == "skl"), "int", "int")
    assert found[:len(computed) + 2] == [*computed, "enqueueWriteBuffer", "enqueueReadBuffer"]
    assert found[-1] == "Kernel launch latency"


@pytest.mark.parametrize("precision, devices", [("S", DEVICES), ("D", ["skl"])])
def test_clblast_gives_pocls_product(precision, devices):
    gpu.need_clblast()
    command = gpu.python("gemm.py", precision, "direct")
    expected = json.loads(gpu.pocl(*command).out)
    for device in devices:
        assert json.loads(gpu.gpu("--device", device, *command).out) == expected


@EVERY
def test_unoptimised_kernels_give_pocls_results(device):
    source, kernels = tools.TESTS / "programs" / "kernels.cl", FLOATS + INTEGERS
    gpu.pocl(*gpu.command(source, *kernels))
    expected = [pytest.approx(gpu.results(kernel), rel=1e-4 * (kernel in FLOATS))
                for kernel in kernels]
    gpu.gpu("--device", device, "-o", "run.tw",
            *gpu.command(source, *kernels, options="-DWIDTH=16 -cl-opt-disable"))
    assert [*map(gpu.results, kernels)] == expected
    gpu.audit("run.tw")


# The first are within some units of the last place, and the rest are exact.
FUNCTIONS = [f"{name}(a)" for name in """acos acosh asin asinh atan atanh cbrt cos cosh cospi erf
    erfc exp exp2 exp10 expm1 lgamma log log2 log10 log1p rsqrt sin sinh sinpi tan tanh""".split()
             ] + ["atan2(a, b)", "hypot(a, b)", "pow(a, b)", "pown(a, i % 5)", "rootn(a, 3)"]
ROUNDINGS = ["rte", "rtz", "rtp", "rtn"]
EXACT = [
    *(f"{name}(a)" for name in "ceil floor logb rint round trunc sign ilogb".split()),
    *(f"{name}(a, b)" for name in "copysign fdim fmax fmin fmod nextafter remainder step".split()),
    *(f"convert_{kind}_sat_{way}(a * b * b)" for way in ROUNDINGS
      for kind in ("char", "ushort", "int", "uint", "long", "ulong")),
    *(f"convert_{kind}_{way}({value})" for way in ROUNDINGS for kind in ("float", "double")
      for value in ("a", "n", "(ulong)n")),
    "ldexp(a, i % 40)", "fract(a, &part)", "modf(a, &part)", "frexp(a, &i)", "n / i",
    "n % (n >> 20 | 1)", "(ulong)n / (uint)i", "mul_hi(n, n >> 3)", "clz(n >> 9)", "popcount(n)"]


def test_skylakes_functions_of_doubles_give_pocls_results():
    chance, count, formulas = random.Random(1), 64, FUNCTIONS + EXACT
    data = b"".join(struct.pack("ddq", chance.uniform(-1, 1) * 10 ** chance.randrange(-2, 3),
                                chance.uniform(-1, 1) * 10 ** chance.randrange(-1, 6),
                                chance.getrandbits(64) - 2 ** 63) for _ in range(count))
    stores = "".join(f"i = n; out[{number * count} + id] = {formula};"
                     for number, formula in enumerate(formulas))
    source = tools.write("one.cl", f"""kernel void one(global double *out, global double *in) {{
        int i, id = get_global_id(0); double part, a = in[3 * id], b = in[3 * id + 1];
        long n = as_long(in[3 * id + 2]); {stores} }}""")
    command = gpu.command(source, "one", items=count, group=32,
                          data=data.ljust(8 * count * len(formulas), b"\0"))
    gpu.pocl(*command)
    expected = gpu.output("d")
    gpu.gpu("--device", "skl", "-o", "run.tw", *command)
    for number, formula in enumerate(formulas):
        ours, theirs = (values[number * count:][:count] for values in (gpu.output("d"), expected))
        assert ours == pytest.approx(theirs, rel=1e-14 * (formula in FUNCTIONS), abs=0,
                                     nan_ok=True), formula
    gpu.audit("run.tw")


def among(item, size):
    return INPUT[item - item % size:][:size]


BEFORE = """constant uint table[] = { 4, 9, 1, 7 }; global uint variable = 11;
    __attribute__((noinline)) uint through(uint *pointer) { return *pointer; }"""
FEATURES = {
    "generic pointers": (
        """local uint near[GROUP]; uint own = 3, way = in[id] % 3; near[id % GROUP] = 5;
        out[id] = through(way ? way == 1 ? (uint *)near + id % GROUP : (uint *)in + id : &own);""",
        lambda item, value: [3, 5, value][value % 3]),
    "functions of groups": (
        "out[id] = work_group_reduce_add(in[id]) + work_group_scan_exclusive_max(in[id]);",
        lambda item, value: sum(among(item, 64)) + max([0, *among(item, 64)[:item % 64]])),
    "variables of the program": (
        "out[id] = table[in[id] % 4] + variable;", lambda item, value: [15, 20, 12, 18][value % 4]),
    "a large private array": (
        """uint own[3000]; for (int i = 0; i < 3000; i++) own[i] = i * id;
        out[id] = own[in[id] % 3000];""", lambda item, value: value % 3000 * item),
    "copies by a group": (
        """local uint near[64];
        event_t done = async_work_group_copy(near, in + id / 64 * 64, 64, 0);
        wait_group_events(1, &done); prefetch(in, 64); out[id] = near[63 - id % 64];""",
        lambda item, value: INPUT[item ^ 63]),
    "atomic loads and stores": (
        """global atomic_uint *to = (global atomic_uint *)out + id;
        atomic_store(to, atomic_load((global atomic_uint *)in + id)); atomic_fetch_add(to, 2);""",
        lambda item, value: value + 2),
    "votes": (
        "out[id] = sub_group_ballot(in[id] & 1).x;",
        lambda item, value: sum(own % 2 << lane for lane, own in enumerate(among(item, 16)))),
    "divergent reductions": (
        "if (in[id] & 1) out[id] = sub_group_non_uniform_reduce_add(1);",
        lambda item, value: value % 2 * sum(own % 2 for own in among(item, 16)))}


@EVERY
@pytest.mark.parametrize("feature", FEATURES)
def test_features(device, feature):
    body, meaning = FEATURES[feature]
    gpu.run_body(body, "--device", device, "-o", "run.tw", before=BEFORE)
    assert gpu.results("one") == [meaning(*pair) % 2 ** 32 for pair in enumerate(INPUT)]
    gpu.audit("run.tw")
