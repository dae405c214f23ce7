"""The command line, and what reaches a terminal."""

import os
import pty
import shutil
import signal
import subprocess
import threading
import time

import pytest
from support import pt, tools
from support.perfdata import PerfData


@pytest.mark.parametrize("words, first, last", [
    ("5", 1, 5), ("+5", 1, 5), ("-12", 2989, 3000), ("15 23", 15, 23), ("7 7", 7, 7),
    ("--first 3", 1, 3), ("--last=2", 2999, 3000), ("--range 998:1002", 998, 1002),
    ("2,990 99999999999999999999999", 2990, 3000), ("-5000", 1, 3000), ("5000", 1, 3000),
    ("--from 50% --to t1:1502", 1500, 1502), ("--from end", 3000, 3000), ("--to start", 1, 1),
    ("--thread t1", 1, 3000),
])
def test_ranges(sample, words, first, last):
    run = sample()
    expected = list(enumerate(run.history, 1))[first - 1:last]
    rows = [line.split() for line in tools.run("list", *run.words, *words.split()).out.splitlines()]
    assert [(int(row[0]), int(row[1], 16)) for row in rows] == expected
    listed = tools.records(*words.split(), *run.words)
    assert [(each["pos"], int(each["addr"], 16)) for each in listed] == expected


@pytest.mark.parametrize("words, cause", [
    ("0", "numbered from 1"), ("-0", "numbered from 1"), ("0 5", "numbered from 1"),
    ("9 3", "reversed"), ("3001 3005", "past the end"), ("-3 5", "negative"), ("1 2 3", "third"),
    ("5 --last 2", "one range"), ("--range 5", "15:23"), ("--from soon", "no position"),
    ("--thread 2", "no thread 2"), ("--jobs 0", "from 1 up"), ("0x10", "no option"),
    ("/cpuid_0x15_eax 2", "give both"), ("--cpuid-0x15-ebx 2", "give both"),
    ("/cpuid_0x15_eax 0 /cpuid_0x15_ebx 5", "neither as 0"), ("/family", "needs a value"),
    ("/model xyz", "hexadecimal"), ("--model 8f", "decimal"), ("--cpu 6", "FAMILY/MODEL"),
    ("/topa", "--offline"), ("--nom-freq 2400", "ratio"), ("--color loud", "always"),
    ("--addresses --json", "nothing else"), ("--sourcery", "unknown"), ("--summary", "no option"),
    ("--image code.bin", "needs an address"), ("-o trace.pt", "the trace itself"),
])
def test_usage_errors(sample, words, cause):
    done = tools.run("list", *sample().words, *words.split(), status=2)
    assert cause in done.err and not done.out


@pytest.mark.parametrize("words", [
    "/family 6 /MODEL 55 /stepping 4 /cpuid_0x15_eax 2 /cpuid_0x15_ebx 134 /nom_freq 0n37",
    "--family 6 --model 85 --stepping=4 --cpuid-0x15-eax 2 --cpuid-0x15-ebx 0x134 --nom-freq 37",
    "--cpu 6/85/4 /Cpuid_0x15_Eax 0x2 /cpuid_0x15_ebx 0000`0134 --nom-freq 25h",
])
def test_both_spellings_give_the_same_values(sample, words):
    run = sample()
    found = tools.info(*run.words, *words.split())
    names = ("family", "model", "stepping", "cpuid_0x15_eax", "cpuid_0x15_ebx", "nom_freq")
    assert [found[name] for name in names] == [6, 85, 4, 2, 308, 37]
    text = tools.run("decode", *run.words, "/info", *words.split()).out
    assert text == tools.run("info", *run.words, *words.split()).out
    assert "3000" in text and "6/85/4" in text and "SKZ84" in text


def test_words_that_only_look_like_options(sample):
    run = sample()
    for name in ("5", "-x"):
        shutil.copy("trace.pt", f"./{name}")
        assert tools.addresses(*run.image, "--", name, 2) == run.history[:2]
    assert "/src: No such file" in tools.run("list", "--", "/src", status=3).err
    assert "/src: the sysroot" in tools.run("list", *run.words, "--sysroot", "/src", status=3).err


def test_threads_are_listed_under_headings():
    data = PerfData()
    data.map(7, 0x1000, 4096, tools.write("code.bin", b"\x90\x0f\x05"))
    data.trace(pt.visit(0x1000), tid=7)
    data.trace(pt.visit(0x1001), tid=8)
    path = tools.write("perf.data", data.as_file())
    lines = [line.split(":")[0] for line in tools.run("list", path).out.splitlines()]
    assert [line for line in lines if "thread" in line] == ["thread 1, tid 7", "thread 2, tid 8"]
    assert tools.run("list", path, "--addresses").out == "1000\n1001\n1001\n"
    assert tools.addresses(path, 5) == [0x1000, 0x1001]
    assert tools.addresses(path, "--from", "t2:1") == [0x1001]
    assert len(tools.records(path, "--thread", 2, command="packets")) == 6


