"""gemm.py PRECISION WAY

Prints as JSON A, the transpose of B, C, and 2AB + 3C as CLBlast computes it on the first OpenCL
device: for S or D, and with its `direct` kernel or its `indirect` ones. The elements are small
whole numbers, so nothing is rounded.
"""

import ctypes
import json
import random
import struct
import sys
from ctypes import byref, c_size_t

import opencl

M, N, K = 70, 45, 33
ROW_MAJOR, AS_IT_IS, TRANSPOSED = 101, 111, 112
precision, way = sys.argv[1:]
code, real = {"S": ("f", ctypes.c_float), "D": ("d", ctypes.c_double)}[precision]

library, device = ctypes.CDLL("libclblast.so.1"), opencl.Device("kernel void unused() {}")
assert not library.CLBlastOverrideParameters(
    device.id, b"GemmRoutine", 8 * ctypes.sizeof(real), c_size_t(1),
    byref(ctypes.c_char_p(b"XGEMM_MIN_INDIRECT_SIZE")),
    byref(c_size_t({"direct": 1000, "indirect": 1}[way])))
chance = random.Random(1)
given = [[chance.choices(range(-99, 100), k=columns) for _ in range(rows)]
         for rows, columns in [(M, K), (N, K), (M, N)]]
a, b, c = ([device.buffer(b"".join(struct.pack(f"{len(row)}{code}", *row) for row in rows)),
            c_size_t(0), c_size_t(len(rows[0]))] for rows in given)
assert not getattr(library, f"CLBlast{precision}gemm")(
    ROW_MAJOR, AS_IT_IS, TRANSPOSED, *map(c_size_t, (M, N, K)), real(2), *a, *b, real(3), *c,
    byref(device.queue), None)
result = struct.iter_unpack(f"{N}{code}", device.read(c[0], M * N * ctypes.sizeof(real)))
print(json.dumps([*given, list(result)]))
