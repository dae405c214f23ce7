// The bundle that lldb's `trace save` writes: a JSON file, and the files that it names.
#include "base/loose_path.h"
#include "base/number.h"
#include "format/perf_layout.h"
#include "source/recording.h"

#include <ctype.h>
#include <json-c/json.h>
#include <limits.h>

#define MAX_DESCRIPTION_BYTES (256 * TW_MIB)
#define USUAL_KERNEL_ADDRESS 0xffffffff81000000

struct bundle {
	struct tw_recording *recording;
	json_object *root;
	// One more than a thread's index by its tid, and its space.
	struct tw_map thread_numbers;
	TW_VEC(uint32_t) spaces;
	TW_VEC(struct tw_switch) switches;
};

static void deinit_bundle(struct bundle *bundle)
{
	json_object_put(bundle->root);
	tw_map_deinit(&bundle->thread_numbers);
	free(bundle->spaces.items);
	free(bundle->switches.items);
}

static json_object *member(json_object *object, const char *key)
{
	json_object *found = NULL;
	json_object_object_get_ex(object, key, &found);
	return found;
}

// NULL past the end, or if it is no list.
static json_object *item(json_object *object, const char *key, size_t index)
{
	json_object *list = member(object, key);
	return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index)
							  : NULL;
}

static const char *text_of(json_object *object, const char *key)
{
	json_object *found = member(object, key);
	return json_object_is_type(found, json_type_string) ? json_object_get_string(found) : NULL;
}

// A large number is written as a string, in either base. `out` is left as it is if there is none.
static struct tw_error *read_number(json_object *object, const char *key, bool is_needed,
				    uint64_t *out)
{
	json_object *found = member(object, key);
	const char *text = found ? json_object_get_string(found) : "";
	if ((!found && !is_needed) || tw_number_parse(text, strlen(text), 10, out))
		return NULL;
	return tw_error_new(TW_ERR_FORMAT, "\"%s\" is %s", key,
			    found ? "no whole number" : "missing");
}

static const char *find_file(struct tw_recording *recording, const char *name)
{
	char path[PATH_MAX];
	const char *folder = recording->memory.images.folder;
	if (snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && tw_is_file(path))
		return tw_arena_string(&recording->arena, path);
	return tw_loose_path_find(&recording->arena, folder, name);
}

// A file that is missing costs only its own part of the trace.
static struct tw_error *map_file(struct tw_recording *recording, const char *name,
				 struct tw_bytes *out)
{
	const char *path = name ? find_file(recording, name) : NULL;
	*out = (struct tw_bytes){ 0 };
	if (!path)
		return name ? tw_recording_warn(recording, "%s: not found, so its trace is missing",
						name)
			    : NULL;
	TW_TRY(TW_PUSH(&recording->more_files, (struct tw_file){ 0 }));
	struct tw_file *file = &recording->more_files.items[recording->more_files.count - 1];
	TW_TRY(tw_file_init(file, path));
	*out = file->bytes;
	return NULL;
}

static const char *trace_name(json_object *owner)
{
	return text_of(owner, member(owner, "iptTrace") ? "iptTrace" : "traceBuffer");
}

// Only an image's own headers say where its parts lie, so it is found at once.
static struct tw_error *add_module(struct tw_recording *recording, uint32_t space,
				   json_object *module, uint64_t address)
{
	struct tw_images *images = &recording->memory.images;
	const char *file = text_of(module, "file"), *uuid = text_of(module, "uuid");
	const char *name = text_of(module, "systemPath") ? text_of(module, "systemPath") : file;
	const char *path = file ? find_file(recording, file) : NULL;
	struct tw_build_id id = { 0 };
	struct tw_image *image;
	TW_TRY(read_number(module, "loadAddress", address == TW_UNKNOWN, &address));
	if (!name)
		return tw_error_new(TW_ERR_FORMAT, "a module has no \"systemPath\"");
	// Four bytes are lldb's checksum of a file that has no build id.
	if (uuid && tw_build_id_parse(uuid, strlen(uuid), &id) && id.size <= 4)
		id.size = 0;
	TW_TRY(tw_images_add(images, name, TW_IMAGE_SOUGHT, &image));
	image->recorded_id = id;
	image->usual_path = path;
	TW_TRY(tw_image_load(images, image));
	if (image->problem)
		return tw_recording_warn(recording, "%s", image->problem);
	return tw_memory_place(&recording->memory, space, image, address);
}

