#include "cli/profiles/load.h"

#include "cli/profiles/inputs.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "support/clock.h"
#include "support/units.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_EVENT "cpu"
#define USUAL_WINDOW (60 * SECOND)

struct loader {
    const struct load_request *request;
    struct sum *sum;
    struct input_list list;
    struct input *input; /* the one being read */
    size_t done;

    char event[32]; /* without --event, the first seen, until a CPU profile turns up */
    char other_event[32];
    const char *other_event_name; /* of an operand that was left out for its event */
    struct time_range range;
    struct time_range covered;
    struct profile *seen; /* its texts identify the windows counted so far */
    size_t failures;
    size_t repeats;
    const char *repeat_name;
    size_t emptied;
    bool is_stopped; /* by a failure that spoils the whole sum */
};

static bool has_time_range(const struct loader *loader) {
    return time_request_is_given(&loader->request->selection->times);
}

static struct time_range times_of(const struct metadata *metadata) {
    return (struct time_range){metadata->start, metadata->end};
}

static void show_progress(void *context, uint64_t bytes) {
    const struct loader *loader = context;
    if (loader->list.count == 1)
        progress_show("Reading: %s", format_size(bytes).text);
    else
        progress_show("Reading file %zu of %zu (%zu%%)", loader->done + 1, loader->list.count,
                      loader->done * 100 / loader->list.count);
}

/* `reading` needs only its profile and callbacks. */
static bool read_input(struct loader *loader, struct input *input, struct reading reading,
                       struct error *error) {
    loader->input = input;
    reading.descriptor = input_open(input, error);
    if (reading.descriptor < 0)
        return reading.descriptor == WINDOW_OPEN_GONE;
    reading.name = input_name(input);
    reading.progress = show_progress;
    reading.context = loader;
    bool is_good = profile_read_parts(&reading, error);
    close(reading.descriptor);
    return is_good;
}

static bool survey_header(void *context, const struct metadata *metadata) {
    struct loader *loader = context;
    time_range_widen(&loader->covered, times_of(metadata));
    return !loader->input->is_window || metadata->start == 0;
}

static bool survey_part(void *context, const struct profile_part *part, struct error *error) {
    (void)error;
    survey_header(context, part->metadata);
    return true;
}

/* Finds the time that the inputs cover. What fails here is reported when it is read in earnest. */
static void survey(struct loader *loader) {
    struct reading reading = {
        .profile = loader->sum->profile, .wants = survey_header, .take = survey_part};
    for (size_t i = loader->list.count; i-- > 0;) {
        struct input *input = &loader->list.inputs[i];
        int64_t start = input->window.id.start;
        if (input->is_window && start < loader->covered.start)
            time_range_widen(&loader->covered, (struct time_range){start, start});
        else if (input_can_be_reread(input))
            read_input(loader, input, reading, NULL);
    }
}

static void leave_out_event(struct loader *loader, const char *event) {
    snprintf(loader->other_event, sizeof loader->other_event, "%s", event);
    if (!loader->input->folder)
        loader->other_event_name = input_name(loader->input);
}

static bool may_want_event(struct loader *loader, const char *event) {
    bool may_switch = !loader->request->selection->event && strcmp(event, DEFAULT_EVENT) == 0;
    if (!*event || !*loader->event || strcmp(event, loader->event) == 0 || may_switch)
        return true;
    leave_out_event(loader, event);
    return false;
}

static bool is_in_range(struct loader *loader, const struct metadata *metadata) {
    time_range_widen(&loader->covered, times_of(metadata));
    return !has_time_range(loader) || metadata->start == 0 ||
           time_range_selects(loader->range, times_of(metadata));
}

/* A window's file holds one part, so the rest of an unwanted one need not be unpacked. */
static bool wants_part(void *context, const struct metadata *metadata) {
    struct loader *loader = context;
    return !loader->input->is_window || is_in_range(loader, metadata);
}

static bool stop(struct loader *loader) {
    loader->is_stopped = true;
    return false;
}

static bool is_repeat(struct loader *loader, const struct metadata *metadata) {
    if (!*metadata->instance || metadata->start == 0 || metadata->merged > 0)
        return false;
    char identity[128];
    int size = snprintf(identity, sizeof identity, "%s %" PRId64 " %s", metadata->instance,
                        metadata->start, metadata->event);
    uint32_t known = profile_text_count(loader->seen);
    uint32_t id = profile_intern_text(loader->seen, identity, (size_t)size);
    loader->is_stopped |= id == PROFILE_NONE;
    if (id < known && loader->repeats++ == 0)
        loader->repeat_name = input_name(loader->input);
    return id < known;
}

static bool adopt_event(struct loader *loader, const char *event, struct error *error) {
    if (*loader->event && strcmp(event, loader->event) != 0) {
        memcpy(loader->other_event, loader->event, sizeof loader->other_event);
        if (*loader->sum->plain_name)
            return fail(error, "the inputs hold several events; choose one with --event");
        if (loader->sum->parts > 0)
            report("left out the %s profiles; --event chooses the event", loader->event);
        if (!sum_restart(loader->sum))
            return fail(error, "out of memory");
    }
    snprintf(loader->event, sizeof loader->event, "%s", event);
    return true;
}

