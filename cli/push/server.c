#include "cli/push/server.h"

#include "cli/push/credentials.h"
#include "cli/push/curl_library.h"
#include "cli/push/otlp_answer.h"
#include "cli/push/stopping.h"
#include "cli/report.h"
#include "output/gzip_writer.h"
#include "support/clock.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <zlib.h>

enum {
    RESPONSE_LIMIT = 256 * 1024,
    HEADER_LIMIT = 1024,
};

static const struct {
    const char *path, *content_type, *compression_header;
} protocols[] = {
    [PROTOCOL_PYROSCOPE] = {"/ingest", "application/octet-stream", NULL},
    [PROTOCOL_OTLP_HTTP] = {"/v1development/profiles", "application/x-protobuf",
                            "Content-Encoding"},
    [PROTOCOL_OTLP_GRPC] =
        {"/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
         "application/grpc", "grpc-encoding"},
};

/* The headers and trailers of a response that we read. */
enum known_header {
    RETRY_AFTER,
    GRPC_STATUS,
    GRPC_MESSAGE,
    GRPC_DETAILS,
    KNOWN_HEADER_COUNT
};

struct server {
    const struct server_settings *settings;
    struct libcurl curl;
    CURL *handle;
    struct credentials credentials;
    struct buffer address;
    uint32_t identity;

    char failure[CURL_ERROR_SIZE];
    struct buffer response;
    char headers[KNOWN_HEADER_COUNT][HEADER_LIMIT];
};

/* NULL for a scheme other than ours. */
static const char *host_of(const char *url) {
    if (strncasecmp(url, "http://", 7) == 0)
        return url + 7;
    return strncasecmp(url, "https://", 8) == 0 ? url + 8 : NULL;
}

bool server_check_url(const char *url, struct error *error) {
    const char *host = host_of(url);
    if (!host || *host == '\0' || *host == '/' || *host == ':')
        return fail(error, "it must start with http:// or https://, and a host");
    if (strchr(host, '@'))
        return fail(error, "any user can read a command line, so give credentials in "
                           "SAMPLER_PUSH_USER and SAMPLER_PUSH_PASSWORD, or with --credentials");
    for (const char *at = host; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == '?' || *at == '#')
            return fail(error, "it cannot hold a space, a query or a fragment");
    return true;
}

static bool is_private(const char *url) {
    static const char *const loopback[] = {"localhost", "127.0.0.1", "[::1]"};
    const char *host = host_of(url);
    for (size_t i = 0; i < COUNT_OF(loopback); i++)
        if (strncmp(host, loopback[i], strlen(loopback[i])) == 0 &&
            strchr(":/", host[strlen(loopback[i])]))
            return true;
    return strncasecmp(url, "https:", 6) == 0;
}

static size_t take_body(char *bytes, size_t item_size, size_t count, void *context) {
    struct buffer *response = &((struct server *)context)->response;
    buffer_append(response, bytes, smaller(item_size * count, RESPONSE_LIMIT - response->size));
    return item_size * count;
}

