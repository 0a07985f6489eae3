/*
 * Starting programs. A child whose environment lacks the tracer gets it added, and takes it out
 * again once loaded, so that it sees the environment it was given. All of it happens on the stack,
 * since the caller may be the child of a vfork.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "trace/tracer.h"

#define PRELOAD "LD_PRELOAD="
#define TRACE TRACE_VARIABLE "="
#define CELL TRACE_CELL_VARIABLE "="
/* Its value lists, by first letter, the variables that were added. */
#define ADDED TRACE_VARIABLE "_ADDED="

enum { MOST_ADDED = 4, CELL_DIGITS = 12, CELL_ENTRY_SIZE = sizeof CELL + CELL_DIGITS };

static bool has_name(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0;
}

/* The last one, which is the one that the loader obeys. */
static const char *find_entry(char *const *envp, const char *name)
{
    const char *found = NULL;
    for (; envp != NULL && *envp != NULL; envp++)
        if (has_name(*envp, name))
            found = *envp;
    return found;
}

static bool preloads_tracer(const char *entry)
{
    return entry != NULL && strstr(entry, gateway.library) != NULL;
}

void hide_added_variables(void)
{
    const char *added = find_entry(environ, ADDED);
    if (added == NULL)
        return;
    added += strlen(ADDED);
    char **kept = environ;
    for (char **entry = environ; *entry != NULL; entry++) {
        bool ours = has_name(*entry, PRELOAD) || has_name(*entry, TRACE) || has_name(*entry, CELL);
        if (!has_name(*entry, ADDED) && !(ours && strchr(added, **entry) != NULL))
            *kept++ = *entry;
    }
    *kept = NULL;
}

/* `entry` is the LD_PRELOAD to amend, or NULL. The user's libraries stay first. */
static void write_preload(char *out, const char *entry, bool with_tracer)
{
    char *end = stpcpy(out, entry ? entry : PRELOAD);
    char *ours = strstr(out, gateway.library);
    if (ours != NULL && !with_tracer)
        memset(ours, ':', strlen(gateway.library));
    else if (ours == NULL && with_tracer)
        stpcpy(stpcpy(end, entry ? ":" : ""), gateway.library);
}

static size_t preload_size(const char *entry)
{
    return sizeof PRELOAD + (entry ? strlen(entry) : 0) + 1 + strlen(gateway.library);
}

/* Such a program's loader would stop at the tracer, or complain of it. */
static bool refuses_tracer(enum trace_blindness reason)
{
    return reason == BLIND_FOREIGN || reason == BLIND_OTHER_USER || reason == BLIND_CUT_OFF;
}

static const char *added_entry(bool had_preload, bool had_trace)
{
    if (had_preload)
        return had_trace ? ADDED : ADDED "_";
    return had_trace ? ADDED "L" : ADDED "L_";
}

static char *write_cell_entry(char entry[CELL_ENTRY_SIZE])
{
    uint64_t family = family_of_child();
    char *digits = stpcpy(entry, CELL);
    digits[CELL_DIGITS] = '\0';
    for (int i = CELL_DIGITS; i-- > 0; family >>= 4)
        digits[i] = "0123456789abcdef"[family & 0xF];
    return entry;
}

/* Without the variable, a child is of the cell that runs as it loads. */
static bool names_family(char *const *envp, uint64_t if_absent)
{
    char wanted[CELL_ENTRY_SIZE];
    const char *entry = find_entry(envp, CELL);
    return entry ? strcmp(entry, write_cell_entry(wanted)) == 0 : family_of_child() == if_absent;
}

/* The shell that wrap_in_shell starts is told its child's family only once it has loaded. */
static bool was_told_family(char *const *envp)
{
    const char *entry = find_entry(envp, CELL);
    return entry != NULL && strtoull(entry + strlen(CELL), NULL, 16) != gateway.given_family &&
           strcmp(program_invocation_short_name, "sh") == 0;
}

