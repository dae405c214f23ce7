#include "flow/packet.h"

#include "flow/config.h"

#define MAX_CYC_BYTES 10

static const struct {
	uint8_t type, size_bytes;
} extended[256] = {
	[TW_EXT_PSB] = { TW_PACKET_PSB, TW_PSB_BYTES },
	[TW_EXT_PSBEND] = { TW_PACKET_PSBEND, 2 },
	[TW_EXT_OVF] = { TW_PACKET_OVF, 2 },
	[TW_EXT_TNT] = { TW_PACKET_TNT, 8 },
	[TW_EXT_PIP] = { TW_PACKET_PIP, 8 },
	[TW_EXT_CBR] = { TW_PACKET_CBR, 4 },
	[TW_EXT_TMA] = { TW_PACKET_TMA, 7 },
	[TW_EXT_PTW] = { TW_PACKET_PTW, 6 },
	[TW_EXT_PTW | 0x20] = { TW_PACKET_PTW, 10 },
	[TW_EXT_PTW | 0x80] = { TW_PACKET_PTW, 6 },
	[TW_EXT_PTW | 0xa0] = { TW_PACKET_PTW, 10 },
	[TW_EXT_STEP] = { TW_PACKET_STEP, 3 },
	[0x83] = { TW_PACKET_STOP, 2 },
	[0xc8] = { TW_PACKET_VMCS, 7 },
	[0xc3] = { TW_PACKET_MNT, 11 },
	[0x62] = { TW_PACKET_EXSTOP, 2 },
	[0xe2] = { TW_PACKET_EXSTOP, 2 },
	[0xc2] = { TW_PACKET_MWAIT, 10 },
	[0x22] = { TW_PACKET_PWRE, 4 },
	[0xa2] = { TW_PACKET_PWRX, 7 },
	[0x13] = { TW_PACKET_CFE, 4 },
	[0x53] = { TW_PACKET_EVD, 11 },
	[0x63] = { TW_PACKET_BBP, 3 },
	[0x33] = { TW_PACKET_BEP, 2 },
	[0xb3] = { TW_PACKET_BEP, 2 },
};

// Gives the packet its type, if it is all there.
static bool fits(const struct tw_packet_reader *in, struct tw_packet *out, enum tw_packet_type type,
		 size_t size)
{
	bool whole = size <= (size_t)(in->end - in->at);
	out->type = whole ? type : TW_PACKET_CUT;
	out->size_bytes = (uint8_t)size;
	return whole;
}

static void set_bits(struct tw_packet *out, uint64_t bits_with_stop)
{
	if (!bits_with_stop) {
		out->type = TW_PACKET_INVALID;
		return;
	}
	out->detail = 63 - __builtin_clzll(bits_with_stop);
	out->payload = bits_with_stop & tw_low_bits((unsigned)out->detail);
}

static void read_ip(struct tw_packet_reader *in, struct tw_packet *out, enum tw_packet_type type)
{
	out->detail = *in->at >> 5;
	int size = tw_ip_bytes((unsigned)out->detail);
	if (size < 0 || !fits(in, out, type, 1 + (size_t)size) || !size)
		return;
	uint64_t mask = tw_low_bits(8 * (unsigned)size);
	uint64_t bytes = in->end - in->at > 8 ? tw_load(in->at + 1, 8) & mask
					      : tw_load(in->at + 1, (size_t)size);
	in->last_ip = out->detail == TW_IP_SIGNED_48 ? tw_sign_extend_48(bytes)
						     : (in->last_ip & ~mask) | bytes;
	out->payload = in->last_ip;
	out->has_ip = true;
}

static void read_cyc(const struct tw_packet_reader *in, struct tw_packet *out)
{
	size_t size = 1;
	out->payload = *in->at >> 3;
	// SKD007: an overflow can cut a CYC short, so that the OVF looks like its second byte.
	bool cut_by_overflow = (in->errata & TW_ERRATUM_SKD007) && in->end - in->at >= 3 &&
			       in->at[1] == TW_OP_EXTENDED && in->at[2] == TW_EXT_OVF;
	for (bool more = (*in->at & 4) && !cut_by_overflow; more; size++) {
		if (size == MAX_CYC_BYTES) {
			out->type = TW_PACKET_INVALID;
			return;
		}
		if (!fits(in, out, TW_PACKET_CYC, size + 1))
			return;
		out->payload |= (uint64_t)(in->at[size] >> 1) << (7 * size - 2);
		more = in->at[size] & 1;
	}
	fits(in, out, TW_PACKET_CYC, size);
}

static void read_tma(const struct tw_packet_reader *in, struct tw_packet *out)
{
	bool reserved_bits = out->payload & 0xfe00ff0000;
	out->detail = (int32_t)(out->payload >> 24 & 0x1ff);
	out->payload &= 0xffff;
	// SKZ84: such a TMA is a byte longer, and its values are wrong.
	if (reserved_bits && (in->errata & TW_ERRATUM_SKZ84))
		fits(in, out, TW_PACKET_PAD, 8);
	else if (reserved_bits)
		out->type = TW_PACKET_INVALID;
}

static void read_psb(struct tw_packet_reader *in, struct tw_packet *out)
{
	if (memcmp(in->at, in->at + 2, TW_PSB_BYTES - 2) != 0) {
		out->type = TW_PACKET_INVALID;
		return;
	}
	out->payload = 0;
	in->last_ip = 0;
	in->item_bytes = 0;
}

