#include "runners/r/native/inbox.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "runners/channel/channel.h"
#include "runners/r/native/outbox.h"
#include "runners/r/native/rapi.h"

/* For the gateway's echo of a signal that the runner had not yet counted; see link.h. */
#define SAME_INTERRUPT_SECONDS 0.1

enum { READ_SIZE = 1 << 16, CONTENT_PART = 2 };

struct source {
    int fd;
    struct buf unread;
    bool ended;
};

static struct source requests = {.fd = RUNNER_FD_REQUESTS};
static struct source control = {.fd = RUNNER_FD_CONTROL};
/* Guards `control` and `serving`. */
static pthread_mutex_t reading_control = PTHREAD_MUTEX_INITIALIZER;
static bool serving;
static _Atomic double same_interrupt_until;

/* False when nothing more is there now. */
static bool read_more(struct source *source)
{
    ssize_t size = read(source->fd, buf_reserve(&source->unread, READ_SIZE), READ_SIZE);
    if (size > 0)
        buf_resize(&source->unread, source->unread.size + (size_t)size);
    else if (size == 0 || (errno != EINTR && errno != EAGAIN))
        source->ended = true;
    return size > 0;
}

/* The next whole line, searching from `from`; NULL when there is none yet. */
static json_t *take_frame(struct source *source, size_t from)
{
    const char *start = buf_text(&source->unread);
    const char *end = memchr(start + from, '\n', source->unread.size - from);
    if (end == NULL)
        return NULL;
    json_t *frame = json_parse(start, (size_t)(end - start), NULL);
    buf_consume(&source->unread, (size_t)(end - start) + 1);
    return frame ? frame : json_object();
}

bool inbox_note_interrupt(void)
{
    double now = clock_monotonic();
    if (now < same_interrupt_until)
        return false;
    same_interrupt_until = now + SAME_INTERRUPT_SECONDS;
    channel_count_interrupt();
    return true;
}

static void interrupt_cell(void)
{
    if (!inbox_note_interrupt())
        return;
    R_interrupts_pending = 1;
    /* Wakes R from a sleep, and stops the programs that the cell started. */
    kill(0, SIGINT);
}

/* Acts on the control frames that have arrived, up to the answer to `call`, which it returns. */
static json_t *read_control(json_int_t call)
{
    do {
        for (json_t *frame; (frame = take_frame(&control, 0)) != NULL; json_decref(frame)) {
            if (json_count(frame, "call", -1) == call)
                return frame;
            if (serving && text_is(json_text(frame, "type"), "interrupt"))
                interrupt_cell();
        }
    } while (read_more(&control));
    return NULL;
}

static void *watch_control(void *unused)
{
    for (bool ended = false; !ended;) {
        poll(&(struct pollfd){.fd = control.fd, .events = POLLIN}, 1, -1);
        pthread_mutex_lock(&reading_control);
        json_decref(read_control(0));
        ended = control.ended;
        pthread_mutex_unlock(&reading_control);
    }
    return NULL;
}

static void note_signal(int number)
{
    if (inbox_note_interrupt())
        R_interrupts_pending = 1;
}

bool inbox_open(void)
{
    /* Newer versions of R leave an ignored SIGINT so, and commands would inherit that. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
    /* R would quit on these, which a scheduler sends to all of a job as its warning. */
    if (getenv("_CELLGATE_FAR") != NULL) {
        signal(SIGUSR1, SIG_IGN);
        signal(SIGUSR2, SIG_IGN);
    }
    fs_set_nonblocking(control.fd);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t watcher;
    bool started = pthread_create(&watcher, NULL, watch_control, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool inbox_has_request(void)
{
    return requests.unread.size > 0 ||
           poll(&(struct pollfd){.fd = requests.fd, .events = POLLIN}, 1, 0) != 0;
}

static void add_content(json_t *request, const char *content, size_t size)
{
    const char *type = json_text(request, "msg_type");
    if (type == NULL)
        return;
    if (text_ends_with(type, "_request"))
        json_object_set_new(request, "content", json_parse(content, size, NULL));
    else
        json_object_set_new(request, "content_text", json_from_bytes(content, size));
}

static void take_parts(json_t *request)
{
    size_t position;
    json_t *part;
    json_array_foreach (json_object_get(request, "parts"), position, part) {
        size_t size = (size_t)json_integer_value(part);
        while (requests.unread.size < size && !requests.ended)
            read_more(&requests);
        if (requests.ended)
            return;
        if (position == CONTENT_PART)
            add_content(request, buf_text(&requests.unread), size);
        buf_consume(&requests.unread, size);
    }
    json_object_del(request, "parts");
}

/* An interrupt for the last request was written before this one was, so it is in the pipe. */
static void forget_interrupts(void)
{
    pthread_mutex_lock(&reading_control);
    serving = false;
    json_decref(read_control(0));
    R_interrupts_pending = 0;
    same_interrupt_until = 0;
    channel_forget_interrupts();
    serving = true;
    pthread_mutex_unlock(&reading_control);
}

json_t *inbox_next_request(void)
{
    json_t *request = take_frame(&requests, 0);
    while (request == NULL && !requests.ended) {
        size_t searched = requests.unread.size;
        read_more(&requests);
        request = take_frame(&requests, searched);
    }
    take_parts(request);
    if (requests.ended) {
        json_decref(request);
        return NULL;
    }
    forget_interrupts();
    return request;
}

json_t *inbox_ask(const struct buf *frame, json_int_t call)
{
    /* SIGINT is let in only during the wait, so that none falls between the check and it. */
    sigset_t interrupt, before;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &before);
    pthread_mutex_lock(&reading_control);
    outbox_frame(frame, true);
    json_t *answer;
    while ((answer = read_control(call)) == NULL && !R_interrupts_pending && !control.ended)
        ppoll(&(struct pollfd){.fd = control.fd, .events = POLLIN}, 1, NULL, &before);
    /* An interrupt that was read along with the answer would not wake the watcher. */
    json_decref(read_control(0));
    pthread_mutex_unlock(&reading_control);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return answer;
}
