"""Choosing procedures, and how they are listed."""

import json
import os
import re

import pytest
from support import profiles, tools
from support.profiles import BASE, Samples

ARM = {
    "aarch64-linux-gnu": """
        .arch armv8.5-a+sve
        f: paciasp; cbz x0, 2f
        1: ldadd w1, w2, [x0]; tbnz w2, #3, 1b; b.ne 2f; bl g; bl outside; blraa x1, x2
        ptrue p0.b; b 3f; .word 0x14000001
        2: br x3
        3: retaa""",
    "arm-linux-gnueabihf": """
        .syntax unified; .arch armv7-a; .arm
        f: push {r4, lr}; cmp r0, #0; bxeq lr; beq 2f
        1: subs r0, #1; bne 1b; bl g; bl outside; blx r3; popgt {r4, pc}; b 2f; .word 0xea000001
        2: pop {r4, pc}""",
    "arm-linux-gnueabihf thumb": """
        .syntax unified; .arch armv7-a; .thumb; .thumb_func
        f: push {r4, lr}; cbz r0, 2f; cmp r1, #0; itt eq; moveq r0, #1; beq 2f
        1: subs.w r0, r0, #1; bne.w 1b; bne 1b; bl g; bl outside; b.w 2f
        .p2align 2; .word 0xe001e001
        2: pop {r4, pc}""",
}


def test_no_files_gives_a_zero_at_every_instruction(costs):
    found = profiles.annotate("-p", "divide", costs)["insn"]
    assert [int(each["addr"], 16) for each in found] == list(profiles.disassembly(costs, "divide"))
    assert all(each["counts"] == {"samples": 0} for each in found)
    rows = re.findall(r"(?m)^ +0 +0x\w+ ", tools.run("annotate", "-p", "divide", costs).out)
    assert len(rows) == len(found)
    assert "%eax" in tools.run("annotate", "-p", "divide", costs, "--syntax", "att").out


def test_names_and_addresses(costs):
    start = tools.symbols(costs)["divide"]
    for name in ("divide", " divide ", "divide+0x12", hex(start + 5), f"{start + 3:016X}"):
        assert profiles.annotate("-p", name, costs)["procedure"][0]["addr"] == hex(start)
    found = profiles.annotate("-p", "main", "-p", "divide", "-p", hex(start), costs)["procedure"]
    assert [each["sym"] for each in found] == ["main", "divide"]
    for name, message in (("divid", "divide"), ("mix", "inlined into divide"),
                          ("0x40", "in no procedure"), (hex(BASE), "as objdump prints it")):
        assert message in tools.run("annotate", "-p", name, costs, status=2).err


def test_an_ambiguous_name_and_parts_that_were_split_off(costs):
    done = tools.run("annotate", "-p", "helper", costs, status=2)
    candidates = re.findall(r"(0x\w+)  helper  .*/(\w+\.c):", done.err)
    assert not done.out and [file for _, file in candidates] == ["costs.c", "costs_twin.c"]
    colds = re.findall(r"(?m)^(\w+) t helper.cold$", tools.call("nm", "-n", costs).out)
    assert len(colds) == 2
    for (address, file), cold in zip(candidates, colds):
        for name in (address, cold):
            found = profiles.annotate("-p", name, costs)
            assert found["procedure"][0]["addr"] == address
            assert {each["file"] for each in found["insn"]} == {file}
            assert int(cold, 16) in [int(each["addr"], 16) for each in found["insn"]]
    assert "helper.cold:" in tools.run("annotate", "-p", colds[0], costs).out


def test_mangled_names_and_overloads():
    tools.need("g++")
    tools.write("a.cc", "namespace n { int f(int x) { return x; } int f(char *) { return 2; }\n"
                "template <class T> T g(T x) { return x; } }\nint main() { return n::g(0); }")
    tools.call("g++", "a.cc", "-o", "a")
    for name, full in (("_ZN1n1fEi", "n::f(int)"), ("n::f(char *)", "n::f(char*)"),
                       ("g", "int n::g<int>(int)")):
        assert profiles.annotate("-p", name, "a")["procedure"][0]["sym"] == full
    assert "n::f(char*)" in tools.run("annotate", "-p", "f", "a", status=2).err
    assert "no line information" in tools.run("annotate", "-p", "main", "a", "--source").err


