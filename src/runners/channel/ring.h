/*
 * The ring: shared memory through which a built-in runner sends text and frames, so that a print
 * costs no write and still survives the runner's death.
 *
 * It holds records: a 32-bit word, with the kind in its top 4 bits and the size below, then that
 * many bytes, wrapping at the end. Writers move `head` past a whole record and the gateway moves
 * `tail`. A frame is one RING_FRAME record and any number of RING_MORE, so a writer killed
 * halfway through a frame loses only that frame.
 *
 * Order against descriptors 1 and 2: a writer adds nothing while their pipes hold bytes, and the
 * gateway always empties the ring before it reads the pipes.
 */
#ifndef CELLGATE_RUNNERS_CHANNEL_RING_H
#define CELLGATE_RUNNERS_CHANNEL_RING_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

/* A built-in runner's descriptors. */
enum runner_fd {
    RUNNER_FD_REQUESTS = 3,
    RUNNER_FD_FRAMES,     /* with a ring, only empty lines, which wake the gateway */
    RUNNER_FD_CONTROL,    /* answers, and what must arrive while a cell runs */
    RUNNER_FD_RING,       /* to be mapped */
    RUNNER_FD_UNREAD,     /* an epoll set that is ready while descriptor 1 or 2 has unread bytes */
    RUNNER_FD_LAST_WORDS, /* for the stack of a fatal signal */
    RUNNER_FD_SNAPSHOTS,  /* brings a socket for each save and load; an outside runner has it too */
    RUNNER_FD_END
};

enum ring_kind { RING_STDOUT = 1, RING_STDERR, RING_FRAME, RING_MORE };
enum { RING_SIZE = 1 << 19, RING_KIND_SHIFT = 28, RING_LARGEST_RECORD = RING_SIZE / 4 };

struct ring {
    _Alignas(64) _Atomic uint64_t head;
    pthread_mutex_t writing; /* between threads and forked children; the gateway never takes it */
    _Atomic int64_t children_peak_kb; /* of the largest that the runner has waited for */
    _Atomic uint32_t interrupts;      /* that the runner has acted on in its current task */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint32_t wake_wanted; /* cleared by whoever wakes the gateway */
    _Atomic uint32_t pipe_reads;  /* counts the gateway's passes over the pipes */
    _Alignas(64) unsigned char data[RING_SIZE];
};

#endif
