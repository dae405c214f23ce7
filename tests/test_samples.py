"""perf.data samples, against perf itself and against files whose contents are known."""

import collections
import gzip
import random
import re

import pytest
from support import profiles, tools
from support.perfdata import KERNEL, NONE
from support.profiles import (ADDR, BASE, BRANCHES, CHAIN, CPU, IDENTIFIER, IN_KERNEL, IN_USER, IP,
                              PERIOD, RAW, READ, TID, TIME, Samples)

USUAL = IP | TID | TIME | PERIOD
# perf 6.1 refuses these.
TOO_NEW = {"sleep.data": 7, "sleep.compressed.data": None, "sleep.compressed2.data": None,
           "sleep.compressed2.pipe.data": None, "perf.data.piped.intel_pt-4.14": None}


def perf_script(path, fields, *words):
    tools.need("perf")
    out = tools.call("perf", "script", "-f", "-i", path, "-F", fields, "--no-itrace", *words).out
    return [line.split() for line in out.splitlines()]


def test_totals_equal_perfs_on_the_public_files():
    paths = [path for path in tools.shared("public/perf").glob("*/*") if "data" in path.name]
    assert len(paths) >= 20
    for path in paths:
        found = profiles.profile(path, "--by", "image", "-q")
        events = [event for event in found["event"] if event["sampled"]]
        ours = {event["name"].removesuffix(":HG"): event["count"] for event in events}
        if path.name in TOO_NEW:
            assert sum(ours.values()) == (TOO_NEW[path.name] or sum(ours.values())) > 0
            continue
        counts, weights, images = (collections.Counter() for _ in range(3))
        for period, event, _, image in perf_script(path, "period,event,ip,dso", "-G"):
            event = event.removesuffix(":").removesuffix(":HG")
            counts[event] += 1
            weights[event] += int(period)
            images[event, image[1:-1]] += image.startswith("(/") and "/modules/" not in image
        assert ours == counts, path
        assert {event["name"]: event["weight"] for event in events} == weights, path
        for (event, image), count in (+images).items():
            assert profiles.by_name(found["image"], event)[image] == count, path


def perf_samples(path, costs, names):
    """By event and address in the image."""
    starts, found = tools.symbols(costs), collections.defaultdict(collections.Counter)
    for event, _, place in (words for words in perf_script(path, "event,ip,sym,symoff", "-G")
                            if len(words) == 3):
        name, _, offset = place.partition("+")
        if name in names:
            found[event[:-1]][starts[name] + int(offset, 16)] += 1
    return found


@pytest.mark.parametrize("words", [
    ["-e", "cpu-clock:u"], ["-e", "cpu-clock:u,task-clock:u,page-faults:u", "-c", 200000, "-g"],
    ["-e", "{cpu-clock,task-clock}:Su", "--per-thread"], ["-e", "cpu-clock:u", "-z"],
    ["-e", "cpu-clock:u", "--buildid-mmap", "--sample-cpu", "-d"],
    ["-e", "cpu-clock:u", "--per-thread", "--no-timestamp"]], ids=str)
def test_each_instruction_equals_perfs(costs, words):
    profiles.perf_record("a.data", *words, costs, 60000)
    found = profiles.annotate("-p", "divide", "-p", "choose", costs, "a.data")["insn"]
    expected = perf_samples("a.data", costs, ("divide", "choose", "choose.cold"))
    assert expected
    for event, counts in expected.items():
        assert profiles.by_address(found, event) == counts


def test_a_pipe_and_several_processes(costs):
    data = profiles.perf_record("-", "-e", "cpu-clock:u", "sh", "-c",
                                f"{costs} 30000 & {costs} 30000; wait")
    expected = perf_samples(tools.write("pipe.data", data), costs, ("divide",))["cpu-clock:u"]
    for words, options in (["pipe.data"], {}), (["-"], {"input": data}), (["-"], {
            "input": gzip.compress(data)}):
        found = profiles.annotate("-p", "divide", costs, *words, **options)["insn"]
        assert profiles.by_address(found, "cpu-clock:u") == expected != {}


