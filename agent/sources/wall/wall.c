/* The event `wall`: samples every thread at a steady rate. The ticker asks for the samples and
 * measures each one's stay. This is the drain thread's side, which makes rows of the two. */
#include "agent/sources/wall/wall.h"

#include "agent/profile/window.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/pause/held.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/stays.h"
#include "agent/sources/wall/ticker.h"
#include "agent/sources/wall/unmounted.h"
#include "agent/sources/wall/virtual_stack.h"
#include "agent/sources/wall/watch.h"

/* A thread that takes longer to answer was not on a processor. */
#define PROMPT_ANSWER (200 * MICROSECOND)

enum {
    /* How many samples' worth of CPU time a thread may have in hand, or owe. */
    BALANCE_SAMPLES = 6
};

/* One thread's. */
struct account {
    uint32_t stay; /* the one that has its open row, or 0 */
    uint32_t question;
    pid_t tid;
    int64_t cpu_balance; /* used, and not yet counted as running */
};

static atomic_bool is_on;

static struct {
    struct account *accounts;
    size_t capacity;
    size_t window_count;
} wall;

static bool start(const struct source_setup *setup, struct error *error) {
    if (!stays_open())
        return fail(error, "out of memory");
    is_on = timers_open(setup->options->signal, error) && ticker_start(setup->rate, error);
    if (is_on)
        unmounted_start(setup->jni, setup->rate);
    return is_on;
}

static void halt(void) {
    is_on = false;
    unmounted_stop();
    ticker_halt();
}

static void stop(JNIEnv *jni) {
    (void)jni;
    halt();
    ticker_stop();
}

static void catch_up(bool is_jvm_ending) {
    (void)is_jvm_ending;
    ticker_catch_up();
}

static struct subject subject_of(const struct stay *stay) {
    return (struct subject){stay->thread, stay->question};
}

static bool has_open_row(const struct stay *stay) {
    return stay->is_recorded && stay_at(wall.accounts[stay->thread].stay) == stay;
}

/* Among many threads an idle one is seldom looked at, and may turn out to have left. */
static void count_extension(struct stay *stay) {
    int64_t ticked = stays_ticked_time, idle_since = stay->idle_since;
    int64_t extension = idle_since ? ticked - idle_since : stay->extension;
    if (extension > stay->counted)
        windows_extend(EVENT_WALL, subject_of(stay), extension - stay->counted);
    else if (extension < stay->counted)
        windows_shorten(EVENT_WALL, subject_of(stay), stay->counted - extension, THREAD_STATE_NONE);
    stay->counted = extension;
    int64_t wake_delay = stay->is_over ? atomic_exchange(&stay->wake_delay, 0) : 0;
    if (wake_delay > 0)
        windows_shorten(EVENT_WALL, subject_of(stay), wake_delay, THREAD_STATE_RUNNABLE);
}

/* Its row stays open, as the next sample may be of the same wait. */
static void finish_stay(struct account *account) {
    struct stay *stay = stay_at(account->stay);
    account->stay = 0;
    if (stay)
        count_extension(stay);
}

static const struct java_method *last_java_method(const struct stack *stack) {
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i] && frame_is_java(stack->frames[i]))
            return stack->frames[i]->method;
    }
    return NULL;
}

/* The last Java frame tells what kind of wait it is. `state` is what the handler saw. */
static enum thread_state kind_of_wait(enum thread_state state, const struct stack *stack) {
    static const struct {
        const char *class_name;
        const char *method_prefix; /* the JDKs have sleep, sleep0 and sleepNanos0 */
        enum thread_state state;
    } waits[] = {
        {"java/lang/Thread", "sleep", THREAD_STATE_SLEEPING},
        {"java/lang/Object", "wait", THREAD_STATE_WAITING},
        {"jdk/internal/misc/Unsafe", "park", THREAD_STATE_PARKED},
        {"sun/misc/Unsafe", "park", THREAD_STATE_PARKED},
    };
    const struct java_method *method = last_java_method(stack);
    if (!method)
        return THREAD_STATE_IN_SYSTEM_CALL;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        if (strcmp(method->class_name, waits[i].class_name) == 0 &&
            strncmp(method->name, waits[i].method_prefix, strlen(waits[i].method_prefix)) == 0)
            return waits[i].state;
    }
    return state == THREAD_STATE_BLOCKED ? state : THREAD_STATE_IN_SYSTEM_CALL;
}