static void read_extended(struct tw_packet_reader *in, struct tw_packet *out)
{
	const uint8_t *at = in->at;
	if (!fits(in, out, TW_PACKET_INVALID, 2) ||
	    (at[1] == TW_EXT_STEP && !(in->errata & TW_DIALECT_ARM)) ||
	    !fits(in, out, extended[at[1]].type, extended[at[1]].size_bytes) ||
	    out->type == TW_PACKET_INVALID)
		return;
	out->payload =
		out->size_bytes > 10 ? tw_load(at + 3, 8) : tw_load(at + 2, out->size_bytes - 2u);
	switch (out->type) {
	case TW_PACKET_PSB:
		read_psb(in, out);
		break;
	case TW_PACKET_TNT:
		set_bits(out, out->payload);
		break;
	case TW_PACKET_TMA:
		read_tma(in, out);
		break;
	case TW_PACKET_STEP:
		out->type = out->payload < TW_STEP_COUNT ? TW_PACKET_STEP : TW_PACKET_INVALID;
		break;
	case TW_PACKET_CBR:
		out->payload &= 0xff;
		break;
	case TW_PACKET_VMCS:
		out->payload <<= 12;
		break;
	case TW_PACKET_MNT:
		out->type = at[2] == 0x88 ? TW_PACKET_MNT : TW_PACKET_INVALID;
		break;
	case TW_PACKET_PTW:
	case TW_PACKET_EXSTOP:
		out->detail = out->size_bytes - 2;
		out->has_ip = at[1] & 0x80;
		break;
	case TW_PACKET_CFE:
		out->detail = at[2] & 0x1f;
		out->has_ip = at[2] & 0x80;
		out->payload = at[3];
		break;
	case TW_PACKET_EVD:
		out->detail = at[2] & 0x3f;
		break;
	case TW_PACKET_BBP:
		out->detail = at[2] & 0x1f;
		out->payload = in->item_bytes = at[2] & 0x80 ? 4 : 8;
		break;
	case TW_PACKET_BEP:
		out->has_ip = at[1] & 0x80;
		in->item_bytes = 0;
		break;
	case TW_PACKET_OVF:
		in->last_ip = 0;
		in->item_bytes = 0;
		break;
	default:
		break;
	}
}

static void read_trig(const struct tw_packet_reader *in, struct tw_packet *out)
{
	if (!fits(in, out, TW_PACKET_TRIG, 3) ||
	    ((in->at[1] & 0x40) && !fits(in, out, TW_PACKET_TRIG, 5)))
		return;
	out->has_ip = in->at[1] & 0x80;
	out->payload = in->at[2] | (uint64_t)(in->at[1] & 0x20) << 3;
	out->detail = out->size_bytes == 5 ? (int32_t)tw_load(in->at + 3, 2) : -1;
}

static void read_status(const struct tw_packet_reader *in, struct tw_packet *out)
{
	if (*in->at == TW_OP_TSC && fits(in, out, TW_PACKET_TSC, 8)) {
		out->payload = tw_load(in->at + 1, 7);
	} else if (*in->at == TW_OP_MTC && fits(in, out, TW_PACKET_MTC, 2)) {
		out->payload = in->at[1];
	} else if (*in->at == TW_OP_MODE && fits(in, out, TW_PACKET_INVALID, 2) &&
		   in->at[1] < 0x40) {
		out->type = in->at[1] & TW_MODE_BIT_TSX ? TW_PACKET_MODE_TSX : TW_PACKET_MODE_EXEC;
		out->payload = in->at[1] & 0x1f;
	} else if (*in->at == TW_OP_TRIG) {
		read_trig(in, out);
	}
}

static void read_any(struct tw_packet_reader *in, struct tw_packet *out)
{
	static const uint8_t ip_types[32] = { [TW_OP_TIP] = TW_PACKET_TIP,
					      [TW_OP_TIP_PGE] = TW_PACKET_TIP_PGE,
					      [TW_OP_TIP_PGD] = TW_PACKET_TIP_PGD,
					      [TW_OP_FUP] = TW_PACKET_FUP };
	uint8_t first = *in->at;
	if (first == TW_OP_PAD) {
		fits(in, out, TW_PACKET_PAD, 1);
	} else if (first == TW_OP_EXTENDED) {
		read_extended(in, out);
	} else if (in->item_bytes && (first & 7) == 4) {
		out->detail = first >> 3;
		if (fits(in, out, TW_PACKET_BIP, 1u + in->item_bytes))
			out->payload = tw_load(in->at + 1, in->item_bytes);
	} else if (!(first & 1)) {
		fits(in, out, TW_PACKET_TNT, 1);
		set_bits(out, first >> 1);
	} else if (first & 2) {
		read_cyc(in, out);
	} else if (ip_types[first & 0x1f]) {
		read_ip(in, out, ip_types[first & 0x1f]);
	} else {
		read_status(in, out);
	}
}

void tw_packet_read(struct tw_packet_reader *in, struct tw_packet *out)
{
	*out = (struct tw_packet){ .type = in->at < in->end ? TW_PACKET_INVALID : TW_PACKET_CUT };
	if (in->at < in->end)
		read_any(in, out);
	if (out->type > TW_PACKET_CUT)
		in->at += out->size_bytes;
}
