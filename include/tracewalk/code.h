/**
 * @file What lies at an address: the instruction, its symbol and its source.
 *
 * Code changes while a program runs, so each function takes the @c space of an item. Strings
 * live as long as the trace. They come from the input: escape them before they reach a terminal.
 */
#ifndef TRACEWALK_CODE_H
#define TRACEWALK_CODE_H

#include <tracewalk/walk.h>

TW_BEGIN_DECLS

enum tw_syntax {
	TW_SYNTAX_INTEL,
	TW_SYNTAX_ATT,
};

struct tw_instruction {
	/** Where a direct branch goes, or TW_UNKNOWN. */
	uint64_t target;
	uint8_t size_bytes;
	/** A GPU's instruction may have one more, which is left out. */
	uint8_t bytes[15];
	bool is_branch;
	char text[167];
};

/** Disassemble one instruction. Fails with TW_ERR_NOT_FOUND if there is none at @p address. */
TW_API struct tw_error *tw_code_instruction(struct tw_trace *trace, uint32_t space,
					    enum tw_mode mode, uint64_t address,
					    enum tw_syntax syntax, struct tw_instruction *out);

/**
 * The mode of the code at @p address, where the image's symbols tell A32 from Thumb. @p mode is
 * left as it is elsewhere.
 */
TW_API struct tw_error *tw_code_mode(struct tw_trace *trace, uint32_t space, uint64_t address,
				     enum tw_mode *mode);

struct tw_symbol {
	/** Demangled, or NULL if no symbol covers the address. */
	const char *name;
	uint64_t offset;
	/** The image's name in the recording, or NULL if nothing was mapped. */
	const char *image;
	/** The address as the image counts it, which is what objdump prints. */
	uint64_t image_address;
};

enum tw_symbol_flags {
	/** Where no symbol covers the address, take the nearest exported name before it. */
	TW_SYMBOL_NEAREST_EXPORT = 1 << 0,
	/** Spell a name in a Windows image as WinDbg does: module!name. */
	TW_SYMBOL_WITH_MODULE = 1 << 1,
	/** Leave code of a Windows image unnamed if only its table of exports names it. */
	TW_SYMBOL_NO_PE_EXPORTS = 1 << 2,
};

/** Name @p address. Having no name is not a failure. @p flags are enum tw_symbol_flags. */
TW_API struct tw_error *tw_code_symbol(struct tw_trace *trace, uint32_t space, uint64_t address,
				       uint32_t flags, struct tw_symbol *out);

/**
 * Where the function that holds @p address starts, by its symbol or else by the unwind tables, or
 * TW_UNKNOWN.
 */
TW_API struct tw_error *tw_code_function(struct tw_trace *trace, uint32_t space, uint64_t address,
					 uint64_t *start);

/** A place in the source. */
struct tw_location {
	/** The path as it was compiled. */
	const char *file;
	uint32_t line;
	/** The function that the line belongs to, or NULL. */
	const char *function;
};

/**
 * The source of @p address: its own line first, then each call that was inlined to put it there,
 * innermost first. @p filled is 0 where there is no line information.
 */
TW_API struct tw_error *tw_code_locations(struct tw_trace *trace, uint32_t space, uint64_t address,
					  struct tw_location *locations, size_t capacity,
					  size_t *filled);

struct tw_source_line {
	/** Where the file was found, after source maps and the sysroot, or NULL. */
	const char *path;
	/** The line without its ending and not terminated, or NULL if it cannot be had. */
	const char *text;
	size_t size_bytes;
};

/** Read one line of source. A missing file or line is not a failure. */
TW_API struct tw_error *tw_code_source(struct tw_trace *trace, const struct tw_location *location,
				       struct tw_source_line *out);

TW_END_DECLS

#endif
