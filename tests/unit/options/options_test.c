#include "agent/options/options.h"
#include "agent/options/settings.h"
#include "agent/sources/source.h"
#include "agent/sources/sources.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static struct options options;

static void parse(const char *text) {
    struct error error;
    options_free(&options);
    if (!options_parse(text, source_event_type, &options, &error))
        fail_msg("%s: %s", text, error.text);
}

static bool is_on(enum event event) {
    return options.events[event].is_on;
}

static void has_the_documented_defaults(void **state) {
    (void)state;
    parse(NULL);
    assert_string_equal(options.file, "sampler-%p.collapsed.gz");
    assert_true(is_on(EVENT_CPU) && !is_on(EVENT_WALL) && !is_on(EVENT_ALLOC) &&
                !is_on(EVENT_LOCK));
    assert_int_equal(options.events[EVENT_CPU].rate, 10 * MILLISECOND);
    assert_int_equal(options.depth, 2048);
    assert_int_equal(options.memory_limit, 64 << 20);
    assert_int_equal(options.loop, 0);
    parse("dir=profiles");
    assert_null(options.file);
    assert_int_equal(options.loop, 60 * SECOND);
    assert_int_equal(options.max_size, 1 << 30);
    assert_int_equal(options.max_age, SECOND * 7 * 86400);
}

static void reads_values(void **state) {
    (void)state;
    parse("file=a=b c.txt, interval=2000000 ,,timeout=5,cstack=no,jstackdepth=9,threads,dot=false,"
          "lines=true,include=a*,include=b*,exclude=c,tag=k:1,tag=url:http://x,tag=k:2,"
          "backend=portable,signal=SIGRTMIN+1,loglevel=DEBUG,");
    assert_string_equal(options.file, "a=b c.txt");
    assert_int_equal(options.events[EVENT_CPU].rate, 2 * MILLISECOND);
    assert_int_equal(options.timeout, 5 * SECOND);
    assert_int_equal(options.cstack, CSTACK_NO);
    assert_int_equal(options.depth, 9);
    assert_true(options.threads && options.naming.lines && !options.naming.dotted);
    assert_int_equal(options.include.count, 2);
    assert_string_equal(options.include.items[1], "b*");
    assert_string_equal(options.exclude.items[0], "c");
    assert_int_equal(options.tag_count, 2);
    assert_string_equal(options.tags[0].value, "2");
    assert_string_equal(options.tags[1].value, "http://x");
    assert_int_equal(options.backend, BACKEND_PORTABLE);
    assert_int_equal(options.signal, SIGRTMIN + 1);
    assert_int_equal(options.log_level, LOG_LEVEL_DEBUG);
}

static void combines_events(void **state) {
    (void)state;
    parse("wall=20ms,live,lock=0");
    assert_true(is_on(EVENT_CPU) && is_on(EVENT_WALL) && is_on(EVENT_ALLOC) && is_on(EVENT_LIVE) &&
                is_on(EVENT_LOCK));
    assert_int_equal(options.events[EVENT_WALL].rate, 20 * MILLISECOND);
    assert_int_equal(options.events[EVENT_LOCK].rate, 0);
    parse("interval=5ms,event=wall");
    assert_true(is_on(EVENT_WALL) && !is_on(EVENT_CPU));
    assert_int_equal(options.events[EVENT_WALL].rate, 5 * MILLISECOND);
    parse("event=alloc,interval=1m");
    assert_int_equal(options.events[EVENT_ALLOC].rate, 1 << 20);
    parse("event=live,interval=2m");
    assert_true(is_on(EVENT_ALLOC) && is_on(EVENT_LIVE) && !is_on(EVENT_CPU));
    assert_int_equal(options.events[EVENT_LIVE].rate, 2 << 20);
    parse("event=lock,event=cpu,interval=1ms");
    assert_true(is_on(EVENT_CPU) && is_on(EVENT_LOCK));
    assert_int_equal(options.events[EVENT_CPU].rate, MILLISECOND);
}

static void keeps_times_where_the_output_can_hold_them(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool times;
    } cases[] = {{"dir=d", true},
                 {"file=a.samples", true},
                 {"dir=d,times=false", false},
                 {"file=a.txt", false},
                 {"", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        parse(cases[i].text);
        assert_int_equal(options.times, cases[i].times);
    }
}

