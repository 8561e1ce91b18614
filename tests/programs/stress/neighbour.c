/* The C side of Neighbour.java. */
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_Neighbour_##name(                                                  \
        JNIEnv *jni __attribute__((unused)), jclass class __attribute__((unused)), ##__VA_ARGS__)

enum {
    FIRST_DESCRIPTOR = 3,
    DESCRIPTOR_LIMIT = 64
};

static int is_taken[DESCRIPTOR_LIMIT];

NATIVE(void, exit, jint status) {
    exit(status);
}

NATIVE(void, crash) {
    static int *volatile nowhere;
    *nowhere = 1;
}

NATIVE(void, exec) {
    execl("/bin/sh", "sh", "-c", "i=0; while [ $((i += 1)) -lt 30000 ]; do :; done; echo replaced",
          NULL);
    abort();
}

/* Each pipe is open both ways, so that a stray write shows as well as a stray read. */
static void replace_with_pipe(int descriptor) {
    char name[] = "pipe";
    if (mkfifo(name, 0600) != 0)
        abort();
    int pipe = open(name, O_RDWR | O_NONBLOCK);
    if (pipe < 0 || unlink(name) != 0 || write(pipe, "mine", 4) != 4 || dup2(pipe, descriptor) < 0)
        abort();
    if (pipe != descriptor)
        close(pipe);
}

/* The JVM needs its class files, and the free numbers are left for it too. */
NATIVE(void, takeDescriptors) {
    for (int descriptor = FIRST_DESCRIPTOR; descriptor < DESCRIPTOR_LIMIT; descriptor++) {
        struct stat status;
        is_taken[descriptor] = fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode);
        if (is_taken[descriptor])
            replace_with_pipe(descriptor);
    }
}

NATIVE(jint, countDisturbedPipes) {
    int disturbed = 0;
    for (int descriptor = FIRST_DESCRIPTOR; descriptor < DESCRIPTOR_LIMIT; descriptor++) {
        char content[8];
        disturbed += is_taken[descriptor] && read(descriptor, content, sizeof content) != 4;
    }
    return disturbed;
}

/* As careless code does, it starts the whole wait again. */
NATIVE(jint, pollFor, jint millis) {
    int interruptions = 0;
    while (poll(NULL, 0, millis) < 0 && errno == EINTR)
        interruptions++;
    return interruptions;
}
