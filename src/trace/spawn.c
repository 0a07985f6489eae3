/*
 * posix_spawn, which opens files and changes the folder for its child without calling a wrapper.
 * So its file actions are gone through first, while the old bytes can still be saved.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>

#include "trace/tracer.h"

/* As glibc lays out a file action. It has only ever added kinds. */
enum { ACTION_DUP2 = 1, ACTION_OPEN, ACTION_CHDIR, ACTION_FCHDIR };
struct action {
    int kind;
    union {
        struct {
            int fd;
            const char *path;
            int flags;
            mode_t mode;
        } open;
        struct {
            int from;
            int to;
        } dup2;
        const char *folder;
        int folder_fd;
    };
};

static SELDOM void before_opening(int folder, const char *path, int flags)
{
    struct opening opening = before_open(folder, path, flags & O_EXCL ? O_CREAT : flags);
    struct place place;
    /* The child may write to the new file before this process could tell that it is new. */
    if (opening.existed || !(flags & O_CREAT))
        report_test(folder, path, true);
    else if (locate_target(folder, path, S_IFREG, false, &place))
        send_event(TRACE_CREATED, &(struct stat){.st_mode = S_IFREG}, place.path, NULL, false);
}

/* Takes `folder`, unless it is AT_FDCWD. */
static int enter(int folder, int start, const char *path)
{
    report_test(start, path, true);
    int inner = forget_descriptor((int)RAW(SYS_openat, start, path, O_PATH | O_CLOEXEC));
    if (inner < 0 && (errno == EMFILE || errno == ENFILE))
        report_effect(TRACE_LOST_EVENT);
    if (folder >= 0)
        RAW(SYS_close, forget_descriptor(folder));
    return inner;
}

/* The child's descriptor is this process's, unless an earlier action makes it. */
static int enter_descriptor(int folder, const struct action *actions, int at)
{
    int fd = actions[at].folder_fd;
    while (at-- > 0) {
        if (actions[at].kind == ACTION_OPEN && actions[at].open.fd == fd)
            return enter(folder, folder, actions[at].open.path);
        if (actions[at].kind == ACTION_DUP2 && actions[at].dup2.to == fd)
            fd = actions[at].dup2.from;
    }
    return enter(folder, fd, ".");
}

/* Returns the folder in which the child will start: AT_FDCWD, one to close, or -1. */
static int go_through(const posix_spawn_file_actions_t *given)
{
    int saved = errno;
    int folder = AT_FDCWD;
    const struct action *actions = given ? (const void *)given->__actions : NULL;
    for (int i = 0; actions != NULL && i < given->__used && folder != -1 && is_tracing(); i++) {
        if (actions[i].kind == ACTION_OPEN)
            before_opening(folder, actions[i].open.path, actions[i].open.flags);
        else if (actions[i].kind == ACTION_CHDIR)
            folder = enter(folder, folder, actions[i].folder);
        else if (actions[i].kind == ACTION_FCHDIR)
            folder = enter_descriptor(folder, actions, i);
    }
    errno = saved;
    return folder;
}

#define SPAWN_PARAMETERS                                                                           \
    (int *child, const char *path, const posix_spawn_file_actions_t *actions,                      \
     const posix_spawnattr_t *attributes, char *const *argv, char *const *envp)

struct spawn_call {
    int(*spawn) SPAWN_PARAMETERS;
    int *child;
    const char *path;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *argv;
};

static int launch_spawn(const void *context, char *const *envp)
{
    const struct spawn_call *call = context;
    return call->spawn(call->child, call->path, call->actions, call->attributes, call->argv, envp);
}

static int spawn(struct spawn_call call, char *const *envp, bool searches)
{
    int folder = go_through(call.actions);
    int result = searches ? launch_searched(folder, call.path, envp, launch_spawn, &call)
                          : launch_traced(folder, call.path, envp, launch_spawn, &call);
    if (folder >= 0)
        RAW(SYS_close, forget_descriptor(folder));
    return result;
}

#define SPAWNS(id, searches)                                                                       \
    {                                                                                              \
        return spawn((struct spawn_call){NEXT(id), child, path, actions, attributes, argv}, envp,  \
                     searches);                                                                    \
    }

/* clang-format off */
BOTH_VERSIONS(SPAWNS, int, posix_spawn, "GLIBC_2.15", SPAWN_PARAMETERS, false)
BOTH_VERSIONS(SPAWNS, int, posix_spawnp, "GLIBC_2.15", SPAWN_PARAMETERS, true)
INTERPOSE_VERSION(int, pidfd_spawn, pidfd_spawn, "@", "GLIBC_2.39", SPAWN_PARAMETERS)
SPAWNS(pidfd_spawn, false)
INTERPOSE_VERSION(int, pidfd_spawnp, pidfd_spawnp, "@", "GLIBC_2.39", SPAWN_PARAMETERS)
SPAWNS(pidfd_spawnp, true)
/* clang-format on */
