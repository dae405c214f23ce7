"""The cached index is used only while all that it came from is unchanged."""

import pathlib

from support import pt, tools
from support.perfdata import PerfData

CACHE = pathlib.Path("home/.cache/tracewalk")


def entries():
    return {path.name: path.stat().st_ino for path in CACHE.glob("*")}


def test_second_open_uses_the_entry(sample):
    run = sample()
    tools.info(*run.words, "--no-cache")
    assert not entries()
    first, stored = tools.info(*run.words), entries()
    assert tools.info(*run.words) == first and len(stored) == 1 and entries() == stored
    assert tools.history(*run.words) == run.history


def test_damaged_entry_is_rebuilt(sample):
    run = sample()
    tools.info(*run.words)
    (entry,) = CACHE.glob("*")
    good = entry.read_bytes()
    for bad in (good[:50], good[:48] + b"\xff" + good[49:], b""):
        entry.write_bytes(bad)
        assert tools.history(*run.words) == run.history
        assert entry.read_bytes() == good


def test_images_that_appear_change_or_move():
    code = pathlib.Path("code.bin").resolve()
    data = PerfData()
    data.map(7, 0x1000, 4096, code)
    data.trace(pt.visit(0x1000), tid=7)
    path = tools.write("perf.data", data.as_file())
    assert ["not found" in tools.run("info", path).err for _ in range(2)] == [True, True]
    for nops in (1, 2):
        tools.write(code, b"\x90" * nops + b"\x0f\x05")
        assert tools.info(path)["instructions"] == nops + 1
    tools.write(f"root{code}", b"\x0f\x05")
    assert tools.info(path, "--sysroot", "root")["instructions"] == 1
    raw = tools.write("trace.pt", pt.visit(0x1001))
    assert tools.info(raw, "--image", f"{code}@0x1000")["instructions"] == 2
    assert tools.info(raw, "--image", f"{code}@0x1001")["instructions"] == 3


def test_size_is_bounded(sample, monkeypatch):
    monkeypatch.setenv("TRACEWALK_CACHE_BYTES", "9000")
    for seed in range(4):
        tools.info(*sample(seed, 100).words)
    assert len(entries()) == 2


def test_a_size_that_is_no_number_is_ignored(sample, monkeypatch):
    monkeypatch.setenv("TRACEWALK_CACHE_BYTES", "2G")
    tools.info(*sample(0, 100).words)
    assert len(entries()) == 1


def test_folder_that_cannot_be_made(sample, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tools.write("file", "")))
    run = sample()
    assert tools.history(*run.words) == run.history
