/* The only code that depends on the CPU that it runs on. Signal-safe. */
#pragma once

#include "arch/cpu.h"
#include "support/tier.h"

const struct cpu *host_cpu(void);

void host_registers_from_context(const void *ucontext, struct registers *registers);

/* The caller's pc, sp and fp as they will be on return. They can be walked while the caller runs.
 */
void host_registers_here(struct registers *registers);
