/* The tables in which HotSpot describes itself. Not signal-safe. */
#pragma once

#include "support/common.h"

struct vm_structs;

/* NULL if the library that `handle` names exports no such tables. */
struct vm_structs *vm_structs_open(void *handle);

/* `types` may list several, with `|` between them: fields move between classes over the years. */

/* -1 if there is no such field. */
int32_t vm_offset(const struct vm_structs *structs, const char *types, const char *field);

/* 0 if there is no such static field. */
uintptr_t vm_address(const struct vm_structs *structs, const char *types, const char *field);

/* -1 if there is no such type. */
int32_t vm_size(const struct vm_structs *structs, const char *types);

int32_t vm_constant(const struct vm_structs *structs, const char *name, int32_t otherwise);

/* The value of a -XX flag, or NULL. `is_default` may be NULL. */
void *vm_flag(const struct vm_structs *structs, const char *name, bool *is_default);

bool vm_flag_is_on(const struct vm_structs *structs, const char *name);
