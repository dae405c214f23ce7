#include "flow/lane.h"

#include "flow/packet.h"

void tw_forms_init(struct tw_forms *forms)
{
	for (unsigned first = 0; first < TW_FORM_COUNT; first++) {
		bool is_tnt = !(first & 1) && first > TW_OP_EXTENDED;
		forms->token_bits[first] = is_tnt ? TW_TOKEN_TNT | first >> 1 : TW_TOKEN_OTHER;
		forms->outcomes[first] = is_tnt ? (uint16_t)(TW_ONE_BYTE | first >> 1) : 0;
	}
	for (unsigned cycles = 0; cycles < 32; cycles++)
		forms->token_bits[cycles << 3 | TW_OP_SHORT_CYC] = TW_TOKEN_SHORT_CYC;
	forms->token_bits[TW_OP_MTC] = TW_TOKEN_MTC;
	forms->token_bits[TW_OP_PAD] = TW_TOKEN_PAD;
	forms->outcomes[TW_OP_PAD] = TW_ONE_BYTE;
	for (unsigned compression = TW_IP_UPDATE_16; compression <= TW_IP_SIGNED_48;
	     compression++) {
		unsigned first = TW_OP_TIP | compression << 5,
			 size = (unsigned)tw_ip_bytes(compression);
		forms->address_mask[first] = tw_low_bits(8 * size);
		forms->token_mask[first] = UINT64_MAX;
		forms->token_bits[first] = (uint64_t)(1 + size) << TW_TOKEN_SIZE_SHIFT;
	}
}
