"""The checkers, against Oclgrind, a model of races, and kernels that are known to be right."""

import collections
import functools
import itertools
import random
import re
import struct

import pytest
from support import gpu, tools
from test_gpu_damage import ROUNDS, damage, flip

pytestmark = gpu.needs_driver
each_device = pytest.mark.parametrize("device", gpu.DEVICES)

FAULTS = tools.TESTS / "programs" / "faults.cl"
KERNELS = re.findall(r"^(?:KERNEL\(|kernel void )(\w+)", FAULTS.read_text(), re.MULTILINE)
# With what Oclgrind needs to do the same.
CHECKERS = {"bounds": [], "races": ["--data-races"], "uninit": ["--uninitialized"]}
ALL = [f"--tool={name}" for name in CHECKERS]
Report = collections.namedtuple("Report", "kernel title memory offset items lines")


def findings(capture, *words, status=1):
    done = gpu.replay("--json", *(words or ALL), capture, status=status)
    return [record for record in gpu.probed(done.out) if record["type"] == "finding"]


def sites(finding):
    return [site for site in (finding["earlier"], finding["access"]) if site]


def command(source, kernels, options=""):
    _, _, defines, *_ = gpu.command(source, options=options)
    return gpu.python("checked.py", "kernels", defines, source, *kernels)


def check_body(body, *words, knobs=(), **options):
    """The checkers that find something in one kernel."""
    done = gpu.run_body(body, "-t", "races", *knobs, "-t", "bounds", "-t", "uninit", *words,
                        **options)
    return set(re.findall(r"^(\w+): launch", done.out, re.MULTILINE))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Gives a capture of faults.cl, and what its run printed."""
    folder = tmp_path_factory.mktemp("planted")

    @functools.cache
    def capture(device, options=""):
        path = folder / f"{device}{options}.tw"
        return path, gpu.gpu("-g", "--device", device, *ALL, "-o", path,
                             *command(FAULTS, KERNELS, options), status=125 if options else 0)
    return capture


@functools.cache
def oclgrind(checker):
    """Its reports on the kernels that are that checker's, and on the clean ones."""
    tools.need("oclgrind")
    kernels = [name for name in KERNELS if name.startswith((checker, "clean"))]
    # On several threads, its count of races between groups varies.
    text = tools.call("oclgrind", *CHECKERS[checker], "--num-threads", 1, "--max-errors", 10 ** 6,
                      *gpu.command(FAULTS, *kernels)).err
    # The upper 16 bits of its addresses number the buffer.
    return [Report(re.search(r"Kernel: (\w+)", body)[1], title, memory.replace("local", "shared"),
                   (int(address, 16) + (1 << 47)) % (1 << 48) - (1 << 47),
                   frozenset(map(int, re.findall(r"Global\((\d+)", body))),
                   frozenset(map(int, re.findall(r"At line (\d+)", body))))
            for title, memory, address, body in re.findall(
                r"^(\w.*) (\w+) memory address (\w+)\n((?:\t.*\n)+)", text, re.MULTILINE)]


def as_report(finding):
    return Report(finding["kernel"], finding["access"]["kind"], finding["memory"],
                  finding["offset"], frozenset(site["item"][0] for site in sites(finding)),
                  frozenset(site["line"] for site in sites(finding)))


def is_same_fault(checker, ours, theirs):
    if ours.kernel != theirs.kernel:
        return False
    # Oclgrind tells where an undefined value is stored, and not where it came from.
    if checker == "uninit":
        return ours.items == theirs.items
    size = re.search(r"size (\d+)", theirs.title)
    # It names just some of the work-items that race for one word.
    is_crowded = ours.kernel in ("races_groups", "races_reset_counter")
    return (ours.memory == theirs.memory and (is_crowded or ours.items == theirs.items) and
            0 <= ours.offset - theirs.offset < (int(size[1]) if size else 4) and
            (checker == "races" or ours.title == "atomic" or ours.title in theirs.title))


@each_device
@pytest.mark.parametrize("options", ["", gpu.POINTERS], ids=["bound", "pointers"])
def test_planted_faults(planted, device, options):
    path, _ = planted(device, options)
    found = {(each["checker"], each["kernel"]) for each in findings(path, status={1, 3})}
    assert found == {(name.split("_")[0], name) for name in KERNELS
                     if not name.startswith("clean")} | {("uninit", "bounds_shared")}


