/* What `wall` knows that other events need too. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"
#include "output/samples/sample_log.h"

/* For a sample whose handler found the thread in a system call: what kind of wait that is. */
enum thread_state wall_state_of_wait(const struct observation *observation);
