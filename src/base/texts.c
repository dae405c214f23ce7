#include "base/texts.h"

struct tw_error *tw_texts_keep(struct tw_texts *texts, const char **text)
{
	if (!*text)
		return NULL;
	uint32_t number = tw_map_get_text(&texts->numbers, *text);
	if (number) {
		*text = texts->all.items[number - 1];
		return NULL;
	}
	TW_NEED(*text = tw_arena_string(&texts->arena, *text));
	TW_TRY(TW_PUSH(&texts->all, *text));
	return tw_map_set_text(&texts->numbers, *text, (uint32_t)texts->all.count);
}

void tw_texts_deinit(struct tw_texts *texts)
{
	free(texts->all.items);
	tw_map_deinit(&texts->numbers);
	tw_arena_deinit(&texts->arena);
}
