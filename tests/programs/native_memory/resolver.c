/* Built twice. With RESOLVER it has a function that dlsym() picks while the loader relocates the
 * other build, whose calls are not bound yet. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef RESOLVER

static int usual_answer(void) {
    return 7;
}

static int (*pick_answer(void))(void) {
    void *better = dlsym(RTLD_DEFAULT, "better_answer");
    return better ? (int (*)(void))better : usual_answer;
}

int answer(void) __attribute__((ifunc("pick_answer")));

#else

int answer(void);
static int (*volatile kept_answer)(void) = answer;
static void *volatile block;

__attribute__((constructor)) static void use(void) {
    block = malloc(10);
    free(block);
    printf("answer %d\n", kept_answer());
    fflush(stdout);
}

#endif