static struct tw_error *add_process(struct bundle *bundle, json_object *process)
{
	struct tw_recording *recording = bundle->recording;
	struct tw_recorded_thread ids = { TW_UNKNOWN, TW_UNKNOWN, NULL };
	const char *triple = text_of(process, "triple");
	json_object *each;
	uint32_t space;
	if (triple && *triple == 'i')
		recording->config.first_mode = TW_MODE_X86_32;
	TW_TRY(read_number(process, "pid", false, &ids.pid));
	TW_TRY(tw_memory_add_space(&recording->memory, TW_NO_SPACE, &space));
	for (size_t i = 0; (each = item(process, "modules", i)); i++)
		TW_TRY(add_module(recording, space, each, TW_UNKNOWN));
	for (size_t i = 0; (each = item(process, "threads", i)); i++) {
		struct tw_stream *stream;
		struct tw_bytes packets;
		TW_TRY(read_number(each, "tid", true, &ids.tid));
		TW_TRY(map_file(recording, trace_name(each), &packets));
		TW_TRY(tw_recording_add_thread(recording, ids, space, &stream));
		TW_TRY(tw_recording_add_bytes(recording, stream, packets));
		recording->streams.count -= !packets.size;
		TW_TRY(TW_PUSH(&bundle->spaces, space));
		TW_TRY(tw_map_set(&bundle->thread_numbers, ids.tid, 0,
				  (uint32_t)bundle->spaces.count));
	}
	return NULL;
}

// A thread that the bundle does not list has no code.
static struct tw_error *add_switch(struct bundle *bundle, struct tw_recorded_thread ids,
				   uint64_t tsc)
{
	uint32_t number = tw_map_get(&bundle->thread_numbers, ids.tid, 0);
	if (!number) {
		TW_TRY(tw_recording_list_thread(bundle->recording, ids));
		TW_TRY(TW_PUSH(&bundle->spaces, TW_SPACE_KERNEL));
		TW_TRY(tw_map_set(&bundle->thread_numbers, ids.tid, 0,
				  number = (uint32_t)bundle->spaces.count));
	}
	size_t count = bundle->switches.count;
	if (count && (bundle->switches.items[count - 1].thread == number - 1 ||
		      tsc < bundle->switches.items[count - 1].when))
		return NULL;
	return TW_PUSH(&bundle->switches, (struct tw_switch){ tsc, tsc, number - 1,
							      bundle->spaces.items[number - 1] });
}

// They are perf's records, each with the other thread's ids, and then its own and the time.
static struct tw_error *read_switches(struct bundle *bundle, struct tw_bytes records)
{
	for (struct tw_reader in = tw_reader_of(records); tw_reader_left(&in) && !in.overrun;) {
		uint32_t type = tw_reader_u32(&in);
		bool is_out = tw_reader_u16(&in) & TW_PERF_MISC_SWITCH_OUT;
		struct tw_reader body = tw_reader_part(&in, (uint64_t)tw_reader_u16(&in) - 8);
		struct tw_recorded_thread ids[2] = { 0 };
		for (size_t i = 0; i < TW_COUNT(ids); i++) {
			ids[i].pid = tw_reader_u32(&body);
			ids[i].tid = tw_reader_u32(&body);
		}
		uint64_t tsc = tw_time_to_tsc(&bundle->recording->scale, tw_reader_u64(&body));
		if (type != TW_PERF_SWITCH_CPU_WIDE || body.overrun)
			continue;
		if (!bundle->switches.count)
			TW_TRY(add_switch(bundle, ids[is_out], 0));
		TW_TRY(add_switch(bundle, ids[!is_out], tsc));
	}
	return NULL;
}

// Without processes, each processor is a thread.
static struct tw_error *add_processor(struct bundle *bundle, json_object *cpu)
{
	struct tw_recording *recording = bundle->recording;
	struct tw_stream made = { .info = { 0, 0, TW_UNKNOWN } }, *stream;
	struct tw_bytes packets, records = { 0 };
	TW_TRY(read_number(cpu, "id", true, &made.info.cpu));
	TW_TRY(map_file(recording, trace_name(cpu), &packets));
	if (!packets.size)
		return NULL;
	if (item(bundle->root, "processes", 0) && recording->scale.multiplier)
		TW_TRY(map_file(recording, text_of(cpu, "contextSwitchTrace"), &records));
	bundle->switches.count = 0;
	TW_TRY(read_switches(bundle, records));
	made.switches_by_time = made.switches_have_times = bundle->switches.count;
	if (!bundle->switches.count) {
		struct tw_recorded_thread ids = { TW_UNKNOWN, TW_UNKNOWN,
						  tw_arena_format(&recording->arena, "cpu %" PRIu64,
								  made.info.cpu) };
		TW_TRY(TW_PUSH(&bundle->switches,
			       (struct tw_switch){ .thread = (uint32_t)recording->threads.count,
						   .view = bundle->spaces.count
								   ? *bundle->spaces.items
								   : TW_SPACE_KERNEL }));
		TW_TRY(TW_PUSH(&bundle->spaces, bundle->switches.items->view));
		TW_TRY(tw_recording_list_thread(recording, ids));
	}
	made.switch_count = bundle->switches.count;
	TW_NEED(made.switches = tw_arena_copy(&recording->arena, bundle->switches.items,
					      made.switch_count * sizeof *made.switches));
	TW_TRY(tw_recording_add_stream(recording, made, &stream));
	return tw_recording_add_bytes(recording, stream, packets);
}

