/* What the user may have meant. */
#include "agent/options/settings.h"

#include <string.h>

enum {
    LONGEST_WORD = 24
};

/* Options of other profilers, and likely guesses. `names` has a space on each side of each. */
static const struct {
    const char *names;
    const char *advice;
} foreign_options[] = {
    {" otlp tree traces flat summary ",
     "choose the format by suffix: file=NAME.otlp, NAME.collapsed.gz, NAME.html or NAME.pb.gz"},
    {" jfrsync ", "use file=NAME.jfr, and -XX:StartFlightRecording for the JDK's own events"},
    {" jfropts chunksize chunktime ", "use file=NAME.jfr, and loop=TIME for a series of files"},
    {" output out o f filename path ", "use file=PATH"},
    {" folder directory ", "use dir=PATH"},
    {" duration d time ", "use timeout=TIME"},
    {" i rate frequency freq hz period ", "use interval=TIME, such as interval=10ms"},
    {" depth stackdepth maxdepth j ", "use jstackdepth=N"},
    {" e events ", "use event=cpu, wall, alloc or lock"},
    {" cpu itimer ctimer ", "CPU time is sampled by default; interval=TIME sets the rate"},
    {" total samples ", "use `sampler merge --total` on the profile"},
    {" title minwidth reverse inverted ", "the flame graph has its own controls; leave it out"},
    {" filter ", "use threads with include=GLOB"},
    {" alluser fdtransfer sched ", "perf events are not used by default; leave it out"},
    {" allkernel ", "use kernel"},
    {" all ", "use wall,alloc,live,lock"},
    {" dump resume check list meminfo ", "use the `sampler` command: record, status or stop"},
    {" verbose debug ", "use loglevel=debug"},
};

static char lower(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static size_t distance(const char *text, const char *word) {
    size_t rows = strlen(text);
    size_t columns = strlen(word);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (lower(text[i - 1]) != word[j - 1]));
            if (i > 1 && j > 1 && lower(text[i - 1]) == word[j - 2] &&
                lower(text[i - 2]) == word[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

struct nearest {
    const char *word;
    size_t distance;
};

static void consider(struct nearest *nearest, const char *text, const char *word) {
    size_t found = distance(text, word);
    size_t allowed = strlen(word) > 4 ? 2 : 1;
    if (found > allowed && strlen(text) >= 3 && strlen(word) >= 3 &&
        strncmp(text, word, smaller(strlen(text), strlen(word))) == 0)
        found = allowed = 3;
    if (found <= allowed && (!nearest->word || found < nearest->distance))
        *nearest = (struct nearest){word, found};
}

const char *nearest_word(const char *text, const char *const *words) {
    struct nearest nearest = {0};
    for (; *words; words++)
        consider(&nearest, text, *words);
    return nearest.word;
}

static const char *foreign_advice(const char *name) {
    size_t size = strlen(name);
    if (size == 0 || strchr(name, ' '))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(foreign_options); i++)
        for (const char *at = foreign_options[i].names; at[1]; at = strchr(at + 1, ' '))
            if (strncmp(at + 1, name, size) == 0 && at[1 + size] == ' ')
                return foreign_options[i].advice;
    return NULL;
}

bool fail_unknown_option(event_table *events, const char *name, struct error *error) {
    const char *word = name + strspn(name, "-");
    const char *advice = foreign_advice(word);
    if (!advice && strpbrk(word, "/."))
        advice = "options are separated by commas, and a path is given as file=PATH or dir=PATH";
    if (advice)
        return fail(error, "unknown option '%.100s': %s", name, advice);
    struct nearest nearest = {0};
    for (const struct setting *setting = settings; setting->name; setting++)
        consider(&nearest, word, setting->name);
    for (unsigned event = 0; events(event); event++)
        if (events(event)->selection == SELECT_ON_REQUEST)
            consider(&nearest, word, events(event)->name);
    if (nearest.word)
        return fail(error, "unknown option '%.100s': did you mean '%s'?", name, nearest.word);
    return fail(error, "unknown option '%.100s': the option 'help' lists them all", name);
}
