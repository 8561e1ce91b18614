/* Sees each library that Java loads before Java can delete its file. Not for signal handlers. */
#pragma once

#include "walker/modules/modules.h"

/* From now on System.load() ends in modules_library_loaded(), so `modules` must never be freed.
 * False if libjava is not loaded yet (it is by the VMStart event), or loads libraries in some other
 * way. Once it has succeeded, further calls do nothing. For one thread at a time. */
bool library_hook_install(struct modules *modules);
