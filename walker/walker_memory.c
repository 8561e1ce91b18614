/* A walker's memory comes and goes outside the signal handler. */
#include "walker/hotspot/layout.h"
#include "walker/walk.h"

#include <sys/auxv.h>
#include <sys/mman.h>

struct walker *walker_new(const struct cpu *cpu, struct modules *modules,
                          const struct hotspot *hotspot) {
    struct walker *walker = mmap(NULL, sizeof *walker, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (walker == MAP_FAILED)
        return NULL;
    walker->cpu = cpu;
    walker->modules = modules;
    walker->vm = hotspot;
    if (modules && hotspot)
        walker->jvm = modules_pin(modules, hotspot->jvm_address);
    walker->process_entry = getauxval(AT_ENTRY);
    sites_init(&walker->sites);
    return walker;
}

void walker_free(struct walker *walker) {
    if (walker)
        munmap(walker, sizeof *walker);
}

size_t walker_memory(const struct walker *walker) {
    size_t tables = sites_memory(&walker->sites);
    return tables == 0 ? 0 : tables + sizeof walker->follower + SLICES_CAPACITY;
}