enum thread_state wall_state_of_wait(const struct observation *observation) {
    return is_held_by_pause(observation)
               ? THREAD_STATE_PAUSED
               : kind_of_wait(observation->sample->state, &observation->stack);
}

/* How much of `time`, for which the thread was not asleep, it had a processor. A signal cannot
 * tell: the ticker displaces a thread when it wakes, and is throttled along with all of them. So
 * wherever processors were short, a thread runs for no longer than its clock has. */
static int64_t time_running(const struct observation *observation, const struct stay *stay,
                            struct account *account, int64_t time) {
    int64_t most = BALANCE_SAMPLES * stay->weight;
    bool was_prompt =
        !stay->was_tick_late && observation->sample->time - stay->asked_at < PROMPT_ANSWER;
    int64_t running = time;
    if (!was_prompt &&
        kind_of_wait(THREAD_STATE_NONE, &observation->stack) != THREAD_STATE_IN_SYSTEM_CALL)
        running = 0; /* it was woken, and had yet to leave its wait */
    else if (!was_prompt || (stay->were_cpus_scarce && account->cpu_balance <= -most))
        running = (account->cpu_balance + stay->interval / 2) / stay->interval * stay->interval;
    running = later(sooner(running, time), 0);
    account->cpu_balance = later(sooner(account->cpu_balance - running, most), -most);
    return running;
}

static void record_sample(const struct observation *observation, struct sample *sample) {
    struct observation refined = *observation;
    refined.sample = sample;
    virtual_stack_refine_mounted(&refined.stack, sample);
    windows_record(&refined);
}

/* The start is known only to within an interval. The weight is no measure of the length if the
 * sample stands for other threads too, or for ticks that were left out. */
static void date_wait(struct sample *sample, const struct stay *stay, int64_t before,
                      int64_t after) {
    sample->time = stay->asked_at;
    if (before + after > 0 || (int64_t)sample->weight != stay->interval) {
        sample->time -= before + stay->interval / 2;
        sample->duration = before + stay->interval + after;
    }
}

/* Records what came before the thread's last state, and leaves that in `sample`. */
static void divide_time_awake(const struct observation *observation, const struct stay *stay,
                              struct account *account, struct sample *sample) {
    int64_t weight = (int64_t)sample->weight, asleep = sooner(stay->asleep, weight);
    int64_t running = time_running(observation, stay, account, weight - asleep);
    int64_t runnable = weight - asleep - running;
    int64_t unanswered = later(weight - stay->weight, 0);
    struct sample parts[] = {*sample, *sample, *sample};
    parts[0].state = asleep ? wall_state_of_wait(observation) : THREAD_STATE_NONE;
    parts[0].weight = asleep;
    date_wait(&parts[0], stay, stay->stillness, later(asleep - stay->weight, 0));
    parts[1].state = THREAD_STATE_RUNNABLE;
    parts[1].weight = runnable;
    date_wait(&parts[1], stay, later(sooner(stay->tick_time, runnable) - stay->interval, 0),
              later(sooner(unanswered, runnable - stay->tick_time), 0));
    parts[2].weight = running;

    size_t last = running ? 2 : runnable ? 1 : 0;
    for (size_t i = 0; i < last; i++) {
        parts[i].subject = (struct subject){0};
        if (parts[i].weight)
            record_sample(observation, &parts[i]);
    }
    *sample = parts[last];
}

static struct account *account_of(const struct sample *sample) {
    if (!array_grow_zeroed(&wall.accounts, &wall.capacity, sample->thread + 1,
                           sizeof *wall.accounts))
        return NULL;
    struct account *account = &wall.accounts[sample->thread];
    if (account->tid != sample->tid)
        account->cpu_balance = 0;
    account->tid = sample->tid;
    return account;
}

