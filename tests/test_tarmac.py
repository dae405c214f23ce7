"""Tarmac traces: their flow, and their values against a model that replays the accesses."""

import gzip
import os
import random
import re

import pytest

from support import arm, tarmac, tools, walks
from support.screen import Screen


class Run:
    def __init__(self, seed, count, style=None, **options):
        self.random = random.Random(seed)
        self.program, self.steps = arm.random_run(seed, count, **options)
        self.accesses = tarmac.invent_accesses(self.random, self.steps)
        self.text = tarmac.text(style or tarmac.STYLES[seed // 3 % 3], self.steps, self.accesses)
        self.words = [tools.write("run.tarmac", self.text)]
        self.addresses = arm.addresses(self.steps)
        self.letter = "x" if self.program.target == "a64" else "r"

    def touches(self, what, kinds):
        """Yields the position and bytes, by offset, of each access to a register or a range."""
        for position, accesses in enumerate(self.accesses, 1):
            for kind, where, data in accesses:
                if isinstance(what, int):
                    found = dict(enumerate(data)) if (kind, where) == ("register", what) else {}
                else:
                    found = {where + at - what[0]: byte for at, byte in enumerate(data)
                             if kind in kinds and 0 <= where + at - what[0] < what[1]}
                if found:
                    yield position, kind, found

    def value(self, what, position):
        known = {}
        for at, _, found in self.touches(what, ("read", "write")):
            if at >= position:
                break
            known.update(found)
        size = what[1] if isinstance(what, tuple) else 8 if self.letter == "x" else 4
        return "0x" + "".join(f"{known[at]:02x}" if at in known else "??"
                              for at in reversed(range(size))) if known else None

    def changes(self, what):
        known = {}
        for position, kind, found in self.touches(what, ("read", "write")):
            if kind != "read" and any(known.get(at) != byte for at, byte in found.items()):
                yield position
            known.update(found)

    def choose(self):
        if self.random.random() < 0.4:
            number = self.random.randrange(9)
            return number, f"{self.letter}{number}"
        what = tarmac.MEMORY + self.random.randrange(-4, 260), self.random.choice([1, 2, 4, 8, 24])
        return what, f"{what[0]:#x},{what[1]}"


def said(words, *commands, **options):
    """What the commands print, after the first."""
    done = tools.replay(words, commands[0], "position", *commands[1:], **options)
    return re.split(r"(?m)^t\d+:\d+\n", done.out, maxsplit=1)[1] + done.err


@pytest.mark.parametrize("seed", range(9))
def test_random_runs(seed):
    run = Run(seed, 20000)
    words = run.words + ["--image", "code.elf"] * (seed % 2)
    rows = tools.records(*words, "--timestamps", kinds=("insn",))
    assert [int(row["addr"], 16) for row in rows] == run.addresses
    assert [row.get("skipped", False) for row in rows] == [
        step.is_skipped and step.instruction.kind != "conditional" for step in run.steps]
    assert [row["sym"] for row in rows] == [
        f"f{step.instruction.function}" if seed % 2 else None for step in run.steps]
    if seed // 3 == 1:
        assert tools.total(*words, event="traced-cycles") == 3 * (len(rows) - 1)
    else:
        assert [row["time_ns"] for row in rows] == list(range(10, 10 * len(rows) + 1, 10))
    assert not tools.run("info", *words).err
    walks.check_motions(words, walks.Walker(run.addresses, [step.depth for step in run.steps]),
                        run.random, walks.BY_INSTRUCTION,
                        walks.choose_places(run.addresses, run.random), 400)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_text_of_it_blocks_and_stepping_without_llvm(seed):
    run = Run(seed, 3000)
    rows = tools.records(*run.words, kinds=("insn",))
    if rows[0]["text"].startswith(".inst"):
        pytest.skip("LLVM is not installed")
    assert [row["text"].split()[0].removesuffix(".w").endswith("hi") for row in rows] == [
        step.instruction.may_skip for step in run.steps]
    without = dict(os.environ, TRACEWALK_LLVM="absent")
    assert ".inst 0x" in tools.run("list", *run.words, env=without).out
    stops = tools.replay_records(run.words, *["stepi"] * 500, env=without)
    assert [stop["depth"] for stop in stops if stop["type"] == "stop"][-500:] == [
        step.depth for step in run.steps[1:501]]


@pytest.mark.parametrize("seed", [0, 1, 3, 6, 7])
def test_values_at_any_position(seed):
    run = Run(seed, 30000 if seed < 2 else 2000)
    commands, expected = [], []
    for _ in range(150):
        position, (what, text) = int(run.random.random() ** 3 * len(run.steps)) + 1, run.choose()
        commands += [f"goto {position}", f"print {text}"]
        expected.append(run.value(what, position))
    assert [each["value"] for each in tools.replay_records(run.words, *commands)
            if each["type"] == "value"] == expected


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_watchpoints_and_last_write(seed):
    run = Run(seed, 30000 if not seed else 3000)
    commands, expected, last = [], [], len(run.steps)
    for _ in range(100):
        position, (what, text) = run.random.randint(1, last), run.choose()
        verb = run.random.choice(["watch", "watch", "awatch"] + ["rwatch"] * ("," in text))
        hits = list(run.changes(what)) if verb == "watch" else [
            at for at, _, _ in run.touches(what, ["read"] + ["write"] * (verb == "awatch"))]
        later = sorted({at + 1 for at in hits if position <= at < last}) + [last] * 3
        earlier = sorted({at for at in hits if at < position}, reverse=True) + [1] * 3
        commands += [f"delete\ngoto {position}\n{verb} {text}\ncontinue", "continue 2",
                     f"goto {position}\nreverse-continue", "reverse-continue"]
        expected += [later[0], later[2], earlier[0], earlier[1]]
        writes = [at for at, _, _ in run.touches(what, ["write"]) if at < position]
        commands += [f"goto {position}\nlast-write {text}"] * bool(writes)
        expected += writes[-1:]
    assert tools.positions(run.words, *commands) == expected


def test_find_writes():
    run = Run(4, 3000)
    for what, text in [run.choose() for _ in range(20)]:
        if "," not in text:
            assert "takes memory" in tools.run("find", *run.words, "--write", text, status=2).err
            continue
        writes = sorted({at for at, _, _ in run.touches(what, ["write"])})
        for words, wanted in ([], writes), (["--first"], writes[:1]), (["--last"], writes[-1:]):
            found = tools.all_records("find", *run.words, "--write", text, *words,
                                      status=int(not writes))
            assert [each["pos"] for each in found[1:-1]] == wanted


SMALL = """\
0 clk R X1 0000000000008000
0 clk R SP_EL0 0000000000007000
0 clk R SP_EL1 0000000000009000
1 clk IT (1) 00010000 b9000020 O EL1h_s : STR w0,[x1]
1 clk MW8 00008000 00000000_00216948
2 clk IT (2) 00010004 94000002 O EL1h_s : BL
2 clk R X30 0000000000010008
3 clk IT (3) 0001000c b9000020 O EL1h_s : STR w0,[x1]
3 clk MW4 00008008 xxxxfffe
3 clk R W2 ffffffff
3 clk R V3<127:64> 3ff0000000000000
3 clk R TPIDR_EL0 00000000_0000002a
4 clk IT (4) 00010010 d65f03c0 O EL1h_s : RET
5 clk IT (5) 00010008 d503201f O EL0t_n : NOP
"""


def test_the_commands_for_values():
    words = [tools.write("small.tarmac", SMALL)]
    registers = said(words, "goto 3", "info registers")
    assert re.search(r"(?m)^x30 +0x0000000000010008 +65544 +\(changed\)$", registers)
    assert re.search(r"(?m)^x0 +unknown\nx1 +0x0000000000008000 +32768$", registers)
    assert re.search(r"(?m)^sp +0x0+9000 ", registers) and "0x000000000001000c" in registers
    assert said(words, "goto 5", "p sp", "p/d w2", "p $X2", "p q3", "p tpidr_el0", "p [x1, #8]",
                "x/s x1", "x/3xh 0x8006", "x", "x/2c $x1+1", "x/xw pc").splitlines() == [
        "sp = 0x0000000000007000", "w2 = -1", "$X2 = 0x00000000ffffffff",
        "q3 = 0x3ff0000000000000" + "??" * 8, "tpidr_el0 = 0x000000000000002a",
        "[x1, #8] = 0x????fffe", '0x8000:  "Hi!"', "0x8006:  0x0000 0xfffe 0x????",
        "0x800c:  0x???? 0x???? 0x????", "0x8001:   'i'  '!'", "0x10008:  0xd503201f"]
    assert re.search(r"q3 .*\ntpidr_el0", said(words, "goto 5", "info all-registers"))
    assert "Watchpoint 1, [x1]: 0x???????? -> 0x00216948" in said(words, "watch [x1]", "continue")
    assert tools.positions(words, "goto 2\nwatch x2\nnexti", "delete\ngoto 2\nnexti") == [4, 5]
    for command, complaint in [("p x99", "nearest"), ("x x5", "has not shown the value of x5"),
                               ("rwatch x1", "only of memory"), ("last-write x1", "no instruction"),
                               ("x/9q 0", "no format"), ("p", "no register or memory")]:
        assert complaint in said(words, "goto 1", command, status=2)


def test_a_deleted_watchpoint_leaves_the_others():
    words = [tools.write("small.tarmac", SMALL)]
    both = "goto 2\nwatch x30\nwatch x2\n"
    assert tools.positions(words, both + "continue") == [3]
    assert tools.positions(words, both + "delete 1\ncontinue") == [4]


def test_a_json_script_says_where_text_is_cut_off():
    words = [tools.write("small.tarmac", SMALL)]
    *_, notice, value, _ = tools.replay_records(words, "x/1000000xw 0", "p x1")
    assert "more than can be shown" in notice["text"] and value["name"] == "x1"


def test_the_register_panel():
    with Screen("view", tools.write("small.tarmac", SMALL), size=(120, 40)) as screen:
        screen.at(1, "Registers", "x1 0000000000008000", r"x30 \?{16}")
        screen.press("2", "i").at(3, r"x30\*0000000000010008", "changed: x30=")
        screen.press("i").at(4, r"x2\*00000000ffffffff", "x30 0000000000010008")
        screen.press("3", "I").at(1, r"x2 \?{16}")
        screen.press("BTab").wait(r"\[Registers\]")


def test_variables_by_name():
    labels = arm.assemble("a64", ".type f, %function\nf: .fill 5, 4, 0xd503201f\n.data\n"
                          ".type counter, %object\ncounter: .quad 0\n.size counter, 8")
    text = SMALL.replace("MW8 00008000", f"MW8 {labels['counter']:x}")
    words = [tools.write("small.tarmac", text), "--image", "code.elf"]
    out = said(words, "watch counter", "continue", "print/d counter")
    assert "counter = 2189640" in out and "has other code than this file" in out
    # A packed image is loaded when it is first needed, which a cached index puts off.
    tools.run("pack", *words, "-o", "small.tw")
    for _ in range(2):
        assert tools.run("find", "small.tw", "--write", "counter", "--count").out.split()[0] == "1"


def test_banked_registers_follow_the_mode():
    words = [tools.write("modes.tarmac", """\
1 clk IT (1) 00010000 e1a0d000 A usr_n : MOV sp,r0
1 clk R r13_usr 00001000
2 clk IT (2) 00010004 ef000000 A usr_n : SVC #0
2 clk R r14_svc 00010008
3 clk IT (3) 00000008 e1a0d000 A svc_n : MOV sp,r0
3 clk R R13 (SVC) 00002000
4 clk IT (4) 0000000c e1b0f00e A svc_n : MOVS pc,lr
5 clk IT (5) 00010008 e1a00000 A usr_n : NOP
""")]
    found = tools.replay_records(words, *(f"goto {at}\np sp\np lr" for at in range(2, 6)))
    values = [each["value"] for each in found if each["type"] == "value"]
    assert [value and int(value, 16) for value in values] == [
        0x1000, None, None, 0x10008, 0x2000, 0x10008, 0x1000, None]


def test_processors_share_memory():
    program, first = arm.random_run(0, 400, interrupts=0)
    second = program.run(400, interrupts=0)
    writes = [[tarmac.Access("write", tarmac.MEMORY, bytes([at // 10]))] * (at % 10 == 9) +
              [tarmac.Access("register", 0, bytes([1] * 8))] for at in range(400)]
    pairs = zip(tarmac.records("gem5", first), tarmac.records("gem5", second, writes, "cpu1"))
    words = [tools.write("two.tarmac", "".join(f"{line}\n" for a, b in pairs for line in a + b))]
    assert [each["name"] for each in tools.info(*words)["threads"]] == ["cpu0", "cpu1"]
    assert tools.addresses(*words, "--thread", 2) == arm.addresses(second)
    out = said(words, "goto t1:95", "p 0x8000,1", "p x0", "watch 0x8000,1", "continue", "position",
               "last-write 0x8000", "position")
    assert "0x8000,1 = 0x08\nx0 = unknown" in out
    assert re.findall(r"(?m)^t\d:\d+$", out) == ["t1:101", "t2:100"]


def test_code_that_changes():
    words = [tools.write("changing.tarmac", "".join(
        f"{time} clk IT ({time}) {line} O EL1h_s : ?\n" for time, line in enumerate(
            ["00010000 d503201f", "00010004 17ffffff", "00010000 14000002", "00010008 17fffffe",
             "00010000 d503201f", "00010004 17ffffff"] + ["00010000 14000000"] * 40)))]
    assert tools.history(*words) == [0x10000, 0x10004, 0x10000, 0x10008, 0x10000, 0x10004] + [
        0x10000] * 40
    assert set(walks.our_depths(words, 46)) == {0}


@pytest.mark.parametrize("lines", [
    ["5 cs IT (0000000000010000) 4608 T  ---_- : mov r0, r1", "6 cs R r0 0000002a __C_",
     "7 cs W04 X 00008000 0000002a", "8 cs IT (0000000000010002) bf00 T  ---_- : nop"],
    ["  3 cyc IT (00010000:00000006) 00010000  4608 T16 MOV r0,r1", "  4 cyc R r0 0000002a",
     "  4 cyc MNR4O__I 00008000 ffffffff", "  4 cyc MNW4___D 00008000 0000002a",
     "  5 cyc IT (00010002:00000007) 00010002  bf00 T16 NOP"],
    ["1.5ns IT 00010000 4608 MOV r0,r1", "1.5ns R r0 0000002a (MSP)", "2ns MW4 8000 0000002a",
     "2ns R DC CISW 00000000:00000000", "2ns MR4 dfdfdfcf (ABORTED)", "2ns IT 00010002 bf00 NOP"],
    ["Tarmac Text Rev 3t", "  1 tic ES  (00010000:4608)  T thrd_s:  MOV r0,r1",
     "      R R0 (USR) 0000002a", "      ST 00008010  ........ ........ ........ 00000001  NM",
     "         00008000  ........ ........ ........ 0000002a  NM",
     "  2 tic ES (00010002:--------) T thrd_s:", "  2 tic ES  (00010002:bf00)  T thrd_s:  NOP"],
    ["1 ps FVP.cluster0.cpu0 IT (1) 00010000 4608 T svc_s : MOV", "1 ps R r0 0000002a",
     "1 ps MW4 00008000 0000002a", "2 ps FVP.cluster0.cpu0 IT (2) 00010002 bf00 T svc_s : NOP"],
    ["IT (1) 00010000:000000010000_NS 4608 T hyp_n : MOV", "R r0 0000002a",
     "MW4 00008000:000000008000_NS 0000002a", "IT (2) 00010002 bf00 T hyp_n : NOP"],
])
def test_dialects(lines):
    words = [tools.write("dialect.txt", "\n".join(lines))]
    assert tools.history(*words) == [0x10000, 0x10002]
    assert said(words, "stepi", "p r0", "p 0x8000") == "r0 = 0x0000002a\n0x8000 = 0x0000002a\n"


def with_output(text):
    chance = random.Random(1)
    noise = ["Hello, world\n", "\n", "R is for result: 42\n", "IT works\n", "prompt> ",
             "5 ms later\n", "E 1 2\n", "\x1b[0m\xff\n"]
    return "Fast Models [11.20]\nCopyright\n" + "".join(
        chance.choice(noise) * (chance.random() < 0.05 and line[0] != " ") + line
        for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("style", tarmac.STYLES)
def test_a_file_as_people_save_it(style):
    run = Run(1, 1500, style)
    commands = ["goto 1400", "info registers", "x/64xw 0x8000", "bt", "!decode --timestamps"]
    expected = said(run.words, *commands)
    for data in ["\ufeff" + run.text.replace("\n", "\r\n"), run.text.replace("\n", "\r"),
                 run.text.encode("utf-16"), run.text.rstrip(), run.text.replace(" ", " \t"),
                 run.text.replace(" ", "\xa0"), "\0\n" + run.text,
                 gzip.compress(run.text.encode()), with_output(run.text)]:
        assert said([tools.write("saved", data)], *commands) == expected
    assert tools.addresses("-", input=run.text.encode()) == run.addresses


def test_lines_that_cannot_be_read():
    run = Run(0, 300, "fast", interrupts=0)
    lines = run.text.splitlines()
    steps = [at for at, line in enumerate(lines) if re.search(" I[TS] ", line)]
    values = [at for at, line in enumerate(lines) if " R X" in line][3:9]
    lines[steps[200]] = lines[steps[200]][:26]
    for at in values:
        lines[at] = lines[at][:-4] + "oops"
    words = [tools.write("bad.tarmac", "\n".join(lines))]
    for _ in ("read", "cached"):
        assert re.search(r"7 lines .* skipped: lines " + ", ".join(
            str(at + 1) for at in values[:5]) + " and more", tools.run("info", *words).err)
    assert tools.history(*words) == run.addresses[:200] + ["damaged"] + run.addresses[201:]


@pytest.mark.parametrize("seed", range(9))
def test_damaged_text(seed):
    run = Run(seed, 2000)
    data = bytearray(run.text.encode())
    for at in run.random.sample(range(1000, len(data)), 400):
        data[at] = run.random.choice(b"0123456789abcdef  ():<x-.RIT\n\0")
    words = [tools.write("damaged.tarmac", data), "--thread", 1, "--quiet"]
    addresses = tools.addresses(*words)
    assert len(addresses) > 1000
    walks.check_consistency(words, addresses, seed, 60)
    assert "pc" in said(words, f"goto {len(addresses)}", "info all-registers")


def calls(words):
    """The position, address and depth of the first instruction of each call that returns."""
    stops = tools.replay_records(words, "goto 1",
                                 *["stepi"] * (tools.info(*words)["instructions"] - 1))
    stops = [stop for stop in stops if stop["type"] == "stop"]
    open_calls, found = [], []
    for before, stop in zip(stops, stops[1:]):
        if stop["depth"] > before["depth"]:
            open_calls.append(stop)
        for _ in range(before["depth"] - stop["depth"]):
            call = open_calls.pop()
            found += [(call["pos"], int(call["addr"], 16), before["pos"])] * (
                call["depth"] == stop["depth"] + 1)
    return sorted(found)


def test_calls_that_are_made_by_hand():
    words = [tools.write("hand.tarmac", "".join(
        f"1 clk IT (1) {line} A svc_s : ?\n" if " " in line else f"1 clk R r14_svc {line}\n"
        for line in [
            # mov lr, pc; bx r1; and back
            "00010000 e1a0e00f", "00010004 e12fff11", "00020000 e12fff1e",
            # ldr lr, =next; b; and back
            "00010008 e59fe104", "00010010", "0001000c ea003ffb", "00020000 e12fff1e",
            # The same with a constant, and then add lr, pc, r1; bx lr
            "00010010 e59fe104", "12345678", "00010014 ea003ffa", "00020004 e08fe001",
            "00020008 e12fff1e", "00020020 e1a00000"]))]
    assert walks.our_depths(words, 11) == [0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("name, count", [
    ("quicksort", 2044), ("calltest32", 107), ("calltest64", 86),
    ("calculator-aarch32-fastmodel", 5104), ("calculator-aarch64-es-ld-st-style", 4783)])
def test_published_traces(name, count):
    path = tools.shared(f"public/tarmac/{name}.tarmac")
    theirs = re.findall(r"I[TS] \(\d+\) (\w+)|ES  \((\w+):", path.read_text())
    assert tools.addresses(path) == [int("".join(each), 16) for each in theirs]
    assert len(theirs) == count and not tools.run("info", path).err


@pytest.mark.parametrize("name, reference", [
    ("quicksort", "calltree-quicksort-addr.ref"), ("calltests/calltest32", None),
    ("calltests/calltest64", None)])
def test_the_call_trees_of_arms_tools(name, reference):
    folder = tools.shared("tarmac-trace-utilities/tests")
    text = (folder / (reference or f"{name}.ref")).read_text()
    tick = 1 if reference else 1000000
    expected = [(int(first) // tick, int(address, 16), int(last) // tick) for first, address, last
                in re.findall(r"  o t:(\d+) l:\d+ pc:(\w+) - t:(\d+)", text)]
    assert calls([folder / f"{name}.tarmac"]) == expected
