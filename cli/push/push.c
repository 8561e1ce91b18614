#include "cli/command.h"
#include "cli/jvm/interrupt.h"
#include "cli/push/follower.h"
#include "cli/push/otlp_settings.h"
#include "cli/report.h"
#include "output/otlp/resource.h"
#include "support/clock.h"
#include "support/units.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Pyroscope's defaults, but for the size: it takes 4 MiB in a profile, yet its rate limit answers
 * 429 for ever to more than 2 MiB at once. */
static const struct part_limits default_limits = {.size = 1 << 20, .stacks = 16000, .depth = 1000};

#define DEFAULT_TIMEOUT (30 * SECOND)

enum {
    DEFAULT_RETRIES = 6
};

static bool read_count(const struct arguments *arguments, const char *name, uint64_t minimum,
                       uint64_t *count) {
    const char *text = arguments_value(arguments, name);
    struct error error;
    if (!text || parse_count(text, minimum, UINT32_MAX, count, &error))
        return true;
    usage_error(arguments, "--%s %s: %s", name, text, error.text);
    return false;
}

static bool read_limits(const struct arguments *arguments, struct part_limits *limits) {
    uint64_t size = limits->size, depth = limits->depth;
    const char *text = arguments_value(arguments, "max-size");
    struct error error = {"expected more than 0"};
    if (text && (!parse_size(text, &size, &error) || size == 0)) {
        usage_error(arguments, "--max-size %s: %s", text, error.text);
        return false;
    }
    if (!read_count(arguments, "max-depth", 2, &depth))
        return false;
    limits->size = size;
    limits->depth = (uint32_t)depth;
    return true;
}

static bool read_overrides(const struct arguments *arguments, struct metadata *overrides) {
    const char *service = arguments_value(arguments, "service");
    if (service && (!*service || !metadata_set(overrides, "service", service))) {
        usage_error(arguments, "--service needs a name");
        return false;
    }
    const char *tag;
    for (size_t cursor = 0; (tag = arguments_next(arguments, "tag", &cursor));) {
        size_t key_size = strcspn(tag, ":=");
        char *key = key_size > 0 && tag[key_size] ? strndup(tag, key_size) : NULL;
        bool is_set = key && metadata_set_tag(overrides, key, tag + key_size + 1);
        free(key);
        if (!is_set) {
            usage_error(arguments, "--tag %s: expected KEY:VALUE, and 8 KiB of tags at most", tag);
            return false;
        }
    }
    return true;
}

static bool read_server(const struct arguments *arguments, struct server_settings *server) {
    const char *protocol = arguments_value(arguments, "protocol");
    const char *timeout = arguments_value(arguments, "timeout");
    bool is_otlp = protocol && strcmp(protocol, "otlp") == 0;
    *server = (struct server_settings){
        .url = arguments_value(arguments, "url"),
        .credentials_path = arguments_value(arguments, "credentials"),
        .authorities_path = arguments_value(arguments, "cacert"),
        .timeout = is_otlp ? 0 : DEFAULT_TIMEOUT,
    };
    struct error error = {"expected at least 1ms"};
    if (protocol && !is_otlp && strcmp(protocol, "pyroscope") != 0)
        usage_error(arguments, "--protocol %s: expected pyroscope or otlp", protocol);
    else if (timeout && (!parse_time(timeout, SECOND, &server->timeout, &error) ||
                         server->timeout < MILLISECOND))
        usage_error(arguments, "--timeout %s: %s", timeout, error.text);
    else if (!server->url && !is_otlp)
        usage_error(arguments, "name the server, as in --url https://pyroscope.example.com");
    else if (server->url && !server_check_url(server->url, &error))
        usage_error(arguments, "--url: %s", error.text);
    else if (is_otlp && !otlp_read_settings(server, &error))
        usage_error(arguments, "%s", error.text);
    else
        return true;
    return false;
}

static int push(struct follower_settings *settings, struct server *server) {
    struct buffer state = {0};
    buffer_printf(&state, "%s/.sampler-push-%08" PRIx32, settings->folder, server_identity(server));
    if (!settings->state_path)
        settings->state_path = state.data;
    signal(SIGPIPE, SIG_IGN);
    interrupt_catch();
    int status = state.failed ? report_failure("out of memory") : follower_run(settings, server);
    buffer_free(&state);
    return status;
}

