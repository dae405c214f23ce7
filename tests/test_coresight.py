"""CoreSight trace, against the runs that it was made from, OpenCSD's lister, perf and DS-5."""

import os
import pathlib
import random
import re

import pytest

from support import arm, etm, tools, walks

IMAGE = ["--image", f"code.bin@{arm.BASE:#x}"]


def make_run(seed, count=3000, **options):
    program, steps = arm.random_run(seed, count, **options)
    return program, etm.whole(steps)


@pytest.mark.parametrize("seed", range(9))
def test_random_runs(seed):
    _, steps = make_run(seed, 60000)
    folder, expected = etm.snapshot([etm.encode(steps)]), arm.addresses(steps)
    assert etm.fits(expected, etm.listed(folder)[0x10])
    assert tools.addresses(folder) == expected
    found = tools.info(folder)
    assert (found["source"], found["instructions"], found["gaps"]) == ("coresight", len(steps), 0)
    chance = random.Random(seed)
    walks.check_motions([folder], walks.Walker(expected, [step.depth for step in steps]), chance,
                        walks.BY_INSTRUCTION, walks.choose_places(expected, chance), 400)


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_branches_that_failed_their_condition_are_marked(seed):
    _, steps = make_run(seed)
    rows = tools.records(etm.snapshot([etm.encode(steps)]), kinds=("insn",))
    expected = [step.is_skipped and step.instruction.kind not in ("plain", "conditional")
                for step in steps]
    assert any(expected) and [row.get("skipped", False) for row in rows] == expected


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_cycles(seed):
    _, steps = make_run(seed, 20000, interrupts=0)
    words = [etm.snapshot([etm.encode(steps, cycles=3)], etm.CYCLES), "--image", "code.elf"]
    assert tools.total(*words, event="traced-cycles") == 3 * len(steps)
    rows = tools.records(*words, "--top", 99, command="profile", kinds=("procedure",))
    assert {row["sym"]: row["counts"]["executed"] for row in rows} == {
        f"f{number}": count for number in range(12)
        if (count := sum(step.instruction.function == number for step in steps))}


def test_cores_contexts_exceptions_and_time():
    program, first = make_run(3, interrupts=0.01)
    second, third = (etm.whole(program.run(500)) for _ in range(2))
    folder = etm.snapshot([etm.encode(first, 7, 100) + etm.encode(second, 8, 300),
                           etm.encode(third, 7, 200)], etm.CONTEXT_IDS | etm.TIMESTAMPS)
    threads = {(each["name"], each["tid"]): each["id"] for each in tools.info(folder)["threads"]}
    assert list(threads) == [("cpu0", 7), ("cpu1", 7), ("cpu0", 8)]
    for number, steps, ticks in zip([1, 2, 3], [first, third, second], [100, 200, 300]):
        rows = tools.records(folder, "--thread", number, "--timestamps", kinds=("insn",))
        assert [int(row["addr"], 16) for row in rows] == arm.addresses(steps)
        assert rows[-1]["time_ns"] == 40 * ticks
    events = tools.records(folder, "--thread", 1, "--events", kinds=("event",))
    assert [each["after"] for each in events if each["kind"] == "exception" and
            each["value"] == hex(etm.IRQ)] == [at for at, step in enumerate(first) if step.trap]


@pytest.mark.parametrize("is_framed", [False, True])
def test_a_raw_buffer(is_framed):
    _, steps = make_run(1)
    data = etm.encode(steps)
    words = [tools.write("etb.bin", etm.frames({0x10: data}) if is_framed else data), *IMAGE]
    assert tools.addresses(*words, "--etm", etm.option(
        TRCTRACEIDR=0x10 if is_framed else None)) == arm.addresses(steps)
    assert "--etm" in tools.run("info", *words, status=3).err
    for text, complaint in [(etm.option(TRCIDR2=None), "TRCIDR2"), ("etm5", "etm3, ptm"),
                            ("etm4,TRCIDR0=many", "no number"), ("etm4,colour=1", "no register"),
                            (etm.option() + ",format=frames", "source_data")]:
        assert complaint in tools.run("info", *words, "--etm", text, status=2).err
    assert "trace ids" in tools.run("info", *words, "--etm", etm.option(TRCTRACEIDR=9),
                                    status=3).err


