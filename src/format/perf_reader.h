// Reading the records of a perf.data, in its file or pipe form, compressed or not.
#ifndef TW_FORMAT_PERF_READER_H
#define TW_FORMAT_PERF_READER_H

#include "base/arena.h"
#include "base/map.h"
#include "base/unzstd.h"
#include "base/vec.h"
#include "format/perf_layout.h"

struct tw_perf_event {
	uint32_t type;
	uint64_t config, period, sample_type, read_format, flags, branch_type, user_registers;
	// NULL if the file does not say.
	const char *name;
};

struct tw_perf_build_id {
	const char *path;
	struct tw_bytes id;
};

struct tw_perf_record {
	// 0 after the last record.
	uint32_t type;
	uint16_t misc;
	// Valid until the next record is read.
	struct tw_reader body;
	// The event that a sample or kernel record belongs to, or NULL.
	const struct tw_perf_event *event;
	// From a kernel record's sample id, or TW_UNKNOWN.
	uint64_t pid, tid, cpu, time_ns;
	// The trace that follows an AUXTRACE record. It lies in the file.
	struct tw_bytes payload;
};

// Events, build ids and the CPU are complete only once all records have been read.
struct tw_perf_reader {
	TW_VEC(struct tw_perf_event) events;
	TW_VEC(struct tw_perf_build_id) build_ids;
	// As in "GenuineIntel,6,85,4", or NULL.
	const char *cpuid;
	// If not NULL, why the records end early.
	const char *cut_short;
	// The part of the file that lists build ids is missing.
	bool lost_build_ids;
	// The file ends before the last of the sections that follow its records.
	bool lost_tail;
	// Those read so far.
	uint64_t record_count;

	struct tw_bytes file;
	struct tw_reader in;
	// It shares what another reader has learned, and learns nothing itself.
	bool is_copy;
	// Where the header says that the records end, or TW_UNKNOWN.
	uint64_t promised_end;
	struct tw_map events_by_id;
	struct tw_arena arena;
	struct tw_unzstd unzstd;
	struct tw_reader packed;
	bool has_packed;
	struct tw_buffer unpacked;
	size_t unpacked_read;
};

bool tw_is_perf(struct tw_bytes file);

// `reader` starts zeroed, and needs tw_perf_reader_deinit() even after a failure.
struct tw_error *tw_perf_reader_init(struct tw_perf_reader *reader, struct tw_bytes file);
struct tw_error *tw_perf_reader_next(struct tw_perf_reader *reader, struct tw_perf_record *out);
void tw_perf_reader_deinit(struct tw_perf_reader *reader);

// Makes `copy`, which is zeroed or a copy, read the stored records in [start, end) again, of which
// `record_count` precede. `reader` has read them all, and outlives it. Compressed records can only
// be read from their first.
void tw_perf_reader_copy(struct tw_perf_reader *copy, const struct tw_perf_reader *reader,
			 uint64_t start, uint64_t end, uint64_t record_count);

// For reading many records at once: those that follow as far as they are at hand, of which the last
// may not be whole; and going on from where `in` has got to, `count` records later.
struct tw_reader tw_perf_reader_pending(const struct tw_perf_reader *reader);
void tw_perf_reader_pass(struct tw_perf_reader *reader, struct tw_reader in, size_t count);

// The event of a sample or a kernel record with that body. There must be events.
const struct tw_perf_event *tw_perf_find_event(const struct tw_perf_reader *reader, uint32_t type,
					       struct tw_bytes body);

// The name that the file gives it, or else one made of its numbers. NULL without memory.
const char *tw_perf_event_name(const struct tw_perf_event *event, struct tw_arena *arena);

// Of those fields of a record, which each take a word.
static inline size_t tw_perf_field_bytes(uint64_t fields)
{
	return 8 * (size_t)__builtin_popcountll(fields);
}

// A process, thread or CPU number of 32 bits, where -1 gives TW_UNKNOWN.
static inline uint64_t tw_perf_read_id(struct tw_reader *in)
{
	uint32_t id = tw_reader_u32(in);
	return id == UINT32_MAX ? TW_UNKNOWN : id;
}

#endif
