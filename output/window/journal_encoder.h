/* Turns the growth of a profile into a journal's bytes. Does no I/O. Not signal-safe. */
#pragma once

#include "output/profile.h"

/* What the journal holds so far. Zero-initialised is a journal that has not begun. */
struct journal_encoder {
    uint32_t text_count;
    uint32_t frame_count;
    uint32_t node_count;
    uint64_t *counts;
    size_t capacity;
};

static inline bool journal_encoder_has_begun(const struct journal_encoder *encoder) {
    return encoder->node_count > 0;
}

/* Appends a checkpoint, after the file's header if it is the first, and returns whether more than
 * the metadata is new; if not, the bytes may be discarded. If `bytes->failed` comes out set, the
 * journal must begin again. It takes the profile's recounted nodes, so a profile has one journal.
 */
bool journal_encode(struct journal_encoder *encoder, struct profile *profile, struct buffer *bytes);

/* Frees the encoder's memory; its next checkpoint begins a new journal. */
void journal_encoder_reset(struct journal_encoder *encoder);

/* Appends a whole journal of one checkpoint. */
void journal_encode_whole(const struct profile *profile, struct buffer *bytes);

void journal_encode_seal(struct buffer *bytes);
