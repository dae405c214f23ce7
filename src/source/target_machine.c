// The stub of a whole machine: QEMU's, or a probe's.
#include "format/xml.h"
#include "source/target.h"

#include "base/number.h"

#define MAX_DOCUMENTS 32
#define EFER_LONG_MODE 0x400

enum control {
	CR0,
	CR3,
	CR4,
	EFER,
	CONTROL_COUNT,
};

struct description {
	struct tw_remote *remote;
	unsigned document_count;
	uint64_t next_number;
	// One more than each one's number, or 0.
	uint64_t numbers[CONTROL_COUNT];
};

static struct tw_error *read_document(struct description *description, const char *name);

static struct tw_error *take_element(void *context, const struct tw_xml_element *element)
{
	static const char *const names[] = {
		[CR0] = "cr0", [CR3] = "cr3", [CR4] = "cr4", [EFER] = "efer"
	};
	struct description *description = context;
	if (!strcmp(element->name, "xi:include"))
		return read_document(description, tw_xml_attribute(element, "href"));
	if (strcmp(element->name, "reg") != 0)
		return NULL;
	if (*tw_xml_attribute(element, "regnum"))
		description->next_number = strtoull(tw_xml_attribute(element, "regnum"), NULL, 0);
	description->next_number++;
	for (size_t i = 0; i < CONTROL_COUNT; i++)
		if (!strcasecmp(tw_xml_attribute(element, "name"), names[i]))
			description->numbers[i] = description->next_number;
	return NULL;
}

static struct tw_error *read_document(struct description *description, const char *name)
{
	TW_AUTO_BUFFER struct tw_buffer document = { 0 };
	if (description->document_count++ >= MAX_DOCUMENTS ||
	    !tw_remote_read_object(description->remote, "features", name, &document))
		return NULL;
	return tw_xml_read(tw_buffer_bytes(&document), take_element, description, NULL);
}

static struct tw_error *read_paging(struct tw_dump *dump, struct tw_remote *remote)
{
	struct description description = { .remote = remote };
	uint64_t values[CONTROL_COUNT] = { 0 };
	TW_TRY(read_document(&description, "target.xml"));
	for (size_t i = 0; i < CONTROL_COUNT; i++) {
		if (!description.numbers[i])
			return NULL;
		const char *reply = tw_remote_ask(remote, "p%" PRIx64, description.numbers[i] - 1);
		size_t size = strlen(reply) / 2;
		if ((size != 4 && size != 8) || !tw_hex_parse(reply, size, (uint8_t *)&values[i]))
			return NULL;
	}
	tw_dump_set_paging(dump, values[CR0], values[CR3], values[CR4],
			   values[EFER] & EFER_LONG_MODE);
	return NULL;
}

// Only QEMU can be asked for physical memory. Any other stub is taken to read the addresses that
// the trace has, unless the user names a page table.
struct tw_error *tw_target_inspect_machine(struct tw_dump *dump,
					   const struct tw_open_options *options)
{
	struct tw_live_target *target = dump->context;
	struct tw_remote *remote = &target->remote;
	const char *mode = tw_remote_ask(remote, "qqemu.PhyMemMode");
	bool is_qemu = !strcmp(mode, "0") || !strcmp(mode, "1");
	target->has_changed_mode = !strcmp(mode, "0");
	if (target->has_changed_mode &&
	    strcmp(tw_remote_ask(remote, "Qqemu.PhyMemMode:1"), "OK") != 0)
		return tw_error_new(TW_ERR_UNSUPPORTED, "QEMU refuses to read physical memory");
	dump->is_physical = is_qemu || options->cr3;
	return is_qemu ? read_paging(dump, remote) : NULL;
}
