#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "trace/tracer.h"

enum {
    ATTACH_PATIENCE_S = 30,
    LOWEST_FLAG_FD = 100, /* above the numbers that programs choose for themselves */
    WAIT_SLICE_NS = 100 * 1000 * 1000,
    WAKE_EVERY = TRACE_RING_SIZE / 8
};

struct link gateway;
THREAD_LOCAL enum refusal refusal;

static THREAD_LOCAL int quiet_depth;
static bool knows_its_imports;

static int connect_to_gateway(int flags)
{
    struct sockaddr_un address;
    socklen_t size = trace_socket_address(gateway.variable + sizeof TRACE_VARIABLE + 1, &address);
    int fd = (int)RAW(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -1;
    struct timeval patience = {.tv_sec = ATTACH_PATIENCE_S};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (RAW(SYS_connect, fd, &address, size) == 0)
        return fd;
    int cause = errno;
    RAW(SYS_close, fd);
    errno = cause;
    return -1;
}

/* Anyone can take the name of a socket whose gateway has ended. */
static bool is_own_gateway(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static int receive_descriptor(int socket)
{
    struct trace_handover handover;
    trace_handover_init(&handover);
    long got;
    do
        got = RAW(SYS_recvmsg, socket, &handover.message, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    const struct cmsghdr *control = got == 1 ? CMSG_FIRSTHDR(&handover.message) : NULL;
    int fd = -1;
    if (control != NULL && control->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(control), sizeof fd);
    return fd;
}

static struct trace_area *fetch_area(void)
{
    int socket = connect_to_gateway(0);
    if (socket < 0)
        return NULL;
    int fd = is_own_gateway(socket) ? receive_descriptor(socket) : -1;
    RAW(SYS_close, socket);
    if (fd < 0)
        return NULL;
    struct trace_area *area = mmap(NULL, sizeof *area, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    RAW(SYS_close, fd);
    return area != MAP_FAILED && area->format == TRACE_FORMAT ? area : NULL;
}

/* Not getenv, which a shell replaces with one that does not work yet. */
const char *find_variable(const char *name)
{
    size_t size = strlen(name);
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    return NULL;
}

static bool read_variable(void)
{
    const char *value = find_variable(TRACE_VARIABLE);
    if (value == NULL || sizeof TRACE_VARIABLE + strlen(value) >= sizeof gateway.variable)
        return false;
    stpcpy(stpcpy(gateway.variable, TRACE_VARIABLE "="), value);
    gateway.runner = (unsigned)(value[0] - '0');
    return gateway.runner < TRACE_RUNNERS;
}

static void before_fork(void)
{
    report_effect(TRACE_STARTED_PROCESS);
}

static void join(struct trace_area *area)
{
    memcpy(gateway.workspace, area->workspace, strnlen(area->workspace, PATH_MAX - 1));
    memcpy(gateway.library, area->library, strnlen(area->library, PATH_MAX - 1));
    gateway.user = geteuid();
    if (gateway.library[0] == '\0')
        return;
    places_begin();
    callers_begin();
    gateway.area = area;
    area->runners[gateway.runner].loaded = 1;
    pthread_atfork(before_fork, NULL, NULL);
    owners_begin(find_variable(TRACE_CELL_VARIABLE));
    expect_standard_output();
    report_new_libraries();
    /* liburing makes its system calls itself. */
    if (find_symbol("io_uring_queue_init").address != NULL)
        report_own_blindness(BLIND_IO_URING, program_invocation_name);
}

__attribute__((constructor)) static void attach(int argc, char **argv)
{
    int saved = errno;
    /* bubblewrap is on the way to a runner, and its paths are not the runner's. */
    if (strcmp(program_invocation_short_name, "bwrap") != 0 && read_variable()) {
        struct trace_area *area = fetch_area();
        if (area != NULL)
            join(area);
        hide_added_variables();
        if (gateway.area != NULL)
            hand_over_job(argv);
    } else {
        enter_job(argv);
    }
    errno = saved;
}

static void ring_doorbell(struct trace_area *area)
{
    area->doorbell++;
    RAW(SYS_futex, &area->doorbell, FUTEX_WAKE, 1);
}

/* A killed gateway cannot close the area, but its socket stops answering. */
bool gateway_answers(void)
{
    int fd = connect_to_gateway(SOCK_NONBLOCK);
    if (fd >= 0)
        RAW(SYS_close, fd);
    return fd >= 0 || errno == EAGAIN;
}

static bool wait_for_tail(struct trace_area *area, uint64_t position)
{
    for (bool rung = false; is_tracing(); rung = true) {
        uint32_t progress = area->progress;
        area->waiting = 1;
        if (area->tail >= position)
            return true;
        if (!rung)
            ring_doorbell(area);
        /* Signals may cut every wait short, so an interrupted one asks too. */
        struct timespec slice = {.tv_nsec = WAIT_SLICE_NS};
        if (RAW(SYS_futex, &area->progress, FUTEX_WAIT, progress, &slice) != 0 && errno != EAGAIN &&
            !gateway_answers()) {
            /* Being out of descriptors says nothing of the gateway, and costs only this wait. */
            gateway.given_up = errno != EMFILE && errno != ENFILE;
            area->runners[gateway.runner].effects |= TRACE_LOST_EVENT;
            note_unseen();
            return false;
        }
    }
    return false;
}

static bool reserve(struct trace_area *area, size_t size, uint64_t *start)
{
    for (;;) {
        uint64_t head = area->head;
        if (head + size > area->tail + TRACE_RING_SIZE) {
            if (!wait_for_tail(area, head + size - TRACE_RING_SIZE))
                return false;
        } else if (atomic_compare_exchange_weak(&area->head, &head, head + size)) {
            *start = head;
            return true;
        }
    }
}

static uint64_t put(struct trace_area *area, uint64_t position, const void *bytes, size_t size)
{
    size_t first = trace_before_wrap(position, size);
    memcpy(&area->ring[position % TRACE_RING_SIZE], bytes, first);
    memcpy(area->ring, (const char *)bytes + first, size - first);
    return position + size;
}

/* False when the event was held, and an interrupt came before it had been acted on. */
static bool send_once(enum trace_kind kind, const struct stat *status, const char *path,
                      const char *second, bool hold)
{
    struct trace_area *area = gateway.area;
    second = second ? second : "";
    size_t path_size = strnlen(path, PATH_MAX - 1);
    size_t second_size = strnlen(second, PATH_MAX - 1);
    size_t size = sizeof(struct trace_header) + path_size + second_size + 2;
    size = (size + TRACE_ALIGNMENT - 1) / TRACE_ALIGNMENT * TRACE_ALIGNMENT;
    struct trace_header header = {(uint16_t)size,
                                  (uint8_t)kind,
                                  (uint8_t)gateway.runner,
                                  status->st_mode,
                                  status->st_size,
                                  trace_nanoseconds(status->st_mtim),
                                  trace_nanoseconds(status->st_ctim),
                                  (int64_t)status->st_ino,
                                  signed_owner()};
    uint64_t start = 0;
    if (reserve(area, sizeof start + size, &start)) {
        uint64_t at = put(area, start + sizeof start, &header, sizeof header);
        at = put(area, put(area, at, path, path_size), "", 1);
        put(area, put(area, at, second, second_size), "", 1);
        *trace_stamp_at(area, start) = trace_stamp(start);

        uint64_t end = start + sizeof start + size;
        if (hold)
            return !wait_for_tail(area, end) || area->interrupted < end;
        if (start / WAKE_EVERY != end / WAKE_EVERY ||
            (area->wake_wanted && atomic_exchange(&area->wake_wanted, 0)))
            ring_doorbell(area);
    }
    return true;
}

/* A job that was started in the background does not hear interrupts, and must not fail for one. */
static bool hears_interrupts(void)
{
    struct sigaction action;
    return sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

void send_event(enum trace_kind kind, const struct stat *status, const char *path,
                const char *second, bool hold)
{
    int saved = errno;
    while (is_tracing() && !send_once(kind, status, path, second, hold)) {
        if (refusal != REFUSAL_IMPOSSIBLE && hears_interrupts()) {
            refusal = REFUSAL_MADE;
            break;
        }
    }
    errno = saved;
}

void report_blindness(enum trace_blindness reason, const char *program)
{
    send_event(TRACE_BLIND, &(struct stat){.st_mode = reason}, program, NULL, true);
}

/* Comes before the event, which makes the gateway look for it. `how` is a kind of F_DUPFD. */
static int raise_flag(enum trace_blindness reason, int how)
{
    if (!is_tracing())
        return -1;
    int saved = errno;
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = (off_t)gateway.area->first_flag + reason, .l_len = 1};
    int fd = (int)RAW(SYS_openat, AT_FDCWD, TRACE_FLAG_FILE, O_RDONLY | O_CLOEXEC);
    int flag = fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 ? fcntl(fd, how, LOWEST_FLAG_FD) : -1;
    if (fd >= 0)
        RAW(SYS_close, fd);
    errno = saved;
    return flag;
}

void report_own_blindness(enum trace_blindness reason, const char *program)
{
    static _Atomic bool raised;
    if (!atomic_exchange(&raised, true))
        raise_flag(reason, F_DUPFD_CLOEXEC);
    report_blindness(reason, program);
}

int report_blind_program(enum trace_blindness reason, const char *program)
{
    int flag = raise_flag(reason, F_DUPFD);
    report_blindness(reason, program);
    return flag;
}

/* A program that an import started has no depth of its own, and goes by its runner's. */
bool is_importing(void)
{
    return knows_its_imports ? quiet_depth > 0 : gateway.area->runners[gateway.runner].quiet > 0;
}

void report_effect(uint32_t effect)
{
    if (is_tracing() && (effect == TRACE_LOST_EVENT ||
                         (!is_importing() && cellgate_trace_owner() == running_cell())))
        gateway.area->runners[gateway.runner].effects |= effect;
}

void cellgate_trace_quiet_begin(void)
{
    knows_its_imports = true;
    if (quiet_depth++ == 0 && gateway.area != NULL)
        gateway.area->runners[gateway.runner].quiet++;
}

void cellgate_trace_quiet_end(void)
{
    if (quiet_depth > 0 && --quiet_depth == 0 && gateway.area != NULL)
        gateway.area->runners[gateway.runner].quiet--;
}

void cellgate_trace_leave(void)
{
    gateway.area = NULL;
}
