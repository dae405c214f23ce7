"""Each method of estimating, on evidence that is made from known costs."""

import pytest
from support import profiles, pt, tools
from support.profiles import BRANCHES, IP, PERIOD, TID, TIME, Samples

LOOP = """.type f, @function
f:      nop
top:    add rax, rbx
test:   test cl, 3
skip:   jnz join
rare:   xor edx, edx
divide: div rsi
store:  mov [rdi], rax
join:   dec rcx
again:  jnz top
end:    syscall
.size f, . - f"""
ROUNDS = 400


class Loop:
    """One round in four runs the rare block. Each instruction takes the cycles in COSTS."""

    COSTS = {"top": 1, "test": 1, "skip": 1, "rare": 1, "divide": 30, "store": 1, "join": 1,
             "again": 1}

    def __init__(self):
        self.at = tools.assemble(LOOP)[1]
        self.run = [name for number in range(ROUNDS) for name in self.COSTS
                    if number % 4 == 0 or name not in ("rare", "divide", "store")]

    def file(self, *events, **options):
        return Samples(*events, **options).map("code.elf", 0, identity=b"")

    def samples(self, *events, skid=1, period=1):
        """The events take turns."""
        file = self.file(*events)
        for index, (name, seen) in enumerate(zip(self.run, (self.run * 2)[skid:])):
            file.add(self.at[seen], self.COSTS[name], index % len(events), period)
        return file.save("a.data")

    def trace(self, is_timed):
        """If timed, each branch has a CYC packet."""
        out, cycles = pt.sync() + pt.cyc(9999) * is_timed + pt.ip(pt.PGE, self.at["top"]), 0
        for name, following in zip(self.run, self.run[1:] + ["end"]):
            cycles += self.COSTS[name]
            if name in ("skip", "again"):
                out += pt.cyc(cycles) * is_timed + pt.tnt("NT"[following in ("join", "top")])
                cycles = 0
        return tools.write("t.pt", out + pt.ip(pt.PGD))

    def estimates(self, *words):
        found = profiles.annotate("-p", "f", "code.elf", *words)
        by_address = {int(each["addr"], 16): each["estimate"] for each in found["insn"]}
        blocks = {int(each["addr"], 16): each["estimate"] for each in found["block"]}
        return (found["procedure"][0], {name: by_address[self.at[name]] for name in self.COSTS},
                [blocks[self.at[name]] for name in ("top", "rare", "join")])


@pytest.fixture
def loop():
    return Loop()


@pytest.mark.parametrize("events, skid", [(["cycles"], 1), (["cycles:upp"], 0),
                                          (["cpu_core/cycles/P", "cpu_atom/cycles/P"], 0)])
def test_samples_and_counts_blame_the_instruction_that_stalled(loop, events, skid):
    head, each, blocks = loop.estimates(loop.samples(*events, skid=skid), loop.trace(False))
    assert (head["method"], head["unit"]) == ("samples-and-counts", "cycles")
    assert each == pytest.approx(loop.COSTS, rel=0.01)
    assert blocks == pytest.approx([3, 32, 2], rel=0.01)


def test_nanoseconds_are_never_called_cycles(loop):
    path = loop.samples("cpu-clock:ppp", period=5)
    head, each, _ = loop.estimates(path, loop.trace(False))
    assert head["unit"] == "nanoseconds" and each["divide"] == pytest.approx(150)
    assert loop.estimates(path)[0]["unit"] == "relative"
    for words in ([], ["t.pt"], ["--stalls"], ["--html", "-"], ["t.pt", "--json"]):
        assert "cycle" not in tools.run("annotate", "code.elf", path, *words).out.lower()
    assert "of 2 files by the counts of 1" in tools.run("annotate", "code.elf", path, path,
                                                        "t.pt").err
    assert loop.estimates(loop.samples("cache-misses"))[0]["method"] is None


