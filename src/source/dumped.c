#include "source/dumped.h"

#include "flow/segment.h"
#include "image/debug_file.h"
#include "image/dump_file.h"

// Packets are searched for changes of CR3 about this many at a time.
#define SEARCH_BYTES TW_MIB

bool tw_dumped_is_kernel(const struct tw_recording *recording, const struct tw_image *image)
{
	const struct tw_dump *dump = recording->memory.images.dump;
	return dump && (dump->kernel_offset || dump->kernel_id.size) &&
	       image->layout.format == TW_FORMAT_ELF && image->layout.segments.count &&
	       image->layout.segments.items->address >> 63;
}

struct tw_error *tw_dumped_place_kernel(struct tw_recording *recording, struct tw_image *image)
{
	const struct tw_dump *dump = recording->memory.images.dump;
	char wanted[TW_BUILD_ID_TEXT_BYTES], found[TW_BUILD_ID_TEXT_BYTES];
	if (dump->kernel_id.size && !tw_build_id_matches(&dump->kernel_id, &image->layout.build_id))
		return tw_error_new(
			TW_ERR_MISSING_IMAGE,
			"the build id of %s (%s) differs from that of the dump's kernel "
			"(%s); pass --image with the vmlinux that ran",
			image->name, tw_build_id_text(&image->layout.build_id, found),
			tw_build_id_text(&dump->kernel_id, wanted));
	return tw_memory_place(&recording->memory, TW_SPACE_KERNEL, image,
			       (image->layout.segments.items->address & ~(TW_PAGE_BYTES - 1)) +
				       dump->kernel_offset);
}

static struct tw_error *find_kernel(struct tw_recording *recording)
{
	struct tw_images *images = &recording->memory.images;
	struct tw_image *image;
	char path[PATH_MAX];
	if (!tw_debug_file_path(images->sysroot, &images->dump->kernel_id, path) ||
	    !tw_is_file(path))
		return NULL;
	TW_TRY(tw_images_open(images, path, &image));
	return tw_dumped_is_kernel(recording, image) ? tw_dumped_place_kernel(recording, image)
						     : NULL;
}

struct tw_error *tw_dumped_adopt(struct tw_recording *recording, struct tw_dump *dump,
				 const struct tw_open_options *options)
{
	TW_TRY(tw_memory_attach(&recording->memory, dump));
	if (options->cr3)
		dump->root = tw_root_of(options->cr3);
	if (options->page_levels)
		dump->levels = (unsigned)options->page_levels;
	if (dump->cpu.family)
		recording->config.cpu = dump->cpu;
	if (dump->is_32_bit)
		recording->config.first_mode = TW_MODE_X86_32;
	if (dump->warning)
		TW_TRY(tw_recording_warn(recording, "%s", dump->warning));
	return find_kernel(recording);
}

// Raw memory looks like raw code, so it is told by --cr3 and by having no address.
static struct tw_error *find_among_images(struct tw_dump *dump,
					  const struct tw_open_options *options,
					  const struct tw_image_option **used)
{
	for (size_t i = 0; i < options->image_count && !*used; i++) {
		if (options->images[i].address != TW_UNKNOWN)
			continue;
		tw_file_deinit(&dump->file);
		TW_TRY(tw_file_init(&dump->file, options->images[i].path));
		struct tw_bytes file = dump->file.bytes;
		if (tw_is_dump(file) || (options->cr3 && !tw_is_elf(file) && !tw_is_pe(file)))
			*used = &options->images[i];
	}
	return NULL;
}

struct tw_error *tw_dumped_attach(struct tw_recording *recording, const char *path,
				  const struct tw_source *source,
				  const struct tw_open_options *options,
				  const struct tw_image_option **used)
{
	TW_AUTO(tw_dump) struct tw_dump *dump = NULL;
	TW_TRY(tw_dump_open(&dump));
	if (source->is_memory && source->is_memory(recording->file.bytes, options)) {
		TW_TRY(tw_error_about(path, tw_dump_read_file(dump, recording->file.bytes)));
		recording->container = dump->kind;
	} else {
		if (source->takes_dump)
			TW_TRY(find_among_images(dump, options, used));
		if (!*used)
			return NULL;
		TW_TRY(tw_error_about((*used)->path, tw_dump_read_file(dump, dump->file.bytes)));
	}
	return tw_dumped_adopt(recording, TW_TAKE(dump), options);
}

