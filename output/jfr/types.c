/* Events with the JDK's or async-profiler's names keep those programs' fields, in their order, as
 * some readers go by position. Ours follow them. */
#include "output/jfr/types.h"

#include "output/dictionary.h"
#include "output/jfr/encoding.h"

#include <stdio.h>

enum form {
    PLAIN,
    POOLED,
    ARRAY,
    INSTANT,
    DURATION,
    EPOCH_MILLISECONDS,
    NANOSECONDS,
    BYTES,
    HEXADECIMAL,
    FORM_COUNT
};

static const struct annotation {
    enum jfr_type type;
    const char *value;
} annotations[FORM_COUNT] = {
    [INSTANT] = {JFR_TIMESTAMP, "TICKS"},
    [DURATION] = {JFR_TIMESPAN, "TICKS"},
    [EPOCH_MILLISECONDS] = {JFR_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"},
    [NANOSECONDS] = {JFR_TIMESPAN, "NANOSECONDS"},
    [BYTES] = {JFR_DATA_AMOUNT, "BYTES"},
    [HEXADECIMAL] = {JFR_MEMORY_ADDRESS, NULL},
};

struct field {
    const char *name;
    enum jfr_type type;
    enum form form;
    const char *label;
};

struct type {
    const char *name;
    const char *label;
    const struct field *fields; /* ends with one that has no name */
    const char *category;
};

// clang-format off
#define FIELDS(...) (const struct field[]){__VA_ARGS__, {0}}
#define START {"startTime", JFR_LONG, INSTANT, "Start Time"}
#define LASTED {"duration", JFR_LONG, DURATION, "Duration"}
#define THREAD {"eventThread", JFR_THREAD, POOLED, "Event Thread"}
#define STACK {"stackTrace", JFR_STACK_TRACE, POOLED, "Stack Trace"}
#define OBJECT {"objectClass", JFR_CLASS, POOLED, "Object Class"}
#define ADDRESS {"address", JFR_LONG, HEXADECIMAL, "Address"}
#define NAME {"name", JFR_STRING, PLAIN, "Name"}
#define SYMBOL {"name", JFR_SYMBOL, POOLED, "Name"}
#define MODIFIERS {"modifiers", JFR_INT, PLAIN, "Modifiers"}
#define VALUE {"value", JFR_STRING, PLAIN, NULL}
#define SAMPLED START, {"sampledThread", JFR_THREAD, POOLED, "Thread"}, STACK, \
    {"state", JFR_THREAD_STATE, POOLED, "Thread State"}
/* Named as Pyroscope's parser wants them. */
#define SPAN {"spanId", JFR_LONG, HEXADECIMAL, "Span Id"}, \
    {"traceIdHi", JFR_LONG, HEXADECIMAL, "Trace Id, First Half"}, \
    {"traceIdLo", JFR_LONG, HEXADECIMAL, "Trace Id, Second Half"}
#define CONTEXT {"contextSize", JFR_INT, PLAIN, "Size of Context"}, \
    {"labels", JFR_STRING, POOLED, "Labels"}, SPAN

#define JVM "Java Virtual Machine"
#define APPLICATION "Java Application"
#define OURS "sampler"

static const struct type types[JFR_TYPE_COUNT] = {
    [JFR_BOOLEAN] = {.name = "boolean"},
    [JFR_BYTE] = {.name = "byte"},
    [JFR_CHAR] = {.name = "char"},
    [JFR_SHORT] = {.name = "short"},
    [JFR_INT] = {.name = "int"},
    [JFR_LONG] = {.name = "long"},
    [JFR_FLOAT] = {.name = "float"},
    [JFR_DOUBLE] = {.name = "double"},
    [JFR_STRING] = {.name = "java.lang.String"},
    [JFR_THREAD] = {"java.lang.Thread", "Thread", .fields = FIELDS(
        {"osName", JFR_STRING, PLAIN, "OS Thread Name"},
        {"osThreadId", JFR_LONG, PLAIN, "OS Thread Id"},
        {"javaName", JFR_STRING, PLAIN, "Java Thread Name"},
        {"javaThreadId", JFR_LONG, PLAIN, "Java Thread Id"},
        {"virtual", JFR_BOOLEAN, PLAIN, "Virtual Thread"})},
    [JFR_CLASS] = {"java.lang.Class", "Class", .fields = FIELDS(
        {"classLoader", JFR_CLASS_LOADER, POOLED, "Class Loader"}, SYMBOL,
        {"package", JFR_PACKAGE, POOLED, "Package"}, MODIFIERS)},
    [JFR_CLASS_LOADER] = {"jdk.types.ClassLoader", "Class Loader", .fields = FIELDS(
        {"type", JFR_CLASS, POOLED, "Type"}, SYMBOL)},
    [JFR_PACKAGE] = {"jdk.types.Package", "Package", .fields = FIELDS(SYMBOL)},
    [JFR_METHOD] = {"jdk.types.Method", "Method", .fields = FIELDS(
        {"type", JFR_CLASS, POOLED, "Type"}, SYMBOL,
        {"descriptor", JFR_SYMBOL, POOLED, "Descriptor"}, MODIFIERS,
        {"hidden", JFR_BOOLEAN, PLAIN, "Hidden"})},
    [JFR_SYMBOL] = {"jdk.types.Symbol", "Symbol", .fields = FIELDS(
        {"string", JFR_STRING, PLAIN, "String"})},
    [JFR_STACK_TRACE] = {"jdk.types.StackTrace", "Stack Trace", .fields = FIELDS(
        {"truncated", JFR_BOOLEAN, PLAIN, "Truncated"},
        {"frames", JFR_STACK_FRAME, ARRAY, "Frames"})},
    [JFR_STACK_FRAME] = {"jdk.types.StackFrame", "Frame", .fields = FIELDS(
        {"method", JFR_METHOD, POOLED, "Method"},
        {"lineNumber", JFR_INT, PLAIN, "Line Number"},
        {"bytecodeIndex", JFR_INT, PLAIN, "Bytecode Index"},
        {"type", JFR_FRAME_TYPE, POOLED, "Frame Type"})},
    [JFR_FRAME_TYPE] = {"jdk.types.FrameType", "Frame Type", .fields = FIELDS(
        {"description", JFR_STRING, PLAIN, "Description"})},
    [JFR_THREAD_STATE] = {"jdk.types.ThreadState", "Thread State", .fields = FIELDS(NAME)},

    [JFR_LABEL] = {"jdk.jfr.Label", .fields = FIELDS(VALUE)},
    [JFR_CATEGORY] = {"jdk.jfr.Category", .fields = FIELDS({"value", JFR_STRING, ARRAY, NULL})},
    [JFR_CONTENT_TYPE] = {.name = "jdk.jfr.ContentType"},
    [JFR_TIMESTAMP] = {"jdk.jfr.Timestamp", .fields = FIELDS(VALUE)},
    [JFR_TIMESPAN] = {"jdk.jfr.Timespan", .fields = FIELDS(VALUE)},
    [JFR_DATA_AMOUNT] = {"jdk.jfr.DataAmount", .fields = FIELDS(VALUE)},
    [JFR_MEMORY_ADDRESS] = {.name = "jdk.jfr.MemoryAddress"},

    [JFR_EXECUTION_SAMPLE] = {"jdk.ExecutionSample", "Method Profiling Sample", FIELDS(
        SAMPLED, CONTEXT, {"exactState", JFR_THREAD_STATE, POOLED, "Exact Thread State"}), JVM},
    [JFR_WALL_CLOCK_SAMPLE] = {"profiler.WallClockSample", "Wall Clock Sample", FIELDS(
        SAMPLED, {"samples", JFR_INT, PLAIN, "Samples"},
        {"timeSpan", JFR_LONG, DURATION, "Time Span"}, CONTEXT), JVM},
    [JFR_ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample", "Object Allocation Sample", FIELDS(
        START, THREAD, STACK, OBJECT, {"weight", JFR_LONG, BYTES, "Sample Weight"}, CONTEXT),
        APPLICATION},
    [JFR_LIVE_OBJECT] = {"profiler.LiveObject", "Live Object", FIELDS(
        START, THREAD, STACK, OBJECT, {"allocationSize", JFR_LONG, BYTES, "Sample Weight"},
        {"allocationTime", JFR_LONG, INSTANT, "Allocation Time"}, CONTEXT), APPLICATION},
    [JFR_MALLOC] = {"profiler.Malloc", "Native Allocation Sample", FIELDS(
        START, THREAD, STACK, ADDRESS, {"size", JFR_LONG, BYTES, "Sample Weight"}, CONTEXT),
        APPLICATION},
    [JFR_MONITOR_ENTER] = {"jdk.JavaMonitorEnter", "Java Monitor Blocked", FIELDS(
        START, LASTED, THREAD, STACK, {"monitorClass", JFR_CLASS, POOLED, "Monitor Class"},
        {"previousOwner", JFR_THREAD, POOLED, "Holder"}, ADDRESS, CONTEXT), APPLICATION},
    [JFR_THREAD_PARK] = {"jdk.ThreadPark", "Java Thread Park", FIELDS(
        START, LASTED, THREAD, STACK, {"parkedClass", JFR_CLASS, POOLED, "Lock Class"},
        {"timeout", JFR_LONG, NANOSECONDS, "Park Timeout"},
        {"until", JFR_LONG, EPOCH_MILLISECONDS, "Park Until"}, ADDRESS, CONTEXT,
        {"previousOwner", JFR_THREAD, POOLED, "Holder"}), APPLICATION},
    [JFR_OTHER_SAMPLE] = {"sampler.Sample", "Sample of Another Event", FIELDS(
        START, LASTED, THREAD, STACK, OBJECT, {"peer", JFR_THREAD, POOLED, "Other Thread"},
        {"event", JFR_STRING, POOLED, "Event"}, {"weight", JFR_LONG, PLAIN, "Sample Weight"},
        {"unit", JFR_STRING, POOLED, "Unit"}, CONTEXT), OURS},
    [JFR_GC_PAUSE] = {"jdk.GCPhasePause", "GC Phase Pause", FIELDS(
        START, LASTED, THREAD, {"gcId", JFR_INT, PLAIN, "GC Identifier"}, NAME), JVM},
    [JFR_VM_OPERATION] = {"jdk.ExecuteVMOperation", "VM Operation", FIELDS(
        START, LASTED, THREAD, {"operation", JFR_STRING, PLAIN, "Operation"},
        {"safepoint", JFR_BOOLEAN, PLAIN, "At Safepoint"}), JVM},
    [JFR_REQUEST] = {"sampler.Request", "Request", FIELDS(START, LASTED, NAME, SPAN), OURS},
    [JFR_REQUEST_COUNT] = {"sampler.RequestCount", "Requests by Duration", FIELDS(
        START, LASTED, NAME, {"atLeast", JFR_LONG, NANOSECONDS, "Shortest"},
        {"count", JFR_LONG, PLAIN, "Count"}, {"total", JFR_LONG, NANOSECONDS, "Total"}), OURS},
    [JFR_PROCESS_READING] = {"sampler.ProcessReading", "Process Reading", FIELDS(
        START, LASTED, {"cpuTime", JFR_LONG, NANOSECONDS, "CPU Time"},
        {"throttled", JFR_LONG, NANOSECONDS, "Throttled Time"},
        {"resident", JFR_LONG, BYTES, "Resident Size"},
        {"heapUsed", JFR_LONG, BYTES, "Heap in Use"}), OURS},
    [JFR_PROPERTY] = {"sampler.Property", "Property of the Recording", FIELDS(
        START, {"event", JFR_STRING, PLAIN, "Event"}, NAME,
        {"value", JFR_STRING, PLAIN, "Value"}), OURS},
    [JFR_ACTIVE_SETTING] = {"jdk.ActiveSetting", "Recording Setting", FIELDS(
        START, {"id", JFR_LONG, PLAIN, "Event Id"}, NAME, {"value", JFR_STRING, PLAIN, "Value"}),
        "Flight Recorder"},
};
// clang-format on

