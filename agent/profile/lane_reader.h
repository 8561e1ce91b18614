/* Sets the lanes up, and turns their bytes back into samples. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"
#include "support/error.h"

typedef void observer(const struct observation *observation);

/* Once there is a back end. The lanes follow if that is replaced. */
bool lane_reader_open(size_t cores, struct error *error);
/* Returns how many samples there were. */
size_t lane_reader_read_all(observer *observe);
/* The libraries that it knows. NULL until it is open. */
struct modules *lane_reader_modules(void);

/* An estimate of the CPU time that the application's threads have spent on samples. */
int64_t lane_reader_capture_time(void);
size_t lane_reader_memory(void);
/* What the lanes and the modules are likely to add to that without asking. */
size_t lane_reader_promised_memory(void);
/* Fits the rings, the walkers and the modules to the budget as it stands. */
void lane_reader_limit_memory(void);