@pytest.mark.parametrize("kind", ["fp", "dwarf,4096"])
def test_inclusive_samples_equal_perfs(costs, kind):
    profiles.perf_record("a.data", "-e", "cpu-clock:u", "-F", 2000, "--call-graph", kind, costs,
                         60000)
    out = tools.call("perf", "script", "-f", "-i", "a.data", "-F", "ip,sym", "--no-inline").out
    expected = collections.Counter(name for stack in out.split("\n\n") for name in {
        line.split()[1].removesuffix(".cold") for line in stack.splitlines() if line.strip()})
    found = profiles.by_name(profiles.profile("a.data")["procedure"], "cpu-clock:u", "inclusive")
    for name in ("main", "descend", "twin", "divide", "choose"):
        assert found.get(name, 0) == expected[name]
    assert found["main"] > 20


@pytest.mark.parametrize("seed", range(12))
def test_any_fields(costs, seed):
    chooser = random.Random(seed)
    fields = IP | TID | sum(bit for bit in (TIME, ADDR, CHAIN, CPU, PERIOD, RAW, BRANCHES,
                                            IDENTIFIER) if chooser.random() < 0.5)
    names = ["one", "two", "three"][:1 + seed % 3]
    file = Samples(*names, fields=fields, branch_type=8 | (seed & 1) << 17, period=7).map(costs)
    addresses = list(profiles.disassembly(costs, "divide"))
    weights = [collections.Counter() for _ in names]
    for _ in range(1500):
        address, event, period = (chooser.choice(addresses), chooser.randrange(len(names)),
                                  chooser.randrange(1, 99))
        file.add(BASE + address, 1, event, period, chain=[IN_USER, BASE + address, BASE + 5],
                 branches=[(BASE + 9, BASE, 1)] * chooser.randrange(3))
        weights[event][address] += period if fields & PERIOD else 7
    found = profiles.annotate("-p", "divide", costs, file.save("a.data"))["insn"]
    assert [profiles.by_address(found, name, "weights") for name in names] == weights
    assert len(perf_script("a.data", "ip", "-G")) == 1500


def test_files_merge_by_build_id_whatever_the_path_and_address(costs):
    at = tools.symbols(costs)
    identity = profiles.build_id(costs)
    one = Samples("cycles").map("/elsewhere/first", identity=identity).add(BASE + at["divide"], 3)
    one.map("/lib/other.so", 0x1000, identity=b"x" * 20).add(0x1000 + at["divide"], 50)
    two = Samples("misses", "cycles").map("/second", 0x7000001000, offset=0x1000, identity=identity)
    two.add(0x7000000000 + at["divide"], 4, 1).add(0x7000000000 + at["divide"], 2, 0)
    two.add(0x7000000000 + at["main"], 9, 1)
    tools.call("cp", costs, "renamed")
    found = profiles.annotate("-p", "divide", "renamed", one.save("1.data"), two.save("2.data"))
    assert found["insn"][0]["counts"] == found["procedure"][0]["counts"] == {"cycles": 7,
                                                                             "misses": 2}
    assert found["summary"][0]["counts"] == {"cycles": 66, "misses": 2}


def test_a_sample_sees_the_memory_of_its_process_at_its_time():
    file = Samples("cycles")
    for count, pid, time in ((1, 1, 15), (2, 2, 25), (4, 1, 35), (8, 2, 35), (16, 2, 45),
                             (32, 2, 55), (64, 2, 65), (128, 3, 15)):
        file.add(BASE + 16, count, pid=pid, time=time)
    file.map("/new", identity=b"", time=50, pid=2).map("/replaced", identity=b"", time=30)
    file.execute(2, 40)
    file.fork(2, 1, 60)
    file.fork(2, 1, 20)
    file.map("/first", identity=b"", time=10)
    found = profiles.profile(file.save("a.data"), "--by", "image")["image"]
    # Code that is mapped where there was none counts as having been there since the exec.
    assert profiles.by_name(found, "cycles") == {"/first": 1 + 2 + 8, "/replaced": 4 + 64,
                                                 "/new": 16 + 32, "[unknown]": 128}


