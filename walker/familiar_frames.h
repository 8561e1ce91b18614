/* Most frames have a site already, and an ordinary shape. These loops pass a run of them with the
 * walk's state in registers. Each moves on as far as it can, which may be nowhere, and leaves the
 * rest to the ordinary steps. Signal-safe. */
#pragma once

#include "walker/core/walk.h"

void pass_familiar_java_frames(struct walk *walk);
void pass_familiar_native_frames(struct walk *walk);
