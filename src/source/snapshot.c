// A folder in Arm's debug and trace snapshot format, as Arm DS and CSAL write it.
#include "base/limits.h"
#include "base/loose_path.h"
#include "base/number.h"
#include "format/ini.h"
#include "source/cores.h"

// The largest chips have some hundreds.
#define MAX_DEVICES 4096

struct device {
	struct tw_ini ini;
	const char *name, *type;
	// With a core's dumps, or TW_NO_SPACE.
	uint32_t space;
};

struct snapshot {
	struct tw_recording *recording;
	struct tw_ini trace;
	TW_VEC(struct device) devices;
	// By the numbers of `cores`.
	TW_VEC(const char *) buffer_names;
	TW_VEC(struct tw_file) files;
	struct tw_cores cores;
	// Paths to one more than an image's index; and hashes of dumps, and of lists of them.
	struct tw_map images, dumps, spaces;
	// Of all the files that were read.
	uint64_t identity;
	struct tw_arena arena;
};

static void deinit_snapshot(struct snapshot *snapshot)
{
	TW_EACH (file, &snapshot->files)
		tw_file_deinit(file);
	free(snapshot->files.items);
	free(snapshot->devices.items);
	free(snapshot->buffer_names.items);
	tw_cores_deinit(&snapshot->cores);
	tw_map_deinit(&snapshot->images);
	tw_map_deinit(&snapshot->dumps);
	tw_map_deinit(&snapshot->spaces);
	tw_arena_deinit(&snapshot->arena);
}

static const char *find_file(struct snapshot *snapshot, const char *name)
{
	return tw_loose_path_find(&snapshot->arena, snapshot->recording->memory.images.folder,
				  name);
}

static struct tw_error *read_file(struct snapshot *snapshot, const char *name, struct tw_bytes *out)
{
	const char *path = find_file(snapshot, name);
	if (!path)
		return tw_error_new(TW_ERR_FORMAT,
				    "it names the file %s, which is not there; copy the "
				    "whole folder of the snapshot",
				    name);
	TW_TRY(TW_PUSH(&snapshot->files, (struct tw_file){ 0 }));
	struct tw_file *file = &snapshot->files.items[snapshot->files.count - 1];
	TW_TRY(tw_file_init(file, path));
	snapshot->identity = tw_hash(snapshot->identity, &file->identity, sizeof file->identity);
	*out = file->bytes;
	return NULL;
}

static struct tw_error *read_ini(struct snapshot *snapshot, const char *name, struct tw_ini *out)
{
	struct tw_bytes bytes = { 0 };
	TW_TRY(read_file(snapshot, name, &bytes));
	return tw_error_about(name, tw_ini_parse(&snapshot->arena, bytes, out));
}

static struct tw_error *read_number(const struct tw_ini *ini, const char *section, const char *key,
				    uint64_t *out)
{
	const char *text = tw_ini_get(ini, section, key);
	return !text || tw_number_parse(text, strlen(text), 10, out)
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "[%s] has the %s '%s', which is no number",
				      section, key, text);
}

// Leaves `out` NULL if the file is missing or empty.
static struct tw_error *open_dump(struct snapshot *snapshot, const char *name,
				  struct tw_image **out)
{
	struct tw_images *images = &snapshot->recording->memory.images;
	const char *path = find_file(snapshot, name);
	uint32_t known = tw_map_get_text(&snapshot->images, path ? path : name);
	if (!known && path && tw_succeeded(tw_images_open_memory(images, path, out)))
		return tw_map_set_text(&snapshot->images, path, (*out)->index + 1);
	*out = known && known != UINT32_MAX ? images->all.items[known - 1] : NULL;
	if (known)
		return NULL;
	TW_TRY(tw_map_set_text(&snapshot->images, path ? path : name, UINT32_MAX));
	return tw_recording_warn(snapshot->recording, "%s: this dump of memory is missing or empty",
				 name);
}

