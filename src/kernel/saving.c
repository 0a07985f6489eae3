/*
 * When variables are saved. The rule: as a cell starts, they are saved, being saved, or cheap and
 * safe to replay from what is. So a save is due at once after a cell that could not be replayed, or
 * a second's worth of those that could. Any other change is saved in the next pause.
 *
 * A save is a socket: one end goes to the runner's saver, the other to `cellgate receive`. The
 * bytes never pass through the gateway.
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

enum { MOST_UNDER_WAY = 8, MOST_SUSPECTS = 256, NAMES_TOLD = 5, SAVER_SIZE = 128 << 20 };

static const double pause_seconds = 0.25;
static const double most_unsaved_seconds = 1;
/* What a replay costs beyond the cell's own work, and what a cell takes without doing any. */
static const double replay_seconds = 0.001;
static const double trivial_seconds = 0.005;
static const double copy_seconds = 1;
static const double receiver_idle_seconds = 3;

struct save {
    struct runner *runner;
    char generation_id[UUID_SIZE];
    int socket; /* kept, so that the save can be called off */
    bool is_called_off;
    bool holds_next_cell;
};

struct saving {
    struct child *receiver;
    struct mailbox mailbox;
    struct save *saves; /* under way, oldest first */
    size_t count;
    struct timer idle;
    struct execution *held; /* not answered until its runner has made the copy */
    struct timer patience;
    loop_fn *settled;
    void *settled_context;
    struct strv passwords;
    struct strv credentials; /* paths */
};

static struct saving *saving_of(struct kernel *kernel);

static bool takes_snapshots(const struct runner *runner)
{
    return settings_keep_snapshots(runner->kernel->settings) && runner->spec.traits.is_local &&
           supervisor_is_ready(runner->supervisor) &&
           supervisor_can(runner->supervisor, "snapshots");
}

static void unsaved_free(struct runner *runner)
{
    loop_timer_stop(runner->kernel->loop, &runner->unsaved.pause);
    strv_free(&runner->unsaved.suspects);
    strv_free(&runner->unsaved.left_out);
    free(runner->unsaved.problem);
    runner->unsaved = (struct unsaved){0};
}

/* For the living generation. */
static struct unsaved *unsaved_of(struct runner *runner)
{
    const char *id = supervisor_generation(runner->supervisor)->id;
    if (strcmp(runner->unsaved.generation_id, id) != 0) {
        unsaved_free(runner);
        memcpy(runner->unsaved.generation_id, id, UUID_SIZE);
    }
    return &runner->unsaved;
}

static void stop_receiver(void *context)
{
    struct kernel *kernel = context;
    struct saving *saving = kernel->saving;
    loop_timer_stop(kernel->loop, &saving->idle);
    loop_unwatch(kernel->loop, saving->mailbox.fd);
    mailbox_close(&saving->mailbox);
    child_let_go(saving->receiver);
    saving->receiver = NULL;
}

/* `answer` is the receiver's, or NULL when it is gone. */
static void end_oldest_save(struct kernel *kernel, const json_t *answer)
{
    struct saving *saving = kernel->saving;
    struct save save = saving->saves[0];
    memmove(saving->saves, saving->saves + 1, --saving->count * sizeof save);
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
    struct saving *saving = kernel->saving;
    for (json_t *answer; (answer = mailbox_receive(&saving->mailbox)) != NULL; json_decref(answer))
        if (saving->count > 0)
            end_oldest_save(kernel, answer);
    while (saving->mailbox.is_closed && saving->count > 0)
        end_oldest_save(kernel, NULL);
    observer_note_growth(kernel->observer);
    if (saving->count > 0)
        return;
    if (saving->mailbox.is_closed)
        stop_receiver(kernel);
    else
        loop_timer_start(kernel->loop, &saving->idle, receiver_idle_seconds, stop_receiver, kernel);
    loop_fn *settled = saving->settled;
    saving->settled = NULL;
    if (settled != NULL)
        settled(saving->settled_context);
}

/* Its end shows on its mailbox. */
static void on_receiver_ended(void *context, int status, const struct rusage *usage)
{
}

static bool start_receiver(struct kernel *kernel)
{
    struct saving *saving = saving_of(kernel);
    int ends[2];
    if (saving->receiver != NULL || !mailbox_pair(ends))
        return saving->receiver != NULL;
    struct launch launch;
    own_program_launch(&launch, kernel);
    strv_add(&launch.argv, "receive");
    launch.fds[0] = ends[1];
    launch.ignore_sigint = launch.outlives_parent = true;
    saving->receiver = child_start(kernel->loop, &launch, on_receiver_ended, kernel);
    launch_free(&launch);
    saving->mailbox = (struct mailbox){.fd = ends[0]};
    fs_set_nonblocking(ends[0]);
    if (saving->receiver == NULL)
        mailbox_close(&saving->mailbox);
    else
        loop_watch(kernel->loop, ends[0], POLLIN, on_answer, kernel);
    return saving->receiver != NULL;
}

