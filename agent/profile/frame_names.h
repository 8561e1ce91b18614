/* The text of frames. Each function appends one frame to `text`: never empty, in valid UTF-8,
 * without `;` or control characters, and not ending in a space and digits. Input is UTF-8 or the
 * JVM's modified UTF-8. The caller checks `text->failed`. Not signal-safe. */
#pragma once

#include "agent/options/options.h"
#include "walker/core/frame.h"

/* Whether the style leaves this frame out of stacks. */
bool naming_hides(const struct naming_style *style, const struct frame *frame);

/* Without its line and its kind, which are spelled later. `modules` is used for native frames only,
 * and so only on the thread that owns it. */
void naming_append_frame(const struct naming_style *style, struct modules *modules,
                         const struct frame *frame, struct buffer *text);

/* The leaf of an allocation or a lock, from a JVMTI signature or a plain class name:
 * `Ljava/lang/String;` is `java/lang/String`, and `[[I` is `int[][]`. */
void naming_append_class(const struct naming_style *style, const char *signature,
                         struct buffer *text);

/* `[key=value]`. A `=` in the key is replaced. */
void naming_append_label(const char *key, const char *value, struct buffer *text);

/* `[truncated]` or `[incomplete:reason]`, for an end other than WALK_ROOT. */
void naming_append_walk_end(enum walk_end end, struct buffer *text);

/* Any other text, made fit to be a frame. */
void naming_append_plain(const char *name, struct buffer *text);
