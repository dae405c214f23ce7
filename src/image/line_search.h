// From source to addresses in an image: the code of a line, and the inlined copies of functions.
#ifndef TW_IMAGE_LINE_SEARCH_H
#define TW_IMAGE_LINE_SEARCH_H

#include "image/lines.h"

// Receives a row that starts a statement.
typedef struct tw_error *tw_statement_fn(void *context, const char *file, uint32_t line,
					 uint64_t address);
// Says whether a file's rows are wanted. Its path lives as long as the lines.
typedef bool tw_file_test_fn(void *context, const char *file);

struct tw_error *tw_lines_each_statement(struct tw_lines *lines, tw_file_test_fn *is_wanted,
					 tw_statement_fn *receive, void *context);

// Gives `receive` the ranges of addresses that have lines, in no order.
typedef struct tw_error *tw_range_fn(void *context, uint64_t start, uint64_t end);
struct tw_error *tw_lines_each_range(struct tw_lines *lines, tw_range_fn *receive, void *context);

// Fills `lines->copies`, once.
struct tw_error *tw_lines_list_copies(struct tw_lines *lines);

#endif
