// Mapped files that another process may cut short or rewrite.
//
// Reading past a file's new end raises SIGBUS. A handler maps zeros there, so the reader goes on,
// and whoever would publish what was read must check first. Other faults go to the handler that was
// there before.
#ifndef TW_BASE_GUARD_H
#define TW_BASE_GUARD_H

#include "base/error.h"
#include "base/reader.h"

struct tw_guard;

// `bytes` are a whole mapping, which must outlive the guard.
struct tw_error *tw_guard_open(struct tw_bytes bytes, const char *path, struct tw_guard **out);
// For a private mapping that its owner writes to. Only a fault counts as a change.
struct tw_error *tw_guard_open_written(struct tw_bytes bytes, const char *path,
				       struct tw_guard **out);
// It may be NULL, here and below.
void tw_guard_close(struct tw_guard *guard);

// Fails if the file no longer ends as it did. One that has only grown is sound.
struct tw_error *tw_guard_check(const struct tw_guard *guard);
// The same for all that are open.
struct tw_error *tw_guards_check(void);

#endif
