"""Run by scripts/test-long. The listings are gigabytes, so they are compared as they stream."""

import subprocess

import pytest
from support import tools, traces


@pytest.mark.parametrize("name", traces.INSTRUCTIONS)
def test_every_address_is_libipts(name, tmp_path):
    path = traces.unpack(tools.shared("traces"), name, tmp_path)
    tools.need(tools.BUILD / "tests" / "peer-libipt")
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


def test_every_address_is_perfs(tmp_path):
    """perf lists under two million instructions a second, so it gets the smallest of them."""
    tools.need("perf")
    path = traces.unpack(tools.shared("traces"), "python-start", tmp_path)
    theirs = tools.call("perf", "script", "-f", "-i", path, "--symfs", tmp_path, "--itrace=i1ie",
                        "-F", "ip").stdout.replace(b" ", b"")
    is_same = tools.run("list", "--addresses", "--sysroot", tmp_path, path).stdout == theirs
    assert is_same
