/** @file Where every thread is at one time, for a debugger that runs them all together. */
#ifndef TRACEWALK_SCENE_H
#define TRACEWALK_SCENE_H

#include <tracewalk/cursor.h>

TW_BEGIN_DECLS

/** A position for each thread. That of the cursor's thread is the cursor's. */
struct tw_scene;

enum tw_scene_flags {
	/** Leave out the threads of processes other than the cursor's. */
	TW_SCENE_ONE_PROCESS = 1 << 0,
};

/**
 * Place the other threads as tw_scene_sync() does. @p flags are enum tw_scene_flags. The caller
 * closes the scene before @p cursor, and may go on moving that.
 */
TW_API struct tw_error *tw_scene_open(struct tw_cursor *cursor, uint32_t flags,
				      struct tw_scene **out);

/** Close @p scene, which may be NULL. */
TW_API void tw_scene_close(struct tw_scene *scene);

/** Move the other threads to the cursor's time. In a trace without time they stay. */
TW_API struct tw_error *tw_scene_sync(struct tw_scene *scene);

/** The instruction that @p thread runs next; or 0 if it has not begun, has ended or is left out. */
TW_API uint64_t tw_scene_position(const struct tw_scene *scene, tw_thread_id thread);

/** Put the cursor on @p thread. Fails with TW_ERR_NOT_FOUND if that has no position. */
TW_API struct tw_error *tw_scene_select(struct tw_scene *scene, tw_thread_id thread);

/**
 * Run all threads up to the breakpoint that is nearest in time, and put the cursor there. No thread
 * passes one unreported. Of equal times, the cursor's own thread comes first. If there is none, the
 * cursor is on the thread that ends last, or begins first. Counts of hits mean nothing afterwards.
 */
TW_API struct tw_error *tw_scene_run(struct tw_scene *scene, enum tw_direction direction,
				     struct tw_stop *out);

TW_END_DECLS

#endif
