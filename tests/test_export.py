"""Each format, read by the tool that it is for."""

import collections
import os
import re
import xml.etree.ElementTree

import pytest

from support import perfetto, profiles, pt, tools, walks

FLAME_GRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
CALLS = {"main": 1, "total": 1, "classify": 4, "factorial": 3, "clamp": 2}


def folded(*words):
    found = collections.Counter()
    for line in tools.run("export", *words, "--format", "folded", "-o", "-").out.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[tuple(stack.split(";"))] += int(count)
    return found


@pytest.mark.parametrize("seed", range(8))
def test_depths_of_a_random_run(seed):
    features = [name for name in ("long", "deferred", "timing") if seed % (len(name) - 2) == 0]
    thread, words = walks.record(seed, 30000, features, padding=[0, 9000][seed % 2], period=700)
    first, last = sorted(thread.random.sample(range(1, 30000), 2))
    least = min(thread.depths)
    for part, depths in (([], thread.depths),
                         (["--from", first, "--to", last], thread.depths[first - 1:last])):
        found = collections.Counter()
        for stack, count in folded(*words, *part, "--jobs", 1 + seed % 3).items():
            found[len(stack) - 1 + least] += count
        assert found == collections.Counter(min(each, least + 1023) for each in depths)


@pytest.mark.parametrize("source, flags", [("stacks.c", ["-O2", "-static"]),
                                           ("exceptions.cc", ["-O2", "-static"])])
def test_stacks_are_the_backtraces(source, flags):
    tools.record_program(source, *flags)
    first = tools.positions(["run.tw"], "goto main")[0]
    expected, frames, stack, depths = collections.Counter(), [], [], {}
    for each in tools.replay_records(["run.tw"], "goto main", *["bt\nstepi"] * 6000)[1:]:
        if each["type"] == "frame" and each["kind"] == "function":
            frames.append(re.sub(r"( \[clone )?\.cold.*", "", each["sym"] or ""))
        elif each["type"] == "stop" and frames and each["reason"] == "done":
            depths[each["pos"] - 1], frames = frames, []
    for frames in depths.values():
        stack = stack if frames[0].endswith("@plt") else frames
        expected[len(stack), "main" in stack] += 1
    found = collections.Counter()
    for stack, count in folded("run.tw", "--from", first, "--to", max(depths)).items():
        # A context's stack stands on that of its scheduler here.
        if "__start_context" not in stack:
            found[len(stack), "main" in stack] += count
    inside = {key: count for key, count in expected.items() if key[1]}
    assert sum(inside.values()) > 2000
    assert {key: count for key, count in found.items() if key[1]} == inside


def test_timeline(lines):
    tools.run("export", lines.path, "-o", "run.pftrace")
    found = perfetto.slices("run.pftrace")
    for name, count in CALLS.items():
        assert [each[3] for each in found if each[2] == name] == [
            f"t1:{position}"
            for position in lines.entries(name)] and len(lines.entries(name)) == count
    main, *inner = (each for each in found if each[2] in ("main", "factorial"))
    assert [each[1] - main[1] for each in inner] == [1, 2, 3]
    assert all(main[4] <= each[4] and each[4] + each[5] <= main[4] + main[5] for each in inner)
    times = [row["time_ns"] for row in tools.records(lines.path, "--timestamps", kinds=("insn",))]
    assert {each[0] for each in found} == {"program (t1)"} and 0 < main[5] <= times[-1] - times[0]
    tools.run("export", lines.path, "-o", "part.pftrace", "--from", "total", "--to", "factorial@2",
              "--min-instructions", 30)
    assert [each[2] for each in perfetto.slices("part.pftrace")][-2:] == ["main", "total"]


def test_timeline_without_time_has_instructions_and_gaps():
    _, at = tools.assemble("main: call f; back: syscall; nop; .type f,@function; f: nop; nop; ret")
    once = pt.ip(pt.PGE, at["main"]) + pt.tnt("T") + pt.ip(pt.PGD)
    words = [tools.write("trace.pt", pt.sync() + once + pt.OVF + once), "--image", "code.elf"]
    assert "no time" in tools.run("export", *words, "-o", "run.perfetto-trace").err
    assert [each[2:] for each in perfetto.slices("run.perfetto-trace") if each[2][0] in "fg"] == [
        ("f", "t1:2", 2, 3), ("gap in the trace", "t1:6", 6, 0), ("f", "t1:7", 7, 3)]


