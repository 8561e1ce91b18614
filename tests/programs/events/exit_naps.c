/* Preloaded, it prints how often the thread that ends the process has gone to sleep. */
#include <stdio.h>
#include <sys/resource.h>

__attribute__((destructor)) static void print_naps(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) == 0)
        printf("naps=%ld\n", usage.ru_nvcsw);
}
