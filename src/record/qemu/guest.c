#include "record/qemu/guest.h"

#include <signal.h>

#define FAULTS (1u << SIGILL | 1u << SIGTRAP | 1u << SIGBUS | 1u << SIGFPE | 1u << SIGSEGV)

static bool needs_care(const struct tw_guest *guest, const struct tw_span *span)
{
	return span->link_use || tw_map_get(&guest->world->handlers, span->start, 0);
}

struct tw_error *tw_guest_learn_handlers(struct tw_guest *guest)
{
	struct tw_guest_world *world = guest->world;
	for (; world->handler_count < TW_QEMU_HANDLERS; world->handler_count++) {
		const struct tw_qemu_handler *handler =
			&world->shared->handlers[world->handler_count];
		uint32_t signal = handler->signal % 128,
			 known = tw_map_get(&world->handlers, handler->address, 0);
		if (!signal)
			break;
		bool may_fault = signal < 32 && FAULTS >> signal & 1;
		TW_TRY(tw_map_set(&world->handlers, handler->address, 0,
				  (known ? known | TW_SEVERAL_SIGNALS : signal) |
					  (may_fault ? TW_MAY_FAULT : 0)));
	}
	if (guest->handler_count != world->handler_count)
		TW_EACH (span, &guest->spans)
			span->version =
				span->count && needs_care(guest, span) ? UINT32_MAX : span->version;
	guest->handler_count = world->handler_count;
	return NULL;
}

static const struct tw_qemu_block *block_at(const struct tw_guest *guest, uint32_t number)
{
	const struct tw_qemu_shared *shared = guest->world->shared;
	return (const struct tw_qemu_block *)(shared->heap + shared->blocks[number] %
								     (TW_QEMU_HEAP_BYTES - TW_MIB) /
								     8 * 8);
}

// One more than the number of the region that has the address, or 0.
static uint32_t find_region(const struct tw_guest *guest, uint64_t address)
{
	size_t number = guest->regions.count;
	while (number && (address < guest->regions.items[number - 1].start ||
			  address >= guest->regions.items[number - 1].end))
		number--;
	return (uint32_t)number;
}

static void log_mapping(struct tw_guest *guest, const struct tw_guest_region *region,
			struct tw_bytes bytes)
{
	struct tw_log *log = guest->world->log;
	tw_log_mapping(log, guest->view.space, region->start, region->end, region->file.image,
		       region->offset, bytes);
	guest->view.mapping_count = log->mapping_count;
}

// Leaves `out` without bytes unless the block is in an ELF file.
static struct tw_error *map_file(struct tw_guest *guest, const struct tw_qemu_block *block,
				 struct tw_guest_region *out)
{
	struct tw_guest_world *world = guest->world;
	if (!block->file || block->file % 8 || block->file > TW_QEMU_HEAP_BYTES - TW_MIB)
		return NULL;
	const struct tw_qemu_file *file =
		(const struct tw_qemu_file *)(world->shared->heap + block->file);
	uint32_t number = tw_map_get(&guest->region_numbers, block->file, 0);
	if (number && number == find_region(guest, block->address)) {
		*out = guest->regions.items[number - 1];
		return NULL;
	}
	TW_AUTO_FREE char *path = strndup(file->path, TW_QEMU_PATH_BYTES);
	TW_NEED(path);
	*out = (struct tw_guest_region){ file->start, file->end, file->offset, { { 0 }, 0 } };
	TW_TRY(tw_mirrored_files_add(&world->files, world->log, path, &out->file));
	if (!out->file.bytes.size)
		return NULL;
	number = find_region(guest, block->address);
	struct tw_guest_region old =
		number ? guest->regions.items[number - 1] : (struct tw_guest_region){ 0 };
	if (!number || old.file.image != out->file.image ||
	    old.start - old.offset != out->start - out->offset) {
		log_mapping(guest, out, (struct tw_bytes){ 0 });
		TW_TRY(TW_PUSH(&guest->regions, *out));
		number = (uint32_t)guest->regions.count;
	}
	return tw_map_set(&guest->region_numbers, block->file, 0, number);
}

static bool has_halfword(const struct tw_guest *guest, uint64_t address, uint16_t half)
{
	uint32_t number = find_region(guest, address),
		 patch = tw_map_get(&guest->patches, address, number);
	if (patch || !number)
		return patch && (uint16_t)patch == half;
	const struct tw_guest_region *region = &guest->regions.items[number - 1];
	struct tw_reader in =
		tw_reader_at(region->file.bytes, region->offset + (address - region->start), 2);
	return tw_reader_u16(&in) == half && !in.overrun;
}

