/* libcurl, loaded only to push, so that the other commands run in an image without it. */
#pragma once

#include "support/error.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

struct libcurl {
    __typeof__(curl_global_init) *global_init;
    __typeof__(curl_easy_init) *create;
    __typeof__(curl_easy_cleanup) *destroy;
    __typeof__(curl_easy_setopt) *set;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_strerror) *describe;
    __typeof__(curl_slist_append) *list_append;
    __typeof__(curl_slist_free_all) *list_free;
    __typeof__(curl_getdate) *parse_date;
};

bool libcurl_load(struct libcurl *curl, struct error *error);