static json_t *as_array(const struct strv *texts)
{
    json_t *array = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_from_text(texts->items[i]));
    return array;
}

/* Each saver holds on to memory, so in a long burst the one that has waited longest gives way. */
static void thin_out(struct saving *saving, struct runner *runner, size_t most)
{
    struct save *waiting = NULL;
    size_t count = 0;
    for (struct save *save = saving->saves; save < saving->saves + saving->count; save++)
        if (save->runner == runner && !save->is_called_off && ++count == 2)
            waiting = save;
    if (waiting == NULL || count < most)
        return;
    shutdown(waiting->socket, SHUT_RDWR);
    fs_close(&waiting->socket);
    waiting->is_called_off = true;
}

/* False when none was begun. */
static bool save_now(struct runner *runner, bool is_due)
{
    struct kernel *kernel = runner->kernel;
    struct unsaved *unsaved = takes_snapshots(runner) ? unsaved_of(runner) : NULL;
    int ends[2];
    if (unsaved == NULL || !unsaved->is_dirty || !start_receiver(kernel) || !mailbox_pair(ends))
        return false;
    struct saving *saving = kernel->saving;
    json_t *letter = json_pack(
        "{ss ss sb so so so}", "generation", unsaved->generation_id, "cell_id", unsaved->cell_id,
        "checks_all", unsaved->checks_all, "suspects", as_array(&unsaved->suspects), "passwords",
        as_array(&saving->passwords), "credentials", as_array(&saving->credentials));
    if (!mailbox_send(&saving->mailbox, letter, ends[0])) {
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
    thin_out(saving, runner,
             copies > MOST_UNDER_WAY ? MOST_UNDER_WAY
             : copies > 2            ? (size_t)copies
                                     : 2);
    struct save *save =
        ARRAY_ADD(saving->saves, saving->count, (struct save){.runner = runner, .socket = ends[0]});
    memcpy(save->generation_id, unsaved->generation_id, UUID_SIZE);
    save->holds_next_cell = copies < 1 || (is_due && runner->confined);
    /* The cache needs every save, so cells wait rather than have one thinned out. */
    save->holds_next_cell |= kernel->settings->cache &&
                             (saving->count >= MOST_UNDER_WAY || (int64_t)saving->count >= copies);
    if (supervisor_pass_socket(runner->supervisor, ends[1]))
        supervisor_notify(runner->supervisor, "save");
    fs_close(&ends[1]);
    loop_timer_stop(kernel->loop, &saving->idle);
    loop_timer_stop(kernel->loop, &unsaved->pause);
    unsaved->is_dirty = unsaved->checks_all = false;
    unsaved->seconds = 0;
    return true;
}

static void on_pause(void *context)
{
    struct runner *runner = context;
    if (shell_is_busy(runner->shell))
        loop_timer_start(runner->kernel->loop, &runner->unsaved.pause, pause_seconds, on_pause,
                         runner);
    else
        save_now(runner, false);
}

static void mark_dirty(struct runner *runner)
{
    runner->unsaved.is_dirty = true;
    loop_timer_start(runner->kernel->loop, &runner->unsaved.pause, pause_seconds, on_pause, runner);
}

static bool lists_start(const json_t *names, const char *member, const char *start)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(names, member), i, name)
        if (text_starts_with(json_string_value(name), start))
            return true;
    return false;
}

/* It errs toward no; lineage/replayable.c has the last word, once there is time to ask. */
static bool is_surely_replayable(const struct execution *execution, const json_t *names)
{
    static const char *const hindrances[] = {"varies",       "uncertain", "buffered",
                                             "unrepeatable", "clears",    "opaque"};
    const struct record *record = execution->cell.record;
    const struct capture *capture = &record->capture;
    /* Whoever turns the tracer off for speed would not want a copy after each cell in its place. */
    bool is_seen_whole =
        capture->evidence == EVIDENCE_COMPLETE || !execution->kernel->settings->trace;
    for (size_t i = 0; i < COUNT_OF(hindrances); i++)
        if (json_object_get(names, hindrances[i]) != NULL)
            return false;
    /* A replay would get the module as its file is by then. */
    if (lists_start(names, "used", "<module "))
        return false;
    return names != NULL && !lists_start(names, "used", "*") &&
           !lists_start(names, "mutated", "*") && record->state == STATE_COMPLETED &&
           record->replay_policy != REPLAY_NEVER && record->submission == NULL &&
           !execution->opened_comm && is_seen_whole && capture->input_count == 0 &&
           capture->change_count == 0 && !capture_touched_files(capture) &&
           !capture_has_lookups_or_sources(capture) && !capture->wrote_unlisted &&
           !capture->started_process && !capture->sent_on_socket;
}

