#include "export/gdb/machine.h"

// clang-format off
static const struct tw_gdb_machine
	x86_64 = { "i386:x86-64", { 0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, TW_GDB_PC }, 17,
		   8, 7, 6, 16, false, NULL, 0 },
	x86_32 = { "i386", { 0, 1, 2, 3, 4, 5, 6, 7, TW_GDB_PC }, 9, 4, 4, 5, 8, false, NULL, 0 },
	aarch64 = { "aarch64", { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,
				 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, TW_GDB_PC, TW_GDB_FLAGS }, 34,
		    8, 31, 29, 30, true, "x", 0 },
	aarch32 = { "arm", { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, TW_GDB_PC }, 16,
		    4, 13, 11, 14, true, "r", 25 };
// clang-format on

const struct tw_gdb_machine *tw_gdb_machine_of(enum tw_mode mode)
{
	static const struct tw_gdb_machine *const machines[] = {
		[TW_MODE_X86_64] = &x86_64,   [TW_MODE_X86_32] = &x86_32,
		[TW_MODE_AARCH64] = &aarch64, [TW_MODE_A32] = &aarch32,
		[TW_MODE_THUMB] = &aarch32,
	};
	return machines[mode];
}
