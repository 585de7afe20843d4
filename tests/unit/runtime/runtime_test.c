/* Tasks record what they see, and the test asserts afterwards: cmocka can't jump off their stacks.
 */
#include "protocol/base/buffer.h"
#include "proxy/runtime/bell.h"
#include "proxy/runtime/log.h"
#include "tests/unit/support/unit.h"

#include <event2/event.h>
#include <stdio.h>
#include <unistd.h>

struct story {
    struct buffer text;
    struct bell bell;
    atomic_bool rung;
};

static void ring_from_another_thread(void *argument)
{
    struct story *story = argument;
    story->rung = true;
    bell_ring(&story->bell);
}

static void ringer(struct task *task, void *argument)
{
    struct story *story = argument;
    int64_t deadline_ms = clock_ms() + 5;
    bool slept = task_sleep_until(task, deadline_ms) && clock_ms() >= deadline_ms;
    buffer_printf(&story->text, slept ? "slept " : "woke early ");
    if (!task_run_blocking(task, ring_from_another_thread, story))
        loop_stop(task_loop(task));
}

static void waiter(struct task *task, void *argument)
{
    struct story *story = argument;
    struct bell_listener listener;
    bell_listen(&story->bell, &listener, task);
    buffer_printf(&story->text, "listening ");
    while (!story->rung && task_wait(task, NO_DEADLINE)) {
    }
    bell_leave(&story->bell, &listener);
    buffer_printf(&story->text, "heard ");
    loop_stop(task_loop(task));
    buffer_printf(&story->text, task_sleep_until(task, NO_DEADLINE) ? "slept" : "cancelled");
}

static void tasks_wait_for_time_bells_and_the_end_of_their_loop(void **state)
{
    (void)state;
    struct story story = {0};
    bell_init(&story.bell);
    struct error error;
    struct loop *loop = loop_new(&error);
    assert_true(task_start(loop, waiter, &story) && task_start(loop, ringer, &story));
    loop_run(loop);
    assert_string_equal((char *)story.text.data, "listening slept heard cancelled");
    loop_free(loop);
    bell_deinit(&story.bell);
    buffer_deinit(&story.text);
}

struct busy_loop {
    struct bell bell;
    bool is_polled;
    int turns;
};

static void note_poll(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    ((struct busy_loop *)argument)->is_polled = true;
}

/* As a reader of a merged topic does while its scan finds nothing. */
static void ring_and_yield(struct task *task, void *argument)
{
    struct busy_loop *busy = argument;
    struct bell_listener listener;
    bell_listen(&busy->bell, &listener, task);
    do {
        busy->is_polled = false;
        bell_ring(&busy->bell);
    } while (task_yield(task) && busy->is_polled && ++busy->turns < 10);
    bell_leave(&busy->bell, &listener);
    loop_stop(task_loop(task));
}

static void a_yield_lets_sockets_be_polled_though_the_task_is_woken(void **state)
{
    (void)state;
    struct busy_loop busy = {0};
    bell_init(&busy.bell);
    struct error error;
    struct loop *loop = loop_new(&error);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct event *writable =
        event_new(loop_base(loop), ends[1], EV_WRITE | EV_PERSIST, note_poll, &busy);
    assert_int_equal(event_add(writable, NULL), 0);
    assert_true(task_start(loop, ring_and_yield, &busy));
    loop_run(loop);
    assert_int_equal(busy.turns, 10);
    event_free(writable);
    loop_free(loop);
    close(ends[0]);
    close(ends[1]);
    bell_deinit(&busy.bell);
}

/* What `count` calls write to stderr. */
static void capture(bool as_json, const char *name, int count, char *text, size_t size)
{
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    struct log *log = log_new(LOG_LEVEL_INFO, as_json);
    log_debug(log, "below the level");
    for (int i = 0; i < count; i++)
        log_warning(log, "group %s", name);
    log_free(log);
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
}

static void a_name_cannot_forge_a_log_line_and_repeats_are_left_out(void **state)
{
    (void)state;
    char text[512];
    capture(false, "a\nerror: ação \xff", 3, text, sizeof text);
    assert_string_equal(strchr(text, ' '), " warning: group a\\x0aerror: ação \\xff\n");
    capture(true, "\"\\\n", 1, text, sizeof text);
    assert_contains(text, "Z\",\"level\":\"warning\",\"message\":\"group \\\"\\\\\\u000a\"}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_wait_for_time_bells_and_the_end_of_their_loop),
        cmocka_unit_test(a_yield_lets_sockets_be_polled_though_the_task_is_woken),
        cmocka_unit_test(a_name_cannot_forge_a_log_line_and_repeats_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
