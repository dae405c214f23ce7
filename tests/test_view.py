"""The full screen, driven through tmux."""

import os
import re
import signal

import pytest

from support import profiles, pt, tools
from support.screen import Screen


def view(lines, start="main", **options):
    return Screen("view", lines.path, "--from", start, **options)


def current_row(screen, position):
    """The screen may be read while it is half drawn, so this waits for the row itself."""
    mark = f"▶ *{position} "
    return re.split(mark, screen.wait(mark))[0].count("\n")


def test_every_panel_follows_the_cursor(lines):
    third = lines.entries("classify")[2]
    with view(lines) as screen:
        screen.at(lines.entries("main")[0], "Replay", "Source", "Disassembly", "Stack", "Show curr")
        screen.press("=").enter("classify@3")
        screen.at(third, rf"▶ *{third} +(│ )*push rbp",
                  rf"▶ +12 {lines.line('int classify') + 1} {{",
                  r"▶ +4 [0-9a-f]{4} push rbp", "▶#0 classify lines.c", "#1 total lines.c",
                  "#2 main")
        screen.press("<").at(third, rf"▷ +16 {lines.line('sum += ')} +sum \+= classify",
                             r"▷ +4 \w+ call class")
        screen.press(".").wait("▶#0 classify", absent="▷")


KEYS = {"i": "stepi", "o": "nexti", "s": "step", "n": "next", "f": "finish", "c": "continue"}


def test_keys_and_buttons_do_what_the_commands_do(lines):
    steps = [(keys, command) for key, command in KEYS.items() for keys, command in
             ((f"3{key}", f"{command} 3"), (key.upper(), f"reverse-{command}"))]
    steps += [("*", "instance"), ("#", "reverse-instance")]
    buttons = [("Step", "stepi"), ("Over", "nexti"), ("Line", "step"), ("Next", "next"),
               ("Out", "finish"), ("Run", "continue"), ("Instance", "instance")]
    with Screen("view", lines.path, "-ex", "break classify") as screen:
        screen.at(1, "Breakpoint 1 at classify")
        for action, command in steps + [
                ((label, offset), prefix + command) for label, command in buttons
                for offset, prefix in ((-1, "reverse-"), (len(label), ""))]:
            start, expected = tools.positions([lines.path, "-ex", "break classify"],
                                              "goto classify@2", command)
            screen.press("=").enter(str(start)).at(start)
            screen.type(action) if isinstance(action, str) else screen.click(*action)
            screen.at(expected)


def test_an_instance_jump_keeps_its_row(lines):
    entries = lines.entries("classify")
    with view(lines, "classify") as screen:
        before = current_row(screen, entries[0])
        screen.type("jjjjjjjma").wait("Mark a")
        row = current_row(screen, entries[0])
        assert row < before
        for key, position in (("*", entries[1]), ("2*", entries[3]), ("#", entries[2])):
            assert current_row(screen.type(key), position) == row


