/*
 * The tracer: a library preloaded into runners and all that they start, which reports what they do
 * to files. It must never change what a program does, so everything declared here keeps errno,
 * allocates nothing, takes no lock, and does nothing once the gateway is gone.
 */
#ifndef CELLGATE_TRACE_TRACER_H
#define CELLGATE_TRACE_TRACER_H

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "config/job.h"
#include "trace/protocol.h"

/* Newer than the oldest headers, and the same on every architecture. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_setup 425
#define SYS_io_uring_enter 426
#endif

#define EXPORTED __attribute__((visibility("default")))
/* For a function with a path on its stack, which a small signal stack should rarely have to hold.
 */
#define SELDOM __attribute__((noinline))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/*
 * Starts the definition of a replacement for libc's `name`; NEXT(name) is what it replaces. The C
 * name differs so that libc's headers, with their macros and inline forms, do not interfere.
 * Everything is looked up at load, while no other thread can be unloading a library.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FINDS_NEXT(id, name, version)                                                              \
    static void *next_##id;                                                                        \
    __attribute__((constructor)) static void find_##id(void)                                       \
    {                                                                                              \
        next_##id = find_next(#name, version);                                                     \
    }
#define INTERPOSE(type, name, parameters)                                                          \
    EXPORTED type traced_##name parameters __asm__(#name);                                         \
    FINDS_NEXT(name, name, NULL)                                                                   \
    type traced_##name parameters
