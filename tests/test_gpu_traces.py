"""A GPU capture in the views that every trace has."""

import collections
import json
import pathlib
import random
import re
import shutil
import struct

import pytest

from support import gpu, tools, walked
from support.screen import Screen

pytestmark = gpu.needs_driver


def test_info_agrees_with_a_replay(kernels):
    info = tools.info(kernels.path)
    assert [(each["number"], each["kernel"], each["instructions"]) for each in info["launches"]] \
        == [(each["launch"], each["kernel"], each["instructions"])
            for each in gpu.launches(kernels.path)]
    for launch in info["launches"]:
        own = info["threads"][launch["first_thread"] - 1:launch["last_thread"]]
        assert len(own) == gpu.ITEMS // launch["lanes"]
        assert sum(each["instructions"] for each in own) == launch["instructions"]
        assert (launch["last_item"], launch["group_size"]) == ([255, 0, 0], [64, 1, 1])
        assert [(each["name"], each["bytes"]) for each in launch["buffers"]
                if each["name"]] == [("out", 1024), ("in", 1024)]
    assert f"mirror on {kernels.device}, SIMD16" in tools.run("info", kernels.path).out


def test_masks_follow_the_input(kernels):
    for item in random.Random(1).sample(range(gpu.ITEMS), 6):
        rows = tools.records(*kernels.at("parting", item), kinds=("insn",))
        adds = [row for row in rows if row["line"] == walked.line("odd") and "send" in row["text"]]
        assert sum(row["active"] for row in adds) == walked.additions(gpu.INPUT[item])
        for lane, value in enumerate(gpu.INPUT[item & ~15:][:16]):
            assert sum(int(row["mask"], 16) >> lane & 1 for row in adds) == walked.additions(value)
        assert all((row["mask"] is None) == row["text"].startswith("(W") for row in rows)
    text = tools.run("list", *kernels.at("parting", item)).out
    assert [line.split()[1] for line in text.splitlines()[:len(rows)]] == [
        ("----" if row["mask"] is None else f"{int(row['mask'], 16):04x}") + "*" * row["active"]
        for row in rows]


def test_the_listing_and_the_counts_agree(kernels):
    """One comes from each thread's flow, and the other from the index."""
    launch = kernels.launches["parting"]
    runs, lanes = collections.Counter(), collections.Counter()
    for thread in range(launch["first_thread"], launch["last_thread"] + 1):
        for row in tools.records(kernels.path, "--thread", thread, kinds=("insn",)):
            runs[row["off"]] += 1
            if re.search(r"\((?!1\|)\d+\|M", row["text"]):
                lanes[row["off"]] += bin(int(row["mask"] or "0", 16)).count("1")
    counted = tools.records(kernels.path, "-p", "parting", command="annotate", kinds=("insn",))
    start = int(counted[0]["addr"], 16)
    assert {int(row["addr"], 16) - start: (row["counts"]["executed"], row["counts"]["active-lanes"])
            for row in counted if row["counts"]["executed"]} == {
                offset: (runs[offset], lanes[offset]) for offset in runs}
    assert tools.run("find", kernels.path, "parting", "--count").out == "16\n"


def annotated_lines(kernels, name, *words):
    return {row["line"]: row for row in tools.records(
        kernels.path, "-p", name, "--source-only", *words, command="annotate", kinds=("line",))}


