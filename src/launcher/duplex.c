#include "launcher/duplex.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"

enum { READ_CHUNK = 65536, BEATS_OF_PATIENCE = 6 };
static const double usual_beat_seconds = 5;

static void stop_reading(struct duplex *duplex)
{
    loop_timer_stop(duplex->loop, &duplex->resumption);
    loop_timer_stop(duplex->loop, &duplex->beat);
    loop_unwatch(duplex->loop, duplex->input);
    fs_close(&duplex->input);
}

static void end(struct duplex *duplex, enum duplex_end how)
{
    stop_reading(duplex);
    duplex->events->ended(duplex->context, how);
}

static void send_beat(struct duplex *duplex)
{
    duplex_send(duplex, json_pack("{ss}", "type", "beat"), NULL, 0);
}

/* A line at a time, since a newline ends every frame, and any frame may ask for a hold. */
static bool deliver(struct duplex *duplex)
{
    struct buf *unread = &duplex->unread;
    size_t at = 0;
    while (at < unread->size && duplex->holds == 0) {
        const char *line = unread->data + at;
        const char *newline = memchr(line, '\n', unread->size - at);
        size_t size = newline ? (size_t)(newline - line) + 1 : unread->size - at;
        if (frame_reader_feed(&duplex->reader, line, size) != NULL) {
            end(duplex, DUPLEX_GARBLED);
            return false;
        }
        at += size;
    }
    buf_consume(unread, at);
    if (duplex->holds == 0 && duplex->is_unanswered && duplex->events->expects_more != NULL &&
        duplex->events->expects_more(duplex->context))
        send_beat(duplex);
    return duplex->holds == 0;
}

static void on_input(void *context)
{
    struct duplex *duplex = context;
    if (!deliver(duplex))
        return;
    ssize_t got = read(duplex->input, buf_reserve(&duplex->unread, READ_CHUNK), READ_CHUNK);
    if (got > 0) {
        duplex->silent_beats = 0;
        duplex->is_unanswered = true;
        buf_resize(&duplex->unread, (size_t)got);
        if (deliver(duplex) && duplex->is_last_call)
            duplex_call_last(duplex);
    } else if (got == 0 || duplex->is_last_call || (errno != EAGAIN && errno != EINTR)) {
        end(duplex, DUPLEX_CLOSED);
    }
}

static void follow_holds(struct duplex *duplex)
{
    if (duplex->input < 0)
        return;
    if (duplex->holds != 0) {
        loop_unwatch(duplex->loop, duplex->input);
        return;
    }
    loop_watch(duplex->loop, duplex->input, POLLIN, on_input, duplex);
    loop_timer_start(duplex->loop, &duplex->resumption, 0, on_input, duplex);
}

void duplex_hold(struct duplex *duplex, unsigned reason, bool held)
{
    unsigned before = duplex->holds;
    duplex->holds = held ? before | reason : before & ~reason;
    if (duplex->holds != before)
        follow_holds(duplex);
}

void duplex_call_last(struct duplex *duplex)
{
    duplex->is_last_call = true;
    follow_holds(duplex);
}

void duplex_open(struct duplex *duplex, struct loop *loop, int input, int output,
                 const struct duplex_events *events, void *context)
{
    *duplex = (struct duplex){
        .loop = loop,
        .events = events,
        .context = context,
        .input = input,
        .reader = {.deliver = events->frame, .stray = events->text, .context = context}};
    pipe_writer_init(&duplex->output, loop, output);
    follow_holds(duplex);
}

void duplex_close(struct duplex *duplex)
{
    stop_reading(duplex);
    loop_timer_stop(duplex->loop, &duplex->flush);
    pipe_writer_close(&duplex->output);
    frame_reader_reset(&duplex->reader);
    buf_free(&duplex->unread);
    buf_free(&duplex->unsent);
}

/* Beats are counted, not seconds, so that a side that was itself asleep does not blame the other.
 */
static void on_beat(void *context)
{
    struct duplex *duplex = context;
    if (duplex->holds != 0)
        duplex->silent_beats = 0;
    if (duplex->patience > 0 && ++duplex->silent_beats > BEATS_OF_PATIENCE) {
        end(duplex, DUPLEX_SILENT);
        return;
    }
    duplex->events->beat(duplex->context);
    send_beat(duplex);
    duplex_insist(duplex, duplex->patience);
}

void duplex_insist(struct duplex *duplex, double patience)
{
    duplex->reader.stray = NULL;
    duplex->patience = patience;
    loop_timer_start(duplex->loop, &duplex->beat,
                     patience > 0 ? patience / BEATS_OF_PATIENCE : usual_beat_seconds, on_beat,
                     duplex);
}

void duplex_flush(struct duplex *duplex)
{
    loop_timer_stop(duplex->loop, &duplex->flush);
    pipe_writer_write(&duplex->output, duplex->unsent.data, duplex->unsent.size);
    buf_free(&duplex->unsent);
}

static void on_flush(void *context)
{
    duplex_flush(context);
}

void duplex_send(struct duplex *duplex, json_t *members, const struct blob *const *parts,
                 size_t part_count)
{
    struct buf *unsent = &duplex->unsent;
    duplex->is_unanswered = false;
    json_add_value(unsent, members);
    json_decref(members);
    buf_resize(unsent, unsent->size - strlen("}"));
    frame_finish(unsent, parts, part_count);
    /* srun passes on whole lines only. */
    if (part_count > 0)
        buf_putc(unsent, '\n');
    if (!duplex->flush.armed)
        loop_timer_start(duplex->loop, &duplex->flush, 0, on_flush, duplex);
}

void duplex_send_bytes(struct duplex *duplex, json_t *members, const void *bytes, size_t size)
{
    const struct blob *part = &(struct blob){.data = (char *)bytes, .size = size};
    duplex_send(duplex, members, &part, 1);
}

size_t duplex_backlog(const struct duplex *duplex)
{
    return duplex->unsent.size + duplex->output.queue.size;
}

const struct blob *frame_part(const struct frame *frame, size_t position)
{
    static const struct blob empty = {.data = ""};
    return position < frame->part_count ? frame->parts[position] : &empty;
}
