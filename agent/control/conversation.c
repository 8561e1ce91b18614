#include "agent/control/conversation.h"

#include "agent/options/options.h"
#include "agent/session/sessions.h"
#include "agent/sources/sources.h"
#include "support/channel.h"
#include "support/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No pattern: %{NAME} would let a caller read the JVM's environment, from `status` or an error. */
static bool is_workspace(const char *path) {
    const char *slash = strrchr(path, '/');
    return path[0] == '/' && strlen(path) < PATH_MAX && !strchr(path, '%') &&
           strncmp(slash + 1, WORKSPACE_PREFIX, strlen(WORKSPACE_PREFIX)) == 0;
}

static void record(struct conversation *conversation, const char *text, struct buffer *reply) {
    struct options options;
    struct error error;
    if (!options_parse(text, source_event_type, &options, &error)) {
        buffer_printf(reply, REPLY_USAGE "%s", error.text);
        return;
    }
    if (conversation->folder[0] || options.action != ACTION_START || options.file || !options.dir ||
        !is_workspace(options.dir)) {
        options_free(&options);
        buffer_append_text(reply, REPLY_USAGE "these options do not describe a recording");
        return;
    }
    memcpy(conversation->folder, options.dir, strlen(options.dir) + 1);
    conversation->session = session_start(&options, &error);
    if (conversation->session)
        buffer_printf(reply, REPLY_OK "%u", conversation->session);
    else
        buffer_printf(reply, REPLY_FAILED "%s", error.text);
}

static void stop(const char *text, struct buffer *reply) {
    uint64_t number;
    struct error error;
    if (parse_count(text, 1, UINT32_MAX, &number, &error) && session_stop(number, &error))
        buffer_append_text(reply, REPLY_OK);
    else
        buffer_printf(reply, REPLY_FAILED "%s", error.text);
}

static void status(struct buffer *reply) {
    buffer_append_text(reply, REPLY_OK);
    if (!status_append(reply)) {
        buffer_truncate(reply, 0);
        buffer_append_text(reply, REPLY_FAILED NO_STATUS);
    }
}

void conversation_answer(struct conversation *conversation, char *request, struct buffer *reply) {
    char *argument = request;
    const char *verb = strsep(&argument, " ");
    if (strcmp(verb, "status") == 0)
        status(reply);
    else if (strcmp(verb, "record") == 0 && argument)
        record(conversation, argument, reply);
    else if (strcmp(verb, "stop") == 0 && argument)
        stop(argument, reply);
    else
        buffer_append_text(reply, REPLY_FAILED "the agent in this JVM, version " SAMPLER_VERSION
                                               ", does not know that request");
}

void conversation_end(struct conversation *conversation) {
    struct error ignored;
    if (conversation->session)
        session_stop(conversation->session, &ignored);
    if (!conversation->folder[0])
        return;
    int folder = open(conversation->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    workspace_empty(folder);
    close(folder);
    rmdir(conversation->folder);
}
