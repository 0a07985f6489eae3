/*
 * Work that leaves the gateway's reach. `srun`, `sbatch` and `cellgate run` are given a ticket,
 * which the gateway hears of and the job inherits. Wherever the job starts, the tracer finds the
 * ticket and no gateway, and starts the program again under `cellgate run`.
 *
 * All but note_unseen runs while the tracer loads, and so may allocate.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "trace/tracer.h"

#define EXPORT_OPTION "--export"

enum { TICKET_SIZE = 15, JOB_TEXT_SIZE = 64, LONGEST_DIRECTIVE = 4096, FOLDER_MODE = 0700 };

static char ticket[TICKET_SIZE]; /* of this srun or sbatch */
static uint64_t ticket_cell;

static bool is_named(const char *name)
{
    return strcmp(program_invocation_short_name, name) == 0;
}

static bool is_cellgate_run(char **argv)
{
    return is_named("cellgate") && argv[0] != NULL && argv[1] != NULL &&
           strcmp(argv[1], "run") == 0 && argv[2] != NULL && strcmp(argv[2], "--help") != 0 &&
           strcmp(argv[2], "-h") != 0;
}

/* A value of --export that lets the tracer through as well, or NULL when it needs no change. */
static char *widen_export(const char *prefix, const char *value)
{
    char *wider = NULL;
    bool is_none = strcasecmp(value, "NONE") == 0;
    if (strcasecmp(value, "ALL") == 0 || strncasecmp(value, "ALL,", strlen("ALL,")) == 0 ||
        strcasecmp(value, "NIL") == 0 || *value == '\0' || strstr(value, "LD_PRELOAD") != NULL ||
        strchr(gateway.library, ',') != NULL ||
        asprintf(&wider, "%s%s%sLD_PRELOAD=%s", prefix, is_none ? "" : value, is_none ? "" : ",",
                 gateway.library) < 0)
        return NULL;
    return wider;
}

static void widen_variable(const char *name, const char *value)
{
    char *wider = value ? widen_export("", value) : NULL;
    if (wider != NULL)
        setenv(name, wider, 1);
    free(wider);
}

/* The variable beats the script's directive, and loses to the command line as that does. */
static void widen_directive(const char *script)
{
    char line[LONGEST_DIRECTIVE];
    FILE *file = fopen(script, "re");
    while (file != NULL && fgets(line, sizeof line, file) != NULL &&
           strchr("#\n", line[strspn(line, " \t")]) != NULL) {
        char *option = strstr(line, EXPORT_OPTION);
        if (strncmp(line, "#SBATCH", strlen("#SBATCH")) != 0 || option == NULL ||
            option > line + 1 + strcspn(line + 1, "#") ||
            strchr("= ", option[strlen(EXPORT_OPTION)]) == NULL || strpbrk(option, "\"'\\") != NULL)
            continue;
        char *value = option + strlen(EXPORT_OPTION);
        value += strspn(value, "= ");
        value[strcspn(value, " \t\r\n#")] = '\0';
        unsetenv("SBATCH_EXPORT");
        widen_variable("SBATCH_EXPORT", value);
    }
    if (file != NULL)
        fclose(file);
}

static bool is_file(const char *path)
{
    struct stat status;
    return raw_stat(AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode);
}

static bool is_on_path(const char *name)
{
    char path[PATH_MAX];
    bool found = false;
    for (const char *at = getenv("PATH"); at != NULL && !found; at = strchr(at, ':')) {
        at += *at == ':';
        snprintf(path, sizeof path, "%.*s/%s", (int)strcspn(at, ":"), at, name);
        found = is_file(path);
    }
    return found;
}

/*
 * Which options take a value is Slurm's to know, so this stops at the first word that could be the
 * job's command. An --export that it misses costs only the evidence. Returns that word, or NULL.
 */
static const char *widen_options(char **argv)
{
    for (char **word = argv + 1; *word != NULL; word++) {
        char *wider = NULL;
        if (strncmp(*word, EXPORT_OPTION "=", sizeof EXPORT_OPTION) == 0)
            wider = widen_export(EXPORT_OPTION "=", *word + sizeof EXPORT_OPTION);
        else if (strcmp(*word, EXPORT_OPTION) == 0 && word[1] != NULL)
            wider = widen_export("", *++word);
        else if (**word != '-' && (word[-1][0] != '-' || strchr(word[-1], '=') != NULL ||
                                   is_file(*word) || (is_named("srun") && is_on_path(*word))))
            return *word;
        if (wider != NULL)
            *word = wider;
    }
    return NULL;
}

