#include "cli/push/otlp_settings.h"

#include "output/otlp/resource.h"
#include "support/clock.h"
#include "support/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_TIMEOUT (10 * SECOND)

struct variable {
    char name[64];
    const char *value; /* NULL if it is unset or empty */
    bool is_for_profiles;
};

static struct variable read_variable(const char *suffix) {
    struct variable variable = {0};
    for (int is_general = 0; is_general < 2 && !variable.value; is_general++) {
        snprintf(variable.name, sizeof variable.name, "OTEL_EXPORTER_OTLP_%s%s",
                 is_general ? "" : "PROFILES_", suffix);
        const char *value = getenv(variable.name);
        variable.value = value && *value ? value : NULL;
        variable.is_for_profiles = variable.value && !is_general;
    }
    return variable;
}

static bool is(const struct variable *variable, const char *word) {
    return variable->value && strcasecmp(variable->value, word) == 0;
}

static bool read_encoding(struct server_settings *settings, struct error *error) {
    struct variable protocol = read_variable("PROTOCOL");
    settings->protocol = is(&protocol, "grpc") ? PROTOCOL_OTLP_GRPC : PROTOCOL_OTLP_HTTP;
    if (protocol.value && !is(&protocol, "grpc") && !is(&protocol, "http/protobuf"))
        return fail(error, "%s=%s: expected http/protobuf or grpc", protocol.name, protocol.value);
    struct variable compression = read_variable("COMPRESSION");
    settings->compresses = is(&compression, "gzip");
    return !compression.value || settings->compresses || is(&compression, "none") ||
           fail(error, "%s=%s: expected gzip or none", compression.name, compression.value);
}

static bool read_endpoint(struct server_settings *settings, struct error *error) {
    bool is_grpc = settings->protocol == PROTOCOL_OTLP_GRPC;
    struct variable endpoint = read_variable("ENDPOINT"), insecure = read_variable("INSECURE");
    if (settings->url)
        return true;
    if (!endpoint.value) {
        settings->url = is_grpc ? "http://localhost:4317" : "http://localhost:4318";
        return true;
    }
    settings->url = endpoint.value;
    settings->is_whole_url = endpoint.is_for_profiles && !is_grpc;
    if (is_grpc && !strstr(endpoint.value, "://")) {
        buffer_printf(&settings->own_url, "%s://%s", is(&insecure, "true") ? "http" : "https",
                      endpoint.value);
        if (settings->own_url.failed)
            return fail(error, "out of memory");
        settings->url = settings->own_url.data;
    }
    struct error cause;
    return server_check_url(settings->url, &cause) ||
           fail(error, "%s: %s", endpoint.name, cause.text);
}

static bool read_timeout(struct server_settings *settings, struct error *error) {
    struct variable timeout = read_variable("TIMEOUT");
    uint64_t milliseconds = DEFAULT_TIMEOUT / MILLISECOND;
    if (settings->timeout > 0)
        return true;
    if (timeout.value && !parse_count(timeout.value, 0, INT32_MAX, &milliseconds, NULL))
        return fail(error, "%s=%s: expected a number of milliseconds", timeout.name, timeout.value);
    settings->timeout = (int64_t)milliseconds * MILLISECOND;
    return true;
}

/* A line break would start a header of its own. */
static bool take_header(void *headers, const char *name, const char *value) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            return false;
    buffer_append(headers, name, strlen(name) + 1);
    buffer_append(headers, value, strlen(value) + 1);
    return !((struct buffer *)headers)->failed;
}

static bool read_headers(struct server_settings *settings, struct error *error) {
    struct variable headers = read_variable("HEADERS");
    return !headers.value || otlp_parse_pairs(headers.value, take_header, &settings->headers) ||
           fail(error,
                "%s: expected NAME=VALUE,NAME=VALUE, with no control character, and any other %% "
                "or comma as %%25 or %%2C",
                headers.name);
}

bool otlp_read_settings(struct server_settings *settings, struct error *error) {
    if (!settings->authorities_path)
        settings->authorities_path = read_variable("CERTIFICATE").value;
    settings->certificate_path = read_variable("CLIENT_CERTIFICATE").value;
    settings->key_path = read_variable("CLIENT_KEY").value;
    return read_encoding(settings, error) && read_endpoint(settings, error) &&
           read_timeout(settings, error) && read_headers(settings, error);
}