static size_t take_header(char *bytes, size_t item_size, size_t count, void *context) {
    static const char *const names[] = {"Retry-After", "grpc-status", "grpc-message",
                                        "grpc-status-details-bin"};
    struct server *server = context;
    size_t size = item_size * count;
    char line[HEADER_LIMIT], *value = line;
    snprintf(line, sizeof line, "%.*s", (int)smaller(size, sizeof line), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    const char *name = strsep(&value, ":");
    for (size_t i = 0; value && i < KNOWN_HEADER_COUNT; i++)
        if (strcasecmp(name, names[i]) == 0)
            snprintf(server->headers[i], HEADER_LIMIT, "%s", value + strspn(value, " \t"));
    return size;
}

static int64_t retry_after(const struct server *server) {
    const char *value = server->headers[RETRY_AFTER];
    char *end;
    int64_t seconds = strtoll(value, &end, 10);
    if (end == value)
        seconds = server->curl.parse_date(value, NULL) - time(NULL);
    return seconds > 0 ? (int64_t)smaller((size_t)seconds, LONGEST_RETRY_AFTER) * SECOND : 0;
}

/* Goes through the settings' own headers. Start with *name = NULL. */
static bool next_header(const struct server *server, const char **name, const char **value) {
    const struct buffer *headers = &server->settings->headers;
    *name = *name ? *value + strlen(*value) + 1 : headers->data;
    if (headers->size == 0 || *name == headers->data + headers->size)
        return false;
    *value = *name + strlen(*name) + 1;
    return true;
}

static int abort_if_overdue(void *context, curl_off_t to_receive, curl_off_t received,
                            curl_off_t to_send, curl_off_t sent) {
    (void)context, (void)to_receive, (void)received, (void)to_send, (void)sent;
    return stopping_is_overdue();
}

#define SET(option, value) (server->curl.set(server->handle, CURLOPT_##option, value) == CURLE_OK)

static bool configure(struct server *server, struct error *error) {
    const struct server_settings *settings = server->settings;
    const char *authorities = settings->authorities_path;
    const char *files[] = {authorities, settings->certificate_path, settings->key_path};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return fail(error, "cannot read %s: %s", files[i], strerror(errno));
    server->handle = server->curl.create();
    bool is_set = server->handle && SET(FOLLOWLOCATION, 0L) && SET(SSL_VERIFYPEER, 1L) &&
                  SET(SSL_VERIFYHOST, 2L) && (!authorities || SET(CAINFO, authorities)) &&
                  SET(USERAGENT, "sampler/" SAMPLER_VERSION) &&
                  SET(TIMEOUT_MS, (long)(settings->timeout / MILLISECOND)) &&
                  SET(ERRORBUFFER, server->failure) && SET(WRITEFUNCTION, take_body) &&
                  SET(WRITEDATA, server) && SET(HEADERFUNCTION, take_header) &&
                  SET(HEADERDATA, server) && SET(XFERINFOFUNCTION, abort_if_overdue) &&
                  SET(NOPROGRESS, 0L) &&
                  (!settings->certificate_path || SET(SSLCERT, settings->certificate_path)) &&
                  (!settings->key_path || SET(SSLKEY, settings->key_path));
    /* libcurl 7.88 fails on the second request over a plain HTTP/2 connection. */
    if (is_set && settings->protocol == PROTOCOL_OTLP_GRPC &&
        !(SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE) && SET(FORBID_REUSE, 1L)))
        return fail(error, "gRPC needs a libcurl with HTTP/2");
    return is_set || fail(error, "cannot set up libcurl");
}

static const char *tenant_of(const struct server *server) {
    const char *tenant = credentials_get(&server->credentials, CREDENTIAL_TENANT);
    for (const char *name = NULL, *value = NULL; !tenant && next_header(server, &name, &value);)
        if (strcasecmp(name, "X-Scope-OrgID") == 0)
            tenant = value;
    return tenant;
}

static bool has_authorization(const struct server *server) {
    for (const char *name = NULL, *value = NULL; next_header(server, &name, &value);)
        if (strcasecmp(name, "Authorization") == 0)
            return true;
    return false;
}

static bool locate(struct server *server, struct error *error) {
    const struct server_settings *settings = server->settings;
    const char *url = settings->url, *path = protocols[settings->protocol].path;
    size_t size = strlen(url), path_size = strlen(path);
    while (url[size - 1] == '/')
        size--;
    if (url + size > host_of(url) + path_size &&
        memcmp(url + size - path_size, path, path_size) == 0)
        size -= path_size;
    if (settings->is_whole_url)
        buffer_append_text(&server->address, url);
    else
        buffer_printf(&server->address, "%.*s%s", (int)size, url, path);

    const char *tenant = tenant_of(server);
    uLong identity = crc32(settings->protocol, (const Bytef *)url, (uInt)size);
    server->identity = tenant ? crc32(identity, (const Bytef *)tenant, strlen(tenant)) : identity;
    return !server->address.failed || fail(error, "out of memory");
}