static int launch_amended(char *const *envp, enum trace_blindness reason, launch_fn *launch,
                          const void *call)
{
    const char *preload = find_entry(envp, PRELOAD);
    const char *trace = find_entry(envp, TRACE);
    size_t count = 0;
    while (envp != NULL && envp[count] != NULL)
        count++;
    char **amended = alloca((count + MOST_ADDED + 1) * sizeof *amended);
    char **next = amended;
    for (size_t i = 0; i < count; i++)
        if (!has_name(envp[i], PRELOAD) && !has_name(envp[i], ADDED) && !has_name(envp[i], CELL))
            *next++ = envp[i];
    char *entry = alloca(preload_size(preload));
    write_preload(entry, preload, !refuses_tracer(reason));
    *next++ = entry;
    if (trace == NULL)
        *next++ = gateway.variable;
    char cell[CELL_ENTRY_SIZE];
    if (!refuses_tracer(reason))
        *next++ = write_cell_entry(cell);
    /* Go finds its way past the end of the environment, so that must not move. */
    if (reason == BLIND_NOT && (preload == NULL || trace == NULL))
        *next++ = (char *)added_entry(preload != NULL, trace != NULL);
    *next = NULL;
    return launch(call, amended);
}

/* After a spawn or a failed exec. Passes on the call's result. */
static int let_go_of(int flag, int result)
{
    int saved = errno;
    if (flag >= 0)
        RAW(SYS_close, flag);
    errno = saved;
    return result;
}

int launch_traced(int folder, const char *program, char *const *envp, launch_fn *launch,
                  const void *call)
{
    if (gateway.stepped_aside && preloads_tracer(find_entry(envp, PRELOAD)))
        return launch_amended(envp, BLIND_CUT_OFF, launch, call);
    note_unseen();
    if (!is_tracing())
        return launch(call, envp);
    if (!was_told_family(envp))
        report_effect(TRACE_STARTED_PROCESS);
    const char *trace = find_entry(envp, TRACE);
    int flag = -1;
    if (trace != NULL && strcmp(trace, gateway.variable) != 0) {
        flag = report_blind_program(BLIND_NESTED, program ? program : "");
        return let_go_of(flag, launch(call, envp));
    }
    enum trace_blindness reason = program ? inspect_program(folder, program, &flag) : BLIND_NOT;
    bool preloaded = preloads_tracer(find_entry(envp, PRELOAD));
    bool fit = refuses_tracer(reason)
                   ? !preloaded
                   : preloaded && trace != NULL && (was_told_family(envp) || names_family(envp, 0));
    return let_go_of(flag, fit || !is_tracing() ? launch(call, envp)
                                                : launch_amended(envp, reason, launch, call));
}

SELDOM int launch_searched(int folder, const char *name, char *const *envp, launch_fn *launch,
                           const void *call)
{
    char found[PATH_MAX];
    bool known = is_tracing() && search_program(folder, name, found);
    return launch_traced(folder, known ? found : NULL, envp, launch, call);
}

typedef int exec_fn(const char *path, char *const *argv, char *const *envp);

struct exec_call {
    exec_fn *exec; /* NULL for execveat */
    const char *path;
    char *const *argv;
    int folder;
    int flags;
};

static int launch_exec(const void *context, char *const *envp)
{
    const struct exec_call *call = context;
    if (call->exec != NULL)
        return call->exec(call->path, call->argv, envp);
    return (int)RAW(SYS_execveat, call->folder, call->path, call->argv, envp, call->flags);
}

INTERPOSE(int, execve, (const char *path, char *const *argv, char *const *envp))
{
    struct exec_call call = {.exec = NEXT(execve), .path = path, .argv = argv};
    return launch_traced(AT_FDCWD, path, envp, launch_exec, &call);
}

INTERPOSE(int, execvpe, (const char *name, char *const *argv, char *const *envp))
{
    struct exec_call call = {.exec = NEXT(execvpe), .path = name, .argv = argv};
    return launch_searched(AT_FDCWD, name, envp, launch_exec, &call);
}

int exec_at(int folder, const char *path, char *const *argv, char *const *envp, int flags)
{
    struct exec_call call = {NULL, path, argv, folder, flags};
    char name[DESCRIPTOR_NAME_SIZE];
    bool by_descriptor = (flags & AT_EMPTY_PATH) && folder >= 0 && path != NULL && path[0] == '\0';
    return launch_traced(folder, by_descriptor ? name_descriptor(folder, name) : path, envp,
                         launch_exec, &call);
}

/* The forms that libc builds on the others. */
#define REPLACE(name, parameters)                                                                  \
    EXPORTED int traced_##name parameters __asm__(#name);                                          \
    int traced_##name parameters

REPLACE(execveat, (int folder, const char *path, char *const *argv, char *const *envp, int flags))
{
    return exec_at(folder, path, argv, envp, flags);
}

REPLACE(fexecve, (int fd, char *const *argv, char *const *envp))
{
    return exec_at(fd, "", argv, envp, AT_EMPTY_PATH);
}

REPLACE(execv, (const char *path, char *const *argv))
{
    return traced_execve(path, argv, environ);
}

