#include "kernel/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    LARGEST_MESSAGE = 1 << 20,
    TAIL_CHARACTERS = 8000,
    TAIL_BYTES = 4 * TAIL_CHARACTERS,
    TAIL_SECONDS = 1,
    /*
     * Each change between stdout and stderr costs a message, and Jupyter's server drops what passes
     * 3,000 in three seconds. Past this allowance the two are sent side by side; the ledger still
     * has their order.
     */
    SWITCH_BURST = 2000,
    SWITCHES_A_SECOND = 300
};

static const double coalesce_seconds = 0.05;

struct output {
    struct loop *loop;
    struct iopub *iopub;
    struct recorder *recorder;
    struct buf unfinished[2]; /* the start of a character that a read cut in two */

    struct buf waiting[2];
    struct blob *waiting_parent;
    struct timer flush_due;
    double switch_allowance;
    double allowance_at;
};

struct output *output_new(struct loop *loop, struct iopub *iopub, struct recorder *recorder)
{
    struct output *output = xmalloc(sizeof *output);
    *output = (struct output){.loop = loop, .iopub = iopub, .recorder = recorder};
    return output;
}

void output_destroy(struct output *output)
{
    output_flush(output);
    buf_free(&output->unfinished[0]);
    buf_free(&output->unfinished[1]);
    free(output);
}

void output_flush(struct output *output)
{
    for (int is_stderr = 0; is_stderr < 2; is_stderr++) {
        struct buf *text = &output->waiting[is_stderr];
        if (text->size == 0)
            continue;
        struct buf content = {0};
        buf_puts(&content, is_stderr ? "{\"name\":\"stderr\"" : "{\"name\":\"stdout\"");
        json_add_key(&content, "text");
        json_add_string(&content, text->data, text->size);
        buf_putc(&content, '}');
        buf_free(text);
        struct outgoing message = {
            .type = "stream", .parent = output->waiting_parent, .content = blob_from_buf(&content)};
        iopub_publish(output->iopub, &message);
        blob_unref(message.content);
    }
    blob_unref(output->waiting_parent);
    output->waiting_parent = NULL;
    loop_timer_stop(output->loop, &output->flush_due);
}

static void on_flush_due(void *context)
{
    output_flush(context);
}

static bool may_switch_streams(struct output *output)
{
    double now = clock_monotonic();
    double allowance = output->switch_allowance + (now - output->allowance_at) * SWITCHES_A_SECOND;
    output->allowance_at = now;
    output->switch_allowance = allowance < SWITCH_BURST ? allowance : SWITCH_BURST;
    if (output->switch_allowance < 1)
        return false;
    output->switch_allowance--;
    return true;
}

static bool same_parent(const struct blob *one, const struct blob *other)
{
    return one == other || (one != NULL && other != NULL && strcmp(one->data, other->data) == 0);
}

static void coalesce(struct output *output, struct blob *parent, bool is_stderr, const char *text,
                     size_t size)
{
    if (size == 0)
        return;
    if (!same_parent(parent, output->waiting_parent) ||
        (output->waiting[!is_stderr].size > 0 && may_switch_streams(output)))
        output_flush(output);
    if (!output->flush_due.armed) {
        output->waiting_parent = parent ? blob_ref(parent) : NULL;
        loop_timer_start(output->loop, &output->flush_due, coalesce_seconds, on_flush_due, output);
    }
    buf_add(&output->waiting[is_stderr], text, size);
    if (output->waiting[is_stderr].size >= LARGEST_MESSAGE)
        output_flush(output);
}

static void show(struct audience *audience, struct blob *parent, bool is_stderr, const char *text,
                 size_t size)
{
    if (size > 0)
        audience->tails[is_stderr].mid_line = text[size - 1] != '\n';
    coalesce(audience->output, parent ? parent : audience->parent, is_stderr, text, size);
}

/* Cuts a tail to its last characters, from the start of a line where that keeps half of them. */
static void shorten(struct tail *tail, size_t characters)
{
    struct buf *text = &tail->text;
    size_t held = text_characters(text->data, text->size);
    if (held <= characters && !tail->skipped)
        return;
    size_t from = text_offset(text->data, text->size, held > characters ? held - characters : 0);
    const char *newline = memchr(text->data + from, '\n', (text->size - from) / 2);
    buf_consume(text, newline ? (size_t)(newline + 1 - text->data) : from);
    tail->skipped = true;
}

static void show_tails(void *context)
{
    struct audience *audience = context;
    struct tail *tails = audience->tails;
    size_t share = TAIL_CHARACTERS / (tails[0].text.size > 0 && tails[1].text.size > 0 ? 2 : 1);
    loop_timer_stop(audience->output->loop, &audience->tail_due);
    for (int is_stderr = 0; is_stderr < 2; is_stderr++) {
        struct tail *tail = &tails[is_stderr];
        if (tail->text.size == 0)
            continue;
        output_flush(audience->output);
        shorten(tail, share - 1);
        /* A progress bar draws over its own line; other text must not join a broken one. */
        if (tail->skipped && tail->mid_line &&
            memchr(tail->text.data, '\r', tail->text.size) == NULL)
            show(audience, NULL, is_stderr, "\n", 1);
        show(audience, NULL, is_stderr, tail->text.data, tail->text.size);
        buf_free(&tail->text);
        tail->skipped = false;
    }
    output_flush(audience->output);
}

