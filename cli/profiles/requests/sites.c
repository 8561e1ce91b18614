#include "cli/profiles/requests/sites.h"

#include "cli/profiles/groups.h"
#include "output/frame_name.h"
#include "support/glob.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

enum owner {
    OWNER_UNKNOWN, /* not yet worked out */
    OWNER_NONE,    /* not Java, or generated glue */
    OWNER_JDK,
    OWNER_LIBRARY,
    OWNER_APPLICATION,
};

struct method {
    uint8_t owner;
    uint8_t wait; /* the activity of a thread that waits under it; ACTIVITY_RUNNING if unknown */
};

/* What a node's path says. Each is a node: the innermost of its kind, or what that called. */
struct place {
    uint32_t application, application_call;
    uint32_t library, library_call; /* the application counts as a library too */
    uint32_t java;
    uint32_t pool;
    uint8_t wait;
};

struct sites {
    const struct profile *stacks;
    struct place *places;
};

static bool starts_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool is_glue(const char *name) {
    static const char *const prefixes[] = {"java/lang/invoke/", "java/lang/reflect/Method.",
                                           "jdk/internal/reflect/", "sun/reflect/", NULL};
    return strstr(name, "$$") || strstr(name, "$Proxy") || starts_with_any(name, prefixes);
}

static bool is_library(const char *name) {
    // clang-format off
    static const char *const prefixes[] = {
        "akka/", "brave/", "ch/qos/", "clojure/", "com/amazonaws/", "com/azure/", "com/datastax/",
        "com/fasterxml/", "com/github/benmanes/", "com/google/", "com/mchange/",
        "com/microsoft/sqlserver/", "com/mongodb/", "com/mysql/", "com/oracle/", "com/rabbitmq/",
        "com/zaxxer/", "datadog/", "feign/", "groovy/", "io/agroal/", "io/github/resilience4j/",
        "io/grpc/", "io/helidon/", "io/ktor/", "io/lettuce/", "io/micrometer/", "io/micronaut/",
        "io/netty/", "io/opentelemetry/", "io/quarkus/", "io/r2dbc/", "io/reactivex/",
        "io/smallrye/", "io/undertow/", "io/vertx/", "jakarta/", "kotlin/", "kotlinx/",
        "net/bytebuddy/", "okhttp3/", "okio/", "oracle/", "org/apache/", "org/aspectj/",
        "org/bouncycastle/", "org/codehaus/", "org/eclipse/", "org/glassfish/", "org/h2/",
        "org/hibernate/", "org/jboss/", "org/jooq/", "org/mariadb/", "org/mybatis/",
        "org/postgresql/", "org/redisson/", "org/slf4j/", "org/springframework/", "org/sqlite/",
        "org/thymeleaf/", "org/xnio/", "reactor/", "redis/clients/", "retrofit2/", "sampler/",
        "scala/", "software/amazon/", "tools/jackson/", NULL};
    // clang-format on
    return starts_with_any(name, prefixes);
}

static enum owner owner_of(const char *name, const struct arguments *arguments) {
    if (is_glue(name))
        return OWNER_NONE;
    struct grouping grouping = {.arguments = arguments};
    if (is_application_frame(&grouping, KIND_JAVA, name) &&
        (arguments_has(arguments, "app") || !is_library(name)))
        return OWNER_APPLICATION;
    return is_jdk_method(name) ? OWNER_JDK : OWNER_LIBRARY;
}

/* HikariPool.getConnection, GenericObjectPool.borrowObject, StrictConnPool$1.get and the like. */
static bool takes_from_pool(const char *name) {
    static const char *const verbs[] = {"get",  "borrow",   "acquire", "lease",
                                        "take", "checkout", "await",   NULL};
    const char *method = strrchr(name, '.'), *package = strrchr(name, '/');
    const char *pool = strstr(package ? package : name, "Pool");
    return method && pool && pool < method && !is_jdk_method(name) && !strstr(name, "ThreadPool") &&
           starts_with_any(method + 1, verbs);
}

static enum activity wait_under(const char *name) {
    static const struct {
        const char *glob;
        enum activity activity;
    } waits[] = {
        {"java/util/concurrent/Semaphore.*cquire*", ACTIVITY_POOL},
        {"java/util/concurrent/locks/*Lock.*ock*", ACTIVITY_LOCK},
        {"java/util/concurrent/*Future*.get", ACTIVITY_JOIN},
        {"java/util/concurrent/ForkJoinTask.awaitDone", ACTIVITY_JOIN},
        {"java/*.join", ACTIVITY_JOIN},
        {"java/util/concurrent/CountDownLatch.await", ACTIVITY_JOIN},
        {"java/util/concurrent/*.awaitTermination", ACTIVITY_JOIN},
        {"java/util/concurrent/ExecutorCompletionService.*", ACTIVITY_JOIN},
        {"kotlinx/coroutines/BlockingCoroutine.joinBlocking", ACTIVITY_JOIN},
        /* A virtual thread parks for these. */
        {"sun/nio/ch/Poller.poll*", ACTIVITY_IO},
        {"java/lang/*Thread.sleep*", ACTIVITY_SLEEP},
    };
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (glob_match(waits[i].glob, name, strlen(name)))
            return waits[i].activity;
    return takes_from_pool(name) ? ACTIVITY_POOL : ACTIVITY_RUNNING;
}

