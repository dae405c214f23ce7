"""An installation under $TW_PREFIX, whose sources and build have gone. See scripts/test-install."""

import os
import pathlib
import platform
import re

import pytest

from support import gpu, tools

PREFIX = pathlib.Path(os.environ["TW_PREFIX"])
LIBRARIES = next(PREFIX.rglob("libtracewalk.so")).parent
EXAMPLES = PREFIX / "share" / "doc" / "tracewalk" / "examples"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")


def run(*words, **options):
    return tools.call(PREFIX / "bin" / "tracewalk", *words, **options)


@pytest.fixture
def collatz():
    tools.call("gcc", "-g", "-O1", "-fno-inline", EXAMPLES / "collatz.c", "-o", "collatz")
    run("record", "-o", "run.tw", "--", "./collatz")


# The steps that 1 to 9 take to reach 1.
CALLS = sum([0, 1, 7, 2, 5, 8, 16, 3, 19])


def test_it_records_lists_replays_and_annotates(collatz):
    assert "return 3 * n + 1;" in run("list", "run.tw", "--source", "--from", "main").out
    assert run("find", "run.tw", "next", "--count").out == f"{CALLS}\n"
    assert re.search(r"#0 .* in next .*\n#1 .* in steps_to_one .*\n#2 .* in main ", run(
        "replay", "run.tw", "--batch", "--from", "end", "-ex", "break next", "-ex", "rc", "-ex",
        "bt").out)
    assert re.search(rf"^ +{CALLS} .* test ",
                     run("annotate", "-p", "next", "collatz", "run.tw").out, re.MULTILINE)


@gpu.needs_driver
def test_a_gpu_tool_that_ships_and_one_built_against_the_headers():
    tools.call("gcc", EXAMPLES / "opencl.c", "-lOpenCL", "-o", "opencl")
    done = run("gpu", "run", "-t", "icount", "-o", "gpu.tw", "./opencl")
    total, = re.findall(r"emulated (\d+) instructions", done.err)
    assert "collatz" in done.out + done.err and total in done.out + done.err.split("emulated")[0]
    tools.call("gcc", "-shared", "-fPIC", f"-I{PREFIX}/include/gtreplay",
               tools.TESTS.parent / "plugins" / "tools" / "icount.c", "-o", "own.so")
    assert total in run("gpu", "replay", "-q", "-t", "./own.so", "gpu.tw").out


def test_qemus_plugin():
    tools.need("qemu-aarch64")
    tools.need("aarch64-linux-gnu-gcc")
    tools.call("aarch64-linux-gnu-gcc", "-g", "-static", EXAMPLES / "collatz.c", "-o", "arm")
    run("record", "--engine", "qemu", "-o", "arm.tw", "./arm")
    assert run("find", "arm.tw", "next", "--count").out == f"{CALLS}\n"


def test_the_examples_build_with_pkg_config_alone(collatz):
    settings = {**os.environ, "PKG_CONFIG_PATH": LIBRARIES / "pkgconfig",
                "LD_LIBRARY_PATH": LIBRARIES}
    flags = tools.call("pkg-config", "--cflags", "--libs", "tracewalk", env=settings).out.split()
    users = [path for path in EXAMPLES.glob("*.c") if "<tracewalk/" in path.read_text()]
    assert len(users) >= 4
    for path in users:
        tools.call("gcc", "-std=c11", "-Wall", "-Wextra", "-Werror", path, *flags, "-o", path.stem)
    assert len(tools.call("./callers", "run.tw", "next", env=settings).out.splitlines()) == CALLS
    assert tools.call("./last_runs", "run.tw", env=settings).out
    assert tools.call("./hottest_line", "run.tw", env=settings).out
    if not gpu.RUNNER.exists():
        pytest.skip("OpenCL's headers are not installed")
    # The library finds its own plugins, without which a kernel has no name.
    tools.call("gcc", EXAMPLES / "opencl.c", "-lOpenCL", "-o", "opencl")
    assert "collatz: " in tools.call("./launches", "./opencl", env=settings).out


def test_cmake_finds_it_and_cxx_reads_the_headers():
    tools.write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.20)
        project(user CXX)
        find_package(tracewalk 0.1 REQUIRED)
        add_executable(user user.cc)
        target_link_libraries(user tracewalk::tracewalk)""")
    tools.write("user.cc", """#include <cstdio>
        #include <tracewalk/tracewalk.h>
        int main() { std::printf("tracewalk %s\\n", tw_version()); }""")
    tools.call("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={PREFIX}", ".")
    tools.call("ninja")
    assert tools.call("./user").out == run("--version").out


def test_the_rest_is_in_its_place():
    assert "[libtracewalk.so.0]" in tools.call("readelf", "-d", LIBRARIES / "libtracewalk.so").out
    assert "--work-item" in tools.call("man", "tracewalk", "list",
                                       env={**os.environ, "MANPATH": PREFIX / "share/man"}).out
    for pattern in ("bash-completion/completions/tracewalk", "zsh/*/_tracewalk",
                    "fish/vendor_completions.d/tracewalk.fish", "doc/tracewalk/docs/replay.md"):
        assert list((PREFIX / "share").glob(pattern)), pattern
    assert [str(path) for path in PREFIX.rglob("*") if not path.stat().st_mode & 0o004] == []
