// A gdbserver that has branch tracing on. The documents are those of gdb's manual.
#include "base/number.h"
#include "format/xml.h"
#include "image/dump_file.h"
#include "source/target.h"

#include <ctype.h>
#include <elf.h>

#define MAX_THREADS 65536
#define MAX_REASON_BYTES 200
#define HOW_TO_TRACE                                                                               \
	"on a processor with Intel PT, run `record btrace pt` in gdb, let the program run, and "   \
	"`disconnect`; for a machine's stub, name its ring with /output_base and /output_mask"

struct thread_name {
	// As the protocol spells it: TID or pPID.TID.
	const char *id, *name;
};

struct download {
	struct tw_dump *dump;
	struct tw_live_target *target;
	TW_VEC(struct thread_name) threads;
	struct tw_buffer document;
	// Why the first thread without packets has none.
	const char *reason;
	bool has_branch_records;
};

static void deinit_download(struct download *download)
{
	free(download->threads.items);
	tw_buffer_deinit(&download->document);
}

static struct tw_error *add_thread(struct download *download, const char *id, size_t size,
				   const char *name)
{
	struct tw_arena *arena = &download->dump->arena;
	struct thread_name thread = { tw_arena_text(arena, id, size),
				      *name ? tw_arena_string(arena, name) : NULL };
	TW_NEED(thread.id);
	return TW_PUSH(&download->threads, thread);
}

static struct tw_error *take_thread(void *context, const struct tw_xml_element *element)
{
	const char *id = tw_xml_attribute(element, "id");
	return strcmp(element->name, "thread") != 0
		       ? NULL
		       : add_thread(context, id, strlen(id), tw_xml_attribute(element, "name"));
}

static struct tw_error *read_xml(struct download *download, const char *object, tw_xml_fn *receive)
{
	tw_remote_read_object(&download->target->remote, object, "", &download->document);
	return tw_xml_read(tw_buffer_bytes(&download->document), receive, download, NULL);
}

// A stub that lists none is asked for the trace of whichever thread it has chosen.
static struct tw_error *list_threads(struct download *download)
{
	struct tw_remote *remote = &download->target->remote;
	TW_TRY(read_xml(download, "threads", take_thread));
	for (const char *reply = download->threads.count ? ""
							 : tw_remote_ask(remote, "qfThreadInfo");
	     *reply == 'm' && download->threads.count < MAX_THREADS;
	     reply = tw_remote_ask(remote, "qsThreadInfo"))
		for (size_t size; *reply++; reply += size)
			TW_TRY(add_thread(download, reply, size = strcspn(reply, ","), ""));
	return download->threads.count ? NULL : add_thread(download, "", 0, "");
}

static struct tw_error *take_trace(void *context, const struct tw_xml_element *element)
{
	struct download *download = context;
	download->has_branch_records |= !strcmp(element->name, "block");
	if (!strcmp(element->name, "cpu"))
		download->dump->cpu = (struct tw_cpu){
			(uint32_t)strtoul(tw_xml_attribute(element, "family"), NULL, 0),
			(uint32_t)strtoul(tw_xml_attribute(element, "model"), NULL, 0),
			(uint32_t)strtoul(tw_xml_attribute(element, "stepping"), NULL, 0)
		};
	return NULL;
}

// False if anything but digits and white space is among them.
static bool parse_packets(struct tw_buffer *text)
{
	size_t digits = 0, at = 0;
	for (; at < text->size && (isxdigit(text->data[at]) || isspace(text->data[at])); at++)
		if (!isspace(text->data[at]))
			text->data[digits++] = text->data[at];
	bool is_whole = at == text->size && digits % 2 == 0;
	text->size = digits / 2;
	return tw_hex_parse((const char *)text->data, text->size, text->data) && is_whole;
}