def test_annotate_counts_lanes_bytes_and_lines(kernels):
    lines = annotated_lines(kernels, "strided")
    assert [(lines[walked.line(mark)]["counts"]["bytes"],
             lines[walked.line(mark)]["counts"]["cache-lines"])
            for mark in ("gathers", "streams")] == [(1024, 256), (1024, 16)]
    assert lines[walked.line("streams")]["lane_share"] == 1
    odd = annotated_lines(kernels, "parting")[walked.line("odd")]
    assert odd["counts"]["bytes"] == 4 * sum(map(walked.additions, gpu.INPUT))
    assert 0.1 < odd["lane_share"] < 0.7
    one = annotated_lines(kernels, "parting", "--work-item", 40)[walked.line("odd")]
    assert one["counts"]["bytes"] == 4 * sum(map(walked.additions, gpu.INPUT[32:48]))
    text = tools.run("annotate", kernels.path, "-p", "parting", "--source-only").out
    assert re.search(rf" {odd['lane_share']:.0%} +{odd['counts']['bytes']} .*// odd", text)
    ranked = tools.records(kernels.path, command="profile", kinds=("procedure",))
    assert {row["sym"]: row["counts"]["executed"] for row in ranked} == {
        name: launch["instructions"] for name, launch in kernels.launches.items()}


def test_cover(kernels):
    text = tools.run("cover", kernels.path, "--lcov").out
    assert [int(number) for number in re.findall(r"^DA:(\d+),0$", text, re.MULTILINE)] == [
        walked.line("never")]
    # Every thread has lanes that go each way.
    assert re.findall(rf"^BRDA:{walked.line('decides')},\d+,\d+,(\d+)$", text,
                      re.MULTILINE) == ["16", "16"]


