#include "app/prompt/verbs.h"

#include "base/nearest.h"
#include "base/number.h"

bool next_word(const char **list, struct tw_bytes *word)
{
	if (!*list || !*(*list += strspn(*list, " \t")))
		return false;
	*word = (struct tw_bytes){ (const uint8_t *)*list, strcspn(*list, " \t") };
	*list += word->size;
	return true;
}

struct verb_use verb_use_of(const struct verb *verb, enum tw_direction direction)
{
	struct verb_use use = { verb, direction, .operands = "" };
	const char *names = verb->names[direction];
	struct tw_bytes name;
	if (next_word(&names, &name))
		memcpy(use.name, name.data, TW_MIN(name.size, VERB_NAME_BYTES - 1));
	return use;
}

enum likeness {
	UNLIKE,
	BEGUN,
	SAME,
};

static enum likeness compare_list(const char *list, const char *name, size_t size,
				  bool ignores_case)
{
	enum likeness best = UNLIKE;
	for (struct tw_bytes word; next_word(&list, &word);)
		if (word.size >= size &&
		    !(ignores_case ? strncasecmp : strncmp)((const char *)word.data, name, size))
			best = TW_MAX(best, word.size == size ? SAME : BEGUN);
	return best;
}

static struct tw_error *refuse_unknown(const char *name, size_t size)
{
	TW_AUTO_FREE char *wanted = strndup(name, size);
	TW_NEED(wanted);
	struct tw_nearest nearest = { .wanted = wanted };
	for (const struct verb *verb = verbs; verb->help; verb++)
		for (size_t i = 0; i < TW_COUNT(verb->names) && verb->names[i]; i++)
			tw_nearest_offer(&nearest, verb->names[i], strcspn(verb->names[i], " "));
	return tw_nearest_error(&nearest, TW_ERR_USAGE, "command", "");
}

struct tw_error *verbs_find(const char *name, size_t size, struct verb_use *out)
{
	TW_AUTO_BUFFER struct tw_buffer begun = { 0 };
	size_t count = 0;
	for (const struct verb *verb = verbs; verb->help; verb++) {
		for (enum tw_direction direction = TW_FORWARD; direction <= TW_BACKWARD;
		     direction++) {
			enum likeness likeness =
				compare_list(verb->names[direction], name, size, true);
			if (likeness == UNLIKE)
				continue;
			*out = verb_use_of(verb, direction);
			if (likeness == SAME)
				return NULL;
			tw_buffer_format(&begun, "%s%s", count++ ? ", " : "", out->name);
		}
	}
	TW_TRY(tw_buffer_check(&begun));
	if (count > 1)
		return tw_error_new(TW_ERR_USAGE, "'%.*s' could be any of: %.*s", (int)size, name,
				    (int)begun.size, (const char *)begun.data);
	return count ? NULL : refuse_unknown(name, size);
}

bool verbs_find_key(const char *key, struct verb_use *out)
{
	for (const struct verb *verb = verbs; verb->help; verb++) {
		for (enum tw_direction direction = TW_FORWARD; direction <= TW_BACKWARD;
		     direction++) {
			if (compare_list(verb->keys[direction], key, strlen(key), false) == SAME) {
				*out = verb_use_of(verb, direction);
				return true;
			}
		}
	}
	return false;
}

struct tw_error *verb_count(const struct verb_use *use, uint64_t otherwise, uint64_t *out)
{
	*out = otherwise;
	if (!*use->operands || (tw_count_parse(use->operands, strlen(use->operands), out) && *out))
		return NULL;
	return tw_error_new(TW_ERR_USAGE, "%s takes a decimal number from 1 up, not '%s'",
			    use->name, use->operands);
}
