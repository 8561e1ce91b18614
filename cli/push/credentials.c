#include "cli/push/credentials.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_SIZE_LIMIT = 64 * 1024
};

static const struct {
    const char *key;
    const char *variable;
} names[CREDENTIAL_BASIC] = {
    [CREDENTIAL_USER] = {"user", "SAMPLER_PUSH_USER"},
    [CREDENTIAL_PASSWORD] = {"password", "SAMPLER_PUSH_PASSWORD"},
    [CREDENTIAL_TOKEN] = {"token", "SAMPLER_PUSH_TOKEN"},
    [CREDENTIAL_TENANT] = {"tenant", "SAMPLER_PUSH_TENANT"},
};

static void append_trimmed(struct buffer *buffer, const char *text, size_t size) {
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    buffer_append(buffer, text, size);
}

static void set(struct credentials *credentials, size_t which, const char *value) {
    buffer_free(&credentials->values[which]);
    append_trimmed(&credentials->values[which], value, strlen(value));
}

static bool parse_line(struct credentials *credentials, const char *line) {
    line += strspn(line, " \t\r");
    if (*line == '\0' || *line == '#')
        return true;
    size_t key_size = strcspn(line, " \t=");
    const char *equals = line + key_size + strspn(line + key_size, " \t");
    for (size_t i = 0; *equals == '=' && i < COUNT_OF(names); i++)
        if (key_size == strlen(names[i].key) && memcmp(line, names[i].key, key_size) == 0) {
            set(credentials, i, equals + 1);
            return true;
        }
    return false;
}

static bool read_file(struct credentials *credentials, const char *path, struct error *error) {
    char text[FILE_SIZE_LIMIT + 1];
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    size_t size = fread(text, 1, sizeof text, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return fail(error, "cannot read %s: %s", path, strerror(failure));
    if (size > FILE_SIZE_LIMIT || memchr(text, '\0', size))
        return fail(error, "%s is not a short text file", path);
    text[size] = '\0';
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char *rest = strncmp(text, byte_order_mark, 3) == 0 ? text + 3 : text;
    for (int number = 1; rest; number++)
        if (!parse_line(credentials, strsep(&rest, "\n")))
            return fail(error, "%s, line %d: expected user=, password=, token= or tenant=", path,
                        number);
    return true;
}

static void append_base64(struct buffer *out, const unsigned char *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = smaller(3, size - at);
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < count ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_append_byte(out, i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static void encode_basic(struct credentials *credentials, const char *user, const char *password) {
    struct buffer pair = {0};
    struct buffer *basic = &credentials->values[CREDENTIAL_BASIC];
    buffer_printf(&pair, "%s:%s", user, password);
    append_base64(basic, (const unsigned char *)pair.data, pair.size);
    basic->failed |= pair.failed;
    buffer_free(&pair);
}

/* A line break would start a header of its own. */
static bool has_control_character(const char *text) {
    for (; text && *text; text++)
        if (iscntrl((unsigned char)*text))
            return true;
    return false;
}

static bool complete(struct credentials *credentials, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (has_control_character(credentials_get(credentials, i)))
            return fail(error, "the %s holds a control character", names[i].key);
    const char *user = credentials_get(credentials, CREDENTIAL_USER);
    const char *password = credentials_get(credentials, CREDENTIAL_PASSWORD);
    if ((user || password) && credentials_get(credentials, CREDENTIAL_TOKEN))
        return fail(error, "give a token, or a user and a password, but not both");
    if (!user != !password)
        return fail(error, "a user and a password go together, and only one is given");
    if (user && strchr(user, ':'))
        return fail(error, "the user cannot hold a colon");
    if (user)
        encode_basic(credentials, user, password);
    for (size_t i = 0; i < CREDENTIAL_COUNT; i++)
        if (credentials->values[i].failed)
            return fail(error, "out of memory");
    return true;
}

bool credentials_read(struct credentials *credentials, const char *path, struct error *error) {
    credentials_free(credentials);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i].variable);
        if (value)
            set(credentials, i, value);
    }
    return (!path || read_file(credentials, path, error)) && complete(credentials, error);
}

void credentials_free(struct credentials *credentials) {
    for (size_t i = 0; i < CREDENTIAL_COUNT; i++)
        buffer_free(&credentials->values[i]);
}

const char *credentials_get(const struct credentials *credentials, enum credential which) {
    return credentials->values[which].size > 0 ? credentials->values[which].data : NULL;
}

static size_t longest_secret_at(const struct credentials *credentials, const char *text) {
    size_t longest = 0;
    for (size_t i = 0; i < CREDENTIAL_COUNT; i++) {
        const struct buffer *secret = &credentials->values[i];
        if (secret->size > longest && strncmp(text, secret->data, secret->size) == 0)
            longest = secret->size;
    }
    return longest;
}

void credentials_redact(const struct credentials *credentials, const char *text, char *redacted,
                        size_t size) {
    static const char mask[] = "***";
    size_t used = 0;
    while (*text && used + sizeof mask <= size) {
        size_t secret_size = longest_secret_at(credentials, text);
        size_t piece_size = secret_size > 0 ? strlen(mask) : 1;
        memcpy(redacted + used, secret_size > 0 ? mask : text, piece_size);
        used += piece_size;
        text += larger(secret_size, 1);
    }
    redacted[used] = '\0';
}
