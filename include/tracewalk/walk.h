/** @file Reading what a thread did, in order. */
#ifndef TRACEWALK_WALK_H
#define TRACEWALK_WALK_H

#include <tracewalk/trace.h>

TW_BEGIN_DECLS

enum tw_item_type {
	/** Instructions that lie one after another in memory and ran in that order. */
	TW_ITEM_RUN = 1,
	/** Instructions ran here, or may have, that the trace cannot give. */
	TW_ITEM_GAP,
	TW_ITEM_EVENT,
};

enum tw_mode {
	TW_MODE_X86_64,
	TW_MODE_X86_32,
	TW_MODE_X86_16,
	TW_MODE_AARCH64,
	TW_MODE_A32,
	TW_MODE_THUMB,
	/** The rest are of Intel's GPUs: Skylake, Tiger Lake and Arc. */
	TW_MODE_GEN9,
	TW_MODE_GEN12,
	TW_MODE_XE_HPG,
};

enum tw_gap_reason {
	/** The processor could not write packets fast enough. */
	TW_GAP_OVERFLOW = 1,
	/** The recorder lost part of the buffer. */
	TW_GAP_LOST,
	/** No image supplies the code at the gap's address. */
	TW_GAP_MISSING_CODE,
	/** The bytes at the gap's address are no instruction. */
	TW_GAP_BAD_INSTRUCTION,
	/** The packets cannot have come from this code. */
	TW_GAP_MISMATCH,
	/** A compressed return goes to a call that an earlier gap hides. */
	TW_GAP_UNKNOWN_RETURN,
	/** The bytes are no packet, or a packet is out of place. */
	TW_GAP_DAMAGED,
	/** The trace ends early. */
	TW_GAP_TRUNCATED,
	/** The emulator does not say how far a block had got at a signal or an exit. */
	TW_GAP_HIDDEN,
};

/** Each says what the event's value holds. Otherwise it is TW_UNKNOWN. */
enum tw_event_kind {
	TW_EVENT_ENABLE = 1,
	TW_EVENT_DISABLE,
	/** Where an interrupt, exception or signal took the flow, before the event's address ran.
	 */
	TW_EVENT_INTERRUPT,
	/** An address filter stopped tracing for good. */
	TW_EVENT_STOP,
	/** The new enum tw_mode. */
	TW_EVENT_MODE,
	TW_EVENT_TX_BEGIN,
	TW_EVENT_TX_COMMIT,
	TW_EVENT_TX_ABORT,
	/** The operand. */
	TW_EVENT_PTWRITE,
	/** CR3, with bit 0 set inside a guest. */
	TW_EVENT_PAGING,
	/** The address of the VMCS. */
	TW_EVENT_VMCS,
	/** The core:bus ratio. */
	TW_EVENT_FREQUENCY,
	TW_EVENT_EXEC_STOP,
	/** These five hold the payload of their packet. */
	TW_EVENT_MWAIT,
	TW_EVENT_POWER_ENTRY,
	TW_EVENT_POWER_EXIT,
	TW_EVENT_MAINTENANCE,
	TW_EVENT_TRIGGER,
	/** Event trace: the CFE type, with the vector in bits 15:8. */
	TW_EVENT_CONTROL,
	/** Event trace: the payload of an EVD packet. */
	TW_EVENT_DATA,
	/** The end of a block of PEBS values. */
	TW_EVENT_PEBS,
	/** These three are in our own recordings. The number of a call from 64-bit code. */
	TW_EVENT_SYSTEM_CALL,
	/** What it returned, with its sign extended. -1 reads as TW_UNKNOWN. */
	TW_EVENT_SYSTEM_RESULT,
	/** The number of a signal that was sent to the thread. */
	TW_EVENT_SIGNAL,
	/** The rest are Arm's. The exception's number, as its trace protocol or simulator has it.
	 */
	TW_EVENT_EXCEPTION,
	/** The new context id. */
	TW_EVENT_CONTEXT,
	/** As TW_EVENT_SYSTEM_CALL, by the numbers of AArch64 and of 32-bit Arm. */
	TW_EVENT_A64_SYSTEM_CALL,
	TW_EVENT_A32_SYSTEM_CALL,
};

enum tw_run_flags {
	/**
	 * Its last instruction failed its condition. Not set for a plain conditional branch, or
	 * where the trace does not say.
	 */
	TW_RUN_ENDS_SKIPPED = 1 << 0,
};

/** One step of a thread's history. */
struct tw_item {
	/** A run's first instruction, from 1; otherwise the number of instructions before. */
	uint64_t position;
	/** A run's first instruction, or where a gap or event happened. May be TW_UNKNOWN. */
	uint64_t address;
	/** The time stamp counter when the trace told of this item, or TW_UNKNOWN. */
	uint64_t tsc;
	/** An event's value, or a gap's byte offset in its stream. */
	uint64_t value;
	/** A run's instructions. */
	uint32_t count;
	/** Identifies the code that was mapped at the time; see code.h. */
	uint32_t space;
	/** The stream that told of this item; see packets.h. */
	uint32_t stream;
	/** An enum tw_item_type. */
	uint8_t type;
	/** An enum tw_gap_reason or enum tw_event_kind; for a run, any of enum tw_run_flags. */
	uint8_t kind;
	/** An enum tw_mode. */
	uint8_t mode;
	/** Whether a run was inside a transaction. */
	bool speculative;
};

/** A short name such as "overflow". The string is static. */
TW_API const char *tw_gap_name(enum tw_gap_reason reason);
/** A few words for people. The string is static. */
TW_API const char *tw_gap_description(enum tw_gap_reason reason);
/** A short name such as "ptwrite". The string is static. */
TW_API const char *tw_event_name(enum tw_event_kind kind);

/** Linux's name for a system call, an error or a signal, as in "openat"; or NULL. It is static. */
TW_API const char *tw_event_value_name(enum tw_event_kind kind, uint64_t value);

struct tw_walk;

/**
 * Start reading instructions @p first to @p last of @p thread, with the gaps and events between
 * them. @p last is clamped to the end. What precedes instruction 1 or follows the last one is
 * included when that instruction is.
 *
 * The caller closes the walk before closing @p trace. Different walks may be used from different
 * threads. Fails with TW_ERR_NOT_FOUND if there is no such thread, and with TW_ERR_USAGE if
 * @p first is zero, after @p last or past the end (1 is valid in a thread without instructions).
 */
TW_API struct tw_error *tw_walk_open(struct tw_trace *trace, tw_thread_id thread, uint64_t first,
				     uint64_t last, struct tw_walk **out);

/** Read up to @p capacity items. @p filled is 0 at the end. */
TW_API struct tw_error *tw_walk_read(struct tw_walk *walk, struct tw_item *items, size_t capacity,
				     size_t *filled);

/** Close @p walk, which may be NULL. */
TW_API void tw_walk_close(struct tw_walk *walk);

TW_END_DECLS

#endif