static struct tw_recorded_thread ids_of(const struct thread_name *thread)
{
	const char *dot = strchr(thread->id, '.');
	return (struct tw_recorded_thread){ dot ? strtoull(thread->id + 1, NULL, 16) : TW_UNKNOWN,
					    *thread->id
						    ? strtoull(dot ? dot + 1 : thread->id, NULL, 16)
						    : TW_UNKNOWN,
					    thread->name };
}

static struct tw_error *read_trace(struct download *download, const struct thread_name *name)
{
	struct tw_remote *remote = &download->target->remote;
	struct tw_live_thread thread = { .ids = ids_of(name) };
	if (*name->id && *tw_remote_ask(remote, "Hg%s", name->id) == 'E')
		return NULL;
	thread.is_cut_short = !tw_remote_read_object(remote, "btrace", "all", &download->document);
	const char *reply = remote->parser.body.size ? (const char *)remote->parser.body.data : "";
	if (thread.is_cut_short && tw_starts_with(reply, "E.") && !download->reason)
		TW_NEED(download->reason =
				tw_arena_format(&download->dump->arena, "it says \"%.*s\"",
						MAX_REASON_BYTES, reply + 2));
	struct tw_error *error = tw_xml_read(tw_buffer_bytes(&download->document), take_trace,
					     download, &thread.packets);
	thread.is_cut_short |= !parse_packets(&thread.packets);
	if (!error && thread.packets.size && !(error = TW_PUSH(&download->target->threads, thread)))
		return NULL;
	tw_buffer_deinit(&thread.packets);
	return error;
}

static struct tw_error *take_library(void *context, const struct tw_xml_element *element)
{
	const char *name = tw_xml_attribute(element, "name");
	// The vdso is listed too, without a path.
	return strcmp(element->name, "library") != 0 || !strchr(name, '/')
		       ? NULL
		       : tw_dump_add_elf(((struct download *)context)->dump, name,
					 strtoull(tw_xml_attribute(element, "l_addr"), NULL, 0));
}

static struct tw_error *read_images(struct download *download)
{
	struct tw_remote *remote = &download->target->remote;
	TW_AUTO_BUFFER struct tw_buffer path = { 0 };
	tw_remote_read_object(remote, "exec-file", "", &path);
	tw_buffer_string(&path, path.size ? "" : "[program]");
	TW_TRY(tw_buffer_check(&path));
	tw_remote_read_object(remote, "auxv", "", &download->document);
	struct tw_bytes pairs = tw_buffer_bytes(&download->document);
	// The upper half of a 64-bit key is zero, where a 32-bit vector has its first value.
	download->dump->is_32_bit = tw_field(pairs, 4, 4);
	size_t word = download->dump->is_32_bit ? 4 : 8;
	for (struct tw_reader in = tw_reader_of(pairs); !in.overrun;) {
		uint64_t key = tw_reader_number(&in, word), value = tw_reader_number(&in, word);
		if (key == AT_PHDR || key == AT_SYSINFO_EHDR)
			TW_TRY(tw_dump_add_elf(download->dump,
					       key == AT_PHDR ? (const char *)path.data : "[vdso]",
					       value - value % TW_PAGE_BYTES));
	}
	return read_xml(download, "libraries-svr4", take_library);
}

struct tw_error *tw_target_inspect_process(struct tw_dump *dump)
{
	TW_CLEANUP(deinit_download) struct download download = { dump, .target = dump->context };
	const struct tw_remote *remote = &download.target->remote;
	TW_TRY(list_threads(&download));
	TW_EACH (thread, &download.threads)
		if (!remote->failure)
			TW_TRY(read_trace(&download, thread));
	if (download.target->threads.count)
		return read_images(&download);
	return tw_error_new(
		TW_ERR_UNSUPPORTED, "the target has no Intel PT trace (%s); " HOW_TO_TRACE,
		download.has_branch_records                      ? "it records in the BTS format"
		: download.reason                                ? download.reason
		: strstr(remote->features, "qXfer:btrace:read+") ? "its buffer is empty"
								 : "it cannot trace branches");
}
