/* The native stack is cut into runs at the JVM's own frames. A run of the application's code goes
 * under the native method whose function it starts with. */
#include "agent/jvm/portable/splice.h"

#include "support/utf8.h"

#include <stdio.h>
#include <string.h>

struct splicing {
    const struct stack *native;
    const struct stack *java;
    const struct native_facts *facts;
    const struct frame **frames;
    struct stack result;
    uint32_t java_used;
};

/* Native frames from `leaf` up to, but without, `end`. */
struct run {
    uint32_t leaf;
    uint32_t end;
};

enum code_owner code_owner_of(const char *library_file_name) {
    static const struct {
        const char *prefix;
        enum code_owner owner;
    } libraries[] = {
        {"libj9vm2", CODE_THAT_RUNS_JAVA}, {"libffi.", CODE_THAT_RUNS_JAVA},
        {"libjvm.", CODE_OF_JVM},          {"libj9", CODE_OF_JVM},
        {"libjclse", CODE_OF_JVM},         {"libomrsig.", CODE_OF_JVM},
        {"libjli.", CODE_OF_JVM},          {"libjsig.", CODE_OF_JVM},
        {"libc.", CODE_OF_SYSTEM},         {"libc-", CODE_OF_SYSTEM},
        {"libm.", CODE_OF_SYSTEM},         {"libm-", CODE_OF_SYSTEM},
        {"libpthread", CODE_OF_SYSTEM},    {"librt", CODE_OF_SYSTEM},
        {"libdl", CODE_OF_SYSTEM},         {"ld-", CODE_OF_SYSTEM},
        {"libstdc++.", CODE_OF_SYSTEM},    {"libgcc_s.", CODE_OF_SYSTEM},
        {"libatomic.", CODE_OF_SYSTEM},    {"linux-vdso", CODE_OF_SYSTEM},
        {"[vdso]", CODE_OF_SYSTEM},
    };
    for (size_t i = 0; library_file_name && i < COUNT_OF(libraries); i++) {
        if (strncmp(library_file_name, libraries[i].prefix, strlen(libraries[i].prefix)) == 0)
            return libraries[i].owner;
    }
    return CODE_OF_APPLICATION;
}

/* Each of these returns what follows in the symbol, or NULL if that differs or was NULL. */

static const char *skip(const char *symbol, const char *text) {
    size_t size = strlen(text);
    return symbol && strncmp(symbol, text, size) == 0 ? symbol + size : NULL;
}

static const char *skip_code_unit(const char *symbol, uint32_t unit) {
    char text[sizeof "_0ffff"] = {(char)unit};
    if (unit == '/')
        text[0] = '_';
    else if (unit == '_' || unit == ';' || unit == '[')
        (void)snprintf(text, sizeof text, "_%c", unit == '_' ? '1' : unit == ';' ? '2' : '3');
    else if (unit - '0' >= 10 && (unit | ('a' - 'A')) - 'a' >= 26)
        (void)snprintf(text, sizeof text, "_0%04x", unit & 0xffff);
    return skip(symbol, text);
}

static const char *skip_escaped(const char *symbol, const char *text, size_t size) {
    for (size_t at = 0; symbol && at < size;) {
        uint32_t point;
        at += utf8_decode(text + at, size - at, &point);
        if (point > 0xffff) {
            symbol = skip_code_unit(symbol, 0xd800 + ((point - 0x10000) >> 10));
            point = 0xdc00 + (point & 0x3ff);
        }
        symbol = skip_code_unit(symbol, point);
    }
    return symbol;
}

static bool is_end(const char *symbol) {
    return symbol && (*symbol == '\0' || *symbol == '.');
}

bool jni_name_matches(const char *symbol, const struct java_method *method) {
    symbol = skip_escaped(skip(symbol, "Java_"), method->class_name, strlen(method->class_name));
    symbol = skip_escaped(skip(symbol, "_"), method->name, strlen(method->name));
    const char *parameters = method->signature + (method->signature[0] == '(');
    return is_end(symbol) ||
           is_end(skip_escaped(skip(symbol, "__"), parameters, strcspn(parameters, ")")));
}

static enum code_owner owner_at(const struct splicing *splicing, uint32_t index) {
    return splicing->facts->owner(splicing->facts->context, splicing->native->frames[index]);
}

/* Empty, at the stack's end, if there is none. System libraries alone are the JVM's business. */
static struct run next_run(const struct splicing *splicing, uint32_t from) {
    struct run run = {from, from};
    bool has_application = false;
    for (; run.end < splicing->native->depth; run.end++) {
        enum code_owner owner = owner_at(splicing, run.end);
        if (owner >= CODE_OF_JVM && has_application)
            break;
        if (owner >= CODE_OF_JVM)
            run.leaf = run.end + 1;
        has_application |= owner == CODE_OF_APPLICATION;
    }
    return has_application ? run : (struct run){run.end, run.end};
}

