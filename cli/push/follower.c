#include "cli/push/follower.h"

#include "cli/command.h"
#include "cli/jvm/interrupt.h"
#include "cli/push/stopping.h"
#include "cli/report.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define SHORTEST_PAUSE (500 * MILLISECOND)
#define REREAD_AFTER (60 * SECOND)
#define REPORT_AGAIN_AFTER (300 * SECOND)

enum {
    /* Then a window that makes the server fail lets the next ones pass. */
    TRIES_IN_TURN = 3,
    /* Listing a large folder takes no more than this fraction of a core. */
    PAUSE_PER_LISTING = 200,
};

struct follower {
    const struct follower_settings *settings;
    struct server *server;
    struct ledger *ledger;
    uint64_t failures; /* in a row */
    int64_t reported_at;
    bool has_given_up;
    bool has_listed;
    bool has_waited;
    bool has_loss; /* the server took only some of a request */
    size_t sent, refused;
    size_t left; /* after the last pass */
};

/* Doubles each time, with a random half so that a fleet does not come back in step. */
static int64_t backoff(uint64_t failures) {
    int64_t longest = FIRST_BACKOFF << smaller(failures - 1, 16);
    longest = longest < LONGEST_BACKOFF ? longest : LONGEST_BACKOFF;
    uint64_t chance = hash_word((uint64_t)clock_now(CLOCK_REALTIME) + (uint64_t)getpid());
    return longest / 2 + (int64_t)(chance % (uint64_t)(longest / 2));
}

static void wait_or_give_up(struct follower *follower, const char *cause, bool is_mistake,
                            int64_t asked) {
    const struct follower_settings *settings = follower->settings;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    follower->failures++;
    if (interrupt_is_pending() ||
        (settings->once && (is_mistake || follower->failures > settings->retries))) {
        report("cannot push: %s", cause);
        follower->has_given_up = true;
        return;
    }
    int64_t pause = (int64_t)larger((size_t)backoff(follower->failures), (size_t)asked);
    if (follower->failures == 1 || settings->is_verbose ||
        now - follower->reported_at > REPORT_AGAIN_AFTER) {
        report("cannot push: %s; trying again in %s", cause, format_time(pause).text);
        follower->reported_at = now;
    }
    follower->has_waited = true;
    stopping_sleep(pause);
}

static bool should_stop(const struct follower *follower) {
    return follower->has_given_up ||
           (follower->settings->once ? interrupt_is_pending() : stopping_is_overdue());
}

static void note_success(struct follower *follower, const struct window_entry *entry,
                         const struct answer *answer) {
    if (answer->has_warning)
        report("%s: %s", window_name(&entry->id, entry->file).text, answer->text);
    follower->has_loss |= answer->has_loss;
    if (follower->failures > 0)
        report("pushing again");
    follower->failures = 0;
}

static void note_refusal(struct follower *follower, const struct window_entry *entry,
                         struct window_progress *progress, const struct answer *answer) {
    report("%s%s is refused for good: %s", progress->parts > 0 ? "the rest of " : "",
           window_name(&entry->id, entry->file).text, answer->text);
    progress->state = STATE_REFUSED;
    ledger_store(follower->ledger, &entry->id);
    follower->refused++;
    follower->failures = 0;
}

static void send_parts(struct follower *follower, const struct window_entry *entry,
                       const struct shipment *shipment, struct window_progress *progress) {
    struct part_limits limits = follower->settings->limits;
    for (int tries = 0;
         progress->state == STATE_WAITING && tries < TRIES_IN_TURN && !should_stop(follower);) {
        struct error error;
        struct answer answer;
        if (!ledger_is_stored(follower->ledger, &error)) {
            wait_or_give_up(follower, error.text, true, 0);
            continue;
        }
        shipment_send_part(shipment, follower->server, &limits, progress, &answer);
        if (answer.verdict == VERDICT_ACCEPTED) {
            ledger_store(follower->ledger, &entry->id);
            note_success(follower, entry, &answer);
            tries = 0;
        } else if (answer.verdict == VERDICT_REFUSED) {
            note_refusal(follower, entry, progress, &answer);
        } else if (answer.verdict != VERDICT_TOO_LARGE) {
            tries += answer.verdict == VERDICT_FAILED;
            wait_or_give_up(follower, answer.text, answer.verdict == VERDICT_MISTAKE,
                            answer.retry_after);
        }
    }
}

