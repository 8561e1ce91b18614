/* A thread whose CPU clock has stood still since its last sample is still there, and is not woken:
 * its stay grows. The others need a signal. Looks, signals and reads of /proc are paid from one
 * allowance, so their cost does not grow with the number of threads. */
#include "agent/sources/wall/watch.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/allowance.h"
#include "agent/sources/wall/ration.h"
#include "agent/sources/wall/stays.h"
#include "agent/threads/labels.h"
#include "agent/threads/scheduler.h"
#include "agent/threads/span_cells.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <stdlib.h>

enum {
    /* With more threads than this, each gets a look only every few ticks. Then it misses the caches
     * and costs more, so there are fewer of them. */
    MANY_THREADS = 320,
    LOOKS_AMONG_MANY = 128,
    DORMANT_LOOKS = 96,

    /* Real-time signals would pile up for a thread that blocks them. */
    TICKS_PER_REMINDER = 16,
    MOST_FORK_SKIPS = 1 << 14,
    /* A busy thread uses at least one part in so many of a processor. */
    BUSY_SHARE = 16,
    /* While reads are dear, only these relapses are checked that the clock seems to settle. */
    CHECKED_ONE_IN = 16,
};

/* The CPU time that going back to sleep after a signal takes: as a rule, and at the very most. */
#define USUAL_RELAPSE (50 * MICROSECOND)
#define LONGEST_RELAPSE (2 * MILLISECOND)
/* A stay that has lasted this long is worth being sure of, and is presumed to go on. */
#define LONG_STAY (500 * MILLISECOND)
#define DORMANCY (5 * SECOND)
#define SLOW_ANSWER (2 * MILLISECOND)
#define OVERDUE_ANSWER (500 * MILLISECOND)
#define LOST_ANSWER (10 * SECOND)
/* For how long scarce processors, and thinning, are remembered. */
#define MEMORY (5 * SECOND)

/* How well it is known that the thread went back to the wait in which it was sampled. */
enum certainty {
    UNSEEN,
    LIKELY_THERE, /* by its clock alone */
    DOUBTFUL,     /* only a second sample can tell */
    CERTAIN,
};

struct watch {
    /* In ticked time. */
    int64_t looked_at;
    int64_t moved_at;
    uint32_t fork_skips_left;
    bool is_dormant;

    bool is_known;
    bool was_doubted;
    enum certainty certainty;
    uint32_t generation; /* the slot's */
    uint32_t question;
    uint32_t stay; /* 0 if the thread's place is not known */
    uint32_t unanswered_ticks;
    uint32_t fork_skips;
    int64_t overdue;  /* the time for which it has not answered, as of the last look */
    int64_t cpu_time; /* at the last look */
    int64_t sampled_cpu_time;
    uint64_t sampled_task;
    struct turns turns; /* in its stay, if they were read */
};

static struct {
    struct tick tick;
    int64_t time; /* ticked */
    uint64_t tick_count;
    uint64_t random;
    pid_t pid;
    int64_t mean_relapse;
    int64_t scarce_until;
    int64_t thinned_until;

    struct watch *watches;
    struct candidate *candidates;
    size_t count, watch_capacity, candidate_capacity, candidate_count;
    size_t active_count, dormant_count;

    atomic_bool wants_resampling;
    _Atomic int64_t unanswered;
    atomic_size_t memory;
} all;

static bool are_cpus_scarce(void) {
    return all.tick.now < all.scarce_until;
}

/* Pays for a read that tells a wait for a processor from other waits, if there may be any. */
static bool buys_scheduler_read(void) {
    if (!are_cpus_scarce() || !allowance_is_ample())
        return false;
    allowance_pay(READ_PRICE);
    return true;
}

