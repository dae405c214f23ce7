// The simulator's end of TBX, the protocol by which Intel's driver reaches a GPU over TCP.
#ifndef TW_GPU_TBX_H
#define TW_GPU_TBX_H

#include "base/buffer.h"
#include "gpu/device.h"

// Carries out the whole messages at the start of `input` and removes them. Adds any answers.
struct tw_error *tw_tbx_serve(struct tw_gpu_device *device, struct tw_buffer *input,
			      struct tw_buffer *answers);

#endif
