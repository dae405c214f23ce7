/**
 * @file The interface for GPU tools, which is that of Intel's GTReplay. Tools are C or C++:
 *
 *     cc -shared -fPIC -I include/gtreplay tool.c -o tool.so
 *
 * Sources carry over from GTReplay, and binaries do not. Intel's manuals leave much open; what
 * these comments say beyond a function's name and arguments is tracewalk's choice.
 *
 * A wrong argument (NULL, a stale state, a number out of range) changes nothing and writes nothing.
 * The result is then false, NULL or 0, or what the function's comment says. -1 is 0xFFFFFFFF. Sizes
 * are in bytes.
 */
#ifndef GTREPLAY_CLIENT_H
#define GTREPLAY_CLIENT_H

#include "ged.h"
#include "knob_parser.h"

/**
 * @name Life and callbacks
 *
 * Each launch gets the build callbacks, runs, and gets the completion callbacks, even if its kernel
 * goes wrong. A kernel that is launched twice is built twice, and starts with no callbacks.
 *
 * All callbacks come from one thread, in the same order in every run. Those of one kind come in
 * the order of the tools, and then of their registration. Work-groups run one at a time.
 * @{
 */

/** The tool defines it. It is called once, with the tool's name and then its knobs. */
GTREPLAY_API void FASTCALL GTReplay_Entry(int argc, const char *argv[]);

typedef void GTReplayKernelCallback(GTReplayKernel kernel);
/**
 * @p tileId is 0. @p tid is the thread's number within its group, and so is used again once the
 * thread has ended.
 */
typedef void GTReplayInsCallback(uint32_t tileId, uint32_t tid, GTReplayIns ins,
				 GTReplayState state, void *arg);

/** These three have an effect only during GTReplay_Entry(). */
GTREPLAY_API void GTReplay_RegisterOnKernelBuildCallback(GTReplayKernelCallback *cb);
GTREPLAY_API void GTReplay_RegisterOnKernelCompleteCallback(GTReplayKernelCallback *cb);
/** Says that the tool is ready, which it must. It returns at once, before any launch. */
GTREPLAY_API void GTReplay_Start(void);

/**
 * These have an effect only in a build callback, before the launch has run. An instruction gets
 * its callbacks even if none of its channels is on; a wait gets them once, when it is over. The
 * send that ends a thread gets both kinds, and an instruction that faults only those before.
 */
GTREPLAY_API void GTReplay_RegisterCallbackBeforeIns(GTReplayKernel kernel, GTReplayIns ins,
						     GTReplayInsCallback *cb, void *arg);
GTREPLAY_API void GTReplay_RegisterCallbackAfterIns(GTReplayKernel kernel, GTReplayIns ins,
						    GTReplayInsCallback *cb, void *arg);

/**
 * No tool needs it, since a launch runs after the last build callback. From a build callback, it
 * makes the remaining ones and runs the launch before it returns. A launch runs only once.
 */
GTREPLAY_API void GTReplay_Run(GTReplayKernel kernel);

/**
 * @}
 * @name Walking a kernel
 *
 * Blocks and instructions come in the order of their offsets. A block starts at each target of a
 * branch, and after each branch, call, return and end of thread. The walk ends with an invalid
 * handle; for instructions, at the end of their block.
 * @{
 */
GTREPLAY_API GTReplayBbl GTReplay_BblHead(GTReplayKernel kernel);
GTREPLAY_API GTReplayBbl GTReplay_BblNext(GTReplayBbl bbl);
GTREPLAY_API bool GTReplay_BblValid(GTReplayBbl bbl);
GTREPLAY_API GTReplayIns GTReplay_InsHead(GTReplayBbl bbl);
GTREPLAY_API GTReplayIns GTReplay_InsNext(GTReplayIns ins);
GTREPLAY_API bool GTReplay_InsValid(GTReplayIns ins);
/** From 0, through the whole kernel; or -1. */
GTREPLAY_API uint32_t GTReplay_InsId(GTReplayIns ins);

/**
 * @}
 * @name The launch and the device
 * @{
 */

/**
 * Sets @p size, which is not read, to the name's length with its terminator, and fills @p buf
 * unless that is NULL. The name is the one in the source. The driver's own kernels, which copy and
 * fill buffers, are `unnamed_` and a hash.
 */
