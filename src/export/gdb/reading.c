// Registers, memory, files, and the documents that describe the process.
#include "export/gdb/server.h"

#include "base/escape.h"
#include "base/number.h"

#include <sys/stat.h>

#define THUMB_FLAG 0x20
// The errors of gdb's File-I/O.
#define NO_FILE "F-1,2"
#define BAD_DESCRIPTOR "F-1,9"
#define READ_ONLY "F-1,1e"

static struct tw_error *read_real(struct tw_gdb_server *server, const char *name, unsigned number,
				  struct tw_gdb_registers *out)
{
	const struct tw_register_info *info;
	size_t size = number == TW_GDB_FLAGS ? 4 : server->machine->word_bytes;
	for (uint32_t i = 0; (info = tw_trace_register(server->cursor->trace, i)); i++) {
		struct tw_value value;
		if (strcmp(info->name, name) != 0 || info->size_bytes < size)
			continue;
		TW_TRY(tw_cursor_value(server->cursor, &(struct tw_target){ true, i, size },
				       &value));
		if (!memchr(value.is_known, false, size))
			tw_gdb_register_set(out, number, tw_load(value.bytes, size));
		break;
	}
	return NULL;
}

// Puts the cursor on the thread that gdb reads, and invents a stack if the trace has none.
static struct tw_error *prepare(struct tw_gdb_server *server)
{
	const struct tw_gdb_machine *machine = server->machine;
	const struct tw_point *point = &server->cursor->point;
	struct tw_gdb_registers real = { 0 }, *registers = &server->stack.registers;
	TW_TRY(tw_scene_select(server->scene, server->read_thread));
	if (server->invented.thread == point->thread &&
	    server->invented.position == point->position)
		return NULL;
	server->invented.thread = 0;
	TW_TRY(tw_gdb_process_load(&server->process, point->space));
	for (unsigned i = 0; machine->prefix && i <= machine->count; i++) {
		unsigned number = i < machine->count ? machine->order[i] : TW_GDB_FLAGS;
		char name[8];
		snprintf(name, sizeof name, "%s%u", machine->prefix, number);
		TW_TRY(read_real(server,
				 number == TW_GDB_FLAGS             ? "cpsr"
				 : number == machine->stack_pointer ? "sp"
								    : name,
				 number, &real));
	}
	tw_map_clear(&server->stack.slot_numbers);
	registers->known = 0;
	if (!(real.known >> machine->stack_pointer & 1))
		TW_TRY(tw_gdb_stack_invent(&server->stack, server->cursor));
	for (unsigned number = 0; number < TW_GDB_REGISTERS; number++)
		if ((real.known & ~registers->known) >> number & 1)
			tw_gdb_register_set(registers, number, real.values[number]);
	tw_gdb_register_set(registers, TW_GDB_PC, point->address);
	// gdb cannot do without the bit that says which instruction set runs.
	if (machine->flags_number)
		tw_gdb_register_set(registers, TW_GDB_FLAGS,
				    (real.values[TW_GDB_FLAGS] & ~(uint64_t)THUMB_FLAG) |
					    (point->mode == TW_MODE_THUMB ? THUMB_FLAG : 0));
	server->invented = *point;
	return NULL;
}

static void add_register(struct tw_gdb_server *server, unsigned number)
{
	const struct tw_gdb_registers *registers = &server->stack.registers;
	size_t size = number == TW_GDB_FLAGS ? 4 : server->machine->word_bytes;
	if (registers->known >> number & 1)
		tw_gdb_add_hex(&server->reply, &registers->values[number], size);
	else
		tw_buffer_fill(&server->reply, 'x', 2 * size);
}

struct tw_error *tw_gdb_read_registers(struct tw_gdb_server *server, const char *text)
{
	(void)text;
	TW_TRY(prepare(server));
	for (unsigned i = 0; i < server->machine->count; i++)
		add_register(server, server->machine->order[i]);
	return NULL;
}

