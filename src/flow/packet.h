// Intel PT packets, as the SDM's volume 3 lays them out.
#ifndef TW_FLOW_PACKET_H
#define TW_FLOW_PACKET_H

#include "base/reader.h"

#define TW_PSB_BYTES 16

// First bytes. An IP packet has its compression in the top three bits.
enum {
	TW_OP_PAD = 0x00,
	TW_OP_EXTENDED = 0x02,
	// With its count in the top five bits.
	TW_OP_SHORT_CYC = 0x03,
	TW_OP_TIP = 0x0d,
	TW_OP_TIP_PGE = 0x11,
	TW_OP_TIP_PGD = 0x01,
	TW_OP_FUP = 0x1d,
	TW_OP_TSC = 0x19,
	TW_OP_MTC = 0x59,
	TW_OP_MODE = 0x99,
	TW_OP_TRIG = 0xd9,
	// No packet begins with this.
	TW_OP_INVALID = 0x05,
};

// Second bytes, after TW_OP_EXTENDED.
enum {
	TW_EXT_PSB = 0x82,
	TW_EXT_PSBEND = 0x23,
	TW_EXT_OVF = 0xf3,
	TW_EXT_TNT = 0xa3,
	TW_EXT_PIP = 0x43,
	TW_EXT_CBR = 0x03,
	TW_EXT_TMA = 0x73,
	TW_EXT_PTW = 0x12,
	// Ours, for Arm. An enum tw_step follows, and then a FUP with the instruction's address.
	TW_EXT_STEP = 0x0b,
};

// What a STEP packet says of an instruction.
enum tw_step {
	// It ran, and needs no other packet.
	TW_STEP_THROUGH,
	// It failed its condition.
	TW_STEP_SKIP,
	// The same two, and then tracing is off.
	TW_STEP_HALT,
	TW_STEP_SKIP_AND_HALT,
	// The branch, which has yet to run, serves as a call or as a jump, whatever its kind.
	TW_STEP_AS_CALL,
	TW_STEP_AS_JUMP,
	TW_STEP_COUNT,
};

// In the low byte of our own MNT packets, with an enum tw_gap_reason.
#define TW_MNT_GAP 0x80
// With any enum tw_event_kind. These two may come before it, with its address and the bits to flip
// in the top byte of its value.
#define TW_MNT_EVENT 0x40
#define TW_MNT_ADDRESS 0x20
#define TW_MNT_TOP_BYTE 0x21

// In the payload of a MODE.
#define TW_MODE_BIT_LONG 1
#define TW_MODE_BIT_DEFAULT_32 2
#define TW_MODE_BIT_TSX 0x20
#define TW_TSX_INSIDE 1
#define TW_TSX_ABORT 2

// In the payload of a PIP, below the bits of CR3.
#define TW_PIP_GUEST 1

static inline uint64_t tw_pip_cr3(uint64_t payload)
{
	return payload >> 1 << 5;
}

enum tw_ip_compression {
	TW_IP_SUPPRESSED = 0,
	TW_IP_UPDATE_16 = 1,
	TW_IP_UPDATE_32 = 2,
	TW_IP_SIGNED_48 = 3,
	TW_IP_UPDATE_48 = 4,
	TW_IP_FULL = 6,
};

enum tw_packet_type {
	// The bytes are no packet; or they end inside one.
	TW_PACKET_INVALID,
	TW_PACKET_CUT,
	TW_PACKET_PAD,
	TW_PACKET_TNT,
	TW_PACKET_TIP,
	TW_PACKET_TIP_PGE,
	TW_PACKET_TIP_PGD,
	TW_PACKET_FUP,
	TW_PACKET_MODE_EXEC,
	TW_PACKET_MODE_TSX,
	TW_PACKET_PSB,
	TW_PACKET_PSBEND,
	TW_PACKET_OVF,
	TW_PACKET_STOP,
	TW_PACKET_PIP,
	TW_PACKET_VMCS,
	TW_PACKET_TSC,
	TW_PACKET_TMA,
	TW_PACKET_MTC,
	TW_PACKET_CYC,
	TW_PACKET_CBR,
	TW_PACKET_MNT,
	TW_PACKET_PTW,
	TW_PACKET_EXSTOP,
	TW_PACKET_MWAIT,
	TW_PACKET_PWRE,
	TW_PACKET_PWRX,
	TW_PACKET_CFE,
	TW_PACKET_EVD,
	TW_PACKET_TRIG,
	TW_PACKET_BBP,
	TW_PACKET_BIP,
	TW_PACKET_BEP,
	TW_PACKET_STEP,
	TW_PACKET_TYPE_COUNT,
};

struct tw_packet {
	// TNT: the bits, the oldest highest. An IP packet: the full address.
	uint64_t payload;
	// TNT: how many bits. IP: the compression. TMA: the fast counter. EVD, CFE and BBP: the
	// type. BIP: the id. TRIG: the instruction count, or -1. PTW: the operand's size.
	int32_t detail;
	uint8_t type, size_bytes;
	// An IP packet: it has an address. Any other: a FUP follows that belongs to it.
	bool has_ip;
};

// What one packet needs to know of those before it.
struct tw_packet_reader {
	const uint8_t *at, *end;
	uint64_t last_ip;
	// Any of enum tw_erratum.
	uint32_t errata;
	// Inside a PEBS block, the size of its items; otherwise 0.
	uint8_t item_bytes;
};

// Reads one packet. For TW_PACKET_INVALID and TW_PACKET_CUT, which the end also is, it stays put.
void tw_packet_read(struct tw_packet_reader *in, struct tw_packet *out);

static inline bool tw_packet_is_timing(enum tw_packet_type type)
{
	return type >= TW_PACKET_TSC && type <= TW_PACKET_CBR;
}

// Whether it may stand between a PSB and its PSBEND.
static inline bool tw_packet_is_status(enum tw_packet_type type)
{
	return type == TW_PACKET_PAD || (type >= TW_PACKET_FUP && type <= TW_PACKET_MODE_TSX) ||
	       (type >= TW_PACKET_PIP && type <= TW_PACKET_MNT) || type == TW_PACKET_TRIG;
}

static inline uint64_t tw_sign_extend_48(uint64_t value)
{
	return (uint64_t)((int64_t)(value << 16) >> 16);
}

// The payload's size, or -1 for a reserved compression.
static inline int tw_ip_bytes(unsigned compression)
{
	static const int sizes[8] = { 0, 2, 4, 6, 6, -1, 8, -1 };
	return sizes[compression];
}

#endif
