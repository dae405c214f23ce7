#include "record/translate/scan.h"

#define MOST_BRANCHES 8
#define FOLLOWED_BYTES 1024
#define LONGEST_SILENT_LOOP 100000
#define ARITHMETIC_FLAGS 0x8d5u

static struct tw_error *read_page(const struct tw_scan *scan, struct tw_scanned_page *page)
{
	struct tw_mirrored_region region = { 0 };
	if (tw_mirror_read(scan->mirror, page->address, page->bytes, TW_PAGE_BYTES) < TW_PAGE_BYTES)
		return NULL;
	TW_TRY(tw_mirror_find(scan->mirror, scan->tid, page->address, &region));
	if (region.is_executable && !region.is_volatile)
		TW_TRY(tw_mirror_reflect(scan->mirror, scan->tid, page->address,
					 (struct tw_bytes){ page->bytes, TW_PAGE_BYTES }));
	page->is_executable = region.is_executable;
	page->is_volatile = region.is_volatile;
	return NULL;
}

static const struct tw_scanned_page *page_at(struct tw_scan *scan, uint64_t address)
{
	struct tw_scanned_page *page = &scan->pages[address / TW_PAGE_BYTES % TW_SCAN_PAGES];
	address &= -TW_PAGE_BYTES;
	if (page->round == scan->round && page->address == address)
		return page;
	page->address = address;
	page->round = scan->round;
	page->is_executable = page->is_volatile = false;
	tw_log_fail(scan->mirror->log, read_page(scan, page));
	return page;
}

// Gives how many there are to run. The next page is read only if the instruction reaches it.
static size_t fetch(struct tw_scan *scan, uint64_t address, uint8_t bytes[TW_INSN_MAX_BYTES],
		    bool *is_volatile)
{
	const struct tw_scanned_page *page = page_at(scan, address);
	size_t size = TW_MIN(TW_INSN_MAX_BYTES, TW_PAGE_BYTES - address % TW_PAGE_BYTES);
	struct tw_insn insn;
	*is_volatile = page->is_volatile;
	if (!page->is_executable)
		return 0;
	memcpy(bytes, page->bytes + address % TW_PAGE_BYTES, size);
	if (size == TW_INSN_MAX_BYTES ||
	    tw_insn_decode(TW_MODE_X86_64, (struct tw_bytes){ bytes, size }, address, &insn) !=
		    TW_INSN_CUT ||
	    !(page = page_at(scan, address + size))->is_executable)
		return size;
	*is_volatile |= page->is_volatile;
	memcpy(bytes + size, page->bytes, TW_INSN_MAX_BYTES - size);
	return TW_INSN_MAX_BYTES;
}

// Packets cannot count the turns of such a loop. Each has a jump or call that goes backwards.
static bool closes_silent_loop(struct tw_scan *scan, const struct tw_guest_insn *jump)
{
	if ((jump->kind != TW_GUEST_JUMP && jump->kind != TW_GUEST_CALL) ||
	    jump->target > jump->address)
		return false;
	uint64_t at = jump->target, landmark = jump->address;
	for (unsigned count = 1; at != landmark && count < LONGEST_SILENT_LOOP; count++) {
		uint8_t bytes[TW_INSN_MAX_BYTES];
		struct tw_insn insn;
		bool is_volatile;
		if (at == jump->address)
			break;
		// This notices a loop that the jump only leads to.
		landmark = count & (count - 1) ? landmark : at;
		struct tw_bytes code = { bytes, fetch(scan, at, bytes, &is_volatile) };
		if (tw_insn_decode(TW_MODE_X86_64, code, at, &insn) != TW_INSN_DECODED ||
		    insn.kind >= TW_INSN_CONDITIONAL)
			return false;
		at = insn.kind >= TW_INSN_JUMP ? insn.target : at + insn.size_bytes;
	}
	return at == jump->address;
}

// Adds the instruction at `next` if it belongs, and says whether more may.
static bool extend(struct tw_scan *scan, unsigned *branches)
{
	struct tw_guest_insn *insn = &scan->insns[scan->count];
	bool is_volatile, is_first = !scan->count;
	size_t size = fetch(scan, insn->address = scan->next, insn->bytes, &is_volatile);
	if (!size || (tw_map_get(scan->stops, insn->address, 0) & *scan->wanted_stops) ||
	    (!is_first && is_volatile != scan->is_volatile))
		return false;
	tw_guest_decode(insn, size, scan->is_volatile = is_volatile);
	bool is_turn = closes_silent_loop(scan, insn);
	if (insn->kind == TW_GUEST_NATIVE ||
	    (!is_first && (is_turn || insn->kind == TW_GUEST_SYSTEM_CALL)))
		return false;
	if (is_volatile)
		tw_log_fail(
			scan->mirror->log,
			tw_mirror_reflect(scan->mirror, scan->tid, insn->address,
					  (struct tw_bytes){ insn->bytes, insn->decoded.length }));
	scan->is_silent_turn = is_turn;
	scan->next = insn->kind == TW_GUEST_JUMP ? insn->target : scan->next + insn->decoded.length;
	*branches += insn->kind == TW_GUEST_CONDITIONAL;
	if (++scan->count == TW_SCAN_INSNS || *branches == MOST_BRANCHES)
		return false;
	// A store may change the very next instruction.
	if (is_volatile)
		return insn->kind == TW_GUEST_PLAIN ? !insn->stores
						    : insn->kind == TW_GUEST_CONDITIONAL;
	if (insn->kind == TW_GUEST_JUMP)
		return insn->target - insn->address - 1 < FOLLOWED_BYTES;
	return insn->kind == TW_GUEST_PLAIN || insn->kind == TW_GUEST_CONDITIONAL;
}

void tw_scan_block(struct tw_scan *scan, uint64_t address)
{
	scan->count = 0;
	scan->next = address;
	for (unsigned branches = 0; extend(scan, &branches);)
		continue;
}

bool tw_scan_overwrites_flags(const struct tw_scan *scan)
{
	for (size_t i = 0; i < scan->count && !scan->is_volatile; i++) {
		const ZydisDecodedInstruction *decoded = &scan->insns[i].decoded;
		switch (decoded->mnemonic) {
		case ZYDIS_MNEMONIC_ADD:
		case ZYDIS_MNEMONIC_SUB:
		case ZYDIS_MNEMONIC_CMP:
		case ZYDIS_MNEMONIC_NEG:
		case ZYDIS_MNEMONIC_TEST:
		case ZYDIS_MNEMONIC_AND:
		case ZYDIS_MNEMONIC_OR:
		case ZYDIS_MNEMONIC_XOR:
			return true;
		case ZYDIS_MNEMONIC_PUSHF:
		case ZYDIS_MNEMONIC_PUSHFQ:
		case ZYDIS_MNEMONIC_UD2:
			return false;
		default:
			if (scan->insns[i].kind > TW_GUEST_JUMP ||
			    (decoded->cpu_flags && (decoded->cpu_flags->tested & ARITHMETIC_FLAGS)))
				return false;
		}
	}
	return false;
}
