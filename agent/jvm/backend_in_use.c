/* Apart from backend.c, because a handler may reach nothing there. */
#include "agent/jvm/backend.h"

HOT_DATA const struct backend *_Atomic backend_in_use;
