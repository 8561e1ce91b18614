/* Writes a query's parts as logs, one at a time, for the formats that keep every event and time. */
#pragma once

#include "cli/profiles/query/query.h"

/* Runs the query as a copy into `query.output`, in the format of its suffix. Reports a failure. */
enum query_result copy_to_file(struct query query);
