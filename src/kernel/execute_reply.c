/* How a cell's ending reaches the client: the error that it shows, and the execute_reply. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/internal.h"

/*
 * Run All sends its cells one by one. A cell can fail here before the later ones have arrived, and
 * they would then run. So an error reply waits until the shell has been quiet for a moment.
 */
static const double quiet_seconds = 0.01;
static const double longest_settling_seconds = 0.5;

static const char *const error_names[STATE_COUNT] = {
    [STATE_FAILED] = "CellError",
    [STATE_INTERRUPTED] = "KeyboardInterrupt",
    [STATE_CANCELLED] = "CellCancelled",
    [STATE_TIMED_OUT] = "CellTimeout",
    [STATE_MEMORY_EXCEEDED] = "MemoryLimitExceeded",
    [STATE_WORKER_DIED] = "RunnerDied",
    [STATE_SAFETY_REFUSED] = "SafetyRefused",
    [STATE_NETWORK_REFUSED] = "NetworkRefused",
    [STATE_RUNTIME_UNAVAILABLE] = "RuntimeUnavailable",
    [STATE_PREPARE_FAILED] = "PrepareFailed",
    [STATE_PROJECTION_FAILED] = "ProjectionFailed",
    [STATE_CAPTURE_FAILED] = "CaptureFailed",
    [STATE_RECORD_FAILED] = "RecordFailed",
};

static bool went_well(const struct cell *cell)
{
    return cell->admitted && cell->record->state == STATE_COMPLETED;
}

/* The error that the runner raised, when that is the cell's ending; else NULL. */
static const json_t *raised_error(const struct execution *execution)
{
    enum state state = execution->cell.record->state;
    const json_t *error = json_object_get(execution->done, "error");
    bool is_the_ending = state == STATE_FAILED || state == STATE_INTERRUPTED;
    return is_the_ending && json_is_object(error) ? error : NULL;
}

/* The error that a limit's interrupt ended the cell with, unless clients have seen it. */
static const json_t *error_at_limit(const struct execution *execution)
{
    enum state state = execution->cell.record->state;
    const json_t *error = json_object_get(execution->done, "error");
    bool is_unseen = !json_flag(error, "shown", false) || execution->withheld_error != NULL;
    bool at_limit = state == STATE_TIMED_OUT || state == STATE_MEMORY_EXCEEDED;
    return at_limit && is_unseen && json_is_object(error) ? error : NULL;
}

static json_t *traceback_of(const json_t *error)
{
    const json_t *traceback = json_object_get(error, "traceback");
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(traceback); i++)
        if (json_is_string(json_array_get(traceback, i)))
            json_array_append(lines, json_array_get(traceback, i));
    if (json_string_length(traceback) > 0)
        json_array_append(lines, (json_t *)traceback);
    return lines;
}

static void append_headline(json_t *lines, const char *name, const char *value)
{
    char *headline = xasprintf("\x1b[31m%s\x1b[0m: %s", name, value);
    json_array_append_new(lines, json_from_text(headline));
    free(headline);
}

/* Where `name` stands in a line that starts with it, colours aside; else NULL. */
static const char *find_leading(const char *line, const char *name)
{
    while (text_starts_with(line, "\x1b[") && strchr(line, 'm') != NULL)
        line = strchr(line, 'm') + 1;
    return text_starts_with(line, name) ? line : NULL;
}

/* The interrupt was only the limit's means, so its stack goes under the limit's name. */
static void rename_interrupt(json_t *lines, const char *interrupt, const char *name)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        const char *at = find_leading(line, interrupt);
        if (at != NULL && i + 1 == json_array_size(lines)) {
            json_array_remove(lines, i);
        } else if (at != NULL) {
            int width = (int)strlen(interrupt);
            char *renamed =
                xasprintf("%.*s%-*s%s", (int)(at - line), line, width, name, at + width);
            json_array_set_new(lines, i, json_from_text(renamed));
            free(renamed);
        }
    }
}

static json_t *stack_at_limit(const struct execution *execution, const char *name)
{
    const json_t *error = error_at_limit(execution);
    const char *raised = json_text(error, "name");
    json_t *lines = traceback_of(error);
    if (text_is(raised, "KeyboardInterrupt") || text_is(raised, "Interrupt"))
        rename_interrupt(lines, raised, name);
    return lines;
}

static void add_raised_error(struct buf *out, const json_t *error)
{
    const char *name = json_text(error, "name") ? json_text(error, "name") : "Error";
    const json_t *value = json_object_get(error, "value");
    json_add_text_member(out, "ename", name);
    json_add_key(out, "evalue");
    json_add_string(out, json_string_value(value), json_string_length(value));
    json_t *lines = traceback_of(error);
    if (json_array_size(lines) == 0)
        append_headline(lines, name, json_is_string(value) ? json_string_value(value) : "");
    json_add_value_member(out, "traceback", lines);
    json_decref(lines);
}

static void add_line_of_cell(struct buf *text, const struct cell *cell)
{
    const char *line = cell->source;
    for (int number = 1; line != NULL && number < cell->record->error.line; number++)
        line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL;
    if (line == NULL || cell->record->error.line == 0)
        return;
    buf_printf(text, "\n----> %d ", cell->record->error.line);
    buf_add(text, line, strcspn(line, "\n"));
}

