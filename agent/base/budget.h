/* `memlimit` is one budget for the whole agent: the largest that a running session asks for. The
 * open windows get all that the other parts leave. For any thread. */
#pragma once

#include "support/common.h"

void budget_set_limit(size_t bytes);
size_t budget_limit(void);
/* What the open windows may take between them, while all else takes `others`. */
size_t budget_for_windows(size_t others);
