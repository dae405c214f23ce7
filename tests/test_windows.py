"""PE images and PDBs, against LLVM's tools and MinGW's."""

import os
import random
import re
import shutil

import pytest
from support import tools, windows

ELSEWHERE = 0x7FF712340000


@pytest.fixture
def dll(driver):
    """A copy in the working folder, without its PDB, and a trace of it in run.pt."""
    shutil.copy(driver.path, "shapes.dll")
    tools.write("run.pt", windows.call_trace(ELSEWHERE + windows.exports(driver.path)["straight"]))
    return driver


WORDS = ["run.pt", "--image", f"shapes.dll@{ELSEWHERE:#x}"]


def names(*words):
    return [row["sym"] for row in tools.records(*words)]


def is_padding(text):
    return text.startswith(("int3", "udf", "<unknown>"))


def differences(image):
    """Code of line 0 has no source here, and LLVM gives it that line."""
    found = zip(image.instructions.items(), windows.llvm_frames(image), windows.our_frames(image),
                strict=True)
    return [(address, theirs, ours) for (address, text), theirs, (symbol, ours) in found
            if not is_padding(text) and
            (symbol != theirs[-1][0] or ours != ([] if theirs[0][1].endswith(":0") else theirs))]


@pytest.mark.parametrize("machine", windows.TARGETS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_instruction_as_llvm_has_it(machine, level):
    image = windows.build(".", machine, level)
    assert max(map(len, windows.llvm_frames(image))) == (4 if level == "-O2" else 1)
    assert differences(image) == []


def test_a_pdb_of_many_blocks_and_types():
    source = tools.write("many.cc", "volatile int v;\n" + "".join(
        f"struct S{i} {{ int a[{i + 1}]; int get() {{ v = {i}; return a[v]; }} }};\n"
        f"__declspec(dllexport) int f{i}(S{i} *s) {{ v = 0;\nreturn s->get(); }}\n"
        for i in range(700)))
    image = windows.build(".", source=source, link=["/pdbpagesize:8192"])
    assert len(image.instructions) > 3000 and differences(image) == []


@pytest.mark.parametrize("name", ["WriteArgument.exe", "softokn3.dll"])
def test_files_of_the_microsoft_linker(name):
    """LLVM 16 misses an inlined call whose last row has its own length, and errs where functions
    were folded, where one has lines of two files, and after a line step without a row."""
    image = windows.read(tools.shared(f"samply/fixtures/win64-ci/{name}"))
    other = [(address, theirs, ours) for address, theirs, ours in differences(image)
             if len(ours) <= len(theirs) or ours[-len(theirs):] != theirs]
    assert len(other) < len(image.instructions) / 250


def test_listing_as_windbg_spells_it(dll):
    shutil.copy(dll.path.with_suffix(".pdb"), "SHAPES.PDB")
    text = tools.run("decode", *WORDS, "/src").out
    assert re.search(r"shapes!straight\+0x4 +call 0x7ff71234\w+ <shapes!hidden>", text)
    assert "[windows.cc:55] \treturn value * 7;" in text
    done = tools.replay(WORDS, "break shapes!hidden", "continue", "bt", "delete",
                        "break windows.cc:55", "continue")
    assert re.search(r"#0 .*hidden.*windows.cc:54\n#1 .*straight.*windows.cc:72", done.out)
    assert "no function" in tools.replay(WORDS, "break other!hidden", status=2).err


def test_exports_need_the_option(dll):
    assert set(names(*WORDS)) == {None}
    assert re.search(r"shapes.dll\+0x18000\w+ +call", tools.run("decode", *WORDS).out)
    text = tools.run("decode", *WORDS, "/symbols").out
    assert re.search(r"shapes!straight\+0x4 +call", text)
    # Of code that has no export, the nearest one before it is all that can be said.
    assert re.search(r"shapes!measure\+0x\w+ +ret", text)


@pytest.mark.parametrize("machine", windows.TARGETS)
def test_an_image_without_its_pdb(machine):
    image = windows.build(".", machine, "-O0")
    known = windows.llvm_frames(image)
    os.remove("shapes.pdb")
    found = [(theirs[-1][0], symbol) for text, theirs, (symbol, _) in
             zip(image.instructions.values(), known, windows.our_frames(image))
             if not is_padding(text) and "nop" not in text]
    assert {("borrowed", "borrowed@import"), ("measure", "measure"),
            ("shapes::Box::~Box(void)",) * 2} <= set(found)
    assert {ours for theirs, ours in found if theirs in ("borrowed", "measure")} == {
        "borrowed@import", "measure"}
    # Only x86 has no .pdata to say where an export ends.
    assert machine == "x86" or {ours for theirs, ours in found if "sum" in theirs} == {""}


def test_names_without_llvm(driver):
    frames = windows.our_frames(driver, env=dict(os.environ, TRACEWALK_LLVM="/absent"))
    assert {"shapes::Box::Box", "shapes::Box::~Box"} <= {symbol for symbol, _ in frames}


def test_relocation():
    """The linker makes the same code for the other address."""
    image = windows.build("here", "x86")
    other = windows.build("there", "x86", link=["/base:0x6a2b0000"])
    entry = [place for name, place in windows.exports(image.path).items() if "straight" in name][0]
    tools.write("run.pt", windows.call_trace(other.base + entry, bits=32))
    moved = tools.run("list", "run.pt", "--image", f"{image.path}@{other.base:#x}").out
    assert "[0x6a2b3000]" in moved
    assert moved == tools.run("list", "run.pt", "--image", other.path).out


@pytest.mark.parametrize("place, option, variable", [
    ("store/shapes.pdb/{key}/shapes.pdb", "store", None),
    ("store/Shapes.pdb/{lower}/Shapes.pdb", None, "srv*store*https://example.invalid/symbols"),
    ("store/sh/shapes.pdb/{key}/shapes.pdb", None, r"C:\symbols;cache*absent;SRV*store"),
    ("my builds/shapes.pdb", None, 'absent; "my builds" '),
])
def test_finding_the_pdb(dll, place, option, variable, monkeypatch):
    image = windows.build("private")
    shutil.copy(image.path, "shapes.dll")
    key = windows.store_key(image.path)
    tools.write(place.format(key=key, lower=key.lower()),
                image.path.with_suffix(".pdb").read_bytes())
    assert "hidden" not in names(*WORDS)
    monkeypatch.setenv("_NT_SYMBOL_PATH", variable or "")
    assert "hidden" in names(*WORDS, *(["--symbol-path", option] if option else []))


def test_the_pdb_of_another_build(dll):
    other = windows.build("other", "x86-64", "-O0")
    shutil.copy(other.path.with_suffix(".pdb"), ".")
    for _ in range(2):
        done = tools.run("list", *WORDS)
        assert "hidden" not in done.out
        assert windows.store_key(dll.path) in done.err and windows.store_key(other.path) in done.err
    done = tools.run("list", *WORDS, "--symbol-path", dll.path.parent)
    assert "hidden" in done.out and not done.err


def test_sources_that_were_on_windows(dll):
    programs = tools.TESTS / "programs"
    tools.write("src/Lib/Windows.cc", (programs / "windows.cc").read_text().replace("\n", "\r\n"))
    shutil.copy(programs / "windows.cc", ".")
    shutil.copy(programs / "windows_inlined.h", ".")
    windows.build(".", "x86-64", "-O2", "-fdebug-compilation-dir=.", source="windows.cc",
                  link=["/pdbsourcepath:C:\\work\\lib"], is_local=True)
    os.remove("windows.cc")
    assert "[windows.cc:55]\n" in tools.run("list", *WORDS, "--source").out
    for option in (["--source-map", "c:/Work=src"], ["--sysroot", "src"]):
        assert "return value * 7;\n" in tools.run("list", *WORDS, "--source", *option).out
    assert tools.run("find", *WORDS, "lib/WINDOWS.cc:55", "--count").out.split()[0] == "1"


def test_annotate(dll):
    shutil.copy(dll.path.with_suffix(".pdb"), ".")
    rows = tools.records("shapes.dll", *WORDS, "-p", "hidden", command="annotate", kinds=("insn",))
    expected = [address for address, frames, text in
                zip(dll.instructions, windows.llvm_frames(dll), dll.instructions.values())
                if frames[0][0] == "hidden" and not is_padding(text)]
    assert [(int(row["addr"], 16), row["counts"]["executed"]) for row in rows] == [
        (address, 1) for address in expected]
    assert "return value * 7" in tools.run("annotate", "shapes.dll", *WORDS, "--source", "-p",
                                           "hidden").out


def test_mingw():
    compiler = "x86_64-w64-mingw32-gcc"
    tools.need(compiler)
    tools.call(compiler, "-g", "-O2", tools.TESTS / "programs" / "lines.c", "-o", "lines.exe")
    image = windows.read("lines.exe")
    pairs = [(theirs, ours) for theirs, ours in
             zip(windows.llvm_frames(image), windows.our_frames(image))
             if not theirs[0][1].endswith(":0")]
    assert sum("lines.c:" in theirs[0][1] for theirs, _ in pairs) > 30
    for theirs, (symbol, ours) in pairs:
        assert [place.rsplit("/")[-1] for _, place in ours] == [
            place.rsplit("/")[-1] for _, place in theirs]
    assert {symbol for theirs, (symbol, _) in pairs if theirs[-1][0] == "main"} == {"main"}


@pytest.mark.parametrize("victim", ["shapes.dll", "shapes.pdb"])
def test_damage(dll, victim):
    chance = random.Random(5)
    shutil.copy(dll.path.with_suffix(".pdb"), ".")
    whole = (dll.path.parent / victim).read_bytes()
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(40):
        data = bytearray(whole)
        for at in chance.sample(used, 12):
            data[at] = chance.choice([0, 0xFF, 0x80, chance.randrange(256)])
        tools.write(victim, bytes(data))
        tools.replay([*WORDS, "--no-cache"], "decode /src /symbols", "break twice", "break a.c:1",
                     status={0, 2, 3})
    tools.write(victim, whole[:len(whole) // 2])
    assert "cut short" in tools.run("list", *WORDS, status={0, 3}).err


def test_mistakes(dll):
    assert "--symbol-path" in tools.run("list", "run.pt", "--image", dll.path.with_suffix(".pdb"),
                                        status=3).err
    assert "--image" in tools.run("list", "shapes.dll", status=3).err
    arm = windows.build("arm", "arm64")
    assert "another processor" in tools.run("list", "run.pt", "--image", arm.path, status=3).err
