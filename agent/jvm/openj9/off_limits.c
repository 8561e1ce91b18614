#include "agent/jvm/openj9/off_limits.h"

#include "agent/jvm/portable/splice.h"
#include "walker/elf/loader.h"

#include <dlfcn.h>
#include <sys/auxv.h>

bool off_limits_find(void) {
    uintptr_t allocator = (uintptr_t)dlsym(RTLD_DEFAULT, "malloc");
    struct listing listing;
    bool is_whole = loader_list(&listing);
    off_limits.count = 0;
    for (size_t i = 0; i < listing.count && is_whole; i++) {
        const struct loaded_object *object = &listing.items[i].object;
        if (code_owner_of(path_file_name(listing.items[i].path)) == CODE_OF_APPLICATION &&
            !object_holds(object, allocator) && !object_holds(object, getauxval(AT_SYSINFO_EHDR)))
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