static bool take_part(void *context, const struct profile_part *part, struct error *error) {
    struct loader *loader = context;
    const struct metadata *metadata = part->metadata;
    if (part->count == 0 && metadata->start == 0 && !*metadata->event) {
        loader->emptied++;
        return true;
    }
    if (loader->input->is_among_windows && metadata->merged > 0) {
        report("left out %s, which is a merge and not a window", loader->input->path);
        return true;
    }
    if (has_time_range(loader) && metadata->start == 0)
        return fail(error,
                    "it does not say when it was recorded, which --from, --to and --last need");
    if (!may_want_event(loader, metadata->event) || !is_in_range(loader, metadata) ||
        is_repeat(loader, metadata))
        return true;
    if (loader->is_stopped)
        return fail(error, "out of memory");
    if (*metadata->event && !adopt_event(loader, metadata->event, error))
        return stop(loader);
    return sum_add(loader->sum, part, input_name(loader->input), error) || stop(loader);
}

static bool may_want_name(struct loader *loader, struct input *input) {
    const struct window_id *id = &input->window.id;
    loader->input = input;
    if (!input->is_window)
        return true;
    if (!may_want_event(loader, id->event))
        return false;
    time_range_widen(&loader->covered, (struct time_range){id->start, id->start});
    return id->start < loader->range.end;
}

static void load_input(struct loader *loader, struct input *input) {
    struct reading reading = {
        .profile = loader->sum->profile, .wants = wants_part, .take = take_part};
    struct error error;
    if (may_want_name(loader, input) && !read_input(loader, input, reading, &error)) {
        report("%s", error.text);
        loader->failures++;
        if (is_same_file(input->path, loader->request->output)) {
            report("%s is left as it was", input->path);
            stop(loader);
        }
    }
    loader->done++;
}

/* Journals go last, since the finished file of the same window has more in it. */
static void load_inputs(struct loader *loader) {
    for (int takes_journals = 0; takes_journals <= 1; takes_journals++)
        for (size_t i = 0; i < loader->list.count && !loader->is_stopped; i++)
            if (input_is_journal(&loader->list.inputs[i]) == takes_journals)
                load_input(loader, &loader->list.inputs[i]);
}

static bool plan(struct loader *loader) {
    const struct load_request *request = loader->request;
    struct error error;
    for (int i = 0; i < request->operand_count; i++)
        if (!input_list_add(&loader->list, request->operands[i], request->output, &error)) {
            report("%s", error.text);
            loader->failures++;
        }
    const char *event = request->selection->event;
    for (size_t i = 0; !event && i < loader->list.count; i++) {
        const struct input *input = &loader->list.inputs[i];
        if (input->is_window && strcmp(input->window.id.event, DEFAULT_EVENT) == 0)
            event = DEFAULT_EVENT;
    }
    snprintf(loader->event, sizeof loader->event, "%s", event ? event : "");
    if (time_request_needs_data(&request->selection->times))
        survey(loader);
    if (time_request_resolve(&request->selection->times, loader->covered, &loader->range, &error))
        return true;
    report("%s", error.text);
    return false;
}

static void report_nothing_selected(const struct loader *loader) {
    if (has_time_range(loader) && loader->covered.end > 0)
        report("no profile lies in that time range; the input covers %s",
               format_span(loader->covered.start, loader->covered.end).text);
    else if (*loader->other_event)
        report("the input has no %s profile; try --event %s", loader->event, loader->other_event);
    else if (loader->failures == 0)
        report("the input has no profile");
}

static void report_surprises(const struct loader *loader) {
    const struct sum *sum = loader->sum;
    struct time_range taken = times_of(profile_metadata(sum->profile));
    if (has_time_range(loader) && sum->parts > 0 &&
        (loader->range.start - taken.start > USUAL_WINDOW ||
         taken.end - loader->range.end > USUAL_WINDOW))
        report("profiles are taken whole, so this covers %s",
               format_span(taken.start, taken.end).text);
    if (!loader->request->selection->event && loader->other_event_name)
        report("left out what is not " DEFAULT_EVENT ", as in %s; --event chooses the event",
               loader->other_event_name);
    if (loader->repeats > 0)
        report("counted only once what was given again, as in %s", loader->repeat_name);
    if (sum->has_mixed_intervals)
        report("the intervals differ, so the counts are nanoseconds");
    if (strcmp(sum->event, "live") == 0 && sum->parts > 1)
        report("an object counts once for each of the %zu live profiles that it is in; --from and "
               "--to can pick one",
               sum->parts);
    if (profile_total(sum->profile) == 0 && sum->unfiltered_total > 0)
        report("no stack passes the filters; a GLOB matches a whole frame, as in '*Parser*'");
}

static enum load_result conclude(const struct loader *loader) {
    const struct sum *sum = loader->sum;
    if (loader->is_stopped)
        return LOAD_FAILED;
    if (sum->parts == 0 && (loader->emptied == 0 || loader->failures > 0 || *loader->other_event ||
                            loader->covered.end > 0)) {
        report_nothing_selected(loader);
        return LOAD_FAILED;
    }
    bool is_chosen = loader->request->selection->event != NULL;
    if (!is_chosen && *loader->other_event && strcmp(loader->event, DEFAULT_EVENT) != 0) {
        report("the input has %s and %s profiles; choose one with --event", loader->event,
               loader->other_event);
        return LOAD_FAILED;
    }
    report_surprises(loader);
    return loader->failures > 0 ? LOAD_PARTIAL : LOAD_WHOLE;
}

enum load_result load(const struct load_request *request, struct sum *sum) {
    struct loader loader = {.request = request, .sum = sum, .seen = profile_create()};
    enum load_result result = LOAD_FAILED;
    if (!sum_init(sum, request->selection->arguments, request->wants_timeline) || !loader.seen) {
        report("out of memory");
    } else if (plan(&loader)) {
        sum->wants_time = request->selection->as_time;
        sum->trusts_plain = request->selection->event != NULL;
        load_inputs(&loader);
        progress_clear();
        result = conclude(&loader);
    }
    input_list_free(&loader.list);
    profile_destroy(loader.seen);
    return result;
}
