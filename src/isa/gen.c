// libiga64, which is loaded on first use. Its text is read rather than its enumerations, since
// their numbers change between versions and it gives no regions for some registers.
#include "isa/gen.h"

#include "base/library.h"

#include <pthread.h>

#define NUMERIC_LABELS 1u
#define HEX_FLOATS 4u
#define COMPACTED_BYTES 8

static struct {
	void *(*create)(uint32_t platform, const void *bytes, size_t size, int *status,
			char *problem, size_t problem_size, int scoreboard_mode);
	void (*destroy)(void *view);
	int32_t (*size_at)(const void *view, int32_t offset);
	size_t (*text_at)(const void *view, int32_t offset, char *text, size_t size,
			  uint32_t options, void *labeller, void *context);
	bool is_loaded;
} api;

static void load(void)
{
	const char *chosen = secure_getenv("TRACEWALK_IGA");
	void *library =
		dlopen(chosen && *chosen ? chosen : "libiga64.so.1", RTLD_LAZY | RTLD_LOCAL);
	api.is_loaded = library && tw_find_function(library, "kv_create", &api.create) &&
			tw_find_function(library, "kv_delete", &api.destroy) &&
			tw_find_function(library, "kv_get_inst_size", &api.size_at) &&
			tw_find_function(library, "kv_get_inst_syntax", &api.text_at);
}

struct tw_error *tw_gen_require(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return api.is_loaded ? NULL
			     : tw_error_new(TW_ERR_UNSUPPORTED,
					    "Intel's GPU disassembler, libiga64, cannot be loaded; "
					    "install the package libigc1");
}

// Drops the comment, and leaves one space between words.
static void tidy(char *text)
{
	char *end = text;
	for (const char *next = text; *next && !tw_starts_with(next, "//"); next++)
		if (*next != ' ' || (end > text && end[-1] != ' '))
			*end++ = *next;
	*end = '\0';
	tw_trim(text);
}

static struct tw_error *read_view(const void *view, size_t size, struct tw_gen_code *code)
{
	for (int32_t offset = 0, step; (size_t)offset < size; offset += step) {
		char text[512] = "";
		if ((step = api.size_at(view, offset)) <= 0)
			return tw_error_new(TW_ERR_FORMAT,
					    "the code at offset %#" PRIx32 " cannot be decoded",
					    (uint32_t)offset);
		api.text_at(view, offset, text, sizeof text - 1, NUMERIC_LABELS | HEX_FLOATS, NULL,
			    NULL);
		tidy(text);
		struct tw_gen_insn insn = { tw_arena_string(&code->arena, text),
					    .offset = (uint32_t)offset };
		TW_NEED(insn.text);
		tw_gen_parse(&insn);
		TW_TRY(TW_PUSH(&code->insns, insn));
	}
	return NULL;
}

struct tw_error *tw_gen_decode(uint32_t platform, struct tw_bytes bytes, struct tw_gen_code *code)
{
	char problem[256] = "";
	int status = 0;
	TW_TRY(tw_gen_require());
	// The library crashes on less than one instruction.
	if (!bytes.size || bytes.size % COMPACTED_BYTES)
		return tw_error_new(TW_ERR_FORMAT, "the code ends within an instruction");
	void *view = api.create(platform, bytes.data, bytes.size, &status, problem,
				sizeof problem - 1, 0);
	problem[strcspn(problem, "\n")] = '\0';
	struct tw_error *error =
		view ? read_view(view, bytes.size, code)
		     : tw_error_new(TW_ERR_FORMAT, "the code cannot be decoded: %s", problem);
	if (view)
		api.destroy(view);
	return error;
}

void tw_gen_code_deinit(struct tw_gen_code *code)
{
	free(code->insns.items);
	tw_arena_deinit(&code->arena);
}
