// Single instructions of Intel's GPUs, as a trace's views need them. gen.h has whole kernels.
#ifndef TW_ISA_GPU_H
#define TW_ISA_GPU_H

#include "isa/isa.h"

// `platform` is the disassembler's number for an instruction set.
enum tw_mode tw_gpu_mode_of(uint32_t platform);

// A branch is conditional if the thread as a whole may go either way.
enum tw_insn_status tw_gpu_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out);
// `code` holds exactly one instruction. False if the disassembler cannot be loaded or refuses it.
bool tw_gpu_format(enum tw_mode mode, struct tw_bytes code, uint64_t address, char *text,
		   size_t text_size);

#endif
