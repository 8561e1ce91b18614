/* Nothing is divided in advance. Caches and tables may each grow into a part of what is spare, and
 * the open windows get the rest, but for a little that keeps the others going. */
#include "agent/session/memory.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/profile/lane_reader.h"
#include "agent/sources/sources.h"
#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "agent/threads/threads.h"

enum {
    /* The used pages of static data and of the agent's threads' stacks. */
    FIXED_BYTES = 256 << 10,
    LEAST_FOR_A_WINDOW = 1 << 20,
    /* These are each one part in so many. The first is for what grows unasked between two sharings,
     * such as the list of threads. */
    MARGIN_SHARE = 48,
    HEADROOM_SHARE = 64,
    /* A window begins to fill while the one before it is still being written, or beside a full one
     * of another session. */
    OVERLAP_SHARE = 15,
    /* It needs no room to be written yet, so that comes to a limit of this much. */
    LEAST_WINDOWS_SHARE = 6,
};

struct tally {
    size_t others;
    size_t windows; /* the open ones, with the room to write them */
    size_t stores;  /* the finished ones, likewise, and the journals' state */
    size_t shared;  /* counted in both, although a writer takes one window at a time */
    size_t count;
    bool has_loop;
};

static size_t less(size_t bytes, size_t taken) {
    return bytes - smaller(bytes, taken);
}

static struct tally add_up(struct session *const sessions[SESSION_LIMIT]) {
    struct tally tally = {.others = FIXED_BYTES + lane_reader_memory() + threads_memory() +
                                    labels_memory() + span_cells_memory() + request_ends_memory() +
                                    sources_memory()};
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (!sessions[i])
            continue;
        struct store_health store;
        store_health(sessions[i]->store, &store);
        tally.others += sizeof(struct session);
        tally.windows += window_memory(sessions[i]->window);
        tally.stores += store.memory + store.writing_memory;
        tally.shared += smaller(store.writing_memory,
                                sample_log_writing_memory(window_log(sessions[i]->window)));
        tally.has_loop |= sessions[i]->options.loop > 0;
        tally.count++;
    }
    return tally;
}

/* The figure has some to spare, as the caches will grow with the limit. */
static void tell_if_too_low(size_t needed) {
    if (needed <= budget_limit())
        notice_withdraw("memlimit_too_low");
    else
        notice_raise("memlimit_too_low", LOG_LEVEL_INFO,
                     "memlimit is too low to be kept: the agent needs %zum here",
                     (size_t)(align_up(needed + needed / 4, 1 << 20) >> 20));
}

static void limit_windows(struct session *const sessions[SESSION_LIMIT], const struct tally *tally,
                          size_t left) {
    size_t overlap = tally->has_loop ? left / OVERLAP_SHARE : 0;
    size_t for_all = larger(less(left - overlap, tally->stores), left / LEAST_WINDOWS_SHARE);
    size_t growth = less(for_all, tally->windows) / tally->count;
    size_t least = larger(left / OVERLAP_SHARE / larger(tally->count - 1, 1), LEAST_FOR_A_WINDOW);
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (sessions[i])
            window_limit_memory(sessions[i]->window,
                                larger(window_memory(sessions[i]->window) + growth, least));
    }
}

size_t memory_share(struct session *const sessions[SESSION_LIMIT]) {
    struct tally tally = add_up(sessions);
    size_t limit = budget_limit();
    size_t left = less(limit - limit / MARGIN_SHARE, tally.others + lane_reader_promised_memory());
    size_t in_profiles = tally.windows + tally.stores - tally.shared;
    budget_set_spare(less(left, in_profiles));
    lane_reader_limit_memory();
    if (tally.count) {
        limit_windows(sessions, &tally, less(left, limit / HEADROOM_SHARE));
        tell_if_too_low(tally.others + tally.count * LEAST_FOR_A_WINDOW);
    }
    return tally.others + in_profiles;
}