static void note_credential(struct kernel *kernel, const char *spelling)
{
    struct strv *paths = &saving_of(kernel)->credentials;
    char *path = spelling[0] == '/' ? xstrdup(spelling)
                                    : xasprintf("%s/%s", kernel->workspace.root, spelling);
    if (paths->count < MOST_SUSPECTS && !strv_contains(paths, path))
        strv_add(paths, path);
    free(path);
}

static bool note_credentials(struct kernel *kernel, const struct capture *capture)
{
    bool found = capture->credentials.count > 0;
    for (size_t i = 0; i < capture->credentials.count; i++)
        note_credential(kernel, capture->credentials.items[i]);
    for (size_t i = 0; i < capture->input_count; i++) {
        if (capture->inputs[i].version.keeping != KEEPING_CREDENTIAL)
            continue;
        found = true;
        note_credential(kernel, capture->inputs[i].path);
    }
    return found;
}

static void note_suspects(struct strv *suspects, const json_t *names, bool had_secret)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(names, "defined"), i, item) {
        const char *name = json_string_value(item);
        for (size_t at = suspects->count; name != NULL && at-- > 0;)
            if (text_is(suspects->items[at], name))
                strv_remove(suspects, at);
        if (had_secret && name != NULL && name[0] != '<' && suspects->count < MOST_SUSPECTS)
            strv_add(suspects, name);
    }
}

/* True when it makes a save due. */
static bool note_cell(struct execution *execution)
{
    struct runner *runner = execution_runner(execution);
    const struct record *record = execution->cell.record;
    bool has_ended = execution->done != NULL || record->cached_from[0] != '\0';
    if (!has_ended || execution->is_staged || !takes_snapshots(runner) ||
        strcmp(record->generation_id, supervisor_generation(runner->supervisor)->id) != 0)
        return false;
    const json_t *names = record->names ? json_object_get(execution->done, "names") : NULL;
    struct unsaved *unsaved = unsaved_of(runner);
    bool had_secret =
        note_credentials(runner->kernel, &record->capture) || execution->asked_password;
    note_suspects(&unsaved->suspects, names, had_secret);
    /* The cache compares what each cell found and left. */
    if (runner->kernel->settings->cache) {
        memcpy(unsaved->cell_id, record->cell_id, sizeof unsaved->cell_id);
        mark_dirty(runner);
        return true;
    }
    if (record->visibility == VISIBILITY_SYSTEM || (names != NULL && json_object_size(names) == 0))
        return false;
    memcpy(unsaved->cell_id, record->cell_id, sizeof unsaved->cell_id);
    mark_dirty(runner);
    bool has_bound = names == NULL || json_object_get(names, "defined") != NULL ||
                     json_object_get(names, "mutated") != NULL ||
                     json_object_get(names, "deleted") != NULL;
    if (!has_bound && json_object_get(names, "perhaps") == NULL)
        return false;
    double took = record->milestones[MILESTONE_RESPONSE] - record->milestones[MILESTONE_STARTED];
    unsaved->seconds += took > trivial_seconds           ? took
                        : json_object_get(names, "used") ? replay_seconds
                                                         : 0;
    return unsaved->is_urgent || unsaved->seconds >= most_unsaved_seconds ||
           (has_bound && !is_surely_replayable(execution, names));
}

void saving_note_copy(void *context)
{
    struct kernel *kernel = context;
    struct execution *execution = kernel->saving ? kernel->saving->held : NULL;
    if (execution == NULL)
        return;
    kernel->saving->held = NULL;
    loop_timer_stop(kernel->loop, &kernel->saving->patience);
    execution->finished(execution);
}

void saving_finish_cell(struct execution *execution)
{
    struct kernel *kernel = execution->kernel;
    if (!note_cell(execution) || !save_now(execution_runner(execution), true)) {
        execution->finished(execution);
        return;
    }
    kernel->saving->held = execution;
    loop_timer_start(kernel->loop, &kernel->saving->patience, copy_seconds, saving_note_copy,
                     kernel);
}

