#include "source/opencsd.h"

#include "base/library.h"

#include <pthread.h>

// ETE 1.0.
#define USUAL_DEVARCH 0x47705a13

static struct {
	__typeof__(ocsd_get_version) *version;
	__typeof__(ocsd_create_dcd_tree) *create;
	__typeof__(ocsd_destroy_dcd_tree) *destroy;
	__typeof__(ocsd_dt_create_decoder) *add;
	__typeof__(ocsd_dt_set_gen_elem_outfn) *set_output;
	__typeof__(ocsd_dt_add_callback_trcid_mem_acc) *set_memory;
	__typeof__(ocsd_dt_attach_packet_callback) *watch;
	__typeof__(ocsd_dt_process_data) *process;
	bool is_loaded;
} api;

// Its list of trees and its log of errors are shared, and have no lock of their own.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void load(void)
{
	const char *chosen = secure_getenv("TRACEWALK_OPENCSD");
	void *library = dlopen(chosen && *chosen ? chosen : "libopencsd_c_api.so.1",
			       RTLD_LAZY | RTLD_LOCAL);
	api.is_loaded =
		library && tw_find_function(library, "ocsd_get_version", &api.version) &&
		tw_find_function(library, "ocsd_create_dcd_tree", &api.create) &&
		tw_find_function(library, "ocsd_destroy_dcd_tree", &api.destroy) &&
		tw_find_function(library, "ocsd_dt_create_decoder", &api.add) &&
		tw_find_function(library, "ocsd_dt_set_gen_elem_outfn", &api.set_output) &&
		tw_find_function(library, "ocsd_dt_add_callback_trcid_mem_acc", &api.set_memory) &&
		tw_find_function(library, "ocsd_dt_attach_packet_callback", &api.watch) &&
		tw_find_function(library, "ocsd_dt_process_data", &api.process);
}

uint32_t tw_opencsd_version(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return api.is_loaded ? api.version() : 0;
}

struct tw_error *tw_opencsd_require(void)
{
	return tw_opencsd_version()
		       ? NULL
		       : tw_error_new(
				 TW_ERR_UNSUPPORTED,
				 "CoreSight trace needs OpenCSD; install the package libopencsd1");
}

struct tw_error *tw_opencsd_init(struct tw_opencsd *decoder, enum tw_etm_framing framing)
{
	// Linux writes four syncs where a buffer has wrapped.
	static const uint32_t flags[] = {
		[TW_FRAMING_MEMORY] = OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC,
		[TW_FRAMING_PORT] = OCSD_DFRMTR_HAS_FSYNCS | OCSD_DFRMTR_HAS_HSYNCS,
		[TW_FRAMING_DSTREAM] = OCSD_DFRMTR_HAS_FSYNCS,
	};
	TW_TRY(tw_opencsd_require());
	pthread_mutex_lock(&lock);
	decoder->tree = api.create(framing ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
				   flags[framing]);
	bool is_ready =
		decoder->tree && !api.set_memory(decoder->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
						 decoder->read_code, decoder->context);
	pthread_mutex_unlock(&lock);
	TW_NEED(is_ready);
	return NULL;
}

// From a unit that does not speculate, a packet that takes back speculation is damage. OpenCSD 1.3
// would act on it, and read freed memory. The monitor sees a packet just before the decoder does.
static void refuse_speculation(const void *context, const ocsd_datapath_op_t operation,
			       const ocsd_trc_index_t index, const void *given, const uint32_t size,
			       const uint8_t *bytes)
{
	ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)given;
	(void)context, (void)index, (void)size, (void)bytes;
	if (operation == OCSD_OP_DATA && packet->type >= ETM4_PKT_I_CANCEL_F1 &&
	    packet->type <= ETM4_PKT_I_CANCEL_F3)
		packet->type = ETM4_PKT_I_BAD_SEQUENCE;
}

