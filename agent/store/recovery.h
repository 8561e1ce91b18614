/* Turns the journals of dead agents into windows, each exactly once, and removes the partial files
 * that they left. May wait for the disk. Not signal-safe. */
#pragma once

#include "agent/store/chore.h"
#include "support/error.h"

struct recovery_result {
    size_t recovered;
    size_t problems; /* Journals that were damaged, or that stay for a later attempt. */
    struct error last_problem;
};

void recover_folder(int folder, const struct chore *chore, struct recovery_result *result);
