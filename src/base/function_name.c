#include "base/function_name.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)"

static bool is_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter == '$';
}

// Passes over one character, or a whole bracketed group, or the signs of an operator.
static const char *skip_one(const char *text)
{
	if (tw_starts_with(text, "operator") && !is_word(text[8]))
		return text + 8 + (tw_starts_with(text + 8, "()") ? 2 : strcspn(text + 8, "("));
	int depth = 0;
	do {
		depth += !!strchr("(<[{", *text) - !!strchr(")>]}", *text);
		text++;
	} while (depth > 0 && *text);
	return text;
}

struct tw_bytes tw_function_name_trim(const char *name)
{
	const char *start = name, *end = name;
	for (; *end; end = skip_one(end)) {
		if (*end == '(' && !tw_starts_with(end, ANONYMOUS) && !strstr(skip_one(end), "::"))
			break;
		if (*end == ' ' && end > name && end[-1] != ')' && strchr(end, '('))
			start = end + 1;
	}
	return (struct tw_bytes){ (const uint8_t *)start, (size_t)(end - start) };
}

struct tw_function_name tw_function_name_of(const char *text)
{
	// Mangling abbreviates operators and the classes of std, but spells out any other last
	// word.
	const char *end = text + strcspn(text, "(<[@"), *start = end;
	while (start > text && is_word(start[-1]))
		start--;
	bool is_spelled = !strstr(text, "operator") && !strstr(text, "std::");
	return (struct tw_function_name){
		text, { (const uint8_t *)start, is_spelled ? (size_t)(end - start) : 0 }
	};
}

// What follows `wanted` at the start of `name`, whatever the spaces in either; or NULL.
static const char *match_start(const char *wanted, const char *name)
{
	for (; *(wanted += strspn(wanted, " ")); wanted++, name++)
		if (*(name += strspn(name, " ")) != *wanted)
			return NULL;
	return name;
}

static bool is_only_detail(const char *rest)
{
	if (strstr(rest, ".cold") || strstr(rest, ".part.") || (*rest && !strchr("(<[. ", *rest)))
		return false;
	for (; *rest; rest = skip_one(rest))
		if (*rest == ':' || *rest == '@')
			return false;
	return true;
}

bool tw_function_name_matches(const struct tw_function_name *wanted, const char *name)
{
	struct tw_bytes plain = tw_function_name_trim(name);
	const char *start = (const char *)plain.data, *rest = match_start(wanted->text, name);
	if (rest && !*rest)
		return true;
	for (const char *at = start; at < start + plain.size; at = skip_one(at)) {
		rest = at == start || at[-1] == ':' ? match_start(wanted->text, at) : NULL;
		if (rest && is_only_detail(rest))
			return true;
	}
	return false;
}
