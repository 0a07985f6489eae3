/*
 * What the tracer and the gateway share: one area of memory for each kernel.
 *
 * A traced process finds the address of a Unix socket in TRACE_VARIABLE, connects, is handed the
 * area, and keeps no descriptor. It appends events to the ring there. An event that must be acted
 * on first, as before an overwrite, is held: its writer waits until `tail` has passed it.
 *
 * A writer reserves room by moving `head`, fills it, and stamps it last. A stamp names its own
 * position, so nothing is ever cleared, and the reader can find the next event after one whose
 * writer was killed. No lock is taken, which makes all this safe after fork and in signal handlers.
 *
 * What cannot be traced may outlast its cell. So it carries a flag: a descriptor of TRACE_FLAG_FILE
 * with a lock on the byte `first_flag` + its trace_blindness, which lasts as long as it or a child.
 *
 * An event names the cell whose work it is, by the 48 bits of its id; owners.c says how.
 *
 * Every process of a cell can write the whole area, so the gateway trusts none of it.
 */
#ifndef CELLGATE_TRACE_PROTOCOL_H
#define CELLGATE_TRACE_PROTOCOL_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

/*
 * Its name holds TRACE_FORMAT. After an upgrade, the children of a running kernel then load their
 * own tracer or are known to lack it, and never one that would report nothing.
 */
#define TRACE_LIBRARY "cellgate_trace3.so"
/* One digit, which tells a kernel's runners apart, then the socket: a path, or @ and a name. */
#define TRACE_VARIABLE "_CELLGATE_TRACE"
/* The family of a process that a cell started, in hex. */
#define TRACE_CELL_VARIABLE "_CELLGATE_CELL"
#define TRACE_CELL_MASK UINT64_C(0xFFFFFFFFFFFF)
/* Beside an owner: a thread that runs cells did it, and no pool or child that cells may share. */
#define TRACE_DIRECT (TRACE_CELL_MASK + 1)
#define TRACE_FLAG_FILE "/dev/null"
/* gcc's AddressSanitizer refuses to start behind a preloaded library without it. */
#define TRACE_ASAN_OPTION "verify_asan_link_order=0"

enum {
    TRACE_FORMAT = 3,
    TRACE_RUNNERS = 2,
    TRACE_RING_SIZE = 1 << 20,
    TRACE_ALIGNMENT = 8,
    TRACE_FIRST_TYPE_LETTER = 'a', /* to which a dirent's type is added */
    TRACE_CLEARANCES = 1 << 14,
    TRACE_CHANNELS = 1 << 13,
    TRACE_HEIRS = 1 << 12,
    TRACE_SMALLEST_RANGED = 256 << 10,
    TRACE_RANGE_TEXT_SIZE = 33,
    TRACE_ADDRESS_TEXT_SIZE = 2 * sizeof(struct sockaddr_storage) + 1,
};

enum trace_kind {
    TRACE_READ = 1,
    TRACE_READ_BACK,   /* read through a descriptor that can also write */
    TRACE_LINKED_FROM, /* it got another name */
    TRACE_LOADED,      /* as a shared library */
    TRACE_LISTED,      /* `inode` is the number under which its names follow, or 0 */
    TRACE_NAMES,  /* the path has a type letter, a name and a slash for each; `mode` marks the last
                   */
    TRACE_TESTED, /* only its type was seen, and its mode is 0 when nothing is there */
    TRACE_STATTED,
    TRACE_LINK_FOLLOWED, /* on the way to the second path, whose type is in `mode` */
    TRACE_TALKED,        /* the paths are the peer's and its own socket address, in hex */
    TRACE_RESOLVED,      /* a socket address, in hex, and the host that it was found for */
    TRACE_NAMED, /* a URL, and the host and port or the socket that it is asked of, if known */
    TRACE_JOB,   /* `mode` is an enum trace_news, and the path its text */
    TRACE_WILL_APPEND,  /* it may grow, and change in no other way */
    TRACE_WILL_PATCH,   /* the second path is the offset and the size, as 16 hex digits each */
    TRACE_WILL_EDIT,    /* it may be changed in place */
    TRACE_WILL_REPLACE, /* it is about to be emptied */
    TRACE_WILL_REMOVE,
    TRACE_WILL_RENAME, /* to the second path */
    TRACE_CREATED,
    TRACE_REPLACED, /* it was emptied */
    TRACE_MAPPED,   /* it can now be changed through memory, unseen */
    TRACE_BLIND,    /* the path is a program, and `mode` an enum trace_blindness */
    TRACE_KIND_END
};

enum trace_blindness {
    BLIND_NOT,
    BLIND_STATIC,
    BLIND_SETUID,
    BLIND_GO,
    BLIND_FOREIGN,
    BLIND_OTHER_USER,
    BLIND_CUT_OFF,
    BLIND_UNREADABLE,
    BLIND_CONTAINER,
    BLIND_IO_URING,
    BLIND_NESTED,
    BLIND_DEEPBIND,
    BLIND_OWN_LIBC,
    BLIND_SECCOMP,
    BLIND_END
};

/* The Python runner's dask/plugins.py has these numbers too. */
enum trace_news {
    NEWS_SUBMITTED, /* a ticket, under which a job will report */
    NEWS_SETTLED,   /* all work under that ticket is done; held until it is reported */
    NEWS_BORROWED,  /* the id of a cell whose results were used, though no variable leads there */
    NEWS_UNSEEN,    /* why some of the work cannot be traced */
    NEWS_SERVING,   /* this job is a worker, whose own connections only bring it tasks */
    NEWS_END
};

