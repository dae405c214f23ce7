#include "trace/cursor.h"

static void release(const struct tw_breakpoint *breakpoint)
{
	free((char *)breakpoint->location);
	tw_sites_close((struct tw_sites *)breakpoint->sites);
}

void tw_breakpoints_deinit(struct tw_breakpoints *breakpoints)
{
	TW_EACH (breakpoint, &breakpoints->list)
		release(breakpoint);
	free(breakpoints->list.items);
	tw_net_deinit(&breakpoints->net);
}

struct tw_error *tw_breakpoints_add(struct tw_breakpoints *all, const char *location,
				    struct tw_sites **sites, uint32_t *number)
{
	TW_AUTO_FREE char *copy = strdup(location);
	TW_NEED(copy && TW_RESERVE(&all->list, 1));
	all->list.items[all->list.count++] =
		(struct tw_breakpoint){ .number = *number = ++all->last_number,
					.enabled = true,
					.location = TW_TAKE(copy),
					.sites = TW_TAKE(*sites) };
	all->has_changed = true;
	return NULL;
}

struct tw_error *tw_breakpoint_add(struct tw_cursor *cursor, const char *location, uint32_t *number)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	TW_TRY(tw_sites_open(cursor->trace, location, &sites));
	return tw_breakpoints_add(&cursor->breakpoints, location, &sites, number);
}

struct tw_breakpoint *tw_breakpoints_find(const struct tw_breakpoints *all, uint32_t number)
{
	TW_EACH (breakpoint, &all->list)
		if (breakpoint->number == number)
			return breakpoint;
	return NULL;
}

static struct tw_error *refuse(const struct tw_breakpoints *all, uint32_t number)
{
	TW_AUTO_BUFFER struct tw_buffer numbers = { 0 };
	TW_EACH (breakpoint, &all->list)
		tw_buffer_format(&numbers, "%s%" PRIu32,
				 numbers.size ? ", " : "there are: ", breakpoint->number);
	tw_buffer_string(&numbers, numbers.size ? "" : "none is set");
	TW_TRY(tw_buffer_check(&numbers));
	return tw_error_new(TW_ERR_NOT_FOUND, "there is no breakpoint %" PRIu32 "; %s", number,
			    (const char *)numbers.data);
}

struct tw_error *tw_breakpoint_delete(struct tw_cursor *cursor, uint32_t number)
{
	struct tw_breakpoints *all = &cursor->breakpoints;
	struct tw_breakpoint *breakpoint = tw_breakpoints_find(all, number);
	if (!breakpoint)
		return refuse(all, number);
	tw_watches_remove(&cursor->watches, number);
	release(breakpoint);
	memmove(breakpoint, breakpoint + 1,
		(size_t)(all->list.items + --all->list.count - breakpoint) * sizeof *breakpoint);
	all->has_changed = true;
	return NULL;
}

struct tw_error *tw_breakpoint_enable(struct tw_cursor *cursor, uint32_t number, bool enabled)
{
	struct tw_breakpoint *breakpoint = tw_breakpoints_find(&cursor->breakpoints, number);
	if (!breakpoint)
		return refuse(&cursor->breakpoints, number);
	breakpoint->enabled = enabled;
	cursor->breakpoints.has_changed = true;
	return NULL;
}

struct tw_error *tw_breakpoint_ignore(struct tw_cursor *cursor, uint32_t number, uint64_t count)
{
	struct tw_breakpoint *breakpoint = tw_breakpoints_find(&cursor->breakpoints, number);
	if (!breakpoint)
		return refuse(&cursor->breakpoints, number);
	breakpoint->ignore_count = count;
	return NULL;
}

const struct tw_breakpoint *tw_cursor_breakpoint(const struct tw_cursor *cursor, size_t index)
{
	return index < cursor->breakpoints.list.count ? &cursor->breakpoints.list.items[index]
						      : NULL;
}

struct tw_error *tw_breakpoints_net(struct tw_breakpoints *all, const struct tw_trace *trace,
				    const struct tw_net **out)
{
	if (all->has_changed) {
		all->net.ranges.count = 0;
		TW_EACH (breakpoint, &all->list)
			for (size_t i = 0;
			     breakpoint->enabled && i < breakpoint->sites->net.ranges.count; i++)
				TW_TRY(TW_PUSH(&all->net.ranges,
					       breakpoint->sites->net.ranges.items[i]));
		TW_TRY(tw_net_cast(&all->net, &trace->index.filter));
		all->has_changed = false;
	}
	*out = all->net.ranges.count ? &all->net : NULL;
	return NULL;
}

struct tw_error *tw_breakpoints_meet(struct tw_breakpoints *all, struct tw_tape *tape,
				     uint64_t position, const struct tw_breakpoint **out)
{
	*out = NULL;
	TW_EACH (breakpoint, &all->list) {
		bool is_visited = false;
		if (breakpoint->enabled)
			TW_TRY(tw_sites_are_visited(breakpoint->sites, tape, position,
						    &is_visited));
		breakpoint->hits += is_visited;
		if (is_visited && breakpoint->ignore_count)
			breakpoint->ignore_count--;
		else if (is_visited && !*out)
			*out = breakpoint;
	}
	return NULL;
}