static void add(struct splicing *splicing, const struct frame *frame) {
    splicing->frames[splicing->result.depth++] = frame;
}

static void add_gap(struct splicing *splicing, enum walk_end reason) {
    splicing->result.gap = reason;
    add(splicing, NULL);
}

static void add_native(struct splicing *splicing, struct run run) {
    for (uint32_t i = run.leaf; i < run.end; i++)
        add(splicing, splicing->native->frames[i]);
}

static void add_java_up_to(struct splicing *splicing, uint32_t end) {
    for (; splicing->java_used < end; splicing->java_used++)
        add(splicing, splicing->java->frames[splicing->java_used]);
}

static bool belongs_under(const struct splicing *splicing, struct run run, uint32_t java_index) {
    const struct frame *caller = splicing->java->frames[java_index];
    const struct native_facts *facts = splicing->facts;
    return run.leaf < run.end && frame_is_native_method(caller) &&
           facts->implements(facts->context, splicing->native->frames[run.end - 1],
                             frame_named_method(caller));
}

/* Whether the walk ended within native code, rather than at its Java caller. */
static bool is_broken_at(const struct splicing *splicing, uint32_t end) {
    const struct stack *native = splicing->native;
    return end > 0 && end == native->depth && native->end != WALK_UNKNOWN_CODE &&
           native->end != WALK_ROOT;
}

/* These two add the native frames that Java has called last, and return how many are used up. */

static uint32_t add_certain_leaf(struct splicing *splicing) {
    struct run run = next_run(splicing, 0);
    if (run.leaf > 0 && !belongs_under(splicing, run, 0)) {
        run.end = 0;
        while (run.end < splicing->native->depth &&
               owner_at(splicing, run.end) != CODE_THAT_RUNS_JAVA)
            run.end++;
    }
    add_native(splicing, (struct run){0, run.end});
    if (is_broken_at(splicing, run.end))
        add_gap(splicing, splicing->native->end == WALK_TRUNCATED ? WALK_SLICE_TOO_SHORT
                                                                  : splicing->native->end);
    return run.end;
}

/* The JVM's frames may be those of its interpreter, so they count for their caller. */
static uint32_t add_earlier_leaf(struct splicing *splicing, enum java_timing timing) {
    struct run run = next_run(splicing, 0);
    bool belongs = timing != JAVA_UNSTEADY && belongs_under(splicing, run, 0);
    if (run.leaf == run.end || (run.leaf > 0 && !belongs))
        return 0;
    add_native(splicing, run);
    if (!belongs)
        add_gap(splicing, WALK_UNPROVEN_CALLER);
    return run.end;
}

/* Native code that has called back into Java. Only an interpreter in C lets a walk get this far. */
static void add_inner_runs(struct splicing *splicing, uint32_t from) {
    uint32_t depth = splicing->java->depth;
    for (struct run run = next_run(splicing, from); run.leaf < run.end;
         run = next_run(splicing, run.end)) {
        uint32_t caller = splicing->java_used + 1;
        while (caller < depth && !belongs_under(splicing, run, caller))
            caller++;
        if (caller < depth) {
            add_java_up_to(splicing, caller);
            add_native(splicing, run);
        }
    }
}

/* A thread that has no Java frames shows all its native ones. */
static struct stack native_alone(struct splicing *splicing) {
    enum walk_end end = splicing->java->end;
    if (end != WALK_ROOT) {
        struct run run = next_run(splicing, 0);
        add_native(splicing, (struct run){0, run.leaf == 0 ? run.end : 0});
    } else {
        add_native(splicing, (struct run){0, splicing->native->depth});
        end = splicing->native->end;
    }
    splicing->result.end = end == WALK_UNKNOWN_CODE ? WALK_NO_JAVA_FRAMES : end;
    return splicing->result;
}

struct stack splice_stacks(const struct stack *native, const struct stack *java,
                           enum java_timing timing, const struct native_facts *facts,
                           const struct frame **frames) {
    static const struct stack missed = {.end = WALK_NO_JAVA_FRAMES};
    struct splicing splicing = {.native = native, .java = java, .facts = facts, .frames = frames};
    splicing.result.frames = frames;
    if (java->depth > 0 && timing == JAVA_AFTER_WORK &&
        !belongs_under(&splicing, next_run(&splicing, 0), 0))
        splicing.java = &missed;
    if (splicing.java->depth == 0)
        return native_alone(&splicing);

    splicing.result.end = java->end;
    splicing.result.gap = java->gap;
    splicing.result.virtual_thread = java->virtual_thread;
    splicing.result.virtual_thread_id = java->virtual_thread_id;
    add_inner_runs(&splicing, timing == JAVA_WITH_NATIVE ? add_certain_leaf(&splicing)
                                                         : add_earlier_leaf(&splicing, timing));
    add_java_up_to(&splicing, java->depth);
    return splicing.result;
}