struct server *server_create(const struct server_settings *settings, struct error *error) {
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        fail(error, "out of memory");
        return NULL;
    }
    server->settings = settings;
    if (!credentials_read(&server->credentials, settings->credentials_path, error) ||
        !locate(server, error) || !libcurl_load(&server->curl, error) ||
        !configure(server, error)) {
        server_destroy(server);
        return NULL;
    }
    if (!is_private(settings->url) &&
        (has_authorization(server) || credentials_get(&server->credentials, CREDENTIAL_BASIC) ||
         credentials_get(&server->credentials, CREDENTIAL_TOKEN)))
        report("the credentials will travel unencrypted, as the URL is not https");
    return server;
}

void server_destroy(struct server *server) {
    if (server->handle)
        server->curl.destroy(server->handle);
    credentials_free(&server->credentials);
    buffer_free(&server->address);
    buffer_free(&server->response);
    free(server);
}

uint32_t server_identity(const struct server *server) {
    return server->identity;
}

/* Adds nothing if `value` is NULL, or the list has that header already. */
static bool add_header(struct server *server, struct curl_slist **headers, const char *name,
                       const char *scheme, const char *value) {
    if (!value)
        return true;
    for (const struct curl_slist *at = *headers; at; at = at->next)
        if (strncasecmp(at->data, name, strlen(name)) == 0 && at->data[strlen(name)] == ':')
            return true;
    struct buffer line = {0};
    buffer_printf(&line, "%s:%s%s%s", name, *value ? " " : "", scheme, value);
    struct curl_slist *longer = line.failed ? NULL : server->curl.list_append(*headers, line.data);
    buffer_free(&line);
    if (longer)
        *headers = longer;
    return longer != NULL;
}

static bool list_headers(struct server *server, struct curl_slist **headers) {
    const struct credentials *own = &server->credentials;
    enum protocol protocol = server->settings->protocol;
    bool is_good =
        add_header(server, headers, "Content-Type", "", protocols[protocol].content_type) &&
        add_header(server, headers, "Expect", "", "") &&
        add_header(server, headers, "TE", "", protocol == PROTOCOL_OTLP_GRPC ? "trailers" : NULL) &&
        add_header(server, headers, protocols[protocol].compression_header, "",
                   server->settings->compresses ? "gzip" : NULL) &&
        add_header(server, headers, "Authorization", "Basic ",
                   credentials_get(own, CREDENTIAL_BASIC)) &&
        add_header(server, headers, "Authorization", "Bearer ",
                   credentials_get(own, CREDENTIAL_TOKEN)) &&
        add_header(server, headers, "X-Scope-OrgID", "", tenant_of(server));
    for (const char *name = NULL, *value = NULL; is_good && next_header(server, &name, &value);)
        is_good = add_header(server, headers, name, "", value);
    return is_good;
}

static bool wrap(const struct server_settings *settings, const struct buffer *message,
                 struct buffer *body) {
    bool is_grpc = settings->protocol == PROTOCOL_OTLP_GRPC;
    if (is_grpc)
        buffer_append(body, (char[GRPC_PREFIX_SIZE]){settings->compresses}, GRPC_PREFIX_SIZE);
    struct sink sink = sink_to_buffer(body);
    struct sink *input = settings->compresses ? gzip_writer_open(NULL, &sink) : &sink;
    if (input)
        sink_write(input, message->data, message->size);
    if (settings->compresses)
        gzip_writer_close(input);
    if (sink.failure || body->failed)
        return false;
    uint32_t size = htobe32((uint32_t)body->size - GRPC_PREFIX_SIZE);
    if (is_grpc)
        memcpy(body->data + 1, &size, sizeof size);
    return true;
}

