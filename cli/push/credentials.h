/* Who pushes, from the environment and from a file. No message shows a value. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

enum credential {
    CREDENTIAL_USER,
    CREDENTIAL_PASSWORD,
    CREDENTIAL_TOKEN,
    CREDENTIAL_TENANT,
    CREDENTIAL_BASIC, /* the user and the password, as the header spells them */
    CREDENTIAL_COUNT
};

/* Zero-initialised is empty. */
struct credentials {
    struct buffer values[CREDENTIAL_COUNT];
};

/* Replaces what `credentials` held. The file's `key=value` lines win over the environment. `path`
 * may be NULL. */
bool credentials_read(struct credentials *credentials, const char *path, struct error *error);
void credentials_free(struct credentials *credentials);

/* NULL if it is not set. */
const char *credentials_get(const struct credentials *credentials, enum credential which);

/* Copies `text` without the credentials that it may quote. */
void credentials_redact(const struct credentials *credentials, const char *text, char *redacted,
                        size_t size);
