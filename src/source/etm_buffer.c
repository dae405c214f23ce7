// A raw CoreSight buffer, whose units the options describe.
#include "base/number.h"
#include "source/cores.h"

static struct tw_error *refuse(const char *text, const char *problem)
{
	return tw_error_new(
		TW_ERR_USAGE,
		"--etm: '%s' %s; write as in --etm "
		"etm4,TRCCONFIGR=0x1,TRCIDR0=0x28000ea1,TRCIDR1=0x4100f403,TRCIDR2=0x488",
		text, problem);
}

static struct tw_error *as_usage(struct tw_error *error)
{
	struct tw_error *usage =
		error ? tw_error_new(TW_ERR_USAGE, "--etm: %s", tw_error_message(error)) : NULL;
	tw_error_free(error);
	return usage;
}

static struct tw_error *take_setting(struct tw_cores *cores, struct tw_etm *etm, char *key,
				     const char **format)
{
	char *value = strchr(key, '=');
	if (!value) {
		etm->protocol = tw_etm_protocol_named(key);
		return etm->protocol ? NULL : refuse(key, "is none of etm3, ptm, etm4 and ete");
	}
	*value = '\0';
	value = tw_trim(value + 1);
	key = tw_trim(key);
	if (!strcasecmp(key, "format"))
		*format = value;
	else if (!strcasecmp(key, "core"))
		tw_etm_set_core(etm, value);
	else if (!strcasecmp(key, "frequency"))
		return tw_number_parse(value, strlen(value), 10, &cores->frequency_hz)
			       ? NULL
			       : refuse(value, "is no frequency in hertz");
	else if (strncasecmp(key, "TRC", 3) != 0 && strncasecmp(key, "ETM", 3) != 0)
		return refuse(key, "is no register, nor format, core or frequency");
	return as_usage(tw_etm_set(etm, key, value));
}

static struct tw_error *add_core(struct tw_recording *recording, struct tw_cores *cores,
				 const char *text, const char **format)
{
	struct tw_core core = { .space = TW_NO_SPACE };
	char *rest = tw_arena_string(&recording->arena, text);
	TW_NEED(rest);
	for (char *setting; (setting = strsep(&rest, ","));)
		if (*(setting = tw_trim(setting)))
			TW_TRY(take_setting(cores, &core.etm, setting, format));
	if (!core.etm.protocol)
		return refuse(text, "names no protocol");
	TW_NEED(core.name = tw_arena_format(&recording->arena, "core %zu", cores->cores.count));
	return TW_PUSH(&cores->cores, core);
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)file;
	return options->etm_count;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(tw_cores_deinit) struct tw_cores cores = { 0 };
	const char *format = NULL;
	uint64_t seed = 0;
	enum tw_etm_framing framing = TW_FRAMING_NONE;
	for (size_t i = 0; i < options->etm_count; i++) {
		TW_TRY(add_core(recording, &cores, options->etms[i], &format));
		seed = tw_hash(seed, options->etms[i], strlen(options->etms[i]) + 1);
		if (i || cores.cores.items[i].etm.given >> TW_ETM_TRACE_ID & 1)
			framing = TW_FRAMING_MEMORY;
	}
	if (format && !tw_etm_framing_named(format, &framing))
		return refuse(format,
			      "is none of coresight, source_data, tpiu and dstream_coresight");
	if (!framing && options->etm_count > 1)
		return refuse(format, "holds the trace of one unit only");
	TW_EACH (core, &cores.cores)
		TW_TRY(as_usage(tw_etm_check(&core->etm, framing)));
	TW_TRY(TW_PUSH(&cores.buffers, framing));
	TW_TRY(TW_PUSH(&cores.traces, (struct tw_core_trace){ 0, recording->file.bytes }));
	return tw_cores_load(recording, options, &cores, seed);
}

const struct tw_source tw_source_etm = { .name = "raw", .detect = detect, .load = load };