def test_a_groups_counters_are_samples_of_their_events(costs):
    address = BASE + tools.symbols(costs)["divide"]
    file = Samples("cycles", "misses", fields=USUAL | READ).map(costs)
    file.add(address, counters=[100, 0]).add(address, counters=[250, 7])
    first = profiles.annotate("-p", "divide", costs, file.save("a.data"))["insn"][0]
    assert first["counts"] == {"cycles": 2, "misses": 1}
    assert first["weights"] == {"cycles": 250, "misses": 7}


def test_a_call_stack_in_the_branch_records(costs):
    at = {name: BASE + address for name, address in tools.symbols(costs).items()}
    file = Samples("cycles", fields=USUAL | BRANCHES, branch_type=1 << 11).map(costs)
    file.add(at["choose"], 3, branches=[(at["descend"], at["choose"], 9), (at["main"], 1, 9)])
    found = profiles.profile(file.save("a.data"))["procedure"]
    assert profiles.by_name(found, "cycles", "inclusive") == {"choose": 3, "descend": 3, "main": 3}
    assert profiles.annotate("a.data")["procedure"][0]["flow_event"] is None


def test_the_kernel_at_any_address_with_its_modules(tmp_path):
    identity, paths = bytes(range(20)), []
    tools.write(f"home/.debug/.build-id/00/{identity[1:].hex()}/kallsyms",
                "ffffffff81000000 T _text\nffffffff81000100 T inner\nffffffff81000200 T outer\n"
                "ffffffff81000300 T end\nffffffffc0000040 t probe\t[disk]\n")
    for start in (0xffffffff81000000, 0xffffffff9a000000):
        file = Samples("cycles", fields=USUAL | CHAIN).map_kernel(start, identity)
        file.map("/lib/modules/disk.ko", 0xffffffffc0000000, 4096, pid=NONE, identity=b"",
                 misc=KERNEL)
        file.add(start + 0x110, 3, misc=KERNEL, chain=[IN_KERNEL, start + 0x110, start + 0x300])
        file.add(0xffffffffc0000050, 2, misc=KERNEL)
        paths.append(file.save(f"{start:x}.data"))
    tools.run("profile", *paths, "-o", "all.pprof")
    (tmp_path / "home").rename("kept")
    saved = profiles.profile("all.pprof")["procedure"]
    (tmp_path / "kept").rename("home")
    for found in (profiles.profile(*paths)["procedure"], saved):
        assert profiles.by_name(found, "cycles", "inclusive") == {"inner": 6, "outer": 6,
                                                                  "probe": 4}
    tools.assemble("_text: .fill 0x100, 1, 0x90\n.type inner, @function\ninner: .fill 0x20, 1, "
                   "0x90\n.size inner, 0x20")
    tools.call("ld", f"--build-id=0x{identity.hex()}", "-Ttext=0xffffffff80000000", "code.o", "-o",
               "vmlinux")
    found = profiles.annotate("-p", "inner", "vmlinux", *paths)["insn"]
    assert profiles.by_address(found, "cycles") == {0xffffffff80000110: 6}


def test_hidden_kernel_addresses_name_nothing():
    identity = bytes(range(20))
    tools.write(f"home/.debug/.build-id/00/{identity[1:].hex()}/kallsyms",
                "".join(f"{0:016x} T {name}\n" for name in ("_text", "inner", "outer")))
    file = Samples("cycles").map_kernel(0xffffffff81000000, identity)
    file.add(0xffffffff81000110, 3, misc=KERNEL)
    found = profiles.by_name(profiles.profile(file.save("hidden.data"))["procedure"], "cycles")
    assert sum(found.values()) == 3 and not {"_text", "inner", "outer"} & set(found)
    assert "kptr_restrict" in tools.run("profile", "hidden.data").err


