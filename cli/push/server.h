/* Pyroscope's /ingest or an OTLP endpoint, over HTTP or verified TLS. A redirect is never followed.
 */
#pragma once

#include "cli/push/answer.h"
#include "support/buffer.h"
#include "support/error.h"

enum protocol {
    PROTOCOL_PYROSCOPE,
    PROTOCOL_OTLP_HTTP,
    PROTOCOL_OTLP_GRPC,
};

struct server_settings {
    enum protocol protocol;
    const char *url;
    bool is_whole_url;            /* the protocol's path is not to be added */
    const char *credentials_path; /* may be NULL; read for each request, so it can be rotated */
    const char *authorities_path; /* NULL for the system's certificates */
    const char *certificate_path, *key_path; /* our own; may be NULL */
    int64_t timeout;                         /* 0 for none */
    bool compresses;
    struct buffer headers; /* name, NUL, value, NUL, and so on; the values may be secrets */
    struct buffer own_url; /* holds `url` if that had to be made */
};

struct server;

/* The error does not quote the URL, which may hold a password. */
bool server_check_url(const char *url, struct error *error);

/* Makes no connection yet. `settings` must outlive the server. */
struct server *server_create(const struct server_settings *settings, struct error *error);
void server_destroy(struct server *server);

/* Differs between URLs, protocols and tenants. Names a stored file, so it must never change. */
uint32_t server_identity(const struct server *server);

/* `query` may be NULL. */
void server_post(struct server *server, const char *query, const struct buffer *body,
                 struct answer *answer);
