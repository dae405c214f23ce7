/**
 * @file The contents of registers and memory, in traces that have them.
 *
 * Values are those just before the cursor's instruction runs. In a trace without values, all that
 * takes a cursor fails with TW_ERR_UNSUPPORTED.
 */
#ifndef TRACEWALK_VALUES_H
#define TRACEWALK_VALUES_H

#include <tracewalk/cursor.h>

TW_BEGIN_DECLS

#define TW_VALUE_MAX_BYTES 256

enum tw_register_group {
	/** Integer registers, the stack pointer and the flags. */
	TW_REGISTERS_GENERAL,
	TW_REGISTERS_VECTOR,
	TW_REGISTERS_SYSTEM,
	/** Another name for one of those, or for a part of one. */
	TW_REGISTERS_ALIAS,
};

/** Owned by the trace. Later versions may add fields at the end. */
struct tw_register_info {
	/** In lower case. */
	const char *name;
	uint32_t size_bytes;
	enum tw_register_group group;
};

/** The register at @p index, from 0, or NULL past the last. */
TW_API const struct tw_register_info *tw_trace_register(const struct tw_trace *trace,
							uint32_t index);

/** A register, or a range of memory. */
struct tw_target {
	bool is_register;
	/** The register's index, or the address. */
	uint64_t address;
	uint64_t size_bytes;
};

/**
 * Read what people write for a register or memory: `x0` or `$x0`; an address or a variable's name;
 * or `*` or brackets around a sum of numbers, names and registers' values, as in `[sp+16]`. A
 * size in bytes may follow a comma. Without one, a variable has its own and other memory
 * @p default_bytes. With @p is_address, a register by itself stands for the address that it holds.
 *
 * Fails with TW_ERR_USAGE, or with TW_ERR_NOT_FOUND if a name or a register's value is not known.
 */
TW_API struct tw_error *tw_target_parse(struct tw_cursor *cursor, const char *text, bool is_address,
					uint64_t default_bytes, struct tw_target *out);

/** How some bytes are to be read: as numbers of one type. A size of 0 leaves that open. */
struct tw_element {
	uint32_t size_bytes;
	/** 'd' signed, 'u' unsigned, 'x' bits, 'f' IEEE 754, or 'b' bfloat16. */
	int format;
};

/**
 * The same, and gives the type that the text asks for or that its buffer has.
 *
 * A GPU's registers are written as its disassembler does: `r24:f` is a float for each lane, and
 * `r24.9:f` the tenth. Its memory is `out`, `out[17]`, `out+0x44` or `shared+0x10`, and a type may
 * follow. Such a target may be a part of a register or reach into the next, and its address is then
 * only for passing back.
 */
TW_API struct tw_error *tw_target_parse_typed(struct tw_cursor *cursor, const char *text,
					      bool is_address, uint64_t default_bytes,
					      struct tw_target *out, struct tw_element *element);

/** The least significant byte is the first. */
struct tw_value {
	uint32_t size_bytes;
	/** Whether the thread's last instruction changed it. */
	bool is_changed;
	uint8_t bytes[TW_VALUE_MAX_BYTES];
	/** Whether the trace has shown each byte so far. Those that it has not are 0. */
	bool is_known[TW_VALUE_MAX_BYTES];
};

/** Read the first TW_VALUE_MAX_BYTES of @p target at most. */
TW_API struct tw_error *tw_cursor_value(struct tw_cursor *cursor, const struct tw_target *target,
					struct tw_value *out);

/**
 * Go to the instruction that last wrote any of @p target, which for memory may be another thread's.
 * Fails with TW_ERR_NOT_FOUND if none has, and with TW_ERR_CANCELLED if it was stopped.
 */
TW_API struct tw_error *tw_cursor_last_write(struct tw_cursor *cursor,
					     const struct tw_target *target);

enum tw_watch_kind {
	/** A write of another value than the one known to be there. */
	TW_WATCH_CHANGE = 1,
	TW_WATCH_READ,
	/** Any read or write. */
	TW_WATCH_ACCESS,
};

/**
 * Add a breakpoint that is met by an access to what @p text means for tw_target_parse(). Going
 * forwards a move stops after that instruction, and going backwards on it. A register is that of
 * the thread that moves. Fails with TW_ERR_USAGE for reads of a register, which no trace shows.
 */
TW_API struct tw_error *tw_watchpoint_add(struct tw_cursor *cursor, const char *text,
					  enum tw_watch_kind kind, uint32_t *number);

/** What breakpoint @p number watches. False if it is no watchpoint. */
TW_API bool tw_watchpoint_target(const struct tw_cursor *cursor, uint32_t number,
				 struct tw_target *target, enum tw_watch_kind *kind);

/** The value before and after the access that last stopped a move. */
TW_API void tw_watchpoint_values(const struct tw_cursor *cursor, struct tw_value *before,
				 struct tw_value *after);

TW_END_DECLS

#endif
