#include "cli/profiles/stack_text.h"

#include "cli/json.h"
#include "cli/profiles/groups.h"
#include "output/frame_name.h"

#include <stdlib.h>

enum {
    BRIEF_CALLERS = 2
};

bool stack_text_load(struct stack_text *stack, const struct profile *profile, uint32_t node) {
    const struct profile_node *nodes = profile_nodes(profile);
    stack->profile = profile;
    for (stack->depth = 0; node != PROFILE_ROOT; node = nodes[node].parent) {
        if (!array_reserve(&stack->frames, &stack->capacity, stack->depth + 1, sizeof(uint32_t)))
            return false;
        stack->frames[stack->depth++] = nodes[node].frame;
    }
    return true;
}

void stack_text_free(struct stack_text *stack) {
    free(stack->frames);
}

static const char *name_at(const struct stack_text *stack, size_t at) {
    return profile_frame_name(stack->profile, stack->frames[at]);
}

static enum profile_kind kind_at(const struct stack_text *stack, size_t at) {
    return profile_frames(stack->profile)[stack->frames[at]].kind;
}

void stack_text_print_json(const struct stack_text *stack) {
    putchar('[');
    for (size_t at = stack->depth; at-- > 0;) {
        print_json_string(stdout, name_at(stack, at));
        fputs(at > 0 ? ", " : "", stdout);
    }
    putchar(']');
}

void stack_text_print_whole(const struct stack_text *stack) {
    for (size_t at = 0; at < stack->depth; at++)
        printf("        %s\n", name_at(stack, at));
}

/* The application's innermost method, or else the innermost Java method, or else the leaf. */
static size_t find_focus(const struct stack_text *stack, size_t leaf) {
    size_t java = SIZE_MAX;
    for (size_t at = leaf; at < stack->depth; at++) {
        if (!kind_is_java(kind_at(stack, at)))
            continue;
        if (!is_jdk_method(name_at(stack, at)))
            return at;
        java = smaller(java, at);
    }
    return java == SIZE_MAX ? leaf : java;
}

/* Shows the leaf, what the focus called, the focus and its callers. Under a state, the leaf is only
 * the C library's way to wait. */
void stack_text_print_brief(const struct stack_text *stack) {
    size_t leaf = 0;
    while (leaf + 1 < stack->depth && kind_at(stack, leaf) == KIND_STATE)
        printf("%s ", name_at(stack, leaf++));
    size_t focus = find_focus(stack, leaf), first = focus > leaf ? focus - 1 : leaf;
    if (leaf == 0 && first > 0)
        printf("%s < %s", name_at(stack, 0), first > 1 ? "... < " : "");
    size_t end = smaller(stack->depth, focus + 1 + BRIEF_CALLERS);
    for (size_t at = first; at < end; at++)
        printf("%s%s", name_at(stack, at), at + 1 < stack->depth ? " < " : "");
    fputs(end < stack->depth ? "..." : "", stdout);
}