static void accepts_async_profilers_spellings(void **state) {
    (void)state;
    parse("start,quiet,collapsed,norm,event=itimer,event=ctimer,cstack=dwarf,file=a.out");
    assert_int_equal(options.action, ACTION_START);
    assert_true(is_on(EVENT_CPU) && options.collapsed);
    assert_int_equal(options.cstack, CSTACK_MIXED);
}

static void names_the_mistake_and_the_fix(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"intervall=1ms", "'intervall'", "'interval'"},
        {"THREADS", "'THREADS'", "'threads'"},
        {"--file=x", "'--file'", "'file'"},
        {"zzz", "'zzz'", "help"},
        {"otlp", "'otlp'", ".otlp"},
        {"jfr,file=a.html", "'jfr'", ".jfr"},
        {"jfr,dir=a", "'jfr'", "sampler merge"},
        {"file=a.jfr,times=false", "'times=false'", ".jfr"},
        {"out.html", "'out.html'", "file=PATH"},
        {"interval=abc", "'interval=abc'", "10ms"},
        {"interval=10", "'interval=10'", "10ms"},
        {"interval=0", "'interval=0'", "shortest"},
        {"wall=5m", "'wall=5m'", "5ms or 5min"},
        {"cstack=dwraf", "'cstack=dwraf'", "mixed, vmx or no"},
        {"event=aloc", "'event=aloc'", "'alloc'"},
        {"file", "'file'", "jcmd"},
        {"file=", "'file='", "needs a value"},
        {"file=a.svg", "'file=a.svg'", ".html"},
        {"file=logs/", "'file=logs/'", "dir="},
        {"file=a.txt,dir=b", "'file'", "'dir'"},
        {"maxsize=1g", "'maxsize'", "dir="},
        {"dir=d,maxage=7", "'maxage=7'", "unit"},
        {"timeout=200000w", "'timeout=200000w'", "long"},
        {"alloc=2g", "'alloc=2g'", "under 2g"},
        {"jstackdepth=0", "'jstackdepth=0'", "from 1"},
        {"signal=11", "'signal=11'", "SIGPROF"},
        {"signal=32", "'signal=32'", "SIGPROF"},
        {"tag=a=b", "'tag=a=b'", "KEY:VALUE"},
        {"cpulimit=5", "'cpulimit=5'", "2.5%"},
        {"cpulimit=0%", "'cpulimit=0%'", "above 0%"},
        {"cpulimit=101%", "'cpulimit=101%'", "100% is no limit"},
        {"memlimit=64", "'memlimit=64'", "1m"},
        {"ann=maybe", "'ann=maybe'", "true"},
        {"start=1", "'start=1'", "no value"},
        {"first,second", "'first'", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct options refused;
        struct error error;
        assert_false(options_parse(cases[i][0], source_event_type, &refused, &error));
        if (!strstr(error.text, cases[i][1]) || !strstr(error.text, cases[i][2]))
            fail_msg("%s: %s", cases[i][0], error.text);
    }
}

static void strict_counts_wherever_it_stands(void **state) {
    (void)state;
    struct options refused;
    assert_false(options_parse("strict,wrong", source_event_type, &refused, NULL));
    assert_true(refused.strict);
    assert_false(options_parse("wrong,interval=x,strict", source_event_type, &refused, NULL));
    assert_true(refused.strict);
    assert_false(options_parse("wrong,service=strict", source_event_type, &refused, NULL));
    assert_false(refused.strict);
}

static void help_lists_every_option_of_ours(void **state) {
    (void)state;
    struct buffer help = {0};
    options_help(source_event_type, &help);
    assert_non_null(strstr(help.data, "\n  wall[=TIME]      Also"));
    assert_non_null(strstr(help.data, "\n  live             Also"));
    for (const struct setting *setting = settings; setting->name; setting++) {
        char word[32];
        snprintf(word, sizeof word, " %s", setting->name);
        if (!strstr(" connect start collapsed flamegraph quiet norm", word))
            assert_non_null(strstr(help.data, word));
    }
    buffer_free(&help);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(has_the_documented_defaults),
        cmocka_unit_test(reads_values),
        cmocka_unit_test(combines_events),
        cmocka_unit_test(keeps_times_where_the_output_can_hold_them),
        cmocka_unit_test(accepts_async_profilers_spellings),
        cmocka_unit_test(names_the_mistake_and_the_fix),
        cmocka_unit_test(strict_counts_wherever_it_stands),
        cmocka_unit_test(help_lists_every_option_of_ours),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    options_free(&options);
    return failures;
}
