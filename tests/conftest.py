import random

import pytest
from support import machine, tools


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Each test has its own working folder, home and cache, and no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "NO_COLOR", "PAGER"):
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
