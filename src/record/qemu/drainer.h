// Reads the rings of every thread under QEMU, until all its processes have ended.
#ifndef TW_RECORD_QEMU_DRAINER_H
#define TW_RECORD_QEMU_DRAINER_H

#include "record/qemu/guest.h"

// `first` is a child of the caller. Gives its wait status. Failures go to the log.
int tw_qemu_drain(struct tw_guest_world *world, pid_t first, const char *name);

#endif