def test_syntax():
    words = [tools.write("trace.pt", pt.visit(0x1000)), "--image", tools.assemble(
        "mov rax, [rbx + 8]; syscall")[0], 1]
    assert tools.records(*words)[0]["text"] == "mov rax, [rbx+0x8]"
    assert tools.records(*words, "--syntax", "att")[0]["text"].endswith(" 0x8(%rbx), %rax")


def test_packets():
    trace = b"\x01" + pt.sync(0x1234) + pt.tnt("TTN") + bytes(3) + pt.tsc(255) + b"\x02\xff"
    listed = tools.records(tools.write("trace.pt", trace), command="packets")
    assert [(each["offset"], each["name"], each["text"]) for each in listed] == [
        (0, "skipped", ""), (1, "psb", ""), (17, "mode.exec", "64-bit"), (19, "fup", "0x1234"),
        (26, "psbend", ""), (28, "tnt", "TTN"), (29, "pad", ""), (32, "tsc", "0xff"),
        (40, "skipped", "")]
    assert "0000001c  tnt        TTN\n" in tools.run("packets", "trace.pt").out


def test_help():
    assert "list" in tools.run("--help").out and tools.run("--version").out.startswith("tracewalk ")
    assert "--help" in tools.run("lsit", status=2).err and tools.run(status=2).err
    text = tools.run("help", "decode").out
    assert text == tools.run("list", "--help").out
    assert text.count(", /") == 15 and max(map(len, text.splitlines())) <= 100


def test_output_file(sample):
    run = sample()
    assert not tools.run("list", *run.words, "-o", "out.txt").out
    assert open("out.txt").read() == tools.run("list", *run.words).out
    assert os.stat("out.txt").st_mode == os.stat("trace.pt").st_mode
    assert "No space" in tools.run("list", *run.words, "-o", "/dev/full", status=3).err


def start_long_listing(sample, *words):
    run = sample()
    tools.write("trace.pt", run.trace * 20000)
    return subprocess.Popen([tools.TRACEWALK, "list", *run.words, *words], stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)


def test_closed_pipe_ends_quietly(sample):
    process = start_long_listing(sample)
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_interrupt(sample):
    process = start_long_listing(sample)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130


def on_terminal(*words, **environment):
    controller, terminal = pty.openpty()
    process = subprocess.Popen([tools.TRACEWALK, *map(str, words)], stdout=terminal,
                               stderr=terminal, env={**os.environ, "TERM": "xterm", **environment})
    os.close(terminal)
    shown = b""
    try:
        while data := os.read(controller, 65536):
            shown += data
    except OSError:
        os.close(controller)
    assert process.wait() == 0
    return shown.decode()


def test_progress_shows_only_on_a_terminal():
    def write_slowly():
        """The work is long because its input comes late."""
        with open("trace.pt", "wb") as pipe:
            time.sleep(0.5)
            pipe.write(pt.visit(0x1000))

    os.mkfifo("trace.pt")
    for show, has_bar in ((on_terminal, True), (lambda *words: tools.run(*words).err, False)):
        threading.Thread(target=write_slowly, daemon=True).start()
        assert ("decoding [" in show("info", "trace.pt", "--no-pager")) == has_bar


def test_terminal_gets_colour_links_and_a_pager():
    source = tools.write("my code.s", ".globl _start\n_start: syscall\n")
    program = tools.compile_program(source, "app", "-nostdlib", "-static")
    trace = tools.write("trace.pt", pt.visit(tools.symbols(program)["_start"]))
    words = ["list", trace, "--image", program, "/src", 1]
    shown = on_terminal(*words, PAGER="sed s/^/paged:/")
    assert shown.count("paged:") == 2 and "\x1b[32m" in shown
    assert f"\x1b]8;;{source.as_uri()}#2\x1b\\[my code.s:2]\x1b]8;;\x1b\\" in shown
    plain = on_terminal(*words, "--no-pager", PAGER="false", NO_COLOR="1")
    assert plain.replace("\r", "") == tools.run(*words).out
    assert "\x1b[" in tools.run(*words, "--color", "always").out


def test_a_bad_position_in_a_thread_of_gaps():
    tools.write("t.pt", pt.sync(0x1000) + pt.tnt("T"))
    assert "gap" in tools.run("list", "t.pt", "--from", "start", "--to", "100%").out
    assert "only gaps" in tools.run("list", "t.pt", "--from", "nonsense", status=2).err


def test_a_letter_means_each_commands_own_option(sample):
    assert tools.info("-j", 2, *sample().words)["instructions"]
    for command, letter, name in [("record", "-p", "--pid"), ("annotate", "-p", "--procedure"),
                                  ("list", "-j", "--jobs")]:
        assert f"{name} needs a value" in tools.run(command, letter, status={2, 125}).err
