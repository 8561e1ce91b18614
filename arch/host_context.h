/* What Linux gives a signal handler as its third argument. Signal-safe. */
#pragma once

#include "support/tier.h"

#include <ucontext.h>

#if IN_GENERAL_TIER
#include GENERAL_TIER_FILE
#endif

#ifndef HOST_CONTEXT
#define HOST_CONTEXT ucontext_t
#endif

/* For its uc_mcontext, uc_stack and uc_sigmask. */
static inline const HOST_CONTEXT *host_context(const void *ucontext) {
    return ucontext;
}
