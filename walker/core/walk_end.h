#pragma once

/* Why a walk ended. */
enum walk_end {
    WALK_CONTINUES, /* not an end: one step succeeded */
    WALK_ROOT,
    WALK_TRUNCATED,
    WALK_UNKNOWN_CODE,    /* an address in no library and no generated code */
    WALK_NO_UNWIND_INFO,  /* native code that does not say where its caller is */
    WALK_BAD_STACK,       /* a frame out of bounds, or one that makes no progress */
    WALK_SLICE_TOO_SHORT, /* the copy that was kept for a later walk ended first */
    WALK_UNKNOWN_FRAME,   /* generated code whose frame could not be worked out */
    WALK_BAD_METADATA,    /* the JVM's description of a frame did not add up */
    WALK_DEOPTIMIZING,
    WALK_FROZEN_FRAMES,   /* a virtual thread's frames in the heap could not be read safely */
    WALK_NO_JAVA_FRAMES,  /* the portable back end could not get the Java part */
    WALK_OVERLOADED,      /* no room for the names that this stack needs */
    WALK_LOW_STACK,       /* too little stack was left to walk on */
    WALK_UNPROVEN_CALLER, /* the Java frames were taken later than the native ones */
    WALK_UNLOADED_CLASS,  /* a method went away before it was named */
    WALK_END_COUNT
};

/* The word in `[incomplete:word]`. Users' scripts rely on these. */
const char *walk_end_name(enum walk_end end);