def test_samples_alone_tell_a_rare_block_from_a_cheap_one(loop):
    head, each, blocks = loop.estimates(loop.samples("cycles:pp", skid=0))
    assert (head["method"], head["unit"]) == ("samples-alone", "cycles")
    assert each == pytest.approx(loop.COSTS) and blocks == pytest.approx([3, 32, 2])
    few = loop.file("cycles").add(loop.at["store"], 3).save("few.data")
    assert loop.estimates(few)[1]["divide"] is None


def test_a_class_lends_its_frequency_to_a_block_that_only_stalls(loop):
    loop.COSTS = {**loop.COSTS, "join": 4, "again": 4}
    assert loop.estimates(loop.samples("cycles:pp", skid=0))[2] == pytest.approx([3, 32, 8])


def test_cycle_packets_come_first(loop):
    head, _, blocks = loop.estimates(loop.trace(True), loop.file("cycles").add(0x1001).save("a"))
    assert (head["method"], head["unit"]) == ("cycle-packets", "cycles")
    # The rare block ends in no branch, so its packet times the next one too.
    assert blocks[0] == pytest.approx(3) and blocks[1] + blocks[2] == pytest.approx(34, rel=0.3)
    assert head["counts"]["traced-cycles"] == sum(map(loop.COSTS.get, loop.run))
    _, each, blocks = loop.estimates("t.pt", loop.samples("cycles"))
    assert blocks == pytest.approx([3, 32, 2], rel=0.1) and each["divide"] > 28
    part = profiles.profile("t.pt", "--image", "code.elf", "--from", 9, "--to", 13)["summary"]
    assert part[0]["counts"] == {"executed": 5, "traced-cycles": 5}


@pytest.mark.parametrize("is_timed", [True, False])
def test_branch_stacks(loop, is_timed):
    taken, cycles = [], 0
    for name, following in zip(loop.run, loop.run[1:]):
        cycles += loop.COSTS[name]
        if (name, following) in (("skip", "join"), ("again", "top")):
            taken.insert(0, (loop.at[name], loop.at[following], cycles * is_timed))
            cycles = 0
    file = loop.file("cycles", fields=IP | TID | TIME | PERIOD | BRANCHES)
    for name, seen in zip(loop.run[:230], loop.run[1:]):
        file.add(loop.at[seen], loop.COSTS[name], branches=taken[:15])
    tools.run("profile", file.save("a.data"), "-o", "a.pprof")
    for path in ("a.data", "a.pprof"):
        head, each, blocks = loop.estimates(path)
        assert head["method"] == ("branch-stacks" if is_timed else "samples-alone")
        assert not is_timed or blocks == pytest.approx([3, 32, 2], rel=0.1) and each["divide"] > 28
        assert "taken 75.0%" in tools.run("annotate", "code.elf", path).out


def test_worst_stalls_first(loop):
    words = ["code.elf", loop.samples("cycles"), loop.trace(False), "--stalls"]
    rows = tools.run("annotate", *words, "--top", 2).out.splitlines()
    assert "cycles per execution" in rows[0] and len(rows) == 5
    assert rows[3].split()[:5] == ["57.69%", "30.0", "cycles/exec", "div", "rsi"]
    shares = [each["share"] for each in profiles.annotate(*words)["insn"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, rel=1e-4)
    assert "no stalls are known" in tools.run("annotate", "code.elf", "t.pt", "--stalls").err


def test_a_line_costs_what_its_instructions_do(loop):
    tools.assemble('.file 1 "a.c"\n' + LOOP.replace("f:  ", "f: .loc 1 1\n").replace(
        "rare: ", "rare: .loc 1 2\n").replace("join: ", "join: .loc 1 1\n"))
    found = profiles.annotate("code.elf", loop.samples("cycles"), loop.trace(False), "--source")
    assert [line["estimate"] for line in found["line"]] == pytest.approx([5, 32], rel=0.01)