// `section` has the entries of one dump.
static struct tw_error *read_dump(struct snapshot *snapshot, struct tw_ini section,
				  struct tw_mapping *out)
{
	const char *heading = section.items->section, *file = tw_ini_get(&section, heading, "file");
	uint64_t size = 0;
	*out = (struct tw_mapping){ .start = TW_UNKNOWN };
	TW_TRY(read_number(&section, heading, "address", &out->start));
	TW_TRY(read_number(&section, heading, "offset", &out->offset));
	TW_TRY(read_number(&section, heading, "length", &size));
	if (!file || out->start == TW_UNKNOWN)
		return tw_error_new(TW_ERR_FORMAT, "[%s] needs a file and an address", heading);
	TW_TRY(open_dump(snapshot, file, &out->image));
	uint64_t there = out->image ? out->image->bytes.size : 0;
	there -= TW_MIN(there, out->offset);
	out->end = tw_add_clamped(out->start, size ? TW_MIN(size, there) : there);
	return NULL;
}

// Each core sees its own dumps, and beneath them those of all the others. A first pass gives the
// hash of its list, so that cores with the same list share a space.
static struct tw_error *map_dumps(struct snapshot *snapshot, const struct device *device,
				  uint64_t *hash)
{
	struct tw_memory *memory = &snapshot->recording->memory;
	const struct tw_ini_entry *end = device->ini.items + device->ini.count;
	for (struct tw_ini section = { device->ini.items, 0 };
	     (section.items += section.count) < end;) {
		struct tw_mapping dump;
		for (section.count = 1;
		     section.items + section.count < end &&
		     section.items[section.count].section_number == section.items->section_number;)
			section.count++;
		if (strncasecmp(section.items->section, "dump", 4) != 0)
			continue;
		TW_TRY(read_dump(snapshot, section, &dump));
		if (!dump.image)
			continue;
		uint64_t facts[] = { dump.start, dump.end, dump.offset, dump.image->index };
		uint64_t own = tw_hash(0, facts, sizeof facts);
		*hash = tw_hash(*hash, facts, sizeof facts);
		if (device->space != TW_NO_SPACE)
			TW_TRY(tw_memory_map(memory, device->space, dump));
		else if (!tw_map_get(&snapshot->dumps, own, 0))
			TW_TRY(tw_memory_map(memory, TW_SPACE_KERNEL, dump));
		TW_TRY(tw_map_set(&snapshot->dumps, own, 0, 1));
	}
	return NULL;
}

static struct tw_error *add_device(struct snapshot *snapshot, const char *file)
{
	struct device device = { .space = TW_NO_SPACE };
	uint64_t hash = 0;
	TW_TRY(tw_limit_check(snapshot->devices.count + 1, MAX_DEVICES, "devices",
			      "take those that are not needed out of [device_list]"));
	TW_TRY(read_ini(snapshot, file, &device.ini));
	device.name = tw_ini_get(&device.ini, "device", "name");
	device.type = tw_ini_get(&device.ini, "device", "type");
	if (!device.name)
		return tw_error_new(TW_ERR_FORMAT, "%s: its [device] has no name", file);
	TW_TRY(tw_error_about(file, map_dumps(snapshot, &device, &hash)));
	device.space = tw_map_get(&snapshot->spaces, hash, 0);
	if (!device.space) {
		TW_TRY(tw_memory_add_space(&snapshot->recording->memory, TW_NO_SPACE,
					   &device.space));
		TW_TRY(tw_map_set(&snapshot->spaces, hash, 0, device.space));
		TW_TRY(map_dumps(snapshot, &device, &hash));
	}
	return TW_PUSH(&snapshot->devices, device);
}

static struct tw_error *add_buffer(struct snapshot *snapshot, const char *section)
{
	const char *format = tw_ini_get(&snapshot->trace, section, "format"),
		   *files = tw_ini_get(&snapshot->trace, section, "file");
	struct tw_core_trace trace = { snapshot->cores.buffers.count, { 0 } };
	enum tw_etm_framing framing = TW_FRAMING_MEMORY;
	if (format && !tw_etm_framing_named(format, &framing))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "[%s] has the format '%s'; this version reads "
				    "coresight, source_data, tpiu and dstream_coresight",
				    section, format);
	char *rest = tw_arena_string(&snapshot->arena, files);
	TW_NEED(rest);
	for (char *file; (file = strsep(&rest, ","));) {
		TW_TRY(read_file(snapshot, tw_trim(file), &trace.bytes));
		TW_TRY(TW_PUSH(&snapshot->cores.traces, trace));
	}
	TW_TRY(TW_PUSH(&snapshot->buffer_names, section));
	return TW_PUSH(&snapshot->cores.buffers, framing);
}

