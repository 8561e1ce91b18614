/* repeat_window FOLDER COUNT < WINDOW.samples fills a folder with that many windows, each a copy
 * of the one before with all its times moved on. Together they are a day of one process. */
#include "output/reader.h"
#include "output/samples/samples_file.h"
#include "output/window/name.h"
#include "support/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool keep_first(void *context, struct sample_log *log, struct error *error) {
    (void)error;
    struct sample_log **first = context;
    if (*first)
        sample_log_destroy(log);
    else
        *first = log;
    return true;
}

/* A wait that fills the window goes on in the next, and so keeps its start. */
static void move_on(struct sample_log *log, int64_t step) {
    struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    struct log_tables tables = sample_log_tables(log);
    for (size_t i = 0; i < tables.row_count; i++) {
        struct sample_row *row = (struct sample_row *)&tables.rows[i];
        bool goes_on = row->flags & ROW_CONTINUES && row->time <= metadata->start;
        *(goes_on ? &row->duration : &row->time) += step;
    }
    for (size_t i = 0; i < tables.request_count; i++)
        ((struct log_request *)tables.requests)[i].start += step;
    for (size_t i = 0; i < tables.reading_count; i++)
        ((struct process_reading *)tables.readings)[i].time += step;
    metadata->start += step;
    metadata->end += step;
}

static bool write_window(const struct sample_log *log, int folder) {
    const struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    struct window_id id = {.start = metadata->start / SECOND * SECOND, .pid = 1, .host = "host"};
    memset(id.instance, 'a', sizeof id.instance - 1);
    int file = openat(folder, window_name(&id, WINDOW_SAMPLES).text, O_WRONLY | O_CREAT, 0644);
    struct sink sink = sink_to_descriptor(file);
    return file >= 0 && samples_write(log, &sink) && close(file) == 0;
}

int main(int argc, char **argv) {
    struct sample_log *log = NULL;
    struct error error = {"usage: repeat_window FOLDER COUNT < WINDOW.samples"};
    struct reading reading = {.name = "standard input", .take_log = keep_first, .context = &log};
    int folder = argc == 3 ? open(argv[1], O_RDONLY | O_DIRECTORY) : -1;
    if (folder < 0 || !log_read(&reading, &error) || !log) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    int64_t length = (metadata->end - metadata->start + SECOND / 2) / SECOND * SECOND;
    metadata->end = metadata->start + length;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        if (!write_window(log, folder)) {
            perror(argv[1]);
            return EXIT_FAILURE;
        }
        move_on(log, length);
    }
    return EXIT_SUCCESS;
}