@pytest.mark.parametrize("terminal", ["tmux-256color", "xterm-256color"])
def test_moving_the_view_leaves_the_position(lines, terminal):
    """The two terminals report the mouse in different ways."""
    start, total = lines.entries("main")[0], len(lines.rows)
    with view(lines, TERM=terminal) as screen:
        screen.press("G").at(start, rf"^  {total} .*syscall", absent=f"▶ *{start}")
        screen.press("g").at(start, r"^ +1 ")
        screen.press("NPage").at(start, r"^ +20 ", absent=r"^ +1 ")
        screen.click("Show current").at(start, f"▶ *{start}")
        screen.mouse(5, 8, 65).mouse(5, 8, 65).at(start, rf"^ +{start + 11} ")
        screen.press(".").type("5j").press("Up", "Enter").at(start + 4)
        screen.click(f"{start + 7} ", 8).at(start + 7)
        screen.mouse(1, 22).at(1, r" 0\.0%")
        screen.mouse(71, 22).at(total, r"100\.0%")
        screen.press("C-o").at(1)
        screen.press("C-o").at(start + 7)
        screen.press("C-r").at(1)
        screen.click("index [", 9).enter("50%").at(total // 2)


def test_folding(lines):
    call = lines.entries("total")[0] - 1
    (after,) = tools.positions([lines.path, "--from", call], "nexti")
    folded = rf"{call} .*\[\+{after - call - 1}\] call total.*\n.. *{after} "
    with view(lines, str(call)) as screen:
        screen.at(call, rf"{call + 1} │ push rbp")
        screen.type("-").wait(folded)
        screen.type("+").wait(rf"{call + 1} │ push rbp", absent=r"\[\+")
        screen.type("jjj-").wait(folded)
        screen.type("i").at(call + 1, rf"▶ *{call + 1} │ push rbp")


def test_breakpoints_marks_search_and_the_prompt(lines):
    text = "sink = factorial(argc"
    target = lines.first_on(text)
    with view(lines) as screen:
        screen.type("ma").wait("Mark a")
        screen.press("Tab").type("/").enter("FACTORIAL").wait("does not hold 'FACTORIAL'")
        screen.type("/").enter("factorial(a").type("b").wait(rf"● +5 {lines.line(text)} ")
        screen.type("c").at(target, "Breakpoint 1", rf"●▶ *{target}")
        screen.type("b").wait("Deleted breakpoint 1", absent="●")
        screen.type("'a").at(lines.entries("main")[0])
        screen.click(text[:14]).at(target)
        screen.press("BTab").type("/").enter("factorial").at(lines.entries("factorial")[0])
        screen.press("C-n").at(lines.entries("factorial")[1])
        screen.press("C-p", "C-p").at(lines.entries("factorial")[0], "no earlier visit")
        screen.type(":back").press("Tab", "Enter").wait(r"#1 +0x\w+ in main at lines.c")
        screen.press("q").type(":").enter("break factoriel")
        screen.at(lines.entries("factorial")[0], "nearest: factorial")
        screen.type("h").wait("Moving", r"i  I +step one instruction")
        screen.press("G").wait("leave")
        screen.press("x", "q").wait("status 0, restored")


def test_the_editor_gets_the_line_and_the_terminal(lines):
    tools.write("my editor", '#!/bin/sh\necho "edit $1 $2 $3"; read answer').chmod(0o755)
    with view(lines, EDITOR="'./my editor' -x") as screen:
        screen.at(lines.entries("main")[0])
        screen.type("v").wait(rf"edit -x \+{lines.line('int main') + 1} /.*/lines.c$")
        screen.press("Enter").wait("Replay")
        screen.type("i").at(lines.entries("main")[0] + 1)


def test_resizing(lines):
    start = lines.entries("main")[0]
    with view(lines) as screen:
        for width, height, shown in [(160, 50, rf"▶ +{start} .*lines.c:\d+ .*│"),
                                     (40, 10, f"▶ *{start}"),
                                     (15, 4, "Too small"), (80, 24, "Disassembly")]:
            screen.tmux("resize-window", "-x", width, "-y", height)
            screen.wait(shown)
        screen.press("Tab", "z").wait(r"\[Source\]", absent="Replay")


@pytest.mark.parametrize("environment", [{"NO_COLOR": "1", "LC_ALL": "C"},
                                         {"TERM": "vt100", "LC_ALL": "C"}], ids=str)
def test_without_colour_or_unicode(lines, environment):
    start = lines.entries("main")[0]
    with view(lines, **environment) as screen:
        assert screen.at(start, f">{start} .*push rbp", "<Step>").isascii()
        assert not re.search(r"\033\[(\d+;)*[34][0-8]", screen.text("-e"))


def test_missing_source_gaps_and_hostile_text(sample):
    source = tools.write("a\033]0;x\a.c", "int main(void)\n{ /* \033[2J 日本語 \xff */ return 0;\n}\n")
    tools.call("gcc", "-g", "-static-pie", source, "-o", "program")
    tools.run("record", "-o", "run.tw", "./program")
    with Screen("view", "run.tw", "--from", "main") as screen:
        screen.wait(r"\\x1b\[2J 日本語", r"a\\x1b\]0;x\\x07.c", "Replay")
    source.unlink()
    with Screen("view", "run.tw", "--from", "main") as screen:
        screen.wait("Source not found", "--source-map", "push rbp")
        screen.type("v").wait("no source file")
    run = sample(count=20000, features=["overflows"])
    with Screen("view", *run.words, "--from", run.history.index("overflow")) as screen:
        screen.wait("gap: overflow", "No line information")
        screen.type("i").wait("Passed 1 gap")


@pytest.mark.parametrize("stop", ["Escape", "C-c", "click"])
def test_a_long_search_can_be_watched_and_stopped(endless, stop):
    with Screen("view", *endless, "-ex", "break *0x1000", "-ex", "ignore 1 999999999") as screen:
        screen.at(1)
        screen.type("c").wait("Searching")
        screen.press("Tab").wait(r"\[Source\]", "Searching")
        screen.click("Stop") if stop == "click" else screen.press(stop)
        position = int(re.search(r"index \[ *(\d+)", screen.wait("Stopped"))[1])
        assert 1 < position < 288000000
        screen.type("i").at(position + 1)


def test_it_answers_while_the_trace_is_still_coming(lines):
    os.mkfifo("late.tw")
    with Screen("view", "late.tw") as screen:
        screen.wait("Indexing late.tw")
        screen.press("C-c").wait("status 130, restored")
    with Screen("view", "late.tw") as screen:
        screen.wait("Indexing")
        screen.type("12i")
        with open("late.tw", "wb") as pipe:
            pipe.write(lines.path.read_bytes())
        screen.at(13)
    with Screen("view", "-", before=f"cat {lines.path} |") as screen:
        screen.at(1)
        screen.type("i").at(2)


@pytest.mark.parametrize("command", ["view", "replay"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
                                    signal.SIGABRT])
def test_a_signal_leaves_the_terminal_as_it_was(lines, command, number):
    with Screen(command, lines.path) as screen:
        screen.wait(r"Replay|\(tw\)")
        assert screen.flag("mouse_any_flag") == (command == "view")
        screen.signal(number)
        screen.wait(f"status {128 + number}, restored")
        assert screen.flag("cursor_flag")
        assert not any(map(screen.flag, ["alternate_on", "mouse_any_flag", "keypad_cursor_flag"]))


def test_what_it_cannot_show(lines):
    assert "needs a terminal" in tools.run("view", lines.path, status=2).err
    tools.write("empty.pt", pt.sync())
    for words, environment, shown in [(["none.tw"], {}, "none.tw(.|\n)*status 3, restored"),
                                      (["empty.pt"], {},
                                       "no instructions(.|\n)*status 3, restored"),
                                      ([lines.path, "--from", "mian"], {}, "nearest: main"),
                                      ([lines.path], {"TERM": "dumb"}, "TERM(.|\n)*status 2")]:
        with Screen("view", *words, **environment) as screen:
            screen.wait(shown)


def test_counts_beside_the_code(costs, costs_trace):
    file = profiles.Samples("cycles").map(costs)
    file.add(profiles.BASE + tools.symbols(costs)["divide"], 123456).save("a.data")
    with Screen("view", costs_trace, "--from", "divide@1", "--profile", "a.data",
                size=(140, 40)) as screen:
        screen.wait(r"Disassembly +divide \(cycles, executed\)", r"▶ +123k +2 \w+ +test")
        screen.press("p").wait("Counts are off", r"▶ \w+ +test", absent="executed")