static void describe_ending(struct buf *text, const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    const struct record *record = cell->record;
    bool died = record->state == STATE_WORKER_DIED;
    if (record->state == STATE_FAILED) {
        if (cell->detail != NULL)
            buf_puts(text, cell->detail);
        else
            buf_printf(text, "The cell ended with exit code %" JSON_INTEGER_FORMAT ".",
                       json_count(execution->done, "exit_code", 1));
        return;
    }
    if (!died || record->reset == RESET_NOT_RESET || !record->executed)
        buf_puts(text, record->error.sentence);
    if (cell->detail != NULL)
        buf_printf(text, "%s%s", text->size > 0 ? "\n" : "", cell->detail);
    if (died) {
        add_line_of_cell(text, cell);
        buf_puts(text, "\nIts variables are gone; the next cell starts a new runner.");
    }
    if (died || record->reset != RESET_NONE) {
        buf_putc(text, '\n');
        saving_describe_loss(text, execution_runner(execution));
    }
    if (text_is(record->error.code, "attempt_failed"))
        buf_printf(text, "\n(attempt_failed, request %s)", record->error.request_id);
}

/* Adds ename, evalue and traceback. */
static void add_error(struct buf *out, const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    if (raised_error(execution) != NULL) {
        add_raised_error(out, raised_error(execution));
        return;
    }
    struct buf text = {0};
    const char *name = cell->admitted ? error_names[cell->record->state] : "RequestRefused";
    if (cell->admitted)
        describe_ending(&text, execution);
    else
        buf_puts(&text, cell->detail);
    json_t *lines = stack_at_limit(execution, name);
    if (json_array_size(lines) == 0 && error_at_limit(execution) != NULL)
        add_line_of_cell(&text, cell);
    append_headline(lines, name, buf_text(&text));
    json_add_text_member(out, "ename", name);
    json_add_text_member(out, "evalue", buf_text(&text));
    json_add_value_member(out, "traceback", lines);
    json_decref(lines);
    buf_free(&text);
}

static void release_withheld_error(struct execution *execution)
{
    struct outgoing message = {.type = "error", .content = execution->withheld_error};
    if (message.content != NULL)
        output_message(&execution->target, message);
    blob_unref(message.content);
    execution->withheld_error = NULL;
}

void execution_withhold_error(struct execution *execution, struct blob *content)
{
    release_withheld_error(execution);
    execution->withheld_error = blob_ref(content);
}

void execution_show_error(struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    if (!execution->error_shown && !json_flag(error_at_limit(execution), "shown", false))
        release_withheld_error(execution);
    if (went_well(cell) ||
        (execution->error_shown && execution->shown_state == cell->record->state))
        return;
    execution->error_shown = true;
    execution->shown_state = cell->record->state;
    if (json_flag(raised_error(execution), "shown", false))
        return;
    struct buf content = {0};
    buf_putc(&content, '{');
    add_error(&content, execution);
    buf_putc(&content, '}');
    struct outgoing message = {.type = "error", .content = blob_from_buf(&content)};
    output_message(&execution->target, message);
    blob_unref(message.content);
}

static void add_part(struct buf *out, const char *key, const struct blob *part, const char *empty)
{
    json_add_key(out, key);
    buf_puts(out, part ? part->data : empty);
}

static struct blob *reply_content(const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    struct buf content = {0};
    buf_putc(&content, '{');
    add_part(&content, "payload", execution->payload, "[]");
    add_part(&content, "user_expressions", went_well(cell) ? execution->expression_values : NULL,
             "{}");
    json_add_text_member(&content, "status", went_well(cell) ? "ok" : "error");
    json_add_count_member(&content, "execution_count",
                          cell->admitted ? cell->count : cell->session->execution_count);
    if (!went_well(cell))
        add_error(&content, execution);
    buf_putc(&content, '}');
    return blob_from_buf(&content);
}

static struct blob *reply_metadata(const char *status, const struct record *record)
{
    char started[ISO_TIME_SIZE];
    clock_format_iso(record ? record->milestones[MILESTONE_ALLOCATED] : clock_wall(), started);
    struct buf metadata = {0};
    buf_putc(&metadata, '{');
    json_add_text_member(&metadata, "started", started);
    json_add_text_member(&metadata, "status", status);
    if (record != NULL) {
        buf_puts(&metadata, ",\"cellgate\":{");
        record_add_json(&metadata, record, REPLY_PATH_LIMIT);
        buf_putc(&metadata, '}');
    }
    buf_putc(&metadata, '}');
    return blob_from_buf(&metadata);
}

struct blob *execution_reply_metadata(const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    return reply_metadata(went_well(cell) ? "ok" : "error", cell->admitted ? cell->record : NULL);
}

static void send_reply(struct execution *execution)
{
    struct request *request = execution->request;
    struct blob *metadata = execution_reply_metadata(execution);
    output_target_flush(&execution->target);
    if (!request_reply(request, reply_content(execution), metadata))
        unseen_note_lost_reply(execution);
    request_end(request);
    blob_unref(metadata);
    execution_free(execution);
}

static void reply_once_settled(void *context)
{
    struct execution *execution = context;
    struct kernel *kernel = execution->kernel;
    shell_abort_queued(execution->shell);
    double now = clock_monotonic();
    double wait = execution->shell->last_arrival + quiet_seconds - now;
    if (wait > 0 && now < execution->settle_by)
        loop_timer_start(kernel->loop, &execution->settling, wait, reply_once_settled, execution);
    else
        send_reply(execution);
}

void execution_reply(struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    if (went_well(cell) || cell->silent ||
        !json_flag(execution->request->message->content, "stop_on_error", true)) {
        send_reply(execution);
        return;
    }
    execution->settle_by = clock_monotonic() + longest_settling_seconds;
    reply_once_settled(execution);
}

void reply_aborted(struct request *request)
{
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"aborted\"");
    json_add_count_member(&content, "execution_count", request->kernel->session.execution_count);
    buf_putc(&content, '}');
    struct blob *metadata = reply_metadata("aborted", NULL);
    request_reply(request, blob_from_buf(&content), metadata);
    request_end(request);
    blob_unref(metadata);
}
