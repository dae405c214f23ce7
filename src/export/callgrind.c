// Callgrind's format: the count of each instruction, and each call with all that ran within it.
#include "analysis/executed.h"
#include "analysis/follower.h"
#include "base/escape.h"
#include "export/exporter.h"
#include "image/names.h"

struct edge {
	uint32_t caller, callee;
	// As in struct tw_open_call.
	uint32_t site;
	uint64_t return_address;
	uint64_t calls, instructions;
};

struct frame {
	uint32_t function, edge;
	uint64_t position;
};

enum table {
	OBJECTS,
	FILES,
	FUNCTIONS,
	TABLE_COUNT
};

struct writer {
	struct tw_export *export;
	struct tw_executions executions;
	TW_VEC(struct frame) frames;
	TW_VEC(struct edge) edges;
	struct tw_map edge_numbers;
	// A name is spelled once, and then known by its number.
	struct tw_map names[TABLE_COUNT];
	uint32_t function;
	const char *file, *own_file;
};

static void deinit_writer(struct writer *writer)
{
	tw_executions_deinit(&writer->executions);
	free(writer->frames.items);
	free(writer->edges.items);
	tw_map_deinit(&writer->edge_numbers);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		tw_map_deinit(&writer->names[i]);
}

static struct tw_error *enter(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct writer *writer = context;
	struct frame frame = { call->area, 0, follower->position };
	if (writer->frames.count) {
		uint32_t caller = writer->frames.items[writer->frames.count - 1].function;
		uint64_t key = (uint64_t)caller << 32 | call->site;
		if (!(frame.edge = tw_map_get(&writer->edge_numbers, key, call->area))) {
			TW_TRY(TW_PUSH(&writer->edges,
				       (struct edge){ caller, call->area, call->site,
						      call->return_address, 0, 0 }));
			TW_TRY(tw_map_set(&writer->edge_numbers, key, call->area,
					  frame.edge = (uint32_t)writer->edges.count));
		}
		writer->edges.items[frame.edge - 1].calls += call->is_call;
	}
	return TW_PUSH(&writer->frames, frame);
}

static struct tw_error *leave(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct writer *writer = context;
	struct frame frame = writer->frames.items[--writer->frames.count];
	(void)call;
	if (frame.edge)
		writer->edges.items[frame.edge - 1].instructions +=
			follower->position - frame.position;
	return NULL;
}

static struct tw_error *put_name(struct writer *writer, const char *key, enum table table,
				 const char *name)
{
	struct tw_buffer *out = &writer->export->out;
	struct tw_map *names = &writer->names[table];
	name = name && name[strspn(name, " \t")] ? name : "???";
	uint32_t known = tw_map_get_text(names, name),
		 number = known ? known : (uint32_t)names->count + 1;
	tw_buffer_format(out, "%s=(%" PRIu32 ")%s", key, number, known ? "" : " ");
	tw_escape_terminal(out, name, known ? 0 : strlen(name));
	tw_buffer_text(out, "\n");
	return known ? NULL : tw_map_set_text(names, name, number);
}

static struct tw_error *put_function(struct writer *writer, uint32_t number, bool is_callee,
				     struct tw_location *start)
{
	const struct tw_function *function = tw_function(&writer->export->job.functions, number);
	TW_TRY(tw_function_line(writer->export->job.trace, function, start));
	TW_TRY(put_name(writer, is_callee ? "cob" : "ob", OBJECTS, tw_function_image(function)));
	TW_TRY(put_name(writer, is_callee ? "cfi" : "fl", FILES, start->file));
	return put_name(writer, is_callee ? "cfn" : "fn", FUNCTIONS, function->name);
}

// Makes the next line be of that instruction.
static struct tw_error *go_to(struct writer *writer, uint32_t function,
			      const struct tw_executed *at, struct tw_location *out)
{
	if (function != writer->function) {
		TW_TRY(put_function(writer, writer->function = function, false, out));
		writer->file = writer->own_file = out->file;
	}
	TW_TRY(tw_trace_line(writer->export->job.trace, at->mapping, at->address, false, out));
	if (!out->file || out->file == writer->file)
		return NULL;
	writer->file = out->file;
	return put_name(writer, out->file == writer->own_file ? "fe" : "fi", FILES, out->file);
}

static struct tw_error *put_cost(struct writer *writer, uint64_t address, uint32_t line,
				 uint64_t cost)
{
	tw_buffer_format(&writer->export->out, "0x%" PRIx64 " %" PRIu32 " %" PRIu64 "\n",
			 address == TW_UNKNOWN ? 0 : address, line, cost);
	return tw_export_drain(writer->export);
}

static struct tw_error *put_edge(struct writer *writer, const struct edge *edge)
{
	struct tw_job *job = &writer->export->job;
	uint64_t start = tw_function(&job->functions, edge->callee)->start;
	struct tw_executed at = { .mapping = tw_function(&job->functions, edge->caller)->mapping,
				  .address = edge->return_address - 1 };
	struct tw_location line, entry;
	if (edge->site)
		at = tw_executed_last(job->trace, edge->site);
	else if (at.mapping && at.address >= at.mapping->start && at.address < at.mapping->end)
		at.image_address = tw_names_address(at.mapping, at.address);
	else
		at.mapping = NULL;
	TW_TRY(go_to(writer, edge->caller, &at, &line));
	TW_TRY(put_function(writer, edge->callee, true, &entry));
	// With no calls, readers would take the cost for the caller's own.
	tw_buffer_format(&writer->export->out, "calls=%" PRIu64 " 0x%" PRIx64 " %" PRIu32 "\n",
			 TW_MAX(edge->calls, 1), start == TW_UNKNOWN ? 0 : start, entry.line);
	return put_cost(writer, at.image_address, line.line, edge->instructions);
}

static int compare_edges(const void *a, const void *b)
{
	return TW_COMPARE(((const struct edge *)a)->caller, ((const struct edge *)b)->caller);
}

static struct tw_error *write_profile(struct tw_export *export)
{
	TW_CLEANUP(deinit_writer) struct writer writer = { .export = export };
	struct tw_job *job = &export->job;
	TW_TRY(tw_executions_init(&writer.executions, job));
	tw_buffer_format(&export->out,
			 "# callgrind format\nversion: 1\ncreator: tracewalk " TW_VERSION
			 "\npositions: instr line\nevents: Ir\nsummary: %" PRIu64 "\n\n",
			 job->instructions);
	TW_EACH (at, &writer.executions.list) {
		struct tw_location line;
		uint32_t function;
		TW_TRY(tw_functions_find(&job->functions, at->mapping, at->address, &function));
		TW_TRY(go_to(&writer, function & ~TW_FUNCTION_ENTRY, at, &line));
		TW_TRY(put_cost(&writer, at->image_address, line.line, at->count));
	}
	TW_TRY(tw_follow_calls(job, &(struct tw_call_visitor){ enter, leave, .context = &writer }));
	TW_SORT(&writer.edges, compare_edges);
	TW_EACH (edge, &writer.edges)
		TW_TRY(put_edge(&writer, edge));
	tw_buffer_format(&export->out, "\ntotals: %" PRIu64 "\n", job->instructions);
	return NULL;
}

const struct tw_exporter tw_exporter_callgrind = {
	"callgrind", "kcachegrind", { "*.callgrind", "callgrind.*" }, false, .write = write_profile
};
