// From a procedure as the user names it to the procedures that it may be.
#include "analysis/procedures.h"
#include "base/function_name.h"
#include "base/nearest.h"
#include "base/number.h"
#include "image/line_search.h"

#define MAX_HOSTS 5

typedef TW_VEC(struct tw_profile_procedure *) procedure_list;

struct finding {
	struct tw_profile *profile;
	const char *typed;
	struct tw_function_name name;
	uint64_t address;
	// Those whose whole name it is, and those that it is short for.
	procedure_list exact, loose;
	struct tw_nearest nearest;
	struct tw_arena arena;
};

typedef struct tw_error *binary_fn(struct finding *finding, struct tw_binary *binary);

static void deinit_finding(struct finding *finding)
{
	free(finding->exact.items);
	free(finding->loose.items);
	tw_arena_deinit(&finding->arena);
}

static struct tw_error *each_binary(struct finding *finding, binary_fn *visit)
{
	struct tw_binaries *binaries = &finding->profile->binaries;
	TW_EACH (binary, &binaries->all) {
		if (binaries->subject && *binary != binaries->subject)
			continue;
		TW_TRY(tw_image_load(&binaries->memory.images, (*binary)->image));
		if (!tw_binary_has_code(*binary))
			continue;
		TW_TRY(tw_binary_read(binaries, *binary, TW_NAMES_SYMBOLS));
		TW_TRY(visit(finding, *binary));
	}
	return NULL;
}

static struct tw_error *add_at(struct finding *finding, struct tw_binary *binary, uint64_t address,
			       procedure_list *list)
{
	struct tw_profile_procedure *procedure;
	TW_TRY(tw_procedure_at(&finding->profile->binaries, binary, address, &procedure));
	TW_EACH (known, list)
		if (*known == procedure)
			return NULL;
	return procedure ? TW_PUSH(list, procedure) : NULL;
}

static struct tw_error *match_names(struct finding *finding, struct tw_binary *binary)
{
	TW_EACH (entry, &binary->image->names->symbols.entries) {
		if (!tw_function_name_may_match(&finding->name, entry->name))
			continue;
		const char *plain = tw_demangle(&finding->arena, entry->name);
		TW_NEED(plain);
		if (!strcmp(entry->name, finding->typed) || !strcmp(plain, finding->typed))
			TW_TRY(add_at(finding, binary, entry->address, &finding->exact));
		else if (tw_function_name_matches(&finding->name, plain))
			TW_TRY(add_at(finding, binary, entry->address, &finding->loose));
	}
	return NULL;
}

static struct tw_error *match_address(struct finding *finding, struct tw_binary *binary)
{
	return add_at(finding, binary, finding->address, &finding->exact);
}

static struct tw_error *match_inlined(struct finding *finding, struct tw_binary *binary)
{
	TW_TRY(tw_binary_read(&finding->profile->binaries, binary, TW_NAMES_LINES));
	struct tw_lines *lines = &binary->image->names->lines;
	TW_TRY(tw_lines_list_copies(lines));
	TW_EACH (copy, &lines->copies) {
		if (!tw_function_name_may_match(&finding->name, copy->name))
			continue;
		const char *plain = tw_demangle(&finding->arena, copy->name);
		TW_NEED(plain);
		if (tw_function_name_matches(&finding->name, plain))
			TW_TRY(add_at(finding, binary, copy->entry, &finding->loose));
	}
	return NULL;
}

static struct tw_error *offer_names(struct finding *finding, struct tw_binary *binary)
{
	TW_EACH (entry, &binary->image->names->symbols.entries) {
		const char *plain = tw_demangle(&finding->arena, entry->name);
		TW_NEED(plain);
		struct tw_bytes name = tw_function_name_trim(plain);
		tw_nearest_offer(&finding->nearest, (const char *)name.data, name.size);
	}
	return NULL;
}

static struct tw_error *explain_inlined(const struct finding *finding)
{
	TW_AUTO_BUFFER struct tw_buffer hosts = { 0 };
	for (size_t i = 0; i < TW_MIN(finding->loose.count, MAX_HOSTS); i++) {
		const struct tw_procedure *host = &finding->loose.items[i]->info;
		tw_buffer_format(&hosts, "%s%s (0x%" PRIx64 ")", i ? ", " : "",
				 host->name ? host->name : "a procedure", host->address);
	}
	tw_buffer_string(&hosts, finding->loose.count > MAX_HOSTS ? " and others" : "");
	TW_TRY(tw_buffer_check(&hosts));
	return tw_error_new(
		TW_ERR_NOT_FOUND,
		"%s has no code of its own: it was inlined into %s; annotate that with --source",
		finding->typed, (const char *)hosts.data);
}

static struct tw_error *explain_name(struct finding *finding)
{
	const struct tw_binary *subject = finding->profile->binaries.subject;
	if (subject && !subject->image->names->symbols.is_complete)
		return tw_error_new(
			TW_ERR_NOT_FOUND,
			"%s is stripped, and exports no '%s'; give an address inside the "
			"procedure, install its debug file, or pass the unstripped build",
			subject->name, finding->typed);
	TW_TRY(each_binary(finding, match_inlined));
	if (finding->loose.count)
		return explain_inlined(finding);
	TW_TRY(each_binary(finding, offer_names));
	return tw_nearest_error(
		&finding->nearest, TW_ERR_NOT_FOUND, "procedure",
		"no image with symbols is at hand: name the program before the files");
}

static struct tw_error *explain_address(const struct finding *finding)
{
	const struct tw_binary *subject = finding->profile->binaries.subject;
	return tw_error_new(
		TW_ERR_NOT_FOUND, "the address 0x%" PRIx64 " is in no procedure of %s; %s",
		finding->address, subject ? subject->name : "any image",
		subject && tw_binary_code(subject, finding->address).size
			? "`nm -n` lists where they start"
			: "give it as objdump prints it, not as the running program had it");
}

// Debuggers and listings write an address as f+0x12.
static void drop_offset(char *text)
{
	char *plus = strrchr(text, '+');
	uint64_t offset;
	if (plus && plus > text && tw_number_parse(plus + 1, strlen(plus + 1), 10, &offset))
		*plus = '\0';
}

struct tw_error *tw_profile_find(struct tw_profile *profile, const char *name,
				 tw_procedure_fn *receive, void *context)
{
	TW_CLEANUP(deinit_finding) struct finding finding = { .profile = profile };
	char *typed = tw_arena_string(&finding.arena, name);
	TW_NEED(typed);
	drop_offset(typed = tw_trim(typed));
	finding.typed = finding.nearest.wanted = typed;
	finding.name = tw_function_name_of(typed);
	TW_TRY(each_binary(&finding, match_names));
	// A word such as "add" or "face" is a name before it is a number.
	if (!finding.exact.count && !finding.loose.count && strpbrk(typed, "0123456789") &&
	    tw_number_parse(typed, strlen(typed), 16, &finding.address)) {
		TW_TRY(each_binary(&finding, match_address));
		if (!finding.exact.count)
			return explain_address(&finding);
	}
	const procedure_list *found = finding.exact.count ? &finding.exact : &finding.loose;
	if (!found->count)
		return explain_name(&finding);
	TW_EACH (procedure, found)
		receive(context, &(*procedure)->info);
	return NULL;
}
