/*
 * The saves that are under way. Each is a socket: one end goes to the runner's saver, the other to
 * `cellgate receive`. The bytes never pass through the gateway.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "kernel/internal.h"
#include "process/mailbox.h"

enum { MOST_UNDER_WAY = 8, SAVER_SIZE = 128 << 20 };

static const double copy_seconds = 1;
static const double receiver_idle_seconds = 3;

struct save {
    struct runner *runner;
    char generation_id[UUID_SIZE];
    int socket; /* kept, so that the save can be called off */
    bool is_copied;
    bool is_called_off;
    bool holds_next_cell;
};

struct saves {
    struct child *receiver;
    struct mailbox mailbox;
    struct save *each; /* under way, oldest first */
    size_t count;
    struct timer idle;
    struct execution *held; /* not answered until its runner has made the copy */
    struct timer patience;
    loop_fn *settled;
    void *settled_context;
};

static void reap_savers(void *context)
{
    child_reap_strays();
}

static struct saves *saves_of(struct kernel *kernel)
{
    if (kernel->saves == NULL) {
        kernel->saves = xcalloc(1, sizeof *kernel->saves);
        kernel->saves->mailbox.fd = -1;
        loop_on_signal(kernel->loop, SIGCHLD, reap_savers, kernel->saves);
    }
    return kernel->saves;
}

static void stop_receiver(void *context)
{
    struct kernel *kernel = context;
    struct saves *saves = kernel->saves;
    loop_timer_stop(kernel->loop, &saves->idle);
    loop_unwatch(kernel->loop, saves->mailbox.fd);
    mailbox_close(&saves->mailbox);
    child_let_go(saves->receiver);
    saves->receiver = NULL;
}

/* `answer` is the receiver's, or NULL when it is gone. */
static void end_oldest_save(struct kernel *kernel, const json_t *answer)
{
    struct saves *saves = kernel->saves;
    struct save save = saves->each[0];
    memmove(saves->each, saves->each + 1, --saves->count * sizeof save);
    fs_close(&save.socket);
    struct unsaved *unsaved = &save.runner->unsaved;
    if (save.is_called_off || strcmp(unsaved->generation_id, save.generation_id) != 0)
        return;
    const char *problem = answer ? json_text(answer, "problem") : "the ledger could not be written";
    replace_string(&unsaved->problem, xstrdup(problem));
    /* The next cell tries again. */
    unsaved->is_dirty |= problem != NULL;
    unsaved->checks_all |= problem != NULL;
    strv_free(&unsaved->left_out);
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(answer, "unsaved"), i, name)
        strv_add(&unsaved->left_out, json_string_value(name));
}

static void on_answer(void *context)
{
    struct kernel *kernel = context;
    struct saves *saves = kernel->saves;
    for (json_t *answer; (answer = mailbox_receive(&saves->mailbox)) != NULL; json_decref(answer))
        if (saves->count > 0)
            end_oldest_save(kernel, answer);
    while (saves->mailbox.is_closed && saves->count > 0)
        end_oldest_save(kernel, NULL);
    observer_note_growth(kernel->observer);
    if (saves->count > 0)
        return;
    if (saves->mailbox.is_closed)
        stop_receiver(kernel);
    else
        loop_timer_start(kernel->loop, &saves->idle, receiver_idle_seconds, stop_receiver, kernel);
    loop_fn *settled = saves->settled;
    saves->settled = NULL;
    if (settled != NULL)
        settled(saves->settled_context);
}

/* Its end shows on its mailbox. */
static void on_receiver_ended(void *context, int status, const struct rusage *usage)
{
}

static bool start_receiver(struct kernel *kernel)
{
    struct saves *saves = saves_of(kernel);
    int ends[2];
    if (saves->receiver != NULL || !mailbox_pair(ends))
        return saves->receiver != NULL;
    struct launch launch;
    own_program_launch(&launch, kernel);
    strv_add(&launch.argv, "receive");
    launch.fds[0] = ends[1];
    launch.ignore_sigint = launch.outlives_parent = true;
    saves->receiver = child_start(kernel->loop, &launch, on_receiver_ended, kernel);
    launch_free(&launch);
    saves->mailbox = (struct mailbox){.fd = ends[0]};
    fs_set_nonblocking(ends[0]);
    if (saves->receiver == NULL)
        mailbox_close(&saves->mailbox);
    else
        loop_watch(kernel->loop, ends[0], POLLIN, on_answer, kernel);
    return saves->receiver != NULL;
}

static json_t *as_array(const struct strv *texts)
{
    json_t *array = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_from_text(texts->items[i]));
    return array;
}

static void call_off(struct save *save)
{
    shutdown(save->socket, SHUT_RDWR);
    fs_close(&save->socket);
    save->is_called_off = true;
}

/* Each saver holds on to memory, so in a long burst the one that has waited longest gives way. */
static void thin_out(struct saves *saves, struct runner *runner, size_t most)
{
    struct save *waiting = NULL;
    size_t count = 0;
    for (struct save *save = saves->each; save < saves->each + saves->count; save++)
        if (save->runner == runner && !save->is_called_off && ++count == 2)
            waiting = save;
    if (waiting != NULL && count >= most)
        call_off(waiting);
}

static void release_held_cell(void *context)
{
    struct kernel *kernel = context;
    struct execution *execution = kernel->saves->held;
    kernel->saves->held = NULL;
    loop_timer_stop(kernel->loop, &kernel->saves->patience);
    if (execution != NULL)
        execution->finished(execution);
}