@pytest.mark.parametrize("device", gpu.DEVICES)
def test_diff_names_the_work_item(device):
    item = next(at for at in range(70, gpu.ITEMS) if gpu.INPUT[at] & 1)
    changed = [value ^ (at == item) for at, value in enumerate(gpu.INPUT)]
    for name, values in ("a.tw", gpu.INPUT), ("same.tw", gpu.INPUT), ("b.tw", changed):
        walked.capture(name, "strided", "parting", device=device, values=values)
    assert "same path" in tools.run("diff", "a.tw", "same.tw").out
    assert f"only this run has work-item {item},0,0\n" in tools.run("diff", "a.tw", "b.tw",
                                                                    status=1).out
    found = tools.all_records("diff", "a.tw", "b.tw", "--all", status=1)[1:-1]
    assert {each["a"]["thread"] for each in found} == {17 + item // 16}
    assert found[0]["kind"] == "lanes"
    assert int(found[0]["a"]["mask"], 16) ^ int(found[0]["b"]["mask"], 16) == 1 << item % 16
    with Screen("view", "a.tw", "b.tw", size=(140, 30)) as screen:
        screen.wait("Divergence 1: the runs have other lanes")


def test_diff_finds_a_branch_of_the_whole_thread():
    walked.capture("a.tw", "spoiled", values=[0] * gpu.ITEMS)
    walked.capture("b.tw", "spoiled", values=[1] * gpu.ITEMS)
    found = tools.all_records("diff", "a.tw", "b.tw", status=1)[1]
    assert found["a"]["at"]["line"] in (walked.line("carries") - 1, walked.line("carries"))
    walked.capture("more.tw", "spoiled", "spoiled", values=[0] * gpu.ITEMS)
    assert "only one run has" in tools.run("diff", "a.tw", "more.tw", status=1).out


@pytest.mark.parametrize("device", gpu.DEVICES)
def test_work_items_in_three_dimensions(device):
    """Groups of 30 leave lanes without work."""
    walked.capture("places.tw", "places", device=device, items="10,6,4", group="5,3,2")
    for x, y, z in [(0, 0, 0), (9, 5, 3), (4, 2, 1), (7, 1, 2)]:
        write, = tools.records("places.tw", "--write", f"out[{(z * 6 + y) * 10 + x}]",
                               command="find", kinds=("write",))
        assert (write["work_item"], write["elements"]) == ([x, y, z], [str(x | y << 8 | z << 16)])
        row, = tools.records("places.tw", "--work-item", f"({x}, {y}, {z})", write["pos"],
                             write["pos"], kinds=("insn",))
        assert row["thread"] == write["thread"] and row["active"]
    assert "has 0,0,0 to 9,5,3" in tools.run("list", "places.tw", "--work-item", "3,6",
                                             status=2).err


def test_bad_choices(kernels):
    for words, message in [(["--work-item", "256"], "launch 1 (parting) has 0,0,0 to 255,0,0"),
                           (["--work-item", "1,x"], "a global id"),
                           (["--work-item", "1,2,3,4"], "a global id"),
                           (["--work-item", "1", "--launch", "9"], "has no launch 9"),
                           (["--launch", "1"], "--work-item"),
                           (["--work-item", "17", "--thread", "1"], "is in thread 2")]:
        assert message in tools.run("list", kernels.path, *words, status=2).err
    assert "only a GPU capture" in tools.run("list", tools.TESTS / "recordings" / "version-1.tw",
                                             "--work-item", 1, status=2).err
    for words in ["packets"], ["gdbserver"], ["pack", "-o", "x.tw"], ["export", "-o", "x.data"]:
        assert "GPU capture" in tools.run(*words, kernels.path, status={2, 3}).err


def test_exports_and_questions(kernels):
    total = tools.info(kernels.path)["instructions"]
    for name in "callgrind.out", "x.pprof":
        tools.run("export", kernels.path, "-o", name)
        assert tools.total(name, event="executed" if "pprof" in name else "Ir") == total
    assert "ran to its end" in tools.run("why", kernels.path).out
    assert f"walked.cl:{walked.line('never') - 1}" in tools.run(
        "why", kernels.path, "--not", f"walked.cl:{walked.line('never')}", status={0, 1}).out


def test_a_capture_holds_its_source(editor):
    shutil.copy(walked.SOURCE, "gone.cl")
    walked.capture("gone.tw", "mirror", source="gone.cl")
    tools.write("gone.cl", "edited\n" * 99)
    assert "// makes" in tools.run("list", "gone.tw", "--source-only", "--thread", 1).out
    pathlib.Path("gone.cl").unlink()
    editor.launch("gone.tw")
    reference = editor.frames()[0]["source"]["sourceReference"]
    assert editor.ask("source", sourceReference=reference)["content"] == walked.SOURCE.read_text()


def test_an_editor_walks_a_work_group(editor, kernels):
    launch = kernels.launches["mirror"]
    editor.launch(kernels.path, workItem="70", launch=launch["number"])
    threads = editor.ask("threads")["threads"]
    assert [each["id"] - launch["first_thread"] for each in threads] == [4, 5, 6, 7]
    assert "work-items 64,0,0 to 79,0,0" in threads[0]["name"]
    editor.ask("setBreakpoints", source={"path": str(walked.SOURCE)},
               breakpoints=[{"line": walked.line("makes")}])
    stopped = set()
    while (stop := editor.ask("continue", threadId=threads[0]["id"]))["reason"] == "breakpoint":
        stopped.add(stop["threadId"])
    assert stopped == {each["id"] for each in threads}
    editor.ask("evaluate", expression="goto t{}:end".format(threads[0]["id"]), context="repl")
    editor.ask("evaluate", expression="last-write out[70]", context="repl")
    frame = editor.frames(threads[0]["id"])[0]
    scope = editor.ask("scopes", frameId=frame["id"])["scopes"][1]
    shown = editor.ask("variables", variablesReference=scope["variablesReference"])["variables"]
    assert (shown[0]["name"], shown[0]["value"]) == ("mask", "ffff*")
    assert any(f"{gpu.INPUT[121] ^ 0x5a5a:#010x}" in each["value"] for each in shown)


def test_the_full_screen():
    walked.capture("nan.tw", "spoiled")
    with Screen("view", "nan.tw", "--work-item", 137, size=(160, 40)) as screen:
        screen.at(1, "work-items 128,0,0 to 143,0,0", r"----\*", "// Work-item 137")
        screen.type(":").enter("break nan").press("c")
        screen.wait(r"ffff\* .*math.sqr?t", r"r\d+:f. \{8.5, 7.5, .* -0.5, 0.5")
        screen.press("i").wait(r"ce0 +0000ffff")


def test_a_launch_that_goes_wrong_ends_at_its_fault():
    gpu.run_body("out[id] = id == 99 ? *(global uint *)(ulong)(in[0] & 8) : 0;", "-g", "-o",
                 "fault.tw", status=125)
    launch, = tools.info("fault.tw")["launches"]
    assert launch["problem"] and launch["last_thread"] == 8
    text = tools.run("why", "fault.tw").out
    position, = re.findall(r"stopped at t7:(\d+), the send", text)
    assert tools.records("fault.tw", "--work-item", 99, -1, kinds=("insn",))[0]["pos"] == int(
        position)
    assert "never began" in tools.run("list", "fault.tw", "--work-item", 200, status=2).err
    assert tools.replay(["fault.tw", "--thread", 7], "goto end", "info registers", "print in[0]",
                        "rsi").out.count(f"in[0] = {gpu.INPUT[0]}\n") == 1


def test_a_launch_that_is_stopped_between_groups():
    gpu.run_body("out[id] = in[id];", "-o", "whole.tw")
    launch, = gpu.launches("whole.tw")
    each = launch["instructions"] // launch["groups"][0]
    gpu.run_body("out[id] = in[id];", "-o", "run.tw", "--max-instructions", 2 * each, status=125)
    assert f"before t{2 * launch['threads'] + 1}: " in tools.run("find", "run.tw", "--nan",
                                                                 status=1).err
    assert tools.run("find", "run.tw", "--write", "out", "--count").out == (
        f"{2 * launch['threads']}\n")


def test_addresses_do_not_depend_on_the_jobs():
    """The second worker has the second kernel long before the first has read its launch."""
    tools.write("two.cl", """kernel void big(global uint *out, global uint *in) {
            out[get_global_id(0)] = in[get_global_id(0)]; }
        kernel void small(global uint *out, global uint *in) { out[0] = 1; }""")
    walked.capture("run.tw", "big", "small", source="two.cl", values=range(1 << 20), items=1 << 20)
    assert tools.addresses("run.tw", "--thread", 1, "--jobs", 2, "--no-cache")[0] == 1 << 20


def test_a_kernel_that_runs_on_is_cut_off():
    gpu.write_capture("run.tw", gpu.assembled("again:\n(W) jmpi again", b""))
    assert "far longer than it did" in gpu.replay("run.tw", status=3).err
    assert "far longer than it did" in tools.run("info", "run.tw").err


def test_a_capture_from_before_has_no_names():
    path = tools.TESTS / "recordings" / "launches-1.tw"
    info = tools.info(path)
    assert info["instructions"] == sum(each["instructions"] for each in gpu.launches(path))
    assert len(tools.addresses(path)) == info["instructions"]
    assert tools.records(path, "--work-item", 0, 1, kinds=("insn",))[0]["thread"] == 1


def test_the_index_is_cached_and_checked(kernels):
    def look():
        return tools.replay(kernels.at("churn", 200), "goto 50%", "info operands", "print out").out

    first = look()
    cached, = (path for path in pathlib.Path("home").rglob("*") if path.is_file())
    whole, stamp = cached.read_bytes(), cached.stat().st_ino
    assert look() == first and cached.stat().st_ino == stamp
    for seed in range(6):
        at = random.Random(seed).randrange(len(whole))
        cached.write_bytes(whole[:at] + (bytes([whole[at] ^ 4]) + whole[at + 1:]) * (seed % 2))
        assert look() == first


def test_damage_loses_only_its_launch(kernels):
    whole = kernels.path.read_bytes()
    start, end, _ = list(gpu.chunks(whole))[1]
    tools.write("bad.tw", whole[:end - 9] + struct.pack("B", whole[end - 9] ^ 1) + whole[end - 8:])
    done = tools.run("info", "--json", "--strict", "bad.tw", status=4)
    assert "damaged, and has 4 whole launches" in done.err
    assert [each["number"] for each in json.loads(done.out)["launches"]] == [1, 3, 4, 5]
    assert "cut short" in tools.run("info", tools.write("cut.tw", whole[:start // 2]), status=3).err
