"""images.py PART...

Uses images on the first OpenCL device, and checks what comes of it against chapter 8 of the
OpenCL 1.2 specification. Prints how many cases each part had.
"""

import itertools
import math
import pathlib
import random
import struct
import sys
from ctypes import c_size_t

import opencl
from opencl import READ_ONLY, READ_WRITE, WRITE_ONLY, sizes

# The colours that each stored channel gives.
R, RG, RGBA, SRGBA, SBGRA = 0x10B0, 0x10B2, 0x10B5, 0x10C1, 0x10C2
ORDERS = {R: ["r"], 0x10B1: ["a"], RG: "rg", RGBA: "rgba", 0x10B6: "bgra", 0x10B8: ["rgba"],
          0x10B9: ["rgb"], 0x10BD: ["r"], SRGBA: "rgba", SBGRA: "bgra"}
# The code that `struct` has for a channel, the suffix of read_image, and the value that means 1.
UNORM8, UINT8, UINT16, UINT32, FLOAT = 0x10D2, 0x10DA, 0x10DB, 0x10DC, 0x10DE
CHANNELS = {0x10D0: ("b", "f", 127), 0x10D1: ("h", "f", 32767), UNORM8: ("B", "f", 255),
            0x10D3: ("H", "f", 65535), 0x10D7: ("b", "i", 0), 0x10D8: ("h", "i", 0),
            0x10D9: ("i", "i", 0), UINT8: ("B", "ui", 0), UINT16: ("H", "ui", 0),
            UINT32: ("I", "ui", 0), 0x10DD: ("e", "f", 0), FLOAT: ("f", "f", 0)}
CODES = {"f": "f", "i": "i", "ui": "I"}
NONE, EDGE, CLAMP, REPEAT, MIRROR = range(0x1130, 0x1135)
# Those of more dimensions cross tiles both ways.
SHAPES = {"1d": [41], "1d_buffer": [300], "1d_array": [41, 3], "2d": [41, 35],
          "2d_array": [11, 35, 3], "3d": [11, 35, 3]}

chance = random.Random(1)
device = opencl.Device(pathlib.Path(__file__).with_suffix(".cl").read_text(), "-cl-std=CL1.2")


def pack(code, rows):
    values = [value for row in rows for value in row]
    return struct.pack(f"{len(values)}{code}", *values)


def places(shape, origin=(0, 0, 0)):
    return [place[::-1] for place in itertools.product(
        *[range(start, start + size) for start, size in zip(origin, shape)][::-1])]


def coordinates(code, points):
    return device.buffer(pack(code, [[*point, 0, 0, 0][:4] for point in points]))


