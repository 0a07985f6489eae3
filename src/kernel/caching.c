/*
 * With cache=true, `cellgate recall` is asked before a cell goes to its runner. On a hit it has put
 * the variables and files in place, and the output is shown here. cache/search.h has its answer.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/notebook.h"
#include "kernel/internal.h"
#include "ledger/read/outputs.h"

struct recall {
    struct job *job;
    void (*run)(struct execution *execution);
    struct buf answer; /* these two once the job has ended */
    bool succeeded;
};

static void set_facts(struct record *record, const json_t *facts)
{
    struct buf text = {0};
    json_add_value(&text, facts);
    replace_string(&record->cache_facts, buf_take(&text));
}

static void set_fact(struct record *record, const char *key, const char *phrase)
{
    json_t *facts = record->cache_facts ? json_parse_text(record->cache_facts) : json_object();
    json_object_set_new(facts, key, json_string(phrase));
    set_facts(record, facts);
    json_decref(facts);
}

/* NULL when no whole line is left. */
static json_t *take_line(const struct buf *answer, size_t *at)
{
    const char *start = buf_text(answer) + *at;
    const char *end = memchr(start, '\n', answer->size - *at);
    if (end == NULL)
        return NULL;
    *at += (size_t)(end - start) + 1;
    return json_parse(start, (size_t)(end - start), NULL);
}

static void show_output(struct execution *execution, json_int_t kind, const char *bytes,
                        size_t size)
{
    static const char *const types[OUTPUT_KIND_COUNT] = {[OUTPUT_DISPLAY] = "display_data",
                                                         [OUTPUT_UPDATE] = "update_display_data",
                                                         [OUTPUT_RESULT] = "execute_result",
                                                         [OUTPUT_ERROR] = "error",
                                                         [OUTPUT_CLEAR] = "clear_output"};
    if (kind < 0 || kind >= OUTPUT_KIND_COUNT || types[kind] == NULL) {
        output_text(&execution->target, NULL, kind != OUTPUT_STDOUT, bytes, size);
        return;
    }
    struct outgoing message = {.type = types[kind], .content = blob_copy(bytes, size)};
    if (strstr(message.content->data, "\"image/") != NULL)
        observer_figure(execution->kernel->observer, execution->cell.record, message.content);
    output_message(&execution->target, message);
    blob_unref(message.content);
}

static void show_outputs(struct execution *execution, const struct buf *answer, size_t at)
{
    for (json_t *line; (line = take_line(answer, &at)) != NULL; json_decref(line)) {
        size_t size = (size_t)json_count(line, "size", 0);
        size = size < answer->size - at ? size : answer->size - at;
        show_output(execution, json_count(line, "kind", -1), answer->data + at, size);
        at += size;
    }
}

static bool has_same_runner(const struct execution *execution)
{
    struct supervisor *supervisor = execution_runner(execution)->supervisor;
    return supervisor_is_ready(supervisor) &&
           text_is(supervisor_generation(supervisor)->id, execution->cell.record->generation_id);
}

static void end_hit(struct execution *execution, const struct recall *recall, const char *original,
                    size_t at)
{
    struct cell *cell = &execution->cell;
    snprintf(cell->record->cached_from, SHORT_ID_SIZE, "%s", original);
    replace_string(&cell->record->cache_facts, xstrdup("{}"));
    cell->record->names = xstrdup("{}");
    cell_started(cell);
    cell->record->executed = false;
    if (recall->succeeded) {
        show_outputs(execution, &recall->answer, at);
        cell_ran(cell, STATE_COMPLETED, true, NULL);
    } else if (cell->cancelled) {
        cell_ran(cell, STATE_INTERRUPTED, true, NULL);
    } else {
        cell_ran(cell, STATE_FAILED, true,
                 "The cached variables of this cell came back only in part. Restart the kernel, "
                 "and add `# cellgate: no-cache` to the cell.");
    }
}

