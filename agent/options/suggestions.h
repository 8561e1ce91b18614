/* What the user may have meant. Private to this folder. */
#pragma once

#include "support/error.h"

/* Explains an option that does not exist. Returns false. */
bool fail_unknown_option(const char *name, struct error *error);

/* The word that `text` is a misspelling of, or NULL. `words` ends with NULL. */
const char *nearest_word(const char *text, const char *const *words);