static void keep_for_tail(struct audience *audience, bool is_stderr, const char *text, size_t size)
{
    struct tail *tail = &audience->tails[is_stderr];
    buf_add(&tail->text, text, size);
    if (tail->text.size > 2 * (size_t)TAIL_BYTES) {
        size_t excess = tail->text.size - TAIL_BYTES;
        buf_consume(&tail->text, excess + text_offset(tail->text.data + excess, TAIL_BYTES, 0));
        tail->skipped = true;
    }
    if (!audience->tail_due.armed)
        loop_timer_start(audience->output->loop, &audience->tail_due, TAIL_SECONDS, show_tails,
                         audience);
}

static void announce_cap(struct audience *audience)
{
    struct buf notice = {0};
    buf_printf(&notice,
               "\ncellgate: output passed live_output_limit (%" PRIu64 " characters). From here "
               "only the latest lines are shown, once a second.",
               audience->limit);
    if (audience->record != NULL && !audience->unrecorded &&
        recorder_keeps_outputs(audience->output->recorder))
        buf_printf(&notice, " To see all of it: cellgate show %s", audience->record->cell_id);
    buf_putc(&notice, '\n');
    show(audience, NULL, true, notice.data, notice.size);
    buf_free(&notice);
    audience->capped = true;
}

static void show_within_limit(struct audience *audience, struct blob *parent, bool is_stderr,
                              const char *text, size_t size)
{
    size_t fits = audience->capped ? 0 : size;
    if (audience->limit > 0 && !audience->capped) {
        fits = text_offset(text, size, audience->limit - audience->shown);
        audience->shown += text_characters(text, fits);
    }
    show(audience, parent, is_stderr, text, fits);
    if (fits == size)
        return;
    if (!audience->capped)
        announce_cap(audience);
    keep_for_tail(audience, is_stderr, text + fits, size - fits);
}

static void record_text(struct audience *audience, bool is_stderr, const struct buf *text)
{
    if (audience->unrecorded)
        return;
    if (audience->record != NULL)
        audience->record->stream_bytes += text->size;
    recorder_stream(audience->output->recorder, audience->record, is_stderr, text->data,
                    text->size);
}

static void add_text(struct audience *audience, struct blob *parent, bool is_stderr,
                     const char *bytes, size_t size)
{
    struct buf text = {0};
    text_add_utf8(&text, bytes, size);
    if (text.size > 0)
        record_text(audience, is_stderr, &text);
    if (text.size > 0 && !audience->muted)
        show_within_limit(audience, parent, is_stderr, text.data, text.size);
    buf_free(&text);
}

void output_text(struct audience *audience, struct blob *parent, bool is_stderr, const char *bytes,
                 size_t size)
{
    struct buf *unfinished = &audience->output->unfinished[is_stderr];
    struct buf joined = *unfinished;
    *unfinished = (struct buf){0};
    if (joined.size > 0) {
        buf_add(&joined, bytes, size);
        bytes = joined.data;
        size = joined.size;
    }
    size_t whole = size - text_unfinished(bytes, size);
    buf_add(unfinished, bytes + whole, size - whole);
    add_text(audience, parent, is_stderr, bytes, whole);
    buf_free(&joined);
}

void output_notice(struct audience *audience, const char *sentence)
{
    struct buf text = {0};
    buf_puts(&text, audience->tails[1].mid_line ? "\ncellgate: " : "cellgate: ");
    text_add_utf8(&text, sentence, strlen(sentence));
    if (!text_ends_with(sentence, "\n"))
        buf_putc(&text, '\n');
    record_text(audience, true, &text);
    if (!audience->muted)
        show(audience, NULL, true, text.data, text.size);
    buf_free(&text);
}

void output_message(struct audience *audience, struct outgoing message)
{
    struct output *output = audience->output;
    /* Widgets' and the debugger's state is not output: it is neither recorded nor muted. */
    bool is_output =
        !text_starts_with(message.type, "comm_") && !text_is(message.type, "debug_event");
    if (is_output && !audience->unrecorded) {
        if (audience->record != NULL)
            audience->record->output_count++;
        recorder_output(output->recorder, audience->record, message.type, message.content);
    }
    if (is_output && audience->muted)
        return;
    if (text_is(message.type, "error") || text_is(message.type, "execute_result"))
        audience_flush(audience);
    /* The cap is on what a client has to hold, and a loop that redraws never piles text up. */
    if (text_is(message.type, "clear_output")) {
        show_tails(audience);
        audience->shown = 0;
        audience->capped = false;
    }
    output_flush(output);
    message.parent = message.parent ? message.parent : audience->parent;
    iopub_publish(output->iopub, &message);
}

void audience_open(struct audience *audience, struct output *output, struct blob *parent,
                   uint64_t limit)
{
    *audience = (struct audience){
        .output = output, .parent = parent ? blob_ref(parent) : NULL, .limit = limit};
}

void audience_flush(struct audience *audience)
{
    for (int is_stderr = 0; is_stderr < 2 && audience->record != NULL; is_stderr++) {
        struct buf *unfinished = &audience->output->unfinished[is_stderr];
        add_text(audience, NULL, is_stderr, unfinished->data, unfinished->size);
        buf_free(unfinished);
    }
    show_tails(audience);
}

void audience_close(struct audience *audience)
{
    if (audience->output == NULL)
        return;
    show_tails(audience);
    blob_unref(audience->parent);
    *audience = (struct audience){0};
}