/* A hash of the thread's labels and span; 0 if it has neither. */
static uint64_t task_of(const struct thread *thread) {
    const struct label_store *store = label_store;
    uint32_t number = thread->label_block;
    const struct label_block *block = store && number ? &store->blocks[number] : NULL;
    size_t size = block ? smaller(block->size, sizeof block->text) : 0;
    return (size ? hash_bytes(block->text, size) : 0) ^ span_of_thread(thread, 0).id;
}

static void end_stay(struct watch *watch) {
    if (!watch->stay)
        return;
    struct stay *stay = stay_at(watch->stay);
    stay->idle_since = 0;
    stay->is_over = true;
    watch->stay = 0;
    watch->moved_at = all.time;
}

static void send_signal(const struct thread *thread) {
    allowance_pay(SIGNAL_PRICE);
    timers_signal_thread(thread, all.pid);
}

static void ask(struct thread *thread, struct watch *watch, int64_t weight) {
    uint32_t number = stays_take();
    if (!number) {
        capture_state.dropped[EVENT_WALL].weight += weight;
        capture_state.dropped[EVENT_WALL].samples++;
        return;
    }
    struct stay *stay = stay_at(number);
    stay->question = ++watch->question;
    stay->interval = all.tick.interval;
    stay->tick_time = all.tick.time;
    stay->weight = weight;
    stay->stillness = all.time - watch->moved_at;
    stay->cpu_time = watch->cpu_time - watch->sampled_cpu_time;
    stay->was_tick_late = all.tick.is_late;
    stay->were_cpus_scarce = are_cpus_scarce();
    /* Its wait may end before it gets a processor to answer on. */
    stay->asleep = buys_scheduler_read() && scheduler_is_blocked(thread->tid) ? weight : 0;
    stay->asked_at = clock_now(CLOCK_MONOTONIC);
    stay->thread = thread->number;

    watch->stay = number;
    watch->overdue = 0;
    watch->certainty = UNSEEN;
    watch->turns = (struct turns){0};
    watch->sampled_cpu_time = watch->cpu_time;
    watch->sampled_task = task_of(thread);
    thread->wall.stay = number;
    thread->wall.question = watch->question;
    thread->wall.request = weight;
    send_signal(thread);
}

/* The sample that is yet to come stands for this time too. */
static void await_answer(struct thread *thread, struct watch *watch, int64_t time) {
    struct stay *stay = stay_at(watch->stay);
    if (all.tick.now - stay->asked_at > LOST_ANSWER) {
        all.unanswered += time;
        time = 0;
    } else if (all.tick.now - stay->asked_at > SLOW_ANSWER) {
        all.scarce_until = all.tick.now + MEMORY;
    }
    if (buys_scheduler_read() && scheduler_is_blocked(thread->tid))
        stay->asleep += time;
    int64_t request = thread->wall.request;
    while (request &&
           !atomic_compare_exchange_weak(&thread->wall.request, &request, request + time))
        continue;
    if (request && clock_now(thread_cpu_clock(thread->tid)) != 0)
        watch->overdue = request + time;
    if (!request)
        stay->extension += time;
    else if (++watch->unanswered_ticks % TICKS_PER_REMINDER == 0 && !allowance_is_overdrawn())
        send_signal(thread);
}

/* The signal itself has made the thread run, so its clock cannot tell whether it went straight back
 * to the same wait. It did if it has gone to sleep just once, unless the wait ended meanwhile,
 * which is worth a second sample if that took long. UNSEEN if it has moved. */
static enum certainty ask_about_relapse(const struct thread *thread, struct watch *watch) {
    const struct wall_exchange *answer = &thread->wall;
    bool was_quick = watch->cpu_time - answer->cpu_time <= USUAL_RELAPSE;
    allowance_pay(READ_PRICE);
    watch->turns = scheduler_turns(thread->tid);
    if (watch->turns.count != answer->turns) {
        allowance_pay(READ_PRICE);
        long sleeps = answer->sleeps < 0 ? -1 : scheduler_sleeps(thread->tid);
        if (sleeps < 0 ? !was_quick : sleeps > answer->sleeps + 1)
            return UNSEEN;
        was_quick = sleeps < 0;
    }
    return was_quick || watch->was_doubted ? CERTAIN : DOUBTFUL;
}

