// Both scans for sync points against the definition.
#include "flow/sync.h"
#include "unit.h"

static size_t find_by_definition(struct tw_bytes bytes, size_t from, size_t to)
{
	for (; from < to; from++) {
		size_t pairs = 0;
		while (from + 2 * pairs + 2 <= bytes.size &&
		       !memcmp(bytes.data + from + 2 * pairs, "\x02\x82", 2))
			pairs++;
		if (pairs == 8)
			break;
	}
	return from;
}

static void scans_agree_with_the_definition(void **unused)
{
	(void)unused;
	uint64_t seed = 1;
	size_t hits = 0;
	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + pick(&seed, 400);
		TW_AUTO_FREE uint8_t *data = malloc(size);
		assert_non_null(data);
		for (size_t i = 0; i < size; i++)
			data[i] = (uint8_t[]){ 0x02, 0x82, 0x00, 0x55 }[pick(&seed, 4)];
		for (size_t runs = pick(&seed, 4); runs--;)
			for (size_t at = pick(&seed, (uint32_t)size), i = 0,
				    length = 12 + pick(&seed, 10);
			     i < length && at + i < size; i++)
				data[at + i] = i % 2 ? 0x82 : 0x02;
		struct tw_bytes bytes = { data, size };
		size_t from = pick(&seed, (uint32_t)size),
		       to = from + pick(&seed, (uint32_t)(size - from + 1));
		size_t expected = find_by_definition(bytes, from, to);
		assert_int_equal(tw_sync_find(bytes, from, to), expected);
		assert_int_equal(tw_sync_find_portable(bytes, from, to), expected);
		hits += expected < to;
	}
	assert_true(hits > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(scans_agree_with_the_definition) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
