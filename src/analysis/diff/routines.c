#include "analysis/diff/routines.h"

#define LEA_BYTES 7

bool tw_names_loader(const char *image, const char *function)
{
	const char *name = tw_base_name(image);
	return tw_starts_with(name, "ld-linux") || tw_starts_with(name, "ld-2.") ||
	       tw_starts_with(name, "ld.so") || tw_starts_with(function, "_dl_") ||
	       tw_starts_with(function, "__tunable");
}

// Whether it is one of the words, perhaps as __GI___libc_WORD, __WORD_avx2 or WORD@plt.
static bool is_among(const char *name, const char *words)
{
	static const char *const prefixes[] = { "GI_",  "libc_", "new_", "rust_",
						"rdl_", "je_",   "tc_",  "mi_" };
	bool is_reserved = tw_starts_with(name, "__");
	for (size_t i = 0; i < TW_COUNT(prefixes); i++) {
		name += strspn(name, "_");
		name += tw_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	}
	for (size_t size; *words; words += size + !!words[size]) {
		size = strcspn(words, " ");
		if (!strncmp(name, words, size) &&
		    (!name[size] || strchr("@.", name[size]) || (is_reserved && name[size] == '_')))
			return true;
	}
	return false;
}

bool tw_names_allocator(const char *function)
{
	return tw_starts_with(function, "operator new") ||
	       tw_starts_with(function, "operator delete") ||
	       (tw_starts_with(function, "__r") && is_among(function, "alloc dealloc")) ||
	       is_among(function,
			"malloc calloc realloc reallocarray free cfree memalign aligned_alloc "
			"posix_memalign valloc pvalloc malloc_usable_size malloc_trim "
			"RtlAllocateHeap RtlReAllocateHeap RtlFreeHeap");
}

bool tw_names_string_routine(const char *function)
{
	return is_among(function,
			"memcpy mempcpy memmove memset memcmp memcmpeq memchr memrchr rawmemchr "
			"memmem bcmp bcopy bzero strlen strnlen strcpy strncpy stpcpy stpncpy "
			"strcat strncat strcmp strncmp strcasecmp strncasecmp strcasecmp_l "
			"strncasecmp_l strchr strchrnul strrchr strstr strspn strcspn strpbrk "
			"wcslen wcsnlen wcscpy wcscmp wcsncmp wcschr wcsrchr wmemchr wmemcmp "
			"wmemset") ||
	       !strcmp(function, "index") || !strcmp(function, "rindex");
}

// On x86-64, each version's address is taken by lea REG, [rip + N].
static struct tw_error *read_resolver(const struct tw_image *image,
				      const struct tw_symbol_entry *resolver, struct tw_map *starts)
{
	for (uint64_t at = resolver->address; at + LEA_BYTES <= resolver->end; at++) {
		uint64_t offset = tw_layout_offset(&image->layout, at);
		if (offset >= image->bytes.size || image->bytes.size - offset < LEA_BYTES)
			break;
		const uint8_t *code = image->bytes.data + offset;
		if ((code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 5)
			TW_TRY(tw_map_set(starts,
					  at + LEA_BYTES + (uint64_t)(int32_t)tw_load(code + 3, 4),
					  image->index, 1));
	}
	return NULL;
}

struct tw_error *tw_find_string_routines(const struct tw_image *image, struct tw_map *starts)
{
	TW_EACH (symbol, &image->names->symbols.entries)
		if (symbol->is_resolver && image->layout.mode == TW_MODE_X86_64 &&
		    tw_names_string_routine(symbol->name))
			TW_TRY(read_resolver(image, symbol, starts));
	return NULL;
}
