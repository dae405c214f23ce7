// Choosing a source for a file, and applying the user's options and images to what it gives.
#include "base/loose_path.h"
#include "source/dumped.h"
#include "source/recording.h"
#include "source/target.h"

static const struct tw_source *const sources[] = {
	&tw_source_target,   &tw_source_ring,   &tw_source_etm,    &tw_source_tw,
	&tw_source_perf,     &tw_source_dump,   &tw_source_bundle, &tw_source_ipt,
	&tw_source_snapshot, &tw_source_tarmac, &tw_source_raw
};

static struct tw_error *check_options(const struct tw_open_options *options)
{
	const struct tw_clock_options *clock = &options->clock;
	if (!clock->cpuid_0x15_eax != !clock->cpuid_0x15_ebx)
		return tw_error_new(TW_ERR_USAGE, "--cpuid-0x15-eax and --cpuid-0x15-ebx are a "
						  "ratio: give both, and neither as 0");
	if (clock->has_mtc_freq && clock->mtc_freq > 15)
		return tw_error_new(TW_ERR_USAGE,
				    "--mtc-freq is a field of four bits: give 0 to 15");
	if (clock->nom_freq > UINT8_MAX)
		return tw_error_new(TW_ERR_USAGE,
				    "--nom-freq takes the ratio in MSR_PLATFORM_INFO[15:8], at "
				    "most 255, and not a frequency");
	if ((options->flags & TW_OPEN_TOPA) && !(options->flags & TW_OPEN_RING))
		return tw_error_new(TW_ERR_USAGE, "--topa needs --offline");
	if (options->page_levels && options->page_levels != 4 && options->page_levels != 5)
		return tw_error_new(TW_ERR_USAGE, "--page-levels takes 4 or 5");
	if (options->download_path && !(options->flags & TW_OPEN_TARGET))
		return tw_error_new(TW_ERR_USAGE, "only what a target gives can be saved so");
	return NULL;
}

struct tw_error *tw_recording_open(struct tw_recording *recording, const char **path,
				   const struct tw_open_options *options)
{
	if (options->flags & TW_OPEN_TARGET)
		return tw_memory_init(&recording->memory, options, "");
	if (tw_is_folder(*path)) {
		const char *folder = *path;
		TW_NEED(*path = tw_arena_format(&recording->arena, "%s/data", folder));
		if (!tw_is_file(*path))
			*path = tw_loose_path_find(&recording->arena, folder, "snapshot.ini");
		if (!*path)
			*path = tw_loose_path_find(&recording->arena, folder, "trace.json");
		if (!*path)
			return tw_error_new(TW_ERR_FORMAT,
					    "%s: a folder, and not one that `perf record --kcore` "
					    "made, nor one with a snapshot.ini or a trace.json; "
					    "name the trace file",
					    folder);
	}
	TW_TRY(tw_memory_init(&recording->memory, options, *path));
	if (!recording->file.bytes.size)
		TW_TRY(tw_file_init_input(&recording->file, *path));
	return recording->file.bytes.size
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "%s: the file is %s", *path,
				      recording->file.is_cut_short
					      ? "cut short before its first byte of data"
					      : "empty");
}

static bool names_images(const struct tw_recording *recording, const struct tw_source *source)
{
	const struct tw_dump *dump = recording->memory.images.dump;
	return source->names_images || (dump && dump->modules.count);
}

// Where the input names its images, a file without an address is offered in place of one of them.
static struct tw_error *add_given_image(struct tw_recording *recording,
					const struct tw_image_option *option,
					const struct tw_source *source)
{
	bool is_bare = !names_images(recording, source);
	struct tw_image *image;
	TW_TRY(tw_images_open(&recording->memory.images, option->path, &image));
	if (option->address == TW_UNKNOWN && tw_dumped_is_kernel(recording, image))
		return tw_dumped_place_kernel(recording, image);
	if (is_bare && image->layout.is_32_bit)
		recording->config.first_mode = TW_MODE_X86_32;
	if (option->address == TW_UNKNOWN && !is_bare)
		return TW_PUSH(&recording->memory.images.offered, image);
	return tw_memory_place(&recording->memory,
			       source->has_code ? TW_SPACE_KERNEL : TW_SPACE_USER_GIVEN, image,
			       option->address);
}