#define NEXT(name)                                                                                 \
    ((__typeof__(&traced_##name))(next_##name ? next_##name : (find_##name(), next_##name)))
/* For what an older glibc lacks: a program that probes for the name finds the replacement. */
#define NEXT_OR(name, arguments, otherwise)                                                        \
    (NEXT(name) != NULL ? NEXT(name) arguments : (otherwise))

/*
 * The same for one version of `name`, under the C name `id`. With "@" for `at`, only a program that
 * was linked to that version finds it, and with "@@" any other too. versions.map lists them.
 */
#define INTERPOSE_VERSION(type, id, name, at, version, parameters)                                 \
    EXPORTED type traced_##id parameters;                                                          \
    __asm__(".symver traced_" #id ", " #name at version);                                          \
    FINDS_NEXT(id, name, version)                                                                  \
    type traced_##id parameters
/*
 * For a function whose meaning changed in `version`: a program keeps the one that it was linked to.
 * `define` makes the body, from `id` and the further arguments.
 */
#ifdef __x86_64__
#define BOTH_VERSIONS(define, type, name, version, parameters, ...)                                \
    INTERPOSE_VERSION(type, name, name, "@@", version, parameters)                                 \
    define(name, __VA_ARGS__) INTERPOSE_VERSION(type, old_##name, name, "@", "GLIBC_2.2.5",        \
                                                parameters) define(old_##name, __VA_ARGS__)
#else
#define BOTH_VERSIONS(define, type, name, version, parameters, ...)                                \
    INTERPOSE(type, name, parameters) define(name, __VA_ARGS__)
#endif

/* The commonest replacement: do something, then make the call. */
#define PRECEDE(type, name, parameters, arguments, action)                                         \
    INTERPOSE(type, name, parameters)                                                              \
    {                                                                                              \
        action;                                                                                    \
        return NEXT(name) arguments;                                                               \
    }

/*
 * An interrupt may end the wait for old bytes to be saved. Inside REFUSES, which is then true, the
 * call must fail as an interrupted one. Anywhere else the wait begins again.
 */
#define REFUSES(action)                                                                            \
    __extension__({                                                                                \
        enum refusal outer = refusal;                                                              \
        refusal = REFUSAL_POSSIBLE;                                                                \
        action;                                                                                    \
        bool refused = is_refused();                                                               \
        refusal = outer;                                                                           \
        if (refused)                                                                               \
            errno = EINTR;                                                                         \
        refused;                                                                                   \
    })
/* As PRECEDE, for a call that may destroy bytes and fails with `failure`. */
#define GUARD(type, name, parameters, arguments, action, failure)                                  \
    INTERPOSE(type, name, parameters)                                                              \
    {                                                                                              \
        return REFUSES(action) ? failure : NEXT(name) arguments;                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* link.c: the way to the gateway. */

struct link {
    struct trace_area *area; /* NULL while nothing is traced */
    _Atomic bool given_up;
    _Atomic bool noted_unseen;
    _Atomic bool stepped_aside; /* no system call of the tracer's is safe any more */
    unsigned runner;
    uint64_t given_family; /* by TRACE_CELL_VARIABLE, as it loaded */
    uid_t user;            /* the gateway admits no other */
    char variable[sizeof TRACE_VARIABLE + sizeof(struct sockaddr_un)]; /* NAME=value */
    char workspace[PATH_MAX];
    char library[PATH_MAX];
};
extern struct link gateway;

enum refusal { REFUSAL_IMPOSSIBLE, REFUSAL_POSSIBLE, REFUSAL_MADE };
extern THREAD_LOCAL enum refusal refusal;

static inline bool is_refused(void)
{
    return refusal == REFUSAL_MADE;
}

static inline bool is_tracing(void)
{
    if (gateway.area == NULL || gateway.stepped_aside ||
        atomic_load_explicit(&gateway.area->closed, memory_order_relaxed))
        return false;
    /* The gateway may be alive and only out of reach, and then each cell must know. */
    if (gateway.given_up)
        gateway.area->runners[gateway.runner].effects |= TRACE_LOST_EVENT;
    return !gateway.given_up;
}

const char *find_variable(const char *name);
/* Sets errno. */
bool gateway_answers(void);
/* `second` may be NULL. With `hold`, returns only when the gateway has acted on the event. */
void send_event(enum trace_kind kind, const struct stat *status, const char *path,
                const char *second, bool hold);
void report_blindness(enum trace_blindness reason, const char *program);
/* The same, and it lasts as long as this process. */
void report_own_blindness(enum trace_blindness reason, const char *program);
/* The same for a program that is about to start. Returns the flag for it to inherit, or -1. */
int report_blind_program(enum trace_blindness reason, const char *program);
void report_effect(uint32_t effect);
bool is_importing(void);

/* Runners bracket imports with these: processes and sockets in between are not the cell's doing. */
EXPORTED void cellgate_trace_quiet_begin(void);
EXPORTED void cellgate_trace_quiet_end(void);
/* For a runner's saver, which is no cell's process: nothing that it does is reported. */
EXPORTED void cellgate_trace_leave(void);

/* symbols.c */

struct symbol {
    void *address; /* NULL when there is none */
    size_t size;
};
struct symbol find_symbol(const char *name);
/* In what is loaded after the tracer. `version` may be NULL. */
void *find_next(const char *name, const char *version);

/* seccomp.c */

/* The process is about to restrict its own system calls. */
void step_aside(void);

/* syscall.c: a system call that no wrapper sees and that no thread is cancelled in. Sets errno. */

long raw_call(long number, long a, long b, long c, long d, long e, long f);
#define RAW(...) RAW_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define RAW_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline int raw_stat(int folder, const char *path, struct stat *status, int flags)
{
    return (int)RAW(SYS_newfstatat, folder, path, status, flags);
}

static inline int raw_fstat(int fd, struct stat *status)
{
    return (int)RAW(SYS_fstat, fd, status);
}

/* places.c: where a path leads. These set errno, and report the links on the way. */

struct place {
    size_t size;
    bool of_workspace; /* it is there, or a link of the workspace leads to it */
    char path[PATH_MAX];
};
void places_begin(void);
/* In the child of a fork. */
void own_memory(void);
/* `to_read` has links reported outside the workspace too. The last name need not exist. */
bool locate_name(int start, const char *path, bool to_read, struct place *place);
/* The same, through a link at the last name. `type` is that of what is there. */
bool locate_target(int start, const char *path, mode_t type, bool to_read, struct place *place);
void forget_working_folder(void);
uint64_t mix(uint64_t hash, uint64_t word);
uint64_t mix_bytes(uint64_t hash, const char *bytes, size_t size);

/* questions.c and listings.c */

/* The program learned whether something is there, or all of its status. */
void report_test(int folder, const char *path, bool follow);
void report_status(int folder, const char *path, bool follow);
/* With cache=true, all that a cell learns of a path is reported, outside the workspace too. */
bool serves_cache(void);
/* A call on a name fails because of what is or is not there. These pass on the call's result. */
int after_failure(int result, int folder, const char *path);
int after_move(int result);
void before_listing(int fd);
/* After a call that tried to list the folder. */
void report_listing(bool listed, int start, const char *path);

/* callers.c: `caller` is a wrapper's return address. These set errno. */

enum interest { WANTS_ALL, WANTS_TYPE, WANTS_MODULES };
void callers_begin(void);
void meet_caller_of_stat(const void *caller);
enum interest interest_in_status(const void *caller);
bool is_module_search(const void *caller);

/* libraries.c */

void report_new_libraries(void);

/* paths.c: from what a program names to an event. */

enum { DESCRIPTOR_NAME_SIZE = 40 };
/* A path that leads to the open file; it is somewhere in `room`. */
const char *name_descriptor(int fd, char room[DESCRIPTOR_NAME_SIZE]);
/* AT_FDCWD is the working folder. Sets errno. */
bool path_of_descriptor(int fd, char path[PATH_MAX]);
void report_descriptor(enum trace_kind kind, int fd, const struct stat *status);
/* The same, and true when its path proved to be `expected`. */
bool report_descriptor_as(enum trace_kind kind, int fd, const struct stat *status,
                          const char *expected);
bool in_workspace(const char *path);
/* The regular file that the path leads to. False when nothing at all is there. */
bool report_target(enum trace_kind kind, int folder, const char *path);
/* The file, link or folder that has this very name. */
void report_name(enum trace_kind kind, int folder, const char *path);
void report_rename(int from_folder, const char *from, int to_folder, const char *to);

/* plain.c: as report_descriptor, but quicker for a file that was read before. Sets errno. */

void report_opened_to_read(int folder, const char *path, int fd, const struct stat *status);

/* opens.c and names.c */

struct opening {
    int folder;
    const char *path;
    int flags;
    bool existed;
};
struct opening before_open(int folder, const char *path, int flags);
/* Each of these passes on the call's result. */
int after_open(struct opening opening, int fd);
int after_link(int result, int from_folder, const char *from, int to_folder, const char *to);
int after_creation(int result, int folder, const char *path);
void before_rename(int from_folder, const char *from, int to_folder, const char *to,
                   unsigned flags);
void before_truncate(const char *path, off64_t size);

/* descriptors.c: reading and writing through what is already open. */

enum use { USE_READ, USE_WRITE, USE_APPEND, USE_LIST, USE_COUNT };
/* 0 when the use needs no report, and otherwise what marks it as reported. */
uint64_t missing_mark(int fd, enum use use);
void set_mark(int fd, enum use use, uint64_t mark);
/* True the first time in an epoch. */
bool claim_use(int fd, enum use use);
void before_use(int fd, enum use use);
void before_transfer(int from, int to);
/* libc itself writes to standard output and error, as in perror, and so do untraced programs. */
void expect_standard_output(void);
void before_resize(int fd, off64_t size);
void before_map(int fd, int protection, int flags);
/* The number may come to mean another file. Returns `fd`. */
int forget_descriptor(int fd);
void forget_descriptors(void);

/* ranges.c: as before_use, for a write at an offset, or at the descriptor's own if that is -1. */

void before_write(int fd, int64_t offset, uint64_t size);
/* Differs whenever the number may have come to mean another file. */
uint64_t descriptor_age(int fd);

/* sockets.c: false when the next use must be looked at again. Sets errno. */

bool report_talk(int fd, enum use use);

/* owners.c. All but the exported ones need an area. */

/* `given` is the value of TRACE_CELL_VARIABLE, or NULL. */
void owners_begin(const char *given);
uint64_t running_cell(void);
uint64_t current_owner(void);
/* That, with TRACE_DIRECT where it holds. */
uint64_t signed_owner(void);
/* The one that this thread was told, or 0. */
uint64_t told_owner(void);
uint64_t family_of_child(void);
/* Before the first use of a descriptor in an epoch. Sets errno. */
void note_channel(int fd, const struct stat *status, enum use use);
/* Whether this thread's connections only carry tasks and their results. */
bool is_plumbing(void);

/* For a scheduler's plugins. The cell that this thread works for, or 0. */
EXPORTED uint64_t cellgate_trace_owner(void);
/* Until it is called with 0, this thread runs a task of that cell's. */
EXPORTED void cellgate_trace_work_for(uint64_t cell);
/* From now on this thread is plumbing. */
EXPORTED void cellgate_trace_hush(void);
/* `news` is an enum trace_news. */
EXPORTED void cellgate_trace_tell(uint64_t cell, int news, const char *text);
/* The address of whoever reads the events; "" when nobody does. */
EXPORTED const char *cellgate_trace_gateway(void);
EXPORTED const char *cellgate_trace_workspace(void);
EXPORTED bool cellgate_trace_is_in_job(void);

/* jobs.c. The first two are for the moment of loading, with a gateway and without one. */

void hand_over_job(char **argv);
void enter_job(char **argv);
/* Before any talk. True in srun and sbatch, whose servers are no source. */
bool note_submission(void);
/* Whether a cell's process has outlived its gateway, and is yet to leave a note of that. */
bool is_unseen(void);
void note_unseen(void);

/* programs.c and exec.c */

/* Reports a program that is about to run. If it cannot be traced, says why and sets `flag`. */
enum trace_blindness inspect_program(int folder, const char *path, int *flag);
/* As execvp would find it. */
bool search_program(int folder, const char *name, char found[PATH_MAX]);
/* Takes back out of the environment what the parent's tracer had to put there. */
void hide_added_variables(void);
/* Makes the real call, with the environment to use. */
typedef int launch_fn(const void *call, char *const *envp);
/* `program` is NULL when it is not known, as when the call is about to fail. */
int launch_traced(int folder, const char *program, char *const *envp, launch_fn *launch,
                  const void *call);
int launch_searched(int folder, const char *name, char *const *envp, launch_fn *launch,
                    const void *call);
int exec_at(int folder, const char *path, char *const *argv, char *const *envp, int flags);

#endif
