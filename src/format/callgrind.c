#include "format/callgrind.h"

#include <ctype.h>

#define BLANKS " \t"
#define HEADER_BYTES (64 * TW_KIB)
#define MAX_LINE_BYTES (16 * TW_MIB)

// Names are numbered apart for each of these.
enum name_kind {
	NAME_IMAGE,
	NAME_FILE,
	NAME_FUNCTION,
};

bool tw_is_callgrind(struct tw_bytes text)
{
	static const char *const signs[] = { "# callgrind format", "creator: callgrind",
					     "events:" };
	struct tw_reader in = tw_reader_at(text, 0, TW_MIN(text.size, HEADER_BYTES));
	for (struct tw_bytes line;
	     tw_reader_line(&in, &line) && !memchr(line.data, 0, line.size);) {
		while (line.size && isblank(*line.data))
			line = (struct tw_bytes){ line.data + 1, line.size - 1 };
		for (size_t i = 0; i < TW_COUNT(signs); i++)
			if (tw_bytes_start_with(line, signs[i]))
				return true;
	}
	return false;
}

static struct tw_error *refuse(const struct tw_callgrind *reader, const char *problem)
{
	return tw_error_new(TW_ERR_FORMAT, "line %" PRIu64 " %s; this callgrind file is damaged",
			    reader->line_number, problem);
}

static char *skip_blanks(char *text)
{
	return text + strspn(text, BLANKS);
}

static bool read_number(char **text, uint64_t *out)
{
	char *start = *text;
	if (!isdigit((unsigned char)*start))
		return false;
	*out = strtoull(start, text, start[0] == '0' && (start[1] | 0x20) == 'x' ? 16 : 10);
	bool is_whole = !**text || isblank((unsigned char)**text) || **text == '/';
	*text = skip_blanks(*text);
	return is_whole;
}

// `place` starts as the last one, which positions may be relative to.
static struct tw_error *read_place(const struct tw_callgrind *reader, char **text,
				   struct tw_callgrind_place *place)
{
	if (!strchr(reader->positions, 'i'))
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"this callgrind file has no instruction addresses; run valgrind "
			"--tool=callgrind with --dump-instr=yes");
	for (const char *kind = reader->positions; *kind; kind++) {
		uint64_t unused = 0, value = 0;
		uint64_t *field = *kind == 'i'   ? &place->address
				  : *kind == 'l' ? &place->line
						 : &unused;
		char sign = **text;
		bool is_relative = sign == '+' || sign == '-' || sign == '*';
		*text = skip_blanks(*text + is_relative);
		if (sign != '*' && !read_number(text, &value))
			return refuse(reader, "has no valid position");
		*field = (is_relative ? *field : 0) + (sign == '-' ? -value : value);
	}
	return NULL;
}

// The costs after a call are those of the callee, which has its own lines.
static struct tw_error *read_costs(struct tw_callgrind *reader, char *text,
				   enum tw_callgrind_type *out)
{
	TW_TRY(read_place(reader, &text, &reader->place));
	if (!reader->event_count)
		return refuse(reader, "has costs, but no events were named");
	for (size_t i = 0; i < reader->event_count; i++) {
		reader->costs[i] = 0;
		if (*text && !read_number(&text, &reader->costs[i]))
			return refuse(reader, "has a cost that is no number");
	}
	*out = reader->is_branch ? TW_CALLGRIND_BRANCH : TW_CALLGRIND_COST;
	reader->is_branch = false;
	reader->awaits_totals = reader->writes_totals;
	return NULL;
}

// Valgrind writes jcnd=TAKEN/EXECUTED, and its manual has jcnd=EXECUTED TAKEN.
static struct tw_error *read_branch(struct tw_callgrind *reader, const char *key, char *text)
{
	uint64_t executed;
	bool is_valid = read_number(&text, &reader->count);
	if (is_valid && !strcmp(key, "jcnd")) {
		bool has_slash = *text == '/';
		text += has_slash;
		is_valid = read_number(&text, has_slash ? &executed : &reader->count);
	}
	if (!is_valid)
		return refuse(reader, "has a count that is no number");
	reader->target = reader->place;
	if (reader->called_image)
		reader->target.image = *reader->called_image ? reader->called_image : NULL;
	reader->called_image = NULL;
	reader->is_branch = true;
	return read_place(reader, &text, &reader->target);
}

