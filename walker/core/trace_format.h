/* The bytes that pass from a walker to its reader: a header, the definitions that are new, one site
 * id for each physical frame, slices of the stack, and a virtual thread's name. Each part is padded
 * to 4 bytes. The format never leaves the process. */
#pragma once

#include "walker/core/frame.h"

typedef uint16_t site_id;
typedef uint16_t method_id;

/* Ids count up from 1, in the order of their definitions. */
enum {
    NO_ID = 0,
    SITE_LIMIT = 1 << 15,
    METHOD_LIMIT = 1 << 14,
    SITE_OF_SLICE = 0xffff, /* stands for the native frames in the next slice */
    SITE_OF_GAP = 0xfffe,   /* stands for native frames that are lost */
    SITE_OF_LEAF = 0xfffd,  /* stands for the header's leaf */
};

enum trace_flag {
    TRACE_STARTS_AFRESH = 1, /* all earlier ids are void */
    TRACE_ON_VIRTUAL_THREAD = 2,
};

struct trace_header {
    uint8_t end; /* WALK_CONTINUES if the last slice decides it */
    uint8_t gap;
    uint8_t flags;
    uint8_t name_size;
    uint32_t definitions_size;
    uint32_t depth;
    uint32_t slices_size;
    /* The JVM is seldom interrupted twice in one place, so that is not worth a site. */
    struct native_address leaf;
    uint64_t virtual_thread_id; /* with TRACE_ON_VIRTUAL_THREAD */
};

enum definition_type {
    DEFINE_METHOD,      /* then class, name, signature and source file, each ending in a NUL */
    DEFINE_JAVA_SITE,   /* then struct scope, innermost first; none for a site that shows nothing */
    DEFINE_STUB_SITE,   /* then struct stub_origin and a name that ends in a NUL */
    DEFINE_NATIVE_SITE, /* then struct native_address */
};

struct definition {
    uint8_t type;
    uint8_t detail; /* a method: whether it is hidden. A Java site: its outermost frame's kind */
    uint16_t size;  /* of what follows, without padding */
};

struct scope {
    method_id method;
    uint16_t line;
};

struct stub_origin {
    uintptr_t pc;
    uintptr_t jvm_address; /* anywhere in libjvm */
};

/* Followed by `size` bytes of the stack, from `low`. */
struct slice_header {
    struct registers registers;
    const struct hotspot *vm;
    uintptr_t low;
    uintptr_t java_sp; /* where the native frames give way to Java's; 0 if none are known */
    /* Where the walker went on from, which the slice has to prove. The sp is 0 if it did not. */
    struct position resumed_at;
    uint32_t size;
    uint32_t modules_stamp;
    bool is_interrupted; /* otherwise its pc is a return address */
    bool is_cut;
};

enum {
    TRACE_ALIGNMENT = 4,
    LONGEST_THREAD_NAME = 252
};
