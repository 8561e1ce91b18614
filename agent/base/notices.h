/* Whenever the agent falls back, slows down or leaves something out, it says so here, and the
 * notice then shows in the log, in `status` and in every profile's metadata. For any thread, but
 * not signal-safe. */
#pragma once

#include "agent/base/log.h"

/* Raises the notice, or changes its text. `key` is a literal such as "slow_reads". It is logged
 * only the first time; with LOG_LEVEL_INFO, as by log_notice(). */
void notice_raise(const char *key, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);
/* The cause is gone. Profiles that were open meanwhile still tell of it. */
void notice_withdraw(const char *key);

typedef void notice_visitor(void *context, const char *key, const char *text);
/* Visits the notices that have stood at any time since `since`, on the steady clock. */
void notices_visit(int64_t since, notice_visitor *visit, void *context);