struct tw_error *tw_opencsd_add(struct tw_opencsd *decoder, const struct tw_etm *etm)
{
	const uint32_t *at = etm->registers;
	ocsd_core_profile_t profile = etm->profile == 'M'   ? profile_CortexM
				      : etm->profile == 'R' ? profile_CortexR
							    : profile_CortexA;
	ocsd_arch_version_t version = profile == profile_CortexM ? ARCH_V8 : ARCH_AA64;
	const struct {
		const char *name;
		const void *settings;
	} protocols[] = {
		[TW_ETM_V3] = { OCSD_BUILTIN_DCD_ETMV3,
				&(ocsd_etmv3_cfg){ at[TW_ETM_IDR1], at[TW_ETM_CONFIG],
						   at[TW_ETM_IDR0], at[TW_ETM_TRACE_ID], ARCH_V7,
						   profile } },
		[TW_ETM_PTM] = { OCSD_BUILTIN_DCD_PTM,
				 &(ocsd_ptm_cfg){ at[TW_ETM_IDR1], at[TW_ETM_CONFIG],
						  at[TW_ETM_IDR0], at[TW_ETM_TRACE_ID], ARCH_V7,
						  profile } },
		[TW_ETM_V4] = { OCSD_BUILTIN_DCD_ETMV4I,
				&(ocsd_etmv4_cfg){ at[TW_ETM_IDR0], at[TW_ETM_IDR1],
						   at[TW_ETM_IDR2], at[TW_ETM_IDR8],
						   at[TW_ETM_IDR9], at[TW_ETM_IDR10],
						   at[TW_ETM_IDR11], at[TW_ETM_IDR12],
						   at[TW_ETM_IDR13], at[TW_ETM_CONFIG],
						   at[TW_ETM_TRACE_ID], version, profile } },
		[TW_ETM_ETE] = { OCSD_BUILTIN_DCD_ETE,
				 &(ocsd_ete_cfg){ at[TW_ETM_IDR0], at[TW_ETM_IDR1], at[TW_ETM_IDR2],
						  at[TW_ETM_IDR8],
						  at[TW_ETM_DEVARCH] ? at[TW_ETM_DEVARCH]
								     : USUAL_DEVARCH,
						  at[TW_ETM_CONFIG], at[TW_ETM_TRACE_ID], version,
						  profile } },
	};
	unsigned char id;
	pthread_mutex_lock(&lock);
	ocsd_err_t failure =
		api.add(decoder->tree, protocols[etm->protocol].name, OCSD_CREATE_FLG_FULL_DECODER,
			protocols[etm->protocol].settings, &id);
	// Its C interface has no monitor for ETE.
	if (!failure && etm->protocol == TW_ETM_V4 && !at[TW_ETM_IDR8])
		failure = api.watch(decoder->tree, id, OCSD_C_API_CB_PKT_MON,
				    (void *)refuse_speculation, NULL);
	// It reaches only the decoders that exist.
	if (!failure)
		failure = api.set_output(decoder->tree, decoder->receive, decoder->context);
	pthread_mutex_unlock(&lock);
	return failure ? tw_error_new(
				 TW_ERR_UNSUPPORTED,
				 "OpenCSD refuses the settings of the unit with trace id 0x%x (its "
				 "error %d); check the registers, and trace neither data nor "
				 "conditional instructions other than branches",
				 tw_etm_id(etm), failure)
		       : NULL;
}

size_t tw_opencsd_feed(struct tw_opencsd *decoder, struct tw_bytes bytes, bool *is_damaged)
{
	uint32_t used = 0;
	pthread_mutex_lock(&lock);
	ocsd_datapath_resp_t answer = api.process(decoder->tree, OCSD_OP_DATA, decoder->index,
						  (uint32_t)bytes.size, bytes.data, &used);
	pthread_mutex_unlock(&lock);
	decoder->index += used;
	*is_damaged = OCSD_DATA_RESP_IS_FATAL(answer) || !used;
	return TW_MIN(used, bytes.size);
}

void tw_opencsd_restart(struct tw_opencsd *decoder, bool is_damaged)
{
	pthread_mutex_lock(&lock);
	if (!is_damaged)
		api.process(decoder->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	api.process(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
	pthread_mutex_unlock(&lock);
}

void tw_opencsd_deinit(struct tw_opencsd *decoder)
{
	if (!decoder->tree)
		return;
	pthread_mutex_lock(&lock);
	api.destroy(TW_TAKE(decoder->tree));
	pthread_mutex_unlock(&lock);
}
