"""piglit's OpenCL execute files, as Debian installs them. Each must pass, or be explained."""

import json
import pathlib
import re

import pytest
from support import gpu

PIGLIT = pathlib.Path("/usr/lib/x86_64-linux-gnu/piglit")
FILES = sorted(path for folder in ("tests/cl/program/execute", "generated_tests/cl")
               for path in (PIGLIT / folder).rglob("*") if path.suffix in (".cl", ".program_test"))
# The one case of each file that the compiler's code, faithfully run, gets wrong.
MISCOMPILED = {
    # A struct that is passed by value is not copied, so the callee stores into the caller's.
    "calls-struct.cl": "small struct in regs",
    # get_global_offset(3) reads past three offsets in r5.0 to r5.5, with no check of the index.
    "global-offset.cl": "3d, input dependent",
    # It expects -cl-denorms-are-zero to spare halves, but the kernel sets only 0x40 in cr0.
    "amdgcn-f16-inline-immediates.cl": "add integer 64",
}


def test_all_files_are_there():
    assert len(FILES) >= 639


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
@pytest.mark.parametrize("device", gpu.DEVICES)
def test_file(device, path, monkeypatch):
    monkeypatch.setenv("PIGLIT_SOURCE_DIR", str(PIGLIT))
    capture = pathlib.Path("run.tw").resolve()
    done = gpu.gpu("--device", device, "--max-instructions", 10 ** 9, "-t", gpu.tool("kinds"),
                   "-o", capture, PIGLIT / "bin/cl-program-tester", path, cwd=path.parent,
                   status={0, 1})
    if device == "tgllp":
        assert not [kind for kind in gpu.kinds(done.out) - gpu.COMPILED - gpu.ASSEMBLED
                    if not re.match(r"simd\d+ sample |typed ", kind)]
    if capture.exists():
        gpu.audit(capture)
        assert not any(launch["differs"] for launch in gpu.launches(capture))
    *cases, last = map(json.loads, re.findall(r"^PIGLIT: (.*)", done.out, re.MULTILINE))
    if path.name in MISCOMPILED:
        assert [name for case in cases for name, result in case["subtest"].items()
                if result != "pass"] == [MISCOMPILED[path.name]]
        pytest.xfail("the compiler's code does not do what the file expects")
    if last["result"] == "skip":
        reason = re.search(r".*(Skipping|should skip|lower than clc_version_min).*",
                           done.out + done.err)
        assert reason, done.out
        pytest.skip(reason[0])
    assert last["result"] == "pass", done.out
