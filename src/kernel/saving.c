/*
 * When variables are saved. The rule: as a cell starts, they are saved, being saved, or cheap and
 * safe to replay from what is. So a save is due at once after a cell that could not be replayed, or
 * a second's worth of those that could. Any other change is saved in the next pause.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "kernel/internal.h"

enum { MOST_SUSPECTS = 256, NAMES_TOLD = 5 };

static const double pause_seconds = 0.25;
static const double most_unsaved_seconds = 1;
/* What a replay costs beyond the cell's own work, and what a cell takes without doing any. */
static const double replay_seconds = 0.001;
static const double trivial_seconds = 0.005;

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

/* A snapshot goes by the latest cell in it, so it cannot have half of another. */
static bool is_amid_cell(const struct kernel *kernel)
{
    for (const struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next) {
        const struct execution *each = shell->execution;
        if (each != NULL && !each->cell.record->is_command &&
            (each->running || each->overlaps || each->cell.record->executed))
            return true;
    }
    return false;
}

/* False when none was begun. */
static bool save_now(struct runner *runner, bool is_due)
{
    struct unsaved *unsaved = takes_snapshots(runner) ? unsaved_of(runner) : NULL;
    if (unsaved == NULL || !unsaved->is_dirty || is_amid_cell(runner->kernel) ||
        !saves_begin(runner, is_due))
        return false;
    loop_timer_stop(runner->kernel->loop, &unsaved->pause);
    unsaved->is_dirty = unsaved->is_owed = unsaved->checks_all = false;
    unsaved->seconds = 0;
    return true;
}

static void on_pause(void *context)
{
    struct runner *runner = context;
    if (shells_are_busy(runner->kernel))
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
    static const char *const hindrances[] = {"varies", "uncertain", "buffered", "unrepeatable",
                                             "clears", "opaque",    "beside"};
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
    struct strv *paths = &kernel->credentials;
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

/* Cells that overlap may end in either order. */
static void note_change(struct runner *runner, const struct execution *execution)
{
    const struct record *record = execution->cell.record;
    struct unsaved *unsaved = &runner->unsaved;
    if (record->index > unsaved->index)
        memcpy(unsaved->cell_id, record->cell_id, sizeof unsaved->cell_id);
    unsaved->index = MAX(unsaved->index, record->index);
    mark_dirty(runner);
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
        note_change(runner, execution);
        return true;
    }
    if (record->visibility == VISIBILITY_SYSTEM || (names != NULL && json_object_size(names) == 0))
        return false;
    note_change(runner, execution);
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

void saving_make_way(struct runner *runner)
{
    if (!saves_call_off_uncopied(runner))
        return;
    runner->unsaved.is_owed = runner->unsaved.checks_all = true;
    mark_dirty(runner);
}

void saving_finish_cell(struct execution *execution)
{
    struct kernel *kernel = execution->kernel;
    struct runner *runner = execution_runner(execution);
    bool is_due = note_cell(execution);
    runner->unsaved.is_owed |= is_due && is_amid_cell(kernel);
    if ((is_due || runner->unsaved.is_owed) && save_now(runner, true))
        saves_hold_reply(execution);
    else
        execution->finished(execution);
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
    save_now(runner, true);
}

void saving_note_password(struct execution *execution, const char *password)
{
    struct strv *passwords = &execution->kernel->passwords;
    execution->asked_password = true;
    if (passwords->count < MOST_SUSPECTS && strlen(password) <= MOST_SUSPECTS &&
        !strv_contains(passwords, password))
        strv_add(passwords, password);
}

void saving_settle(struct kernel *kernel, loop_fn *settled, void *context)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        save_now(&kernel->runners[language], false);
    saves_await(kernel, settled, context);
}

void saving_describe_loss(struct buf *text, const struct runner *runner)
{
    const struct unsaved *unsaved = &runner->unsaved;
    const struct strv *left_out = &unsaved->left_out;
    if (unsaved->cell_id[0] == '\0') {
        buf_puts(text, "To rebuild the variables from the record, run %cellgate recover");
        return;
    }
    if (unsaved->is_owed) {
        buf_puts(text, "What a cell set while another shell's was running is not saved. Earlier "
                       "variables are");
    } else if (saves_are_under_way(runner)) {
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

void saving_free(struct kernel *kernel)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        unsaved_free(&kernel->runners[language]);
    saves_free(kernel);
    strv_free(&kernel->passwords);
    strv_free(&kernel->credentials);
}
