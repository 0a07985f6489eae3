/* The ring's reader, against writers that are slow, killed or wrong. */
#include "capture/trace_reader.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/preload.h"
#include "unit.h"

struct fixture {
    struct loop *loop;
    struct trace_reader *reader;
    struct trace_area *area;
    struct strv paths;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    char *address = preload_address(false);
    fixture->loop = loop_new();
    fixture->reader = trace_reader_new(fixture->loop, address);
    fixture->area = trace_reader_area(fixture->reader);
    free(address);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    trace_reader_destroy(fixture->reader);
    loop_destroy(fixture->loop);
    strv_free(&fixture->paths);
    free(fixture);
    return 0;
}

/* Returns its position. It is not stamped yet. */
static uint64_t write_event(struct trace_area *area, const char *path)
{
    struct {
        struct trace_header header;
        char paths[24];
    } event = {.header = {.size = sizeof event, .kind = TRACE_READ, .mode = S_IFREG}};
    memcpy(event.paths, path, strlen(path) + 1);
    uint64_t start = atomic_fetch_add(&area->head, sizeof start + sizeof event);
    size_t first = trace_before_wrap(start + sizeof start, sizeof event);
    memcpy(&area->ring[(start + sizeof start) % TRACE_RING_SIZE], &event, first);
    memcpy(area->ring, (char *)&event + first, sizeof event - first);
    return start;
}

static void stamp(struct trace_area *area, uint64_t position)
{
    *trace_stamp_at(area, position) = trace_stamp(position);
}

static void note(void *context, const struct event *event, uint64_t position)
{
    strv_add(context, event->path);
}

static enum trace_reader_progress read_all(struct fixture *fixture)
{
    return trace_reader_read(fixture->reader, fixture->area->head, note, &fixture->paths);
}

static void events_survive_the_wrap(void **state)
{
    enum { EVENTS = 50000 };
    struct fixture *fixture = *state;
    for (int i = 0; i < EVENTS; i++) {
        stamp(fixture->area, write_event(fixture->area, "/a/path/of/some/size"));
        assert_int_equal(read_all(fixture), TRACE_READER_READ);
        assert_string_equal(fixture->paths.items[i], "/a/path/of/some/size");
    }
    assert_true(fixture->area->tail > (uint64_t)2 * TRACE_RING_SIZE);
    assert_false(trace_reader_take_loss(fixture->reader));
}

static void a_slow_writer_keeps_its_place(void **state)
{
    struct fixture *fixture = *state;
    uint64_t slow = write_event(fixture->area, "/first");
    stamp(fixture->area, write_event(fixture->area, "/second"));
    assert_int_equal(read_all(fixture), TRACE_READER_STALLED);
    stamp(fixture->area, slow);
    assert_int_equal(read_all(fixture), TRACE_READER_READ);
    assert_int_equal(fixture->paths.count, 2);
    assert_string_equal(fixture->paths.items[0], "/first");
    assert_false(trace_reader_take_loss(fixture->reader));
}

static void a_killed_or_wrong_writer_loses_only_its_own(void **state)
{
    struct fixture *fixture = *state;
    write_event(fixture->area, "/never/stamped");
    stamp(fixture->area, write_event(fixture->area, "/work/../etc"));
    stamp(fixture->area, write_event(fixture->area, "/good"));
    while (read_all(fixture) == TRACE_READER_STALLED)
        usleep(10000);
    assert_int_equal(fixture->paths.count, 1);
    assert_string_equal(fixture->paths.items[0], "/good");
    assert_true(trace_reader_take_loss(fixture->reader));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(events_survive_the_wrap, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_slow_writer_keeps_its_place, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_killed_or_wrong_writer_loses_only_its_own, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
