#include "app/tui/highlight.h"

#include "app/prompt/verbs.h"

#include <ctype.h>

static const char keywords[] =
	"auto bool break case catch char class const continue default defer delete do double else "
	"enum "
	"extern float fn for func goto if impl inline int let long loop match mut namespace new "
	"pub "
	"register return short signed sizeof static struct switch template throw try typedef union "
	"unsigned using void volatile while";

static bool is_keyword(const char *text, size_t size)
{
	const char *list = keywords;
	for (struct tw_bytes word; next_word(&list, &word);)
		if (word.size == size && !memcmp(word.data, text, size))
			return true;
	return false;
}

static bool is_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || (letter & 0x80);
}

// A line is seen alone, so one that starts with a star and a space is taken for part of a comment.
static size_t measure_comment(const char *text, size_t size, bool starts_line)
{
	bool goes_on =
		starts_line && *text == '*' && (size == 1 || text[1] == ' ' || text[1] == '/');
	if (!goes_on && (size < 2 || *text != '/' || (text[1] != '/' && text[1] != '*')))
		return 0;
	const char *end = goes_on || text[1] == '*'
				  ? memmem(text + !goes_on, size - !goes_on, "*/", 2)
				  : NULL;
	return end ? (size_t)(end - text) + 2 : size;
}

static size_t measure_token(const char *text, size_t size, bool starts_line, enum ink *ink)
{
	size_t length = measure_comment(text, size, starts_line);
	*ink = length ? INK_FAINT : INK_PLAIN;
	if (length)
		return length;
	if (*text == '"' || *text == '\'') {
		for (length = 1; length < size && text[length] != *text;)
			length += 1 + (text[length] == '\\');
		*ink = length < size ? INK_LITERAL : INK_PLAIN;
		return length < size ? length + 1 : 1;
	}
	for (length = starts_line && *text == '#'; length < size && is_word(text[length]);)
		length++;
	if (isdigit((unsigned char)*text))
		*ink = INK_LITERAL;
	else if ((length && *text == '#') || is_keyword(text, length))
		*ink = INK_KEYWORD;
	else if (length && length < size && text[length] == '(')
		*ink = INK_SYMBOL;
	return TW_MAX(length, 1);
}

void draw_source_text(struct pen *pen, const char *text, size_t size)
{
	bool starts_line = true;
	for (size_t at = 0, length; at < size && pen->x < pen->end; at += length) {
		enum ink ink;
		length = measure_token(text + at, size - at, starts_line, &ink);
		pen_bytes(pen, ink, text + at, length);
		starts_line &= !!isblank((unsigned char)text[at]);
	}
}
