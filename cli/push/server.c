#include "cli/push/server.h"

#include "cli/push/credentials.h"
#include "cli/push/curl_library.h"
#include "cli/push/stopping.h"
#include "cli/report.h"
#include "support/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <zlib.h>

#define INGEST_PATH "/ingest"

enum {
    RESPONSE_LIMIT = 256 * 1024,
    LONGEST_RETRY_AFTER = 300, /* seconds */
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
    int64_t retry_after;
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
    static const char name[] = "Retry-After:";
    struct server *server = context;
    size_t size = item_size * count;
    char line[128];
    snprintf(line, sizeof line, "%.*s", (int)smaller(size, sizeof line), bytes);
    if (strncasecmp(line, name, strlen(name)) != 0)
        return size;
    char *end;
    const char *value = line + strlen(name);
    int64_t seconds = strtoll(value, &end, 10);
    if (end == value)
        seconds = server->curl.parse_date(value, NULL) - time(NULL);
    if (seconds > 0)
        server->retry_after = (int64_t)smaller((size_t)seconds, LONGEST_RETRY_AFTER) * SECOND;
    return size;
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
    if (authorities && access(authorities, R_OK) != 0)
        return fail(error, "cannot read %s: %s", authorities, strerror(errno));
    server->handle = server->curl.create();
    bool is_set = server->handle && SET(FOLLOWLOCATION, 0L) && SET(SSL_VERIFYPEER, 1L) &&
                  SET(SSL_VERIFYHOST, 2L) && (!authorities || SET(CAINFO, authorities)) &&
                  SET(USERAGENT, "sampler/" SAMPLER_VERSION) &&
                  SET(TIMEOUT_MS, (long)(settings->timeout / MILLISECOND)) &&
                  SET(ERRORBUFFER, server->failure) && SET(WRITEFUNCTION, take_body) &&
                  SET(WRITEDATA, server) && SET(HEADERFUNCTION, take_header) &&
                  SET(HEADERDATA, server) && SET(XFERINFOFUNCTION, abort_if_overdue) &&
                  SET(NOPROGRESS, 0L);
    return is_set || fail(error, "cannot set up libcurl");
}

static bool locate(struct server *server, struct error *error) {
    const char *url = server->settings->url;
    size_t size = strlen(url), path_size = strlen(INGEST_PATH);
    while (url[size - 1] == '/')
        size--;
    if (url + size > host_of(url) + path_size &&
        memcmp(url + size - path_size, INGEST_PATH, path_size) == 0)
        size -= path_size;
    buffer_printf(&server->address, "%.*s" INGEST_PATH, (int)size, url);

    const char *tenant = credentials_get(&server->credentials, CREDENTIAL_TENANT);
    uLong identity = crc32(0, (const Bytef *)url, (uInt)size);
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
    if (!is_private(settings->url) && (credentials_get(&server->credentials, CREDENTIAL_BASIC) ||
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

/* Adds nothing if `value` is NULL. */
static bool add_header(struct server *server, struct curl_slist **headers, const char *start,
                       const char *value) {
    if (!value)
        return true;
    struct buffer line = {0};
    buffer_printf(&line, "%s%s", start, value);
    struct curl_slist *longer = line.failed ? NULL : server->curl.list_append(*headers, line.data);
    buffer_free(&line);
    if (longer)
        *headers = longer;
    return longer != NULL;
}

static bool list_headers(struct server *server, struct curl_slist **headers) {
    const struct credentials *own = &server->credentials;
    return add_header(server, headers, "Content-Type: ", "application/octet-stream") &&
           add_header(server, headers, "Expect:", "") &&
           add_header(server, headers, "Authorization: Basic ",
                      credentials_get(own, CREDENTIAL_BASIC)) &&
           add_header(server, headers, "Authorization: Bearer ",
                      credentials_get(own, CREDENTIAL_TOKEN)) &&
           add_header(server, headers, "X-Scope-OrgID: ", credentials_get(own, CREDENTIAL_TENANT));
}

static CURLcode perform(struct server *server, const char *query, const struct buffer *body) {
    struct curl_slist *headers = NULL;
    struct buffer url = {0};
    buffer_printf(&url, "%s?%s", server->address.data, query);
    buffer_free(&server->response);
    server->failure[0] = '\0';
    server->retry_after = 0;
    bool is_ready = !url.failed && list_headers(server, &headers) && SET(URL, url.data) &&
                    SET(HTTPHEADER, headers) && SET(POSTFIELDS, body->data) &&
                    SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    CURLcode result = is_ready ? server->curl.perform(server->handle) : CURLE_OUT_OF_MEMORY;
    server->curl.list_free(headers);
    buffer_free(&url);
    return result;
}

static enum verdict explain_failure(struct server *server, CURLcode result, struct buffer *text) {
    buffer_append_text(text, *server->failure ? server->failure : server->curl.describe(result));
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
        buffer_append_text(text, "; to trust a private authority, give --cacert");
        return VERDICT_MISTAKE;
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return VERDICT_MISTAKE;
    default:
        return VERDICT_BUSY;
    }
}

static enum verdict explain_response(struct server *server, struct buffer *text) {
    long status = 0;
    const char *location = NULL;
    const char *body = server->response.data ? server->response.data : "";
    server->curl.get(server->handle, CURLINFO_RESPONSE_CODE, &status);
    server->curl.get(server->handle, CURLINFO_REDIRECT_URL, &location);
    enum verdict verdict = verdict_of_response(status, body);
    buffer_printf(text, "HTTP %ld", status);
    if (location)
        buffer_printf(text, ", a redirect to %.*s, which is not followed; give that as --url",
                      (int)strcspn(location, "?#"), location);
    else if (status < 300)
        buffer_append_text(text, " with a web page; is this Pyroscope's own address?");
    else if (*body && *body != '<')
        buffer_printf(text, ": %.*s", (int)strcspn(body, "\r\n"), body);
    return verdict;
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
    answer->verdict = result == CURLE_OK ? explain_response(server, &text)
                                         : explain_failure(server, result, &text);
    answer->retry_after = server->retry_after;
    credentials_redact(&server->credentials, text.failed ? "out of memory" : text.data,
                       answer->text, sizeof answer->text);
    buffer_free(&text);
}