/* The description is a tree of elements with attributes, whose words are in a table before it. */
struct description {
    struct dictionary words;
    struct buffer tree, word;
};

struct attribute {
    const char *key;
    const char *value; /* NULL leaves it out */
};

static void append_word(struct description *description, const char *word) {
    jfr_append_text(&description->word, word);
    jfr_append_number(&description->tree, dictionary_take(&description->words, &description->word));
}

/* Its children are the elements that follow. */
static void append_element(struct description *description, const char *name, size_t child_count,
                           const struct attribute *attributes) {
    size_t count = 0;
    for (const struct attribute *at = attributes; at->key; at++)
        count += at->value != NULL;
    append_word(description, name);
    jfr_append_number(&description->tree, count);
    for (const struct attribute *at = attributes; at->key; at++)
        if (at->value) {
            append_word(description, at->key);
            append_word(description, at->value);
        }
    jfr_append_number(&description->tree, child_count);
}

#define ATTRIBUTES(...) ((const struct attribute[]){__VA_ARGS__, {0}})
#define NO_ATTRIBUTES (&(const struct attribute){0})

struct id_text {
    char text[12];
};

static struct id_text id_of(enum jfr_type type) {
    struct id_text id;
    snprintf(id.text, sizeof id.text, "%d", (int)type);
    return id;
}

