// A profile of the files that the command line names.
#ifndef TW_REPORT_GATHERING_H
#define TW_REPORT_GATHERING_H

#include "app/cli/command.h"

// A zeroed one is closed. It must not move once opened.
struct gathering {
	const struct options *options;
	struct tw_profile *profile;
	size_t event_count;
	// The event that orders rows and colours them.
	size_t event;
	// Those of a GPU's lanes, if they are shown as a share.
	bool has_lanes;
	size_t active_lanes, lane_slots;
	size_t warnings_told;
	struct tw_open_options reading;
	struct progress progress;
};

// `flags` are any of enum tw_profile_flags. Progress is a bar, unless `reading` has a function for
// it.
struct tw_error *gathering_init(struct gathering *gathering, const struct options *options,
				uint32_t flags, enum tw_grouping grouping);
// Applies --thread, --from, --to and --event too.
struct tw_error *gathering_read(struct gathering *gathering, char *const *paths, size_t count);
// Gives the warnings that are new, and applies --strict.
void gathering_report(struct gathering *gathering, int *status);
void gathering_deinit(struct gathering *gathering);

// The index of the event of that name, or SIZE_MAX. Modifiers such as :u may be left out.
size_t find_event(const struct tw_profile *profile, const char *name);

#endif
