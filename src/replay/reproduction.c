#include "replay/reproduction.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "compare/equivalence.h"
#include "config/notebook.h"
#include "ledger/read/sessions.h"
#include "lineage/drawing.h"
#include "lineage/environments.h"
#include "lineage/replayable.h"
#include "replay/downloads.h"
#include "replay/reimport.h"
#include "replay/replayer.h"
#include "replay/scratch.h"
#include "sandbox/selftest.h"
#include "store/digest.h"

/* A runner that stands in for a recorded generation, and any that took variables from it. */
struct seat {
    const struct node *first_cell;
    json_t *environment;
    char *python;
    char *folder;
    struct sandbox sandbox;
    struct replayer *replayer;
    struct seat *next;
};

struct run {
    struct reproduction *result;
    const struct reproduction_options *options;
    struct graph *graph;
    const struct workspace *workspace;
    const struct node *target;
    struct node **cells;
    struct scratch scratch;
    struct strv outside; /* the inputs and libraries that stay where they are */
    struct strv lacking; /* files that a runner read as it started, and that were not kept */
    struct loop *loop;
    struct map heirs; /* by generation, the cell of an earlier one whose variables it took */
    struct seat *seats;
    struct replayer *playing;
    bool is_interrupted;
};

enum { NAMES_TOLD = 5 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

/*
 * The `runner` setting is for a kernel's own language, and may be another kernel's. Recorded R
 * cells go to it only if an outside runner ran them: the built-in one always reports its
 * environment.
 */
static struct runner_spec spec_for(const struct run *run, const struct node *cell,
                                   const char *python)
{
    const struct record *record = cell->record;
    const struct runner_options options = {.python = python};
    struct stored_session session = {0};
    ledger_load_session(run->graph->ledger, cell->place.session, &session);
    json_t *environment = environment_of_generation(run->graph->ledger, record->generation_id);
    struct runner_spec spec =
        record->language == LANGUAGE_R && json_text(environment, "interpreter") != NULL
            ? runner_spec_built_in(LANGUAGE_R, &options)
            : runner_spec_choose(run->options->settings, session.language, record->language,
                                 &options);
    json_decref(environment);
    stored_session_free(&session);
    return spec;
}

static char *refusal_of_cell(const struct run *run, const struct node *cell)
{
    const struct name name = name_cell(run->graph->ledger, cell->record->cell_id);
    struct replay_labels labels = replay_labels_of(run->graph->ledger, cell->record);
    if (!spec_for(run, cell, NULL).traits.is_local)
        return xstrdup("The runner is set to be remote, where it cannot be given recorded inputs. "
                       "To run the cells on this machine, add --set runner= --set remote=false.");
    if (cell->place.forgotten != 0)
        return xasprintf("It needs %s, whose code was forgotten. To make the file anew, run its "
                         "cells in the notebook.",
                         name.text);
    if (run->options->unconfined && labels.is_agents)
        return xasprintf("It needs %s, which an agent wrote, and --unconfined is for a person's "
                         "cells only. Leave that option out.",
                         name.text);
    if (!run->options->unconfined && labels.policy == REPLAY_NEVER)
        return xasprintf("It needs %s, whose replay policy is never.%s", name.text,
                         labels.is_agents ? ""
                                          : " To run it anyway, outside the sandbox, add "
                                            "--unconfined.");
    return NULL;
}

static char *refusal_of_slice(const struct run *run)
{
    if (node_maker(run->target)->kind != NODE_CELL)
        return xstrdup("It was written between cells, by a thread, a child process or a widget's "
                       "callback, and that cannot be replayed. Have the cell wait for that work, "
                       "and run it again.");
    if (run->target->file.path[0] == '/')
        return xstrdup("It is outside the workspace, where a reproduction writes nothing. Have its "
                       "cell write it inside, and run that again.");
    char *refusal = NULL;
    for (struct node **cell = run->cells; *cell && refusal == NULL; cell++)
        refusal = refusal_of_cell(run, *cell);
    return refusal;
}

static struct sandbox sandbox_of(const struct run *run, const char *python)
{
    return (struct sandbox){.settings = run->options->settings,
                            .workspace = run->workspace,
                            .python = python,
                            .stand_in = run->scratch.top,
                            .offline = true};
}

static char *refusal_of_sandbox(const struct run *run)
{
    struct sandbox sandbox = sandbox_of(run, NULL);
    struct measurement measurement = {0};
    selftest_run(&sandbox, &measurement);
    char *refusal = measurement.problem
                        ? xasprintf("%s A person's cells can run without the sandbox, and may then "
                                    "change real files and use the network: add --unconfined.",
                                    measurement.problem)
                        : NULL;
    measurement_free(&measurement);
    return refusal;
}

static char *choose_python(const struct run *run, const struct seat *seat)
{
    const char *recorded = seat->first_cell->record->language == LANGUAGE_PYTHON
                               ? json_text(seat->environment, "interpreter")
                               : NULL;
    const char *const choices[] = {run->options->python, recorded, getenv(NOTEBOOK_PYTHON_VARIABLE),
                                   "python3"};
    char *python = NULL;
    for (size_t i = 0; i < COUNT_OF(choices) && python == NULL; i++)
        python = choices[i] && *choices[i] ? fs_find_program(choices[i]) : NULL;
    return python;
}

static char *enter_folder(const struct run *run, const struct node *cell)
{
    struct stored_session session = {0};
    ledger_load_session(run->graph->ledger, cell->place.session, &session);
    const char *folder = session.folder ? session.folder : "";
    scratch_make_folder(&run->scratch, folder);
    char *path =
        xasprintf("%s%s%s", run->options->unconfined ? run->scratch.top : run->workspace->root,
                  *folder ? "/" : "", folder);
    stored_session_free(&session);
    return path;
}

static const char *first_generation(const struct run *run, const struct node *cell)
{
    for (const struct node **earlier;
         (earlier = map_find(&run->heirs, cell->record->generation_id));)
        cell = *earlier;
    return cell->record->generation_id;
}

static bool share_runner(const struct run *run, const struct node *one, const struct node *other)
{
    return strcmp(first_generation(run, one), first_generation(run, other)) == 0;
}

/* Only a recovery or an undo links the variables of two generations. */
static void join_generations(struct run *run)
{
    for (struct node **cell = run->cells; *cell; cell++)
        for (size_t i = 0; i < (*cell)->link_count; i++) {
            const struct node *source = (*cell)->links[i].source;
            if (source->kind == NODE_CELL && !share_runner(run, *cell, source))
                *(const struct node **)map_get(&run->heirs, first_generation(run, *cell),
                                               sizeof(struct node *)) = source;
        }
}

static struct seat *seat_for(struct run *run, const struct node *cell)
{
    const struct record *record = cell->record;
    struct seat **link = &run->seats;
    for (; *link != NULL; link = &(*link)->next)
        if (share_runner(run, (*link)->first_cell, cell))
            return *link;
    struct seat *seat = *link = xcalloc(1, sizeof *seat);
    seat->first_cell = cell;
    seat->environment = environment_of_generation(run->graph->ledger, record->generation_id);
    seat->python = choose_python(run, seat);
    seat->folder = enter_folder(run, cell);
    seat->sandbox = sandbox_of(run, seat->python);
    scratch_prepare_start(&run->scratch, record->generation_id, &run->lacking);
    environment_list_libraries(seat->environment, run->workspace, &run->outside);
    seat->replayer = replayer_new(
        run->loop,
        &(struct replayer_setup){.spec = spec_for(run, cell, seat->python),
                                 .settings = run->options->settings,
                                 .variables = json_object_get(seat->environment, "variables"),
                                 .folder = seat->folder,
                                 .sandbox = run->options->unconfined ? NULL : &seat->sandbox,
                                 .readable = &run->outside});
    return seat;
}

static void vacate(struct run *run, struct seat *seat)
{
    if (seat->replayer == NULL)
        return;
    if (!run->is_interrupted) {
        json_t *now = replayer_retire(seat->replayer);
        environment_compare(seat->environment, now, seat->first_cell->record->language,
                            run->result->packages);
        json_decref(now);
    }
    replayer_destroy(seat->replayer);
    seat->replayer = NULL;
}

static bool is_last_of_runner(const struct run *run, struct node *const *cell)
{
    for (struct node *const *later = cell + 1; *later; later++)
        if (share_runner(run, *later, *cell))
            return false;
    return true;
}

static void interrupt(void *context)
{
    struct run *run = context;
    run->is_interrupted = true;
    if (run->playing != NULL)
        replayer_interrupt(run->playing);
}

static void tell_progress(const struct run *run, const struct node *cell)
{
    size_t total = 0;
    while (run->cells[total] != NULL)
        total++;
    struct buf line = {0};
    buf_printf(&line, "[%zu/%zu] ", run->result->cells_run + 1, total);
    drawing_add_label(&line, run->graph, cell);
    run->options->progress(line.data);
    buf_free(&line);
}

/* A cell that failed at the time has to fail again, having done what it did before that. */
static bool ends_alike(const struct run *run, const struct record *record,
                       const struct played *played)
{
    const char *detail = played->detail ? played->detail : "";
    const struct name name = name_cell(run->graph->ledger, record->cell_id);
    char *difference = NULL;
    if (played->state != record->state)
        difference = xasprintf("%s ended as %s, and is recorded as %s%s%s", name.text,
                               state_names[played->state], state_names[record->state],
                               *detail ? ": " : "", detail);
    else if (played->line != 0 && record->error.line != 0 && played->line != record->error.line)
        difference = xasprintf("%s failed at line %d, and is recorded as failing at line %d: %s",
                               name.text, played->line, record->error.line, detail);
    if (difference != NULL)
        strv_push(&run->result->differences, difference);
    return difference == NULL;
}

/* The cell could not reach its server, so it goes on from where it had kept what it fetched. */
static void resume(struct run *run, const struct record *record, const struct row_list *downloads,
                   struct played *played)
{
    struct record *remainder = downloads_remainder(record, played->line);
    if (remainder == NULL)
        return;
    downloads_put(&run->scratch, downloads, 0, &run->result->missing);
    for (size_t i = 0; i < downloads->count; i++)
        run->result->is_kept_copy |= downloads->rows[i] == run->target->row;
    free(played->detail);
    *played = replayer_run(run->playing, remainder);
    record_unref(remainder);
}

static struct played play_with_downloads(struct run *run, const struct node *cell)
{
    struct row_list downloads = {0};
    downloads_list(run->graph, cell, &downloads);
    /* Code that fetches only what it lacks then leaves the server alone. */
    downloads_put(&run->scratch, &downloads, run->target->row, &run->result->missing);
    struct played played = replayer_run(run->playing, cell->record);
    if (downloads.count > 0 && played.state == STATE_FAILED && !run->is_interrupted)
        resume(run, cell->record, &downloads, &played);
    else
        downloads_put(&run->scratch, &downloads, run->target->row, &run->result->missing);
    row_list_free(&downloads);
    return played;
}

static bool play(struct run *run, struct node *const *cell)
{
    const struct record *record = (*cell)->record;
    struct seat *seat = seat_for(run, *cell);
    scratch_prepare(&run->scratch, *cell, &run->result->missing);
    if (run->result->missing.count > 0)
        return false;
    tell_progress(run, *cell);
    run->playing = seat->replayer;
    reimport_prepare(seat->replayer, run->cells, *cell);
    struct played played = play_with_downloads(run, *cell);
    run->playing = NULL;
    run->result->cells_run++;
    bool is_alike = ends_alike(run, record, &played);
    bool goes_on = !run->is_interrupted && (is_alike || played.state == STATE_COMPLETED);
    free(played.detail);
    if (goes_on && is_last_of_runner(run, cell) && *cell != node_maker(run->target))
        vacate(run, seat);
    return goes_on;
}

/* A file that was too large to hash when it was written can be, if it is still as it was. */
static bool recorded_hash(const struct run *run, const struct stored_version *file,
                          char sha256[SHA256_TEXT_SIZE])
{
    memcpy(sha256, file->version.sha256, SHA256_TEXT_SIZE);
    return sha256[0] != '\0' ||
           (content_compare(run->workspace, file->path, &file->version) == CONTENT_SAME &&
            digest_path(run->workspace->root, file->path, sha256));
}

static void explain_difference(struct run *run, const struct node *file)
{
    struct equivalence equivalence;
    equivalence_of_file(&equivalence, run->workspace, file->file.path, &file->file.version,
                        run->scratch.top);
    char *phrase = equivalence_phrase(&equivalence);
    strv_push(&run->result->differences, xasprintf("%s differs %s", file->file.path, phrase));
    if (file == run->target) {
        run->result->equivalent = equivalence.holds;
        strv_extend(&run->result->ignored, &equivalence.ignored);
    }
    free(phrase);
    equivalence_free(&equivalence);
}

static void compare(struct run *run, const struct node *file)
{
    struct reproduction *result = run->result;
    const char *path = file->file.path;
    char recorded[SHA256_TEXT_SIZE];
    char made[SHA256_TEXT_SIZE] = "";
    bool is_same = false;
    if (!digest_path(run->scratch.top, path, made))
        strv_push(&result->differences, xasprintf("%s was not written", path));
    else if (!recorded_hash(run, &file->file, recorded))
        strv_push(
            &result->differences,
            xasprintf("%s has no recorded hash to compare with, and has changed since", path));
    else if (!(is_same = strcmp(recorded, made) == 0))
        explain_difference(run, file);
    if (file == run->target) {
        result->identical = is_same;
        result->equivalent = result->equivalent || is_same;
        memcpy(result->sha256, made, sizeof made);
    }
}

static void play_all(struct run *run)
{
    struct node **files = graph_sorted(run->graph, NODE_FILE);
    for (struct node **cell = run->cells; *cell && play(run, cell); cell++)
        for (struct node **file = files; *file; file++)
            if (node_maker(*file) == *cell && (*file)->file.path[0] != '/')
                compare(run, *file);
    free((void *)files);
}

static void find_outside_inputs(struct run *run)
{
    for (size_t i = 0; i < run->graph->count; i++) {
        const struct node *file = run->graph->nodes[i];
        const char *path = file->file.path;
        if (file->kind != NODE_FILE || path[0] != '/' || node_maker(file) != NULL ||
            strv_contains(&run->outside, path))
            continue;
        strv_add(&run->outside, path);
        enum likeness likeness = content_compare(run->workspace, path, &file->file.version);
        if (likeness == CONTENT_MISSING)
            strv_push(&run->result->missing,
                      xasprintf("%s: outside the workspace, so not kept, and now gone", path));
        else if (likeness != CONTENT_SAME)
            strv_push(&run->result->differences,
                      xasprintf("%s is outside the workspace, so it was not kept, and it %s", path,
                                likeness_phrase(likeness)));
    }
}

static void list_suspects(const struct run *run)
{
    for (size_t i = 0; i < run->scratch.disordered.count && i < NAMES_TOLD; i++)
        strv_push(&run->result->differences,
                  xasprintf("the names in %s were listed in another order, which this filesystem "
                            "cannot repeat",
                            run->scratch.disordered.items[i]));
    for (size_t i = 0; i < run->result->servers.count && i < NAMES_TOLD; i++)
        strv_push(&run->result->differences, xasprintf("the cells took data from the server %s",
                                                       run->result->servers.items[i]));
    for (size_t i = 0; i < run->lacking.count; i++)
        strv_push(&run->result->differences,
                  xasprintf("a runner started without %s", run->lacking.items[i]));
    for (struct node **cell = run->cells; *cell; cell++) {
        struct strv reasons = {0};
        const struct name name = name_cell(run->graph->ledger, (*cell)->record->cell_id);
        replay_list_variations(*cell, &reasons);
        for (size_t i = 0; i < reasons.count; i++)
            strv_push(&run->result->differences,
                      xasprintf("%s depends on %s", name.text, reasons.items[i]));
        const struct capture *capture = &(*cell)->record->capture;
        if (capture->evidence != EVIDENCE_COMPLETE && capture->source_count == 0)
            strv_push(&run->result->differences,
                      xasprintf("%s may have read files that are not in the record", name.text));
        strv_free(&reasons);
    }
}

static void perform(struct run *run)
{
    run->loop = loop_new();
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_on_signal(run->loop, stop_signals[i], interrupt, run);
    play_all(run);
    while (run->seats != NULL) {
        struct seat *seat = run->seats;
        run->seats = seat->next;
        vacate(run, seat);
        json_decref(seat->environment);
        free(seat->python);
        free(seat->folder);
        free(seat);
    }
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_forget_signal(run->loop, stop_signals[i], run);
    loop_destroy(run->loop);
    if (!run->result->equivalent && !run->is_interrupted)
        list_suspects(run);
}

void reproduction_run(struct reproduction *result, struct graph *graph, const struct node *target,
                      const struct reproduction_options *options)
{
    *result = (struct reproduction){.packages = json_array()};
    struct run run = {.result = result,
                      .options = options,
                      .graph = graph,
                      .workspace = ledger_workspace(graph->ledger),
                      .target = target,
                      .cells = graph_sorted(graph, NODE_CELL)};
    join_generations(&run);
    result->refusal = refusal_of_slice(&run);
    if (result->refusal == NULL)
        result->refusal = scratch_open(&run.scratch, graph, run.cells);
    if (result->refusal == NULL && !options->unconfined)
        result->refusal = refusal_of_sandbox(&run);
    if (result->refusal == NULL) {
        downloads_survey(graph, &result->kept, &result->servers);
        downloads_announce(&result->kept, &result->servers, options->unconfined, options->progress);
        find_outside_inputs(&run);
        scratch_furnish(&run.scratch, run.cells, &result->missing);
        if (result->missing.count == 0)
            perform(&run);
        result->scratch = options->keep ? xstrdup(run.scratch.top) : NULL;
    }
    scratch_close(&run.scratch, result->scratch != NULL);
    strv_free(&run.outside);
    strv_free(&run.lacking);
    map_free(&run.heirs);
    free((void *)run.cells);
}

void reproduction_free(struct reproduction *result)
{
    free(result->refusal);
    free(result->scratch);
    strv_free(&result->missing);
    strv_free(&result->servers);
    strv_free(&result->kept);
    strv_free(&result->differences);
    strv_free(&result->ignored);
    json_decref(result->packages);
}
