/* Reads a stack as its programmer would: which of the application's methods it is in, what that
 * called in a library or the JDK, and what kind of wait that call is. */
#pragma once

#include "cli/command.h"
#include "cli/profiles/requests/why.h"

enum {
    MOST_METHODS = 64
};

/* The names are texts of the stack table, and 0 where there is none. */
struct site {
    uint32_t methods[MOST_METHODS]; /* the application's, outermost first, without recursion */
    size_t depth;
    uint32_t call, inner;
};

struct sites;

/* `arguments` may have --app. NULL without memory. */
struct sites *sites_create(const struct profile *stacks, const struct arguments *arguments);
void sites_destroy(struct sites *sites);

/* By the row's state and its stack. A row without a state is running. */
enum activity sites_activity(const struct sites *sites, const struct sample_row *row);
/* The text that names the method in which a row of ACTIVITY_POOL waits. */
uint32_t sites_pool(const struct sites *sites, const struct sample_row *row);
/* In a stack with no frame of the application, the libraries' frames stand in. */
void sites_find(const struct sites *sites, uint32_t stack, enum activity activity,
                struct site *site);
