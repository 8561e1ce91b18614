/* Who may use the agent's abstract socket. Every process in the network namespace can call it, and
 * a user id means little there: the other containers of a pod often have the same one. So a caller
 * must also be able to look into this process. Private to this folder, and not signal-safe. */
#pragma once

#include "support/error.h"

/* Native code may close a descriptor that is not its own, and get the number again for a file. */
struct own_descriptor {
    int number;
    uint64_t device;
    uint64_t inode;
};

struct own_descriptor own_descriptor(int number);
bool own_descriptor_is_intact(const struct own_descriptor *descriptor);
void own_descriptor_close(const struct own_descriptor *descriptor);

bool caller_is_owner_or_root(int socket);

/* Whether the kernel vouches that the caller has this process's pid namespace and mounts, and so
 * the same /proc. Such a caller is asked for no key, which older commands could not give. */
bool caller_is_neighbour(int socket);

/* Answers the caller's first request with a demand for a secret that shows only under
 * /proc/PID/fd, and takes its second as that secret. Waits for a bounded time. */
bool caller_gives_key(const struct own_descriptor *socket);
