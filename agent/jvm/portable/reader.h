/* The back end's members for the drain thread. */
#pragma once

#include "agent/jvm/backend.h"

void *portable_reader_new(struct modules *modules);
void portable_reader_free(void *reader);
size_t portable_reader_memory(const void *reader);
uint32_t portable_read(void *reader, const void *bytes, size_t size, struct stack *stack);