static void append_annotation(struct description *description, enum jfr_type type,
                              const char *value) {
    const char *key = type == JFR_CATEGORY ? "value-0" : "value";
    append_element(description, "annotation", 0,
                   ATTRIBUTES({"class", id_of(type).text}, {key, value}));
}

static void append_field(struct description *description, const struct field *field) {
    const struct annotation *annotation = &annotations[field->form];
    append_element(description, "field", (field->label != NULL) + (annotation->type != 0),
                   ATTRIBUTES({"name", field->name}, {"class", id_of(field->type).text},
                              {"constantPool", field->form == POOLED ? "true" : NULL},
                              {"dimension", field->form == ARRAY ? "1" : NULL}));
    if (field->label)
        append_annotation(description, JFR_LABEL, field->label);
    if (annotation->type)
        append_annotation(description, annotation->type, annotation->value);
}

static void append_type(struct description *description, enum jfr_type id) {
    const struct type *type = &types[id];
    bool is_simple = id == JFR_SYMBOL || id == JFR_FRAME_TYPE || id == JFR_THREAD_STATE;
    bool is_content = id > JFR_CONTENT_TYPE && id < JFR_FIRST_EVENT;
    const char *parent = id >= JFR_FIRST_EVENT        ? "jdk.jfr.Event"
                         : id >= JFR_FIRST_ANNOTATION ? "java.lang.annotation.Annotation"
                                                      : NULL;
    size_t field_count = 0;
    while (type->fields && type->fields[field_count].name)
        field_count++;
    append_element(description, "class",
                   field_count + (type->label != NULL) + (type->category != NULL) + is_content,
                   ATTRIBUTES({"name", type->name}, {"id", id_of(id).text}, {"superType", parent},
                              {"simpleType", is_simple ? "true" : NULL}));
    for (size_t i = 0; i < field_count; i++)
        append_field(description, &type->fields[i]);
    if (type->label)
        append_annotation(description, JFR_LABEL, type->label);
    if (type->category)
        append_annotation(description, JFR_CATEGORY, type->category);
    if (is_content)
        append_annotation(description, JFR_CONTENT_TYPE, NULL);
}

void jfr_append_metadata(struct buffer *out) {
    struct description description = {0};
    append_element(&description, "root", 2, NO_ATTRIBUTES);
    append_element(&description, "metadata", JFR_TYPE_COUNT - JFR_BOOLEAN, NO_ATTRIBUTES);
    for (enum jfr_type id = JFR_BOOLEAN; id < JFR_TYPE_COUNT; id++)
        append_type(&description, id);
    append_element(&description, "region", 0, ATTRIBUTES({"locale", "en_US"}, {"gmtOffset", "0"}));

    const uint64_t time = 0, duration = 0, version = 1;
    struct buffer body = {0};
    JFR_APPEND_NUMBERS(&body, JFR_METADATA_RECORD, time, duration, version,
                       description.words.count);
    buffer_append(&body, description.words.bytes.data, description.words.bytes.size);
    buffer_append(&body, description.tree.data, description.tree.size);
    body.failed |= description.words.bytes.failed || description.tree.failed;
    jfr_move_record(out, &body);
    buffer_free(&body);
    buffer_free(&description.tree);
    buffer_free(&description.word);
    dictionary_free(&description.words);
}