def test_the_hottest_procedures(costs):
    at, file = tools.symbols(costs), Samples("cycles", "misses").map(costs)
    file.add(BASE + at["main"], 300).add(BASE + at["divide"], 500).add(BASE + at["twin"], 1)
    file.add(BASE + at["choose"], 5, event=1).save("a.data")
    for words, names in (([costs], ["divide", "main"]), ([], ["divide", "main"]),
                         (["--top", 3], ["divide", "main", "twin"]),
                         (["-e", "misses"], ["choose"])):
        assert [each["sym"] for each in profiles.annotate(*words, "a.data")["procedure"]] == names
    assert "cycles, misses" in tools.run("annotate", "a.data", "-e", "nothing", status=2).err
    out = tools.run("annotate", costs, "a.data", "--color", "always").out
    assert "62.42% of the profile" in out and "\033[1;31m" in out and "100.00%" in out


def test_lines_and_inlined_code(costs):
    addresses = list(profiles.disassembly(costs, "divide"))
    file, own, inclusive = Samples("cycles").map(costs), {}, {}
    for count, address in enumerate(addresses, 1):
        file.add(BASE + address, count)
        out = tools.call("addr2line", "-i", "-e", costs, hex(address)).out
        chain = tuple(int(number) for number in reversed(re.findall(r":(\d+)", out)))
        own[chain] = own.get(chain, 0) + count
        for depth in range(1, len(chain) + 1):
            inclusive[chain[:depth]] = inclusive.get(chain[:depth], 0) + count
    words = ["-p", "divide", costs, file.save("a.data")]
    found, chains = profiles.annotate(*words, "--source-only"), []
    for line in found["line"]:
        chains.append((() if line["inlined_at"] is None else chains[line["inlined_at"]])
                      + (line["line"],))
        assert line["counts"]["cycles"] == own.get(chains[-1], 0)
        assert line["inclusive"]["cycles"] == inclusive[chains[-1]]
    assert chains == sorted(inclusive) and max(map(len, chains)) == 3 and not found["insn"]
    alone = tools.run("annotate", *words, "--source-only").out
    mixed = tools.run("annotate", *words, "--source").out
    for chain, count in inclusive.items():
        for out in (alone, mixed):
            assert re.search(rf"(?m)^ +{count} .*\[costs.c:{chain[-1]}\]", out)
    assert "One round in four" in alone and "imul" not in alone and "(inlined at costs.c:" in mixed


@pytest.mark.parametrize("locale, expected", [
    ("C", [",--> nop", "|,-- jz", "||,> dec", "||`- jnz", "|`-> nop", "`--- jmp"]),
    ("C.UTF-8", ["╭──▶ nop", "│╭── jz", "││╭▶ dec", "││╰─ jnz", "│╰─▶ nop", "╰─── jmp"])])
def test_arrows(monkeypatch, locale, expected):
    monkeypatch.setenv("LC_ALL", locale)
    tools.assemble(".type f, @function\nf: nop; jz 2f; 1: dec ecx; jnz 1b; 2: nop; jmp f\n"
                   ".size f, . - f")
    out = tools.run("annotate", "-p", "f", "code.elf").out
    assert re.findall(r"(?m)^ +0 +0x\w+  (\S+ \w+)", out) == expected and "<f+0x3>" in out


@pytest.mark.parametrize("target", ARM)
def test_arm(target, monkeypatch):
    prefix = target.split()[0]
    tools.need(f"{prefix}-as")
    tools.write("a.s", f".type f, %function\n{ARM[target]}\n.size f, . - f\n"
                ".type g, %function\ng: nop\n.size g, . - g\n")
    tools.call(f"{prefix}-as", "a.s", "-o", "a.o")
    tools.call(f"{prefix}-ld", "-shared", "--build-id", "a.o", "-o", "a.so")
    theirs = profiles.disassembly("a.so", "f", f"{prefix}-objdump")
    second = list(theirs)[1]
    path = Samples("cycles").map("a.so", 0x76000000).add(0x76000000 + second, 5).save("a.data")
    done = tools.run("annotate", "-p", "f", "a.so", path)
    if "LLVM" in done.err:
        pytest.skip("LLVM is not installed")
    found = profiles.annotate("-p", "f", "a.so", path)
    assert [int(each["addr"], 16) for each in found["insn"]] == list(theirs)
    assert profiles.by_address(found["insn"], "cycles") == {second: 5}
    for each, words in zip(found["insn"], theirs.values()):
        assert each["text"].split()[0].removesuffix(".w") == re.sub(r"\.[nw]$", "",
                                                                    words.split()[0])
        branch = re.search(r"(\w+) <([\w@]+)", words)
        assert (each.get("target"), each.get("target_sym")) == (
            ("0x" + branch[1], branch[2]) if branch else (None, None))
        assert not branch or each["text"].endswith(each["target"])
    starts = {block["addr"] for block in found["block"]}
    for each, following in zip(found["insn"], found["insn"][1:]):
        if re.match(r"(b|b\.?(ne|eq|w)|cbz|tbnz|bxeq|popgt|br)\b", each["text"]):
            assert following["addr"] in starts
            falls = {"from": each["block"], "to": following["block"], "jump": False}
            assert any(falls.items() <= edge.items() for edge in found["edge"]) == (
                each["text"].split()[0] not in ("b", "b.w", "br"))
    monkeypatch.setenv("TRACEWALK_LLVM", "no-such-library")
    done = tools.run("annotate", "-p", "f", "a.so")
    assert "libllvm16" in done.err and ".inst 0x" in done.out and "<outside@plt>" in done.out


