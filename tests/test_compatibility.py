"""What a release promised: its stored files, its library's interface, and its JSON's shapes."""

import json
import platform
import re
import xml.etree.ElementTree as ElementTree

import pytest

from support import gpu, shapes, tools

KEPT = tools.TESTS / "recordings"
BASELINE = tools.TESTS / "abi" / f"{platform.machine()}.abi"
# What programs/counted.s runs.
COUNTED = (["_start"] + ["turn", "leaf", "turn", "turn"] * 5 + ["turn"] * 2 + ["fill"] * 2 +
           ["here"] * 4 + ["leave"] * 2 + ["last"])


def test_every_kind_of_chunk_is_kept():
    """The files are never made again. A new kind, or version, gets a file of its own."""
    documented = re.findall(r"^\| (\d+), [^|]* \| [^|]* \| [^|]* \|$",
                            (tools.TESTS.parent / "docs" / "tw-format.md").read_text().split(
                                "## Arm flow")[0], re.MULTILINE)
    assert {kind for path in KEPT.glob("*.tw") for _, _, kind in gpu.chunks(path.read_bytes())} \
        == set(map(int, documented))


@pytest.mark.parametrize("name", ["version-1", "perf-1"])
def test_a_recording_of_each_engine(name):
    assert [each["sym"] for each in tools.records(KEPT / f"{name}.tw", "--strict")] == COUNTED


def test_a_packed_part_has_its_open_call_and_its_lines():
    """It is instructions 7 to 12 of counted.s."""
    rows = tools.records(KEPT / "part-1.tw", "--strict")
    source = (tools.TESTS / "programs" / "counted.s").read_text().splitlines()
    assert [each["sym"] for each in rows] == COUNTED[6:12]
    assert all(each["text"].split()[0][:2] in source[each["line"] - 1] for each in rows)
    assert [each["sym"] for each in tools.records(KEPT / "part-1.tw", 1, command="stack",
                                                  kinds=("frame",))] == ["leaf", "turn"]


def test_a_download_from_a_target():
    """Its memory has two nops and a system call at 0x1300000."""
    assert [(each["addr"], each["text"]) for each in tools.records(KEPT / "target-1.tw")] == [
        ("0x1300000", "nop"), ("0x1300001", "nop"), ("0x1300002", "syscall")]


def test_packed_values():
    """It is SMALL of test_tarmac.py."""
    path = KEPT / "values-1.tw"
    assert tools.addresses(path) == [0x10000, 0x10004, 0x1000c, 0x10010, 0x10008]
    assert [each["value"] for each in tools.replay_records(
        [path], "print x1", "goto end", "print x30", "print 0x8000,4") if each["type"] == "value"] \
        == ["0x0000000000008000", "0x0000000000010008", "0x00216948"]


@gpu.needs_driver
@pytest.mark.parametrize("device", gpu.DEVICES)
def test_a_capture_of_each_device(device):
    """It is `places` of programs/walked.cl on 4 by 3 by 2 work-items, with its source."""
    path = KEPT / f"launches-{device}-1.tw"
    assert [each["differs"] for each in gpu.launches(path)] == [False]
    write, = tools.records(path, "--write", "out[23]", command="find", kinds=("write",))
    assert (write["work_item"], write["elements"]) == ([3, 2, 1], [str(0x010203)])
    assert "x | y << 8 | z << 16" in tools.run("list", path, "--source-only", "--thread", 1).out


def layouts(text):
    return {each.get("name"): [(member.get("layout-offset-in-bits"), member[0].get("name"),
                                member[0].get("type-id")) for member in each]
            for each in ElementTree.fromstring(text).iter("class-decl")
            if len(each) and each.get("name").startswith("tw_")}


def breaks(old, new):
    """abidiff passes any change of a struct that may grow, so those are compared here."""
    done = tools.call("abidiff", "--no-added-syms", "--suppressions",
                      BASELINE.parent / "allowed.ini",
                      tools.write("old.abi", old), tools.write("new.abi", new), status={0, 4, 12})
    now = layouts(new)
    return [done.out] * bool(done.returncode) + [
        name for name, members in layouts(old).items()
        if now.get(name, [])[:len(members)] != members]


def test_the_library_keeps_its_interface():
    tools.need("abidiff")
    if not BASELINE.exists():
        pytest.skip(f"there is no baseline for {platform.machine()}")
    old, new = BASELINE.read_text(), tools.call(tools.TESTS.parent / "scripts" / "abi").out
    assert breaks(old, new) == []
    options = re.search(r"<class-decl name='tw_gpu_options' size.*?</class-decl>", old, re.S)[0]
    for changed in (old.replace("tw_trace_close", "tw_trace_gone"),
                    old.replace(options, options.replace("bits='64'", "bits='72'")),
                    old.replace("name='TW_BACKWARD' value='1'", "name='TW_BACKWARD' value='2'")):
        assert breaks(changed, new)


def check_shapes(found):
    """Fields may be added. None may go, or hold another type than it did."""
    promised = json.loads(shapes.PROMISED.read_text())
    for record, fields in found.items():
        assert record in promised, f"add {record} to {shapes.PROMISED.name}"
        for name, types in promised[record].items():
            assert name in fields, f"{record} has lost {name}"
            assert fields[name] <= {*types, "null"} or types == ["null"], f"{record}: {name}"
    commands = {record.split(":")[0] for record in found}
    assert {record for record in promised if record.split(":")[0] in commands} <= set(found)


def test_json_of_processors_traces(lines, costs, costs_trace, sample):
    check_shapes(shapes.of_processors(lines, costs, costs_trace, sample))


@gpu.needs_driver
def test_json_of_gpu_captures():
    check_shapes(shapes.of_gpus())
