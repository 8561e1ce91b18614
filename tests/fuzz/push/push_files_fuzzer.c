/* The files that `sampler push` reads besides profiles: its credentials and its ledger. */
#include "cli/push/credentials.h"
#include "cli/push/ledger.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <unistd.h>

static void check_credentials(const char *path, const char *text) {
    struct credentials credentials = {0};
    struct error error = {""};
    if (credentials_read(&credentials, path, &error)) {
        for (enum credential which = 0; which < CREDENTIAL_COUNT; which++) {
            const char *value = credentials_get(&credentials, which);
            REQUIRE(!value || !strpbrk(value, "\r\n"));
        }
        char redacted[64];
        credentials_redact(&credentials, text, redacted, sizeof redacted);
        REQUIRE(strlen(redacted) < sizeof redacted);
    } else {
        REQUIRE(error.text[0]);
    }
    credentials_free(&credentials);
}

/* Opening writes the file anew, and what it writes must open too. */
static void check_ledger(const char *path) {
    struct error error = {""};
    struct ledger *ledger = ledger_open(path, &error);
    REQUIRE(ledger || error.text[0]);
    if (!ledger)
        return;
    ledger_close(ledger);
    ledger = ledger_open(path, &error);
    REQUIRE(ledger);
    ledger_close(ledger);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[] = "/tmp/sampler-fuzz-XXXXXX";
    int file = mkstemp(path);
    char *text = strndup((const char *)data, size);
    REQUIRE(text && file >= 0 && write(file, data, size) == (ssize_t)size && close(file) == 0);
    check_credentials(path, text);
    check_ledger(path);
    unlink(path);
    free(text);
    return 0;
}
