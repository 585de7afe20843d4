/* A ledger in a real directory. Each visit is one life of a process. */
#include "tests/unit/support/unit.h"

#include "proxy/layout/ledger/ledger.h"
#include "tests/unit/support/cuts.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
    RUNS_PER_CUT = 20000,
    CLOSING_FRAME_BYTES = 4 + BLOCK_HEADER_BYTES,
};

struct fixture;
typedef void visit_main(struct fixture *fixture);

struct fixture {
    char directory[64];
    char first_segment[128];
    struct log *log;

    struct ledger *ledger;
    struct task *task;
    visit_main *main;
    /* What the last visit found when it ended. */
    int64_t total;
    struct error trouble;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    snprintf(fixture->directory, sizeof fixture->directory, "/tmp/kfanin-ledger-XXXXXX");
    assert_non_null(mkdtemp(fixture->directory));
    snprintf(fixture->first_segment, sizeof fixture->first_segment, "%s/%019d.cuts",
             fixture->directory, 0);
    fixture->log = log_new(LOG_LEVEL_ERROR, false);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_directory(const struct fixture *fixture)
{
    assert_int_equal(nftw(fixture->directory, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    remove_directory(fixture);
    log_free(fixture->log);
    test_free(fixture);
    return 0;
}

static void pause_briefly(struct fixture *fixture, int64_t deadline_ms)
{
    assert_true(clock_ms() < deadline_ms);
    task_sleep_until(fixture->task, clock_ms() + 1);
}

static void await_opening(struct fixture *fixture)
{
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS;
         !ledger_orders(fixture->ledger) &&
         !strstr(ledger_state(fixture->ledger).trouble.text, "directory");)
        pause_briefly(fixture, deadline_ms);
}

static const struct order *order_of(const struct fixture *fixture)
{
    const struct order_set *orders = ledger_orders(fixture->ledger);
    return orders ? order_set_find(orders, TURNS_KEY) : NULL;
}

static void run_visit(struct task *task, void *argument)
{
    struct fixture *fixture = argument;
    fixture->task = task;
    await_opening(fixture);
    if (fixture->main)
        fixture->main(fixture);
    fixture->trouble = ledger_state(fixture->ledger).trouble;
    fixture->total = order_of(fixture) ? order_of(fixture)->total : -1;
    loop_stop(task_loop(task));
}

static void ignore_change(void *context, const struct order_set *orders)
{
    (void)context;
    (void)orders;
}

static void visit(struct fixture *fixture, visit_main *main)
{
    struct error error;
    struct loop *loop = loop_new(&error);
    struct store *store = file_store_new(fixture->directory, fixture->log, &error);
    assert_non_null(store);
    struct ledger_watcher watcher = {ignore_change, NULL};
    fixture->ledger = ledger_new(loop, fixture->log, store, watcher, &error);
    fixture->main = main;
    assert_true(task_start(loop, run_visit, fixture));
    loop_run(loop);
    ledger_free(fixture->ledger);
    loop_free(loop);
}

static bool append(struct fixture *fixture, int run_count)
{
    struct buffer entries = {0};
    turns_write(ledger_orders(fixture->ledger), run_count, &entries);
    bool ok = ledger_append(fixture->ledger, fixture->task, buffer_slice(&entries),
                            clock_ms() + PATIENCE_MS);
    buffer_deinit(&entries);
    return ok;
}

static void add_one(struct fixture *fixture)
{
    while (!order_of(fixture) || order_of(fixture)->members.count == 0)
        assert_true(append(fixture, 0));
    assert_true(append(fixture, 1));
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void overwrite(const char *path, off_t at, uint8_t byte)
{
    int file = open(path, O_WRONLY);
    assert_int_equal(pwrite(file, &byte, 1, at), 1);
    close(file);
}

static void a_second_process_is_locked_out(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    struct store *first = file_store_new(fixture->directory, fixture->log, &error);
    assert_null(file_store_new(fixture->directory, fixture->log, &error));
    assert_contains(error.text, "another process has locked it");
    first->free(first);
    visit(fixture, add_one);
    assert_int_equal(fixture->total, 1);
}

static void a_write_torn_at_any_byte_is_dropped(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, add_one);
    off_t whole = size_of(fixture->first_segment) - CLOSING_FRAME_BYTES;
    visit(fixture, add_one);
    off_t end = size_of(fixture->first_segment);
    for (off_t size = whole; size < end - CLOSING_FRAME_BYTES; size++) {
        assert_int_equal(fixture->total, 2);
        assert_int_equal(truncate(fixture->first_segment, size), 0);
        /* Some file systems grow the file before they have its bytes. */
        assert_int_equal(truncate(fixture->first_segment, size % 2 ? size : end + 100), 0);
        visit(fixture, add_one);
        assert_int_equal(size_of(fixture->first_segment), end);
    }
}

static void visits_that_add_nothing_leave_one_closing_block(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, add_one);
    off_t end = size_of(fixture->first_segment);
    for (off_t size = end - CLOSING_FRAME_BYTES; size <= end; size++) {
        assert_int_equal(truncate(fixture->first_segment, size), 0);
        visit(fixture, NULL);
        assert_int_equal(fixture->total, 1);
        assert_int_equal(size_of(fixture->first_segment), end);
    }
}

static void damage_before_the_end_is_never_taken_for_a_torn_write(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, add_one);
    off_t size = size_of(fixture->first_segment);
    overwrite(fixture->first_segment, 1, 0xff);
    visit(fixture, NULL);
    assert_contains(fixture->trouble.text, "is damaged at byte 0");
    assert_int_equal(fixture->total, -1);
    assert_int_equal(size_of(fixture->first_segment), size);
}

