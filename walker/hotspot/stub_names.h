/* Names for generated code that is no method. Not signal-safe. */
#pragma once

#include "walker/core/trace_format.h"

enum {
    LONGEST_STUB_NAME = 63
};

/* Zero-initialised. */
struct stub_names {
    uintptr_t list; /* the JVM's variable that holds its newest stub's description */
    bool has_looked;
};

/* Many stubs share one blob. Where libjvm has its symbols, this finds the stub's own name. */
void stub_name(struct stub_names *names, struct modules *modules, struct stub_origin origin,
               const char *blob_name, char name[LONGEST_STUB_NAME + 1]);