/* The handler has put the stay's number in place of the subject's. */
static void record_stay(const struct observation *observation, struct stay *stay,
                        struct account *account) {
    struct sample sample = *observation->sample;
    sample.subject = subject_of(stay);
    account->cpu_balance += stay->cpu_time;
    if (sample.state == THREAD_STATE_RUNNING) {
        divide_time_awake(observation, stay, account, &sample);
    } else {
        sample.state = wall_state_of_wait(observation);
        date_wait(&sample, stay, stay->stillness, later((int64_t)sample.weight - stay->weight, 0));
        /* The JVM's periodic threads would make most of an idle process's rows. */
        sample.is_same_wait |= !last_java_method(&observation->stack);
    }

    stay->is_recorded = true;
    if (account->stay && (int32_t)(stay->question - account->question) < 0) {
        /* A later sample has overtaken it through another lane, so its stay is over. */
        sample.subject = (struct subject){0};
        sample.weight += stay->extension;
        if (stay->extension && !sample.duration) {
            sample.time -= stay->interval / 2;
            sample.duration = stay->interval;
        }
        sample.duration += stay->extension;
    } else {
        finish_stay(account);
        account->stay = observation->sample->subject.number;
        account->question = stay->question;
    }
    record_sample(observation, &sample);
}

static void record(const struct observation *observation) {
    struct sample sample = *observation->sample;
    struct stay *stay = stay_at(sample.subject.number);
    struct account *account = account_of(&sample);
    if (account && stay && stay->thread == sample.thread &&
        stay->question == sample.subject.generation && !stay->is_recorded) {
        record_stay(observation, stay, account);
        return;
    }
    sample.subject = (struct subject){0};
    if (sample.state != THREAD_STATE_RUNNING)
        sample.state = wall_state_of_wait(observation);
    record_sample(observation, &sample);
}

/* A stay goes one round after it is found to be over, so that its sample has surely been read. */
static void sweep_stays(void) {
    struct stay *stay;
    for (uint32_t number = 1; (stay = stay_at(number)); number++) {
        if (!stay->is_due_to_go) {
            stay->is_due_to_go = stay->is_over;
            continue;
        }
        if (has_open_row(stay)) {
            finish_stay(&wall.accounts[stay->thread]);
            windows_end(EVENT_WALL, subject_of(stay));
        } else if (!stay->is_recorded && stay->extension) {
            windows_record_dropped(EVENT_WALL, 0, stay->extension);
        }
        stays_return(number);
    }
}

static size_t collect(int64_t now) {
    sweep_stays();
    const struct sample sample = {
        .time = now, .weight = watch_take_unanswered(), .event = EVENT_WALL};
    if (sample.weight)
        windows_record(
            &(struct observation){.sample = &sample, .sole_frame = "[incomplete:no_answer]"});
    return sample.weight > 0;
}

/* A session that has just begun lacks the stacks of the idle threads. */
static void notice_new_window(void) {
    size_t count = 0;
    for (struct window *window = NULL; (window = window_after(window));)
        count += window_health(window, EVENT_WALL) != NULL;
    if (count > wall.window_count)
        watch_resample();
    wall.window_count = count;
}

static int64_t tick(int64_t now) {
    notice_new_window();
    if (is_on)
        timers_maintain(now, true);
    return unmounted_tick(now);
}

static void settle(void) {
    for (size_t number = 1; number < wall.capacity; number++) {
        struct stay *stay = stay_at(wall.accounts[number].stay);
        if (stay)
            count_extension(stay);
    }
}

static size_t memory(void) {
    return wall.capacity * sizeof *wall.accounts + stays_memory() + watch_memory() +
           unmounted_memory();
}

const struct source wall_source = {
    .type = {.name = "wall",
             .help = "Also sample every thread, running or not (50ms)",
             .unit = UNIT_INTERVALS,
             .traits = TRAIT_STATE_LEAF,
             .rate_kind = RATE_TIME,
             .default_rate = 50 * MILLISECOND,
             .least_rate = 100 * MICROSECOND},
    .counts_without_samples = true,
    .start = start,
    .stop = stop,
    .catch_up = catch_up,
    .halt = halt,
    .record = record,
    .collect = collect,
    .tick = tick,
    .settle = settle,
    .memory = memory,
};