class Image:
    """One on the device with random texels, and what it should hold."""

    def __init__(self, flags, kind, form, shape=None):
        self.kind, self.form, self.shape = kind, form, shape or SHAPES[kind]
        self.order = ORDERS[form[0]]
        self.code, self.suffix, self.one = CHANNELS[form[1]]
        self.texels = {place: self.random_texel() for place in places(self.shape)}
        self.handle = device.image(flags, kind, form, self.shape, self.packed())

    def random_texel(self):
        if self.code in "ef":
            return [chance.randrange(-2000, 2000) / 64 for _ in self.order]
        layout = f"{len(self.order)}{self.code}"
        return list(struct.unpack(layout, chance.randbytes(struct.calcsize(layout))))

    def packed(self):
        return pack(self.code, self.texels.values())

    def colours(self, place):
        """Outside the image, those of the border."""
        found = {"r": 0, "g": 0, "b": 0, "a": 1}
        for names, value in zip(self.order, self.texels.get(place, [0] * 4)):
            value = max(value / self.one, -1) if self.one else value
            if self.form[0] in (SRGBA, SBGRA) and names != "a":
                value = value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
            found.update(dict.fromkeys(names, value))
        return list(found.values())

    def store(self, place, colours):
        values = [colours["rgba".index(names)] for names in self.order]
        if self.one:
            values = [round(min(max(value, -self.code.islower()), 1) * self.one)
                      for value in values]
        elif self.suffix != "f":
            count = 256 ** struct.calcsize(self.code)
            least = -count // 2 if self.suffix == "i" else 0
            values = [min(max(value, least), least + count - 1) for value in values]
        self.texels[place] = values

    def check(self):
        expected = self.packed()
        assert device.read_image(self.handle, self.shape, len(expected)) == expected, vars(self)

    def check_reads(self, kernel, arguments, expected, slack=1e-6):
        out = device.buffer(bytes(16 * len(expected)))
        device.run(kernel, len(expected), self.handle, *arguments, out)
        found = struct.iter_unpack(f"4{CODES[self.suffix]}", device.read(out, 16 * len(expected)))
        for item, (ours, wanted) in enumerate(zip(found, expected, strict=True)):
            assert all(abs(a - b) <= slack for a, b in zip(ours, wanted)), (
                kernel, [hex(number) for number in self.form], item, ours, wanted)

    def check_writes(self):
        chosen = chance.sample(list(self.texels), 32)
        colours = [[chance.randrange(-300, 300) / 256 if self.suffix == "f" else
                    chance.getrandbits(32) - (self.suffix == "i") * 2 ** 31 >> chance.randrange(32)
                    for _ in range(4)] for _ in chosen]
        device.run(f"write_{self.suffix}_{self.kind}", len(chosen), self.handle,
                   coordinates("i", chosen), device.buffer(pack(CODES[self.suffix], colours)))
        for place, colour in zip(chosen, colours):
            self.store(place, colour)
        self.check()

    def sample(self, point, is_normalised, addressing, is_linear):
        axes = [neighbours(*pair, is_normalised, addressing, is_linear)
                for pair in zip(point, self.shape)]
        if "array" in self.kind:
            axes[-1] = [(min(max(round(point[-1]), 0), self.shape[-1] - 1), 1)]
        corners = [(self.colours(tuple(index for index, _ in corner)),
                    math.prod(weight for _, weight in corner))
                   for corner in itertools.product(*axes)]
        return [sum(colours[i] * weight for colours, weight in corners) for i in range(4)]


def neighbours(value, size, is_normalised, addressing, is_linear):
    """The texels along one axis, with their weights."""
    if addressing == REPEAT:
        value %= 1
    elif addressing == MIRROR:
        value = abs(value - 2 * round(value / 2))
    first, part = divmod(value * (size if is_normalised else 1) - is_linear / 2, 1)
    return [(index % size if addressing == REPEAT else index if addressing in (NONE, CLAMP)
             else min(max(index, 0), size - 1), weight)
            for index, weight in ([(first, 1 - part), (first + 1, part)] if is_linear
                                  else [(first, 1)])]


def known(flags):
    return [form for form in device.formats(flags) if form[0] in ORDERS and form[1] in CHANNELS]


def reading_formats():
    points = places([8, 4], [-1, -1])
    arguments = [device.sampler(0, CLAMP, 0), coordinates("i", points)]
    for form in known(READ_ONLY):
        image = Image(READ_ONLY, "2d", form, [6, 2])
        yield image.check_reads(f"read_{image.suffix}", arguments, [*map(image.colours, points)])


def writing_formats():
    for form in known(WRITE_ONLY):
        yield Image(WRITE_ONLY, "2d", form, [7, 5]).check_writes()


def kinds():
    for kind in SHAPES:
        image = Image(READ_WRITE, kind, (RGBA, FLOAT))
        image.check_writes()
        points = chance.sample(list(image.texels), 32)
        yield image.check_reads(f"load_f_{kind}", [coordinates("i", points)],
                                [*map(image.colours, points)])


def sample_kinds(*chosen):
    for kind in chosen:
        image = Image(READ_ONLY, kind, (RGBA, UNORM8))
        for way in itertools.product([0, 1], [NONE, EDGE, CLAMP, REPEAT, MIRROR], [0, 1]):
            if way[1] >= REPEAT and not way[0]:
                continue
            # With no addressing, coordinates must be inside.
            span = (48, 80) if way[1] == NONE else (-200, 300) if way[1] >= REPEAT else (-30, 160)
            points = [[chance.randrange(*span) / 128 * (1 if way[0] else size)
                       for size in image.shape] for _ in range(32)]
            for point in points if "array" in kind else []:
                point[-1] = chance.randrange(-4, 16) / 4
            yield image.check_reads(f"sample_{kind}",
                                    [device.sampler(*way), coordinates("f", points)],
                                    [image.sample(point, *way) for point in points], 1e-5)


