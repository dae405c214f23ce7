"""arguments.py BYTES

Launches a kernel that has two local arguments and that many bytes of local variables, with a global
offset and groups that do not divide the work. Prints as JSON what each work-item says of itself.
"""

import json
import struct
import sys
from ctypes import byref, c_size_t

import opencl
from opencl import sizes

SOURCE = """
kernel void arguments(global uint4 *out, local volatile short *near, local volatile uint4 *far) {
#if BYTES
    local volatile char own[BYTES];
    own[get_local_id(0) % BYTES] = 1;
#endif
    near[0] = 0x2222;
    far[0].x = 0x33333333;
    out[get_global_linear_id()] = (uint4)(get_global_id(0), get_global_id(1), get_sub_group_id(),
                                          get_sub_group_local_id());
}"""
OFFSET, ITEMS, GROUP = [100, 7], [19, 7], [8, 4]

device = opencl.Device(SOURCE, f"-cl-std=CL2.0 -DBYTES={sys.argv[1]}")
size = 16 * ITEMS[0] * ITEMS[1]
kernel, out = opencl.create("Kernel", device.program, b"arguments"), device.buffer(bytes(size))
for index, (argument_size, value) in enumerate([(8, byref(out)), (6, None), (48, None)]):
    opencl.call("SetKernelArg", kernel, index, c_size_t(argument_size), value)
device.enqueue("NDRangeKernel", kernel, 2, sizes(OFFSET, 0), sizes(ITEMS, 1), sizes(GROUP, 1))
print(json.dumps(list(struct.iter_unpack("4I", device.read(out, size)))))