bool saves_begin(struct runner *runner, bool is_due)
{
    struct kernel *kernel = runner->kernel;
    const struct unsaved *unsaved = &runner->unsaved;
    int ends[2];
    if (!start_receiver(kernel) || !mailbox_pair(ends))
        return false;
    struct saves *saves = kernel->saves;
    json_t *letter = json_pack(
        "{ss ss sb so so so}", "generation", unsaved->generation_id, "cell_id", unsaved->cell_id,
        "checks_all", unsaved->checks_all, "suspects", as_array(&unsaved->suspects), "passwords",
        as_array(&kernel->passwords), "credentials", as_array(&kernel->credentials));
    if (!mailbox_send(&saves->mailbox, letter, ends[0])) {
        fs_close(&ends[0]);
        fs_close(&ends[1]);
        return false;
    }
    /*
     * The next cell may rewrite all of the runner's memory, of which the saver then has a copy. And
     * a sandbox ends with its runner, so there the saver would not outlive a crash.
     */
    int64_t copies = supervisor_headroom(runner->supervisor) /
                     (supervisor_resident_bytes(runner->supervisor) + SAVER_SIZE);
    thin_out(saves, runner,
             copies > MOST_UNDER_WAY ? MOST_UNDER_WAY
             : copies > 2            ? (size_t)copies
                                     : 2);
    struct save *save =
        ARRAY_ADD(saves->each, saves->count, (struct save){.runner = runner, .socket = ends[0]});
    memcpy(save->generation_id, unsaved->generation_id, UUID_SIZE);
    save->holds_next_cell = copies < 1 || (is_due && runner->confined);
    /* The cache needs every save, so cells wait rather than have one thinned out. */
    save->holds_next_cell |= kernel->settings->cache &&
                             (saves->count >= MOST_UNDER_WAY || (int64_t)saves->count >= copies);
    if (supervisor_pass_socket(runner->supervisor, ends[1]))
        supervisor_notify(runner->supervisor, "save");
    fs_close(&ends[1]);
    loop_timer_stop(kernel->loop, &saves->idle);
    loop_timer_start(kernel->loop, &saves->patience, copy_seconds, release_held_cell, kernel);
    return true;
}

void saves_hold_reply(struct execution *execution)
{
    struct saves *saves = execution->kernel->saves;
    if (saves->held != NULL)
        execution->finished(execution);
    else
        saves->held = execution;
}

static struct save *find_uncopied(const struct runner *runner)
{
    const struct saves *saves = runner->kernel->saves;
    for (size_t i = 0; saves != NULL && i < saves->count; i++)
        if (saves->each[i].runner == runner && !saves->each[i].is_copied)
            return &saves->each[i];
    return NULL;
}

void saves_note_copy(struct runner *runner)
{
    struct save *save = find_uncopied(runner);
    if (save != NULL)
        save->is_copied = true;
    if (runner->kernel->saves != NULL && find_uncopied(runner) == NULL)
        release_held_cell(runner->kernel);
}

bool saves_call_off_uncopied(struct runner *runner)
{
    const struct saves *saves = runner->kernel->saves;
    bool any = false;
    for (size_t i = 0; saves != NULL && i < saves->count; i++) {
        struct save *save = &saves->each[i];
        if (save->runner != runner || save->is_copied || save->is_called_off ||
            !text_is(save->generation_id, supervisor_generation(runner->supervisor)->id))
            continue;
        call_off(save);
        any = true;
    }
    return any;
}

void saves_await(struct kernel *kernel, loop_fn *settled, void *context)
{
    if (kernel->saves == NULL || kernel->saves->count == 0) {
        settled(context);
        return;
    }
    kernel->saves->settled = settled;
    kernel->saves->settled_context = context;
}

bool saves_stop_awaiting(struct kernel *kernel)
{
    bool was_settling = kernel->saves != NULL && kernel->saves->settled != NULL;
    if (was_settling)
        kernel->saves->settled = NULL;
    return was_settling;
}

bool saves_let_cell_start(const struct request *request)
{
    const struct kernel *kernel = request->kernel;
    /* The main thread makes the copy before its next cell by itself. */
    if (request->shell->id != NULL && kernel->saves != NULL && kernel->saves->patience.armed)
        return false;
    for (size_t i = 0; kernel->saves != NULL && i < kernel->saves->count; i++)
        if (kernel->saves->each[i].holds_next_cell && !kernel->saves->each[i].is_called_off)
            return false;
    return true;
}

void saves_release_cells(struct kernel *kernel)
{
    for (size_t i = 0; kernel->saves != NULL && i < kernel->saves->count; i++)
        kernel->saves->each[i].holds_next_cell = false;
}

bool saves_are_under_way(const struct runner *runner)
{
    const struct saves *saves = runner->kernel->saves;
    for (size_t i = 0; saves != NULL && i < saves->count; i++)
        if (saves->each[i].runner == runner)
            return true;
    return false;
}

void saves_free(struct kernel *kernel)
{
    struct saves *saves = kernel->saves;
    if (saves == NULL)
        return;
    stop_receiver(kernel);
    loop_timer_stop(kernel->loop, &saves->patience);
    loop_forget_signal(kernel->loop, SIGCHLD, saves);
    for (size_t i = 0; i < saves->count; i++)
        fs_close(&saves->each[i].socket);
    free(saves->each);
    free(saves);
}
