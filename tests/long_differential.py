"""Run by scripts/test-long. The listings are gigabytes, so they are compared as they stream."""

import subprocess

import pytest
from support import tools, traces


@pytest.mark.parametrize("name", traces.INSTRUCTIONS)
def test_every_address_is_libipts(name, tmp_path):
    path = traces.unpack(tools.shared("traces"), name, tmp_path)
    commands = ([tools.TRACEWALK, "list", "--addresses", "--strict", "--sysroot", tmp_path, path],
                [tools.BUILD / "tests" / "peer-libipt", "addresses", "perf", tmp_path, path])
    ours, theirs = (subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands)
    lines = 0
    while part := theirs.stdout.read(1 << 16):
        assert ours.stdout.read(1 << 16) == part, f"they differ after instruction {lines}"
        lines += part.count(b"\n")
    assert (ours.stdout.read(), ours.wait(), theirs.wait()) == (b"", 0, 0)
    assert lines == sum(traces.INSTRUCTIONS[name])
    path.unlink()
