#include "base/nearest.h"

#include "base/buffer.h"

#include <ctype.h>

#define MAX_COMPARED 64

static bool is_alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, changes and swaps of neighbours, whatever the letter case.
static unsigned count_edits(const char *a, size_t a_size, const char *b, size_t b_size)
{
	unsigned rows[3][MAX_COMPARED + 1];
	for (size_t i = 0; i <= a_size; i++) {
		unsigned *row = rows[i % 3];
		const unsigned *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_size; j++) {
			if (!i || !j) {
				row[j] = (unsigned)(i + j);
				continue;
			}
			row[j] = TW_MIN(above[j], row[j - 1]) + 1;
			row[j] = TW_MIN(row[j], above[j - 1] + !is_alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && is_alike(a[i - 1], b[j - 2]) &&
			    is_alike(a[i - 2], b[j - 1]))
				row[j] = TW_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_size % 3][b_size];
}

void tw_nearest_offer(struct tw_nearest *nearest, const char *name, size_t size)
{
	size_t wanted_size = strlen(nearest->wanted);
	unsigned distance = 2 * count_edits(nearest->wanted, TW_MIN(wanted_size, MAX_COMPARED),
					    name, TW_MIN(size, MAX_COMPARED));
	// Part of a name is a good guess at it, however much is left out.
	if (wanted_size > 2 && memmem(name, size, nearest->wanted, wanted_size))
		distance = TW_MIN(distance, 3);
	size_t place = 0;
	for (size_t i = 0; i < nearest->count; i++) {
		if (nearest->names[i].size == size && !memcmp(nearest->names[i].text, name, size))
			return;
		place += nearest->names[i].distance <= distance;
	}
	if (place == TW_NEAREST_COUNT)
		return;
	nearest->count += nearest->count < TW_NEAREST_COUNT;
	memmove(&nearest->names[place + 1], &nearest->names[place],
		(nearest->count - 1 - place) * sizeof *nearest->names);
	nearest->names[place] = (struct tw_near_name){ name, size, distance };
}

struct tw_error *tw_nearest_error(const struct tw_nearest *nearest, enum tw_error_code code,
				  const char *what, const char *remedy)
{
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	for (size_t i = 0; i < nearest->count; i++)
		tw_buffer_format(&names, "%s%.*s",
				 i ? ", " : "nearest: ", (int)nearest->names[i].size,
				 nearest->names[i].text);
	tw_buffer_string(&names, nearest->count ? "" : remedy);
	TW_TRY(tw_buffer_check(&names));
	return tw_error_new(code, "there is no %s '%s'; %s", what, nearest->wanted,
			    (const char *)names.data);
}