REPLACE(execvp, (const char *name, char *const *argv))
{
    return traced_execvpe(name, argv, environ);
}

static int exec_list(exec_fn *exec, bool has_envp, const char *path, char *first, va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *word = first; word != NULL; word = va_arg(counting, char *))
        count++;
    va_end(counting);
    char **argv = alloca(count * sizeof *argv);
    argv[0] = first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_envp ? va_arg(rest, char **) : environ);
}

#define EXECS_LIST(name, exec, has_envp)                                                           \
    REPLACE(name, (const char *path, char *first, ...))                                            \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, has_envp, path, first, rest);                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXECS_LIST(execl, traced_execve, false)
EXECS_LIST(execle, traced_execve, true)
EXECS_LIST(execlp, traced_execvpe, false)

/*
 * system and popen start a shell from inside libc, with `environ`. When that lacks the tracer, the
 * command is wrapped in one that starts a second shell with it. Returns the room that this needs.
 */
static size_t shell_wrapping_size(const char *command)
{
    enum { QUOTED_GROWTH = 4, FIXED_TEXT = 192, LONGEST_WRAPPING = 120 * 1024 };
    if (command == NULL || !is_tracing())
        return 0;
    report_effect(TRACE_STARTED_PROCESS);
    const char *preload = find_entry(environ, PRELOAD);
    /* A runner's cell lasts until its shell has loaded, while a job's may not. */
    if (preloads_tracer(preload) && find_entry(environ, TRACE) != NULL &&
        names_family(environ, current_owner() == 0 ? running_cell() : 0))
        return 0;
    size_t text = strlen(command) + preload_size(preload) + strlen(gateway.variable);
    if (text * QUOTED_GROWTH < LONGEST_WRAPPING)
        return text * QUOTED_GROWTH + FIXED_TEXT;
    report_effect(TRACE_LOST_EVENT);
    return 0;
}

static char *add_quoted(char *out, const char *text)
{
    out = stpcpy(out, " '");
    for (; *text != '\0'; text++)
        out = *text == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, text, 1);
    return stpcpy(out, "'");
}

static const char *wrap_in_shell(char *wrapped, const char *command)
{
    const char *preload = find_entry(environ, PRELOAD);
    char *entry = alloca(preload_size(preload));
    write_preload(entry, preload, true);
    char *end = add_quoted(add_quoted(stpcpy(wrapped, "export"), entry), gateway.variable);
    char cell[CELL_ENTRY_SIZE];
    end = add_quoted(end, write_cell_entry(cell));
    end = add_quoted(end, added_entry(preload != NULL, find_entry(environ, TRACE) != NULL));
    stpcpy(add_quoted(stpcpy(end, "; exec /bin/sh -c"), command), " sh");
    return wrapped;
}

/* An upgrade may have taken the library away. Returns the flag for the shell, or -1. */
static int inspect_shell(void)
{
    int saved = errno;
    bool is_cut_off = is_tracing() && RAW(SYS_faccessat, AT_FDCWD, gateway.library, R_OK) != 0;
    int flag = is_cut_off ? report_blind_program(BLIND_CUT_OFF, "/bin/sh") : -1;
    errno = saved;
    return flag;
}

INTERPOSE(int, system, (const char *command))
{
    size_t size = shell_wrapping_size(command);
    char *room = alloca(size + 1);
    int flag = inspect_shell();
    return let_go_of(flag, NEXT(system)(size > 0 ? wrap_in_shell(room, command) : command));
}

INTERPOSE(FILE *, popen, (const char *command, const char *mode))
{
    size_t size = shell_wrapping_size(command);
    char *room = alloca(size + 1);
    int flag = inspect_shell();
    FILE *stream = NEXT(popen)(size > 0 ? wrap_in_shell(room, command) : command, mode);
    let_go_of(flag, 0);
    return stream;
}

/* A fork that runs no handlers. */
INTERPOSE_VERSION(pid_t, fork_alone, _Fork, "@", "GLIBC_2.34", (void))
{
    report_effect(TRACE_STARTED_PROCESS);
    pid_t pid = NEXT(fork_alone)();
    if (pid == 0)
        own_memory();
    return pid;
}

PRECEDE(int, pclose, (FILE * stream), (stream), forget_descriptors())

/* For a sanitized program that was started without ASAN_OPTIONS. */
EXPORTED const char *asan_defaults(void) __asm__("__asan_default_options");
const char *asan_defaults(void)
{
    return TRACE_ASAN_OPTION;
}
