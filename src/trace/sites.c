#include "trace/sites.h"

#include "base/number.h"
#include "image/names.h"
#include "trace/visits.h"

#include <ctype.h>

static struct tw_error *finish(const struct tw_trace *trace, struct tw_sites *sites)
{
	TW_SORT_BY(&sites->list, address);
	TW_EACH (site, &sites->list) {
		if (site > sites->list.items && site[-1].address == site->address)
			continue;
		TW_TRY(TW_PUSH(&sites->addresses, site->address));
		TW_TRY(tw_net_add(&sites->net, site->address, site->address + 1));
	}
	return tw_net_cast(&sites->net, &trace->index.filter);
}

// Cuts `text` at the last `sign`, if a number follows that.
static bool split_number(char *text, char sign, uint64_t *number)
{
	char *at = strrchr(text, sign);
	if (!at || at == text || !tw_number_parse(at + 1, strlen(at + 1), 10, number))
		return false;
	*at = '\0';
	return true;
}

// gdb users quote names that hold spaces or colons.
static char *unwrap(char *text)
{
	size_t size = strlen(text = tw_trim(text));
	bool is_quoted = size > 1 && strchr("'\"", *text) && text[size - 1] == *text;
	text[size - is_quoted] = '\0';
	return text + is_quoted;
}

static struct tw_error *look_up(struct tw_memory *memory, char *text, bool wants_copies,
				struct tw_sites *sites)
{
	uint64_t number = 0;
	text = unwrap(text);
	text = unwrap(text + (*text == '*'));
	bool is_address = !strncasecmp(text, "0x", 2) || strchr(text, '`');
	if (is_address && tw_number_parse(text, strlen(text), 16, &number))
		return TW_PUSH(&sites->list, (struct tw_site){ .address = number });
	if (!split_number(text, ':', &number)) {
		if (!*text || isdigit((unsigned char)*text))
			return tw_error_new(TW_ERR_USAGE,
					    "'%s' is no location; give one like parse, parse+0x12, "
					    "http.c:74 or 0x4011a0",
					    text);
		uint64_t offset = split_number(text, '+', &number) ? number : 0;
		return tw_search_function(memory, unwrap(text), offset, wants_copies && !offset,
					  &sites->list);
	}
	sites->line = (uint32_t)TW_MIN(number, UINT32_MAX);
	return tw_search_line(memory, unwrap(text), sites->line, &sites->list);
}

struct tw_error *tw_sites_open(struct tw_trace *trace, const char *location, struct tw_sites **out)
{
	return tw_sites_open_as(trace, location, true, out);
}

struct tw_error *tw_sites_open_as(struct tw_trace *trace, const char *location, bool wants_copies,
				  struct tw_sites **out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = calloc(1, sizeof *sites);
	TW_AUTO_FREE char *text = strdup(location);
	TW_NEED(sites && text);
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = look_up(&trace->recording.memory, text, wants_copies, sites);
	pthread_mutex_unlock(&trace->names_lock);
	TW_TRY(error);
	TW_TRY(finish(trace, sites));
	*out = TW_TAKE(sites);
	return NULL;
}

struct tw_error *tw_sites_open_line(struct tw_trace *trace, const char *file, uint32_t line,
				    struct tw_sites **out)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	tw_buffer_format(&location, "'%s':%" PRIu32 "%c", file, line, '\0');
	TW_TRY(tw_buffer_check(&location));
	return tw_sites_open(trace, (const char *)location.data, out);
}

static const struct tw_image *image_at(const struct tw_trace *trace, const struct tw_spot *spot)
{
	struct tw_extent extent;
	return tw_memory_find(&trace->recording.memory, spot->view, spot->address, &extent)
		       ? extent.mapping->image
		       : NULL;
}

struct tw_error *tw_sites_open_instruction(struct tw_trace *trace, const struct tw_spot *spot,
					   struct tw_sites **out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = calloc(1, sizeof *sites);
	TW_NEED(sites);
	TW_TRY(TW_PUSH(&sites->list,
		       (struct tw_site){ spot->address, image_at(trace, spot), NULL }));
	TW_TRY(finish(trace, sites));
	*out = TW_TAKE(sites);
	return NULL;
}

struct tw_error *tw_sites_open_in_image(struct tw_trace *trace, const struct tw_image *image,
					uint64_t image_address, struct tw_sites **out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = calloc(1, sizeof *sites);
	TW_NEED(sites);
	TW_TRY(tw_site_list_add(&sites->list, &trace->recording.memory, image, image_address,
				NULL));
	TW_TRY(finish(trace, sites));
	*out = TW_TAKE(sites);
	return NULL;
}

void tw_sites_close(struct tw_sites *sites)
{
	if (!sites)
		return;
	free(sites->list.items);
	free(sites->addresses.items);
	tw_net_deinit(&sites->net);
	free(sites);
}

uint64_t tw_sites_address(const struct tw_sites *sites, size_t index)
{
	return index < sites->addresses.count ? sites->addresses.items[index] : TW_UNKNOWN;
}

bool tw_sites_have_address(const struct tw_sites *sites, uint64_t address)
{
	return tw_code_pieces_overlap(&sites->net.ranges, address, address + 1);
}

bool tw_sites_line(const struct tw_sites *sites, struct tw_location *out)
{
	if (sites->line)
		*out = (struct tw_location){ sites->list.items->file, sites->line, NULL };
	return sites->line;
}

bool tw_sites_have_line(const struct tw_sites *sites, const char *file, uint32_t line)
{
	for (size_t i = 0; line && line == sites->line && i < sites->list.count; i++)
		if (!strcmp(sites->list.items[i].file, file))
			return true;
	return false;
}

struct tw_error *tw_sites_are_visited(const struct tw_sites *sites, struct tw_tape *tape,
				      uint64_t position, bool *out)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, position, &spot));
	*out = false;
	for (size_t i = TW_RANK(&sites->list, address, spot.address);
	     i-- && sites->list.items[i].address == spot.address;) {
		const struct tw_site *site = &sites->list.items[i];
		if (site->image && site->image != image_at(tape->expander.trace, &spot))
			continue;
		*out = true;
		return sites->line ? tw_visits_begin(
					     tape, position,
					     &(struct tw_location){ site->file, sites->line, NULL },
					     out)
				   : NULL;
	}
	return NULL;
}

struct tw_error *tw_sites_complete(struct tw_trace *trace, const char *prefix, tw_name_fn *receive,
				   void *context)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error =
		tw_search_names(&trace->recording.memory, prefix, receive, context);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}
