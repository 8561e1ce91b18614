/* Recognises what people hand over by mistake, so that the error can say what to do. Not
 * signal-safe. */
#pragma once

#include "support/common.h"

/* What the input is and how to convert it, or NULL if its start could be one of our formats. */
const char *foreign_format_advice(const char *head, size_t size);