/* Bits of a runner's `effects`. */
enum { TRACE_STARTED_PROCESS = 1, TRACE_LOST_EVENT = 2 };
/* Bits of the `mode` of TRACE_TALKED. With neither, it was a library that was being imported. */
enum { TRACE_SENT = 1, TRACE_RECEIVED = 2 };

/*
 * In the ring: a stamp, this, the path and the second path, each with its NUL, then padding. Paths
 * are absolute, with links resolved. The rest describes the first path as the process saw it.
 */
struct trace_header {
    uint16_t size; /* of all that, but the stamp */
    uint8_t kind;
    uint8_t runner;
    uint32_t mode;
    int64_t file_size;
    int64_t mtime_ns;
    int64_t ctime_ns;
    int64_t inode;
    uint64_t owner; /* 0 for whichever cell runs */
};

enum { TRACE_LARGEST_EVENT = sizeof(struct trace_header) + (size_t)2 * PATH_MAX };

struct trace_runner {
    _Atomic uint32_t loaded;
    _Atomic uint32_t effects;
    _Atomic int32_t quiet; /* threads whose children's effects do not count */
    _Atomic uint64_t cell; /* that it runs, or 0 */
    _Atomic uint64_t latest_cell;
};

struct trace_channel {
    _Atomic uint64_t key;
    _Atomic uint64_t reader; /* a family */
    _Atomic uint64_t writer; /* a cell */
};

struct trace_heir {
    _Atomic uint64_t family;
    _Atomic uint64_t cell;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a cache line for each side. */
struct trace_area {
    uint32_t format;
    char workspace[PATH_MAX];
    char library[PATH_MAX];
    int32_t first_flag;
    /* For config/job.h. Without a program, no job is followed. */
    char program[PATH_MAX];
    char settings[PATH_MAX];
    bool is_job; /* the reader is `cellgate run` */

    /* A descriptor's use is reported once an epoch, and each cell has its own. */
    _Alignas(64) _Atomic uint32_t epoch;
    _Atomic uint32_t closed;
    _Atomic uint32_t renames; /* and new links: counted by the writers, for each other */
    struct trace_runner runners[TRACE_RUNNERS];

    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint32_t doorbell;    /* the gateway sleeps on it */
    _Atomic uint32_t wake_wanted; /* cleared by whoever rings */

    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint32_t progress; /* writers sleep on it */
    _Atomic uint32_t waiting;
    _Atomic uint64_t interrupted; /* a held event that ends at or before this was not acted on */

    _Alignas(64) _Atomic uint64_t clearances[TRACE_CLEARANCES];

    struct trace_channel channels[TRACE_CHANNELS];
    struct trace_heir heirs[TRACE_HEIRS];

    _Alignas(64) unsigned char ring[TRACE_RING_SIZE];
};

/* The kinds that are held, when they concern the workspace. */
static inline bool trace_is_held(enum trace_kind kind)
{
    return (kind >= TRACE_WILL_APPEND && kind <= TRACE_WILL_RENAME) || kind == TRACE_BLIND;
}

/*
 * A clearance says that a file's old bytes are safe, for the rest of this epoch. With a ctime, that
 * state may be removed without waiting. With 0, no further range of writes need be reported.
 */
static inline uint64_t trace_clearance(const struct trace_area *area, const char *path,
                                       int64_t inode, int64_t ctime_ns)
{
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    uint64_t hash = (((uint64_t)inode * odd ^ (uint64_t)ctime_ns) * odd ^ area->epoch) * odd;
    for (; *path != '\0'; path++)
        hash = (hash ^ hash >> 29 ^ (unsigned char)*path) * odd;
    return hash ^ hash >> 32;
}

static inline void trace_clear(struct trace_area *area, const char *path, int64_t inode,
                               int64_t ctime_ns)
{
    uint64_t clearance = trace_clearance(area, path, inode, ctime_ns);
    area->clearances[clearance % TRACE_CLEARANCES] = clearance;
}

static inline bool trace_is_cleared(const struct trace_area *area, const char *path, int64_t inode,
                                    int64_t ctime_ns)
{
    uint64_t clearance = trace_clearance(area, path, inode, ctime_ns);
    return area->clearances[clearance % TRACE_CLEARANCES] == clearance;
}

static inline int64_t trace_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline uint64_t trace_stamp(uint64_t position)
{
    return position ^ UINT64_C(0xC311A7E5C311A7E5);
}

static inline _Atomic uint64_t *trace_stamp_at(struct trace_area *area, uint64_t position)
{
    return (_Atomic uint64_t *)&area->ring[position & (TRACE_RING_SIZE - TRACE_ALIGNMENT)];
}

/* How many of `size` bytes at `position` lie before the ring wraps. */
static inline size_t trace_before_wrap(uint64_t position, size_t size)
{
    size_t room = TRACE_RING_SIZE - position % TRACE_RING_SIZE;
    return size < room ? size : room;
}

/* Returns the size of the address, or 0 when the name does not fit. */
static inline socklen_t trace_socket_address(const char *name, struct sockaddr_un *address)
{
    size_t size = strlen(name);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (size == 0 || size >= sizeof address->sun_path)
        return 0;
    memcpy(address->sun_path, name, size + 1);
    if (name[0] == '@')
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}

/* The one-byte message that carries the area's descriptor. */
struct trace_handover {
    char byte;
    struct iovec piece;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static inline void trace_handover_init(struct trace_handover *handover)
{
    *handover = (struct trace_handover){.piece = {&handover->byte, 1}};
    handover->message = (struct msghdr){.msg_iov = &handover->piece,
                                        .msg_iovlen = 1,
                                        .msg_control = handover->control,
                                        .msg_controllen = sizeof handover->control};
}

#endif
