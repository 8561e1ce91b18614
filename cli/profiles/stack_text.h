/* Prints one stack of a spelled profile, for a person or as JSON. */
#pragma once

#include "output/profile.h"

/* Zero-initialised is empty; it can be loaded again and again. */
struct stack_text {
    const struct profile *profile;
    uint32_t *frames; /* leaf first */
    size_t depth, capacity;
};

/* False without memory. */
bool stack_text_load(struct stack_text *stack, const struct profile *profile, uint32_t node);
void stack_text_free(struct stack_text *stack);

/* An array, root first. */
void stack_text_print_json(const struct stack_text *stack);
/* A line for each frame, leaf first. */
void stack_text_print_whole(const struct stack_text *stack);
/* The frames that tell most, leaf first: `Thread.sleep < shop/Cart.price < shop/Cart.show < ...` */
void stack_text_print_brief(const struct stack_text *stack);
