/* Names the code at an address of one library. Not for signal handlers. */
#pragma once

#include "walker/elf/symbols.h"

/* Appends a function's name, `name@plt`, or `file_name+0x1a40`. `image` reads the library by
 * address; it is needed only for code without a symbol. */
void function_name_append(struct buffer *name, struct symbols *symbols, const struct reader *image,
                          const struct loaded_object *object, const char *file_name,
                          uint64_t address);

/* Appends a file's name without the random part that unpacking it from a jar gave it. */
void file_name_append_stable(struct buffer *name, const char *file_name);
