/* The event `live` follows sampled objects until the collector frees them. An object counts as live
 * once it has outlasted a collection: until then, garbage looks no different. Not signal-safe. */
#pragma once

#include "agent/capture/sample.h"

#include <jni.h>

/* Makes the object the sample's subject, if it is to be followed. */
void live_track(jobject object, struct sample *sample);
/* The object is still counted, under a marker, though its sample was dropped. */
void live_lose_stack(struct subject subject);
