/*
 * What a far end says: whatever it is, the gateway answers once for the job, ends each runner once,
 * puts only whole events into its ring, and is left with nothing.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fs.h"
#include "capture/event.h"
#include "fuzz.h"
#include "launcher/internal.h"
#include "process/mailbox.h"

static struct trace_area area;
static struct launcher *launcher;
static int answers, runners, saver;

static void on_text(void *context, bool is_stderr, const char *bytes, size_t size)
{
}

static void on_frame(void *context, const struct frame *frame)
{
    assert(json_is_object(frame->members));
}

static void on_sentence(void *context, const char *sentence)
{
    assert(sentence != NULL);
}

static void on_news(void *context)
{
}

static void on_sample(void *context, int64_t kb)
{
    assert(kb >= -1 && kb < INT64_MAX / 1024);
}

static void on_ended(void *context, const struct process_end *end)
{
    assert(end->is_certain || end->cause != NULL);
    runners--;
    handle_destroy(context);
}

/* The runner is number 1, and its tunnel number 2. */
static void on_answered(void *context, const char *problem)
{
    static const struct link_events events = {on_text, on_frame, on_sentence, on_news};
    answers++;
    if (problem != NULL)
        return;
    struct far_runner *runner =
        launcher_start(launcher, &(struct runner_spec){0}, &(struct launch){0}, &area);
    runners++;
    runner->handle.ended = on_ended;
    runner->handle.context = runner;
    runner->events = &events;
    runner->sampled = on_sample;
    int ends[2];
    mailbox_pair(ends);
    runner->kind->pass_socket(runner, ends[0]);
    close(ends[0]);
    saver = ends[1];
}

static void stop_if_over(void *loop)
{
    if (launcher->job.phase == JOB_ABSENT)
        loop_stop(loop);
}

static void check_ring(void)
{
    struct event event;
    for (uint64_t at = 0; at < area.head; at += sizeof at + event.size) {
        assert(*trace_stamp_at(&area, at) == trace_stamp(at));
        assert(event_parse(&area.ring[at + sizeof at], area.head - at - sizeof at, &event) > 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct launcher_events events = {on_answered, on_sentence, on_news};
    static const struct settings settings;
    static const struct workspace workspace = {.root = "/"};
    if (size > TRACE_RING_SIZE / 2)
        return 0;
    int input = memfd_create("far", 0);
    fs_write_all(input, data, size);
    lseek(input, 0, SEEK_SET);
    /* As if each event were read at once. */
    area.head = 0;
    area.tail = TRACE_RING_SIZE;
    answers = 0;
    saver = -1;

    struct loop *loop = loop_new();
    launcher = launcher_new(loop, &settings, &workspace, &events, NULL);
    launcher_open_job(launcher, input, -1);
    launcher->job.has_exited = launcher->is_asked = true;
    loop_before_sleep(loop, stop_if_over, loop);
    loop_run(loop);
    assert(answers == 1 && runners == 0);
    check_ring();
    launcher_destroy(launcher);
    loop_destroy(loop);
    fs_close(&saver);
    return 0;
}
