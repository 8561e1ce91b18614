#include "agent/jvm/jvm_library.h"

#include "agent/jvm/jvm.h"
#include "support/peek.h"

#include <dlfcn.h>

uintptr_t jvm_library_address(void) {
    return (uintptr_t)(*jvm_jvmti())->GetPhase;
}

void *jvm_library(void) {
    static void *handle;
    Dl_info library;
    if (!handle && dladdr((void *)jvm_library_address(), &library))
        handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

const struct vm_structs *jvm_library_structs(void) {
    static const struct vm_structs *structs;
    if (!structs && jvm_library())
        structs = vm_structs_open(jvm_library());
    return structs;
}

uintptr_t jvm_library_heap(void) {
    const struct vm_structs *structs = jvm_library_structs();
    uintptr_t pointer = structs ? vm_address(structs, "Universe", "_collectedHeap") : 0;
    return pointer ? peek_word(pointer) : 0;
}
