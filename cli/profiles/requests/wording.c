#include "cli/profiles/requests/wording.h"

#include "support/text.h"
#include "support/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *verb;
} activities[ACTIVITY_COUNT] = {
    [ACTIVITY_RUNNING] = {"running", "running"},
    [ACTIVITY_PROCESSOR] = {"processor", "waiting for a processor"},
    [ACTIVITY_PAUSE] = {"pause", "stopped by a pause of the JVM"},
    [ACTIVITY_LOCK] = {"lock", "waiting for a lock"},
    [ACTIVITY_POOL] = {"pool", "waiting for a pool's resource"},
    [ACTIVITY_SLEEP] = {"sleep", "sleeping"},
    [ACTIVITY_IO] = {"io", "waiting for input or output"},
    [ACTIVITY_JOIN] = {"join", "waiting for another thread"},
    [ACTIVITY_WAIT] = {"wait", "waiting"},
};

const char *activity_name(enum activity activity) {
    return activities[activity].name;
}

struct trace_text format_trace(struct trace_id trace) {
    struct trace_text result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64 "%016" PRIx64, trace.high, trace.low);
    return result;
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

void word_groups(struct buffer *text, const struct answer *answer) {
    const struct request_group *slow = &answer->slow, *typical = &answer->typical;
    if (slow->count == 0 || (typical->count == 0 && answer->verdict == VERDICT_NONE_SLOW)) {
        buffer_printf(text, "%s request%s", format_count(answer->count).text,
                      plural(answer->count));
        return;
    }
    if (slow->from == 0)
        buffer_printf(text, "this trace's request%s", plural(slow->count));
    else
        buffer_printf(text, "the slowest %s of %s request%s", format_count(slow->count).text,
                      format_count(answer->count).text, plural(answer->count));
    buffer_printf(text, " took %s%s", format_time(slow->mean).text,
                  slow->count > 1 ? " on average" : "");
    if (typical->count > 0)
        buffer_printf(text, ", and typical ones %s", format_time(typical->mean).text);
    else
        buffer_append_text(text, ", and there are no faster ones to compare");
}

void word_verdict(struct buffer *text, const struct answer *answer,
                  const struct why_findings *findings) {
    switch (answer->verdict) {
    case VERDICT_EXPLAINED:
        break;
    case VERDICT_ORDINARY:
        buffer_append_text(text, "No cause stands out.");
        break;
    case VERDICT_TOO_FEW_SAMPLES:
        buffer_printf(text,
                      "Too few samples to tell: the slow ones have %s. Read a longer time, or "
                      "give wall an interval below %s.",
                      format_count(answer->slow.samples).text,
                      format_time(findings->wall_interval).text);
        break;
    case VERDICT_UNSEEN:
        buffer_append_text(text, findings->lacks_wall
                                     ? "No cause was seen, as the recording has no waits."
                                     : "No cause was seen: for most of the extra time, no thread "
                                       "was working on them.");
        break;
    case VERDICT_NONE_SLOW:
        buffer_append_text(text, answer->slow.count == 0 ? "None took that long."
                                                         : "There is nothing slower to explain.");
        break;
    }
}

/* A lock of java.util.concurrent is known by its outer class. */
static void word_lock(struct buffer *text, const char *class_name) {
    const char *package = "java/util/concurrent/locks/";
    bool is_standard = starts_with(class_name, package);
    class_name += is_standard ? strlen(package) : 0;
    buffer_printf(text, " [%.*s]", (int)strcspn(class_name, is_standard ? "$" : ""), class_name);
}

void word_whereabouts(struct buffer *text, const struct whereabouts *where) {
    buffer_append_text(text, activities[where->activity].verb);
    if (where->activity == ACTIVITY_PAUSE && *where->subject)
        buffer_printf(text, ": %s", where->subject);
    if (where->activity == ACTIVITY_LOCK && *where->subject)
        word_lock(text, where->subject);
    if (*where->method)
        buffer_printf(text, " in %s", where->method);
    const char *call = where->call, *inner = where->inner;
    if (where->activity == ACTIVITY_POOL && *where->subject && where->subject != where->method) {
        call = where->subject;
        inner = "";
    }
    if (*call || *inner)
        buffer_printf(text, " (%s%s%s)", call, *call && *inner ? " > " : "", inner);
    else if (!*where->method && where->activity != ACTIVITY_PAUSE &&
             where->activity != ACTIVITY_PROCESSOR)
        buffer_append_text(text, ", in no one method");
}

void word_holder(struct buffer *text, const char *thread, const struct whereabouts *holder) {
    buffer_printf(text, "held by %s", *thread ? thread : "a thread without a name");
    if (!holder->stack)
        return;
    buffer_append_text(text, ", which was ");
    word_whereabouts(text, holder);
    if (*holder->caller)
        buffer_printf(text, ", called by %s", holder->caller);
}

void word_evidence(struct buffer *text, const struct answer *answer, const struct cause *cause) {
    if (answer->slow.count > 1)
        buffer_printf(text, "%s each in %s of the %s; ", format_time(cause->each).text,
                      format_count(cause->requests).text, format_count(answer->slow.count).text);
    if (cause->queued >= cause->extra / 10)
        buffer_printf(text, "%.0f%% of it waiting for a processor; ",
                      100 * (double)cause->queued / (double)later(cause->extra, 1));
    buffer_printf(text, "%s sample%s", format_count(cause->samples).text, plural(cause->samples));
}