static int push_to(const struct arguments *arguments, struct server_settings *server_settings) {
    struct follower_settings settings = {
        .folder = arguments->operands[0],
        .state_path = arguments_value(arguments, "state"),
        .protocol = server_settings->protocol,
        .limits = default_limits,
        .once = arguments_has(arguments, "once"),
        .retries = DEFAULT_RETRIES,
        .resends_refused = arguments_has(arguments, "resend-refused"),
        .is_verbose = arguments_has(arguments, "verbose"),
    };
    struct error error;
    if (settings.protocol != PROTOCOL_PYROSCOPE) {
        settings.limits.depth = 0;
        if (!otlp_read_environment(&settings.overrides, &error))
            return usage_error(arguments, "%s", error.text);
    }
    if (!read_limits(arguments, &settings.limits) ||
        !read_overrides(arguments, &settings.overrides) ||
        !read_count(arguments, "retries", 0, &settings.retries))
        return STATUS_USAGE;
    const char *authorities = getenv("SSL_CERT_FILE");
    if (!server_settings->authorities_path && authorities && *authorities)
        server_settings->authorities_path = authorities;
    struct server *server = server_create(server_settings, &error);
    if (!server)
        return report_failure("%s", error.text);
    int status = push(&settings, server);
    server_destroy(server);
    return status;
}

static int run_push(const struct arguments *arguments) {
    if (arguments->operand_count != 1)
        return usage_error(arguments, "name one folder of windows");
    struct server_settings server;
    int status = read_server(arguments, &server) ? push_to(arguments, &server) : STATUS_USAGE;
    buffer_free(&server.headers);
    buffer_free(&server.own_url);
    return status;
}

const struct command push_command = {
    .name = "push",
    .synopsis = "DIR --url URL [--protocol otlp] [--service NAME] [--once]",
    .summary = "Ship windows to Grafana Pyroscope or OpenTelemetry",
    .details = "Follows a folder that agents write with dir=, and sends each window once. What\n"
               "cannot be sent waits in the folder, also across a restart.\n\n"
               "Credentials come from SAMPLER_PUSH_USER and SAMPLER_PUSH_PASSWORD, or from\n"
               "SAMPLER_PUSH_TOKEN, and the tenant from SAMPLER_PUSH_TENANT.\n\n"
               "With --protocol otlp it also reads OTEL_EXPORTER_OTLP_ENDPOINT and its like,\n"
               "OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES. Options win over those.\n",
    .examples = "  sampler push /var/log/profiles --url http://pyroscope:4040\n"
                "  sampler push /var/log/profiles --protocol otlp --url http://collector:4318\n"
                "  sampler push /profiles --url https://example.com --credentials login --once\n",
    .options =
        (const struct command_option[]){
            {"url", 0, "URL", "The server's address"},
            {"protocol", 0, "NAME", "pyroscope, the default, or otlp"},
            {"service", 0, "NAME", "The service's name, in place of the agent's service="},
            {"tag", 0, "KEY:VALUE", "A further label; may be repeated"},
            {"once", 0, NULL, "Send what is there and exit, with 0 only if all of it was taken"},
            {"credentials", 0, "FILE", "Lines of user=, password=, token= and tenant="},
            {"cacert", 0, "FILE", "Certificate authorities to trust, as PEM"},
            {"state", 0, "FILE", "Where to note what has been sent. By default, a file in DIR"},
            {"timeout", 0, "TIME", "For each request; 30s by default, and 10s for OTLP"},
            {"retries", 0, "N", "With --once, give up after N retries in a row; 6 by default"},
            {"resend-refused", 0, NULL, "Offer the windows that were refused once more"},
            {"max-size", 0, "SIZE", "Split windows at this unpacked size; 1 MiB by default"},
            {"max-depth", 0, "N", "Shorten deeper stacks; for Pyroscope, 1000 by default"},
            {"verbose", 'v', NULL, "Report each window and each retry"},
            {0}},
    .run = run_push,
};
