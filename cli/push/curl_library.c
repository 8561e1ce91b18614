#include "cli/push/curl_library.h"

#include <dlfcn.h>

#define FIND(member, name) (curl->member = dlsym(library, #name))

bool libcurl_load(struct libcurl *curl, struct error *error) {
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library) {
        fail(error, "push needs libcurl (Debian: libcurl4): %s", dlerror());
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    }
    if (!library)
        return false;
    if (!FIND(global_init, curl_global_init) || !FIND(create, curl_easy_init) ||
        !FIND(destroy, curl_easy_cleanup) || !FIND(set, curl_easy_setopt) ||
        !FIND(get, curl_easy_getinfo) || !FIND(perform, curl_easy_perform) ||
        !FIND(describe, curl_easy_strerror) || !FIND(list_append, curl_slist_append) ||
        !FIND(list_free, curl_slist_free_all) || !FIND(parse_date, curl_getdate))
        return fail(error, "cannot use libcurl: %s", dlerror());
    CURLcode result = curl->global_init(CURL_GLOBAL_DEFAULT);
    return result == CURLE_OK || fail(error, "cannot start libcurl: %s", curl->describe(result));
}
