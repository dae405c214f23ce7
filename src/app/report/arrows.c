#include "app/report/arrows.h"

// What a cell's lines lead to.
enum stroke {
	UP = 1 << 0,
	DOWN = 1 << 1,
	RIGHT = 1 << 2,
	// A line from an outer lane comes in.
	LEFT = 1 << 3,
	HEAD = 1 << 4,
};

// All jumps to one place share a lane.
struct bundle {
	uint32_t first, last, destination;
};

static int compare_bundles(const void *left, const void *right)
{
	const struct bundle *a = left, *b = right;
	int order = TW_COMPARE(a->last - a->first, b->last - b->first);
	return order ? order : TW_COMPARE(a->destination, b->destination);
}

// `taken` has, for each row, a bit for each lane.
static unsigned take_lane(uint8_t *taken, const struct bundle *bundle)
{
	unsigned busy = 0;
	for (uint32_t row = bundle->first; row <= bundle->last && busy != UINT8_MAX; row++)
		busy |= taken[row];
	unsigned lane = (unsigned)__builtin_ctz(~busy);
	for (uint32_t row = bundle->first; row <= bundle->last && lane < ARROW_LANES; row++)
		taken[row] |= (uint8_t)(1 << lane);
	return lane;
}

struct tw_error *arrows_init(struct arrows *arrows, const struct tw_annotation *annotation,
			     bool is_unicode)
{
	uint32_t count = tw_annotation_info(annotation)->instruction_count;
	TW_AUTO_FREE struct bundle *bundles = calloc(count + 1, sizeof *bundles);
	TW_AUTO_FREE uint8_t *lanes = calloc(count + 1, sizeof *lanes),
			     *taken = calloc(count + 1, sizeof *taken);
	*arrows = (struct arrows){ calloc(count + 1, sizeof *arrows->cells), 0, is_unicode };
	TW_NEED(bundles && lanes && taken && arrows->cells);
	for (uint32_t row = 0; row < count; row++)
		bundles[row] = (struct bundle){ row, row, row };
	for (uint32_t row = 0, to; row < count; row++) {
		if ((to = tw_annotation_instruction(annotation, row)->destination) == TW_NO_INDEX)
			continue;
		bundles[to].first = TW_MIN(bundles[to].first, row);
		bundles[to].last = TW_MAX(bundles[to].last, row);
	}
	size_t kept = 0;
	memset(lanes, ARROW_LANES, count);
	for (uint32_t row = 0; row < count; row++)
		if (bundles[row].first < bundles[row].last)
			bundles[kept++] = bundles[row];
	qsort(bundles, kept, sizeof *bundles, compare_bundles);
	for (const struct bundle *bundle = bundles; bundle < bundles + kept; bundle++) {
		unsigned lane = lanes[bundle->destination] = (uint8_t)take_lane(taken, bundle);
		if (lane == ARROW_LANES)
			continue;
		for (uint32_t row = bundle->first; row <= bundle->last; row++)
			arrows->cells[row][lane] =
				(row > bundle->first ? UP : 0) | (row < bundle->last ? DOWN : 0);
		arrows->cells[bundle->destination][lane] |= RIGHT | HEAD;
		arrows->lane_count = TW_MAX(arrows->lane_count, lane + 1);
	}
	for (uint32_t row = 0, to; row < count; row++)
		if ((to = tw_annotation_instruction(annotation, row)->destination) != TW_NO_INDEX &&
		    lanes[to] < ARROW_LANES)
			arrows->cells[row][lanes[to]] |= RIGHT;
	return NULL;
}

void arrows_add(const struct arrows *arrows, uint32_t instruction, bool is_above,
		struct tw_buffer *out)
{
	static const char shapes[][2][4] = {
		[0] = { " ", " " },
		[UP | DOWN] = { "|", "│" },
		[DOWN | RIGHT] = { ",", "╭" },
		[UP | RIGHT] = { "`", "╰" },
		[UP | DOWN | RIGHT] = { "+", "├" },
		[LEFT] = { "-", "─" },
		[LEFT | UP | DOWN] = { "|", "│" },
		[LEFT | DOWN | RIGHT] = { "+", "┬" },
		[LEFT | UP | RIGHT] = { "+", "┴" },
		[LEFT | UP | DOWN | RIGHT] = { "+", "┼" },
		[HEAD] = { ">", "▶" },
	};
	char gutter[4 * (ARROW_LANES + 2)], *end = gutter;
	unsigned seen = 0;
	if (!arrows->lane_count)
		return;
	for (unsigned lane = arrows->lane_count + 1; lane--;) {
		unsigned cell = lane ? arrows->cells[instruction][lane - 1] : 0;
		cell = !is_above ? cell : cell & UP ? UP | DOWN : 0;
		unsigned shape = !lane && (seen & HEAD)
					 ? HEAD
					 : (cell & ~(unsigned)HEAD) | (seen & RIGHT ? LEFT : 0);
		memcpy(end, shapes[shape][arrows->is_unicode], 4);
		end += end[1] ? 3 : 1;
		seen |= cell;
	}
	*end++ = ' ';
	tw_buffer_add(out, gutter, (size_t)(end - gutter));
}

void arrows_deinit(struct arrows *arrows)
{
	free(arrows->cells);
}
