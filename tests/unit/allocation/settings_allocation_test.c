/* Each allocation fails in turn while options, path patterns and the files of `push` are read. */
#include "agent/options/options.h"
#include "agent/store/pattern.h"
#include "cli/push/credentials.h"
#include "cli/push/ledger.h"
#include "tests/fuzz/failing_allocator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/sources/sources.h"
#include "tests/unit/unit.h"

static void assert_blames_memory(const struct error *error) {
    assert_true(allocation_has_failed());
    assert_non_null(strstr(error->text, "memory"));
}

static void with_file(const char *text, void (*attempt)(void *path)) {
    char path[] = "/tmp/sampler-test-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    assert_true(fail_each_allocation(attempt, path) > 0);
    unlink(path);
}

static void parse_options(void *text) {
    struct options options;
    struct error error;
    if (!options_parse(text, source_event_type, &options, &error)) {
        assert_blames_memory(&error);
        return;
    }
    assert_int_equal(options.tag_count, 2);
    assert_string_equal(options.dir, "windows");
    options_free(&options);
}

static void options_are_whole_or_refused(void **state) {
    (void)state;
    char text[] = "dir=windows,tag=a:b,tag=c:d,include=a*,exclude=b*,service=shop,log=agent.log";
    assert_true(fail_each_allocation(parse_options, text) > 0);
}

static void prepare_pattern(void *text) {
    struct buffer pattern = {0};
    struct error error;
    unsigned fields = 0;
    if (pattern_prepare(text, &(struct window_id){.pid = 7}, &pattern, &fields, &error))
        assert_string_equal(pattern.data, "app-7.%e.txt");
    else
        assert_blames_memory(&error);
    buffer_free(&pattern);
}

static void a_pattern_is_whole_or_refused(void **state) {
    (void)state;
    char text[] = "app-%p.%e.txt";
    assert_true(fail_each_allocation(prepare_pattern, text) > 0);
}

static void read_credentials(void *path) {
    struct credentials credentials = {0};
    struct error error;
    if (credentials_read(&credentials, path, &error))
        assert_string_equal(credentials_get(&credentials, CREDENTIAL_BASIC), "bWU6c2VjcmV0");
    else
        assert_true(allocation_has_failed());
    credentials_free(&credentials);
}

static void credentials_are_whole_or_refused(void **state) {
    (void)state;
    with_file("user=me\npassword=secret\n", read_credentials);
}

#define SENT_WINDOW "20240504T120000Z-web1-4242-9f3c61d07a5be284.cpu.collapsed.gz"

static void open_ledger(void *path) {
    struct error error;
    struct ledger *ledger = ledger_open(path, &error);
    if (!ledger) {
        assert_blames_memory(&error);
        return;
    }
    stop_failing_allocations();
    struct window_id id;
    enum window_file file;
    assert_true(window_name_parse(SENT_WINDOW, &id, &file));
    assert_int_equal(ledger_find(ledger, &id)->state, STATE_SENT);
    ledger_close(ledger);
}

static void a_ledger_forgets_nothing(void **state) {
    (void)state;
    with_file("sampler push state 1\nsent 1 0 " SENT_WINDOW "\n", open_ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_are_whole_or_refused),
        cmocka_unit_test(a_pattern_is_whole_or_refused),
        cmocka_unit_test(credentials_are_whole_or_refused),
        cmocka_unit_test(a_ledger_forgets_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