void saving_note_callback(struct runner *runner)
{
    if (!takes_snapshots(runner) || unsaved_of(runner)->cell_id[0] == '\0')
        return;
    runner->unsaved.checks_all = true;
    mark_dirty(runner);
}

void saving_note_load(struct runner *runner, const char *cell_id)
{
    if (!takes_snapshots(runner))
        return;
    memcpy(unsaved_of(runner)->cell_id, cell_id, SHORT_ID_SIZE);
    mark_dirty(runner);
    save_now(runner, true);
}

void saving_hurry(struct runner *runner)
{
    if (!takes_snapshots(runner))
        return;
    unsaved_of(runner)->is_urgent = true;
    if (running_execution(runner) == NULL)
        save_now(runner, true);
}

void saving_note_password(struct execution *execution, const char *password)
{
    struct strv *passwords = &saving_of(execution->kernel)->passwords;
    execution->asked_password = true;
    if (passwords->count < MOST_SUSPECTS && strlen(password) <= MOST_SUSPECTS &&
        !strv_contains(passwords, password))
        strv_add(passwords, password);
}

void saving_settle(struct kernel *kernel, loop_fn *settled, void *context)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        save_now(&kernel->runners[language], false);
    if (kernel->saving == NULL || kernel->saving->count == 0) {
        settled(context);
        return;
    }
    kernel->saving->settled = settled;
    kernel->saving->settled_context = context;
}

bool saving_stop_settling(struct kernel *kernel)
{
    bool was_settling = kernel->saving != NULL && kernel->saving->settled != NULL;
    if (was_settling)
        kernel->saving->settled = NULL;
    return was_settling;
}

bool saving_lets_cell_start(struct kernel *kernel)
{
    for (size_t i = 0; kernel->saving != NULL && i < kernel->saving->count; i++)
        if (kernel->saving->saves[i].holds_next_cell && !kernel->saving->saves[i].is_called_off)
            return false;
    return true;
}

void saving_release_cells(struct kernel *kernel)
{
    for (size_t i = 0; kernel->saving != NULL && i < kernel->saving->count; i++)
        kernel->saving->saves[i].holds_next_cell = false;
}

static bool is_under_way(const struct runner *runner)
{
    const struct saving *saving = runner->kernel->saving;
    for (size_t i = 0; saving != NULL && i < saving->count; i++)
        if (saving->saves[i].runner == runner)
            return true;
    return false;
}

void saving_describe_loss(struct buf *text, const struct runner *runner)
{
    const struct unsaved *unsaved = &runner->unsaved;
    const struct strv *left_out = &unsaved->left_out;
    if (unsaved->cell_id[0] == '\0') {
        buf_puts(text, "To rebuild the variables from the record, run %cellgate recover");
        return;
    }
    if (is_under_way(runner)) {
        buf_puts(text, "The variables of the cells that finished are being saved");
    } else if (unsaved->problem != NULL) {
        buf_printf(text, "The latest variables were not saved, since %s. Earlier ones may be",
                   unsaved->problem);
    } else {
        buf_puts(text, "The variables of the cells that finished are safe");
        for (size_t i = 0; i < left_out->count && i < NAMES_TOLD; i++)
            buf_printf(text, ", %s%s", i ? "" : "but for ", left_out->items[i]);
        if (left_out->count > NAMES_TOLD)
            buf_printf(text, " and %zu more", left_out->count - NAMES_TOLD);
        buf_puts(text, left_out->count ? ", which could not be saved" : "");
    }
    buf_puts(text, ". To get them back, run %cellgate recover");
}

static void reap_savers(void *context)
{
    child_reap_strays();
}

static struct saving *saving_of(struct kernel *kernel)
{
    if (kernel->saving == NULL) {
        kernel->saving = xcalloc(1, sizeof *kernel->saving);
        kernel->saving->mailbox.fd = -1;
        loop_on_signal(kernel->loop, SIGCHLD, reap_savers, kernel->saving);
    }
    return kernel->saving;
}

void saving_free(struct kernel *kernel)
{
    struct saving *saving = kernel->saving;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        unsaved_free(&kernel->runners[language]);
    if (saving == NULL)
        return;
    stop_receiver(kernel);
    loop_forget_signal(kernel->loop, SIGCHLD, saving);
    for (size_t i = 0; i < saving->count; i++)
        fs_close(&saving->saves[i].socket);
    free(saving->saves);
    strv_free(&saving->passwords);
    strv_free(&saving->credentials);
    free(saving);
}
