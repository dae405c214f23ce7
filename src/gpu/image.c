// Where texels are, and the messages that name them by whole coordinates.
#include "gpu/image.h"

#define REGISTER TW_GEN_REGISTER_BYTES

enum tiling {
	LINEAR,
	// Only Arc has it.
	TILE_64,
	// Y tiles, or on Arc Tile4.
	TILED = 3,
};

// Spreads the lowest bits of `value` over the places of the bits of `mask`.
static uint64_t deposit(uint64_t value, uint32_t mask)
{
	uint64_t result = 0;
	for (; mask; mask &= mask - 1, value >>= 1)
		result |= value & 1 ? mask & -mask : 0;
	return result;
}

// These are the layouts in CpuSwizzleBlt.c of Intel's gmmlib. Tile64's depend on the texel's size.
static struct tw_gpu_tile find_tile(const struct tw_gpu_image *image)
{
	static const struct tw_gpu_tile y_tile = { 0xe0f, 0x1f0, 0 }, tile_4 = { 0x2cf, 0xd30, 0 };
	static const uint16_t flat_columns[] = { 0x12cf, 0x32cf, 0x32cf, 0x72cf, 0x72cf };
	static const struct tw_gpu_tile deep[] = { { 0x104f, 0x0d30, 0xe280 },
						   { 0x044f, 0x1930, 0xe280 },
						   { 0x144f, 0x2930, 0xc280 },
						   { 0x1c4f, 0x2130, 0xc280 },
						   { 0x1c4f, 0x2130, 0xc280 } };
	int order = __builtin_ctzll(image->texel_bytes);
	if (image->state.tiling == TILED)
		return image->exchange->thread->group->launch->model->has_tile_4 ? tile_4 : y_tile;
	return image->dimensions == 3 ? deep[order]
				      : (struct tw_gpu_tile){ flat_columns[order],
							      (uint16_t)~flat_columns[order], 0 };
}

// Layers lie one below the other, but for those that share a tile.
static uint64_t address_of_byte(const struct tw_gpu_image *image, uint64_t column, uint64_t row,
				uint64_t layer)
{
	const struct tw_gpu_surface_state *state = &image->state;
	struct tw_gpu_tile tile = image->tile;
	int across = __builtin_popcount(tile.columns), down = __builtin_popcount(tile.rows),
	    deep = __builtin_popcount(tile.layers);
	row += (layer >> deep) * state->layer_rows;
	uint64_t number = (row >> down) * (state->pitch_bytes >> across) + (column >> across);
	return state->base + (number << (across + down + deep)) + deposit(column, tile.columns) +
	       deposit(row, tile.rows) + deposit(layer, tile.layers);
}

// The layers of an image of one dimension are so many texels apart, rather than rows.
static uint64_t address_of(const struct tw_gpu_image *image, const int64_t at[3])
{
	uint64_t x = (uint64_t)at[0], y = (uint64_t)at[1], layer_rows = image->state.layer_rows;
	return image->dimensions == 1
		       ? address_of_byte(image, (x + y * layer_rows) * image->texel_bytes, 0, 0)
		       : address_of_byte(image, x * image->texel_bytes, y, (uint64_t)at[2]);
}

const uint8_t *tw_gpu_coordinate(const struct tw_gpu_image *image, size_t lane, unsigned index)
{
	const struct tw_gpu_message *message = image->exchange->message;
	size_t offset = message->address_offset +
			4 * ((size_t)message->coordinates[index] * message->lanes + lane);
	return offset < message->data_offset ? image->exchange->payload + offset : NULL;
}

// A lane's colour in the payload or the reply, or NULL if it is not there.
static uint8_t *slot_of(const struct tw_gpu_image *image, size_t lane, unsigned colour)
{
	const struct tw_gpu_exchange *exchange = image->exchange;
	const struct tw_gpu_message *message = exchange->message;
	size_t before = (size_t)__builtin_popcount(image->colours & ((1u << colour) - 1));
	size_t offset = before * message->stride + lane * message->bytes;
	if (!(image->colours >> colour & 1))
		return NULL;
	if (message->writes)
		return exchange->payload + message->data_offset + offset;
	return offset < (size_t)message->reply_registers * REGISTER ? exchange->reply + offset
								    : NULL;
}