def test_32_bit_x86():
    tools.write("a.s", ".type f, @function\nf: inc %eax; push %ebx; ret\n.size f, . - f\n")
    tools.call("as", "--32", "a.s", "-o", "a.o")
    tools.call("ld", "-m", "elf_i386", "--build-id", "-e", "0", "a.o", "-o", "a")
    start = tools.symbols("a")["f"]
    path = Samples("cycles").map("a", 0x8048000).add(start + 1, 2).save("a.data")
    assert [(each["text"], each["counts"]["cycles"]) for each in profiles.annotate("a", path)[
        "insn"]] == [("inc eax", 0), ("push ebx", 2), ("ret", 0)]


def test_a_stripped_image(costs):
    start = tools.symbols(costs)["divide"]
    tools.call("strip", costs, "-o", "bare")
    path = Samples("cycles").map("bare").add(BASE + start, 2).save("a.data")
    assert "is stripped" in tools.run("annotate", "-p", "divide", "bare", path, status=2).err
    for words in (["-p", hex(start + 4)], []):
        found = profiles.annotate(*words, "bare", path)["insn"]
        assert [int(each["addr"], 16) for each in found] == list(profiles.disassembly(costs,
                                                                                      "divide"))
    done = tools.run("profile", path)
    assert f"bare+{start:#x}" in done.out and "bare is stripped" in done.err
    assert "divide" in tools.run("profile", path, "--image", costs).out


def test_what_is_no_image_or_profile(costs):
    tools.call("objcopy", "--only-keep-debug", costs, "debug")
    tools.call("gcc", "-c", tools.TESTS / "programs" / "costs_twin.c", "-o", "object")
    whole = costs.read_bytes()
    tools.write("foreign", whole[:18] + b"\xf3\0" + whole[20:])
    tools.write("cut", whole[:20000])
    tools.write("words", "some words\n")
    for words, status, message in (
            (["-p", "f", "debug"], 3, "no code"), (["-p", "f", "object"], 3, "no code"),
            (["-p", "f", "foreign"], 3, "its processor"), (["-p", "f", "cut"], 3, "cut short"),
            (["-p", "f", "absent"], 3, "No such file"), ([costs, "words"], 3, "not a perf.data"),
            ([costs, "debug"], 3, "an ELF file"), ([costs], 2, "name a procedure"),
            (["-p", "main"], 2, "name the program"), (["-p", "", costs], 2, "takes NAME"),
            (["-p", "main", costs, "-o", costs], 2, "the image itself"),
            ([costs, "words", "--html", "words"], 2, "one of the inputs")):
        assert message in tools.run("annotate", *words, status=status).err
    assert costs.read_bytes() == whole


def test_names_and_source_stay_text():
    name = "evil\033[2J<i>"
    tools.write("s\033.c", 'int f(void) __asm__("\\"evil\\033[2J<i>\\"");\n'
                "int f(void) { return 1; } // \033]0;x\007\nint main(void) { return f(); }\n")
    tools.call("gcc", "-g", "s\033.c", "-o", "a\033")
    path = Samples("e\033").map("a\033").add(BASE + tools.symbols("a\033")[name]).save("a.data")
    for words in (["annotate", "--source"], ["annotate", "--source-only"], ["profile"],
                  ["profile", "--by", "line"], ["profile", "--diff", path]):
        done = tools.run(*words, path)
        assert "\033" not in done.out + done.err and "\007" not in done.out and "\\x1b" in done.out
    lines = tools.run("annotate", path, "--json").out.splitlines()
    assert json.loads(lines[2])["sym"] == name


def test_a_program_on_the_path(costs, costs_trace):
    assert tools.run("annotate", costs.name, costs_trace,
                     env={**os.environ, "PATH": costs.parent}).out == (
        tools.run("annotate", costs, costs_trace).out)
