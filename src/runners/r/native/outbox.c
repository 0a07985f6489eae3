#include "runners/r/native/outbox.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "runners/channel/channel.h"

/* A child that floods a pipe holds the runner's own output back for a quarter of a second at most.
 */
enum { PAUSE_US = 100, MOST_PAUSES = 2500 };

static bool has_ring;
/* Copies of descriptors 1 and 2, which a cell may point elsewhere. */
static int output_pipes[2];

void outbox_open(void)
{
    has_ring = channel_open();
    for (int i = 0; i < 2 && !has_ring; i++)
        output_pipes[i] = fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, RUNNER_FD_END);
}

static bool is_unread(int pipe)
{
    int count = 0;
    return ioctl(pipe, FIONREAD, &count) == 0 && count > 0;
}

/* Lets what C code and child processes wrote go first. */
static void wait_for_pipes(void)
{
    fflush(stdout);
    for (int i = 0; i < MOST_PAUSES && (is_unread(output_pipes[0]) || is_unread(output_pipes[1]));
         i++)
        usleep(PAUSE_US);
}

static void write_frame(const struct buf *frame)
{
    /* R's handlers of SIGINT and SIGPIPE can jump away, which would leave half a frame. */
    sigset_t jumping, before;
    sigemptyset(&jumping);
    sigaddset(&jumping, SIGINT);
    sigaddset(&jumping, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &jumping, &before);
    wait_for_pipes();
    /* Forked children share the pipe. */
    fcntl(RUNNER_FD_FRAMES, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    fs_write_all(RUNNER_FD_FRAMES, frame->data, frame->size);
    fcntl(RUNNER_FD_FRAMES, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void outbox_text(bool is_stderr, const char *text, size_t size)
{
    if (has_ring) {
        channel_text(is_stderr ? RING_STDERR : RING_STDOUT, text, size);
        return;
    }
    struct buf frame = {0};
    buf_puts(&frame, "{\"type\":\"stream\"");
    json_add_text_member(&frame, "stream", is_stderr ? "stderr" : "stdout");
    json_add_key(&frame, "data");
    json_add_string(&frame, text, size);
    buf_puts(&frame, "}\n");
    write_frame(&frame);
    buf_free(&frame);
}

void outbox_frame(const struct buf *frame, bool urgent)
{
    if (has_ring)
        channel_frame(&(struct iovec){frame->data, frame->size}, 1, urgent);
    else
        write_frame(frame);
}
