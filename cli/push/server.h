/* Pyroscope's /ingest, over HTTP or verified TLS. A redirect is never followed. */
#pragma once

#include "cli/push/answer.h"
#include "support/buffer.h"
#include "support/error.h"

struct server_settings {
    const char *url;
    const char *credentials_path; /* may be NULL; read for each request, so it can be rotated */
    const char *authorities_path; /* NULL for the system's certificates */
    int64_t timeout;
};

struct server;

/* The error does not quote the URL, which may hold a password. */
bool server_check_url(const char *url, struct error *error);

/* Makes no connection yet. `settings` must outlive the server. */
struct server *server_create(const struct server_settings *settings, struct error *error);
void server_destroy(struct server *server);

/* Differs between URLs and between tenants. Names a stored file, so it must never change. */
uint32_t server_identity(const struct server *server);

void server_post(struct server *server, const char *query, const struct buffer *body,
                 struct answer *answer);
