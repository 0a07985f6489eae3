/* The calls of `host`. The runner checks them too, but only this side is trusted. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kernel/internal.h"

enum { OUTPUT_LIMIT = 15 << 20, MOST_BULLETS = 4, BULLET_LIMIT = 65536, PARSED_ON_LOOP = 16384 };

struct call {
    struct runner *runner;
    struct record *record;
    json_int_t number;
    struct blob *output;
    json_t *bullets;
    char *submission;
};

static bool is_still_running(const struct call *call)
{
    for (const struct shell *shell = &call->runner->kernel->shell; shell; shell = shell->next)
        if (shell->execution != NULL && shell->execution->cell.record == call->record)
            return shell->execution->running;
    return false;
}

static void answer(void *context, const char *problem)
{
    struct call *call = context;
    if (is_still_running(call))
        supervisor_answer(call->runner->supervisor, call->number, NULL, problem);
    record_unref(call->record);
    blob_unref(call->output);
    json_decref(call->bullets);
    free(call->submission);
    free(call);
}

static bool are_good_bullets(const json_t *bullets)
{
    for (size_t i = 0; i < json_array_size(bullets); i++) {
        const json_t *bullet = json_array_get(bullets, i);
        size_t size = json_string_length(bullet);
        if (size == 0 || size > BULLET_LIMIT ||
            strspn(json_string_value(bullet), " \t\r\n\f\v") == size)
            return false;
    }
    return json_array_size(bullets) >= 1 && json_array_size(bullets) <= MOST_BULLETS;
}

/* The output is kept as the runner spelled it, since jansson would round large integers. */
static void build_submission(void *context)
{
    struct call *call = context;
    json_t *output = json_loadb(call->output->data, call->output->size,
                                JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (output == NULL)
        return;
    json_decref(output);
    struct buf text = {0};
    buf_puts(&text, "{\"output\":");
    buf_add(&text, call->output->data, call->output->size);
    /* Valid JSON has raw line breaks only between tokens, and the record is printed as one line. */
    for (char *at = text.data; (at = strpbrk(at, "\r\n")) != NULL;)
        *at = ' ';
    buf_puts(&text, ",\"bullets\":");
    json_add_value(&text, call->bullets);
    buf_putc(&text, '}');
    call->submission = buf_take(&text);
}

static void keep_submission(void *context)
{
    struct call *call = context;
    bool valid = call->submission != NULL;
    if (valid && is_still_running(call)) {
        replace_string(&call->record->submission, call->submission);
        call->submission = NULL;
    }
    answer(call, valid ? NULL
                       : "submit_output: the output must be JSON with no number past 1e308, nested "
                         "at most 2,048 deep.");
}

static void submit_output(struct call *call, const struct frame *frame)
{
    struct kernel *kernel = call->runner->kernel;
    call->output = blob_ref(frame->parts[0]);
    call->bullets = json_deep_copy(json_object_get(frame->members, "bullets"));
    if (!are_good_bullets(call->bullets)) {
        answer(call,
               "submit_output: bullets must be one to four non-blank strings of up to 64 KB.");
    } else if (call->output->size > OUTPUT_LIMIT) {
        answer(call, "submit_output: the output is past 15 MB as JSON. Write it to a file, and "
                     "submit the path.");
    } else if (call->output->size <= PARSED_ON_LOOP) {
        build_submission(call);
        keep_submission(call);
    } else {
        if (kernel->worker == NULL)
            kernel->worker = worker_new(kernel->loop);
        worker_submit(kernel->worker, build_submission, keep_submission, call);
    }
}

void host_call(struct runner *runner, const struct frame *frame)
{
    const struct execution *execution =
        running_execution(runner, json_text(frame->members, "subshell"));
    const char *method = json_text(frame->members, "method");
    json_int_t number = json_count(frame->members, "call", 0);
    if (execution == NULL) {
        supervisor_answer(runner->supervisor, number, NULL, "host works only while a cell runs.");
        return;
    }
    if (text_is(method, "subshells")) {
        json_t *ids = subshells_list(runner->kernel);
        supervisor_answer(runner->supervisor, number, ids, NULL);
        json_decref(ids);
        return;
    }
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){
        .runner = runner, .record = record_ref(execution->cell.record), .number = number};
    if (frame->part_count == 1 && text_is(method, "submit_output"))
        submit_output(call, frame);
    else if (frame->part_count == 1 && text_is(method, "save_artifact"))
        observer_declare(runner->kernel->observer, call->record, frame->parts[0]->data,
                         json_text(frame->members, "source"), answer, call);
    else
        answer(call, "host has no such call.");
}
