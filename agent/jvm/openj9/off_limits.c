#include "agent/jvm/openj9/off_limits.h"

#include "agent/jvm/portable/splice.h"
#include "walker/elf/loader.h"

#include <dlfcn.h>
#include <sys/auxv.h>

/* The agent is called by the JVM too, as its hooks stand in for the allocator. */
static bool may_run_in_monitor(const struct listed_object *item) {
    return code_owner_of(path_file_name(item->path)) != CODE_OF_APPLICATION ||
           object_holds(&item->object, (uintptr_t)dlsym(RTLD_DEFAULT, "malloc")) ||
           object_holds(&item->object, getauxval(AT_SYSINFO_EHDR)) ||
           object_holds(&item->object, (uintptr_t)&off_limits);
}

bool off_limits_find(void) {
    struct listing listing;
    bool is_whole = loader_list(&listing);
    off_limits.count = 0;
    for (size_t i = 0; i < listing.count && is_whole; i++) {
        const struct loaded_object *object = &listing.items[i].object;
        if (!may_run_in_monitor(&listing.items[i]))
            continue;
        is_whole = off_limits.count < COUNT_OF(off_limits.ranges);
        if (is_whole) {
            off_limits.ranges[off_limits.count].low = object->bias + object->layout.whole.start;
            off_limits.ranges[off_limits.count++].size = object->layout.whole.size;
        }
    }
    listing_free(&listing);
    return is_whole;
}
