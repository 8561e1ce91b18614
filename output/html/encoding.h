/* How values are spelled in the page's data; page/data.js reads them. Not for signal handlers. */
#pragma once

#include "support/buffer.h"

/* A JSON string with nothing in it that could end the element that holds it. */
void html_append_string(struct buffer *out, const char *text);

/* Packed numbers need no separator and no escaping: each character holds five bits, lowest first,
 * and says whether more follow. */
void html_pack_number(struct buffer *out, uint64_t number);
/* Reads a number that html_pack_number() wrote, and moves past it. */
uint64_t html_unpack_number(const char **cursor);
