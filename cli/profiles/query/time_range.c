#include "cli/profiles/query/time_range.h"

#include "support/clock.h"
#include "support/wide.h"

#define HALF_A_DAY (12 * 3600 * SECOND)

enum {
    SLIVER = 20 /* a twentieth */
};

bool time_request_is_given(const struct time_request *request) {
    return request->from.is_given || request->to.is_given || request->last > 0;
}

bool time_request_needs_data(const struct time_request *request) {
    return (request->from.is_given || request->to.is_given) && !request->from.has_day &&
           !request->to.has_day;
}

static int64_t place_near(const struct moment *moment, struct time_range data) {
    int64_t before = moment_latest(moment, data.end);
    int64_t after = moment_earliest(moment, data.end);
    return before >= data.start || data.start - before <= after - data.end ? before : after;
}

bool time_request_resolve(const struct time_request *request, struct time_range data,
                          struct time_range *range, struct error *error) {
    const struct moment *from = &request->from;
    const struct moment *to = &request->to;
    if (data.end == 0)
        data = (struct time_range){request->now - HALF_A_DAY, request->now};
    *range =
        (struct time_range){from->has_day ? from->time : 0, to->has_day ? to->time : INT64_MAX};
    /* A start at the very end of the data would select nothing. */
    if (from->is_given && !from->has_day)
        range->start = to->has_day
                           ? moment_latest(from, to->time)
                           : place_near(from, (struct time_range){data.start, data.end - 1});
    if (to->is_given && !to->has_day)
        range->end = from->is_given ? moment_earliest(to, range->start) : place_near(to, data);
    if (request->last > 0)
        range->start = later(0, (to->is_given ? range->end : request->now) - request->last);
    range->start = later(range->start, 0);

    /* 23:50 to 00:10 crosses midnight; 14:05 to 14:02 is a slip. */
    bool is_slip = from->is_given && to->is_given && !from->has_day && !to->has_day &&
                   to->time < from->time && range->end - range->start > HALF_A_DAY;
    if (range->end < range->start || is_slip)
        return fail(error, "the time range ends before it starts");
    if (range->end == range->start)
        range->end += earlier(to->precision, INT64_MAX - range->end);
    return true;
}

bool time_range_selects(struct time_range range, struct time_range window) {
    if (window.end <= window.start)
        return window.start >= range.start && window.start < range.end;
    int64_t overlap = earlier(range.end, window.end) - later(range.start, window.start);
    int64_t shorter = earlier(range.end - range.start, window.end - window.start);
    return overlap > earlier(shorter / SLIVER, SECOND / 2);
}

bool time_range_holds(struct time_range range, struct time_range window) {
    int64_t sliver = earlier((window.end - window.start) / SLIVER, SECOND / 2);
    return range.start - window.start <= sliver && window.end - range.end <= sliver;
}

struct time_range time_range_overlap(struct time_range a, struct time_range b) {
    return (struct time_range){later(a.start, b.start), earlier(a.end, b.end)};
}

static uint64_t share_before(int64_t time, struct time_range whole, uint64_t amount) {
    if (time <= whole.start)
        return 0;
    if (time >= whole.end)
        return amount;
    uint64_t length = (uint64_t)whole.end - (uint64_t)whole.start;
    return scale_rounded(amount, (uint64_t)time - (uint64_t)whole.start, length);
}

uint64_t time_range_share(struct time_range range, struct time_range whole, uint64_t amount) {
    return share_before(range.end, whole, amount) - share_before(range.start, whole, amount);
}

void time_range_widen(struct time_range *sum, struct time_range part) {
    if (part.start <= 0)
        return;
    sum->start = sum->start > 0 ? earlier(sum->start, part.start) : part.start;
    sum->end = later(sum->end, later(part.start, part.end));
}
