#include "supervisor/ring_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buf.h"

struct ring_reader {
    struct ring *ring;
    uint64_t tail; /* the shared one is only told, never believed */
    struct buf batch;
};

static struct ring *map_ring(int fd)
{
    /* Sealed, since shrinking the file would make the gateway's next read a SIGBUS. */
    if (fd < 0 || ftruncate(fd, sizeof(struct ring)) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    void *ring = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return ring == MAP_FAILED ? NULL : ring;
}

struct ring_reader *ring_reader_new(struct launch *launch, const int pipes[2])
{
    launch->fds[RUNNER_FD_UNREAD] = epoll_create1(EPOLL_CLOEXEC);
    for (int i = 0; i < 2; i++)
        epoll_ctl(launch->fds[RUNNER_FD_UNREAD], EPOLL_CTL_ADD, pipes[i],
                  &(struct epoll_event){.events = EPOLLIN});
    launch->fds[RUNNER_FD_RING] = memfd_create("cellgate-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct ring *ring = map_ring(launch->fds[RUNNER_FD_RING]);
    if (ring == NULL) {
        /* As under a small file size limit. The runner cannot map this, and uses the pipe. */
        close(launch->fds[RUNNER_FD_RING]);
        launch->fds[RUNNER_FD_RING] = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return NULL;
    }
    atomic_store(&ring->wake_wanted, 1);
    struct ring_reader *reader = xcalloc(1, sizeof *reader);
    reader->ring = ring;
    return reader;
}

void ring_reader_destroy(struct ring_reader *reader)
{
    if (reader == NULL)
        return;
    munmap(reader->ring, sizeof *reader->ring);
    buf_free(&reader->batch);
    free(reader);
}

/* Copied before it is looked at, so that the runner cannot change a record once it is checked. */
static bool take_batch(struct ring_reader *reader)
{
    uint64_t size = atomic_load(&reader->ring->head) - reader->tail;
    if (size > RING_SIZE)
        return false;
    size_t offset = reader->tail % RING_SIZE;
    size_t first = size < RING_SIZE - offset ? size : RING_SIZE - offset;
    buf_resize(&reader->batch, 0);
    buf_add(&reader->batch, reader->ring->data + offset, first);
    buf_add(&reader->batch, reader->ring->data, size - first);
    reader->tail += size;
    atomic_store(&reader->ring->tail, reader->tail);
    return true;
}

bool ring_reader_drain(struct ring_reader *reader, ring_record_fn *deliver, void *context)
{
    if (!take_batch(reader))
        return false;
    char *at = reader->batch.data;
    size_t left = reader->batch.size;
    /* Neighbouring text of one stream is joined in place: a print is two small records. */
    char *run = NULL;
    size_t run_size = 0;
    uint32_t run_kind = 0;
    while (left > 0) {
        uint32_t word = 0;
        if (left < sizeof word)
            return false;
        memcpy(&word, at, sizeof word);
        uint32_t kind = word >> RING_KIND_SHIFT;
        size_t size = word & ((1U << RING_KIND_SHIFT) - 1);
        if (kind < RING_STDOUT || kind > RING_MORE || size > left - sizeof word)
            return false;
        if (run != NULL && kind == run_kind && kind <= RING_STDERR) {
            memmove(run + run_size, at + sizeof word, size);
            run_size += size;
        } else {
            if (run != NULL)
                deliver(context, run_kind, run, run_size);
            run = at + sizeof word;
            run_size = size;
            run_kind = kind;
        }
        at += sizeof word + size;
        left -= sizeof word + size;
    }
    if (run != NULL)
        deliver(context, run_kind, run, run_size);
    return true;
}

bool ring_reader_want_wake(struct ring_reader *reader, bool wanted)
{
    atomic_store(&reader->ring->wake_wanted, wanted);
    return atomic_load(&reader->ring->head) == reader->tail;
}

void ring_reader_count_pipe_read(struct ring_reader *reader)
{
    atomic_fetch_add(&reader->ring->pipe_reads, 1);
}

int64_t ring_reader_children_peak_kb(const struct ring_reader *reader)
{
    return atomic_load(&reader->ring->children_peak_kb);
}

uint32_t ring_reader_interrupts(const struct ring_reader *reader)
{
    return atomic_load(&reader->ring->interrupts);
}