static CURLcode perform(struct server *server, const char *query, const struct buffer *message) {
    struct curl_slist *headers = NULL;
    struct buffer url = {0}, body = {0};
    buffer_printf(&url, "%s%s%s", server->address.data, query ? "?" : "", query ? query : "");
    buffer_free(&server->response);
    server->failure[0] = '\0';
    memset(server->headers, 0, sizeof server->headers);
    bool is_ready = !url.failed && wrap(server->settings, message, &body) &&
                    list_headers(server, &headers) && SET(URL, url.data) &&
                    SET(HTTPHEADER, headers) && SET(POSTFIELDS, body.data) &&
                    SET(POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    CURLcode result = is_ready ? server->curl.perform(server->handle) : CURLE_OUT_OF_MEMORY;
    server->curl.list_free(headers);
    buffer_free(&url);
    buffer_free(&body);
    return result;
}

static enum verdict explain_failure(struct server *server, CURLcode result, struct buffer *text) {
    buffer_append_text(text, *server->failure ? server->failure : server->curl.describe(result));
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
        buffer_append_text(text, "; to trust a private authority, give --cacert");
        return VERDICT_MISTAKE;
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return VERDICT_MISTAKE;
    default:
        return VERDICT_BUSY;
    }
}

static void explain_response(struct server *server, struct answer *answer, struct buffer *text) {
    long status = 0;
    const char *location = NULL;
    const char *body = server->response.data ? server->response.data : "";
    enum protocol protocol = server->settings->protocol;
    server->curl.get(server->handle, CURLINFO_RESPONSE_CODE, &status);
    server->curl.get(server->handle, CURLINFO_REDIRECT_URL, &location);
    answer->retry_after = retry_after(server);
    if (protocol != PROTOCOL_PYROSCOPE && !location) {
        otlp_judge(
            &(struct otlp_response){status, &server->response, protocol == PROTOCOL_OTLP_GRPC,
                                    server->headers[GRPC_STATUS], server->headers[GRPC_MESSAGE],
                                    server->headers[GRPC_DETAILS]},
            answer, text);
        return;
    }
    answer->verdict = verdict_of_response(status, body);
    buffer_printf(text, "HTTP %ld", status);
    if (location)
        buffer_printf(text, ", a redirect to %.*s, which is not followed; give that as --url",
                      (int)strcspn(location, "?#"), location);
    else if (status < 300)
        buffer_append_text(text, " with a web page; is this Pyroscope's own address?");
    else if (*body && *body != '<')
        buffer_printf(text, ": %.*s", (int)strcspn(body, "\r\n"), body);
}

/* A value's last word is the secret, as in `Bearer TOKEN`. A very short one would match anything.
 */
static void mask_headers(const struct server *server, char *text) {
    enum {
        SHORTEST_SECRET = 4
    };
    for (const char *name = NULL, *value = NULL; next_header(server, &name, &value);) {
        const char *secret = strrchr(value, ' ') ? strrchr(value, ' ') + 1 : value;
        size_t size = strlen(secret);
        for (char *at = text; size >= SHORTEST_SECRET && (at = strstr(at, secret)); at += size)
            memset(at, '*', size);
    }
}

void server_post(struct server *server, const char *query, const struct buffer *body,
                 struct answer *answer) {
    struct error error;
    *answer = (struct answer){.verdict = VERDICT_MISTAKE};
    if (!credentials_read(&server->credentials, server->settings->credentials_path, &error)) {
        snprintf(answer->text, sizeof answer->text, "%s", error.text);
        return;
    }
    struct buffer text = {0};
    CURLcode result = perform(server, query, body);
    /* A gRPC server that finds a message too large says so and resets the stream, and libcurl may
     * tell only of the reset. */
    answer->was_cut_short = result == CURLE_HTTP2_STREAM;
    if (result == CURLE_OK)
        explain_response(server, answer, &text);
    else
        answer->verdict = explain_failure(server, result, &text);
    if (!text.failed)
        mask_headers(server, text.data);
    credentials_redact(&server->credentials, text.failed ? "out of memory" : text.data,
                       answer->text, sizeof answer->text);
    buffer_free(&text);
}
