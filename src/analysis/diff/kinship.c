// A new thread begins just after the system call that made it, so the journal shows who ran that.
// A recording also has the call's result. Elsewhere, threads take the calls in order.
#include "analysis/diff/kinship.h"

#define BATCH_ITEMS 16

struct birth {
	uint64_t address, tsc, position;
	// The thread that the call says it made, or TW_UNKNOWN.
	uint64_t tid;
	tw_thread_id parent;
	// Among the parent's.
	uint32_t number;
	bool is_taken;
};

struct family {
	struct tw_trace *trace;
	// By thread, less one: its first address, and its birth from 1.
	TW_VEC(uint64_t) starts;
	TW_VEC(uint32_t) origins;
	struct tw_map is_start;
	TW_VEC(struct birth) births;
};

static void deinit_family(struct family *family)
{
	free(family->starts.items);
	free(family->origins.items);
	free(family->births.items);
	tw_map_deinit(&family->is_start);
}

// The first item of that type and kind, from the instruction at `position` to the next.
static struct tw_error *find_item(struct tw_trace *trace, tw_thread_id thread, uint64_t position,
				  struct tw_item *wanted)
{
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	struct tw_item items[BATCH_ITEMS];
	TW_TRY(tw_walk_open(trace, thread, position, position + 1, &walk));
	for (size_t filled = 1; filled;) {
		TW_TRY(tw_walk_read(walk, items, BATCH_ITEMS, &filled));
		for (size_t i = 0; i < filled; i++) {
			if (items[i].type == wanted->type &&
			    (!wanted->kind || items[i].kind == wanted->kind)) {
				*wanted = items[i];
				return NULL;
			}
		}
	}
	return NULL;
}

static struct tw_error *add_births(struct family *family, const struct tw_indexed_thread *thread)
{
	uint32_t number = 0;
	TW_EACH (slice, &thread->slices) {
		for (uint64_t i = 0; i < slice->transfer_count; i++) {
			const struct tw_transfer *entry =
				&family->trace->index.journal.items[slice->first_transfer + i];
			uint64_t position = slice->position + entry->after;
			struct tw_item result = { .type = TW_ITEM_EVENT,
						  .kind = TW_EVENT_SYSTEM_RESULT,
						  .value = TW_UNKNOWN };
			if ((entry->kind != TW_TRANSFER_TRAP &&
			     entry->kind != TW_TRANSFER_HIDDEN_TRAP) ||
			    !position || !tw_map_get(&family->is_start, entry->address, 0))
				continue;
			TW_TRY(find_item(family->trace, thread->info.id, position, &result));
			TW_TRY(TW_PUSH(&family->births,
				       (struct birth){ entry->address, slice->tsc, position,
						       result.value, thread->info.id, ++number,
						       false }));
		}
	}
	return NULL;
}

static int compare_births(const void *first, const void *second)
{
	const struct birth *a = first, *b = second;
	return a->tsc != b->tsc         ? TW_COMPARE(a->tsc, b->tsc)
	       : a->parent != b->parent ? TW_COMPARE(a->parent, b->parent)
					: TW_COMPARE(a->number, b->number);
}

static void find_origin(struct family *family, const struct tw_thread_info *thread, bool by_tid)
{
	uint32_t *origin = &family->origins.items[thread->id - 1];
	TW_EACH (birth, &family->births) {
		if (*origin || birth->is_taken || birth->parent == thread->id ||
		    birth->address != family->starts.items[thread->id - 1] ||
		    (by_tid && birth->tid != thread->tid))
			continue;
		birth->is_taken = true;
		*origin = (uint32_t)(birth - family->births.items) + 1;
	}
}

static uint64_t find_name(const struct family *family, const uint64_t *orphans, tw_thread_id id)
{
	uint64_t name = 0;
	for (size_t i = 0; family->origins.items[id - 1] && i < family->origins.count; i++) {
		const struct birth *birth = &family->births.items[family->origins.items[id - 1] - 1];
		name = tw_hash(name, &birth->number, sizeof birth->number);
		id = birth->parent;
	}
	return tw_hash(name, &orphans[id - 1], sizeof *orphans);
}

struct tw_error *tw_name_threads(struct tw_trace *trace, uint64_t *names)
{
	TW_CLEANUP(deinit_family) struct family family = { .trace = trace };
	size_t count = trace->index.threads.count, orphans = 0;
	TW_NEED(TW_EXTEND(&family.origins, count));
	TW_EACH (thread, &trace->index.threads) {
		struct tw_item first = { .type = TW_ITEM_RUN, .address = TW_UNKNOWN };
		if (thread->info.id > 1 && thread->info.instructions) {
			TW_TRY(find_item(trace, thread->info.id, 1, &first));
			TW_TRY(tw_map_set(&family.is_start, first.address, 0, 1));
		}
		TW_TRY(TW_PUSH(&family.starts, first.address));
	}
	TW_EACH (thread, &trace->index.threads)
		TW_TRY(add_births(&family, thread));
	TW_SORT(&family.births, compare_births);
	for (int by_tid = 1; by_tid >= 0; by_tid--)
		TW_EACH (thread, &trace->index.threads)
			find_origin(&family, &thread->info, by_tid);
	// The first addresses have served, and make way for the numbers of threads without parents.
	for (size_t i = 0; i < count; i++)
		family.starts.items[i] = family.origins.items[i] ? 0 : ++orphans;
	for (size_t i = 0; i < count; i++)
		names[i] = find_name(&family, family.starts.items, (tw_thread_id)i + 1);
	return NULL;
}
