// Finding the files of Windows in the local folders of a symbol path.
#ifndef TW_IMAGE_SYMBOL_STORE_H
#define TW_IMAGE_SYMBOL_STORE_H

#include "image/image.h"

// Says whether the file is the one, which ends the search.
typedef bool tw_candidate_fn(void *context, const char *path);

// Offers each file called `name` that lies in a folder of the option or of the environment: in the
// folder itself, or under `key` as a symbol store has it. True if one was taken.
bool tw_symbol_store_search(const struct tw_images *images, const char *name, const char *key,
			    tw_candidate_fn *receive, void *context);

// A PDB's GUID and age, as a store and WinDbg spell them.
const char *tw_symbol_store_key(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES]);

#endif
