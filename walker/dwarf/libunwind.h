/* libunwind, loaded at first need and for the agent alone. Linking it would cost every start-up,
 * and could put its _Unwind_* functions in the way of the application's C++ exceptions. Not for
 * signal handlers. */
#pragma once

#include "support/error.h"

#include <libunwind.h>

#define TEXT_OF(name) #name
#define EXPANDED_TEXT_OF(name) TEXT_OF(name)
#define LIBUNWIND_DIFFERS                                                                          \
    "native stacks need libunwind " EXPANDED_TEXT_OF(UNW_VERSION_MAJOR) "." EXPANDED_TEXT_OF(      \
        UNW_VERSION_MINOR) " or a compatible version"

struct libunwind {
    __typeof__(unw_create_addr_space) *create_address_space;
    __typeof__(unw_destroy_addr_space) *destroy_address_space;
    __typeof__(unw_get_accessors) *get_accessors;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_reg_states_iterate) *iterate_states;
    __typeof__(unw_apply_reg_state) *apply_state;
    __typeof__(unw_get_reg) *get_register;
    /* Exported for libunwind's own ptrace library, and declared in no public header. The public way
     * to hand over a table, as dynamic unwind information, never frees what it parses from it. */
    int (*search_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *function, int wants_unwind_info, void *argument);
};

/* The library stays loaded. */
bool libunwind_load(struct libunwind *libunwind, struct error *error);