struct follower {
	struct tw_recording *recording;
	struct tw_window window;
	// By page table, and the space that the stream had before.
	struct tw_map views;
	TW_VEC(struct tw_switch) switches;
	uint32_t parent;
	bool has_guest, has_host;
};

static void deinit_follower(struct follower *follower)
{
	tw_window_deinit(&follower->window);
	tw_map_deinit(&follower->views);
	free(follower->switches.items);
}

static struct tw_error *add_switch(struct follower *follower, struct tw_switch to, uint64_t root)
{
	struct tw_memory *memory = &follower->recording->memory;
	if (!(to.view = tw_map_get(&follower->views, root, follower->parent))) {
		uint32_t space;
		TW_TRY(tw_memory_add_space(memory, follower->parent, &space));
		memory->spaces.items[space].root = root;
		TW_TRY(tw_memory_view(memory, space, UINT32_MAX, &to.view));
		TW_TRY(tw_map_set(&follower->views, root, follower->parent, to.view));
	}
	size_t count = follower->switches.count;
	return count && follower->switches.items[count - 1].view == to.view
		       ? NULL
		       : TW_PUSH(&follower->switches, to);
}

static struct tw_error *search_segment(struct follower *follower, const struct tw_segment *segment)
{
	static const uint8_t pip[] = { TW_OP_EXTENDED, TW_EXT_PIP };
	if (!memmem(segment->start, (size_t)(segment->end - segment->start), pip, sizeof pip))
		return NULL;
	struct tw_packet_reader in = { .at = segment->start, .end = segment->end };
	struct tw_switch to = *segment->stream->switches;
	while (in.at < in.end) {
		struct tw_packet packet;
		tw_packet_read(&in, &packet);
		if (packet.type <= TW_PACKET_CUT)
			in.at = tw_segment_next_sync(segment, in.at + 1);
		if (packet.type != TW_PACKET_PIP)
			continue;
		*(packet.payload & TW_PIP_GUEST ? &follower->has_guest : &follower->has_host) =
			true;
		to.when = segment->stream->origin + segment->offset +
			  (uint64_t)(in.at - segment->start);
		if (follower->recording->memory.images.dump->is_physical)
			TW_TRY(add_switch(follower, to, tw_root_of(tw_pip_cr3(packet.payload))));
	}
	return NULL;
}

static struct tw_error *follow_stream(struct follower *follower, struct tw_stream *stream)
{
	struct tw_recording *recording = follower->recording;
	uint64_t size = stream->info.size_bytes, start, end;
	follower->parent = recording->memory.views.items[stream->switches->view].space;
	follower->switches.count = 0;
	TW_TRY(add_switch(follower, *stream->switches, 0));
	TW_TRY(tw_window_find_sync(&follower->window, stream, 0, size, &start));
	for (; start < size; start = end) {
		struct tw_segment segment;
		TW_TRY(tw_window_find_sync(&follower->window, stream,
					   TW_MIN(start + SEARCH_BYTES, size), size, &end));
		TW_TRY(tw_segment_load(&follower->window, stream, start, end, &segment));
		TW_TRY(search_segment(follower, &segment));
	}
	stream->switch_count = follower->switches.count;
	TW_NEED(stream->switches = tw_arena_copy(&recording->arena, follower->switches.items,
						 stream->switch_count * sizeof *stream->switches));
	return NULL;
}

struct tw_error *tw_dumped_follow_paging(struct tw_recording *recording)
{
	TW_CLEANUP(deinit_follower) struct follower follower = { .recording = recording };
	TW_EACH (stream, &recording->streams)
		TW_TRY(follow_stream(&follower, stream));
	recording->config.is_within_guest = follower.has_guest && !follower.has_host;
	return NULL;
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	return tw_is_dump(file);
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	(void)options;
	struct tw_bytes ipt = recording->memory.images.dump->ipt;
	if (ipt.size)
		return tw_ipt_load(recording, ipt);
	return tw_error_new(
		TW_ERR_FORMAT,
		"a dump of memory, which does not say where a trace lies; name the ring "
		"with /offline /output_base N /output_mask N, or open the trace's own "
		"file and pass this one with --image");
}

const struct tw_source tw_source_dump = {
	.name = "dump", .is_memory = detect, .detect = detect, .load = load
};