@pytest.mark.parametrize("form", ["tpiu", "dstream_coresight"])
def test_frames_from_a_trace_port(form):
    _, steps = make_run(1)
    data, sync = etm.frames({0x10: etm.encode(steps)}), b"\xff\xff\xff\x7f"
    data = b"".join(sync + data[at:at + 48] for at in range(0, len(data), 48))
    if form != "tpiu":
        data = b"".join(data[at:at + 504] + bytes(8) * (at + 504 <= len(data))
                        for at in range(0, len(data), 504))
    words = [tools.write("port.bin", data), *IMAGE, "--etm", f"{etm.option()},format={form}"]
    assert tools.addresses(*words) == arm.addresses(steps)
    assert tools.total(*words, event="executed") == len(steps)


@pytest.mark.parametrize("per_cpu, config, is_raw, hardware_ids", [
    (False, 0, False, False), (False, 0, True, False),
    (True, etm.CONTEXT_IDS | etm.TIMESTAMPS, False, False),
    (True, etm.CONTEXT_IDS | etm.TIMESTAMPS, True, False),
    (True, 0, False, False), (True, etm.CONTEXT_IDS, False, True),
])
def test_perf_data(per_cpu, config, is_raw, hardware_ids):
    """Threads take turns on two processors."""
    # perf repeats the instructions before an exception.
    program = arm.Program(random.Random(3), "a64", calls_system=False)
    data, expected = etm.PerfData(per_cpu, config, is_raw, hardware_ids), {}
    data.name(40, 40, "app", tsc=1)
    data.map(40, arm.BASE, 0x1000, pathlib.Path("code.elf").resolve(), 0x10000, tsc=2)
    data.fork(40, 40, 41, tsc=3)
    for turn, (tid, cpu) in enumerate([(40, 0), (41, 1), (40, 1), (40, 0), (41, 0), (40, 1)], 1):
        steps = etm.whole(program.run(300, interrupts=0))
        tid, cpu = (tid, cpu) if per_cpu else (40, 0 if is_raw else cpu)
        packets = etm.encode(steps, tid * bool(config & etm.CONTEXT_IDS),
                             1000 * turn * bool(config & etm.TIMESTAMPS))
        data.turn(40, tid, cpu, 1000 * turn, packets)
        expected.setdefault(tid, []).extend(arm.addresses(steps))
    path = tools.write("perf.data", data.as_file())
    threads = tools.info(path)["threads"]
    assert {each["tid"]: tools.addresses(path, "--thread", each["id"])
            for each in threads} == expected
    assert {each["name"] for each in threads} == {"app"}
    assert tools.total(path, event="executed") == sum(map(len, expected.values()))
    # perf 6.1 knows no hardware ids, and needs timestamps for each processor's trace.
    if not hardware_ids and (not per_cpu or is_raw):
        assert tools.perf(path) == expected
    elif config & etm.TIMESTAMPS:
        # Where it merges processors by time, it drops the last blocks of each turn.
        theirs = tools.perf(path)
        for tid, ours in expected.items():
            rest = iter(ours)
            assert all(each in rest for each in theirs[tid]) and len(theirs[tid]) > 0.96 * len(ours)


def test_lost_trace_is_a_gap():
    program, first = make_run(0, 200)
    second = etm.whole(program.run(200))
    folder = etm.snapshot([etm.encode(first) + etm.OVERFLOW + etm.encode(second)])
    assert tools.history(folder) == arm.addresses(first) + ["overflow"] + arm.addresses(second)
    data = etm.PerfData(False)
    data.map(40, arm.BASE, 0x1000, pathlib.Path("code.bin").resolve(), tsc=2)
    data.turn(40, 40, 0, 10, etm.encode(first), flags=1)
    data.turn(40, 40, 0, 20, etm.encode(second))
    assert tools.history(tools.write("perf.data", data.as_file())) == (
        arm.addresses(first) + ["lost"] + arm.addresses(second))


