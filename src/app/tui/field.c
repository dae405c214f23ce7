#include "app/tui/field.h"

#include <stdio.h>

static void set_text(struct field *field, const char *text)
{
	snprintf(field->text, sizeof field->text, "%s", text);
	field->at = strlen(field->text);
}

void field_open(struct field *field, enum field_kind kind, const char *label, const char *text)
{
	field->kind = kind;
	field->label = label;
	field->is_fresh = *text;
	field->recalled = field->history.count;
	set_text(field, text);
}

struct tw_error *field_close(struct field *field, bool is_accepted)
{
	bool is_kept = is_accepted && field->kind == FIELD_COMMAND && *field->text;
	field->kind = FIELD_NONE;
	if (!is_kept)
		return NULL;
	TW_NEED(TW_RESERVE(&field->history, 1) &&
		(field->history.items[field->history.count] = strdup(field->text)));
	field->history.count++;
	return NULL;
}

void field_deinit(struct field *field)
{
	TW_EACH (line, &field->history)
		free(*line);
	free(field->history.items);
}

void field_insert(struct field *field, const char *text)
{
	size_t size = strlen(text), rest = strlen(field->text + field->at) + 1;
	if (field->at + size + rest > sizeof field->text)
		return;
	memmove(field->text + field->at + size, field->text + field->at, rest);
	memmove(field->text + field->at, text, size);
	field->at += size;
}

static size_t neighbour(const struct field *field, int step)
{
	size_t at = field->at;
	if (step < 0 ? !at : !field->text[at])
		return at;
	do
		at += (size_t)step;
	while (at && (field->text[at] & 0xc0) == 0x80);
	return at;
}

static size_t start_of_word(const struct field *field)
{
	size_t at = field->at;
	while (at && field->text[at - 1] == ' ')
		at--;
	while (at && field->text[at - 1] != ' ')
		at--;
	return at;
}

static void cut_to(struct field *field, size_t other)
{
	size_t start = TW_MIN(field->at, other), end = TW_MAX(field->at, other);
	memmove(field->text + start, field->text + end, strlen(field->text + end) + 1);
	field->at = start;
}

static void recall(struct field *field, bool is_older)
{
	if (field->kind != FIELD_COMMAND ||
	    field->recalled == (is_older ? 0 : field->history.count))
		return;
	field->recalled = is_older ? field->recalled - 1 : field->recalled + 1;
	set_text(field, field->recalled < field->history.count
				? field->history.items[field->recalled]
				: "");
}

void field_press(struct field *field, const struct key *key)
{
	if (field->is_fresh && *key->text)
		set_text(field, "");
	field->is_fresh &= key_is(key, "Resize");
	if (*key->text)
		field_insert(field, key->text);
	else if (key_is(key, "Left") || key_is(key, "Right"))
		field->at = neighbour(field, key_is(key, "Left") ? -1 : 1);
	else if (key_is(key, "Home") || key_is(key, "Ctrl-A"))
		field->at = 0;
	else if (key_is(key, "End") || key_is(key, "Ctrl-E"))
		field->at = strlen(field->text);
	else if (key_is(key, "Backspace") || key_is(key, "Delete"))
		cut_to(field, neighbour(field, key_is(key, "Delete") ? 1 : -1));
	else if (key_is(key, "Ctrl-U") || key_is(key, "Ctrl-K"))
		cut_to(field, key_is(key, "Ctrl-U") ? 0 : strlen(field->text));
	else if (key_is(key, "Ctrl-W"))
		cut_to(field, start_of_word(field));
	else if (key_is(key, "Up") || key_is(key, "Down"))
		recall(field, key_is(key, "Up"));
}

int field_width(const struct field *field)
{
	return text_width(field->text, strlen(field->text)) + 1;
}

void field_draw(struct field *field, struct area area)
{
	struct pen pen = pen_at(area, 0, field->kind == FIELD_INDEX ? PAPER_SELECTED : PAPER_PLAIN);
	int before = text_width(field->text, field->at);
	pen.hidden = TW_MAX(before - area.width + 1, 0);
	field->x = area.x + before - pen.hidden;
	field->y = area.y;
	pen_text(&pen, field->is_fresh ? INK_FAINT : INK_STRONG, field->text);
}
