/* Steps through native frames, and keeps for later those that cannot be walked yet. Each step adds
 * the frame to the trace and moves the walk to its caller, or says why it ends. Signal-safe. */
#pragma once

#include "walker/core/walk.h"

enum walk_end native_site_define(struct walk *walk, uint64_t key, struct site **site);
enum walk_end step_jvm_leaf(struct walk *walk, const struct native_site *leaf);
enum walk_end step_native(struct walk *walk, struct site *site);
enum walk_end step_native_without_rule(struct walk *walk, struct site *site);
enum walk_end step_native_pending(struct walk *walk, struct site *site);
enum walk_end step_unknown_code(struct walk *walk);