def test_missing_code_names_its_range_and_the_flag():
    program, steps = make_run(3)
    cut = program.functions[6][0].address
    folder = etm.snapshot([etm.encode(steps)], dump=cut - arm.BASE)
    for _ in ("decoded", "cached"):
        done = tools.run("list", folder)
        first, last = (int(each, 16) for each in re.search(
            r"between (\w+) and (\w+) .* --image FILE@ADDR", done.err).groups())
        assert "missing-code" in done.out and cut <= first < last < arm.BASE + len(program.code)
    assert tools.addresses(folder, *IMAGE) == arm.addresses(steps)
    assert "another processor" in tools.run("info", folder, "--image", tools.TRACEWALK,
                                            status=3).err


@pytest.mark.parametrize("change", [
    str.upper, str.lower, lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: re.sub(r"(?m)^(.*)=(.*)$", r"  \1 = \2\t; a comment", text),
    lambda text: text.replace("file=", "file=C:\\Users\\me\\run 1\\").replace("/", "\\"),
    lambda text: text.encode("utf-16"),
])
def test_a_snapshot_as_people_save_it(change):
    _, steps = make_run(1, 500)
    folder = etm.snapshot([etm.encode(steps)])
    for path in pathlib.Path(folder).glob("*.ini"):
        tools.write(path.with_name(path.name.title()), change(path.read_text()))
        path.unlink()
    assert tools.addresses(folder) == arm.addresses(steps)
    assert tools.addresses(f"{folder}/Snapshot.Ini") == arm.addresses(steps)


@pytest.mark.parametrize("name, old, new, complaint", [
    ("snapshot.ini", "etm0.ini", "etm9.ini", "etm9.ini, which is not there"),
    ("snapshot.ini", "metadata", "other", "holds no trace"),
    ("etm0.ini", "TRCIDR0", "TRCOTHER", "TRCIDR0"), ("etm0.ini", "ETM4", "STM", "no ETM"),
    ("cpu0.ini", "0x10000", "there", "no number"), ("trace.ini", "=coresight", "=x", "format 'x'"),
])
def test_a_faulty_snapshot(name, old, new, complaint):
    path = pathlib.Path(etm.snapshot([etm.encode(make_run(0, 100)[1])])) / name
    path.write_text(path.read_text().replace(old, new))
    assert complaint in tools.run("info", "snapshot", status=3).err


@pytest.mark.parametrize("start", [b"\x7fELF", b"MZ" + bytes(58) + b"\x40\0\0\0PE\0\0\x64\xaa"])
def test_a_dump_that_starts_as_an_image_does(start):
    """A kernel's does, for EFI."""
    _, steps = make_run(1, 500)
    folder = pathlib.Path(etm.snapshot([etm.encode(steps)]))
    code, core = folder / "mem" / "code.bin", folder / "cpu0.ini"
    code.write_bytes(start.ljust(4096, b"\0") + code.read_bytes())
    core.write_text(core.read_text().replace(f"{arm.BASE:#x}", f"{arm.BASE - 4096:#x}"))
    assert tools.addresses(folder) == arm.addresses(steps)


def test_the_cache_spares_the_decoder_until_a_file_changes():
    program, steps = make_run(0)
    folder = etm.snapshot([etm.encode(steps)])
    assert tools.addresses(folder) == arm.addresses(steps)
    cache = pathlib.Path("home/.cache/tracewalk")
    entries = {each.name: each.stat().st_ino for each in cache.iterdir()}
    assert tools.addresses(folder) == arm.addresses(steps)
    assert {each.name: each.stat().st_ino for each in cache.iterdir()} == entries
    other = etm.whole(program.run(4000))
    tools.write(f"{folder}/trace.bin", etm.frames({0x10: etm.encode(other)}))
    assert tools.addresses(folder) == arm.addresses(other)
    assert "libopencsd1" in tools.run("info", folder, status=3,
                                      env=dict(os.environ, TRACEWALK_OPENCSD="absent")).err