def test_a_long_timeline_keeps_only_long_calls():
    _, at = tools.assemble("main: call f; jmp main; f: nop; ret")
    trace = pt.sync(at["main"]) + pt.tnt("T" * 6) * 500000
    done = tools.run("export", tools.write("trace.pt", trace), "--image", "code.elf", "-o",
                     "a.pftrace")
    assert "3000000 calls of fewer than 119" in done.err and os.path.getsize("a.pftrace") < 1000


def test_threads_have_tracks(behaviours):
    tools.run("record", "-q", "-o", "run.tw", "--", behaviours, "threads")
    count = len(tools.info("run.tw")["threads"])
    tools.run("export", "run.tw", "-o", "all.pftrace")
    tools.run("export", "run.tw", "-o", "one.pftrace", "--thread", 2)
    assert len({each[0] for each in perfetto.slices("all.pftrace")}) == count > 2
    assert {each[3][:3] for each in perfetto.slices("one.pftrace")} == {"t2:"}


def annotated(path, *options):
    out = tools.call("callgrind_annotate", "--threshold=100", "--auto=no", *options, path)
    assert not out.err
    return {name: int(cost.replace(",", "")) for cost, name in re.findall(
        r"(?m)^ *([\d,]+) \(.*?\)  \S*lines.c:([\w']+)", out.out)}, out.out


def test_callgrind_is_valgrinds(lines):
    theirs = profiles.callgrind("theirs", "--separate-recs=1", lines.path.parent / "program")
    tools.run("export", lines.path, "-o", "callgrind.out.1")
    for option in ("--inclusive=no", "--inclusive=yes"):
        ours, expected = (annotated(path, option)[0] for path in ("callgrind.out.1", theirs))
        # valgrind has another strlen.
        names = CALLS.keys() - {"main"} if "yes" in option else CALLS
        assert [ours[name] for name in names] == [expected[name] for name in names]
    tree = annotated("callgrind.out.1", "--tree=calling")[1]
    assert re.search(r"> +\S*lines.c:classify \(4x\)", tree)
    assert tools.total("callgrind.out.1", event="Ir") == len(lines.rows)


def test_flame_graphs(lines):
    tools.run("export", lines.path, "-o", "run.folded")
    tools.run("export", lines.path, "-o", "run.SVG")
    if not os.path.exists(FLAME_GRAPH):
        pytest.skip("flamegraph.pl is not installed")
    theirs = tools.call("perl", FLAME_GRAPH, "--minwidth=0", "run.folded").out
    ours = [each.text for each in xml.etree.ElementTree.parse("run.SVG").iterfind(".//{*}title")]
    assert f"all ({len(lines.rows)} instructions, 100.00%)" in ours
    for name in CALLS:
        counts = re.findall(rf"<title>{name} \(([\d,]+) samples", theirs)
        assert sorted(int(title.split()[1][1:]) for title in ours
                      if title.startswith(name + " ")) == (
            sorted(int(count.replace(",", "")) for count in counts))
    size = sum(row["sym"] == "classify" for row in lines.rows)
    assert any(title.startswith(f"classify ({size} instr") and "4 calls" in title for title in ours)


def test_a_flame_graph_zooms_in_a_browser(lines):
    tools.run("export", lines.path, "-o", "run.svg")
    click = (
        "<script>[...document.querySelectorAll('g')].find(g => g.textContent.startsWith('main '))"
        ".dispatchEvent(new Event('click', {bubbles: true}))</script></svg>")
    page = tools.write("page.svg", open("run.svg").read().replace("</svg>", click))
    shown = tools.browse(page)
    assert float(re.search(r'<title>main \(.*?<rect [^>]*width="([\d.]+)"', shown)[1]) > 1199.9


