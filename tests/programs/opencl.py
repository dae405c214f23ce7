"""As much of OpenCL as the programs beside it need, on the first device."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

LIBRARY = ctypes.CDLL("libOpenCL.so.1")
READ_WRITE, WRITE_ONLY, READ_ONLY, COPY_HOST = 1, 2, 4, 32
TYPES = {"2d": 0x10F1, "3d": 0x10F2, "2d_array": 0x10F3, "1d": 0x10F4, "1d_array": 0x10F5,
         "1d_buffer": 0x10F6}


def call(name, *arguments):
    status = getattr(LIBRARY, f"cl{name}")(*arguments)
    assert not status, f"cl{name} gave {status}"


def create(name, *arguments):
    function, status = getattr(LIBRARY, f"clCreate{name}"), c_int()
    function.restype = c_void_p
    handle = function(*arguments, byref(status))
    assert not status.value, f"clCreate{name} gave {status.value}"
    return c_void_p(handle)


def sizes(values, filler):
    return (c_size_t * 3)(*[*values, filler, filler][:3])


class Device:
    def __init__(self, source, options=""):
        platform, self.id = c_void_p(), c_void_p()
        call("GetPlatformIDs", 1, byref(platform), None)
        call("GetDeviceIDs", platform, c_uint64(0xFFFFFFFF), 1, byref(self.id), None)
        self.context = create("Context", None, 1, byref(self.id), None, None)
        self.queue = create("CommandQueue", self.context, self.id, c_uint64(0))
        self.program = create("ProgramWithSource", self.context, 1,
                              byref(ctypes.c_char_p(source.encode())), None)
        if LIBRARY.clBuildProgram(self.program, 1, byref(self.id), options.encode(), None, None):
            log = ctypes.create_string_buffer(1 << 16)
            call("GetProgramBuildInfo", self.program, self.id, 0x1183, c_size_t(len(log)), log,
                 None)
            raise AssertionError(log.value.decode())

    def enqueue(self, name, *arguments):
        call(f"Enqueue{name}", self.queue, *arguments, 0, None, None)

    def formats(self, flags):
        found, count = (c_uint * 512)(), c_uint()
        call("GetSupportedImageFormats", self.context, c_uint64(flags), TYPES["2d"], 256, found,
             byref(count))
        return sorted(set(zip(found[:2 * count.value:2], found[1:2 * count.value:2])))

    def buffer(self, data):
        return create("Buffer", self.context, c_uint64(COPY_HOST), c_size_t(len(data)), data)

    def image(self, flags, kind, form, shape, data):
        """`shape` ends with the count of layers, if it is an array."""
        layers = shape[-1] if "array" in kind else 0
        buffer = self.buffer(data).value if "buffer" in kind else 0
        description = (c_size_t * 9)(TYPES[kind], *sizes(shape[:-1] if layers else shape, 0),
                                     layers, 0, 0, 0, buffer)
        return create("Image", self.context, c_uint64(flags | (0 if buffer else COPY_HOST)),
                      (c_uint * 2)(*form), description, None if buffer else data)

    def sampler(self, is_normalised, addressing, is_linear):
        return create("Sampler", self.context, is_normalised, addressing, 0x1140 + is_linear)

    def run(self, name, items, *arguments):
        kernel = create("Kernel", self.program, name.encode())
        for index, argument in enumerate(arguments):
            call("SetKernelArg", kernel, index, c_size_t(8), byref(argument))
        self.enqueue("NDRangeKernel", kernel, 1, None, sizes([items], 1), sizes([1 + 31 * (
            items % 32 == 0)], 1))

    def read(self, buffer, size):
        data = ctypes.create_string_buffer(size)
        self.enqueue("ReadBuffer", buffer, 1, c_size_t(0), c_size_t(size), data)
        return data.raw

    def read_image(self, image, shape, size):
        data = ctypes.create_string_buffer(size)
        self.enqueue("ReadImage", image, 1, sizes([0], 0), sizes(shape, 1), c_size_t(0),
                     c_size_t(0), data)
        return data.raw
