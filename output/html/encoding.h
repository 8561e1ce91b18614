/* How values are spelled in the page's data; page/data.js reads them. Not for signal handlers. */
#pragma once

#include "output/metadata.h"

/* A JSON string with nothing in it that could end the element that holds it. */
void html_append_string(struct buffer *out, const char *text);

/* Packed numbers need no separator and no escaping: each character holds five bits, lowest first,
 * and says whether more follow. */
void html_pack_number(struct buffer *out, uint64_t number);

/* These continue an object that already has a field. */
void html_append_key(struct buffer *out, const char *key);
void html_append_text_field(struct buffer *out, const char *key, const char *text);
void html_append_factor_field(struct buffer *out, const char *key, double factor);

void html_append_metadata(struct buffer *out, const struct metadata *metadata);