// "(7) name" gives the name a number, and "(7)" stands for it. "???" gives NULL.
static struct tw_error *read_name(struct tw_callgrind *reader, enum name_kind kind, char *text,
				  const char **out)
{
	char *end = text;
	uint64_t id =
		*text == '(' && isdigit((unsigned char)text[1]) ? strtoull(text + 1, &end, 10) : 0;
	bool has_id = end != text && *end == ')';
	text = has_id ? skip_blanks(end + 1) : text;
	if (has_id && !*text) {
		uint32_t number = tw_map_get(&reader->name_numbers, id, kind);
		*out = number ? reader->names.items[number - 1] : NULL;
		return number ? NULL
			      : refuse(reader, "uses the number of a name that was never given");
	}
	// A recursive call's function is marked with its depth, as in f'2; or its callers, as in
	// f'g.
	char *mark = kind == NAME_FUNCTION ? strchr(text, '\'') : NULL;
	*out = NULL;
	if (strcmp(text, "???") != 0)
		TW_NEED(*out = tw_arena_text(&reader->arena, text,
					     mark ? (size_t)(mark - text) : strlen(text)));
	if (!has_id)
		return NULL;
	TW_TRY(TW_PUSH(&reader->names, *out));
	return tw_map_set(&reader->name_numbers, id, kind, (uint32_t)reader->names.count);
}

static struct tw_error *read_assignment(struct tw_callgrind *reader, const char *key, char *text)
{
	const char *unused;
	if (!strcmp(key, "calls") || !strcmp(key, "jump") || !strcmp(key, "jcnd"))
		return read_branch(reader, key, text);
	if (!strcmp(key, "ob"))
		return read_name(reader, NAME_IMAGE, text, &reader->place.image);
	if (!strcmp(key, "cob")) {
		TW_TRY(read_name(reader, NAME_IMAGE, text, &unused));
		reader->called_image = unused ? unused : "";
		return NULL;
	}
	if (tw_ends_with(key, "fn"))
		return read_name(reader, NAME_FUNCTION, text,
				 *key == 'f' ? &reader->function : &unused);
	if (tw_ends_with(key, "fl") || tw_ends_with(key, "fi") || tw_ends_with(key, "fe"))
		return read_name(reader, NAME_FILE, text, *key == 'f' ? &reader->file : &unused);
	return NULL;
}

static struct tw_error *read_events(struct tw_callgrind *reader, char *text)
{
	reader->event_count = 0;
	for (char *rest, *word = strtok_r(text, BLANKS, &rest); word;
	     word = strtok_r(NULL, BLANKS, &rest)) {
		if (reader->event_count == TW_CALLGRIND_MAX_EVENTS)
			return refuse(reader, "names more than 64 events");
		TW_NEED(reader->events[reader->event_count++] =
				tw_arena_string(&reader->arena, word));
	}
	reader->awaits_totals = reader->writes_totals;
	return NULL;
}

static void read_header(struct tw_callgrind *reader, const char *key, char *text)
{
	if (!strcmp(key, "creator"))
		reader->awaits_totals = reader->writes_totals = tw_starts_with(text, "callgrind");
	if (!strcmp(key, "totals"))
		reader->awaits_totals = false;
	if (strcmp(key, "positions") != 0)
		return;
	memset(reader->positions, 0, sizeof reader->positions);
	for (size_t i = 0; *text && i + 1 < sizeof reader->positions; i++) {
		reader->positions[i] = *text;
		text = skip_blanks(text + strcspn(text, BLANKS));
	}
}

static struct tw_error *read_line(struct tw_callgrind *reader, char *text,
				  enum tw_callgrind_type *out)
{
	if (!*text || *text == '#')
		return NULL;
	if (!isalpha((unsigned char)*text))
		return read_costs(reader, text, out);
	char *sign = text + strcspn(text, "=:"), found = *sign;
	if (!found)
		return refuse(reader, "is neither a cost nor a setting");
	*sign = '\0';
	char *value = skip_blanks(sign + 1);
	text = tw_trim(text);
	if (found == '=')
		return read_assignment(reader, text, value);
	if (!strcmp(text, "events")) {
		*out = TW_CALLGRIND_EVENTS;
		return read_events(reader, value);
	}
	read_header(reader, text, value);
	return NULL;
}

struct tw_error *tw_callgrind_next(struct tw_callgrind *reader, enum tw_callgrind_type *out)
{
	*out = TW_CALLGRIND_END;
	for (struct tw_bytes line;
	     *out == TW_CALLGRIND_END && tw_reader_line(&reader->in, &line);) {
		reader->line_number++;
		if (line.size > MAX_LINE_BYTES)
			return refuse(reader, "is longer than 16 MiB, which is the limit");
		reader->line.size = 0;
		tw_buffer_add(&reader->line, line.data, line.size);
		tw_buffer_string(&reader->line, "");
		TW_TRY(tw_buffer_check(&reader->line));
		char *text = tw_trim((char *)reader->line.data);
		bool is_unended = line.data + line.size == reader->in.end;
		if (!is_unended || !reader->awaits_totals || tw_starts_with(text, "totals:"))
			TW_TRY(read_line(reader, text, out));
	}
	reader->is_cut_short = reader->awaits_totals;
	return NULL;
}

void tw_callgrind_deinit(struct tw_callgrind *reader)
{
	free(reader->names.items);
	tw_map_deinit(&reader->name_numbers);
	tw_buffer_deinit(&reader->line);
	tw_arena_deinit(&reader->arena);
}
