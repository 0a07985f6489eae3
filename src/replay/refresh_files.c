#include "replay/refresh_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/write/clearance.h"
#include "lineage/folder_calls.h"
#include "lineage/replayable.h"
#include "store/safe_path.h"
#include "versions/lease.h"
#include "versions/undo.h"

/* Of one path that the refresh has changed. */
struct trail {
    int64_t first; /* the version that was there; 0 for nothing */
    bool is_folder;
    const struct refresh_task *owner;  /* may be NULL */
    const struct refresh_task *writer; /* of what is there; NULL when it is as it was */
    bool is_cleared;                   /* for the task that is running, */
    bool is_written;                   /* and by it */
};

static struct undo undo_for(const struct refresh_plan *plan)
{
    return (struct undo){.ledger = plan->ledger,
                         .settings = plan->options->settings,
                         .force = plan->options->force,
                         .is_guarded = plan->options->is_guarded};
}

static void add_step(struct undo *undo, const char *path, int64_t version)
{
    if (version != 0)
        undo_add_version(undo, version);
    else
        ARRAY_ADD(undo->steps, undo->count, (struct undo_step){.path = xstrdup(path)});
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct undo_step *)one)->path, ((const struct undo_step *)other)->path);
}

/* It does not wait for the cell of another notebook, since half a file must not stay so long. */
static void carry_out(struct refresh_plan *plan, struct undo *undo)
{
    if (undo->count == 0)
        return;
    struct lease lease = {.fd = -1};
    lease_try(&lease, ledger_workspace(plan->ledger), LEASE_COMMAND);
    qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
    undo_run(undo);
    lease_close(&lease);
    refresh_plan_look_again(plan);
}

static const struct refresh_task *find_owner(struct refresh_plan *plan, const char *path,
                                             int64_t version, const struct refresh_task *writer)
{
    const struct target *target = map_find(&plan->targets, path);
    if (target != NULL && target->node->kind == NODE_FILE)
        return target->task;
    const struct node *file = graph_add_file(plan->graph, version);
    const struct node *maker = file ? node_maker(file) : NULL;
    const struct refresh_task *owner = refresh_plan_task(plan, maker);
    bool is_earlier_run = maker != NULL && maker->record != NULL &&
                          (maker->row < writer->cell->row || plan->options->session != 0) &&
                          text_is(maker->record->code, writer->cell->record->code);
    return owner == NULL && is_earlier_run ? writer : owner;
}

static struct trail *trail_of(struct refresh_files *files, const char *path, int64_t version,
                              const struct refresh_task *writer)
{
    struct trail *trail = map_find(&files->trails, path);
    if (trail == NULL) {
        trail = map_get(&files->trails, path, sizeof *trail);
        trail->first = version;
        trail->owner = find_owner(files->plan, path, version, writer);
    }
    return trail;
}

/* Code that appends, or that writes only what is missing, would otherwise build on the old file. */
static void clear_creations(const struct refresh_plan *plan, const struct node *cell,
                            struct undo *undo)
{
    struct ledger *ledger = plan->ledger;
    struct row_list befores = {0};
    struct row_list afters = {0};
    struct stored_version made = {0};
    const char *code = replay_code(cell->record);
    bool needs_no_folder =
        cell->record->language == LANGUAGE_PYTHON &&
        insists_on_new_folder(code, cell->record->code_size - (size_t)(code - cell->record->code));
    ledger_list_all_changes(ledger,
                            ledger_capture_of_cell(ledger, ledger_original_cell(ledger, cell->row)),
                            &befores, &afters);
    for (size_t i = 0; i < afters.count; i++) {
        if (befores.rows[i] != 0 || !ledger_load_version(ledger, afters.rows[i], &made) ||
            made.path[0] == '/' || made.version.keeping == KEEPING_TOO_LARGE)
            continue;
        uint32_t mode = version_on_disk(ledger_workspace(ledger)->root, made.path).mode;
        if (mode != 0 && (needs_no_folder || !S_ISDIR(mode)))
            add_step(undo, made.path, 0);
    }
    stored_version_free(&made);
    row_list_free(&befores);
    row_list_free(&afters);
}