static void show(const struct tw_gpu_image *image, uint64_t address, size_t size, size_t lane,
		 const uint8_t *slot, bool is_outside)
{
	const struct tw_gpu_exchange *exchange = image->exchange;
	bool writes = exchange->message->writes;
	if (exchange->thread->group->observe)
		tw_gpu_show(exchange,
			    (struct tw_gpu_touch){ address, 0, UINT64_MAX, (uint16_t)size,
						   .region = TW_GPU_IN_IMAGE, .lane = (uint8_t)lane,
						   .is_outside = is_outside },
			    lane == TW_GPU_NO_LANE ? exchange->payload
						   : tw_gpu_coordinate(image, lane, 0),
			    writes ? slot : NULL, writes ? NULL : slot);
}

static void show_texel(const struct tw_gpu_image *image, uint64_t address, size_t lane,
		       bool is_outside)
{
	const struct tw_gpu_format *format = image->format;
	for (unsigned i = 0; image->exchange->thread->group->observe && format->order[i]; i++) {
		const uint8_t *slot = slot_of(image, lane, tw_gpu_colour_of(format, i));
		if (slot || !image->exchange->message->writes)
			show(image, address + (uint64_t)i * format->channel_bytes,
			     format->channel_bytes, lane, slot, is_outside);
	}
}

struct tw_error *tw_gpu_read_texel(const struct tw_gpu_image *image, size_t lane,
				   const int64_t at[3], tw_gpu_lane colours[4])
{
	uint8_t texel[TW_GPU_MAX_TEXEL_BYTES];
	uint64_t address = address_of(image, at);
	show_texel(image, address, lane, false);
	TW_TRY(tw_gpu_read(image->exchange->thread->group->memory, TW_GPU_PROCESS, address, texel,
			   image->texel_bytes));
	tw_gpu_texel_decode(image->format, texel, colours);
	return NULL;
}

static struct tw_error *write_texel(const struct tw_gpu_image *image, size_t lane,
				    const int64_t at[3])
{
	const struct tw_gpu_format *format = image->format;
	uint64_t address = address_of(image, at);
	show_texel(image, address, lane, false);
	for (unsigned i = 0; format->order[i]; i++, address += format->channel_bytes) {
		const uint8_t *slot = slot_of(image, lane, tw_gpu_colour_of(format, i));
		if (!slot)
			continue;
		uint32_t bits =
			tw_gpu_channel_encode(format, (tw_gpu_lane){ (uint32_t)tw_load(slot, 4) });
		TW_TRY(tw_gpu_write(image->exchange->thread->group->memory, TW_GPU_PROCESS, address,
				    &bits, format->channel_bytes));
	}
	return NULL;
}

void tw_gpu_give_colours(const struct tw_gpu_image *image, size_t lane,
			 const tw_gpu_lane colours[4])
{
	bool is_whole = tw_gpu_format_is_whole(image->format);
	size_t size = image->exchange->message->bytes;
	for (unsigned i = 0; i < 4; i++) {
		uint8_t *slot = slot_of(image, lane, i), select = image->state.selects[i];
		tw_gpu_lane colour = select >= 4 ? colours[select - 4]
				     : is_whole  ? (tw_gpu_lane){ select & 1 }
						 : (tw_gpu_lane){ .real = (float)(select & 1) };
		if (size == 2 && !is_whole)
			colour.bits = tw_gpu_to_half(colour.real);
		if (slot)
			memcpy(slot, &colour, size);
	}
}

// Outside the image a read gives zeros, and a write is dropped.
static struct tw_error *move_texel(const struct tw_gpu_image *image, size_t lane)
{
	bool writes = image->exchange->message->writes, is_outside = false;
	tw_gpu_lane colours[4] = { 0 };
	int64_t at[3] = { 0 };
	for (unsigned i = 0; i < TW_MIN(image->dimensions + image->state.is_array, 3); i++) {
		const uint8_t *given = tw_gpu_coordinate(image, lane, i);
		at[i] = given ? (int64_t)tw_load(given, 4) : 0;
		is_outside |= at[i] >= image->sizes[i];
	}
	if (is_outside) {
		show_texel(image, image->state.base, lane, true);
		tw_gpu_texel_restrict(image->format, colours);
	} else {
		TW_TRY(writes ? write_texel(image, lane, at)
			      : tw_gpu_read_texel(image, lane, at, colours));
	}
	if (!writes)
		tw_gpu_give_colours(image, lane, colours);
	return NULL;
}