static void a_newer_format_is_refused_and_left_alone(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, add_one);
    off_t last = size_of(fixture->first_segment) - CLOSING_FRAME_BYTES;
    visit(fixture, add_one);
    off_t size = size_of(fixture->first_segment);
    overwrite(fixture->first_segment, last + 4, BLOCK_VERSION + 1);
    visit(fixture, NULL);
    assert_contains(fixture->trouble.text, "has format 3");
    assert_int_equal(size_of(fixture->first_segment), size);
}

static void fill_the_disk_for_a_while(struct fixture *fixture)
{
    add_one(fixture);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    struct rlimit full = {(rlim_t)size_of(fixture->first_segment) + 100, usual.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &full);
    bool is_stored = append(fixture, 200);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(is_stored);
    struct ledger_state full_state = ledger_state(fixture->ledger);
    assert_contains(full_state.trouble.text, "No space left");
    assert_int_equal(order_of(fixture)->total, 1);
    add_one(fixture);
}

static void a_full_disk_stops_cuts_until_there_is_room(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, fill_the_disk_for_a_while);
    assert_string_equal(fixture->trouble.text, "");
    visit(fixture, NULL);
    assert_int_equal(fixture->total, 2);
}

static void delete_it_meanwhile(struct fixture *fixture)
{
    add_one(fixture);
    add_one(fixture);
    remove_directory(fixture);
    assert_false(append(fixture, 1));
    await_opening(fixture);
    assert_null(order_of(fixture));
    add_one(fixture);
}

static void a_directory_that_is_deleted_is_made_anew(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, delete_it_meanwhile);
    visit(fixture, NULL);
    assert_int_equal(fixture->total, 1);
}

static enum lookup check_record(struct order_set *orders, const struct order *order, void *argument)
{
    int64_t n = *(const int64_t *)argument;
    struct source_offset source = {order->members.items[n % TURNS_SOURCES]->source, -1};
    int64_t offset = order->terms.base + n;
    struct source_offsets sources = {&source, 1};
    enum lookup result = lookup_sources(orders, order, 0, offset, sources);
    if (result != LOOKUP_DONE)
        return result;
    assert_int_equal(source.offset, n / TURNS_SOURCES);
    result = lookup_virtual(orders, order, 0, sources, UNLISTED_IGNORED, &offset);
    assert_true(result != LOOKUP_DONE || offset == order->terms.base + n);
    return result;
}

static void check_every_page(struct fixture *fixture)
{
    struct order_name name = {TURNS_KEY, order_of(fixture)->terms.base};
    for (int64_t n = 0; n < order_of(fixture)->total; n += 997)
        assert_true(ledger_look_up(fixture->ledger, fixture->task, name, check_record, &n,
                                   clock_ms() + PATIENCE_MS));
}

/* Cuts that lose to another are stored all the same, so repeating one makes much waste quickly. */
static void grow_until_compacted(struct fixture *fixture)
{
    add_one(fixture);
    struct buffer entries = {0};
    for (int i = 0; i < 10; i++) {
        buffer_clear(&entries);
        turns_write(ledger_orders(fixture->ledger), RUNS_PER_CUT, &entries);
        for (int repeat = 0; repeat < 12; repeat++)
            assert_true(ledger_append(fixture->ledger, fixture->task, buffer_slice(&entries),
                                      clock_ms() + PATIENCE_MS));
    }
    buffer_deinit(&entries);
    const struct order_set *orders = ledger_orders(fixture->ledger);
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS;
         size_of(fixture->first_segment) >= 0 || orders->unsealed_bytes > FILE_SEGMENT_BYTES;)
        pause_briefly(fixture, deadline_ms);
    check_every_page(fixture);
}

static void check_pages_are_not_held(struct fixture *fixture)
{
    const struct order *order = order_of(fixture);
    assert_true(order->pages.count > 50);
    assert_null(order->pages.items[0].runs);
    check_every_page(fixture);
}

static void compaction_frees_segments_and_moves_no_offset(void **state)
{
    struct fixture *fixture = *state;
    visit(fixture, grow_until_compacted);
    visit(fixture, check_pages_are_not_held);
    visit(fixture, grow_until_compacted);
    visit(fixture, check_pages_are_not_held);
    assert_int_equal(fixture->total, 2 * (1 + 10 * RUNS_PER_CUT));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_second_process_is_locked_out),
        TEST(a_write_torn_at_any_byte_is_dropped),
        TEST(visits_that_add_nothing_leave_one_closing_block),
        TEST(damage_before_the_end_is_never_taken_for_a_torn_write),
        TEST(a_newer_format_is_refused_and_left_alone),
        TEST(a_full_disk_stops_cuts_until_there_is_room),
        TEST(a_directory_that_is_deleted_is_made_anew),
        TEST(compaction_frees_segments_and_moves_no_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