char *refresh_files_prepare(struct refresh_files *files, struct refresh_task *task)
{
    struct refresh_plan *plan = files->plan;
    struct undo undo = undo_for(plan);
    char *problem = NULL;
    clear_creations(plan, task->cell, &undo);
    for (const struct taken_file *each = task->files; each < task->files + task->file_count; each++)
        if (each->is_pinned && !(each->maker != NULL && each->maker->has_run) &&
            each->file->file.path[0] != '/')
            add_step(&undo, each->file->file.path, each->file->row);
    carry_out(plan, &undo);
    for (const struct undo_step *step = undo.steps; step < undo.steps + undo.count; step++) {
        if (step->outcome == UNDO_FAILED && problem == NULL)
            problem = xasprintf("could not have %s as it found it: %s", step->path, step->problem);
        if (step->outcome != UNDO_REMOVED && step->outcome != UNDO_RESTORED)
            continue;
        int64_t replaced = ledger_last_replaced(plan->ledger, step->path);
        struct trail *trail = trail_of(files, step->path, replaced, task);
        trail->is_folder = S_ISDIR(step->replaced.mode);
        trail->is_cleared = true;
    }
    undo_free(&undo);
    return problem;
}

static void note_changes(struct refresh_files *files, const struct refresh_task *task,
                         int64_t capture)
{
    struct ledger *ledger = files->plan->ledger;
    struct row_list befores = {0};
    struct row_list afters = {0};
    struct stored_version file = {0};
    ledger_list_all_changes(ledger, capture, &befores, &afters);
    for (size_t i = 0; i < befores.count; i++) {
        if (!ledger_load_version(ledger, afters.rows[i] ? afters.rows[i] : befores.rows[i],
                                 &file) ||
            file.path[0] == '/')
            continue;
        struct trail *trail = trail_of(files, file.path, befores.rows[i], task);
        trail->is_folder = S_ISDIR(file.version.mode);
        trail->is_written = true;
    }
    stored_version_free(&file);
    row_list_free(&befores);
    row_list_free(&afters);
}

static void put_back(struct refresh_plan *plan, struct undo *undo)
{
    carry_out(plan, undo);
    for (const struct undo_step *step = undo->steps; step < undo->steps + undo->count; step++)
        if (step->outcome == UNDO_FAILED)
            strv_push(&plan->notices,
                      xasprintf("%s could not be put back: %s.", step->path, step->problem));
    undo_free(undo);
}

static bool may_stay(const struct trail *trail, const struct refresh_task *task)
{
    const struct refresh_task *owner = trail->owner;
    bool awaits_owner = owner != NULL && owner->is_due && owner->position > task->position;
    return awaits_owner ||
           (trail->is_written && (owner == task || trail->first == 0 || trail->is_folder));
}

void refresh_files_settle(struct refresh_files *files, struct refresh_task *task, int64_t row,
                          bool went_well)
{
    struct refresh_plan *plan = files->plan;
    struct undo undo = undo_for(plan);
    struct map cleared = {0};
    content_catch_up(plan->ledger, plan->options->settings);
    int64_t capture = ledger_capture_of_cell(plan->ledger, row);
    note_changes(files, task, capture);
    bool has_changes = false;
    for (size_t i = 0; i < files->trails.count; i++) {
        struct trail *trail = map_at(&files->trails, i);
        if (!trail->is_cleared && !trail->is_written)
            continue;
        has_changes = true;
        if (trail->is_cleared && trail->first != 0 && !trail->is_folder)
            *map_number(&cleared, map_key(trail)) = trail->first;
        trail->writer = went_well && may_stay(trail, task) ? task : NULL;
        if (trail->writer == NULL)
            add_step(&undo, map_key(trail), trail->first);
        trail->is_cleared = trail->is_written = false;
    }
    ledger_record_clearance(plan->ledger, capture, &cleared);
    map_free(&cleared);
    if (has_changes)
        refresh_plan_look_again(plan);
    put_back(plan, &undo);
}

void refresh_files_close(struct refresh_files *files)
{
    struct undo undo = undo_for(files->plan);
    for (size_t i = 0; i < files->trails.count; i++) {
        const struct trail *trail = map_at(&files->trails, i);
        if (trail->writer && trail->owner && trail->writer != trail->owner && !trail->is_folder)
            add_step(&undo, map_key(trail), trail->first);
    }
    put_back(files->plan, &undo);
    map_free(&files->trails);
}