@each_device
@pytest.mark.parametrize("options", ["", gpu.POINTERS], ids=["bound", "pointers"])
@pytest.mark.parametrize("checker", CHECKERS)
def test_agrees_with_oclgrind(planted, checker, device, options):
    theirs = oclgrind(checker)
    ours = [as_report(each) for each in findings(planted(device, options)[0], "-t", checker,
                                                 status={1, 3})
            if each["kernel"].startswith((checker, "clean"))]
    assert {(each.kernel, each.lines) for each in ours} == {
        (each.kernel, each.lines) for each in theirs}
    for report in ours:
        assert any(is_same_fault(checker, report, each) for each in theirs), report


@each_device
def test_counts_are_oclgrinds(planted, device):
    theirs = collections.Counter(each.kernel for name in CHECKERS for each in oclgrind(name))
    found = findings(planted(device)[0])
    for kernel in ("bounds_write", "bounds_read_before", "races_neighbours", "races_groups",
                   "races_one_instruction", "uninit_half", "uninit_later_group"):
        assert sum(each["count"] for each in found if each["kernel"] == kernel) == theirs[kernel]


def check_positions(path, found):
    listed = {(row["thread"], row["pos"]): row
              for thread in {site["thread"] for each in found for site in sites(each)}
              for row in tools.records(path, "--thread", thread, kinds=("insn",))}
    for each in found:
        for site in sites(each):
            row = listed[site["thread"], site["pos"]]
            assert (row["image"], row["text"], row.get("line")) == (
                each["kernel"], site["text"], site["line"])
            # A kernel starts at a page of the trace's addresses.
            assert int(row["addr"], 16) % 4096 == int(site["off"], 16)


@each_device
def test_positions(planted, device):
    path, _ = planted(device)
    found = findings(path)
    check_positions(path, found)
    # The launches that are passed over keep their threads.
    assert findings(path, *ALL, "--kernel", "uninit_*") == [
        each for each in found if each["kernel"].startswith("uninit_")]


def test_positions_of_chosen_launches_and_long_threads():
    source = tools.write("long.cl", """
        kernel void other(global uint *out, global uint *in) { out[get_global_id(0)] = 1; }
        kernel void slow(global uint *out, global uint *in) {
            uint id = get_global_id(0), sum = 0;
            for (uint i = 0; i < 3000 + id / 32 * 7; i++)
                sum = sum * 3 + in[(id + i) % 256];
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[id + 1] = sum;
        }""")
    done = gpu.gpu("-t", "bounds", "--launch", "2:", "-o", "run.tw",
                   *gpu.command(source, "other", "other", "slow"))
    found, = findings("run.tw")
    assert "t{thread}:{pos},".format(**found["access"]) in done.out
    assert found["access"]["pos"] > 4096
    check_positions("run.tw", [found])


@each_device
def test_correct_kernels(device):
    done = gpu.gpu("--device", device, *ALL,
                   *command(tools.TESTS / "programs" / "kernels.cl", gpu.FLOATS + gpu.INTEGERS))
    assert "tracewalk: 0 findings\n" in done.err and "warning" not in done.err, done.out


@each_device
@pytest.mark.parametrize("options", ["", gpu.POINTERS], ids=["bound", "pointers"])
def test_exact_sizes_and_ids(device, options):
    gpu.gpu("--device", device, "-o", "run.tw",
            *gpu.python("checked.py", "arguments", f"-cl-std=CL2.0 {options}"))
    found = findings("run.tw", "-t", "bounds")
    # An odd buffer, a part of a buffer, and the end of shared virtual memory; then two locals.
    assert [(each["launch"], each["place"], each["buffer_bytes"], each["access"]["item"][0])
            for each in found[:-1]] == [
        (2, "to[13]", 13, 13), (4, "to[13]", 13, 13), (6, "to[13]", 13, 13),
        (8, "first[9]", 18, 9), (8, "first[9]", 18, 8),
        (9, "second[9]", 36, 9), (9, "second[9]", 36, 8)]
    assert [each["repeat"] for each in found[:3]] == [False, True, True]
    # It is in the last group, which is smaller than the others.
    assert (found[-1]["place"], found[-1]["access"]["item"]) == ("out[108]", [108, 26, 4])
    done = gpu.replay("-t", "bounds", "--kernel", "copy", "run.tw", status=1)
    assert done.out.count("to[13] is outside") == 1
    assert "1 finding, and 2 of the same in later launches" in done.err