/* To wake and sleep once more would have taken at least as long again as a relapse does. */
static enum certainty judge_relapse(const struct thread *thread, struct watch *watch) {
    int64_t used = watch->cpu_time - thread->wall.cpu_time;
    if (!thread->wall.was_waiting || used > LONGEST_RELAPSE ||
        task_of(thread) != watch->sampled_task)
        return UNSEEN;
    if (!allowance_is_ample() && hash_draw(&all.random) % CHECKED_ONE_IN != 0) {
        if (used <= all.mean_relapse * 3 / 2)
            return LIKELY_THERE;
        if (used > USUAL_RELAPSE)
            return UNSEEN;
    }
    enum certainty certainty = ask_about_relapse(thread, watch);
    if (certainty == CERTAIN && used <= USUAL_RELAPSE)
        all.mean_relapse += (used - all.mean_relapse) / 8;
    return certainty;
}

/* A woken thread's clock stands still until it gets a processor, so that time went to its wait. */
static void note_wake_delay(const struct thread *thread, struct watch *watch, int64_t gap) {
    if (!watch->turns.count || !buys_scheduler_read())
        return;
    struct turns turns = scheduler_turns(thread->tid);
    int64_t delay = turns.delay - watch->turns.delay;
    /* Any turns but the first were since the last look, and count through samples. */
    if (turns.count > watch->turns.count)
        stay_at(watch->stay)->wake_delay =
            later(delay / (turns.count - watch->turns.count), delay - gap);
}

static bool is_in_its_stay(const struct thread *thread, struct watch *watch, bool has_run,
                           int64_t gap) {
    const struct stay *stay = stay_at(watch->stay);
    if (watch->certainty == UNSEEN) {
        if (thread->wall.time - stay->asked_at > SLOW_ANSWER)
            all.scarce_until = all.tick.now + MEMORY;
        watch->certainty = judge_relapse(thread, watch);
    } else if (has_run) {
        note_wake_delay(thread, watch, gap);
        watch->certainty = UNSEEN;
    } else if (watch->certainty == LIKELY_THERE && stay->extension >= LONG_STAY &&
               !allowance_is_overdrawn()) {
        watch->certainty = ask_about_relapse(thread, watch);
    }
    bool is_doubted =
        watch->certainty == DOUBTFUL && (allowance_is_ample() || stay->extension >= LONG_STAY);
    watch->was_doubted = is_doubted;
    return watch->certainty != UNSEEN && !is_doubted;
}

/* Each signal starts a fork over, so one that keeps being hit is left alone for ever longer. */
static bool makes_way_for_fork(const struct thread *thread, struct watch *watch) {
    if (!thread->wall.was_forking)
        watch->fork_skips = 0;
    if (!thread->wall.was_forking || stay_at(watch->stay)->extension > 0)
        return false;
    watch->fork_skips_left = watch->fork_skips =
        smaller(2 * watch->fork_skips + 1, MOST_FORK_SKIPS);
    return true;
}

static void extend_stay(const struct watch *watch, int64_t time) {
    struct stay *stay = stay_at(watch->stay);
    stay->extension += time;
    if (stay->extension >= LONG_STAY)
        stay->idle_since = all.time - stay->extension;
}

static enum need need_of(const struct thread *thread, int64_t cpu_time, int64_t gap) {
    if (cpu_time >= gap / BUSY_SHARE)
        return NEED_BUSY;
    if (task_of(thread))
        return NEED_LABELLED;
    return cpu_time == 0 ? NEED_LASTING : NEED_PASSING;
}

