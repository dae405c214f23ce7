#include "gpu/gtreplay/tools.h"

#include "base/library.h"
#include "base/plugins.h"
#include "gpu/check/checkers.h"

#include <dirent.h>
#include <setjmp.h>

struct guard {
	jmp_buf place;
	struct guard *outer;
	struct tw_error *volatile error;
};

struct entry {
	struct tw_tools *tools;
	void (*call)(int argc, const char *argv[]);
	int argc;
	const char **argv;
	// For each word, whether a knob has taken it; and the knobs, in words.
	bool *is_taken;
	struct tw_buffer knobs;
	bool has_started;
};

// The interface passes no handle for these.
static _Thread_local struct guard *innermost;
static _Thread_local struct entry *entering;

struct tw_error *tw_tools_guard(void (*call)(void *context), void *context)
{
	struct guard guard = { .outer = innermost };
	innermost = &guard;
	if (!setjmp(guard.place))
		call(context);
	innermost = guard.outer;
	return guard.error;
}

void tw_tools_raise(struct tw_error *error)
{
	if (error && innermost) {
		innermost->error = error;
		longjmp(innermost->place, 1);
	}
	tw_error_free(error);
}

void tw_gtreplay_fail(const char *file, int line, const char *message)
{
	message = message ? message : "it failed";
	tw_tools_raise(file ? tw_error_new(TW_ERR_USAGE, "%s:%d: %s", file, line, message)
			    : tw_error_new(TW_ERR_USAGE, "%s", message));
}

static void add_hook(tw_tool_hooks *hooks, GTReplayKernelCallback *call)
{
	uint32_t tool = (uint32_t)entering->tools->loaded.count - 1;
	if (call)
		tw_tools_raise(TW_PUSH(hooks, (struct tw_tool_hook){ call, tool }));
}

void GTReplay_RegisterOnKernelBuildCallback(GTReplayKernelCallback *cb)
{
	if (entering)
		add_hook(&entering->tools->builds, cb);
}

void GTReplay_RegisterOnKernelCompleteCallback(GTReplayKernelCallback *cb)
{
	if (entering)
		add_hook(&entering->tools->completions, cb);
}

void GTReplay_Start(void)
{
	if (entering)
		entering->has_started = true;
}

const char *tw_gtreplay_knob(const char *name, const char *help)
{
	struct entry *entry = entering;
	const char *value = NULL;
	if (!entry || !name)
		return NULL;
	help = help ? help : "";
	tw_buffer_format(&entry->knobs, "%s--%s (%.*s)", entry->knobs.size ? ", " : "", name,
			 (int)strcspn(help, "\n"), help);
	for (int i = 1; i < entry->argc; i++) {
		if (!tw_starts_with(entry->argv[i], "--") || strcmp(entry->argv[i] + 2, name) != 0)
			continue;
		bool has_value = i + 1 < entry->argc && !tw_starts_with(entry->argv[i + 1], "--");
		entry->is_taken[i] = entry->is_taken[i + has_value] = true;
		value = has_value ? entry->argv[i + 1] : "";
	}
	return value;
}

void tw_gtreplay_check_knobs(void)
{
	const struct entry *entry = entering;
	for (int i = 1; entry && i < entry->argc; i++)
		if (!entry->is_taken[i])
			tw_tools_raise(tw_error_new(
				TW_ERR_USAGE, "there is no knob %s; it has %s%.*s", entry->argv[i],
				entry->knobs.size ? "" : "none", (int)entry->knobs.size,
				entry->knobs.size ? (const char *)entry->knobs.data : ""));
}

static struct tw_error *refuse_name(const char *name)
{
	char folder[PATH_MAX];
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	struct dirent **files = NULL;
	int count = tw_plugin_path("tools", folder) ? scandir(folder, &files, NULL, alphasort) : 0;
	for (int i = 0; i < count; i++) {
		const char *file = files[i]->d_name;
		if (tw_ends_with(file, ".so"))
			tw_buffer_format(&names, "%.*s, ", (int)strlen(file) - 3, file);
		free(files[i]);
	}
	free(files);
	if (!names.size)
		return tw_error_new(TW_ERR_USAGE,
				    "there are no tools in %s; set TRACEWALK_PLUGINS to the folder "
				    "`plugins` of the build",
				    folder);
	tw_buffer_format(&names, "or a path such as ./%s.so; or one of the checkers", name);
	for (size_t i = 0; tw_gpu_checker_name(i); i++)
		tw_buffer_format(&names, "%s %s", i ? "," : "", tw_gpu_checker_name(i));
	return tw_error_new(TW_ERR_USAGE, "there is no tool '%s'; give %.*s", name, (int)names.size,
			    names.data);
}

static struct tw_error *open_library(struct tw_tools *tools, const char *name, void **out)
{
	char shipped[PATH_MAX];
	bool is_path = strchr(name, '/') || tw_ends_with(name, ".so");
	const char *path = tw_arena_format(&tools->arena, "%s%s%s",
					   !is_path            ? "tools/"
					   : strchr(name, '/') ? ""
							       : "./",
					   name, is_path ? "" : ".so");
	TW_NEED(path);
	if (!is_path && !tw_plugin_path(path, shipped))
		return refuse_name(name);
	TW_NEED(TW_RESERVE(&tools->loaded, 1));
	tw_plugins_share_symbols();
	if (!(*out = dlopen(is_path ? path : shipped, RTLD_NOW | RTLD_LOCAL)))
		return tw_error_new(
			TW_ERR_USAGE,
			"cannot load the tool %s; docs/gpu-tools.md says how to build one",
			dlerror());
	tools->loaded.items[tools->loaded.count++] = *out;
	for (size_t i = 0; i + 1 < tools->loaded.count; i++)
		if (tools->loaded.items[i] == *out)
			return tw_error_new(TW_ERR_USAGE, "the tool %s is named twice", name);
	return NULL;
}

static void enter(void *context)
{
	struct entry *entry = context;
	entry->call(entry->argc, entry->argv);
}

struct tw_error *tw_tools_load(struct tw_tools *tools, const struct tw_gpu_tool *tool)
{
	struct entry entry = { tools, .argc = (int)tool->word_count + 1 };
	void *library = NULL;
	TW_TRY(open_library(tools, tool->name, &library));
	if (!tw_find_function(library, "GTReplay_Entry", &entry.call))
		return tw_error_new(TW_ERR_USAGE, "%s is no tool: it exports no GTReplay_Entry",
				    tool->name);
	TW_NEED(entry.argv =
			tw_arena_alloc(&tools->arena, (tool->word_count + 2) * sizeof(char *)));
	TW_NEED(entry.is_taken = tw_arena_alloc(&tools->arena, tool->word_count + 1));
	entry.argv[0] = tool->name;
	for (size_t i = 0; i < tool->word_count; i++)
		entry.argv[i + 1] = tool->words[i];
	entering = &entry;
	struct tw_error *error = tw_tools_guard(enter, &entry);
	entering = NULL;
	tw_buffer_deinit(&entry.knobs);
	fflush(stdout);
	if (!error && !entry.has_started)
		error = tw_error_new(TW_ERR_USAGE, "its GTReplay_Entry must call GTReplay_Start");
	return tw_error_about(tool->name, error);
}

void tw_tools_deinit(struct tw_tools *tools)
{
	TW_EACH (library, &tools->loaded)
		dlclose(*library);
	free(tools->loaded.items);
	free(tools->builds.items);
	free(tools->completions.items);
	tw_arena_deinit(&tools->arena);
}
