/* Puts our SIGSEGV and SIGBUS handler ahead of the JVM's, which makes doubtful reads cheap. Without
 * it they go through the kernel. Not signal-safe. */
#pragma once

/* Once, after the JVM has installed its own handlers. */
void fault_guard_install(void);

/* Stops relying on the guard while a later handler is ahead of it. Call now and then. */
void fault_guard_check(void);
