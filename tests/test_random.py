"""Encode a random run, decode it, and compare."""

import random

import pytest
from support import pt, tools
from support.machine import Processor

CLOCK = [Processor.EAX, Processor.EBX, Processor.MTC_FREQ, Processor.NOMINAL]
CLOCK_OPTIONS = ["--cpuid-0x15-eax", CLOCK[0], "--cpuid-0x15-ebx", CLOCK[1], "--mtc-freq", CLOCK[2],
                 "--nom-freq", CLOCK[3]]


def features_for(seed):
    chooser = random.Random(seed)
    return [name for name in Processor.FEATURES if chooser.random() < 0.4]


def count_instructions(history):
    return sum(isinstance(each, int) for each in history)


@pytest.mark.parametrize("seed", range(24))
def test_listing_and_index_agree_with_the_run(sample, seed):
    run = sample(seed, 40000, features_for(seed), period=[200, 4096, 1 << 20][seed % 3], pops=True)
    assert tools.history(*run.words) == run.history
    found = tools.info(*run.words, "--no-cache")
    assert found["instructions"] == count_instructions(run.history)
    assert found["gaps"] == run.history.count("overflow")
    has = run.processor.features
    assert found["timing"] == (["tsc", "mtc"] + ["cyc"] * ("cycles" in has)) * ("timing" in has)


@pytest.mark.parametrize("feature", Processor.FEATURES)
def test_libipt_confirms_the_test_encoder(sample, feature):
    run = sample(7, 30000, [feature, "timing"], period=500)
    assert tools.libipt("addresses", "raw", run.code, run.BASE, "trace.pt") == run.history
    assert tools.history(*run.words) == run.history


@pytest.mark.parametrize("seed", range(3))
def test_any_number_of_jobs_and_any_range(sample, seed):
    run = sample(seed, 60000, features_for(seed + 100), period=3000, pops=True)
    ran = [each for each in run.history if isinstance(each, int)]
    copies = (7 << 20) // len(run.trace)
    tools.write("trace.pt", run.trace * copies)
    for jobs in (1, 2, 3, 8):
        found = tools.info(*run.words, "--jobs", jobs, "--no-cache")
        assert found["instructions"] == len(ran) * copies
        assert found["gaps"] == run.history.count("overflow") * copies
        first = run.random.randrange(len(ran) * (copies - 2))
        listed = tools.addresses(*run.words, "--jobs", jobs, "--no-cache", first + 1, first + 70000)
        assert listed == [ran[at % len(ran)] for at in range(first, first + 70000)]


def test_recursion_deeper_than_the_decoders_stack():
    image, at = tools.assemble("a: call f; b: syscall; f: jz out; c: call f; out: ret")
    down = pt.tnt("NNNNNN") * 2000 + pt.tnt("T")
    up = pt.tnt("T" * 4) * 16 + pt.ip(pt.TIP, at["out"], 1) * (12000 - 64) + pt.ip(pt.TIP, at["b"])
    trace = pt.sync(at["a"]) + down + up + pt.ip(pt.PGD)
    words = [tools.write("trace.pt", trace), "--image", image]
    expected = [at["a"]] + [at["f"], at["c"]] * 12000 + [at["f"]] + [at["out"]] * 12001 + [at["b"]]
    assert tools.history(*words) == expected


def test_instruction_in_two_images():
    first, second = tools.write("a.bin", b"\x90\x48\x89"), tools.write("b.bin", b"\xd8\x0f\x05")
    words = ["--image", f"{first}@0x1000", "--image", f"{second}@0x1003"]
    trace = tools.write("trace.pt", pt.visit(0x1000))
    assert [each["text"] for each in tools.records(trace, *words)] == [
        "nop", "mov rax, rbx", "syscall"]


def test_times_agree_with_libipt(sample):
    run = sample(3, 100, ["timing"], period=900)
    for _ in range(100):
        tools.write("trace.pt", run.processor.run(run.thread, 100))
    lines = tools.libipt("times", "raw", run.code, run.BASE, "trace.pt", *CLOCK)
    expected = [int(line.split()[1]) for line in lines if isinstance(line, str)]
    events = tools.records(*run.words, "--events", "--timestamps", *CLOCK_OPTIONS, kinds=["event"])
    assert len(set(expected)) > 50
    assert [event["tsc"] for event in events if event["kind"] == "enable"] == expected


@pytest.mark.parametrize("options, expected, advice", [
    (CLOCK_OPTIONS, [10000, 10080, 10190, 10230, 11390], None),
    (CLOCK_OPTIONS[:6], [10000, 10000, 10190, 10190, 11390], "--nom-freq"),
    (CLOCK_OPTIONS[6:], [10000, 10080, 10080, 10120, 10120], "--cpuid-0x15-eax"),
    ([], [10000] * 5, "--mtc-freq"),
])
def test_time_is_as_fine_as_the_settings_allow(options, expected, advice):
    # The crystal stood at 0x7fc ten ticks before the TSC, and is 50 ticks long. Its next
    # multiple of 8 wraps the MTC. A cycle is 24/30 of a tick.
    image, at = tools.assemble("a: jz a")
    status = pt.tsc(10000) + pt.tma(0x7FC, 10) + pt.cbr(30)
    steps = [b"", pt.cyc(100), pt.mtc(0), pt.cyc(50), pt.mtc(3)]
    trace = pt.sync(at["a"], status=status) + b"".join(step + pt.tnt("T") for step in steps)
    words = [tools.write("trace.pt", trace), "--image", image, "--timestamps", *options]
    assert [each["tsc"] for each in tools.records(*words)] == expected
    warnings = tools.run("list", *words).err
    assert advice in warnings if advice else not warnings
