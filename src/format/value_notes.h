// A log of values as notes, which is how both the cache and a .tw file hold one.
#ifndef TW_FORMAT_VALUE_NOTES_H
#define TW_FORMAT_VALUE_NOTES_H

#include "format/notes.h"
#include "format/value_log.h"

// A zeroed one is empty.
struct tw_value_notes {
	struct tw_value_writer chunk;
	// By thread, whether that chunk has its mark.
	TW_VEC(bool) marked;
	struct tw_buffer packed;
};

// These add to `notes`, which remembers any failure.
void tw_value_notes_add(struct tw_value_notes *values, const struct tw_access *access,
			struct tw_buffer *notes);
void tw_value_notes_flush(struct tw_value_notes *values, struct tw_buffer *notes);
void tw_value_notes_deinit(struct tw_value_notes *values);

// For TW_NOTE_REGISTER and the two after it. The note's text and bytes must outlive the log.
struct tw_error *tw_value_log_take(struct tw_value_log *log, const struct tw_note *note,
				   size_t thread_count);

#endif