/* Returns whether the window is still to be sent. */
static bool ship(struct follower *follower, struct window_entry *entry,
                 struct window_progress *progress) {
    const struct follower_settings *settings = follower->settings;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (progress->unreadable_since != 0 && now - progress->unreadable_since < REREAD_AFTER)
        return true;
    if (should_stop(follower) && entry->file != WINDOW_JOURNAL)
        return true;
    struct shipment shipment = {.protocol = settings->protocol, .overrides = &settings->overrides};
    struct error error;
    enum shipment_result result = shipment_load(&shipment, settings->folder, entry, &error);
    if (result == SHIPMENT_READY)
        send_parts(follower, entry, &shipment, progress);
    shipment_free(&shipment);
    switch (result) {
    case SHIPMENT_NONE:
        return false;
    case SHIPMENT_UNREADABLE:
        if (progress->unreadable_since == 0)
            report("%s", error.text);
        progress->unreadable_since = now;
        return true;
    case SHIPMENT_READY:
        break;
    }
    progress->unreadable_since = 0;
    follower->sent += progress->state == STATE_SENT;
    if (progress->state == STATE_SENT && settings->is_verbose)
        report("sent %s", window_name(&entry->id, entry->file).text);
    return progress->state == STATE_WAITING;
}

static void ship_all(struct follower *follower, struct window_list *list) {
    bool forgets_refusals = follower->settings->resends_refused && !follower->has_listed;
    follower->has_listed = true;
    follower->left = 0;
    ledger_keep_only(follower->ledger, list);
    for (size_t i = 0; i < list->count; i++) {
        const struct window_id *id = &list->entries[i].id;
        if (*id->event && follower->settings->protocol != PROTOCOL_PYROSCOPE &&
            ledger_has_whole_window(follower->ledger, id))
            continue;
        struct window_progress *progress = ledger_find(follower->ledger, id);
        if (progress && progress->state == STATE_REFUSED && forgets_refusals)
            progress->state = STATE_WAITING;
        if (!progress || progress->state == STATE_WAITING)
            follower->left += !progress || ship(follower, &list->entries[i], progress);
    }
}

/* Returns how long to rest before the next pass. */
static int64_t make_pass(struct follower *follower) {
    struct window_list list;
    struct error error;
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (!shipment_list(follower->settings->protocol, &list, follower->settings->folder, &error)) {
        wait_or_give_up(follower, error.text, true, 0);
        return 0;
    }
    int64_t pause = (clock_now(CLOCK_THREAD_CPUTIME_ID) - before) * PAUSE_PER_LISTING;
    ship_all(follower, &list);
    window_list_free(&list);
    return pause < SHORTEST_PAUSE    ? SHORTEST_PAUSE
           : pause > LONGEST_BACKOFF ? LONGEST_BACKOFF
                                     : pause;
}

/* A sidecar may start before the agent that makes the folder. */
static bool wait_for_folder(const char *folder) {
    if (access(folder, F_OK) == 0 || errno != ENOENT)
        return true;
    report("waiting for %s to be made", folder);
    while (access(folder, F_OK) != 0 && errno == ENOENT)
        if (!stopping_sleep(SHORTEST_PAUSE))
            return false;
    return true;
}

static void follow(struct follower *follower) {
    while (stopping_sleep(make_pass(follower))) {
    }
    if (!should_stop(follower))
        make_pass(follower);
}

/* Further passes are for the windows that let others go first. */
static void send_once(struct follower *follower) {
    do {
        follower->has_waited = false;
        make_pass(follower);
    } while (follower->left > 0 && follower->has_waited && !should_stop(follower));
}

int follower_run(const struct follower_settings *settings, struct server *server) {
    struct follower follower = {.settings = settings, .server = server};
    struct window_list list;
    struct error error;
    if (!settings->once && !wait_for_folder(settings->folder))
        return STATUS_SUCCESS;
    if (!window_list_read(&list, settings->folder, &error))
        return report_failure("%s", error.text);
    window_list_free(&list);
    follower.ledger = ledger_open(settings->state_path, &error);
    if (!follower.ledger)
        return report_failure("%s", error.text);

    if (settings->once)
        send_once(&follower);
    else
        follow(&follower);

    bool is_stored = ledger_is_stored(follower.ledger, &error);
    if (!is_stored && !follower.has_given_up)
        report("%s", error.text);
    ledger_close(follower.ledger);
    report("%zu sent, %zu refused, %zu left", follower.sent, follower.refused, follower.left);
    bool is_done =
        follower.left == 0 && follower.refused == 0 && !follower.has_loss && !follower.has_given_up;
    return is_stored && (is_done || !settings->once) ? STATUS_SUCCESS : STATUS_FAILURE;
}