/* False if the slot is vacant. */
static bool follow_slot(struct thread *thread, struct watch *watch) {
    if (watch->is_known && watch->generation != thread->generation) {
        if (watch->stay && thread->wall.answer != watch->question)
            all.unanswered += watch->overdue;
        thread->wall.request = 0;
        end_stay(watch);
        watch->is_known = watch->is_dormant = false;
    }
    if (!watch->is_known && thread->tid)
        *watch = (struct watch){.is_known = true,
                                .generation = thread->generation,
                                .question = thread->wall.question + 1,
                                .looked_at = watch->looked_at};
    return watch->is_known;
}

/* A look stands for all the time since the last one, as a sample at a longer interval would. */
static void look_at(struct thread *thread, struct watch *watch, bool resamples) {
    int64_t gap = all.time - watch->looked_at;
    watch->looked_at = all.time;
    if (!follow_slot(thread, watch) || gap == 0)
        return;
    if (watch->stay && thread->wall.answer != watch->question) {
        await_answer(thread, watch, gap);
        return;
    }
    if (watch->stay && (watch->fork_skips_left || makes_way_for_fork(thread, watch))) {
        watch->fork_skips_left--;
        stay_at(watch->stay)->extension += gap;
        return;
    }

    allowance_pay(all.active_count > MANY_THREADS * allowance_scale() ? CROWD_LOOK_PRICE
                  : watch->is_dormant                                 ? COLD_LOOK_PRICE
                                                                      : LOOK_PRICE);
    int64_t cpu_time = clock_now(thread_cpu_clock(thread->tid));
    if (cpu_time == 0) { /* it has ended */
        end_stay(watch);
        return;
    }
    int64_t used = cpu_time - watch->cpu_time;
    if (!watch->cpu_time) /* it may have run for days */
        watch->sampled_cpu_time = later(cpu_time - gap, 0);
    if (used || !watch->cpu_time)
        watch->moved_at = all.time;
    watch->cpu_time = cpu_time;
    watch->is_dormant = all.time - watch->moved_at >= DORMANCY;

    if (watch->stay && is_in_its_stay(thread, watch, used != 0, gap)) {
        int64_t held_back = resamples ? all.tick.time : 0;
        extend_stay(watch, gap - held_back);
        gap = held_back;
    }
    if (gap == 0)
        return;
    end_stay(watch);
    all.candidates[all.candidate_count++] =
        (struct candidate){thread->number, need_of(thread, used, gap), gap};
}

static void follow_table(void) {
    size_t wanted = thread_table.slot_count + 1, count = wanted;
    size_t item_size = sizeof *all.watches + sizeof *all.candidates;
    if (count > all.watch_capacity && !budget_claim(all.memory, count * item_size))
        count = all.watch_capacity;
    if (!array_grow_zeroed(&all.watches, &all.watch_capacity, count, sizeof *all.watches) ||
        !array_grow_zeroed(&all.candidates, &all.candidate_capacity, count, sizeof *all.candidates))
        count = all.count;
    if (count < wanted)
        notice_raise("wall_memory", LOG_LEVEL_WARN,
                     "wall leaves out some threads for lack of memory; raise memlimit");
    for (; all.count < count; all.count++) {
        all.watches[all.count].looked_at = all.time - all.tick.time;
        all.active_count++;
    }
    all.memory = all.watch_capacity * item_size;
}

static size_t stride_for(size_t threads, size_t most, size_t looks) {
    size_t scale = allowance_scale();
    return all.tick.is_thorough || threads <= most * scale ? 1 : threads / (looks * scale) + 1;
}

