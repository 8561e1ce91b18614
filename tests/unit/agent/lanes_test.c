#include "agent/capture/lanes.h"
#include "support/hash.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "tests/unit/unit.h"

enum {
    CAPACITY = 32 << 10,
    LANE_COUNT = 3,
    PRODUCERS = 12,
    RECORDS_EACH = 5000,
    LONGEST_PAYLOAD = 700,
};

struct record {
    uint32_t producer;
    uint32_t sequence;
    unsigned char payload[];
};

static struct lanes lanes;
static uint64_t storage[LANE_COUNT][CAPACITY / sizeof(uint64_t)];
static atomic_uint finished_producers;

static int set_up(void **state) {
    (void)state;
    memset(&lanes, 0, sizeof lanes);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        lanes.lane[i].ring.bytes = (unsigned char *)storage[i];
        lanes.lane[i].ring.capacity = CAPACITY;
    }
    lanes.count = LANE_COUNT;
    return 0;
}

static size_t size_of(uint32_t producer, uint32_t sequence) {
    return sizeof(struct record) + hash_word((uint64_t)producer << 32 | sequence) % LONGEST_PAYLOAD;
}

static bool put(struct ring *ring, uint32_t producer, uint32_t sequence) {
    size_t size = size_of(producer, sequence);
    struct record *record = ring_reserve(ring, size);
    if (!record)
        return false;
    record->producer = producer;
    record->sequence = sequence;
    memset(record->payload, (unsigned char)(producer + sequence), size - sizeof *record);
    ring_publish(ring);
    return true;
}

static bool take(struct ring *ring, struct record *head) {
    size_t size;
    const struct record *record = ring_front(ring, &size);
    if (!record)
        return false;
    assert_int_equal(size, size_of(record->producer, record->sequence));
    size_t wrong = 0;
    for (size_t i = 0; i < size - sizeof *record; i++)
        wrong += record->payload[i] != (unsigned char)(record->producer + record->sequence);
    assert_int_equal(wrong, 0);
    *head = *record;
    ring_pop(ring);
    return true;
}

static void records_keep_their_order_around_the_end(void **state) {
    (void)state;
    struct ring *ring = &lanes.lane[0].ring;
    struct record head;
    uint32_t written = 0;
    for (uint32_t read = 0; read < 2000; read++) {
        while (put(ring, 0, written))
            written++;
        assert_true(ring_used(ring) <= CAPACITY);
        assert_true(take(ring, &head));
        assert_int_equal(head.sequence, read);
    }
}

static void a_reservation_is_unseen_until_published(void **state) {
    (void)state;
    struct ring *ring = &lanes.lane[0].ring;
    size_t size;
    assert_non_null(ring_reserve(ring, 100));
    assert_null(ring_front(ring, &size));
    assert_null(ring_reserve(ring, CAPACITY));
    assert_null(ring_reserve(ring, SIZE_MAX));
}

static void only_an_empty_and_unclaimed_lane_rewinds(void **state) {
    (void)state;
    struct lane *lane = &lanes.lane[0];
    struct record head;
    for (uint32_t i = 0; i < 200; i++)
        assert_true(put(&lane->ring, 0, i) && take(&lane->ring, &head));
    assert_true(put(&lane->ring, 0, 200));
    lane_rewind(lane);
    assert_true(take(&lane->ring, &head));

    assert_true(lane_try_claim(lane));
    lane_rewind(lane);
    assert_int_not_equal(lane->ring.head, 0);
    lane_release(lane);
    lane_rewind(lane);
    assert_int_equal(lane->ring.head, 0);
}

static void a_stalled_producer_holds_one_lane(void **state) {
    (void)state;
    uint8_t preferred = 0;
    assert_ptr_equal(lanes_claim(&lanes, &preferred), &lanes.lane[0]);
    assert_ptr_equal(lanes_claim(&lanes, &preferred), &lanes.lane[1]);
    assert_ptr_equal(lanes_claim(&lanes, &preferred), &lanes.lane[2]);
    assert_false(lanes.were_all_claimed);
    assert_null(lanes_claim(&lanes, &preferred));
    assert_true(lanes.were_all_claimed);

    lane_release(&lanes.lane[1]);
    lane_release(&lanes.lane[2]);
    assert_ptr_equal(lanes_claim(&lanes, &preferred), &lanes.lane[2]);
}

static uint8_t shared_preference;
static volatile sig_atomic_t interruptions;

static void claim_and_release(int signal) {
    struct lane *lane = lanes_claim(&lanes, &shared_preference);
    if (lane)
        lane_release(lane);
    interruptions += signal != 0;
}

static void a_claim_that_a_handler_interrupts_gets_the_lane_that_it_claimed(void **state) {
    (void)state;
    const struct itimerval often = {{0, 100}, {0, 100}};
    assert_int_equal(sigaction(SIGALRM, &(struct sigaction){.sa_handler = claim_and_release}, NULL),
                     0);
    assert_int_equal(setitimer(ITIMER_REAL, &often, NULL), 0);
    while (interruptions < 500)
        claim_and_release(0);
    assert_int_equal(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
    for (size_t i = 0; i < LANE_COUNT; i++)
        assert_false(lanes.lane[i].is_claimed);
}

static void *produce(void *argument) {
    uint8_t preferred = 0;
    for (uint32_t sequence = 0; sequence < RECORDS_EACH;) {
        struct lane *lane = lanes_claim(&lanes, &preferred);
        bool is_put = lane && put(&lane->ring, (uint32_t)(uintptr_t)argument, sequence);
        if (lane)
            lane_release(lane);
        if (is_put)
            sequence++;
        else
            sched_yield();
    }
    finished_producers++;
    return NULL;
}

static void many_producers_deliver_each_record_once(void **state) {
    (void)state;
    static bool is_seen[PRODUCERS][RECORDS_EACH];
    pthread_t threads[PRODUCERS];
    for (uintptr_t i = 0; i < PRODUCERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, produce, (void *)i), 0);

    size_t total = 0;
    for (bool is_last_pass = false; !is_last_pass; sched_yield()) {
        is_last_pass = finished_producers == PRODUCERS;
        for (size_t i = 0; i < LANE_COUNT; i++) {
            for (struct record head; take(&lanes.lane[i].ring, &head); total++) {
                assert_false(is_seen[head.producer][head.sequence]);
                is_seen[head.producer][head.sequence] = true;
            }
            lane_rewind(&lanes.lane[i]);
        }
    }
    for (size_t i = 0; i < PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(total, PRODUCERS * RECORDS_EACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(records_keep_their_order_around_the_end, set_up),
        cmocka_unit_test_setup(a_reservation_is_unseen_until_published, set_up),
        cmocka_unit_test_setup(only_an_empty_and_unclaimed_lane_rewinds, set_up),
        cmocka_unit_test_setup(a_stalled_producer_holds_one_lane, set_up),
        cmocka_unit_test_setup(a_claim_that_a_handler_interrupts_gets_the_lane_that_it_claimed,
                               set_up),
        cmocka_unit_test_setup(many_producers_deliver_each_record_once, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
