#include "agent/sources/perf/kernel_symbols.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/profile/window.h"
#include "agent/sources/perf/counters.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define SYMBOL_FILE "/proc/kallsyms"

enum {
    LONGEST_LINE = 640,
    PROBED_LINES = 1000,
    /* Further from any symbol, the code is of a module that was loaded later. */
    LARGEST_FUNCTION = 256 << 10,
    CLAIMED_AT_ONCE = 256 << 10,
};

struct symbol {
    uint64_t address;
    uint32_t name; /* an offset in `names` */
};

static struct {
    bool is_read;
    struct symbol *list;
    size_t count, capacity;
    struct buffer names;
} symbols;

/* A line is `ffffffff81000000 T name`, and then perhaps a module. NULL if it is no function. */
static const char *parse_line(char *line, uint64_t *address) {
    char *rest;
    *address = strtoull(line, &rest, 16);
    if (*address == 0 || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || !rest[2])
        return NULL;
    rest += 3;
    rest[strcspn(rest, " \t\n")] = '\0';
    /* Padding before each function. */
    return starts_with(rest, "__pfx_") ? NULL : rest;
}

bool kernel_symbols_probe(struct error *error) {
    FILE *file = fopen(SYMBOL_FILE, "re");
    if (!file)
        return fail(error, "cannot read " SYMBOL_FILE " (%s)", strerror(errno));
    char line[LONGEST_LINE];
    bool has_address = false;
    for (int i = 0; i < PROBED_LINES && !has_address && fgets(line, sizeof line, file); i++)
        has_address = strtoull(line, NULL, 16) != 0;
    fclose(file);
    return has_address || fail(error, SYMBOL_FILE " hides its addresses: set "
                                                  "kernel.kptr_restrict=0 or grant CAP_SYSLOG");
}

size_t kernel_symbols_memory(void) {
    return symbols.count * sizeof *symbols.list + symbols.names.size;
}

void kernel_symbols_free(void) {
    free(symbols.list);
    buffer_free(&symbols.names);
    memset(&symbols, 0, sizeof symbols);
}

static bool add_symbols(FILE *file) {
    size_t claimed = 0;
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, file);) {
        uint64_t address;
        const char *name = parse_line(line, &address);
        if (!name)
            continue;
        if (kernel_symbols_memory() >= claimed) {
            if (!budget_claim(claimed, CLAIMED_AT_ONCE))
                return false;
            claimed += CLAIMED_AT_ONCE;
        }
        if (!array_reserve(&symbols.list, &symbols.capacity, symbols.count + 1,
                           sizeof *symbols.list))
            return false;
        symbols.list[symbols.count++] = (struct symbol){address, (uint32_t)symbols.names.size};
        buffer_append(&symbols.names, name, strlen(name) + 1);
    }
    return !symbols.names.failed && !ferror(file);
}

static int compare_symbols(const void *first, const void *second) {
    const struct symbol *a = first, *b = second;
    return a->address != b->address ? (a->address > b->address) - (a->address < b->address)
                                    : (a->name > b->name) - (a->name < b->name);
}

static void read_symbols(void) {
    FILE *file = fopen(SYMBOL_FILE, "re");
    if (file && add_symbols(file) && symbols.count > 0) {
        qsort(symbols.list, symbols.count, sizeof *symbols.list, compare_symbols);
    } else {
        kernel_symbols_free();
        notice_raise("kernel_names", LOG_LEVEL_WARN,
                     "kernel frames have no names: " SYMBOL_FILE
                     " cannot be read, or needs a higher memlimit");
    }
    if (file)
        fclose(file);
    symbols.is_read = true;
}

/* No address goes into a profile: it would give away where the kernel lies. */
static const char *name_of(uint64_t address) {
    size_t low = 0, high = symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols.list[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address - symbols.list[low - 1].address < LARGEST_FUNCTION
               ? symbols.names.data + symbols.list[low - 1].name
               : "unknown_kernel_code";
}

void kernel_symbols_record(const struct observation *observation) {
    if (LIKELY(!observation->texts[TEXT_KERNEL])) {
        windows_record(observation);
        return;
    }
    const char *names[MOST_KERNEL_FRAMES];
    struct observation named = *observation;
    named.kernel_frames = names;
    named.kernel_depth = observation->sample->text_sizes[TEXT_KERNEL] / sizeof(uint64_t);
    if (!symbols.is_read)
        read_symbols();
    for (size_t i = 0; i < named.kernel_depth; i++) {
        uint64_t address;
        memcpy(&address, observation->texts[TEXT_KERNEL] + i * sizeof address, sizeof address);
        /* A return address can be the next function's first. */
        names[i] = name_of(address - (i > 0));
    }
    windows_record(&named);
}
