// The one message that tracewalk adds to TBX. Its OpenCL layer sends it before each launch.
#ifndef TW_GPU_NAME_MESSAGE_H
#define TW_GPU_NAME_MESSAGE_H

// It is laid out as a memory write whose data is a kernel's name, a zero and the kernel's code. An
// empty name takes back the latest launch of that code. The answer has no body.
#define TW_TBX_KERNEL_NAME 0x7477

#endif
