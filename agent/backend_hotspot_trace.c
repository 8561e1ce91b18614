#include "agent/backend_hotspot.h"

void backend_hotspot_trace(void *walker, const struct trace_request *request, struct trace *trace) {
    walker_walk(walker, &request->walk, trace);
}

void backend_hotspot_trace_delivered(void *walker) {
    walker_trace_delivered(walker);
}
