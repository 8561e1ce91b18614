/* Which tier the host's CPU is in. x86-64 and AArch64 have a decoder, guarded loads and our own
 * HotSpot walker. The others are in the general tier, where one file says all that is needed:
 *
 *   HOST_CPU          the members of its `struct cpu`
 *   HOST_CONTEXT      what a handler is given, if that is not a ucontext_t
 *   host_pc()         and host_read_registers(), by DWARF number, which returns how many it read
 *   host_is_syscall() whether an instruction of HOST_SYSCALL_SIZE bytes is a system call
 *   host_syscall_number(), host_syscall_result()   just before one, and just after it
 */
#pragma once

#if defined(__x86_64__) || defined(__aarch64__)
#elif defined(__i386__)
#define GENERAL_TIER_FILE "arch/i386/host.h"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define GENERAL_TIER_FILE "arch/ppc64le/host.h"
#elif defined(__arm__) && defined(__ARMEL__)
#define GENERAL_TIER_FILE "arch/armhf/host.h"
#elif defined(__s390x__)
#define GENERAL_TIER_FILE "arch/s390x/host.h"
#elif defined(__riscv) && __riscv_xlen == 64
#define GENERAL_TIER_FILE "arch/riscv64/host.h"
#elif defined(__sparc__) && defined(__arch64__)
#define GENERAL_TIER_FILE "arch/sparc64/host.h"
#else
#error "This CPU is not supported: docs/platforms.md says what it needs."
#endif

#ifdef GENERAL_TIER_FILE
#define IN_GENERAL_TIER 1
#else
#define IN_GENERAL_TIER 0
#endif
