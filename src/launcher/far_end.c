/* The far end's own life: the greeting, the scheduler's signals, and leaving nothing behind. */
#include "launcher/far_end.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "launcher/protocol.h"
#include "process/child.h"

enum { MOST_BACKLOG = 4 << 20 };

static void say(struct far_end *far, const char *type)
{
    duplex_send(&far->duplex, json_pack("{ss}", "type", type), NULL, 0);
}

/* Capture tells files apart by their real paths and inodes, so a copy of the folder would not do.
 */
static char *check_workspace(const struct frame *frame)
{
    const char *root = frame_part(frame, 0)->data;
    char real[PATH_MAX];
    struct stat status;
    if (realpath(root, real) == NULL || stat(real, &status) != 0)
        return xstrdup(strerror(errno));
    if (strcmp(real, root) != 0)
        return xstrdup("there, that path goes through a symbolic link");
    if ((json_int_t)status.st_ino != json_count(frame->members, "inode", 0))
        return xstrdup("another folder has that path there");
    return chdir(frame_part(frame, 1)->data) != 0 ? xstrdup(strerror(errno)) : NULL;
}

static void join(struct far_end *far, const struct frame *frame)
{
    char *problem = check_workspace(frame);
    duplex_send(&far->duplex, json_pack("{ss ss*}", "type", "joined", "problem", problem), NULL, 0);
    duplex_insist(&far->duplex, json_number_value(json_object_get(frame->members, "link_timeout")));
    if (problem == NULL) {
        far->workspace = xstrdup(frame_part(frame, 0)->data);
        far->settings.memory_limit = (uint64_t)json_count(frame->members, "memory_limit", 0);
        far->trace = json_flag(frame->members, "trace", false)
                         ? trace_sender_new(&far->duplex, far->workspace)
                         : NULL;
    }
    free(problem);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct far_end *far = context;
    trace_sender_take(far->trace, frame);
    if (far->workspace == NULL && text_is(frame->type, "join"))
        join(far, frame);
    else if (far->workspace != NULL && !tunnels_take(&far->tunnels, frame))
        far_process_take(far, frame);
}

static void on_link_ended(void *context, enum duplex_end end)
{
    const struct far_end *far = context;
    loop_stop(far->loop);
}

static void on_beat(void *context)
{
    struct far_end *far = context;
    trace_sender_catch_up(far->trace);
}

static void do_nothing(void *context)
{
}

static void on_warning(void *context)
{
    say(context, "warned");
}

/* The runners go with the job, but the savers have until the scheduler's SIGKILL. */
static void on_termination(void *context)
{
    struct far_end *far = context;
    if (far->is_ending)
        return;
    far->is_ending = true;
    say(far, "ending");
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        far_process_signal(far->processes[i], SIGKILL);
}

static void reap_savers(void *context)
{
    child_reap_strays();
}

/* Output that the link cannot take yet stays in the runners, which then wait. */
static void before_sleep(void *context)
{
    struct far_end *far = context;
    duplex_flush(&far->duplex);
    size_t backlog = duplex_backlog(&far->duplex);
    bool is_congested = backlog > MOST_BACKLOG;
    bool is_done = far->is_ending && far->tunnels.first == NULL && backlog == 0;
    for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
        if (is_congested != far->is_congested)
            far_process_hold(far->processes[i], is_congested);
        is_done &= far->processes[i] == NULL;
    }
    far->is_congested = is_congested;
    if (is_done)
        loop_stop(far->loop);
}

static void greet(struct far_end *far)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    duplex_send_bytes(&far->duplex,
                      json_pack("{ss ss si so so}", "type", "far", "version", PACKAGE_VERSION,
                                "protocol", FAR_PROTOCOL, "host", json_from_text(host), "job",
                                json_from_text(getenv("SLURM_JOB_ID"))),
                      FAR_PROBE, sizeof FAR_PROBE);
}

void far_end_run(void)
{
    static const struct duplex_events events = {
        .frame = on_frame, .ended = on_link_ended, .beat = on_beat};
    struct far_end far = {.loop = loop_new()};
    far.tunnels = (struct tunnels){.duplex = &far.duplex, .emptied = do_nothing};
    settings_init(&far.settings);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    loop_on_signal(far.loop, SIGTERM, on_termination, &far);
    loop_on_signal(far.loop, SIGHUP, on_termination, &far);
    loop_on_signal(far.loop, SIGUSR1, on_warning, &far);
    loop_on_signal(far.loop, SIGUSR2, on_warning, &far);
    loop_on_signal(far.loop, SIGCHLD, reap_savers, &far);
    fs_set_nonblocking(STDIN_FILENO);
    fs_set_nonblocking(STDOUT_FILENO);
    duplex_open(&far.duplex, far.loop, STDIN_FILENO, STDOUT_FILENO, &events, &far);
    loop_before_sleep(far.loop, before_sleep, &far);
    greet(&far);
    loop_run(far.loop);

    /* The runners first: once the area is closed, an overwrite waits for nobody. */
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        far_process_destroy(far.processes[i]);
    tunnels_clear(&far.tunnels);
    trace_sender_destroy(far.trace);
    duplex_close(&far.duplex);
    loop_destroy(far.loop);
    settings_free(&far.settings);
    free(far.workspace);
}
