"""Captures with random damage that their checksums do not show. Each must run, be refused, or stop
with a message. Under the sanitizers this also shows that none touches the host's memory.
"""

import os
import random
import struct

import pytest
from support import gpu, tools

pytestmark = [gpu.needs_driver, pytest.mark.parametrize("device", gpu.DEVICES)]
ROUNDS = int(os.environ.get("TW_GPU_ROUNDS", 60))
# The numbers that Gen9 has for its units, and the names of the later ones.
UNITS = {"skl": ["2", "3", "9", "A", "C"], "tgllp": ["smpl", "gtwy", "dcro", "dc0", "dc1"],
         "acm-g10": ["smpl", "dc0", "dc1", "ugm", "ugm", "ugm", "slm", "tgm"]}
ONLY = {"tgllp": "", "skl": "x = as_uint2(sqrt((double)x) / as_long((uint2)(x, id))).y;",
        "acm-g10": "x = intel_sub_group_i8_u8_matrix_mad_k32((int2)x, vload8(id % 8, in), 1).y;"}


def survives(notes):
    """Gives the status of its replay."""
    gpu.write_capture("bad.tw", notes)
    done = gpu.replay("--max-instructions", 20000, "-t", "mem", "--list", "-t", "toggle", "bad.tw",
                      status={0, 1, 3})
    assert done.returncode != 3 or "tracewalk: bad.tw" in done.err
    indexed = tools.call(gpu.PARTS, "bad.tw", status={0, 3})
    assert not any(word in done.err + indexed.err for word in ("Sanitizer", "runtime error"))
    return done.returncode


def flip(chance, data, places):
    data = bytearray(data)
    for place in chance.choices(places, k=chance.choice([1, 1, 2, 8])):
        data[place] ^= 1 << chance.randrange(8)
    return bytes(data)


def damage(chance, notes):
    """Bits of the code, of the launch's numbers, or of the words of memory that are in use."""
    kinds = chance.choice([[12], [12], [13], [10, 11, 27, 28]])
    index = chance.choice([index for index, note in enumerate(notes) if note[0] in kinds])
    kind, numbers, text, body = notes[index]
    if body:
        used = [at for at in range(len(body)) if any(body[at & ~3:][:4])]
        body = flip(chance, body, used or [0])
    else:
        numbers = [*numbers, *[0] * (8 - len(numbers))]
        numbers[chance.randrange(8)] ^= 1 << chance.randrange(chance.choice([4, 12, 64]))
    return [*notes[:index], (kind, numbers, text, body), *notes[index + 1:]]


def damage_launches(launches):
    statuses = {survives(damage(random.Random(seed), launches[seed % len(launches)]))
                for seed in range(ROUNDS)}
    assert statuses >= {1, 3}


def test_damaged_kernels(device):
    gpu.run_body(f"""local uint near[GROUP]; volatile uint own[9]; uint x = in[id];
        own[x % 9] = near[id] = x; barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = x % 3; i--;) x += atomic_add(near + x % 8, own[i]) + vload4(i, in).z;
        {ONLY[device]} out[id] = x;""", "--device", device, "-o", "run.tw", width=8, items=16,
                 group=16)
    damage_launches([list(gpu.notes("run.tw"))])


def test_damaged_images(device):
    gpu.gpu("--device", device, "-o", "run.tw", "--kernel", "*_3d", "--kernel", "green*",
            "--kernel", "blocks", *gpu.python("images.py", "kinds", "samplers", "extensions"))
    launches, by_name = [[]], {}
    for note in gpu.notes("run.tw"):
        launches[-1].append(note)
        if note[0] == 12:
            by_name[note[2]] = launches[-1]
        launches += [[]] * (note[0] == 14)
    assert len(by_name) == 5
    damage_launches(list(by_name.values()))


def random_page(chance):
    """Small addresses, a binding table at 0x400, and surfaces of any shape from 0x800."""
    words = [chance.getrandbits(chance.choice([0, 0, 4, 8, 11, 12])) for _ in range(1024)]
    words[256:260] = range(0x800, 0x900, 0x40)
    for state in range(512, 576, 16):
        words[state] = (chance.choice([0, 1, 2, 4, 4, 6]) << 29 | chance.getrandbits(1) << 28 |
                        chance.choice([0, 0x84, 0xc7, 0x143]) << 18 | chance.getrandbits(2) << 12)
        words[state + 5] = words[state + 9] = 0
        words[state + 7] = chance.getrandbits(32)
    return struct.pack("1024I", *words)


def test_random_messages(device):
    statuses = set()
    for chance in map(random.Random, range(ROUNDS)):
        unit, lanes = chance.choice(UNITS[device]), chance.choice([1, 8, 16, 32])
        reply, first, second = (f"r{chance.choice([1, 1, 2, 5, 112, 127])}" for _ in range(3))
        descriptor = chance.getrandbits(chance.choice([29, 32])) | chance.getrandbits(1) << 28
        if unit not in ("ugm", "slm", "tgm"):
            descriptor = descriptor & ~255 | chance.choice([0, 1, 2, 3, 251, 254, 255])
        elif chance.random() < 0.9:
            # An operation, a size of address and one of data that Arc has.
            descriptor = descriptor & ~0xe3f | 0x100 | chance.choice([2, 3, 4, 5]) << 9 | (
                chance.choice([0, 2, 4, 6, chance.randrange(8, 27)]))
        size = chance.randrange(16 if device == "skl" else 32)
        send = {"skl": f"sends ({lanes}|M0) {reply}:ud {first} {second} "
                       f"{size << 6 | int(unit, 36) % 16:#x}",
                "tgllp": f"send.{unit} ({lanes}|M0) {reply} {first} {second} {size << 6:#x}",
                "acm-g10": f"send.{unit} ({lanes}|M0) {reply} {first} {second}:{size} 0x0"}[device]
        notes = gpu.assembled(f"(W) mov (1|M0) a0.0<1>:ud {descriptor:#x}:ud\n(W) {send} a0.0",
                              random_page(chance), device)
        statuses.add(survives([*notes[:3], (11, [0, 0, 0, 0x400], b"", b""), *notes[3:]]))
    assert statuses == {1, 3}


def test_code_that_is_cut_short(device):
    whole = gpu.assembled("nop", b"", device)
    for size in 1, 7, 8, 12, 17:
        assert survives([(kind, numbers, text, body[:size] if kind == 12 else body)
                         for kind, numbers, text, body in whole]) == 3