static struct tw_error *log_code(struct tw_guest *guest, const struct tw_qemu_block *block,
				 struct tw_bytes code)
{
	struct tw_guest_region own = { 0 };
	size_t first = code.size, end = 0;
	TW_TRY(map_file(guest, block, &own));
	for (size_t at = 0; at + 2 <= code.size; at += 2) {
		uint64_t address = block->address + at;
		uint16_t half = (uint16_t)tw_load(code.data + at, 2);
		if (has_halfword(guest, address, half))
			continue;
		first = TW_MIN(first, at);
		end = at + 2;
		TW_TRY(tw_map_set(&guest->patches, address, find_region(guest, address),
				  1u << 16 | half));
	}
	if (!end)
		return NULL;
	if (!own.file.bytes.size && !guest->anonymous_image)
		guest->anonymous_image =
			1 + tw_log_image(guest->world->log, "", (struct tw_bytes){ 0 },
					 (uint64_t)guest->pid);
	struct tw_guest_region patch = { block->address + first, block->address + end,
					 .file.image = guest->anonymous_image - 1 };
	if (own.file.bytes.size) {
		patch.file = own.file;
		patch.offset = own.offset + (patch.start - own.start);
	}
	log_mapping(guest, &patch, (struct tw_bytes){ code.data + first, end - first });
	return NULL;
}

// Whether the block has no branch but at its end, when read in that mode; and whether it has one
// there.
static unsigned rate(enum tw_mode mode, struct tw_bytes code, uint64_t address)
{
	struct tw_span span;
	return tw_span_read(mode, &code, &address, &span) && code.size < 4 &&
			       !(span.kind && code.size)
		       ? 1 + !!span.kind
		       : 0;
}

// QEMU does not say whether a block is Thumb. Its sizes nearly always do, or else the way there.
static enum tw_mode find_mode(const struct tw_qemu_block *block, struct tw_bytes code,
			      const struct tw_lowering *before)
{
	const struct tw_span *last = &before->held;
	const struct tw_encoder *encoder = &before->encoder;
	bool is_unconditional = true;
	if (block->has_short || block->address % 4)
		return TW_MODE_THUMB;
	for (size_t at = 0; at + 4 <= code.size; at += 4) {
		// A page's last word may be a short instruction, and half of one that did not run.
		if (code.data[at + 1] < 0xe8 && (block->address + at + 4) % TW_PAGE_BYTES)
			return TW_MODE_A32;
		is_unconditional &= code.data[at + 3] >> 4 == 0xe;
	}
	const uint64_t ways[] = {
		last->target, last->end,
		last->kind == TW_INSN_RETURN && encoder->return_count
			? encoder->returns[encoder->return_top % TW_ENCODER_STACK_DEPTH]
			: TW_UNKNOWN
	};
	for (size_t i = 0; i < TW_COUNT(ways); i++)
		if ((ways[i] | 1) == (block->address | 1))
			return ways[i] & 1 ? TW_MODE_THUMB : TW_MODE_A32;
	unsigned as_arm = rate(TW_MODE_A32, code, block->address),
		 as_thumb = rate(TW_MODE_THUMB, code, block->address);
	return as_arm > as_thumb || (as_arm == as_thumb && is_unconditional) ? TW_MODE_A32
									     : TW_MODE_THUMB;
}

struct tw_error *tw_guest_find(struct tw_guest *guest, uint32_t number,
			       const struct tw_lowering *before, struct tw_span *out)
{
	TW_NEED(TW_EXTEND(&guest->forks, (size_t)number + 1) &&
		TW_EXTEND(&guest->spans, (size_t)number + 1));
	struct tw_span *span = &guest->spans.items[number];
	if (!span->count) {
		const struct tw_qemu_block *block = block_at(guest, number);
		struct tw_bytes code = { block->bytes, block->size_bytes };
		uint64_t address = block->address;
		TW_TRY(log_code(guest, block, code));
		tw_span_read(guest->world->is_a64 ? TW_MODE_AARCH64
						  : find_mode(block, code, before),
			     &code, &address, span);
		span->version = needs_care(guest, span) ? UINT32_MAX : guest->view.mapping_count;
	}
	*out = *span;
	if (out->version == UINT32_MAX)
		out->version = guest->view.mapping_count;
	return NULL;
}

struct tw_span tw_guest_cut(const struct tw_guest *guest, uint32_t number, uint64_t address)
{
	const struct tw_qemu_block *block = block_at(guest, number);
	struct tw_span span = guest->spans.items[number];
	struct tw_bytes code = { block->bytes, TW_MIN(address - span.start, block->size_bytes) };
	uint64_t start = block->address;
	tw_span_read(span.start & 1 ? TW_MODE_THUMB : span.mode, &code, &start, &span);
	return span;
}

void tw_guest_deinit(struct tw_guest *guest)
{
	free(guest->spans.items);
	free(guest->forks.items);
	free(guest->regions.items);
	tw_map_deinit(&guest->patches);
	tw_map_deinit(&guest->region_numbers);
}
