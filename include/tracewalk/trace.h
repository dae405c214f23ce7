/** @file Opening a trace, and what it holds. */
#ifndef TRACEWALK_TRACE_H
#define TRACEWALK_TRACE_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

struct tw_trace;

/** Threads are numbered from 1, in order of first appearance. */
typedef uint32_t tw_thread_id;

/** The processor that made an Intel PT trace. A family of 0 means that it is unknown. */
struct tw_cpu {
	uint32_t family, model, stepping;
};

/** What turns timing packets into time. Zero means unknown. */
struct tw_clock_options {
	/** The TSC runs ebx / eax times as fast as the crystal clock. Give both or neither. */
	uint32_t cpuid_0x15_eax, cpuid_0x15_ebx;
	/** The nominal core:bus ratio, MSR_PLATFORM_INFO[15:8]. */
	uint32_t nom_freq;
	/** IA32_RTIT_CTL.MTCFreq. Zero is a real value, so it counts only with has_mtc_freq. */
	uint32_t mtc_freq;
	uint32_t has_mtc_freq;
};

/** A file that supplies code: ELF, PE, raw code, or a dump of memory. */
struct tw_image_option {
	const char *path;
	/** Where its lowest page was mapped, or TW_UNKNOWN to leave that to the trace or the file.
	 */
	uint64_t address;
};

/** An address filter that was active while tracing. Both ends belong to the range. */
struct tw_address_filter {
	uint64_t first, last;
	/** Whether reaching the range stops tracing, rather than being the part that is traced. */
	bool stops;
};

/** Sources recorded under @c from are read under @c to. */
struct tw_source_map {
	const char *from, *to;
};

enum tw_open_flags {
	/** Neither read nor write the index cache. */
	TW_OPEN_NO_CACHE = 1 << 0,
	/** Decode nothing. The trace then has streams and packets, but no threads. */
	TW_OPEN_NO_INDEX = 1 << 1,
	/** The file is memory that holds the ring buffer named by output_base and output_mask. */
	TW_OPEN_RING = 1 << 2,
	/** That ring is described by a table of physical addresses (ToPA). */
	TW_OPEN_TOPA = 1 << 3,
	/** The stepping in the options counts even if it is 0. */
	TW_OPEN_STEPPING = 1 << 4,
	/**
	 * The path is the HOST:PORT of a gdbserver; or, with TW_OPEN_RING, of a machine's stub. The
	 * connection lasts only as long as the call, and SIGINT and SIGTERM wait for its end.
	 */
	TW_OPEN_TARGET = 1 << 5,
};

/** Zero means the default everywhere. Nothing here needs to outlive tw_trace_open(). */
struct tw_open_options {
	/** sizeof(struct tw_open_options) */
	size_t size;
	/** Any of enum tw_open_flags. */
	uint32_t flags;
	/** Threads that decode. The default is one for each usable processor. */
	uint32_t jobs;
	/** A folder that stands for / when images and debug files are looked up. */
	const char *sysroot;
	const struct tw_image_option *images;
	size_t image_count;
	const struct tw_source_map *source_maps;
	size_t source_map_count;
	const struct tw_address_filter *filters;
	size_t filter_count;
	/** Values given here replace those that the file holds. */
	struct tw_cpu cpu;
	struct tw_clock_options clock;
	/** The values of MSR 0x560 and MSR 0x561. */
	uint64_t output_base, output_mask;
	tw_progress_fn *progress;
	void *progress_context;
	/**
	 * The file is a raw CoreSight buffer, of these trace units. Each is its type and registers,
	 * as in "etm4,TRCCONFIGR=0x1,TRCIDR0=0x28000ea1,TRCIDR1=0x4100f403,TRCIDR2=0x488".
	 */
	const char *const *etms;
	size_t etm_count;
	/** Folders of PDBs and Windows images, as in _NT_SYMBOL_PATH, which is searched after it.
	 */
	const char *symbol_path;
	/** The page table in a dump of physical memory, and its depth: 4 or 5. */
	uint64_t cr3, page_levels;
	/** How long a target may take over one reply. The default is 10 s. */
	uint64_t timeout_ms;
	/**
	 * A .tw file to write of what a target gives. If the target then fails part of the way, so
	 * does the call, once the file has been written. Without one, that is a warning.
	 */
	const char *download_path;
};