static void let_tracer_through(char **argv)
{
    const char *preload = getenv("LD_PRELOAD");
    if (preload == NULL)
        setenv("LD_PRELOAD", gateway.library, 1);
    const char *command = widen_options(argv);
    static const char *const variables[] = {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV", "SBATCH_EXPORT"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        widen_variable(variables[i], getenv(variables[i]));
    if (is_named("sbatch") && getenv("SBATCH_EXPORT") == NULL && command != NULL &&
        is_file(command))
        widen_directive(command);
}

static void set_from_area(const char *name, const char *text, size_t room)
{
    char *value = strndup(text, room - 1);
    if (value != NULL)
        setenv(name, value, 1);
    free(value);
}

void hand_over_job(char **argv)
{
    const struct trace_area *area = gateway.area;
    bool is_run = is_cellgate_run(argv);
    uint64_t number = 0;
    if (area->program[0] == '\0' || !(is_run || is_named("srun") || is_named("sbatch")))
        return;
    /* What a library's thread submits a moment after its cell is still that cell's. */
    ticket_cell = cellgate_trace_owner();
    ticket_cell = ticket_cell != 0 ? ticket_cell : area->runners[gateway.runner].latest_cell;
    if (ticket_cell == 0 || getrandom(&number, sizeof number, 0) < 0)
        return;
    snprintf(ticket, sizeof ticket, "j-%012" PRIx64, number & TRACE_CELL_MASK);
    char job[JOB_TEXT_SIZE];
    snprintf(job, sizeof job, "c-%012" PRIx64 " %s %s", ticket_cell & TRACE_CELL_MASK, ticket,
             is_run ? "run" : program_invocation_short_name);
    setenv(JOB_VARIABLE, job, 1);
    setenv(JOB_WORKSPACE_VARIABLE, gateway.workspace, 1);
    set_from_area(JOB_PROGRAM_VARIABLE, area->program, sizeof area->program);
    set_from_area(JOB_SETTINGS_VARIABLE, area->settings, sizeof area->settings);
    unsetenv(TRACE_VARIABLE);
    unsetenv(TRACE_CELL_VARIABLE);
    if (is_run) {
        note_submission();
        cellgate_trace_leave();
    } else {
        let_tracer_through(argv);
    }
}

bool note_submission(void)
{
    static _Atomic bool told;
    if (ticket[0] != '\0' && !atomic_exchange(&told, true))
        cellgate_trace_tell(ticket_cell, NEWS_SUBMITTED, ticket);
    return ticket[0] != '\0';
}

static char **prepend(const char *const *first, char *const *rest)
{
    size_t counts[2] = {0, 0};
    while (first[counts[0]] != NULL)
        counts[0]++;
    while (rest[counts[1]] != NULL)
        counts[1]++;
    char **all = (char **)calloc(counts[0] + counts[1] + 1, sizeof *all);
    if (all != NULL)
        memcpy(mempcpy((void *)all, (const void *)first, counts[0] * sizeof *all),
               (const void *)rest, counts[1] * sizeof *all);
    return all;
}

void enter_job(char **argv)
{
    char file[PATH_MAX] = "";
    const char *program = find_variable(JOB_PROGRAM_VARIABLE);
    /* A prolog gets the job's environment, and is not the job. */
    if (program == NULL || find_variable("SLURM_JOB_ID") == NULL ||
        find_variable("SLURM_SCRIPT_CONTEXT") != NULL || find_variable(JOB_FILE_VARIABLE) != NULL ||
        is_cellgate_run(argv) || readlink("/proc/self/exe", file, sizeof file - 1) <= 0)
        return;
    char entry[sizeof JOB_FILE_VARIABLE + PATH_MAX];
    stpcpy(stpcpy(entry, JOB_FILE_VARIABLE "="), file);
    char **words = prepend((const char *[]){program, "run", "--", NULL}, argv);
    char **variables = prepend((const char *[]){entry, NULL}, environ);
    if (words != NULL && variables != NULL)
        RAW(SYS_execve, program, words, variables);
    free((void *)words);
    free((void *)variables);
}

bool is_unseen(void)
{
    const struct trace_area *area = gateway.area;
    return area != NULL && !gateway.noted_unseen && !gateway.stepped_aside &&
           (area->closed || gateway.given_up) && area->program[0] != '\0' && current_owner() != 0;
}

SELDOM void note_unseen(void)
{
    if (!is_unseen() || atomic_exchange(&gateway.noted_unseen, true))
        return;
    int saved = errno;
    char name[] = JOB_INBOX "/0000000000000000.c-############.u-000000000000";
    uint64_t cell = current_owner();
    for (char *digit = strrchr(name, '#'); *digit == '#'; digit--, cell >>= 4)
        *digit = "0123456789abcdef"[cell & 0xF];
    int root = (int)RAW(SYS_openat, AT_FDCWD, gateway.workspace, O_PATH | O_CLOEXEC);
    RAW(SYS_mkdirat, root, JOB_INBOX_PARENT, FOLDER_MODE);
    RAW(SYS_mkdirat, root, JOB_INBOX, FOLDER_MODE);
    RAW(SYS_mknodat, root, name, S_IFREG | JOB_REPORT_MODE, 0);
    RAW(SYS_close, root);
    errno = saved;
}
