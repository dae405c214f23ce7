/** @file Places in the code, by the names that people give them. */
#ifndef TRACEWALK_SITES_H
#define TRACEWALK_SITES_H

#include <tracewalk/code.h>

TW_BEGIN_DECLS

/** All the addresses that a function, a source line or an address stands for. */
struct tw_sites;

/**
 * Look up @p location in the images that ran: `parse`, `ns::Type::method(int)`, a mangled name,
 * `parse+0x12`, `http.c:74`, `src/http.c:74`, `0x4011a0` or `*0x4011a0`. Inlined copies count.
 *
 * The caller closes the result before closing @p trace. It never changes, so any number of cursors
 * may use it at once. Fails with TW_ERR_USAGE if the text is no location, and with
 * TW_ERR_NOT_FOUND, naming the nearest that there are, for an unknown function, file or line.
 */
TW_API struct tw_error *tw_sites_open(struct tw_trace *trace, const char *location,
				      struct tw_sites **out);

/** Close @p sites, which may be NULL. */
TW_API void tw_sites_close(struct tw_sites *sites);

/** The address at @p index, from 0 and in ascending order, or TW_UNKNOWN past the last. */
TW_API uint64_t tw_sites_address(const struct tw_sites *sites, size_t index);

/** Whether one of the addresses is @p address. */
TW_API bool tw_sites_have_address(const struct tw_sites *sites, uint64_t address);

/** Whether they are those of a line. If so, @p out becomes it, in the first file that matched. */
TW_API bool tw_sites_line(const struct tw_sites *sites, struct tw_location *out);

/** Whether they are those of this line. @p file is a path as a struct tw_location has it. */
TW_API bool tw_sites_have_line(const struct tw_sites *sites, const char *file, uint32_t line);

/** Receives a name that is not terminated, and lives as long as the trace. */
typedef void tw_name_fn(void *context, const char *name, size_t size_bytes);

/**
 * Give @p receive each function name that starts with @p prefix, in no order and perhaps more than
 * once. It must not call the library.
 */
TW_API struct tw_error *tw_sites_complete(struct tw_trace *trace, const char *prefix,
					  tw_name_fn *receive, void *context);

TW_END_DECLS

#endif
