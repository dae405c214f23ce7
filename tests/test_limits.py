"""The limits of docs/limits.md. Past one, the refusal needs little memory and time; within them,
work grows no faster than the input."""

import ctypes
import functools
import random
import resource
import struct

import pytest
from support import dumps, gpu, pt, tools
from support.gpu import note
from support.perfdata import PerfData, record

MIB = 1 << 20
CAP_BYTES, CAP_SECONDS = 2048 * MIB, 20
THREAD, IMAGE, SPACE, MAPPING, ANCHOR = 2, 4, 5, 6, 7
NOTES, FLOW, IMAGE_BYTES = 2, 3, 4


@functools.cache
def is_sanitized():
    return b"__asan_init" in tools.TRACEWALK.read_bytes()


def capped(*words, **options):
    """ASan reserves terabytes of addresses, so under it only its own count of memory is capped."""
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS * (1 + 5 * is_sanitized()),) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (CAP_BYTES,) * 2)
        if not is_sanitized():
            resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES,) * 2)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", f"hard_rss_limit_mb={2 * CAP_BYTES // MIB}", prepend=":")
        return tools.run(*words, "--no-cache", "--jobs", 2, preexec_fn=cap, **options)


def refusal(*words):
    done = capped(*words, status=3)
    assert "which is the limit; " in done.err
    return done.err


@functools.cache
def zstd(data):
    """One frame, which states its size."""
    library, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(len(data) + 1000)
    return room[:library.ZSTD_compress(room, ctypes.c_size_t(len(room)), data,
                                       ctypes.c_size_t(len(data)), 1)]


def recording(*subjects):
    """A .tw file without a directory. A subject is a kind of chunk and the bytes of each."""
    out = [b"\x89TWK\r\n\x1a\n" + struct.pack("<Q", 1)]
    for kind, parts in subjects:
        offset = 0
        for part in parts:
            out.append(gpu.pack_chunk(kind, 0, offset, len(part), zstd(part)))
            offset += len(part)
    return tools.write("run.tw", b"".join(out))


def repeated(one, count):
    """In parts that fit a chunk."""
    most = MIB // len(one)
    return [one * most] * (count // most) + [one * (count % most)]


def one_thread(code=b"\x90\x0f\x05"):
    return [note(THREAD, [1, 1]), note(IMAGE, []), note(SPACE, []),
            note(MAPPING, [0, 0x1000, 0x1000 + len(code)], body=code), note(ANCHOR, [0, 0, 0, 1])]


@pytest.mark.parametrize("what, limit, one", [
    ("threads", 1 << 22, note(THREAD, [])), ("address spaces", 1 << 22, note(SPACE, [])),
    ("mappings", 1 << 23, note(MAPPING, [])), ("images", 1 << 20, note(IMAGE, [1]))],
    ids=lambda value: value if isinstance(value, str) else "")
def test_counts(what, limit, one):
    path = recording((NOTES, one_thread() + repeated(one, limit)))
    assert f"more than {limit} {what}" in refusal("info", path)


def test_many_threads_are_read():
    data = PerfData()
    data.map(1, 0x1000, 3, tools.write("code.bin", b"\x90\x0f\x05"))
    for tid in range(2, 20002):
        data.fork(1, 1, tid)
        data.offsets.clear()
        data.trace(pt.visit(0x1000), tid=tid)
    out = capped("info", "--json", tools.write("perf.data", data.as_file())).out
    assert out.count('"tid"') == 20000 and '"instructions":40000' in out.replace(" ", "")


@pytest.mark.parametrize("is_same", [True, False])
def test_one_address_is_mapped_again_and_again(is_same):
    """As a program does that generates code. Each mapping is run, in a view of its own."""
    count, visit = 200000, pt.visit(0x1000)
    notes = [note(THREAD, [1, 1]), note(IMAGE, [3], b"/code"), note(SPACE, [])]
    for number in range(count):
        notes += [note(MAPPING, [0, 0x1000, 0x1003], body=b"\x90\x0f\x05" * (not is_same)),
                  note(ANCHOR, [0, number * len(visit), 0, number + 1])]
    parts = [b"".join(notes[at:at + 20000]) for at in range(0, len(notes), 20000)]
    path = recording((NOTES, parts), (IMAGE_BYTES, [b"\x90\x0f\x05"]),
                     (FLOW, repeated(visit, count)))
    assert f'"instructions":{2 * count}' in capped("info", "--json", path).out.replace(" ", "")


def test_generations_of_forks():
    def chain(count):
        forks = b"".join(note(SPACE, [number + 1]) for number in range(count))
        return recording((NOTES, one_thread()[:4] + [forks, note(ANCHOR, [0, 0, count, 1])]),
                         (FLOW, [pt.visit(0x1000)]))

    assert capped("list", "--addresses", chain(16384)).out.split() == ["1000", "1001"]
    assert "more than 16384 generations" in refusal("info", chain(16385))


def recursion(calls, syncs):
    """A function that calls itself, with that many calls after each sync point."""
    image, labels = tools.assemble("top: jz out; call top; out: syscall")
    trace = (pt.sync(labels["top"]) + pt.tnt("NNNNNN") * (calls // 6)) * syncs
    return [tools.write("trace.pt", trace), "--image", image]


def test_a_deep_stack_is_read():
    words = recursion(6000, 500)
    tools.write("commands", "goto end\nposition\nreverse-finish\nposition\n")
    last, caller = (int(line[3:]) for line in capped(
        "replay", *words, "--batch", "-x", "commands").out.splitlines() if line[3:].isdigit())
    assert last > 5990000 and caller == last - 1


def test_calls_between_sync_points():
    assert "more than 8388608 calls" in refusal("info", *recursion(9000000, 1))


def test_a_run_through_zeros_becomes_a_gap():
    with open("zeros", "wb") as file:
        file.truncate(1024 * MIB)
    trace = tools.write("trace.pt", pt.sync(0x1000) + pt.tnt("T"))
    out = capped("list", "--addresses", "-1", trace, "--image", "zeros@0x1000")
    assert out.out.split() == [f"{0x1000 + 2 * (32767 * 200 - 1):x}"] and "gap" in out.err


def test_a_ring_of_missing_pages():
    memory = dumps.Memory(random.Random(1))
    table = memory.take()
    memory.write(table, struct.pack("<512Q", *(number << 27 | 15 << 6 for number in range(511)),
                                    table | dumps.END))
    assert "more than 16384 MiB" in refusal(
        "info", tools.write("dump", dumps.windows_bitmap(memory)), "--offline", "--topa",
        "--output-base", hex(table), "--output-mask", "0x7f")


def test_a_long_line_of_callgrind():
    def profile(size):
        return tools.write("counts", f"events: Ir\npositions: instr\nfn={'f' * size}\n0x10 7\n")

    assert "fff" in capped("profile", profile(MIB)).out
    assert "line 3 is longer than 16 MiB" in refusal("profile", profile(16 * MIB))


def test_a_long_line_of_tarmac_is_passed_over():
    step = "1 clk IT (1) 00001000 d503201f O EL3h_s : NOP\n"
    path = tools.write("run.tarmac", step + "x" * 64 * MIB + "\n" + step.replace("1000", "1004"))
    assert capped("list", "--addresses", path).out.split() == ["1000", "1004"]


def test_events_of_a_profile():
    def field(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    def profile(count):
        return tools.write("run.pprof", b"".join(
            field(6, b"e%d" % number) + field(1, bytes([8, number & 127 | 128, number >> 7]))
            for number in range(count)))

    capped("profile", profile(4096))
    assert "more than 4096 events" in refusal("profile", profile(16000))


def test_files_of_a_snapshot():
    tools.write("trace.ini", "")
    tools.write("cpu.ini", "[device]\nname=cpu\n")
    head = "[trace]\nmetadata=trace.ini\n[device_list]\n"
    assert "more than 4096 devices" in refusal(
        "info", tools.write("snapshot.ini", head + "a=cpu.ini\n" * 4097))
    tools.write("trace.ini", "a=b\n" * MIB)
    assert "trace.ini: more than 1048576 bytes" in refusal("info", "snapshot.ini")


@gpu.needs_driver
def test_the_code_of_a_kernel():
    gpu.write_capture("run.tw", [(kind, numbers, text, body * (1 + MIB) if kind == 12 else body)
                                 for kind, numbers, text, body in gpu.assembled("nop", b"")])
    assert "bytes of code in a kernel" in refusal("info", "run.tw")


def frame_of_one_byte(byte, size, is_stated):
    """Blocks that each repeat the byte 128 Ki times, as RFC 8878 has them."""
    head = b"\xc0\x38" + pt.little(size, 8) if is_stated else b"\x00\x38"
    return (b"\x28\xb5\x2f\xfd" + head + (pt.little(1 << 20 | 2, 3) + byte) * (size >> 17) +
            pt.little(1, 3))


@pytest.mark.parametrize("is_stated", [True, False])
def test_a_compressed_file(is_stated, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path = tools.write("run.zst", frame_of_one_byte(b"\0", 4096 * MIB, is_stated))
    assert "zstd -d" in refusal("info", path)


def test_compressed_records_of_perf():
    data, packed = PerfData(), frame_of_one_byte(b"\xf0", 4096 * MIB, False)
    data.records += [(False, record(81, packed[at:at + 60000]))
                     for at in range(0, len(packed), 60000)]
    assert "without -z" in refusal("info", tools.write("perf.data", data.as_file()))


@pytest.mark.parametrize("kind", [NOTES, IMAGE_BYTES])
def test_compressed_chunks(kind):
    assert "more than 1 GiB" in refusal("info", recording((kind, [bytes(4 * MIB)] * 1000)))


def test_compressed_flow_without_sync_points():
    path = recording((NOTES, one_thread()), (FLOW, [pt.visit(0x1000)] + [bytes(4 * MIB)] * 750))
    assert "more than 256 MiB of compressed trace" in refusal("info", path)
