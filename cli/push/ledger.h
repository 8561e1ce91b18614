/* Remembers on disk how far each window has been sent to one server. docs/pyroscope.md has the
 * format. The file is locked, so only one process sends from it. */
#pragma once

#include "output/window/folder.h"

enum window_state {
    STATE_WAITING,
    STATE_SENT,
    STATE_REFUSED,
};

/* Zeros for a window that has not been begun. */
struct window_progress {
    enum window_state state;
    uint32_t parts;           /* accepted so far */
    uint32_t position;        /* where the next part starts */
    int64_t unreadable_since; /* on the monotonic clock; not stored */
};

struct ledger;

/* Creates the file if there is none. */
struct ledger *ledger_open(const char *path, struct error *error);
void ledger_close(struct ledger *ledger);

/* Adds the window if it is new. Good until the next call of this or of ledger_keep_only(). NULL
 * without memory. */
struct window_progress *ledger_find(struct ledger *ledger, const struct window_id *id);

/* Whether a file of every event of this one's window has been sent or refused. */
bool ledger_has_whole_window(const struct ledger *ledger, const struct window_id *id);

/* Stores a change to a window's progress. A failure shows in the next ledger_is_stored(). */
void ledger_store(struct ledger *ledger, const struct window_id *id);

/* Writes the file anew if a write has failed, or if it was deleted. While this is false, whatever
 * is sent would be sent again after a restart. */
bool ledger_is_stored(struct ledger *ledger, struct error *error);

/* Forgets the windows that have left the folder. */
void ledger_keep_only(struct ledger *ledger, const struct window_list *list);
