// A new thread begins just after the system call that made it, so a search shows who ran that.
// A recording also has the call's result. Elsewhere, threads take the calls in order.
#include "analysis/diff/kinship.h"

#include "trace/scan.h"

#define BATCH_ITEMS 16
#define MAX_CALL_BYTES 4

struct birth {
	uint64_t address, tsc;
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
	// What lies just before those addresses.
	struct tw_net net;
	struct tw_tape tape;
	TW_VEC(struct birth) births;
};

static void deinit_family(struct family *family)
{
	free(family->starts.items);
	free(family->origins.items);
	free(family->births.items);
	tw_net_deinit(&family->net);
	tw_tape_deinit(&family->tape);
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

static struct tw_error *add_births(struct family *family, const struct tw_thread_info *thread)
{
	enum tw_stop_reason reason;
	uint32_t number = 0;
	TW_TRY(tw_history_get(family->trace, thread->id, &family->tape.history));
	for (uint64_t position = 1;;) {
		struct tw_spot spot;
		struct tw_item result = { .type = TW_ITEM_EVENT,
					  .kind = TW_EVENT_SYSTEM_RESULT,
					  .value = TW_UNKNOWN };
		TW_TRY(tw_scan(&family->tape, &(struct tw_scan){ .nets = { &family->net } },
			       &position, &reason));
		if (reason)
			return NULL;
		TW_TRY(tw_tape_read(&family->tape, position, &spot));
		const struct tw_block *block =
			tw_graph_block(family->trace->graph, spot.pass->block);
		if (block->kind != TW_INSN_FAR ||
		    position != spot.expansion->stretch->position + spot.pass[1].offset)
			continue;
		TW_TRY(find_item(family->trace, thread->id, position, &result));
		TW_TRY(TW_PUSH(&family->births,
			       (struct birth){ tw_block_end(block), spot.circumstance->tsc,
					       result.value, thread->id, ++number, false }));
	}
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
		const struct birth *birth =
			&family->births.items[family->origins.items[id - 1] - 1];
		name = tw_hash(name, &birth->number, sizeof birth->number);
		id = birth->parent;
	}
	return tw_hash(name, &orphans[id - 1], sizeof *orphans);
}

struct tw_error *tw_name_threads(struct tw_trace *trace, uint64_t *names)
{
	TW_CLEANUP(deinit_family) struct family family = { .trace = trace };
	size_t count = trace->index.threads.count, orphans = 0;
	tw_tape_init(&family.tape, trace);
	TW_NEED(TW_EXTEND(&family.origins, count));
	TW_EACH (thread, &trace->index.threads) {
		struct tw_item first = { .type = TW_ITEM_RUN, .address = TW_UNKNOWN };
		if (thread->info.id > 1 && thread->info.instructions) {
			TW_TRY(find_item(trace, thread->info.id, 1, &first));
			TW_TRY(tw_net_add(&family.net, first.address - MAX_CALL_BYTES,
					  first.address));
		}
		TW_TRY(TW_PUSH(&family.starts, first.address));
	}
	TW_TRY(tw_net_cast(&family.net, &trace->index.filter));
	TW_EACH (thread, &trace->index.threads)
		if (thread->info.instructions && count > 1)
			TW_TRY(add_births(&family, &thread->info));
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
