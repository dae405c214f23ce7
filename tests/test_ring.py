"""Ring buffers in memory, for /offline."""

import pytest
from support import dumps, pt, tools

END, STOP = dumps.END, 0x10


def survivors(run, size):
    """What libipt decodes from the bytes that a ring of that size keeps."""
    kept = tools.write("kept.pt", run.trace[-size:])
    expected = tools.libipt("addresses", "raw", run.code, run.BASE, kept)
    assert len(expected) > 1000 and expected == run.history[-len(expected):]
    return expected


def table(*entries):
    return b"".join(pt.little(entry, 8) for entry in entries)


def memory(pieces):
    image = bytearray(0x20000)
    for address, data in pieces.items():
        image[address:address + len(data)] = data
    return tools.write("memory.bin", bytes(image))


@pytest.mark.parametrize("count", [3000, 40000])
@pytest.mark.parametrize("own_bytes", [False, True])
def test_single_range(sample, count, own_bytes):
    run = sample(count=count, period=300)
    ring, position = dumps.ring_of(run.trace, 4096)
    assert (len(run.trace) > 4096) == (count > 3000)
    path = tools.write("ring.bin", bytes(ring)) if own_bytes else memory({0x3000: ring})
    mask = f"{position:08x}`00000f80"
    assert tools.history(path, *run.image, "/OFFLINE", "/output_base", "3000", "/output_mask",
                         mask) == survivors(run, 4096)


@pytest.mark.parametrize("count", [3000, 50000, 90000, 130000])
def test_two_tables_in_a_circle(sample, count):
    run = sample(count=count, period=300)
    ring, position = dumps.ring_of(run.trace, 0x4000)
    path = memory({0x1000: table(0x9000, 0x4000 | 1 << 6, 0x2000 | END),
                   0x2000: table(0x7000, 0x1000 | END),
                   0x9000: ring[:0x1000], 0x4000: ring[0x1000:0x3000], 0x7000: ring[0x3000:]})
    base, index, start = [place for place in ((0x1000, 0, 0), (0x1000, 1, 0x1000),
                                              (0x2000, 0, 0x3000)) if place[2] <= position][-1]
    assert tools.history(path, *run.image, "--offline", "--topa", "--output-base", base,
                         "--output-mask", (position - start) << 32 | index << 7 | 0x7F
                         ) == survivors(run, 0x4000)


def test_table_that_stops(sample):
    run = sample(count=20000, period=300)
    assert 0x1000 < len(run.trace) < 0x2000
    path = memory({0x1000: table(0x5000, 0x3000 | STOP), 0x5000: run.trace[:0x1000],
                   0x3000: run.trace[0x1000:]})
    mask = len(run.trace) - 0x1000 << 32 | 1 << 7
    assert tools.history(path, *run.image, "/offline", "/topa", "/output_base", "0n4096",
                         "/output_mask", hex(mask)) == run.history


@pytest.mark.parametrize("tables, options, status, cause", [
    ({0x1000: table(0x1000 | END)}, "/topa /output_mask 0", 3, "loop"),
    ({0x1000: table(0x5000, 0x2000 | END), 0x2000: table(0x6000, 0x2000 | END)},
     "/topa /output_mask 0", 3, "loop"),
    ({0x1000: table(0x500000, 0x1000 | END)}, "/topa /output_mask 0", 3, "past the end"),
    ({}, "/topa /output_mask 0", 3, "no end"),
    ({}, "/output_mask fffff", 3, "past the end"),
    ({}, "/output_mask fff", 3, "no Intel PT sync point"),
    ({}, "/output_mask 2000`00000fff", 2, "outside its buffer"),
    ({}, "/output_mask 2ff", 2, "power of two"),
    ({}, "", 2, "--output-mask"),
])
def test_impossible_rings(tables, options, status, cause):
    words = [memory(tables), "/offline", "/output_base", "1000", *options.split()]
    assert cause in tools.run("decode", *words, status=status).err
