/* A profile: a tree of stacks with a count on each node. Not signal-safe, and for one thread at a
 * time. Names, frames and nodes have dense ids that count up from 0 and never change, and a
 * node's id is above its parent's, so one pass over the ids visits callers before callees. */
#pragma once

#include "output/metadata.h"

/* Journals and pages store these numbers: add new ones at the end. */
enum profile_kind {
    KIND_UNKNOWN, /* only as an argument: infer the kind from the name */
    KIND_JAVA,    /* in any tier */
    KIND_INTERPRETED,
    KIND_C1,
    KIND_COMPILED,
    KIND_INLINED,
    KIND_STUB,
    KIND_NATIVE,
    KIND_CPP, /* C++, which is mostly the JVM itself */
    KIND_KERNEL,
    KIND_THREAD, /* [name tid=123] */
    KIND_LABEL,  /* [key=value] */
    KIND_MARKER, /* [incomplete:reason], [truncated] */
    KIND_STATE,  /* any other bracketed word, such as a thread's state */
    KIND_CLASS,  /* what was allocated or locked */
    KIND_COUNT
};

/* Frames that differ in any field are distinct; collapsed text sums those with the same name. */
struct profile_frame {
    uint32_t name; /* a text id */
    uint32_t file; /* a text id; PROFILE_EMPTY_TEXT if unknown */
    uint32_t line; /* 0 if unknown */
    uint32_t kind;
};

struct profile_node {
    uint32_t parent;
    uint32_t frame;
    uint64_t count; /* of the stacks that end here; may be 0, even on a leaf */
};

#define PROFILE_NONE UINT32_MAX

/* What every profile starts with. */
enum {
    PROFILE_EMPTY_TEXT = 0,
    PROFILE_ROOT = 0,     /* has no frame, no parent and no count */
    PROFILE_OVERFLOW = 1, /* [incomplete:out_of_memory]: takes the counts that found no room */
    PROFILE_FIRST_NODE = 2,
    PROFILE_FIRST_FRAME = 1,
};

struct profile;

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

/* Starts zeroed, and lives as long as the profile. */
struct metadata *profile_metadata(const struct profile *profile);

/* Returns a frame id, or PROFILE_NONE without memory. Any bytes will do as a name: it is kept as
 * valid UTF-8, with modified UTF-8 converted, and `;` and control characters replaced by `_`.
 * `file` may be NULL. */
uint32_t profile_intern(struct profile *profile, const char *name, size_t name_size,
                        enum profile_kind kind, const char *file, uint32_t line);
/* The same, for a frame of which only the name is known. */
uint32_t profile_intern_name(struct profile *profile, const char *name);
/* The same, for a frame of another profile. */
uint32_t profile_intern_from(struct profile *profile, const struct profile *source, uint32_t frame);
/* The same, for a frame whose texts the profile has. Its kind is taken as it is. */
uint32_t profile_intern_frame(struct profile *profile, struct profile_frame frame);
/* The same, but returns a text id. */
uint32_t profile_intern_text(struct profile *profile, const char *bytes, size_t size);
/* For a text that needs no cleaning. */
bool profile_has_text(const struct profile *profile, const char *bytes, size_t size);

/* Finds or adds a node. Gives PROFILE_OVERFLOW without memory, under PROFILE_OVERFLOW, and for
 * the frame PROFILE_NONE, so a caller need check nothing and still loses no count. */
uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame);
/* Finds or adds a child, its child and so on. `ids` are their frames, and come out as the nodes.
 * False without memory. */
bool profile_add_chain(struct profile *profile, uint32_t parent, uint32_t *ids, size_t count);
/* PROFILE_NONE if there is no such node yet. */
uint32_t profile_find_child(const struct profile *profile, uint32_t parent, uint32_t frame);
/* Counts stop at UINT64_MAX. A count for PROFILE_ROOT goes to PROFILE_OVERFLOW. */
void profile_add(struct profile *profile, uint32_t node, uint64_t count);
/* Adds the stacks of `source`, but not its metadata. False if some went to PROFILE_OVERFLOW. */
bool profile_add_profile(struct profile *profile, const struct profile *source);

uint32_t profile_text_count(const struct profile *profile);
uint32_t profile_frame_count(const struct profile *profile);
uint32_t profile_node_count(const struct profile *profile);

/* These pointers are good until the profile next grows. The arrays are indexed by id. */
const struct profile_node *profile_nodes(const struct profile *profile);
const struct profile_frame *profile_frames(const struct profile *profile);
const char *profile_text(const struct profile *profile, uint32_t text);
size_t profile_text_size(const struct profile *profile, uint32_t text);
const char *profile_frame_name(const struct profile *profile, uint32_t frame);

uint64_t profile_total(const struct profile *profile);
/* Bytes allocated. Takes constant time. */
size_t profile_memory(const struct profile *profile);
/* Growth past `bytes` then fails as if memory had run out. 0, the default, is no limit. */
void profile_limit_memory(struct profile *profile, size_t bytes);

static inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}
