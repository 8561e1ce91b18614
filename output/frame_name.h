/* What a frame's name says, in our spelling or another profiler's. Signal-safe. */
#pragma once

#include "output/profile.h"

/* `java/lang/Thread.run:840_[j]` is the method `java/lang/Thread.run`, at line 840, compiled. */
struct frame_name {
    size_t method_size; /* of the name without its line and its annotation */
    uint32_t line;      /* 0 if it has none */
    enum profile_kind kind;
};

struct frame_name frame_name_parse(const char *name, size_t size);

static inline bool kind_is_java(enum profile_kind kind) {
    return kind >= KIND_JAVA && kind <= KIND_INLINED;
}
