/** @file Giving a tool's knobs their values. */
#ifndef GTREPLAY_KNOB_PARSER_H
#define GTREPLAY_KNOB_PARSER_H

#include "knob.h"

/** Not in Intel's interface: the part of ConfigureGTReplay() that refuses unknown knobs. */
GTREPLAY_API void tw_gtreplay_check_knobs(void);

/**
 * Sets every Knob, and ends the run, listing the knobs, if the tool was given any other. It always
 * reads the words that GTReplay_Entry() was given. A tool that parses those itself leaves it out.
 */
static inline void ConfigureGTReplay(int argc, const char *argv[])
{
	(void)argc;
	(void)argv;
#ifdef __cplusplus
	KnobBase::ConfigureAll();
#endif
	tw_gtreplay_check_knobs();
}

#endif
