/* libunwind blocks all signals around each of its allocations, in case a handler calls it too.
 * Those system calls are more than half of what compiling rows costs, so they are left out on a
 * thread where no such handler can run. Not for signal handlers. */
#pragma once

/* `library` is a handle from dlopen(). Its other users notice no difference. */
void quiet_masks_install(void *library);

/* For good, once one of our handlers passes signals on to a foreign one. */
void quiet_masks_forbid(void);

/* For one thread at a time, around its use of the library. */
void quiet_masks_begin(void);
void quiet_masks_end(void);
