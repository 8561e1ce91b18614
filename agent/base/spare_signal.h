/* The signal of a hardware trap that Linux never raises for an ordinary program. */
#pragma once

#include <signal.h>

#ifdef SIGSTKFLT
#define SPARE_SIGNAL SIGSTKFLT
#define SPARE_SIGNAL_NAME "STKFLT"
#else
#define SPARE_SIGNAL SIGEMT
#define SPARE_SIGNAL_NAME "EMT"
#endif