static void finish(void *context)
{
    struct execution *execution = context;
    struct record *record = execution->cell.record;
    struct recall recall = *execution->recall;
    free(execution->recall);
    execution->recall = NULL;
    size_t at = 0;
    json_t *verdict = take_line(&recall.answer, &at);
    if (json_text(verdict, "cached_from") != NULL) {
        end_hit(execution, &recall, json_text(verdict, "cached_from"), at);
    } else if (execution->cell.cancelled) {
        cell_ran(&execution->cell, STATE_INTERRUPTED, false, NULL);
    } else if (!has_same_runner(execution)) {
        cell_ran(&execution->cell, STATE_FAILED, false,
                 "The runner ended while the cache was being asked for this cell. To get the "
                 "variables back, run %cellgate recover. If it happens again, add "
                 "`# cellgate: no-cache` to the cell.");
    } else {
        if (recall.succeeded && json_is_object(json_object_get(verdict, "facts"))) {
            replace_string(&record->cache_key, xstrdup(json_text(verdict, "key")));
            set_facts(record, json_object_get(verdict, "facts"));
        } else {
            set_fact(record, "reason", "the cache could not be asked");
        }
        if (record->stream_bytes > 0)
            set_fact(record, "hindrance", "has a notice of the kernel's in its output");
        recall.run(execution);
    }
    json_decref(verdict);
    buf_free(&recall.answer);
}

static void on_job_done(void *context, struct job_result *result)
{
    struct execution *execution = context;
    struct recall *recall = execution->recall;
    recall->job = NULL;
    recall->succeeded = job_succeeded(result);
    recall->answer = result->out;
    result->out = (struct buf){0};
    orders_end(execution->orders, finish, execution);
}

static const char *find_hindrance(const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    const struct runner *runner = execution_runner(execution);
    const struct settings *settings = execution->kernel->settings;
    if (cell->record->origin != ORIGIN_USER || settings->sandbox != SANDBOX_OFF)
        return "only a person's cells outside the sandbox are cached";
    if (!settings_keep_snapshots(settings) || !runner->spec.traits.is_local ||
        !supervisor_can(runner->supervisor, "snapshots"))
        return "its runner takes no snapshots";
    if (cell->silent || cell->hidden || !cell->store_history)
        return "it is not a cell of the notebook";
    for (const struct shell *shell = execution->kernel->shell.next; shell; shell = shell->next)
        if (shell->execution != NULL)
            return "a subshell was running a cell";
    if (cell->record->user_expressions != NULL)
        return "it comes with expressions to evaluate";
    return NULL;
}

void caching_run(struct execution *execution, void (*run)(struct execution *execution))
{
    struct record *record = execution->cell.record;
    const char *hindrance = find_hindrance(execution);
    if (hindrance != NULL) {
        set_fact(record, "reason", hindrance);
        run(execution);
        return;
    }
    struct launch launch;
    own_program_launch(&launch, execution->kernel);
    strv_add_each(&launch.argv, "recall", record->generation_id, NULL);
    launch_setenv(&launch, NOTEBOOK_CELL_VARIABLE, record->cell_id);
    execution->recall = xmalloc(sizeof *execution->recall);
    *execution->recall = (struct recall){.run = run};
    orders_begin(execution, &launch.fds[NOTEBOOK_ORDERS_FD]);
    struct job *job = job_start(execution->kernel->loop, &launch, NULL, 0, on_job_done, execution);
    if (job != NULL)
        execution->recall->job = job;
}

void caching_interrupt(struct execution *execution)
{
    if (execution->recall != NULL && execution->recall->job != NULL)
        job_cancel(execution->recall->job);
}

void caching_note_ending(struct execution *execution)
{
    struct record *record = execution->cell.record;
    if (record->cache_key == NULL)
        return;
    if (execution->is_interactive)
        set_fact(record, "hindrance", "asked for input, or has to do with a widget");
    else if (execution->overlaps)
        set_fact(record, "hindrance", "ran beside a cell of another shell");
    else if (record->capture.edited_in_place)
        set_fact(record, "hindrance", "changed a file in place");
    else if (execution->payload != NULL && !text_is(execution->payload->data, "[]"))
        set_fact(record, "hindrance", "gave the frontend something to do");
}
