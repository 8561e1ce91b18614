#include "agent/control/forks.h"

#include "agent/base/notices.h"
#include "support/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void forks_hand_down_agent(void) {
    const char *options = getenv(FORK_OPTIONS_VARIABLE);
    if (options &&
        (setenv("JAVA_TOOL_OPTIONS", options, 1) != 0 || unsetenv(FORK_OPTIONS_VARIABLE) != 0))
        notice_raise("forks", LOG_LEVEL_WARN,
                     "the JVMs that this one starts may not be profiled: %s", strerror(errno));
}

bool forks_is_repeated_load(const char *options) {
    static struct buffer earlier; /* each ends in a NUL */
    options = options ? options : "";
    for (size_t at = 0; at < earlier.size; at += strlen(earlier.data + at) + 1)
        if (strcmp(earlier.data + at, options) == 0)
            return true;
    buffer_append(&earlier, options, strlen(options) + 1);
    return false;
}