Step = collections.namedtuple("Step", "round item kind index")
STEP_KINDS = {1: "read", 2: "write", 3: "atomic", 4: "read", 5: "write"}


def bytes_of(step):
    return {step.index} if step.kind > 3 else {step.index // 4 * 4 + i for i in range(4)}


def racing_pairs(steps):
    """By OpenCL's rules: groups have 32 work-items, and a barrier ends each round."""
    return [(a, b) for a, b in itertools.permutations(steps, 2)
            if a.item != b.item and bytes_of(a) & bytes_of(b) and
            (a.round == b.round or a.item // 32 != b.item // 32) and
            {STEP_KINDS[a.kind], STEP_KINDS[b.kind]} not in ({"read"}, {"atomic"})]


def random_steps(chance):
    """Many that do not race, and then one that may."""
    steps = []
    kinds = chance.choice([[1, 1, 1, 2], [1, 3, 3, 2], [1, 2, 3, 4, 5]])
    items = chance.sample(range(chance.choice([8, 32, 64])), 6)
    for number, (round_, item) in enumerate(chance.sample(
            list(itertools.product(range(3), items)), 14)):
        step = Step(round_, item, chance.choice(kinds), chance.randrange(8))
        if number == 13 or not racing_pairs([*steps, step]):
            steps.append(step)
    return steps


@each_device
def test_random_accesses_against_a_model(device):
    scripts = [random_steps(random.Random(f"{device} {seed}")) for seed in range(100)]
    for number, steps in enumerate(scripts):
        data = bytearray(3 * 64 * 4)
        for step in steps:
            struct.pack_into("2H", data, 4 * (64 * step.round + step.item), step.kind, step.index)
        tools.write(f"{number:03}.steps", data)
    gpu.gpu("--device", device, "-o", "run.tw", *gpu.python("checked.py", "scripts", ""))
    found = findings("run.tw")
    racing = {number for number, steps in enumerate(scripts, 1) if racing_pairs(steps)}
    assert {each["launch"] for each in found} == racing and 20 < len(racing) < 80
    for each in found:
        assert [(site["item"][0], site["kind"]) for site in sites(each)] in [
            [(step.item, STEP_KINDS[step.kind]) for step in pair]
            for pair in racing_pairs(scripts[each["launch"] - 1])
            if each["offset"] in bytes_of(pair[0]) & bytes_of(pair[1])]


EXCHANGE = """local uint words[GROUP]; int own = get_local_id(0);
    words[own] = in[id]; {0}; uint other = words[own ^ 1]; {0}; words[own] = other + 1; {0};
    out[id] = words[own ^ 2];"""


@each_device
def test_lanes_of_one_thread(device):
    check = functools.partial(check_body, group=16)
    words = ["--device", device]
    barrier = EXCHANGE.format("barrier(CLK_LOCAL_MEM_FENCE)")
    assert not check(barrier, *words, before="__attribute__((reqd_work_group_size(16, 1, 1)))")
    assert check(barrier + "words[own] = 0;", *words) == {"races"}
    # The compiler leaves nothing of it.
    narrow = EXCHANGE.format("sub_group_barrier(CLK_LOCAL_MEM_FENCE)")
    assert not check_body(narrow, *words, knobs=["--lockstep"])
    assert check_body("out[id / 2] = id;", *words, knobs=["--lockstep"]) == {"races"}


LAST_GROUP = """local int is_last;
    if (!get_local_id(0)) {{
        out[1 + get_group_id(0)] = in[id]; {0};
        is_last = atomic_inc(out) == get_num_groups(0) - 1;
    }}
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_last) in[ITEMS - 1 - id % GROUP / 2] = out[1 + id % GROUP / 2 % 4];"""


@each_device
def test_a_fence_and_an_atomic_order_groups(device):
    for fence, expected in (("mem_fence(CLK_GLOBAL_MEM_FENCE)", set()), ("", {"races"})):
        assert check_body(LAST_GROUP.format(fence), "--device", device,
                          flags=f"-DITEMS={gpu.ITEMS}") == expected


@each_device
def test_the_compilers_own_lock(device):
    """No device has these atomics in shared memory."""
    assert not check_body("""local long sum; if (!get_local_id(0)) sum = 0;
        barrier(CLK_LOCAL_MEM_FENCE); atom_add(&sum, in[id]); barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = sum >> 9;""", "--device", device,
                          before="#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable")


def test_reports_in_words(planted):
    path, done = planted("tgllp")
    lines = FAULTS.read_text().splitlines()
    line = lines.index("\tout[ID + 3] = in[ID];") + 1
    assert re.match(
        r"bounds: launch 1, kernel bounds_write: out\[256\] is outside the 1024 bytes of out\n"
        rf"  write by work-item 253,0,0 at t\d+:\d+, faults.cl:{line}: out\[ID \+ 3\] = in\[ID\];\n"
        r"  and 2 more like it\n", done.out)
    first = re.search(r"t\d+:\d+", done.out)[0]
    assert f"`tracewalk replay {path} --from {first}` opens the first\n" in done.err
    assert gpu.replay(*ALL, path, status=1).out == done.out
    assert not gpu.replay(*ALL, "--kernel", "clean_*", path).out


def test_advice_without_a_capture_or_lines():
    done = gpu.run_body("out[id + 1] = 1;", "-t", "bounds")
    assert re.search(r"work-item 255,0,0 at t16:\d+, offset 0x\w+: send", done.out)
    assert "add -o FILE" in done.err and "`gpu run -g` gives source lines" in done.err


def test_source_text_stays_text():
    done = gpu.run_body("out[id + 1] = 1; /* \x1b[2J */", "-g", "-t", "bounds")
    assert "\x1b" not in done.out and r"/* \x1b[2J */" in done.out


def test_with_other_tools(planted):
    path, _ = planted("tgllp")
    both = gpu.replay("-t", "icount", *ALL, "-t", "mem", path, status=1).out.splitlines()
    apart = (gpu.replay("-t", "icount", "-t", "mem", path).out +
             gpu.replay(*ALL, path, status=1).out).splitlines()
    assert sorted(both) == sorted(apart)
    assert "leave out --json" in gpu.replay("--json", *ALL, "-t", "mem", path, status=2).err


def test_bad_words(planted):
    path, _ = planted("tgllp")
    for words, cause in [(["race"], "the checkers bounds, races, uninit"),
                         (["races", "--fast"], "races: there is no knob --fast; it has --lockstep"),
                         (["bounds", "--lockstep"], "it has none"),
                         (["races", "--shadow-mib=0"], "takes a number above 0"),
                         (["races", "--shadow-mib"], "takes a number above 0")]:
        assert cause in gpu.replay("-t", *words, "--", path, status=2).err


def test_shadow_memory_is_bounded():
    wide = {"items": 1 << 16, "data": bytes(1 << 18)}
    done = gpu.run_body("out[id] = in[id];", "-t", "races", "--shadow-mib", 1, status=125, **wide)
    assert "races needs more than 1 MiB" in done.err and "raise its --shadow-mib" in done.err
    # Four times the two buffers.
    assert not check_body("out[id] = in[id];", knobs=["--shadow-mib", 2], **wide)


def test_capture_without_buffers():
    done = gpu.replay(*ALL, tools.TESTS / "recordings" / "launches-1.tw")
    assert "accesses through pointers were not checked" in done.err


@each_device
def test_damaged_captures(planted, device):
    """Besides the launch itself, its buffers, ids and debug information are damaged."""
    gpu.replay("--kernel", "bounds_shared", "-o", "one.tw", planted(device)[0])
    notes, statuses = list(gpu.notes("one.tw")), set()
    for chance in map(random.Random, range(ROUNDS)):
        bad = damage(chance, notes)
        index = chance.choice([index for index, note in enumerate(notes) if note[0] > 28])
        kind, numbers, text, body = notes[index]
        bad[index] = (kind, [each ^ chance.getrandbits(chance.choice([0, 4, 64]))
                             for each in numbers], text, body and flip(chance, body,
                                                                       range(len(body))))
        gpu.write_capture("bad.tw", bad)
        done = gpu.replay("--max-instructions", 20000, *ALL, "bad.tw", status={0, 1, 3})
        assert "Sanitizer" not in done.err and "runtime error" not in done.err
        statuses.add(done.returncode)
    assert statuses >= {1, 3}
