/* The back end that walks HotSpot's frames itself. */
#pragma once

#include "agent/jvm/backend.h"
#include "agent/jvm/hotspot/hotspot.h"
#include "walker/hotspot/java_thread.h"

/* `hotspot` is calibrated. */
const struct backend *backend_hotspot(struct hotspot *hotspot);

extern struct hotspot *backend_hotspot_vm;

/* One more than the pthread key under which HotSpot keeps the calling thread's JavaThread; 0 while
 * ThreadEnd says when that is freed. */
extern atomic_uint backend_hotspot_thread_key;

/* The back end's signal-safe members. */
void backend_hotspot_trace(void *walker, const struct trace_request *request, struct trace *trace);
void backend_hotspot_trace_delivered(void *walker);
bool backend_hotspot_awaits_monitor(const struct thread *thread);
uint64_t backend_hotspot_java_thread_id(const struct thread *thread);
bool backend_hotspot_thread_name(const struct thread *thread, char *name, size_t capacity);
