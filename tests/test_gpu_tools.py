"""The tool interface and the tools that ship, against iga64 and the meaning of the kernels."""

import collections
import pathlib
import re
import struct

import pytest
from support import gpu, tools
from support.gpu import BRANCHES, INPUT

pytestmark = gpu.needs_driver
INCLUDE = tools.TESTS.parent / "include" / "gtreplay"
SIZES = {"ud": 4, "d": 4, "f": 4, "uw": 2, "w": 2, "hf": 2, "ub": 1, "b": 1}


class Shown:
    """One kernel of programs/shown.cl: its capture, iga64's view of it, and tools/probe.c's."""

    def __init__(self, name, items=64, group=32):
        self.path = pathlib.Path(f"{name}.tw").resolve()
        done = gpu.gpu("-o", self.path, "-t", gpu.tool("probe"), *gpu.command(
            tools.TESTS / "programs" / "shown.cl", name, options="-cl-std=CL2.0", items=items,
            group=group))
        self.build, *records, end = gpu.probed(done.out)
        assert end == {"type": "complete"}
        self.static = [record for record in records if record["type"] == "ins"]
        self.iga = gpu.disassemble(next(note[3] for note in gpu.notes(self.path) if note[0] == 12))
        events = records[len(self.static):]
        assert [event["type"] for event in events] == ["before", "after"] * (len(events) // 2)
        self.steps = [(self.iga[before["InsId"]], before, after)
                      for before, after in zip(events[::2], events[1::2])]

    def run(self, name, *knobs):
        """A tool's first line, and the words of its rows."""
        title, *rows = gpu.replay("-t", name, *knobs, self.path).out.splitlines()
        return title, [row.split() for row in rows]

    def sends(self, comment):
        return [step for step in self.steps if comment in (step[0]["comment"] or "")]


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    with tools.working_in(tmp_path_factory.mktemp("shown")):
        return {**{name: Shown(name) for name in ("accesses", "arithmetic", "calls")},
                "places": Shown("places", "256,3,2", "256,1,1")}


def is_register(operand):
    return bool(operand) and operand.get("reg", {}).get("rn") != "null"


def lanes(mask):
    return [lane for lane in range(32) if mask >> lane & 1]


def first_item(event):
    return 32 * event["group"][0] + 16 * event["tid"]


def test_the_launch_and_the_device(shown):
    for name, kernel in shown.items():
        # Tiger Lake has 96 units of seven threads. GED has 96 opcodes and 20 types.
        assert kernel.build == {
            "type": "build", "name": name, "GetModel": 8, "MaxNumOfTiles": 1, "RegisterWidth": 32,
            "GetGroupSize": 256 // 8 if name == "places" else 32 // 16, "MaxNumOfHWThreads": 96 * 7,
            "opcodes": 97, "types": 21}


def test_instructions_are_as_iga_has_them(shown):
    for kernel in shown.values():
        assert len(kernel.static) == len(kernel.iga)
        start = kernel.static[0]["GetInsIp"]
        assert start and start % 64 == 0
        for number, (ours, iga) in enumerate(zip(kernel.static, kernel.iga)):
            opcode, offset = iga["op"], iga["offset"]
            computes = opcode not in {*BRANCHES, "send", "sync", "nop"}
            types = [operand["type"] if computes and is_register(operand) else "INVALID"
                     for operand in [iga.get("dst"), *iga["srcs"], *[None] * 4][:5]]
            expected = {
                "InsId": number, "InsOffset": offset, "GetInsIp": start + offset, "opcode": opcode,
                "GetOpcode": ours["Opcode"], "types": types, "main": types[1],
                "HasDestination": is_register(iga.get("dst")), "IsOperational": computes,
                "IsSend": opcode == "send", "IsEOT": "EOT" in iga["text"],
                "IsWait": iga["subop"] == "bar"}
            assert {key: ours[key] for key in expected} == expected, iga["text"]
            assert opcode in BRANCHES or ours["text"] == iga["text"]
        assert {"mov": 2, "send": 36}.items() <= {
            ours["opcode"]: ours["Opcode"] for ours in kernel.static}.items()


def test_messages_are_as_iga_has_them(shown):
    for ours, iga in (pair for kernel in shown.values() for pair in zip(kernel.static, kernel.iga)):
        comment = iga["comment"] or ""
        about = gpu.describe_message(iga["subop"], iga["srcs"][3]["value"]) if comment else ""
        facts = dict(re.findall(r"^  ([A-Z][^:\[]+): +(\S+)", about, re.MULTILINE))
        verb = facts.get("Op", "")
        is_access = verb.startswith(("load", "store", "atomic"))
        surface = re.search(r"\.bti\[(\d+)\]", about)
        is_local = is_access and ".slm" in about
        expected = {
            "IsSendToMemory": is_access, "IsAtomicSend": verb.startswith("atomic"),
            "IsMemoryRead": verb.startswith(("load", "atomic")),
            "IsMemoryWrite": verb.startswith(("store", "atomic")),
            "IsMemoryFence": "fence" in comment, "IsBarrierMsgSend": "barrier" in comment,
            "IsSlmSend": is_local, "IsBtsSend": bool(surface),
            "GetMemorySurfaceId": int(surface[1]) if surface else 255 - is_local if is_access
            else 2 ** 32 - 1,
            "GetNumOfMemoryAccesses": is_access and int(facts["Execution Width"]),
            "GetMemoryAccessSize": is_access and int(facts["Data Elements Per Address"]) * int(
                facts.get("Data Size", facts.get("Data Size (Memory)"))[:-1]) // 8}
        assert {key: ours[key] for key in expected} == expected, about


def test_blocks_start_at_targets_and_after_branches(shown):
    for kernel in shown.values():
        starts = {0}
        for iga, following in zip(kernel.iga, kernel.iga[1:]):
            if iga["op"] in BRANCHES or "EOT" in iga["text"]:
                starts.add(following["offset"])
        for iga in kernel.iga:
            if iga["op"] in BRANCHES:
                starts |= {iga["offset"] + int(word) for word in iga["text"].split()
                           if re.fullmatch(r"-?\d+", word)}
        assert [ours["block"] for ours in kernel.static] == [
            sum(start <= iga["offset"] for start in starts) - 1 for iga in kernel.iga]


def region(operand, count, registers):
    """The elements of a direct operand in the general registers, or None."""
    if not operand or operand["kind"] != "RD" or operand["reg"]["rn"] != "r":
        return None
    size, shape = SIZES[operand["type"]], operand["rgn"]
    width = shape.get("Wi") or count
    start = 32 * operand["reg"]["r"] + size * operand["reg"]["sr"]
    places = [start + size * (lane // width * (shape.get("Vt") or 0) + lane % width * shape["Hz"])
              for lane in range(count)]
    return [registers[2 * place:2 * (place + size)] for place in places]


def test_operands_are_igas_regions_of_the_registers(shown):
    seen = collections.Counter()
    for iga, before, after in shown["arithmetic"].steps + shown["accesses"].steps:
        if iga["op"] in {*BRANCHES, "send", "sync"}:
            assert [data for _, data in after["operands"][:4]] == [""] * 4
            continue
        if elements := region(iga["dst"], iga["es"], after["registers"]):
            on = lanes(before["DynamicExecMask"])
            seen["masked"] += len(on) < iga["es"]
            assert after["operands"][0] == [len(elements[0]) // 2, "".join(
                part if lane in on else "0" * len(part) for lane, part in enumerate(elements))]
        for source, (width, data) in zip([*iga["srcs"], None, None], before["operands"][1:4]):
            seen[source and source["kind"]] += 1
            if not source:
                assert data == ""
            elif elements := region(source, iga["es"], before["registers"]):
                assert (width, data) == (SIZES[source["type"]], "".join(elements)), iga["text"]
            elif source["type"] in ("v", "uv") and source["value"] == "0x76543210":
                seen["packed"] += 1
                assert data == struct.pack("8H", *range(8)).hex()
            elif source["kind"] == "IM":
                size = SIZES[source["type"]]
                assert data == (int(source["value"], 0) % 256 ** size).to_bytes(
                    size, "little").hex() * iga["es"], iga["text"]
            elif source["kind"] == "RI":
                assert data == after["operands"][0][1] != ""
    assert all(seen[kind] for kind in ("masked", "RD", "IM", "RI", "packed", None))


def test_masks_addresses_and_values_are_the_kernels(shown):
    kernel = shown["accesses"]
    written, read = collections.defaultdict(list), collections.defaultdict(list)
    for iga, before, after in kernel.steps:
        assert all(before[key] == after[key] for key in ("DynamicExecMask", "accesses", "tid"))
        static = kernel.static[before["InsId"]]
        on = lanes(before["DynamicExecMask"])
        for lane, (address, data) in enumerate(before["accesses"]):
            if lane in on:
                (written if data else read)[static["GetMemorySurfaceId"]].append(
                    (first_item(before) + iga["eo"] + lane, address, bytes.fromhex(data)))
    items = range(64)
    odd = [item for item in items if INPUT[item] & 1]
    assert sorted(read[1]) == [(item, 4 * item, b"") for item in items]
    assert sorted(read[254]) == [(item, 4 * (31 - item % 32), b"") for item in odd]
    assert sorted(written[254]) == [(item, item % 32 * 4, struct.pack("I", INPUT[item]))
                                    for item in items]
    assert sorted(written[0]) == sorted(
        [(item, 4 * item, struct.pack("I", INPUT[item ^ 31])) for item in odd] +
        [(item, 256 + 8 * item, struct.pack("2I", INPUT[item], item)) for item in items] +
        [(item, 768 + item, bytes([INPUT[item] >> 8 & 255])) for item in items] +
        [(item, 960, struct.pack("16I", *(~value % 2 ** 32 for value in INPUT[item:item + 16])))
         for item in items[::16]])
    out = min(written[255])[1] - 4 * 208
    assert out % 64 == 0 and out > 2 ** 16
    assert sorted(written[255]) == [(item, out + 4 * (208 + item % 32),
                                     struct.pack("I", INPUT[item] ^ 5)) for item in items]


def test_a_load_leaves_the_input_in_its_registers(shown):
    loads = [step for step in shown["accesses"].sends("read") if "5E01" in step[0]["text"]]
    assert len(loads) == 4
    for iga, before, after in loads:
        expected = struct.pack("16I", *INPUT[first_item(before):][:16]).hex()
        assert after["operands"][4] == [4, expected] != before["operands"][4]
        assert after["registers"][64 * iga["dst"]["reg"]["r"]:].startswith(expected)


def test_threads_know_their_places(shown):
    stores = shown["places"].sends("write")
    for _, event, _ in stores:
        place, *group = struct.unpack("4I", b"".join(
            bytes.fromhex(data) for _, data in event["accesses"][:4]))
        unit, thread = divmod(place, 256)
        # In sr0, the second row of four units starts at 8.
        assert event["place"] == [0, 0, 0, unit % 8 + unit // 2 // 4 * 4, thread]
        assert (event["group"], event["tile"]) == (group, 0)
    assert sorted((*event["group"], event["tid"]) for _, event, _ in stores) == [
        (0, y, z, tid) for y in range(3) for z in range(2) for tid in range(32)]


def test_each_thread_has_its_own_data_and_ends_once(shown):
    for kernel in shown.values():
        calls = collections.Counter()
        for _, before, after in kernel.steps:
            thread = (*before["group"], before["tid"])
            assert (before["calls"], after["calls"]) == (calls[thread], calls[thread] + 1)
            if not calls[thread]:
                r0 = struct.unpack_from("8I", bytes.fromhex(before["registers"]))
                assert (before["GetSlmId"], before["GetBarrierId"],
                        before["GetBindingTablePointer"]) == (r0[0] >> 24 & 15, r0[2] >> 24 & 127,
                                                              r0[4] & ~31)
            calls[thread] += 2
        assert len(kernel.sends("end of thread")) == len(calls)
    assert sum(iga["subop"] == "bar" for iga, _, _ in shown["accesses"].steps) == 4


def test_wrong_arguments_touch_nothing(shown):
    kernel = shown["accesses"]
    assert kernel.run(gpu.tool("wrong"))[0] == f"checked {len(kernel.steps) + 1} times"


def test_every_function_is_exported_and_probed():
    header = (INCLUDE / "gtreplay_client.h").read_text()
    declared = set(re.findall(r"^GTREPLAY_API[^(]*\bGTReplay_(\w+)\(", header, re.M)) - {"Entry"}
    assert len(declared) == 39 + 26
    for binary in tools.TRACEWALK, tools.BUILD / "libtracewalk.so":
        assert set(re.findall(r" T GTReplay_(\w+)", tools.call("nm", "-D", binary).out)) == declared
    assert declared - set(re.findall(r" U GTReplay_(\w+)",
                                     tools.call("nm", "-D", gpu.tool("probe")).out)) == {"Run"}


def test_counts(shown):
    kernel = shown["accesses"]
    # Every thread has an odd item, and so runs each instruction once.
    assert kernel.run("icount")[0] == f"icount accesses: {4 * len(kernel.iga)} instructions"
    kernel = shown["calls"]
    assert kernel.run("icount")[0] == f"icount calls: {len(kernel.steps)} instructions"
    mix = {(row[2], row[3]): int(row[0]) for row in kernel.run("imix")[1][1:]}
    assert mix == collections.Counter(
        (iga["op"], "-" if iga["op"] in {*BRANCHES, "send", "sync"} else iga["srcs"][0]["type"])
        for iga, _, _ in kernel.steps)


def test_operations():
    done = gpu.run_body("""float x = as_float(in[id]); if (in[id] & 1) x = mad(x, x, 3.0f);
        out[id] = as_uint(x * as_float(in[id ^ 1]));""", "-t", "ops", "-t", "simd",
                        before="#define mad(a, b, c) (out[id ^ 2] = 1, fma(a, b, c))")
    odd = sum(value & 1 for value in INPUT)
    assert re.search(rf"^ +{2 * odd + len(INPUT)} .*%  f$", done.out, re.MULTILINE)
    assert re.search(rf"^ +16 +{odd} +{100 * odd / len(INPUT):.1f}% .* mad ", done.out, re.M)


def test_memory_accesses(shown):
    odd = sum(value & 1 for value in INPUT[:64])
    title, rows = shown["accesses"].run("mem")
    assert title == (f"mem accesses: {4 * (64 + odd + 64)} bytes read, "
                     f"{4 * odd + 64 * (4 + 8 + 1 + 4 + 4)} written")
    assert rows[1][:5] == ["4", "256", "4", "read", "buffer1"]
    assert ["4", "512", "8", "write", "buffer0"] in [row[:5] for row in rows]
    listed = [row[:2] + row[3:] for row in shown["accesses"].run("mem", "--list")[1]]
    assert ["1,0,0", "1.3", "write", "buffer0", hex(256 + 8 * 51), "8",
            struct.pack("2I", INPUT[51], 51).hex()] in listed


def test_toggles(shown):
    kernel = shown["arithmetic"]
    expected = collections.Counter()
    for iga, before, after in kernel.steps:
        if is_register(iga.get("dst")) and iga["dst"]["reg"]["rn"] == "r":
            expected[iga["offset"]] += (int(before["registers"], 16) ^
                                        int(after["registers"], 16)).bit_count()
    found = {int(row[3], 16): int(row[1]) for row in kernel.run("toggle")[1][1:]}
    assert {offset: found.get(offset, 0) for offset in expected} == expected


def test_the_block_trace_counts_a_loops_rounds():
    done = gpu.run_body("""uint sum = 0;
        __attribute__((opencl_unroll_hint(1)))
        for (uint i = in[0] % 7 + 3 + get_group_id(0); i; i--) sum = sum * 3 + in[i];
        out[id] = sum;""", "-t", "bbltrace")
    traces = re.findall(r"^group (\d),0,0 thread (\d): 0x0 (.*)", done.out, re.MULTILINE)
    assert len(traces) == 16
    for group, _, trace in traces:
        runs = collections.Counter()
        for word in trace.split():
            runs[word.partition("*")[0]] += int(word.partition("*")[2] or 1)
        assert max(runs.values()) == INPUT[0] % 7 + 3 + int(group)


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    """Two copies of tools/life.cc, built as a user would."""
    tools.need("g++")
    folder = tmp_path_factory.mktemp("life")
    tools.call("g++", "-std=c++11", "-Wall", "-Wextra", "-Wshadow", "-Wpedantic", "-Werror",
               "-shared", "-fPIC", "-I", INCLUDE, tools.TESTS / "tools" / "life.cc",
               "-o", folder / "a.so")
    return folder / "a.so", tools.write(folder / "b.so", (folder / "a.so").read_bytes())


def test_several_tools_with_their_knobs(shown, life):
    lines = gpu.replay("-t", life[0], "--label", "a", "--run", "--scale=-2.5", "-q", "-t", life[1],
                       "--label", "x", "--label=b", shown["accesses"].path).out.splitlines()
    assert lines == ["a entry 6 -10", "b entry 5 4", "a build", "b build",
                     *["a before1", "a before2+", "b before1", "b before2+", "a after+",
                       "b after+"] * 4, "a ran", "a complete", "b complete"]


@pytest.mark.parametrize("knobs, cause", [
    (["--fail-at", "1"], r"a.so: .*life.cc:\d+: failed at entry"),
    (["--fail-at", "2"], r"launch 1, kernel accesses: .*life.cc:\d+: failed at build"),
    (["--fail-at", "0x7"], r"thread 1, offset 0x0: `.*`: .*life.cc:\d+: failed at before2"),
    (["--fail-at", "15", "--run", "0"], "failed at complete"),
    (["--fail-at", "-1"], "--fail-at cannot be '-1'"),
    (["--fail-at", "1x"], "--fail-at cannot be '1x'"),
    (["--colour", "red"],
     r"no knob --colour; it has --label .*--fail-at \(the callback that fails\)")])
def test_a_tool_that_fails_ends_the_run(shown, life, knobs, cause, monkeypatch):
    # It is left without its destructors.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    assert re.search(cause, gpu.replay("-t", life[0], *knobs, shown["accesses"].path, status=2).err)


def test_what_is_no_tool_is_refused_before_the_program_runs():
    for name, source in [("empty", "int x;"), ("idle", "void GTReplay_Entry(void) {}"),
                         ("newer", "void GTReplay_New(void); void f(void) { GTReplay_New(); }")]:
        tools.call("gcc", "-shared", "-fPIC", tools.write("a.c", source), "-o", f"{name}.so")
    for words, cause in [(["icont"], "give bbltrace, icount, imix, mem, ops, simd, toggle, or"),
                         (["absent.so"], "cannot load the tool ./absent.so"),
                         (["empty.so"], "exports no GTReplay_Entry"),
                         (["idle.so"], "must call GTReplay_Start"), (["newer.so"], "GTReplay_New"),
                         (["icount", "-t", "icount"], "named twice"),
                         (["icount", "--limit", "3"], "no knob --limit; it has none")]:
        assert cause in gpu.gpu("-t", *words, "--", "touch", "ran", status=125).err
    assert not pathlib.Path("ran").exists()


def test_the_manuals_example_is_the_tool_that_ships():
    root = tools.TESTS.parent
    source = root / "plugins" / "tools" / "icount.c"
    assert source.read_text() in (root / "docs" / "gpu-tools.md").read_text()
    tools.call("gcc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", "-shared", "-fPIC",
               "-I", INCLUDE, source, "-o", "mine.so")
    done = gpu.gpu("-t", "mine.so", tools.BUILD / "tests" / "example-opencl")
    assert done.out.split()[:3] == ["icount", "collatz:", done.err.split()[2]]


def test_tools_load_in_a_program_that_loaded_the_library_privately(shown):
    library = tools.BUILD / "libtracewalk.so"
    if "libasan" in tools.call("ldd", library).out:
        pytest.skip("Python cannot load a sanitized library")
    script = f"""if True:
        from ctypes import *
        name = c_char_p(b"icount")
        tool = (c_void_p * 3)(cast(name, c_void_p))
        options = (c_uint64 * 6)(48, 0, 0, 0, addressof(tool), 1)
        for _ in range(2):
            assert not CDLL("{library}").tw_gpu_replay(b"{shown["calls"].path}", options,
                                                       create_string_buffer(32))"""
    assert tools.call("/usr/bin/python3", "-c", script).out == 2 * (
        shown["calls"].run("icount")[0] + "\n")
