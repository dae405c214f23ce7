/** @file Linkage and version of libtracewalk. */
#ifndef TRACEWALK_API_H
#define TRACEWALK_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TW_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define TW_BEGIN_DECLS extern "C" {
#define TW_END_DECLS }
#else
#define TW_BEGIN_DECLS
#define TW_END_DECLS
#endif

TW_BEGIN_DECLS

/** Stands for a time, offset or id that the trace does not give. */
#define TW_UNKNOWN UINT64_MAX

/** The library's version, as "MAJOR.MINOR.PATCH". The string is static. */
TW_API const char *tw_version(void);

/**
 * Told how far long work has got. Calls may come from any thread, but never two at once.
 * Return false to cancel the work, which then fails with TW_ERR_CANCELLED.
 */
typedef bool tw_progress_fn(void *context, uint64_t done, uint64_t total);

TW_END_DECLS

#endif