/* Returns at every how many ticks a thread that is not dormant gets a look. */
static size_t look_at_all(bool resamples) {
    size_t stride = stride_for(all.active_count, MANY_THREADS, LOOKS_AMONG_MANY);
    size_t room = MANY_THREADS - smaller(all.active_count, MANY_THREADS - DORMANT_LOOKS);
    size_t dormant_stride = larger(stride, stride_for(all.dormant_count, room, DORMANT_LOOKS));
    size_t dormant_count = 0, active_count = 0;
    all.candidate_count = 0;
    all.tick_count++;
    for (uint32_t number = 1; number < all.count; number++) {
        struct watch *watch = &all.watches[number];
        if ((all.tick_count + number) % (watch->is_dormant ? dormant_stride : stride) == 0)
            look_at(thread_at(number), watch, resamples);
        dormant_count += watch->is_dormant;
        active_count += watch->is_known && !watch->is_dormant;
    }
    all.active_count = active_count;
    all.dormant_count = dormant_count;
    return stride;
}

static void tell_of_thinning(bool is_thinned) {
    if (is_thinned && !all.thinned_until)
        notice_raise("wall_thinned", LOG_LEVEL_INFO,
                     "too many threads are on the move for wall to sample each at every tick; "
                     "it draws some, which stand for the rest, so totals hold but a single "
                     "thread's are rough and short waits are missed");
    if (is_thinned) {
        all.thinned_until = all.tick.now + MEMORY;
    } else if (all.thinned_until && all.tick.now >= all.thinned_until) {
        all.thinned_until = 0;
        notice_withdraw("wall_thinned");
    }
}

void watch_tick(const struct tick *tick) {
    bool resamples = tick->time > 0 && atomic_exchange(&all.wants_resampling, false);
    all.tick = *tick;
    all.tick.is_thorough |= resamples;
    all.time += tick->time;
    if (!all.pid) {
        all.pid = getpid();
        all.random = hash_word(tick->now);
    }
    if (tick->is_late)
        all.scarce_until = tick->now + MEMORY;
    allowance_renew(tick->interval);

    follow_table();
    size_t stride = look_at_all(resamples);
    if (all.tick.is_thorough)
        allowance_fill();
    size_t signals = allowance_signals();
    ration_signals(all.candidates, all.candidate_count, signals, &all.random);
    for (size_t i = 0; i < all.candidate_count; i++) {
        const struct candidate *candidate = &all.candidates[i];
        if (candidate->weight)
            ask(thread_at(candidate->thread), &all.watches[candidate->thread], candidate->weight);
    }
    stays_ticked_time = all.time;
    tell_of_thinning(stride > 1 || all.candidate_count > signals);
}

static bool is_unanswered(uint32_t number) {
    const struct watch *watch = &all.watches[number];
    const struct thread *thread = thread_at(number);
    return watch->stay && watch->generation == thread->generation &&
           thread->wall.answer != watch->question;
}

bool watch_awaits_answers(void) {
    for (uint32_t number = 1; number < all.count; number++) {
        if (is_unanswered(number))
            return true;
    }
    return false;
}

void watch_give_up_waiting(void) {
    for (uint32_t number = 1; number < all.count; number++) {
        _Atomic int64_t *standing = &thread_at(number)->wall.request;
        int64_t request = is_unanswered(number) ? *standing : 0;
        if (request > 1 &&
            all.tick.now - stay_at(all.watches[number].stay)->asked_at >= OVERDUE_ANSWER &&
            atomic_compare_exchange_strong(standing, &request, 1)) {
            all.unanswered += request;
            all.watches[number].overdue = 0;
        }
    }
}

void watch_end(void) {
    for (uint32_t number = 1; number < all.count; number++) {
        thread_at(number)->wall.request = 0;
        end_stay(&all.watches[number]);
    }
    free(all.watches);
    free(all.candidates);
    all.watches = NULL;
    all.candidates = NULL;
    all.count = all.watch_capacity = all.candidate_capacity = 0;
    all.memory = 0;
    all.active_count = all.dormant_count = 0;
    all.thinned_until = 0;
    notice_withdraw("wall_thinned");
    notice_withdraw("wall_memory");
}

void watch_resample(void) {
    all.wants_resampling = true;
}

int64_t watch_take_unanswered(void) {
    return atomic_exchange(&all.unanswered, 0);
}

size_t watch_memory(void) {
    return all.memory;
}
