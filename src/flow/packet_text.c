#include "flow/packet_text.h"

#include <stdio.h>

static const struct {
	const char *name;
	// What the payload and the detail are called, where they mean something.
	const char *payload, *detail;
} spellings[TW_PACKET_TYPE_COUNT] = {
	[TW_PACKET_PAD] = { "pad", NULL, NULL },
	[TW_PACKET_TNT] = { "tnt", "", NULL },
	[TW_PACKET_TIP] = { "tip", NULL, NULL },
	[TW_PACKET_TIP_PGE] = { "tip.pge", NULL, NULL },
	[TW_PACKET_TIP_PGD] = { "tip.pgd", NULL, NULL },
	[TW_PACKET_FUP] = { "fup", NULL, NULL },
	[TW_PACKET_MODE_EXEC] = { "mode.exec", "", NULL },
	[TW_PACKET_MODE_TSX] = { "mode.tsx", "", NULL },
	[TW_PACKET_PSB] = { "psb", NULL, NULL },
	[TW_PACKET_PSBEND] = { "psbend", NULL, NULL },
	[TW_PACKET_OVF] = { "ovf", NULL, NULL },
	[TW_PACKET_STOP] = { "stop", NULL, NULL },
	[TW_PACKET_PIP] = { "pip", "", NULL },
	[TW_PACKET_VMCS] = { "vmcs", "", NULL },
	[TW_PACKET_TSC] = { "tsc", "", NULL },
	[TW_PACKET_TMA] = { "tma", "ctc=", "fc" },
	[TW_PACKET_MTC] = { "mtc", "", NULL },
	[TW_PACKET_CYC] = { "cyc", "", NULL },
	[TW_PACKET_CBR] = { "cbr", "", NULL },
	[TW_PACKET_MNT] = { "mnt", "", NULL },
	[TW_PACKET_PTW] = { "ptw", "", "bytes" },
	[TW_PACKET_EXSTOP] = { "exstop", NULL, NULL },
	[TW_PACKET_MWAIT] = { "mwait", "", NULL },
	[TW_PACKET_PWRE] = { "pwre", "", NULL },
	[TW_PACKET_PWRX] = { "pwrx", "", NULL },
	[TW_PACKET_CFE] = { "cfe", "vector=", "type" },
	[TW_PACKET_EVD] = { "evd", "", "type" },
	[TW_PACKET_TRIG] = { "trig", "", "icnt" },
	[TW_PACKET_BBP] = { "bbp", "bytes=", "type" },
	[TW_PACKET_BIP] = { "bip", "", "id" },
	[TW_PACKET_BEP] = { "bep", NULL, NULL },
	[TW_PACKET_STEP] = { "step", "", NULL },
};

static void describe_fields(const struct tw_packet *packet, char *text, size_t size)
{
	size_t used = 0;
	if (spellings[packet->type].payload)
		used += (size_t)snprintf(text, size, "%s0x%" PRIx64,
					 spellings[packet->type].payload, packet->payload);
	if (spellings[packet->type].detail && packet->detail >= 0)
		used += (size_t)snprintf(text + used, size - used, " %s=0x%" PRIx32,
					 spellings[packet->type].detail, (uint32_t)packet->detail);
	if (packet->has_ip)
		snprintf(text + used, size - used, "%sip", used ? " " : "");
}

void tw_packet_describe(const struct tw_packet *packet, struct tw_packet_info *info)
{
	static const char *const modes[] = { "16-bit", "64-bit", "32-bit", "64-bit" };
	static const char *const transactions[] = { "outside", "inside", "abort", "abort" };
	uint64_t payload = packet->payload;
	char *text = info->text;
	info->name = spellings[packet->type].name;
	info->address = TW_UNKNOWN;
	info->payload = spellings[packet->type].payload ? payload : TW_UNKNOWN;
	memset(text, 0, sizeof info->text);
	if (packet->type == TW_PACKET_TNT) {
		for (int bit = packet->detail; bit--;)
			*text++ = payload >> bit & 1 ? 'T' : 'N';
	} else if (packet->type >= TW_PACKET_TIP && packet->type <= TW_PACKET_FUP) {
		info->address = packet->has_ip ? payload : TW_UNKNOWN;
		if (packet->has_ip)
			snprintf(text, sizeof info->text, "0x%" PRIx64, payload);
	} else if (packet->type == TW_PACKET_MODE_EXEC) {
		snprintf(text, sizeof info->text, "%s%s", modes[payload & 3],
			 payload & 4 ? " if" : "");
	} else if (packet->type == TW_PACKET_MODE_TSX) {
		snprintf(text, sizeof info->text, "%s", transactions[payload & 3]);
	} else if (packet->type == TW_PACKET_PIP) {
		snprintf(text, sizeof info->text, "cr3=0x%" PRIx64 "%s", tw_pip_cr3(payload),
			 payload & TW_PIP_GUEST ? " guest" : "");
	} else {
		describe_fields(packet, text, sizeof info->text);
	}
}
