/* Has all of libunwind's functions that the agent uses, and finds no unwind rule with them. */
#include <libunwind.h>

#define TEXT_OF(name) #name
#define GIVES(result, own_name, name)                                                              \
    __attribute__((visibility("default"))) long own_name(void) __asm__(TEXT_OF(name));             \
    long own_name(void) {                                                                          \
        return result;                                                                             \
    }

GIVES(1, create, unw_create_addr_space)
GIVES(0, destroy, unw_destroy_addr_space)
GIVES(0, accessors, unw_get_accessors)
GIVES(0, init, unw_init_remote)
GIVES(-UNW_ENOINFO, iterate, unw_reg_states_iterate)
GIVES(0, apply, unw_apply_reg_state)
GIVES(0, get, unw_get_reg)
GIVES(-UNW_ENOINFO, search, UNW_OBJ(dwarf_search_unwind_table))