@pytest.mark.parametrize("seed", range(6))
def test_damaged_trace(seed):
    program, _ = make_run(seed)
    chance = random.Random(seed)
    data = bytearray(b"".join(etm.encode(etm.whole(program.run(300))) for _ in range(20)))
    for at in chance.sample(range(len(data)), 40):
        data[at] = chance.randrange(256)
    folder = etm.snapshot([bytes(data)])
    addresses = tools.addresses(folder)
    assert tools.info(folder)["gaps"] and len(addresses) > 500
    walks.check_consistency([folder], addresses, seed, 100)


def has_old_decoder():
    tools.need("trc_pkt_lister")
    text = tools.call("trc_pkt_lister", "-help", status=set(range(256))).out
    return tuple(map(int, re.search(r"Version : (\d+)\.(\d+)", text).groups())) < (1, 8)


@pytest.mark.parametrize("name, count", [
    ("bugfix-exact-match", 7581461), ("tc2-ptm-rstk-t32", 192073), ("TC2", 26171),
    ("src_addr", 12625), ("ete_spec_1", 254), ("maxspec0_commopt1", 6759),
    ("maxspec78_commopt0", 6759),
])
def test_published_snapshots(name, count):
    folder = tools.shared(f"public/coresight/{name}")
    is_wrong = name == "maxspec78_commopt0" and has_old_decoder()
    assert ("OpenCSD 1.8.0" in tools.run("info", folder).err) == is_wrong
    found = tools.info(folder)
    assert found["instructions"] == count or is_wrong
    if count < 10 ** 6:
        ours = [tools.addresses(folder, "--thread", each["id"]) for each in found["threads"]]
        theirs = etm.listed(folder).values()
        assert len(ours) == len(theirs)
        assert all(any(etm.fits(each, ranges) for each in ours) for ranges in theirs)


@pytest.mark.parametrize("core, listing", [
    ("cpu_0", "etmv3_0x10"), ("cpu_1", "etmv3_0x11"), ("cpu_2", "etmv3_0x12"),
    ("cpu_3", "ptmv1_0x13")])
def test_the_listings_of_ds5(core, listing):
    folder = tools.shared("public/coresight/TC2")
    theirs = [line.split("\t") for line in (folder / f"ds5-dumps/{listing}.txt").read_text(
        ).splitlines() if re.match(r"Instruction\t\d+\tS:0x\w+\t0x\w", line)]
    thread = next(each["id"] for each in tools.info(folder)["threads"] if each["name"] == core)
    rows = tools.records(folder, "--thread", thread, kinds=("insn",))
    assert [int(row["addr"], 16) for row in rows] == [int(each[2][2:], 16) for each in theirs]
    if core != "cpu_3":
        assert [row.get("skipped", False) for row in rows] == [
            each[7] == "fail" and not re.match(r"(B..(\.W)?|CBN?Z) ", each[5]) for each in theirs]
    assert tools.total(folder, "--thread", thread, event="traced-cycles") == sum(
        int(each[4]) for each in theirs)


def test_the_listing_of_ds5_with_a_return_stack():
    folder = tools.shared("public/coresight/tc2-ptm-rstk-t32")
    theirs = re.findall(r"(?m)^S:(\w+)\t[0-9A-F]",
                        (folder / "ds-5_trace_dump/a15_rs.txt").read_text())
    assert len(theirs) > 9000
    assert tools.addresses(folder, 1, len(theirs)) == [int(each, 16) for each in theirs]


def test_a_decoder_that_crashes_is_outlived(monkeypatch):
    tools.write("crash.c", "void ocsd_dt_process_data(void) { __builtin_trap(); }")
    tools.call("gcc", "-shared", "-fPIC", "crash.c", "-Wl,--no-as-needed", "-lopencsd_c_api", "-o",
               "crash.so")
    monkeypatch.setenv("TRACEWALK_OPENCSD", "./crash.so")
    folder = etm.snapshot([etm.encode(make_run(0, 100)[1])])
    assert "OpenCSD crashed" in tools.run("info", folder, status=3).err
