#include "walker/core/walk_end.h"

const char *walk_end_name(enum walk_end end) {
    static const char *const names[WALK_END_COUNT] = {
        [WALK_CONTINUES] = "unfinished",
        [WALK_ROOT] = "root",
        [WALK_TRUNCATED] = "truncated",
        [WALK_UNKNOWN_CODE] = "unknown_code",
        [WALK_NO_UNWIND_INFO] = "no_unwind_info",
        [WALK_BAD_STACK] = "bad_stack",
        [WALK_SLICE_TOO_SHORT] = "slice_too_short",
        [WALK_UNKNOWN_FRAME] = "unknown_frame",
        [WALK_BAD_METADATA] = "bad_metadata",
        [WALK_DEOPTIMIZING] = "deoptimizing",
        [WALK_FROZEN_FRAMES] = "frozen_frames",
        [WALK_NO_JAVA_FRAMES] = "no_java_frames",
        [WALK_OVERLOADED] = "overloaded",
        [WALK_LOW_STACK] = "low_stack",
        [WALK_UNPROVEN_CALLER] = "unproven_caller",
        [WALK_UNLOADED_CLASS] = "unloaded_class",
    };
    return names[(unsigned)end < WALK_END_COUNT ? end : WALK_CONTINUES];
}
