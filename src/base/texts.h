// One copy of each text. A zeroed set is empty.
#ifndef TW_BASE_TEXTS_H
#define TW_BASE_TEXTS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

struct tw_texts {
	TW_VEC(const char *) all;
	struct tw_map numbers;
	struct tw_arena arena;
};

// Replaces a text by the set's own copy. NULL stays.
struct tw_error *tw_texts_keep(struct tw_texts *texts, const char **text);
void tw_texts_deinit(struct tw_texts *texts);

#endif