// Input that names no images has nothing but a hint to go by, if that has a fixed address.
static struct tw_error *add_hint(struct tw_recording *recording, const char *path,
				 const struct tw_source *source)
{
	struct tw_image *image;
	if (!tw_succeeded(tw_images_open(&recording->memory.images, path, &image)))
		return NULL;
	image->is_hint = true;
	if (names_images(recording, source))
		return TW_PUSH(&recording->memory.images.offered, image);
	return image->layout.is_fixed || image->layout.format == TW_FORMAT_PE
		       ? add_given_image(recording, &(struct tw_image_option){ path, TW_UNKNOWN },
					 source)
		       : NULL;
}

static bool is_wanted(const struct tw_images *images, const struct tw_image *offered)
{
	TW_EACH (image, &images->all)
		if (tw_image_stands_for(offered, *image))
			return true;
	return false;
}

// Refuses a file that the user placed over recorded images, if it has the build id of none of them.
static struct tw_error *check_placed(const struct tw_memory *memory,
				     const struct tw_mapping *placed)
{
	const struct tw_build_id *id = &placed->image->layout.build_id;
	const struct tw_image *other = NULL;
	TW_EACH (each, &memory->mappings) {
		const struct tw_mapping *recorded = *each;
		if (recorded->space == TW_SPACE_USER_GIVEN || recorded == memory->dumped ||
		    recorded->start >= placed->end || recorded->end <= placed->start)
			continue;
		if (!recorded->image->recorded_id.size ||
		    tw_build_id_matches(&recorded->image->recorded_id, id))
			return NULL;
		other = recorded->image;
	}
	if (!other)
		return NULL;
	char wanted[TW_BUILD_ID_TEXT_BYTES], found[TW_BUILD_ID_TEXT_BYTES];
	return tw_error_new(TW_ERR_MISSING_IMAGE,
			    "the build id of %s (%s) differs from that of %s (%s), which was "
			    "mapped there; pass --image with the file that ran",
			    placed->image->name, tw_build_id_text(id, found), other->name,
			    tw_build_id_text(&other->recorded_id, wanted));
}

// A file that stands for none of the input's images, such as a vmlinux, goes where it was linked.
struct tw_error *tw_recording_seal(struct tw_recording *recording)
{
	struct tw_memory *memory = &recording->memory;
	memory->images.takes_any_processor = false;
	TW_EACH (image, &memory->images.all)
		if ((*image)->origin == TW_IMAGE_OPENED && !(*image)->is_hint)
			TW_TRY(tw_error_about((*image)->path,
					      tw_images_check_processor(&memory->images, *image)));
	TW_EACH (each, &memory->images.offered) {
		struct tw_image *image = *each;
		if (image->is_hint || is_wanted(&memory->images, image))
			continue;
		if (image->layout.segments.count && image->layout.segments.items[0].address)
			TW_TRY(tw_memory_place(memory, TW_SPACE_USER_GIVEN, image, TW_UNKNOWN));
		else
			TW_TRY(tw_recording_warn(
				recording,
				"%s is not used: it has the name or build id of no missing file; "
				"say where it was mapped with --image FILE@ADDR",
				image->name));
	}
	TW_EACH (mapping, &memory->mappings)
		if ((*mapping)->space == TW_SPACE_USER_GIVEN &&
		    (*mapping)->image->layout.build_id.size)
			TW_TRY(check_placed(memory, *mapping));
	return tw_memory_seal(memory);
}

