"""Names and source lines, against binutils."""

import http.server
import os
import pathlib
import shutil
import threading

import pytest
from support import pt, tools

SOURCE = tools.TESTS / "programs" / "inlined.c"


def build(*flags, source="inlined.c"):
    return tools.compile_program(source, "app", "-O1", "-no-pie", *flags)


def trace_main(program):
    """The loop in main() turns three times, and then the trace ends in the stub of _exit."""
    trace = pt.sync(tools.symbols(program)["main"]) + pt.tnt("TTN") + pt.ip(pt.PGD)
    return [tools.write("trace.pt", trace), "--image", program]


def lines_of(words):
    return [(each["file"], each["line"]) for each in tools.records(*words)]


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5"], ["-gz"], ["-gsplit-dwarf"]])
def test_lines_and_inlining_agree_with_addr2line(flags):
    oracle = shutil.move(build(), "oracle")
    listed = [each for each in tools.records(*trace_main(build(*flags)), "--source")
              if each["sym"] == "main"]
    assert max(len(each["inlined_at"]) for each in listed) == 2
    for each in listed:
        expected = tools.call("addr2line", "-fi", "-e", oracle, each["addr"]).out.splitlines()
        found = [text for frame in [each] + each["inlined_at"]
                 for text in (frame["function"], f"{frame['path']}:{frame['line']}")]
        assert found == [line.split(" (discriminator")[0] for line in expected]
        assert each["source"] == SOURCE.read_text().splitlines()[each["line"] - 1]


@pytest.mark.parametrize("flags", [[], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-Wl,-z,now"]])
def test_stubs_are_named(flags):
    words = trace_main(build(*flags))
    assert tools.records(*words, -1)[0]["sym"] == "_exit@plt"
    assert " <_exit@plt>\n" in tools.run("list", *words).out


def test_source_only_counts_lines():
    words = trace_main(build())
    every = [f"[{file}:{line}]" for file, line in lines_of(words) if file]
    changes = [line for at, line in enumerate(every) if not at or line != every[at - 1]]

    def shown(*more):
        return [line.split()[0] for line in tools.run("decode", *words, *more).out.splitlines()]
    assert len(changes) > 6 and shown("/srconly", "--thread", 1) == changes
    assert shown("/srconly", 4) == changes[:4] and shown("/srconly", -4) == changes[-4:]
    assert shown("/srconly", -999) == changes
    assert [word for word in shown("/src", "--thread", 1) if word[0] == "["] == changes
    assert [each["type"] for each in tools.records(*words, "--source-only", 2)] == ["line"] * 2


def test_source_map_and_files_as_editors_save_them():
    text = SOURCE.read_text().replace("innermost", "\x1b[2J caf\u00e9")
    words = trace_main(build(source=tools.write("old/inlined.c", text)))
    clean = tools.run("list", *words, "/src").out
    assert "\\x1b[2J caf\u00e9" in clean
    shutil.rmtree("old")
    assert "--source-map" in tools.run("list", *words, "/src").err
    for encoding in ("utf-8-sig", "utf-16"):
        tools.write("new/inlined.c", text.replace("\n", "\r\n").encode(encoding))
        mapping = f"{os.getcwd()}/old/=new"
        assert tools.run("list", *words, "/src", "--source-map", mapping).out == clean


def split_debug(build_id="0x" + "5a" * 20):
    program = build(f"-Wl,--build-id={build_id}")
    words = trace_main(program)
    expected = lines_of(words)
    tools.call("objcopy", "--only-keep-debug", program, "app.debug")
    tools.call("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program)
    debug = pathlib.Path("app.debug").read_bytes()
    os.remove("app.debug")
    assert lines_of(words) == [(None, None)] * len(expected) != expected
    return words, expected, debug


@pytest.mark.parametrize("path", [
    "app.debug", ".debug/app.debug", f"root/usr/lib/debug/.build-id/5a/{'5a' * 19}.debug"])
def test_separate_debug_file(path):
    words, expected, debug = split_debug()
    os.mkdir("root")
    tools.write(path, debug.replace(b"\x5a" * 20, b"\x5b" * 20))
    assert lines_of([*words, "--sysroot", "root"]) != expected
    tools.write(path, debug)
    assert lines_of([*words, "--sysroot", "root"]) == expected


def test_debug_link_without_build_id():
    words, expected, debug = split_debug("none")
    tools.write("app.debug", debug)
    assert lines_of(words) == expected


def test_debuginfod(monkeypatch):
    if "libdebuginfod" not in tools.call("/sbin/ldconfig", "-p").out:
        pytest.skip("libdebuginfod is not installed")
    words, expected, debug = split_debug()
    tools.write(f"buildid/{'5a' * 20}/debuginfo", debug)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        os.makedirs("home/.cache", exist_ok=True)
        assert lines_of(words) == expected
        server.shutdown()


def test_cpp_and_rust_names():
    names = {"_ZN2ns3BoxIiE3getEv": "ns::Box<int>::get()",
             "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
             "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar", "_Zebra": "_Zebra"}
    tools.assemble("".join(f"{name}: nop\n" for name in names) + "syscall")
    trace = tools.write("trace.pt", pt.visit(0x1000))
    listed = tools.records(trace, "--image", "code.elf", len(names))
    assert [each["sym"] for each in listed] == list(names.values())


def test_symbols_option_names_by_the_nearest_export():
    tools.write("lib.s", ".globl api; api: jmp hidden; .size api, 2; hidden: syscall\n")
    tools.call("gcc", "-shared", "-nostdlib", "-s", "lib.s", "-o", "lib.so")
    offset = int(tools.call("nm", "-D", "lib.so").out.split()[0], 16)
    words = [tools.write("trace.pt", pt.visit(0x70000 + offset)), "--image", "lib.so@0x70000", -1]
    assert f" lib.so+{offset + 2:#x} " in tools.run("list", *words).out
    assert " api+0x2 " in tools.run("list", *words, "/symbols").out


def test_names_stay_text():
    tools.assemble("NAME_OF_IT: syscall")
    elf = pathlib.Path("code.elf")
    elf.write_bytes(elf.read_bytes().replace(b"NAME_OF_IT", b'\x1b[1m"\\\xff\xc2\x9b\n'))
    words = [tools.write("trace.pt", pt.visit(0x1000)), "--image", elf]
    assert r'\x1b[1m"\\xff\xc2\x9b\x0a' in tools.run("list", *words).out
    assert tools.records(*words)[0]["sym"] == '\x1b[1m"\\\ufffd\x9b\n'
