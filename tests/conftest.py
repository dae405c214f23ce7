import os
import random

import pytest
from support import gpu, machine, pt, tools, walked, windows
from support.editor import Editor

# Recordings are to be the same on a machine that has Intel PT.
os.environ["TRACEWALK_ENGINE"] = "translate"
os.environ["LSAN_OPTIONS"] = f"suppressions={tools.TESTS / 'leaks.supp'}:print_suppressions=0"


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Each test has its own working folder, home and cache, and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "NO_COLOR", "PAGER",
                 "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)


class Sample:
    """A random run as raw files. `words` are the arguments that open it."""

    BASE = 0x7F12FFFFFA00

    def __init__(self, seed=1, count=3000, features=(), **options):
        self.random = random.Random(seed)
        self.program = machine.Program(self.random, self.BASE)
        self.thread = machine.Thread(self.random, self.program)
        self.processor = machine.Processor(self.random, features, **options)
        self.trace = self.processor.run(self.thread, count)
        self.history = self.thread.history
        self.code = tools.write("code.bin", self.program.code)
        self.image = ["--image", f"{self.code}@{self.BASE:#x}"]
        self.words = [tools.write("trace.pt", self.trace), *self.image]


@pytest.fixture
def sample():
    return Sample


@pytest.fixture(scope="session")
def behaviours(tmp_path_factory):
    path = tmp_path_factory.mktemp("programs") / "behaviours"
    return tools.compile_program("behaviours.c", path, "-O1", "-static", "-pthread")


@pytest.fixture(scope="session")
def recorded_lines(tmp_path_factory):
    with tools.working_in(tmp_path_factory.mktemp("lines")) as folder:
        tools.record_program("lines.c", "-O0", "-static-pie")
        return folder / "run.tw", tools.records("run.tw", kinds=("insn",))


class Run:
    """The recording of programs/lines.c, with its listing as the oracle for positions."""

    def __init__(self, path, rows):
        self.path, self.rows = path, rows
        self.source = (tools.TESTS / "programs" / "lines.c").read_text().splitlines()

    def entries(self, function):
        return [row["pos"] for row in self.rows if (row["sym"], row["off"]) == (function, 0)]

    def line(self, text):
        return next(number for number, line in enumerate(self.source, 1) if text in line)

    def first_on(self, text):
        return next(row["pos"] for row in self.rows if row["line"] == self.line(text))


@pytest.fixture
def lines(recorded_lines):
    return Run(*recorded_lines)


@pytest.fixture
def editor():
    made = Editor()
    yield made
    made.process.communicate(timeout=60)
    assert made.process.returncode == 0


@pytest.fixture
def endless():
    """The words that open 290 million instructions of one loop, whose start is 0x1000."""
    image, _ = tools.assemble("top: nop; dec ecx; jnz top; syscall")
    trace = (pt.sync(0x1000) + b"\xfe" * 4000) * 4000 + pt.tnt("N") + pt.ip(pt.PGD)
    return [tools.write("endless.pt", trace), "--image", image]


@pytest.fixture(scope="session")
def costs(tmp_path_factory):
    """programs/costs.c, built."""
    return tools.compile_program("costs.c", tmp_path_factory.mktemp("costs") / "app", "-O2",
                                 "-fno-omit-frame-pointer", "-static-pie",
                                 tools.TESTS / "programs" / "costs_twin.c")


@pytest.fixture(scope="session")
def costs_trace(costs):
    """A recording of two of its rounds."""
    tools.need_x86()
    tools.run("record", "-q", "-o", costs.parent / "run.tw", "--", costs, 2)
    return costs.parent / "run.tw"


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return windows.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session", params=gpu.DEVICES)
def kernels(request, tmp_path_factory):
    """A capture of programs/walked.cl on each device."""
    with tools.working_in(tmp_path_factory.mktemp("walked")) as folder:
        path = walked.capture(folder / "walked.tw", *walked.KERNELS, device=request.param)
        return walked.Capture(path, request.param)