static struct tw_error *read_machine(const struct bundle *bundle)
{
	struct tw_recording *recording = bundle->recording;
	struct tw_time_scale *scale = &recording->scale;
	json_object *cpu = member(bundle->root, "cpuInfo"),
		    *clock = member(bundle->root, "tscPerfZeroConversion");
	uint64_t family = 0, model = 0, stepping = 0;
	TW_TRY(read_number(cpu, "family", false, &family));
	TW_TRY(read_number(cpu, "model", false, &model));
	TW_TRY(read_number(cpu, "stepping", false, &stepping));
	recording->config.cpu =
		(struct tw_cpu){ (uint32_t)family, (uint32_t)model, (uint32_t)stepping };
	TW_TRY(read_number(clock, "timeMult", clock, &scale->multiplier));
	TW_TRY(read_number(clock, "timeShift", clock, &scale->shift));
	TW_TRY(read_number(clock, "timeZero", clock, &scale->zero_ns));
	return scale->shift < 64 && scale->multiplier <= UINT32_MAX
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "\"tscPerfZeroConversion\" is impossible");
}

static struct tw_error *parse(struct bundle *bundle)
{
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 };
	struct tw_bytes text;
	TW_TRY(tw_text_of(bundle->recording->file.bytes, &converted, &text));
	json_tokener *parser = json_tokener_new();
	TW_NEED(parser);
	bundle->root = json_tokener_parse_ex(parser, (const char *)text.data, (int)text.size);
	enum json_tokener_error failure = json_tokener_get_error(parser);
	size_t offset = json_tokener_get_parse_end(parser);
	json_tokener_free(parser);
	if (!bundle->root)
		return tw_error_new(TW_ERR_FORMAT, "damaged JSON at byte %zu: %s", offset,
				    failure == json_tokener_continue
					    ? "it is cut short"
					    : json_tokener_error_desc(failure));
	const char *type = text_of(bundle->root, "type");
	return type && !strcasecmp(type, "intel-pt")
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "JSON, but no trace bundle of lldb, whose "
						     "\"type\" is \"intel-pt\"");
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 };
	struct tw_bytes start;
	if (file.size > MAX_DESCRIPTION_BYTES ||
	    !tw_succeeded(tw_text_of((struct tw_bytes){ file.data, TW_MIN(file.size, 256) },
				     &converted, &start)))
		return false;
	const char *wanted = "{\"";
	for (size_t i = 0; i < start.size && *wanted; i++)
		if (!isspace(start.data[i]) && start.data[i] != (uint8_t)*wanted++)
			return false;
	return !*wanted;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	(void)options;
	TW_CLEANUP(deinit_bundle) struct bundle bundle = { .recording = recording };
	json_object *each;
	TW_TRY(parse(&bundle));
	TW_TRY(read_machine(&bundle));
	recording->memory.images.takes_any_processor = false;
	if ((each = member(bundle.root, "kernel")))
		TW_TRY(add_module(recording, TW_SPACE_KERNEL, each, USUAL_KERNEL_ADDRESS));
	for (size_t i = 0; (each = item(bundle.root, "processes", i)); i++)
		TW_TRY(add_process(&bundle, each));
	for (size_t i = 0; (each = item(bundle.root, "cpus", i)); i++)
		TW_TRY(add_processor(&bundle, each));
	if (!recording->streams.count)
		return tw_error_new(
			TW_ERR_FORMAT, "the bundle has no trace: %s",
			recording->warnings.count
				? recording->warnings.items[recording->warnings.count - 1]
				: "no thread or processor has an \"iptTrace\"");
	TW_TRY(tw_recording_seal(recording));
	// Until now, each view has been a space.
	TW_EACH (stream, &recording->streams) {
		struct tw_switch *switches = (struct tw_switch *)stream->switches;
		stream->starts_anywhere = true;
		for (size_t i = 0; i < stream->switch_count; i++)
			TW_TRY(tw_memory_view(&recording->memory, switches[i].view, UINT32_MAX,
					      &switches[i].view));
	}
	return NULL;
}

const struct tw_source tw_source_bundle = {
	.name = "lldb", .names_images = true, .detect = detect, .load = load
};
