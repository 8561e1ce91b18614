/* What html.c needs of a timeline. Not for signal handlers. */
#pragma once

#include "output/html/html.h"

/* Appends the steps as a JSON array, in order of time. `page_ids` gives the page's id for each of
 * the profile's nodes: 0 if it is left out, and otherwise rising. False when out of memory. */
bool html_timeline_append(struct html_timeline *timeline, const uint32_t *page_ids,
                          size_t node_count, struct buffer *out);
