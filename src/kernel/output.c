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
     * 3,000 in three seconds. Past this quota the two are sent side by side; the ledger still
     * has their order.
     */
    SWITCH_BURST = 2000,
    SWITCHES_A_SECOND = 300
};

static const double coalesce_seconds = 0.05;

struct output {
    struct loop *loop;
    output_publish_fn *publish;
    void *context;
    struct recorder *recorder;
    struct buf unfinished[2]; /* the start of a character that a read cut in two */

    struct buf waiting[2];
    struct blob *waiting_parent;
    struct timer flush_due;
    double switch_quota;
    double output_quota_at;
};

struct output *output_new(struct loop *loop, struct recorder *recorder, output_publish_fn *publish,
                          void *context)
{
    struct output *output = xmalloc(sizeof *output);
    *output =
        (struct output){.loop = loop, .publish = publish, .context = context, .recorder = recorder};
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
        output->publish(output->context, &message);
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
    double quota = output->switch_quota + (now - output->output_quota_at) * SWITCHES_A_SECOND;
    output->output_quota_at = now;
    output->switch_quota = quota < SWITCH_BURST ? quota : SWITCH_BURST;
    if (output->switch_quota < 1)
        return false;
    output->switch_quota--;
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

static void show(struct output_target *target, struct blob *parent, bool is_stderr,
                 const char *text, size_t size)
{
    if (size > 0)
        target->tails[is_stderr].mid_line = text[size - 1] != '\n';
    coalesce(target->output, parent ? parent : target->parent, is_stderr, text, size);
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
    struct output_target *target = context;
    struct tail *tails = target->tails;
    size_t share = TAIL_CHARACTERS / (tails[0].text.size > 0 && tails[1].text.size > 0 ? 2 : 1);
    loop_timer_stop(target->output->loop, &target->tail_due);
    for (int is_stderr = 0; is_stderr < 2; is_stderr++) {
        struct tail *tail = &tails[is_stderr];
        if (tail->text.size == 0)
            continue;
        output_flush(target->output);
        shorten(tail, share - 1);
        /* A progress bar draws over its own line; other text must not join a broken one. */
        if (tail->skipped && tail->mid_line &&
            memchr(tail->text.data, '\r', tail->text.size) == NULL)
            show(target, NULL, is_stderr, "\n", 1);
        show(target, NULL, is_stderr, tail->text.data, tail->text.size);
        buf_free(&tail->text);
        tail->skipped = false;
    }
    output_flush(target->output);
}

static void keep_for_tail(struct output_target *target, bool is_stderr, const char *text,
                          size_t size)
{
    struct tail *tail = &target->tails[is_stderr];
    buf_add(&tail->text, text, size);
    if (tail->text.size > 2 * (size_t)TAIL_BYTES) {
        size_t excess = tail->text.size - TAIL_BYTES;
        buf_consume(&tail->text, excess + text_offset(tail->text.data + excess, TAIL_BYTES, 0));
        tail->skipped = true;
    }
    if (!target->tail_due.armed)
        loop_timer_start(target->output->loop, &target->tail_due, TAIL_SECONDS, show_tails, target);
}

static void announce_cap(struct output_target *target)
{
    struct buf notice = {0};
    buf_printf(&notice,
               "\ncellgate: output passed live_output_limit (%" PRIu64 " characters). From here "
               "only the latest lines are shown, once a second.",
               target->limit);
    if (target->record != NULL && !target->unrecorded &&
        recorder_keeps_outputs(target->output->recorder))
        buf_printf(&notice, " To see all of it: cellgate show %s", target->record->cell_id);
    buf_putc(&notice, '\n');
    show(target, NULL, true, notice.data, notice.size);
    buf_free(&notice);
    target->capped = true;
}

static void show_within_limit(struct output_target *target, struct blob *parent, bool is_stderr,
                              const char *text, size_t size)
{
    size_t fits = target->capped ? 0 : size;
    if (target->limit > 0 && !target->capped) {
        fits = text_offset(text, size, target->limit - target->shown);
        target->shown += text_characters(text, fits);
    }
    show(target, parent, is_stderr, text, fits);
    if (fits == size)
        return;
    if (!target->capped)
        announce_cap(target);
    keep_for_tail(target, is_stderr, text + fits, size - fits);
}

static void record_text(struct output_target *target, bool is_stderr, const struct buf *text)
{
    if (target->unrecorded)
        return;
    if (target->record != NULL)
        target->record->stream_bytes += text->size;
    recorder_stream(target->output->recorder, target->record, is_stderr, text->data, text->size);
}

static void add_text(struct output_target *target, struct blob *parent, bool is_stderr,
                     const char *bytes, size_t size)
{
    struct buf text = {0};
    text_add_utf8(&text, bytes, size);
    if (text.size > 0)
        record_text(target, is_stderr, &text);
    if (text.size > 0 && !target->muted)
        show_within_limit(target, parent, is_stderr, text.data, text.size);
    buf_free(&text);
}

void output_text(struct output_target *target, struct blob *parent, bool is_stderr,
                 const char *bytes, size_t size)
{
    struct buf *unfinished = &target->output->unfinished[is_stderr];
    struct buf joined = *unfinished;
    *unfinished = (struct buf){0};
    if (joined.size > 0) {
        buf_add(&joined, bytes, size);
        bytes = joined.data;
        size = joined.size;
    }
    size_t whole = size - text_unfinished(bytes, size);
    buf_add(unfinished, bytes + whole, size - whole);
    add_text(target, parent, is_stderr, bytes, whole);
    buf_free(&joined);
}

void output_notice(struct output_target *target, const char *sentence)
{
    struct buf text = {0};
    buf_puts(&text, target->tails[1].mid_line ? "\ncellgate: " : "cellgate: ");
    text_add_utf8(&text, sentence, strlen(sentence));
    if (!text_ends_with(sentence, "\n"))
        buf_putc(&text, '\n');
    record_text(target, true, &text);
    if (!target->muted)
        show(target, NULL, true, text.data, text.size);
    buf_free(&text);
}

void output_message(struct output_target *target, struct outgoing message)
{
    struct output *output = target->output;
    /* Widgets' and the debugger's state is not output: it is neither recorded nor muted. */
    bool is_output =
        !text_starts_with(message.type, "comm_") && !text_is(message.type, "debug_event");
    if (is_output && !target->unrecorded) {
        if (target->record != NULL)
            target->record->output_count++;
        recorder_output(output->recorder, target->record, message.type, message.content);
    }
    if (is_output && target->muted)
        return;
    if (text_is(message.type, "error") || text_is(message.type, "execute_result"))
        output_target_flush(target);
    /* The cap is on what a client has to hold, and a loop that redraws never piles text up. */
    if (text_is(message.type, "clear_output")) {
        show_tails(target);
        target->shown = 0;
        target->capped = false;
    }
    output_flush(output);
    message.parent = message.parent ? message.parent : target->parent;
    output->publish(output->context, &message);
}

void output_target_open(struct output_target *target, struct output *output, struct blob *parent,
                        uint64_t limit)
{
    *target = (struct output_target){
        .output = output, .parent = parent ? blob_ref(parent) : NULL, .limit = limit};
}

void output_target_flush(struct output_target *target)
{
    for (int is_stderr = 0; is_stderr < 2 && target->record != NULL; is_stderr++) {
        struct buf *unfinished = &target->output->unfinished[is_stderr];
        add_text(target, NULL, is_stderr, unfinished->data, unfinished->size);
        buf_free(unfinished);
    }
    show_tails(target);
}

void output_target_close(struct output_target *target)
{
    if (target->output == NULL)
        return;
    show_tails(target);
    blob_unref(target->parent);
    *target = (struct output_target){0};
}
