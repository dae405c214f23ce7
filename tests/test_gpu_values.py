"""Registers and memory in a GPU capture."""

import math
import pathlib
import random
import re
import struct

import pytest

from support import gpu, tools, walked

pytestmark = gpu.needs_driver
STATE = ["print r0:ud,256", "print r8:ud,256", "print r16:ud,256", "print r24:ud,256",
         "print r32:ud,256", "print r40:ud,256", "print acc0", "print f0", "print f1", "print ce0",
         "print shared:ud", "print out[128],256", "info operands"]


def of_type(records, *kinds):
    return [each for each in records if each["type"] in kinds]


def values(words, *commands):
    return [each["elements"] for each in of_type(tools.replay_records(words, *commands), "value")]


def last_stop(words, *commands):
    return of_type(tools.replay_records(words, *commands), "stop")[-1]


def states(words, moves):
    """By position, what the commands of STATE show after each move."""
    found = tools.replay(words, *(f"{move}\nposition\n" + "\n".join(STATE) + "\nposition"
                                  for move in moves)).out
    return re.findall(r"^t\d+:(\d+)\n(.*?)^t\d+:\1$", found, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("seed", range(2))
def test_going_back_gives_the_state_seen_going_forwards(kernels, seed):
    chance = random.Random(seed)
    words = kernels.at("churn", chance.randrange(128, 192))
    total = tools.records(*words, -1, kinds=("insn",))[0]["pos"]
    steps = [chance.choice([1, 1, 2, 7, chance.randrange(1, total // 12)]) for _ in range(40)]
    while sum(steps) >= total:
        steps.remove(max(steps))
    forwards = dict(states(words, ["goto 1", *(f"stepi {step}" for step in steps)]))
    backwards = states(words, [f"goto {1 + sum(steps)}",
                               *(f"reverse-stepi {step}" for step in reversed(steps))])
    order = chance.sample(sorted(forwards), len(forwards))
    assert len(set(forwards.values())) > len(steps) // 2
    assert dict(backwards) == forwards
    assert dict(states(words, [f"goto {position}" for position in order])) == forwards


def test_shared_memory_is_the_models_in_any_order(kernels):
    words = kernels.at("churn", 130)
    reads = [row["pos"] for row in tools.records(*words, kinds=("insn",))
             if row["line"] == walked.line("mixes") and "send" in row["text"]]
    rounds = random.Random(3).sample(range(walked.ROUNDS), 25)
    each = len(reads) // walked.ROUNDS
    assert values(words, *(f"goto {reads[number * each]}\nprint shared:ud,256"
                           for number in rounds)) == [
        list(map(str, walked.churned(2)[number])) for number in rounds]


def test_registers_by_type_and_lane(kernels):
    """The root's source holds |id - 137| - 0.5 in each lane."""
    words = kernels.at("spoiled", 137)
    text = tools.replay(words, "break nan", "continue", "info operands").out
    name, = re.findall(r"^(r\d+):f +\{8.5, ", text, re.MULTILINE)
    floats = [abs(item - 137) - 0.5 for item in range(128, 144)]
    data = struct.pack("16f", *floats)
    wanted = {":f": floats, ".9:f": [-0.5], ".9<0;1,0>:f": [-0.5], ".0<8;8,1>:f": floats,
              ":d": struct.unpack("16i", data), ":ud,8": struct.unpack("2I", data[:8]),
              ".3:uw": struct.unpack("H", data[6:8]), ":b": struct.unpack("32b", data[:32]),
              ".1:q": struct.unpack("q", data[8:16]), ".2:df": struct.unpack("d", data[16:24]),
              ".19:bf": [-0.5], ".19:hf": struct.unpack("e", data[38:40])}
    found = values(words, "break nan", "continue", *(f"print {name}{end}" for end in wanted))
    for (end, numbers), texts in zip(wanted.items(), found, strict=True):
        assert [type(numbers[0])(each) for each in texts] == list(numbers), end
    assert values(words, "break nan", "continue", f"print/x ${name.upper()}.9:F", "print ce0") == [
        ["0xbf000000"], ["0x0000ffff"]]


def test_memory_by_name(kernels):
    words = kernels.at("mirror", 255)
    mirrored = [str(gpu.INPUT[item ^ 63] ^ 0x5a5a) for item in range(gpu.ITEMS)]
    address = kernels.address("mirror", "out")
    assert values(words, "print out[250]", "print out[3]", "goto end", "print out[ 250 ]",
                  "print out+1000", f"print {address + 8:#x}:ud,8", "print in[0x10]",
                  "print shared+4:ud", "print in[1]:uw") == [
        ["0"], mirrored[3:4], mirrored[250:251], mirrored[250:251], mirrored[2:4],
        [str(gpu.INPUT[16])], [str(gpu.INPUT[193] ^ 0x5a5a)],
        [str(gpu.INPUT[1] & 0xffff), str(gpu.INPUT[1] >> 16)]]
    assert "0x10 = unknown" in tools.replay(words, "print 0x10").out
    assert f"{gpu.INPUT[0]:#010x} {gpu.INPUT[1]:#010x}" in tools.replay(words, "x/2xw in").out
    for what, message in [("r128:f", "r0 to r127"), ("r127.8:f", "no register"),
                          ("oot[1]", "nearest: out"), ("out[", "one number"),
                          ("out[i]", "one number"), ("r1:f,0", "r24:f"), ("r127:ub,9999", "empty")]:
        assert message in tools.replay(words, f"print {what}", status=2).err


def test_watchpoints_in_both_directions(kernels):
    item = next(at for at in range(100, gpu.ITEMS) if walked.additions(gpu.INPUT[at]) == 4)
    sums = [(gpu.INPUT[item] >> 16) * count for count in range(5)]
    changes = [(str(old), str(new)) for old, new in zip(sums, sums[1:])]
    text = tools.replay(kernels.at("parting", item), f"watch out[{item}]", *["continue"] * 5,
                        *["reverse-continue"] * 5).out
    assert re.findall(r"\]: (\d+) -> (\d+)", text) == changes + changes[::-1]
    writes = [each["pos"] for each in tools.records(
        *kernels.at("parting", item), "--write", f"out[{item}]", command="find", kinds=("write",))]
    assert [int(found) for found in re.findall(r"-> \d+\nt\d+:(\d+)", text)] == [
        position + 1 for position in writes] + writes[::-1]
    text = tools.replay(kernels.at("parting", 0), f"watch out[{item}]", "continue").out
    assert f"Another thread writes out[{item}] at t{item // 16 + 1}:{writes[0]}." in text


def test_a_watchpoint_sees_the_other_threads_of_its_group(kernels):
    text = tools.replay(kernels.at("mirror", 0), "watch shared+252:ud", "continue", "delete",
                        "rwatch shared+252:ud", "continue", "rsi").out
    assert f"0 -> {gpu.INPUT[63] ^ 0x5a5a}\n" in text
    assert text.splitlines()[-2].endswith("// stores")


def test_find_writes(kernels):
    def find(*words, status=0):
        return of_type(tools.all_records("find", kernels.path, "--write", *words, status=status),
                       "write")

    item = next(at for at in range(200, gpu.ITEMS) if gpu.INPUT[at] & 1)
    found = find(f"out[{item}]")
    adds = sum(tile[item % 64] & 4 != 0 for tile in walked.churned(3)[1:])
    assert [each["sym"] for each in found] == ["parting"] * walked.additions(gpu.INPUT[item]) + [
        "mirror", "spoiled", "strided"] + ["churn"] * adds
    assert {tuple(each["work_item"]) for each in found} == {(item, 0, 0)}
    ends = find(f"out[{item}]", "--first") + find(f"out[{item}]", "--last")
    assert ends == found[::len(found) - 1]
    address = kernels.address("strided", "out") + 4 * item
    assert [each["elements"] for each in find(hex(address))] == [[str(gpu.INPUT[item * 16 % 256])]]
    assert find("in", status=1) == []
    assert "nearest: out" in tools.run("find", kernels.path, "--write", "oot", status=2).err
    assert "takes memory" in tools.run("find", kernels.path, "--write", "r3", status=2).err


def test_origin_crosses_threads(kernels):
    found = tools.replay_records(kernels.at("mirror", 70), "goto end", "origin out[70]")
    steps = [each for each in of_type(found, "origin") if each["kind"] != "copied"]
    assert [(each["kind"], each["line"], each["work_item"][0]) for each in steps] == [
        ("stored", walked.line("stores"), 70), ("loaded", walked.line("stores"), 70),
        ("stored", walked.line("makes"), 121), ("made", walked.line("makes"), 121)]
    assert {int(each["value"], 16) for each in steps} == {gpu.INPUT[121] ^ 0x5a5a}
    assert int(steps[-1]["sources"][0]["value"], 16) == gpu.INPUT[121]
    stop = of_type(found, "stop")[-1]
    assert (stop["thread"], stop["pos"]) == (steps[-1]["thread"], steps[-1]["pos"])
    found = tools.replay_records(kernels.at("strided", 5), "goto end", "origin out[5]")
    assert [(each["kind"], each["name"]) for each in of_type(found, "origin")][-1] == (
        "given", "in[80]")
    assert "name one" in tools.replay([kernels.path], "origin r6:f", status=2).err


def test_the_first_nan(kernels):
    found = last_stop([kernels.path], "break nan", "continue")
    first, = tools.records(kernels.path, "--nan", "--first", command="find", kinds=("nan",))
    assert (found["thread"], found["pos"], found["reason"]) == (first["thread"], first["pos"],
                                                                "breakpoint")
    assert (first["line"], first["work_item"], first["elements"]) == (walked.line("root"),
                                                                      [137, 0, 0], ["nan"])
    every = tools.records(kernels.path, "--nan", command="find", kinds=("nan",))
    assert len(every) >= 1 + 20 + (gpu.INPUT[0] & 7)
    last = last_stop(kernels.at("churn", 0), "break nan", "reverse-continue")
    assert (last["thread"], last["pos"]) == (every[-1]["thread"], every[-1]["pos"])
    text = tools.replay(kernels.at("spoiled", 137), "goto end", "origin out[137]").out
    assert re.search(r"more steps.*\n.*\n.*math.sqr?t.*\n.*nan for work-item 137,0,0, made here "
                     r"from r\d+.\d+:f = -0.5\n", text)


def test_an_infinity_counts_and_a_copied_one_does_not():
    data = struct.pack("256f", math.inf, *[1e30] * 255)
    gpu.run_body("out[id] = in[id]; if (id == 77) out[id] = as_uint(as_float(in[id]) * 1e20f);",
                 "-o", "big.tw", data=data)
    found = tools.records("big.tw", "--nan", "--work-item", 77, command="find", kinds=("nan",))
    assert found[0]["elements"] == ["inf"]
    gpu.run_body("out[id] = in[255 - id];", "-o", "copy.tw", data=data)
    assert tools.run("find", "copy.tw", "--nan", status=1).out == ""


@pytest.mark.parametrize("device", gpu.DEVICES)
def test_every_kind_of_kernel(device):
    """With calls, spills, atomics and private arrays. The last write is what the program got."""
    names = ["product", "functions", "scan", "divergent", "private_arrays", "spills", "tickets"]
    walked.capture("all.tw", *names, device=device, source=tools.TESTS / "programs" / "kernels.cl")
    capture = walked.Capture("all.tw", device)
    chance = random.Random(5)
    for name in names:
        results = struct.unpack(f"{gpu.ITEMS}I", pathlib.Path(f"{name}.out").read_bytes())
        item, wanted = chance.choice([each for each in enumerate(results) if each[1]])
        address = capture.address(name, "out") + 4 * item
        launch = capture.launches[name]
        write, = tools.records("all.tw", "--write", hex(address), "--last", command="find",
                               kinds=("write",))
        assert int(write["value"], 16) == wanted
        found = tools.replay_records(
            ["all.tw", "--thread", launch["last_thread"]],
            *(f"goto {chance.randrange(1, 100)}%\ninfo operands\nbacktrace" for _ in range(30)),
            f"goto t{write['thread']}:{write['pos'] + 1}", f"origin {address:#x}")
        steps = of_type(found, "origin")
        assert (steps[0]["thread"], steps[0]["pos"]) == (write["thread"], write["pos"])
        assert steps[-1]["kind"] in ("made", "given")
        assert all(int(each["value"], 16) == wanted for each in steps
                   if len(each["value"]) == 10 and name in gpu.INTEGERS)
