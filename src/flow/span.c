#include "flow/span.h"

bool tw_span_read(enum tw_mode mode, struct tw_bytes *code, uint64_t *address, struct tw_span *out)
{
	bool is_thumb = mode == TW_MODE_THUMB;
	struct tw_insn insn;
	*out = (struct tw_span){ .start = *address | is_thumb,
				 .mode = is_thumb ? TW_MODE_A32 : mode };
	for (unsigned guarded = 0; out->kind == TW_INSN_PLAIN &&
				   tw_arm_decode(mode, *code, *address, &insn) == TW_INSN_DECODED;
	     guarded = guarded ? guarded - 1 : insn.guard_count) {
		out->count++;
		out->kind = tw_insn_flow_kind(&insn, *address);
		out->last_bytes = insn.size_bytes;
		out->target = insn.target | (is_thumb ^ insn.exchanges);
		out->is_conditional = insn.is_conditional || guarded;
		out->ends_trap = insn.stack_use == TW_STACK_ENDS_TRAP;
		out->is_system_call = insn.is_system_call;
		if (out->kind == TW_INSN_PLAIN)
			out->link_use = tw_arm_link_of(
				mode, (struct tw_bytes){ code->data, insn.size_bytes }, *address,
				&out->link);
		*code = (struct tw_bytes){ code->data + insn.size_bytes,
					   code->size - insn.size_bytes };
		*address += insn.size_bytes;
	}
	out->end = *address | is_thumb;
	if (out->link_use != TW_ARM_LINK_FIXED)
		out->link = TW_UNKNOWN;
	return out->count;
}

// A span may start inside an IT block, so any branch of AArch32 may fall through.
bool tw_span_may_reach(const struct tw_span *span, uint64_t next)
{
	bool may_fall = span->kind == TW_INSN_PLAIN || span->kind == TW_INSN_CONDITIONAL ||
			span->mode == TW_MODE_A32;
	return span->kind >= TW_INSN_RETURN || next == span->target ||
	       (next == span->end && may_fall);
}