// The section of the buffer that a source writes to, or NULL. With no list, there is only one.
static const char *buffer_section(const struct tw_ini *trace, const char *source)
{
	const char *wanted = tw_ini_get(trace, "source_buffers", source);
	TW_EACH (entry, trace)
		if (!wanted && !strcasecmp(entry->section, "source_buffers"))
			return NULL;
	size_t size = wanted ? strcspn(wanted, ",") : 0;
	while (size && wanted[size - 1] == ' ')
		size--;
	TW_EACH (entry, trace) {
		bool is_wanted = !wanted ? !strcasecmp(entry->key, "file")
					 : !strcasecmp(entry->key, "name") &&
						   strlen(entry->value) == size &&
						   !strncasecmp(entry->value, wanted, size);
		if (is_wanted && tw_ini_get(trace, entry->section, "file"))
			return entry->section;
	}
	return NULL;
}

static const struct device *core_of(const struct snapshot *snapshot, const struct device *source)
{
	TW_EACH (entry, &snapshot->trace) {
		if (strcasecmp(entry->value, source->name) != 0 ||
		    strcasecmp(entry->section, "core_trace_sources") != 0)
			continue;
		TW_EACH (device, &snapshot->devices)
			if (!strcasecmp(device->name, entry->key))
				return device;
	}
	return source;
}

static struct tw_error *add_source(struct snapshot *snapshot, const struct device *source)
{
	const char *section = buffer_section(&snapshot->trace, source->name);
	const struct device *device = core_of(snapshot, source);
	struct tw_core core = { .etm.protocol =
					tw_etm_protocol_named(source->type ? source->type : ""),
				.space = device->space };
	if (!core.etm.protocol || !section)
		return NULL;
	tw_etm_set_core(&core.etm, device->type ? device->type : "");
	TW_NEED(core.name = tw_arena_string(&snapshot->arena, device->name));
	TW_EACH (entry, &source->ini)
		if (!strcasecmp(entry->section, "regs"))
			TW_TRY(tw_etm_set(&core.etm, entry->key, entry->value));
	while (core.buffer < snapshot->buffer_names.count &&
	       snapshot->buffer_names.items[core.buffer] != section)
		core.buffer++;
	if (core.buffer == snapshot->buffer_names.count)
		TW_TRY(add_buffer(snapshot, section));
	TW_TRY(tw_etm_check(&core.etm, snapshot->cores.buffers.items[core.buffer]));
	return TW_PUSH(&snapshot->cores.cores, core);
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	TW_CLEANUP(tw_arena_deinit) struct tw_arena arena = { 0 };
	struct tw_ini ini;
	(void)options;
	if (!tw_succeeded(tw_ini_parse(&arena, file, &ini)))
		return false;
	TW_EACH (entry, &ini)
		if (!strcasecmp(entry->section, "device_list"))
			return true;
	return false;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_snapshot) struct snapshot snapshot = { .recording = recording };
	struct tw_ini ini;
	TW_TRY(tw_ini_parse(&snapshot.arena, recording->file.bytes, &ini));
	const char *metadata = tw_ini_get(&ini, "trace", "metadata");
	if (!metadata)
		return tw_error_new(TW_ERR_FORMAT, "the snapshot holds no trace: it has no [trace] "
						   "with metadata; take it with tracing on");
	TW_TRY(read_ini(&snapshot, metadata, &snapshot.trace));
	TW_TRY(read_number(&snapshot.trace, "timestamp", "frequency",
			   &snapshot.cores.frequency_hz));
	TW_EACH (entry, &ini)
		if (!strcasecmp(entry->section, "device_list"))
			TW_TRY(add_device(&snapshot, entry->value));
	TW_EACH (device, &snapshot.devices)
		TW_TRY(tw_error_about(device->name, add_source(&snapshot, device)));
	if (!snapshot.cores.cores.count)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"no ETM, PTM or ETE of the snapshot has a buffer, "
			"so it holds no trace of instructions; STM and ITM are not read");
	return tw_cores_load(recording, options, &snapshot.cores, snapshot.identity);
}

const struct tw_source tw_source_snapshot = { .name = "snapshot", .detect = detect, .load = load };