static void apply_options(struct tw_pt_config *config, const struct tw_open_options *options)
{
	const struct tw_clock_options *clock = &options->clock;
	if (options->cpu.family)
		config->cpu.family = options->cpu.family;
	if (options->cpu.model)
		config->cpu.model = options->cpu.model;
	if (options->cpu.stepping || (options->flags & TW_OPEN_STEPPING))
		config->cpu.stepping = options->cpu.stepping;
	// Nearly every processor with Intel PT is of family 6.
	if (config->cpu.model && !config->cpu.family)
		config->cpu.family = 6;
	if (clock->cpuid_0x15_eax) {
		config->clock.cpuid_0x15_eax = clock->cpuid_0x15_eax;
		config->clock.cpuid_0x15_ebx = clock->cpuid_0x15_ebx;
	}
	if (clock->nom_freq)
		config->clock.nom_freq = clock->nom_freq;
	if (clock->has_mtc_freq) {
		config->clock.mtc_freq = clock->mtc_freq;
		config->clock.has_mtc_freq = true;
	}
}

static const struct tw_source *find_source(struct tw_bytes file,
					   const struct tw_open_options *options)
{
	for (size_t i = 0; i < TW_COUNT(sources); i++)
		if (sources[i]->detect(file, options))
			return sources[i];
	return NULL;
}

bool tw_is_recording(struct tw_bytes file, const struct tw_open_options *options)
{
	return find_source(file, options);
}

struct tw_error *tw_recording_init(struct tw_recording *recording, const char *path,
				   const struct tw_open_options *options, const char *const *hints)
{
	const char *file = path;
	TW_TRY(check_options(options));
	TW_TRY(tw_recording_open(recording, &file, options));
	const struct tw_source *source = find_source(recording->file.bytes, options);
	if (!source)
		return tw_error_new(
			TW_ERR_FORMAT, "%s: %s", path,
			tw_is_elf(recording->file.bytes)
				? "an ELF file, not a trace; `tracewalk record` makes "
				  "a trace of a program"
			: tw_is_pe(recording->file.bytes)
				? "a Windows image, not a trace; pass it with --image"
				: "not a trace: no perf.data, no .tw recording, no Tarmac, and no "
				  "Intel PT sync point (PSB) anywhere in it; a raw CoreSight "
				  "buffer needs --etm");
	recording->container = source->name;
	recording->kind = "intel-pt";
	// Only loading shows which processor the trace is of.
	recording->memory.images.takes_any_processor = true;
	const struct tw_image_option *dump = NULL;
	if (source == &tw_source_target)
		TW_TRY(tw_error_about(path, tw_target_connect(recording, path, options)));
	else
		TW_TRY(tw_dumped_attach(recording, path, source, options, &dump));
	for (size_t i = 0; i < options->image_count; i++)
		if (&options->images[i] != dump)
			TW_TRY(add_given_image(recording, &options->images[i], source));
	for (;
	     hints && *hints && (names_images(recording, source) || options->image_count == !!dump);
	     hints++)
		TW_TRY(add_hint(recording, *hints, source));
	if (recording->file.is_cut_short)
		TW_TRY(tw_recording_warn(recording,
					 "the gzip data is cut short; what followed is missing"));
	TW_TRY(tw_error_about(path, source->load(recording, options)));
	if (recording->memory.dumped)
		TW_TRY(tw_dumped_follow_paging(recording));
	else if (options->cr3 || options->page_levels)
		TW_TRY(tw_recording_warn(recording,
					 "--cr3 and --page-levels are not used, since "
					 "there is no dump; pass one with --image FILE"));
	apply_options(&recording->config, options);
	if (!recording->config.is_from_software)
		recording->config.errata = tw_errata_of(recording->config.cpu);
	if (options->filter_count) {
		TW_NEED(recording->config.filters =
				tw_arena_copy(&recording->arena, options->filters,
					      options->filter_count * sizeof *options->filters));
		recording->config.filter_count = options->filter_count;
	}
	return NULL;
}