// A byte outside the image reads as that of the nearest texel, and is not written.
static struct tw_error *move_byte(const struct tw_gpu_image *image, int64_t x, int64_t y,
				  uint8_t *byte)
{
	struct tw_gpu_memory *memory = image->exchange->thread->group->memory;
	int64_t size = (int64_t)image->texel_bytes;
	int64_t column =
		x < 0 ? x & (size - 1) : TW_MIN(x / size, image->sizes[0] - 1) * size + x % size;
	int64_t row = TW_MIN(TW_MAX(y, 0), image->sizes[1] - 1);
	bool writes = image->exchange->message->writes,
	     is_dropped = writes && (column != x || row != y);
	uint64_t address = address_of_byte(image, (uint64_t)column, (uint64_t)row, 0);
	show(image, address, 1, TW_GPU_NO_LANE, byte, is_dropped);
	return is_dropped ? NULL
	       : writes   ? tw_gpu_write(memory, TW_GPU_PROCESS, address, byte, 1)
			  : tw_gpu_read(memory, TW_GPU_PROCESS, address, byte, 1);
}

// In the registers, each row is padded to a power of two.
static struct tw_error *move_rectangle(const struct tw_gpu_image *image)
{
	const struct tw_gpu_exchange *exchange = image->exchange;
	const struct tw_gpu_message *message = exchange->message;
	const tw_gpu_lane *header = (const tw_gpu_lane *)exchange->payload;
	int64_t width = (header[2].bits & 63) + 1, height = (header[2].bits >> 16 & 63) + 1,
		pitch = 4;
	int64_t registers = message->writes
				    ? message->sent_registers + message->second_registers - 1
				    : message->reply_registers;
	uint8_t *data = message->writes ? exchange->payload + REGISTER : exchange->reply;
	while (pitch < width)
		pitch *= 2;
	if (pitch * height > registers * REGISTER)
		return tw_error_new(TW_ERR_FORMAT, "the message is too short for what it asks");
	for (int64_t y = 0; y < height; y++)
		for (int64_t x = 0; x < width; x++)
			TW_TRY(move_byte(image, header[0].number + x, header[1].number + y,
					 data + y * pitch + x));
	return NULL;
}

static struct tw_error *refuse(const char *what, unsigned number)
{
	return tw_error_new(
		TW_ERR_UNSUPPORTED,
		"the emulator has the images of OpenCL 1.2, but this one has the %s %#x", what,
		number);
}

static struct tw_error *open_image(struct tw_gpu_image *image)
{
	const struct tw_gpu_exchange *exchange = image->exchange;
	const struct tw_gpu_message *message = exchange->message;
	struct tw_gpu_surface_state *state = &image->state;
	TW_TRY(tw_gpu_read_surface(exchange->thread->group, message, state));
	if (state->kind > TW_GPU_3D && state->kind != TW_GPU_BUFFER)
		return refuse("kind", state->kind);
	if (!(image->format = tw_gpu_format_find(state->format)))
		return refuse("format", state->format);
	if (state->tiling != LINEAR && state->tiling != TILED &&
	    (state->tiling != TILE_64 || !exchange->thread->group->launch->model->has_tile_4))
		return refuse("tiling", state->tiling);
	if (state->has_levels)
		return tw_error_new(TW_ERR_UNSUPPORTED, "the emulator has no images with mipmaps");
	image->texel_bytes = strlen(image->format->order) * image->format->channel_bytes;
	image->dimensions = state->kind == TW_GPU_BUFFER ? 1 : state->kind + 1u;
	for (unsigned i = 0; i < 3; i++)
		image->sizes[i] = i < image->dimensions ? (int64_t)state->sizes[i]
				  : i == image->dimensions && state->is_array
					  ? (int64_t)state->sizes[2]
					  : 1;
	if (state->tiling != LINEAR)
		image->tile = find_tile(image);
	image->colours = message->elements;
	if (message->is_sampler && message->has_header)
		image->colours &= ~(unsigned)tw_load(exchange->payload + 8, 4) >> 12;
	return NULL;
}

struct tw_error *tw_gpu_use_image(const struct tw_gpu_exchange *exchange)
{
	struct tw_gpu_image image = { .exchange = exchange };
	TW_TRY(open_image(&image));
	if (exchange->message->request == TW_GPU_SAMPLES)
		return tw_gpu_sample(&image);
	if (exchange->message->request == TW_GPU_RECTANGLE)
		return move_rectangle(&image);
	for (uint32_t mask = exchange->mask; mask; mask &= mask - 1)
		TW_TRY(move_texel(&image, (size_t)__builtin_ctz(mask)));
	return NULL;
}