def test_pprof(lines):
    tools.need("go")
    tools.run("export", lines.path, "-o", "run.pb.gz", "--from", "total", "--to", "factorial")
    top = tools.call("go", "tool", "pprof", "-top", "-nodefraction=0", "run.pb.gz").out
    size = sum(row["sym"] == "classify" for row in lines.rows)
    assert re.search(rf"(?m)^ *{size} .* classify$", top) and re.search(r"(?m) main$", top)


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"]])
def test_bolt_and_llvm(flags):
    converter, generator = "/usr/lib/llvm-19/bin/perf2bolt", "/usr/lib/llvm-16/bin/llvm-profgen"
    tools.need(converter), tools.need(generator)
    program = tools.record_program("lines.c", "-O0", "-Wl,-q", *flags)
    tools.run("export", "run.tw", "-o", "run.bolt")
    said = tools.call(converter, program, "--pa", "-p", "run.bolt", "-o", "run.fdata").out
    assert re.search(r"mismatching disassembled function contents: 0\b", said)
    calls, inside = collections.Counter(), collections.Counter()
    for _, source, _, _, target, offset, _, count in map(str.split, open("run.fdata")):
        (calls if offset == "0" else inside)[target.split("/")[0]] += int(count)
    assert {name: calls[name] for name in CALLS} == CALLS and inside["total"] >= 13
    tools.run("export", "run.tw", "--format", "llvm", "--binary", "./program", "-o", "run.txt")
    tools.call(generator, f"--binary={program}", "--unsymbolized-profile=run.txt", "--format=text",
               "--output=run.prof")
    text = open("run.prof").read()
    heads = dict(re.findall(r"(?m)^(\w+):\d+:(\d+)$", text))
    assert [int(heads[name]) for name in ("total", "classify", "factorial")] == [1, 4, 3]
    assert re.search(r"(?m)^ 4(\.\d+)?: 4 classify:4$", text)


def test_names_stay_text():
    tools.assemble("main: call f; syscall; f: ret")
    name = b"a;b <i>&\"\x1b[2J\nfn=(9) \xff\xef\xbf\xbf"
    tools.call("objcopy", "--redefine-sym", os.fsdecode(b"f=" + name), "code.elf")
    words = [tools.write("trace.pt", pt.sync(0x1000) + pt.tnt("T") + pt.ip(pt.PGD)), "--image",
             "code.elf"]
    shown = 'a;b <i>&"\\x1b[2J\\x0afn=(9) \\xff'
    for ending in ("svg", "callgrind", "pftrace"):
        tools.run("export", *words, "-o", f"run.{ending}")
    assert [stack[-1][:len(shown)] for stack in folded(*words) if len(stack) == 2] == [
        shown.replace(";", ":")]
    assert any(each.text.startswith(shown)
               for each in xml.etree.ElementTree.parse("run.svg").iterfind(".//{*}title"))
    tools.need("callgrind_annotate")
    assert shown in tools.call("callgrind_annotate", "run.callgrind").out
    assert perfetto.slices("run.pftrace")[1][2].startswith(shown)


@pytest.mark.parametrize("words, status, message", [
    (["-o", "out.txt"], 2, "--format"),
    (["-o", "out", "--format", "csv"], 2, "perfetto, flamegraph"),
    (["-o", "out.svg", "--thread", 9], 2, "no thread 9"),
    (["-o", "out.svg", "--from", 9, "--to", 2], 2, "reversed"),
    (["-o", "out.svg", "--binary", "x"], 2, "bolt or llvm"),
    (["-o", "out.bolt", "--binary", "x"], 2, "image named x"),
    (["-o", "out.data", "--from", 5], 2, "pack"),
    (["-o", "nowhere/out.svg"], 3, "cannot create"),
    (["-o", "/dev/full", "--format", "folded"], 3, "No space"),
])
def test_mistakes_leave_the_old_file(lines, words, status, message):
    old = [tools.write(name, "old") for name in ("out.svg", "out.bolt", "out.data")]
    assert message in tools.run("export", lines.path, *words, status=status).err
    assert [path.read_text() for path in old] == ["old"] * 3
    assert not [name for name in os.listdir() if ".part" in name]
