// What the rows of verb_table.c run.
#ifndef TW_PROMPT_COMMANDS_H
#define TW_PROMPT_COMMANDS_H

#include "app/prompt/verbs.h"

typedef struct tw_error *verb_fn(struct session *session, const struct verb_use *use);

// moving.c
verb_fn do_motion, do_advance, do_run, do_start, do_goto, do_thread, do_mark, do_undo, do_position,
	do_last_write;
// breaking.c
verb_fn do_break, do_temporary_break, do_delete, do_clear, do_enable, do_ignore, show_breakpoints,
	do_watch;
// examining.c
verb_fn do_print, do_examine, show_registers, show_all_registers;
// lanes.c
verb_fn do_work_item, do_origin, show_operands, show_buffers;
// showing.c
verb_fn do_backtrace, do_frame, do_climb, do_list, do_disassemble;
// counting.c
verb_fn do_counts;
// informing.c
verb_fn do_info, do_help, do_source, do_quit;
// decode.c
verb_fn do_decode;

struct info_subject {
	const char *name;
	verb_fn *run;
	bool takes_operands;
};

// Ends with a row that has no name.
extern const struct info_subject info_subjects[];

// Says where the cursor is, with its line, and its instruction if asked or if it has no line.
struct tw_error *show_stop(struct session *session, const struct tw_stop *stop,
			   bool with_instruction);
// Goes to the nearest visit to a location. If there is none in that direction, it stays.
struct tw_error *visit_nearest(struct session *session, const char *location,
			       enum tw_direction direction, bool *is_found);
// Whether `list` shows counts. A script gets its lines bare, unless it asks for them.
bool lists_counts(const struct session *session);
// The columns before a source line, or with NULL their headings.
void add_line_counts(struct session *session, const struct tw_location *line);
// Continues the row of that instruction, which began at `start` in the output.
struct tw_error *add_instruction_counts(struct session *session, uint32_t space, uint64_t address,
					size_t start);
// Fails, for the command of that name, unless the trace has registers and memory.
struct tw_error *require_values(const struct session *session, const char *name);
// The same, unless it is a GPU capture.
struct tw_error *require_launches(const struct session *session, const char *name);
// Ends a move that began at `from`, and says where the cursor is.
struct tw_error *arrive_from(struct session *session, struct spot from);
// Says where the chosen work-item is, if there is one.
void say_lane(struct session *session);
// Says what the cursor's instruction will give, if that is no finite number.
struct tw_error *say_not_finite(struct session *session);
// The nearest write to `memory`, or for NULL such a result, in the threads after or before the
// cursor's. The thread is 0 if there is none.
struct tw_error *search_other_threads(struct session *session, const char *memory,
				      enum tw_direction direction, struct spot *out);
// Says what a breakpoint has seen, if it is a watchpoint. Gives whether it is.
bool say_watched(struct session *session, const struct tw_breakpoint *breakpoint);
// Adds the help for the keys of the full screen.
void show_keys(struct session *session);

// The location that an operand stands for: with none, the selected frame's address; and with a bare
// number, that line of its file.
struct tw_error *spell_location(struct session *session, const char *operand,
				struct tw_buffer *out);
// Deletes breakpoint `number` if it was temporary.
struct tw_error *spend_breakpoint(struct session *session, uint32_t number);

#endif
