/* Another native half for Sandwich.java, for AArch64. Its frames keep their records (the caller's
 * fp and the return address) at the top, in the middle, at the bottom and nowhere, so no rule that
 * takes a caller's sp from the fp gets past all of them. */
#include <jni.h>
#include <stdint.h>

/* A function that calls `callee` from a frame of 96 bytes, with the record `offset` bytes up. */
#define FORWARDER(name, offset, callee)                                                            \
    __asm__(".pushsection .text\n"                                                                 \
            ".balign 4\n"                                                                          \
            ".global " #name "\n"                                                                  \
            ".type " #name ", %function\n" #name ":\n"                                             \
            ".cfi_startproc\n"                                                                     \
            "sub sp, sp, 96\n"                                                                     \
            ".cfi_def_cfa_offset 96\n"                                                             \
            "stp x29, x30, [sp, " #offset "]\n"                                                    \
            ".cfi_rel_offset x29, " #offset "\n"                                                   \
            ".cfi_rel_offset x30, " #offset " + 8\n"                                               \
            "add x29, sp, " #offset "\n"                                                           \
            "bl " #callee "\n"                                                                     \
            "ldp x29, x30, [sp, " #offset "]\n"                                                    \
            ".cfi_restore x29\n"                                                                   \
            ".cfi_restore x30\n"                                                                   \
            "add sp, sp, 96\n"                                                                     \
            ".cfi_def_cfa_offset 0\n"                                                              \
            "ret\n"                                                                                \
            ".cfi_endproc\n"                                                                       \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection\n")

FORWARDER(Java_Sandwich_outer, 0, record_at_top);
FORWARDER(record_at_top, 80, upcall);

FORWARDER(Java_Sandwich_inner, 80, record_in_middle);
FORWARDER(record_in_middle, 32, record_at_bottom);
FORWARDER(record_at_bottom, 0, leaf);

static volatile int calls_returned;

void upcall(JNIEnv *env, jclass sandwich) {
    jmethodID callback = (*env)->GetStaticMethodID(env, sandwich, "callback", "()V");
    (*env)->CallStaticVoidMethod(env, sandwich, callback);
    calls_returned++;
}

/* Its return address stays in the link register. */
uint64_t leaf(JNIEnv *env, jclass sandwich, uint64_t value) {
    (void)env;
    (void)sandwich;
    for (int i = 0; i < 20000; i++)
        value = (value ^ (value >> 13)) * 6364136223846793005U + i;
    return value;
}