struct tw_error *tw_gdb_read_register(struct tw_gdb_server *server, const char *text)
{
	const struct tw_gdb_machine *machine = server->machine;
	uint64_t number;
	TW_TRY(tw_gdb_number(&text, 0, &number));
	TW_TRY(prepare(server));
	if (number < machine->count)
		add_register(server, machine->order[number]);
	else if (number == machine->flags_number)
		add_register(server, TW_GDB_FLAGS);
	else
		tw_buffer_text(&server->reply, "xx");
	return NULL;
}

// Sets `size` to how many of those bytes are known, one after another.
static struct tw_error *read_some(struct tw_gdb_server *server, uint64_t address, uint8_t *bytes,
				  size_t *size)
{
	struct tw_value value;
	size_t count = 0;
	while (count < *size && tw_gdb_stack_read(&server->stack, address + count, &bytes[count]))
		count++;
	if (!count && server->cursor->trace->info.register_count) {
		TW_TRY(tw_cursor_value(server->cursor, &(struct tw_target){ false, address, *size },
				       &value));
		for (; count < value.size_bytes && value.is_known[count]; count++)
			bytes[count] = value.bytes[count];
	}
	if (!count)
		return tw_gdb_process_read(&server->process, address, bytes, size);
	*size = count;
	return NULL;
}

struct tw_error *tw_gdb_read_memory(struct tw_gdb_server *server, const char *text)
{
	uint64_t address, left;
	TW_TRY(tw_gdb_number(&text, ',', &address));
	TW_TRY(tw_gdb_number(&text, 0, &left));
	TW_TRY(prepare(server));
	left = TW_MIN(TW_MIN(left, TW_GDB_REPLY_BYTES / 2), UINT64_MAX - address);
	for (size_t size = 1; left && size; left -= size, address += size) {
		uint8_t bytes[TW_VALUE_MAX_BYTES];
		size = TW_MIN(left, sizeof bytes);
		TW_TRY(read_some(server, address, bytes, &size));
		tw_gdb_add_hex(&server->reply, bytes, size);
	}
	return server->reply.size ? NULL
				  : tw_error_new(TW_ERR_NOT_FOUND, "the trace lacks that memory");
}

static void add_threads(const struct tw_gdb_server *server, struct tw_buffer *out)
{
	const struct tw_thread_info *thread;
	tw_buffer_text(out, "<threads>");
	for (tw_thread_id id = 1; (thread = tw_trace_thread(server->cursor->trace, id)); id++) {
		uint64_t position = tw_scene_position(server->scene, id);
		if (!position)
			continue;
		tw_buffer_format(out, "<thread id=\"%" PRIx32 "\"", id);
		if (thread->name) {
			tw_buffer_text(out, " name=\"");
			tw_escape_html(out, thread->name, strlen(thread->name));
			tw_buffer_text(out, "\"");
		}
		tw_buffer_format(out, ">t%" PRIu32 ":%" PRIu64 "</thread>", id, position);
	}
	tw_buffer_text(out, "</threads>");
}

// False if there is no such document.
static bool add_document(const struct tw_gdb_server *server, const char *name,
			 struct tw_buffer *out)
{
	const struct tw_gdb_process *process = &server->process;
	bool is_linux = server->cursor->history->thread->pid != TW_UNKNOWN ||
			(process->modules.count && process->modules.items->program.interpreter);
	if (tw_starts_with(name, "features:read:target.xml:"))
		tw_buffer_format(out, "<target><architecture>%s</architecture>%s</target>",
				 server->machine->architecture,
				 is_linux ? "<osabi>GNU/Linux</osabi>" : "");
	else if (tw_starts_with(name, "threads:read:"))
		add_threads(server, out);
	else if (tw_starts_with(name, "auxv:read:"))
		tw_gdb_process_add_auxv(process, server->machine->word_bytes, out);
	else if (tw_starts_with(name, "libraries-svr4:read:"))
		tw_gdb_process_add_libraries(process, out);
	else if (tw_starts_with(name, "exec-file:read:") && process->modules.count)
		tw_buffer_text(out, process->modules.items->name);
	else
		return false;
	return true;
}

static struct tw_bytes part_of(struct tw_bytes bytes, uint64_t offset, uint64_t size)
{
	offset = TW_MIN(offset, bytes.size);
	return (struct tw_bytes){ bytes.data + offset,
				  TW_MIN(TW_MIN(size, TW_GDB_REPLY_BYTES / 2 - 64),
					 bytes.size - offset) };
}

