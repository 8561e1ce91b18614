/* The back end that walks HotSpot's frames itself. */
#pragma once

#include "agent/backend.h"
#include "walker/hotspot/hotspot.h"

/* `hotspot` is calibrated. */
const struct backend *backend_hotspot(struct hotspot *hotspot);

/* The back end's signal-safe members. */
void backend_hotspot_trace(void *walker, const struct trace_request *request, struct trace *trace);
void backend_hotspot_trace_delivered(void *walker);
