/* Loads copies of the libraries built from specimen.c, in a folder of the test's own. */
#pragma once

#include "tests/unit/unit.h"
#include "walker/modules/modules.h"
#include "walker/native/unwind.h"

/* cmocka fixtures. The state is a `struct modules`, and the working folder is new and empty. */
int specimens_set_up(void **state);
int specimens_tear_down(void **state);

#define SPECIMEN_TEST(test)                                                                        \
    cmocka_unit_test_setup_teardown(test, specimens_set_up, specimens_tear_down)

/* Puts a built file, such as "libplain.so", at `path` by renaming. */
void specimen_copy(const char *built, const char *path);

/* Copies a built file to "./libspecimen.so" and loads it from there. */
void *specimen_load(const char *built);
#define SPECIMEN_PATH "./libspecimen.so"

uintptr_t specimen_symbol(void *library, const char *name);

/* The static function, which only a full symbol table names. */
uintptr_t specimen_hidden(void *library);

struct native_address address_of(struct modules *modules, uintptr_t pc);

/* Valid until the next call. */
const char *name_of(struct modules *modules, struct native_address address);
const char *name_at(struct modules *modules, uintptr_t pc);

/* The bounds of the calling thread's stack. False if they cannot be told. */
bool find_own_stack(struct stack_memory *stack);

size_t count_descriptors(void);

/* musl has no unwind tables, never unloads a library and binds every import at once. */
void skip_on_musl(void);

/* Its code has no .eh_frame. */
void skip_on_armhf(void);