def samplers():
    yield from sample_kinds("1d", "2d", "3d")
    image = Image(READ_ONLY, "2d", (RGBA, UNORM8))
    points = [[chance.randrange(-200, 300) / 128 for _ in "xy"] for _ in range(32)]
    yield image.check_reads("green_and_alpha", [coordinates("f", points)], [
        image.sample(point, 1, MIRROR, 1)[1::2] + image.shape for point in points], 1e-5)


def array_samplers():
    yield from sample_kinds("1d_array", "2d_array")


def tiles():
    """Images that cross the largest tiles every way, and must not reach into each other."""
    forms = [(R, UINT8), (R, UINT16), (R, UINT32), (RGBA, UINT16), (RGBA, UINT32)]
    for order, form in enumerate(forms):
        for kind, shape in [("2d", [260, 260 >> order // 2]), ("2d_array", [9, 260, 3]),
                            ("3d", [66 >> order // 2, 34, 34])]:
            contents = [chance.randbytes(math.prod(shape) << order) for _ in range(2)]
            handles = [device.image(READ_WRITE, kind, form, shape, data) for data in contents]
            for handle, data in zip(handles, contents):
                assert device.read_image(handle, shape, len(data)) == data, (kind, order)
            yield


def transfers():
    """The driver has a kernel for each of these, and for each size of texel."""
    forms = [(R, UINT8), (R, UINT16), (RGBA, UINT8), (RGBA, UINT16), (RGBA, UINT32), (R, UINT32)]
    for kind, form in zip(SHAPES, forms, strict=True):
        one, other = (Image(READ_WRITE, kind, form) for _ in range(2))
        shape = [size // 2 + 1 for size in one.shape]
        near, far = [0] * len(shape), [size - part for size, part in zip(one.shape, shape)]
        region, near_places, far_places = sizes(shape, 1), places(shape), places(shape, far)
        fresh = [one.random_texel() for _ in far_places]
        data = pack(one.code, fresh)
        device.enqueue("WriteImage", one.handle, 1, sizes(far, 0), region, c_size_t(0),
                       c_size_t(0), data)
        one.texels.update(zip(far_places, fresh))
        device.enqueue("CopyImage", one.handle, other.handle, sizes(far, 0), sizes(near, 0), region)
        other.texels.update(zip(near_places, fresh))
        other.check()
        buffer = device.buffer(bytes(len(data)))
        device.enqueue("CopyImageToBuffer", one.handle, buffer, sizes(far, 0), region, c_size_t(0))
        assert device.read(buffer, len(data)) == data
        device.enqueue("CopyBufferToImage", buffer, other.handle, c_size_t(0), sizes(far, 0),
                       region)
        other.texels.update(zip(far_places, fresh))
        other.check()
        device.enqueue("FillImage", one.handle, pack("I", [[1, 2, 3, 4]]), sizes(near, 0), region)
        for place in near_places:
            one.store(place, [1, 2, 3, 4])
        yield one.check()


def extensions():
    """Intel's: colours as halves, and blocks that a sub-group moves."""
    image = Image(READ_ONLY, "2d", (RGBA, FLOAT))
    points = chance.sample(list(image.texels), 32)
    yield image.check_reads("halves", [coordinates("i", points)], [*map(image.colours, points)])
    source, target = (Image(flags, "2d", (R, UINT32), [16, 4]) for flags in (READ_ONLY, WRITE_ONLY))
    device.run("blocks", 32, source.handle, target.handle)
    target.texels = {(x, y): source.texels[x, y ^ 1] for x, y in source.texels}
    yield target.check()


for part in sys.argv[1:]:
    print(part, len(list(globals()[part]())), flush=True)