GTREPLAY_API void GTReplay_GetKernelName(GTReplayKernel kernel, uint32_t *size, char *buf);
/** Of a work-group, in hardware threads. */
GTREPLAY_API uint32_t GTReplay_GetGroupSize(GTReplayKernel kernel);
/** A GED_MODEL, or GED_MODEL_INVALID. */
GTREPLAY_API uint32_t GTReplay_GetModel(GTReplayKernel kernel);
GTREPLAY_API uint32_t GTReplay_MaxNumOfTiles(GTReplayKernel kernel);
/** These three know only the models that are emulated. */
GTREPLAY_API uint32_t GTReplay_MaxNumOfHWThreads(uint32_t model);
GTREPLAY_API uint32_t GTReplay_RegisterWidth(uint32_t model);
/** Each part is counted from 0 within the one before, with no gaps. Any may be NULL. */
GTREPLAY_API void GTReplay_ConvertTidToComponents(uint32_t model, uint32_t tid, uint32_t *slice,
						  uint32_t *dualSubSlice, uint32_t *subSlice,
						  uint32_t *euid, uint32_t *id);

/**
 * @}
 * @name Instructions
 * @{
 */

/** A GED_OPCODE, or GED_OPCODE_INVALID. `math.sqt` is `math`, and `send.dc1` is `send`. */
GTREPLAY_API uint32_t GTReplay_Opcode(GTReplayIns ins);
GTREPLAY_API uint32_t GTReplay_GetOpcode(GTReplayIns ins);
/** These counts include the INVALID value, so that any result can index a table. */
GTREPLAY_API uint32_t GTReplay_NumOpcodes(void);
GTREPLAY_API uint32_t GTReplay_NumDataTypes(void);
/** As in assembly, without a colon; or "INVALID". */
GTREPLAY_API const char *GTReplay_OpcodeName(uint32_t opcode);
GTREPLAY_API const char *GTReplay_DataTypeName(uint32_t type);
/** In IGA's syntax, with offsets for labels and the bits of floats; or "". */
GTREPLAY_API const char *GTReplay_Disasm(GTReplayIns ins);
/** From the start of the kernel's code; or -1. */
GTREPLAY_API uint32_t GTReplay_InsOffset(GTReplayIns ins);
/** From the start of the driver's heap of code, as the hardware counts; or -1. */
GTREPLAY_API uint32_t GTReplay_GetInsIp(GTReplayIns ins);

/** The register `null` is no destination. */
GTREPLAY_API bool GTReplay_HasDestination(GTReplayIns ins);
/**
 * A GED_DATA_TYPE, or GED_DATA_TYPE_INVALID if there is no such operand or it has no type. Those
 * of sends, branches, calls and returns have none.
 */
GTREPLAY_API uint32_t GTReplay_GetSrcDataType(GTReplayIns ins, uint32_t srcId);
GTREPLAY_API uint32_t GTReplay_GetDstDataType(GTReplayIns ins);
/** That of source 0, or of the destination if there is no source. */
GTREPLAY_API uint32_t GTReplay_DataType(GTReplayIns ins);