/**
 * Open and index the trace at @p path: a file, a `perf record --kcore`, snapshot or bundle
 * folder, or "-" for the standard input. The format is detected from the bytes. @p options may be
 * NULL.
 *
 * Lost trace and missing code do not fail: they become gaps and warnings. Fails with
 * TW_ERR_USAGE for impossible options, TW_ERR_SYSTEM if a file cannot be read, TW_ERR_FORMAT or
 * TW_ERR_UNSUPPORTED if it holds no trace that can be read, TW_ERR_MISSING_IMAGE if an image is
 * placed over one with another build id, and TW_ERR_CANCELLED. An open trace may be used from
 * several threads at once. CoreSight trace that is not in the cache is decoded in a forked child.
 */
TW_API struct tw_error *tw_trace_open(const char *path, const struct tw_open_options *options,
				      struct tw_trace **out);

/** Close @p trace, which may be NULL. Every pointer that it gave out dies with it. */
TW_API void tw_trace_close(struct tw_trace *trace);

/**
 * Fails with TW_ERR_SYSTEM if one of the trace's files or images has been cut short or rewritten
 * since it was opened. What was read from then on may be wrong, so check before trusting it.
 *
 * Files are mapped. So that this is no crash, the library handles SIGBUS from the first time that
 * it opens one, and passes other faults to the handler that it found. A later handler should do the
 * same.
 */
TW_API struct tw_error *tw_trace_check(struct tw_trace *trace);

/** Kinds of timing packet, as a set of bits. */
enum tw_timing {
	TW_TIMING_TSC = 1 << 0,
	TW_TIMING_MTC = 1 << 1,
	TW_TIMING_CYC = 1 << 2,
};

/** Owned by the trace. Later versions may add fields at the end. */
struct tw_trace_info {
	/**
	 * The kind of flow: "intel-pt", "coresight", "tarmac", "qemu", "gpu", or "samples" for a
	 * perf.data that has none.
	 */
	const char *source;
	/**
	 * What holds it: "perf.data", "tw", "raw", "ring", "snapshot", "text", "ipt", "lldb",
	 * "target", or a dump: "core", "kdump", "minidump" or "windows-dump".
	 */
	const char *container;
	uint64_t instructions, gaps, trace_bytes;
	uint32_t thread_count, stream_count, image_count, warning_count;
	/** The values in use, from the file or the options. */
	struct tw_cpu cpu;
	struct tw_clock_options clock;
	/** The errata that are worked around, separated by spaces. */
	const char *errata;
	/** The timing packets that the trace holds: any of enum tw_timing. */
	uint32_t timing;
	/** Whether the index came from the cache. */
	bool cached;
	/** A sentence on what would make times finer, or NULL if nothing would. */
	const char *timing_advice;
	/** The registers that the trace has values of, as in values.h. Most kinds have none. */
	uint32_t register_count;
	/** It is a GPU capture that is damaged or cut short, and has lost launches. */
	bool lacks_launches;
};

TW_API const struct tw_trace_info *tw_trace_info(const struct tw_trace *trace);

/** Owned by the trace. Later versions may add fields at the end. */
struct tw_thread_info {
	tw_thread_id id;
	/** The operating system's ids, or TW_UNKNOWN. */
	uint64_t pid, tid;
	/** The thread's last name, or NULL. */
	const char *name;
	uint64_t instructions, gaps;
};

/** The thread numbered @p thread, or NULL if there is none. */
TW_API const struct tw_thread_info *tw_trace_thread(const struct tw_trace *trace,
						    tw_thread_id thread);

/** An event that was sampled. Owned by the trace. Later versions may add fields at the end. */
struct tw_sample_info {
	const char *event;
	uint64_t count;
};

/** The sampled event at @p index, from 0, or NULL past the last. */
TW_API const struct tw_sample_info *tw_trace_samples(const struct tw_trace *trace, uint32_t index);

/** A file or piece of memory that the trace ran code of. Later versions may add fields. */
struct tw_image_info {
	/** The name in the recording. */
	const char *name;
	/** The file that supplied the code, or NULL if it is missing or the recording holds it. */
	const char *path;
	/** In hexadecimal, or NULL. */
	const char *build_id;
	bool missing;
};

/** The image at @p index, from 0, or NULL past the last. Owned by the trace. */
TW_API const struct tw_image_info *tw_trace_image(const struct tw_trace *trace, uint32_t index);

/**
 * The warning at @p index, from 0, or NULL past the last. Each missing image has one, with its
 * remedy. Owned by the trace.
 */
TW_API const char *tw_trace_warning(const struct tw_trace *trace, uint32_t index);

/** Nanoseconds on the recording's clock for @p tsc, or TW_UNKNOWN if the rate is unknown. */
TW_API uint64_t tw_trace_time_ns(const struct tw_trace *trace, uint64_t tsc);

TW_END_DECLS

#endif