def test_generated_code_is_named_by_its_map():
    tools.write("perf-1.map", f"{BASE + 0x100:x} 20 jitted function\n")
    path = Samples("cycles").map("//anon", identity=b"").add(BASE + 0x110, 5).save("a.data")
    assert profiles.by_name(profiles.profile(path)["procedure"], "cycles") == {"jitted function": 5}


def test_more_stacks_and_addresses_than_are_held_at_once(costs):
    at, chooser = tools.symbols(costs), random.Random(1)
    names, expected = ["main", "divide", "choose", "descend", "twin"], collections.Counter()
    file = Samples("cycles", fields=USUAL | CHAIN).map(costs)
    for _ in range(15000):
        stack = chooser.choices(names[:chooser.randint(2, 5)], k=16)
        file.add(BASE + at[stack[0]], chain=[IN_USER, BASE + at[stack[0]]] + [
            BASE + at[name] + chooser.randint(1, 9) for name in stack[1:]])
        expected.update(set(stack))
    tools.run("profile", file.save("a.data"), "-o", "a.pprof")
    for path in ("a.data", "a.pprof"):
        found = profiles.profile(path)["procedure"]
        assert profiles.by_name(found, "cycles", "inclusive") == expected
    wide = Samples("cycles").map("/wide", identity=b"")
    for address in range(150000):
        wide.add(BASE + address % 90000, period=address)
    for jobs in (1, 3):
        found = profiles.profile(wide.save("wide.data"), "--by", "image", "--jobs", jobs)["image"]
        assert found[0]["weights"] == {"cycles": sum(range(150000))}


def test_what_a_file_holds_instead(costs):
    file = Samples("cycles").map("/bin/other", identity=b"1" * 20).add(BASE)
    file.map("/lib/idle.so", 0x1000, identity=b"2" * 20)
    done = tools.run("annotate", "-p", "divide", costs, file.save("a.data"), "--strict", status=4)
    assert re.search("a.data has no samples .* it holds /bin/other\n", done.err)
    assert "divide at" in done.out
    rebuilt = Samples("cycles").map(costs, identity=b"3" * 20).add(BASE + 0x9000).save("b.data")
    done = tools.run("annotate", costs, rebuilt, status=1)
    assert "was rebuilt" in done.err and "33" * 20 in done.err
    assert "differs from the recording's" in tools.run("profile", rebuilt).err


def test_a_rebuilt_image_without_a_build_id_to_tell(costs):
    addresses = list(profiles.disassembly(costs, "divide"))
    file = Samples("cycles").map(costs, identity=b"")
    for address, following in zip(addresses, addresses[1:]):
        file.add(BASE + (address + following) // 2)
    done = tools.run("annotate", "-p", "divide", costs, file.save("a.data"))
    assert "probably not the build that ran" in done.err
    tools.call("touch", "-d", "2001-01-01", "a.data")
    assert "is newer than a.data" in tools.run("profile", "a.data").err


def test_lost_samples_and_a_file_that_is_cut_short(costs):
    file = Samples("cycles").map(costs).add(BASE + tools.symbols(costs)["divide"], 100)
    file.note(13, (42).to_bytes(8, "little"))
    whole = file.save("a.data").read_bytes()
    assert "lost 42 samples" in tools.run("profile", "a.data").err
    end = whole.index(file.records[-1])
    for size, count in ((end - 60, 98), (end, 100), (len(whole) - 9, 100)):
        path = tools.write("cut.data", whole[:size])
        assert "cut short" in tools.run("annotate", costs, path, "--strict", status=4).err
        assert profiles.annotate(costs, path)["summary"][0]["counts"].popitem()[1] == count
