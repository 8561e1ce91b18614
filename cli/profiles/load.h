/* Reads a command's inputs into one sum, and reports what it could not read or left out. */
#pragma once

#include "cli/profiles/selection.h"
#include "cli/profiles/sum.h"

enum load_result {
    LOAD_WHOLE,
    LOAD_PARTIAL, /* some inputs were damaged; the command goes on, and then fails */
    LOAD_FAILED,
};

struct load_request {
    const struct selection *selection;
    char *const *operands;
    int operand_count;
    const char *output; /* what the command will write; may be NULL */
    bool wants_timeline;
};

/* The caller frees `sum` whatever the result. */
enum load_result load(const struct load_request *request, struct sum *sum);