struct tw_error *tw_gdb_transfer(struct tw_gdb_server *server, const char *text)
{
	TW_AUTO_BUFFER struct tw_buffer document = { 0 };
	const char *range = strrchr(text, ':') ? strrchr(text, ':') + 1 : "";
	uint64_t offset, size;
	TW_TRY(tw_gdb_number(&range, ',', &offset));
	TW_TRY(tw_gdb_number(&range, 0, &size));
	TW_TRY(tw_gdb_process_load(&server->process, server->cursor->point.space));
	if (!add_document(server, text, &document))
		return tw_error_new(TW_ERR_NOT_FOUND, "there is no such document");
	TW_TRY(tw_buffer_check(&document));
	struct tw_bytes part = part_of(tw_buffer_bytes(&document), offset, size);
	tw_buffer_text(&server->reply, offset < document.size - part.size ? "m" : "l");
	tw_buffer_add(&server->reply, part.data, part.size);
	return NULL;
}

static struct tw_error *open_file(struct tw_gdb_server *server, const char *text)
{
	size_t size = strcspn(text, ",") / 2;
	TW_AUTO_FREE char *path = calloc(size + 1, 1);
	const char *rest = text + 2 * size;
	uint64_t flags;
	TW_NEED(path);
	if (*rest++ != ',' || !tw_hex_parse(text, size, (uint8_t *)path))
		return tw_error_new(TW_ERR_FORMAT, "the packet is malformed");
	TW_TRY(tw_gdb_number(&rest, ',', &flags));
	TW_TRY(tw_gdb_process_load(&server->process, server->cursor->point.space));
	TW_EACH (module, &server->process.modules) {
		const char *linker = server->process.modules.items->program.interpreter;
		if (flags ||
		    (strcmp(path, module->name) != 0 &&
		     !(linker && !strcmp(path, linker) && tw_gdb_is_linker(module, linker))))
			continue;
		tw_buffer_format(&server->reply, "F%" PRIx32, module->image->index + 1);
		return NULL;
	}
	tw_buffer_text(&server->reply, flags ? READ_ONLY : NO_FILE);
	return NULL;
}

// gdb's struct stat, which is big-endian. Only the mode and the size are told.
static void add_status(struct tw_buffer *out, uint64_t size_bytes)
{
	tw_buffer_text(out, "F40;");
	tw_buffer_fill(out, 0, 8);
	tw_buffer_number(out, __builtin_bswap32(S_IFREG | S_IRUSR), 4);
	tw_buffer_fill(out, 0, 16);
	tw_buffer_number(out, __builtin_bswap64(size_bytes), 8);
	tw_buffer_fill(out, 0, 28);
}

struct tw_error *tw_gdb_file(struct tw_gdb_server *server, const char *text)
{
	const char *rest = strchr(text, ':') ? strchr(text, ':') + 1 : "";
	bool reads = tw_starts_with(text, "pread:");
	uint64_t descriptor, size, offset;
	if (tw_starts_with(text, "open:"))
		return open_file(server, rest);
	if (tw_starts_with(text, "setfs:") || tw_starts_with(text, "close:"))
		tw_buffer_text(&server->reply, "F0");
	if (!reads && !tw_starts_with(text, "fstat:"))
		return NULL;
	TW_TRY(tw_gdb_number(&rest, reads ? ',' : 0, &descriptor));
	TW_EACH (file, &server->process.files) {
		if (file->image->index + 1 != descriptor)
			continue;
		if (!reads) {
			add_status(&server->reply, file->image->bytes.size);
			return NULL;
		}
		TW_TRY(tw_gdb_number(&rest, ',', &size));
		TW_TRY(tw_gdb_number(&rest, 0, &offset));
		struct tw_bytes part = part_of(file->image->bytes, offset, size);
		tw_buffer_format(&server->reply, "F%zx;", part.size);
		tw_buffer_add(&server->reply, part.data, part.size);
		return NULL;
	}
	tw_buffer_text(&server->reply, BAD_DESCRIPTOR);
	return NULL;
}
