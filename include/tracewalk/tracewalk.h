/** @file All of libtracewalk. */
#ifndef TRACEWALK_TRACEWALK_H
#define TRACEWALK_TRACEWALK_H

#include <tracewalk/annotation.h>
#include <tracewalk/calls.h>
#include <tracewalk/choice.h>
#include <tracewalk/code.h>
#include <tracewalk/coverage.h>
#include <tracewalk/cursor.h>
#include <tracewalk/diff.h>
#include <tracewalk/doctor.h>
#include <tracewalk/excerpt.h>
#include <tracewalk/export.h>
#include <tracewalk/gdb.h>
#include <tracewalk/gpu.h>
#include <tracewalk/lanes.h>
#include <tracewalk/packets.h>
#include <tracewalk/profile.h>
#include <tracewalk/record.h>
#include <tracewalk/repeats.h>
#include <tracewalk/scene.h>
#include <tracewalk/sites.h>
#include <tracewalk/trace.h>
#include <tracewalk/values.h>
#include <tracewalk/walk.h>
#include <tracewalk/why.h>

#endif
