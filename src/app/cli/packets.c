#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/time_column.h"

TW_DEFINE_AUTO(tw_packets);

struct kind_count {
	const char *name;
	uint64_t count;
};

struct dump {
	const struct options *options;
	struct tw_trace *trace;
	struct output output;
	TW_VEC(struct kind_count) counts;
	uint64_t total;
};

static void deinit_dump(struct dump *dump)
{
	output_deinit(&dump->output);
	free(dump->counts.items);
}

static struct tw_error *count(struct dump *dump, const char *name)
{
	dump->total++;
	TW_EACH (kind, &dump->counts) {
		if (kind->name == name) {
			kind->count++;
			return NULL;
		}
	}
	return TW_PUSH(&dump->counts, (struct kind_count){ name, 1 });
}

static void add_json(struct dump *dump, uint32_t stream, const struct tw_packet_info *packet)
{
	struct tw_buffer *out = &dump->output.buffer;
	tw_buffer_format(out, "{\"type\":\"packet\",\"stream\":%" PRIu32 ",\"name\":\"%s\"",
			 stream + 1, packet->name);
	json_number(out, "offset", tw_trace_file_offset(dump->trace, stream, packet->offset));
	json_number(out, "stream_offset", packet->offset);
	json_number(out, "size", packet->size_bytes);
	json_address(out, "addr", packet->address);
	json_address(out, "payload", packet->payload);
	json_text(out, "text", packet->text);
	time_column_add(out, dump->trace, packet->tsc, true);
	tw_buffer_text(out, "}\n");
}

static void add_text(struct dump *dump, const struct tw_packet_info *packet)
{
	struct output *output = &dump->output;
	struct tw_buffer *out = &output->buffer;
	const char *plain = output_style(output, STYLE_PLAIN);
	bool is_skipped = !strcmp(packet->name, "skipped");
	tw_buffer_format(out, "%s%08" PRIx64, output_style(output, STYLE_FAINT), packet->offset);
	if (dump->options->timestamps)
		time_column_add(out, dump->trace, packet->tsc, false);
	tw_buffer_format(out, "%s  %s%s%s", plain,
			 output_style(output, is_skipped ? STYLE_GAP : STYLE_SYMBOL), packet->name,
			 plain);
	int padding = 11 - (int)strlen(packet->name);
	if (is_skipped || (!strcmp(packet->name, "pad") && packet->size_bytes > 1))
		tw_buffer_format(out, "%*s%" PRIu64 " bytes", padding, "", packet->size_bytes);
	else if (*packet->text)
		tw_buffer_format(out, "%*s%s", padding, "", packet->text);
	tw_buffer_text(out, "\n");
}

static void add_heading(struct dump *dump, uint32_t number, const struct tw_stream_info *stream)
{
	struct tw_buffer *out = &dump->output.buffer;
	if (dump->options->json) {
		tw_buffer_format(out, "{\"type\":\"stream\",\"stream\":%" PRIu32, number + 1);
		json_number(out, "cpu", stream->cpu);
		json_number(out, "tid", stream->tid);
		json_number(out, "size", stream->size_bytes);
		tw_buffer_text(out, "}\n");
		return;
	}
	tw_buffer_format(out, "%sstream %" PRIu32, output_style(&dump->output, STYLE_HEADING),
			 number + 1);
	if (stream->cpu != TW_UNKNOWN)
		tw_buffer_format(out, ", cpu %" PRIu64, stream->cpu);
	if (stream->tid != TW_UNKNOWN)
		tw_buffer_format(out, ", tid %" PRIu64, stream->tid);
	tw_buffer_format(out, ": %" PRIu64 " bytes%s\n", stream->size_bytes,
			 output_style(&dump->output, STYLE_PLAIN));
}

static struct tw_error *dump_stream(struct dump *dump, uint32_t stream)
{
	TW_AUTO(tw_packets) struct tw_packets *packets = NULL;
	TW_TRY(tw_packets_open(dump->trace, stream, &packets));
	struct tw_packet_info batch[256];
	for (size_t filled = 1; filled && !dump->output.is_abandoned;) {
		TW_TRY(tw_packets_read(packets, batch, TW_COUNT(batch), &filled));
		for (size_t i = 0; i < filled; i++) {
			TW_TRY(count(dump, batch[i].name));
			if (dump->options->summary)
				continue;
			if (dump->options->json)
				add_json(dump, stream, &batch[i]);
			else
				add_text(dump, &batch[i]);
		}
		TW_TRY(output_drain(&dump->output));
	}
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct kind_count *)a)->name, ((const struct kind_count *)b)->name);
}

static void add_summary(struct dump *dump)
{
	struct tw_buffer *out = &dump->output.buffer;
	TW_SORT(&dump->counts, compare_names);
	if (dump->options->json) {
		tw_buffer_format(out, "{\"type\":\"summary\",\"packets\":%" PRIu64 ",\"counts\":{",
				 dump->total);
		TW_EACH (kind, &dump->counts)
			tw_buffer_format(out, "%s\"%s\":%" PRIu64,
					 kind == dump->counts.items ? "" : ",", kind->name,
					 kind->count);
		tw_buffer_text(out, "}}\n");
	} else if (dump->options->summary) {
		TW_EACH (kind, &dump->counts)
			tw_buffer_format(out, "%-10s %12" PRIu64 "\n", kind->name, kind->count);
	}
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	const struct tw_thread_info *thread;
	TW_TRY(open_trace(options,
			  options->strict || chooses_thread(options) ? 0 : TW_OPEN_NO_INDEX, status,
			  &trace));
	TW_TRY(require_flow(options, trace));
	if (tw_trace_launch(trace, 0))
		return tw_error_new(
			TW_ERR_USAGE,
			"a GPU capture has no packets; `tracewalk list` shows what ran");
	TW_TRY(find_chosen_thread(options, trace, &thread));
	if (thread && tw_trace_stream(trace, 0)->cpu != TW_UNKNOWN)
		return tw_error_new(
			TW_ERR_USAGE,
			"this trace's streams are of processors, not threads; leave out --thread");
	TW_CLEANUP(deinit_dump) struct dump dump = { .options = options, .trace = trace };
	TW_TRY(output_init(&dump.output, options));
	if (options->json)
		json_header(&dump.output.buffer, "packets");
	const struct tw_stream_info *stream;
	for (uint32_t i = 0; (stream = tw_trace_stream(trace, i)); i++) {
		if (thread && stream->tid != thread->tid)
			continue;
		if (!options->summary)
			add_heading(&dump, i, stream);
		TW_TRY(dump_stream(&dump, i));
	}
	add_summary(&dump);
	return output_finish(&dump.output);
}

const struct command command_packets = {
	.name = "packets",
	.operands = "FILE",
	.summary = "show the raw Intel PT packets",
	.details = "Prints each stream's packets with their hexadecimal offsets. It needs no "
		   "images.\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_PACKETS,
	.run = run,
};