static struct place enter(struct place place, uint32_t node, struct method method) {
    if (method.owner == OWNER_NONE)
        return place;
    place.java = node;
    place.application_call = place.application_call ? place.application_call : node;
    place.library_call = place.library_call ? place.library_call : node;
    if (method.owner != OWNER_JDK) {
        place.library = node;
        place.library_call = 0;
        place.wait = ACTIVITY_RUNNING;
    }
    if (method.owner == OWNER_APPLICATION) {
        place.application = node;
        place.application_call = place.pool = 0;
    }
    if (method.wait == ACTIVITY_POOL)
        place.pool = place.pool ? place.pool : node;
    else if (method.wait != ACTIVITY_RUNNING)
        place.wait = method.wait;
    return place;
}

struct sites *sites_create(const struct profile *stacks, const struct arguments *arguments) {
    struct sites *sites = malloc(sizeof *sites);
    struct place *places = calloc(profile_node_count(stacks), sizeof *places);
    struct method *methods = calloc(profile_text_count(stacks), sizeof *methods);
    if (!sites || !places || !methods) {
        free(sites);
        free(places);
        free(methods);
        return NULL;
    }
    const struct profile_node *nodes = profile_nodes(stacks);
    for (uint32_t id = PROFILE_FIRST_NODE, end = profile_node_count(stacks); id < end; id++) {
        const struct profile_frame *frame = &profile_frames(stacks)[nodes[id].frame];
        struct method *method = &methods[frame->name];
        if (kind_is_java(frame->kind) && method->owner == OWNER_UNKNOWN) {
            const char *name = profile_text(stacks, frame->name);
            *method = (struct method){owner_of(name, arguments), wait_under(name)};
        }
        places[id] = kind_is_java(frame->kind) ? enter(places[nodes[id].parent], id, *method)
                                               : places[nodes[id].parent];
    }
    free(methods);
    *sites = (struct sites){stacks, places};
    return sites;
}

void sites_destroy(struct sites *sites) {
    if (sites)
        free(sites->places);
    free(sites);
}

static uint32_t name_of(const struct sites *sites, uint32_t node) {
    return node ? profile_frames(sites->stacks)[profile_nodes(sites->stacks)[node].frame].name : 0;
}

enum activity sites_activity(const struct sites *sites, const struct sample_row *row) {
    const struct place *place = &sites->places[row->stack];
    switch ((enum thread_state)row->state) {
    case THREAD_STATE_RUNNABLE:
        return ACTIVITY_PROCESSOR;
    case THREAD_STATE_PAUSED:
        return ACTIVITY_PAUSE;
    case THREAD_STATE_BLOCKED:
        return ACTIVITY_LOCK;
    case THREAD_STATE_SLEEPING:
        return ACTIVITY_SLEEP;
    case THREAD_STATE_IN_SYSTEM_CALL:
        return ACTIVITY_IO;
    case THREAD_STATE_WAITING:
    case THREAD_STATE_PARKED:
        if (place->pool && place->wait != ACTIVITY_IO)
            return ACTIVITY_POOL;
        return place->wait != ACTIVITY_RUNNING ? place->wait : ACTIVITY_WAIT;
    default:
        return ACTIVITY_RUNNING;
    }
}

uint32_t sites_pool(const struct sites *sites, const struct sample_row *row) {
    return name_of(sites, sites->places[row->stack].pool);
}

/* From the leaf up. A method that comes again takes the place of all since its last call. */
static void find_methods(const struct sites *sites, uint32_t stack, struct site *site) {
    const struct profile_node *nodes = profile_nodes(sites->stacks);
    bool has_application = sites->places[stack].application != 0;
    uint32_t found[MOST_METHODS];
    size_t count = 0;
    for (uint32_t node = stack; count < MOST_METHODS; node = nodes[node].parent) {
        node = has_application ? sites->places[node].application : sites->places[node].library;
        if (!node)
            break;
        size_t at = 0;
        while (at < count && found[at] != name_of(sites, node))
            at++;
        found[at] = name_of(sites, node);
        count = at + 1;
    }
    for (site->depth = 0; count > 0;)
        site->methods[site->depth++] = found[--count];
}

void sites_find(const struct sites *sites, uint32_t stack, enum activity activity,
                struct site *site) {
    const struct place *place = &sites->places[stack];
    find_methods(sites, stack, site);
    uint32_t call = place->application ? place->application_call : place->library_call;
    uint32_t inner = activity == ACTIVITY_RUNNING ? place->java : place->library;
    site->call = name_of(sites, call);
    /* A node's id is above its callers'. */
    site->inner = call && inner > call && activity != ACTIVITY_POOL ? name_of(sites, inner) : 0;
}
