"""checked.py PART OPTIONS [SOURCE KERNEL...]: launches for test_gpu_checkers.py."""

import pathlib
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

import opencl

SOURCE = """
kernel void copy(global uchar *to, global const uchar *from) {
    to[get_global_id(0)] = from[get_global_id(0)];
}

kernel void locals(global int *out, local short *first, local int *second) {
    local int own[10];
    int id = get_local_id(0);
    own[id] = first[id] = second[id] = id;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = own[id ^ 1] + first[id ^ 1] + second[id ^ 1];
}

kernel void marked(global int *out) {
    if (get_global_id(0) == 108 && get_global_id(1) == 26 && get_global_id(2) == 4)
        out[get_global_id(0)] = 1;
}

// A step is a kind and an index, for each round and work-item.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void scripted(global uint *words, global uint *sums, global const ushort2 *steps) {
    uint id = get_global_id(0), sum = 0;
    for (int round = 0; round < 3; round++) {
        ushort2 step = steps[round * get_global_size(0) + id];
        if (step.x == 1)
            sum += words[step.y / 4];
        if (step.x == 2)
            words[step.y / 4] = 0x01010101 * (id + 1);
        if (step.x == 3)
            atomic_and(&words[step.y / 4], 0xffffffff - id / 1000);
        if (step.x == 4)
            sum += ((global uchar *)words)[step.y];
        if (step.x == 5)
            ((global uchar *)words)[step.y] = id + 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    sums[id] = sum;
}
"""


def launch(device, name, items, group, *arguments, offset=(0,)):
    """A number is the size of a local argument, and a list holds a pointer."""
    kernel = opencl.create("Kernel", device.program, name.encode())
    for index, argument in enumerate(arguments):
        if isinstance(argument, list):
            opencl.call("SetKernelArgSVMPointer", kernel, index, c_void_p(*argument))
        elif isinstance(argument, int):
            opencl.call("SetKernelArg", kernel, index, c_size_t(argument), None)
        else:
            opencl.call("SetKernelArg", kernel, index, c_size_t(8), byref(argument))
    device.enqueue("NDRangeKernel", kernel, 3, opencl.sizes(offset, 0), opencl.sizes(items, 1),
                   opencl.sizes(group, 1))
    opencl.call("Finish", device.queue)


def arguments(device):
    whole = device.buffer(bytes(1024))
    part = opencl.create("SubBuffer", whole, c_uint64(0), 0x1220, (c_size_t * 2)(256, 13))
    opencl.LIBRARY.clSVMAlloc.restype = c_void_p
    shared = opencl.LIBRARY.clSVMAlloc(device.context, c_uint64(1), c_size_t(77), 0)
    for target in (device.buffer(bytes(13)), part, [shared + 64]):
        for items in (13, 14):
            launch(device, "copy", [items], [items], target, device.buffer(bytes(14)))
    for sizes in ((20, 40), (18, 40), (20, 36)):
        launch(device, "locals", [10], [10], whole, *sizes)
    launch(device, "marked", [9, 7, 2], [4, 3, 2], device.buffer(bytes(40)), offset=(100, 20, 3))


def scripts(device):
    sums = device.buffer(bytes(256))
    for path in sorted(pathlib.Path().glob("*.steps")):
        launch(device, "scripted", [64], [32], device.buffer(bytes(64)), sums,
               device.buffer(path.read_bytes()))


def kernels(device, *names):
    """As run_kernel.c does, but the program is compiled only once."""
    data = pathlib.Path("input").read_bytes()
    for name in names:
        launch(device, name, [len(data) // 4], [64], device.buffer(bytes(len(data))),
               device.buffer(data))


part, options, *words = sys.argv[1:]
globals()[part](opencl.Device(pathlib.Path(words[0]).read_text() if words else SOURCE, options),
                *words[1:])