/** Arithmetic, logic, comparisons and moves: all but sends, control flow, `sync` and `nop`. */
GTREPLAY_API bool GTReplay_IsOperational(GTReplayIns ins);
/** `wait`, and `sync.bar`, which takes its place from Gen12 on. */
GTREPLAY_API bool GTReplay_IsWait(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsSend(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsEOT(GTReplayIns ins);

/**
 * @}
 * @name Messages
 *
 * A message whose descriptor is in a register is known only in its own callbacks.
 *
 * A scattered or atomic message has an access for each of its 8, 16 or 32 channels: access i
 * happens if bit i of GTReplay_DynamicExecMask() is set. The components of a channel are one
 * access. A block message is one access, which happens if any channel is on.
 * @{
 */
GTREPLAY_API bool GTReplay_IsBarrierMsgSend(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsMemoryFence(GTReplayIns ins);
/** A read, a write or an atomic. Fences are not. */
GTREPLAY_API bool GTReplay_IsSendToMemory(GTReplayIns ins);
/** An atomic is both. */
GTREPLAY_API bool GTReplay_IsMemoryRead(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsMemoryWrite(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsAtomicSend(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsSlmSend(GTReplayIns ins);
GTREPLAY_API bool GTReplay_IsBtsSend(GTReplayIns ins);
/**
 * The index in the binding table; 251 for a surface that is named by its state, as Arc's scratch
 * space is; 254 for shared memory; 255 for stateless and other scratch; or -1.
 */
GTREPLAY_API uint32_t GTReplay_GetMemorySurfaceId(GTReplayIns ins);
GTREPLAY_API uint32_t GTReplay_GetNumOfMemoryAccesses(GTReplayIns ins);
/** At most 256. */
GTREPLAY_API uint32_t GTReplay_GetMemoryAccessSize(GTReplayIns ins);

/**
 * These two need the instruction whose callback it is, and give the same before and after it.
 *
 * The address is an offset within a bound buffer or shared memory, and otherwise the address in the
 * process; or all ones. The value of an atomic is its first operand, or zeros if it has none.
 */
GTREPLAY_API uint64_t GTReplay_GetMemoryAccessAddr(GTReplayIns ins, GTReplayState state,
						   uint32_t accessId);
GTREPLAY_API void GTReplay_GetMemoryWriteValue(GTReplayIns ins, GTReplayState state,
					       uint32_t accessId, uint8_t *data);
/** The whole registers that get the reply, as they are now, in elements of 4: up to 992 bytes. */
GTREPLAY_API void GTReplay_GetSendDestination(GTReplayIns ins, GTReplayState state, uint8_t *dst,
					      uint32_t *numOfElements, uint32_t *elementWidth);

/**
 * @}
 * @name A thread's state
 * @{
 */

/**
 * Bit i is set if channel i of the instruction executes, by its mask, NoMask and predicate. The
 * predicate of `sel` chooses a source, and so does not count. It is the same after as before.
 */
GTREPLAY_API uint32_t GTReplay_DynamicExecMask(GTReplayIns ins, GTReplayState state);

/**
 * An operand as it is now, before any modifier: an element for each channel, with no gaps, in up
 * to 128 bytes. An immediate is repeated, and a packed vector is unpacked into words or floats.
 * Channels that are not in @p currentExecMask keep their places, and read as zero.
 *
 * `null`, and the operands that have no type, have no elements.
 */
GTREPLAY_API void GTReplay_GetDestination(GTReplayIns ins, GTReplayState state,
					  uint32_t currentExecMask, uint8_t *dst,
					  uint32_t *numOfElements, uint32_t *elementWidth);
GTREPLAY_API void GTReplay_GetSrcOperand(GTReplayIns ins, GTReplayState state, uint32_t srcId,
					 uint8_t *src, uint32_t *numOfElements,
					 uint32_t *elementWidth);

/** These return 0, or -1. @p regSubNum counts elements of the size that is read. */
GTREPLAY_API uint32_t GTReplay_GetGrfReg(GTReplayState state, uint32_t regNum, uint8_t *dst);
GTREPLAY_API uint32_t GTReplay_GetGrfRegByte(GTReplayState state, uint32_t regNum,
					     uint32_t regSubNum, uint8_t *reg);
GTREPLAY_API uint32_t GTReplay_GetGrfRegWord(GTReplayState state, uint32_t regNum,
					     uint32_t regSubNum, uint16_t *reg);
GTREPLAY_API uint32_t GTReplay_GetGrfRegDword(GTReplayState state, uint32_t regNum,
					      uint32_t regSubNum, uint32_t *reg);
GTREPLAY_API uint32_t GTReplay_GetGrfRegQword(GTReplayState state, uint32_t regNum,
					      uint32_t regSubNum, uint64_t *reg);

/** Each tool has its own pointer for each thread, which is NULL when the thread starts. */
GTREPLAY_API void GTReplay_SetThreadData(GTReplayState state, void *data);
GTREPLAY_API void *GTReplay_GetThreadData(GTReplayState state);

/** Any of the three may be NULL. */
GTREPLAY_API void GTReplay_GetThreadGroupId(GTReplayState state, uint32_t *x, uint32_t *y,
					    uint32_t *z);
/** These are fields of r0 as the thread starts; or -1. Each group in turn gets the first two as 0.
 */
GTREPLAY_API uint32_t GTReplay_GetSlmId(GTReplayState state);
GTREPLAY_API uint32_t GTReplay_GetBarrierId(GTReplayState state);
GTREPLAY_API uint32_t GTReplay_GetBindingTablePointer(GTReplayState state);
/** @} */

#endif
