#include "supervisor/crash_report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"

enum { SHELL_SIGNAL_BASE = 128, STACK_LINES = 12 };

#define SIGNAL(name, meaning)                                                                      \
    {                                                                                              \
#name, meaning, name                                                                       \
    }

static const struct {
    const char *name;
    const char *meaning;
    int number;
} signals[] = {
    SIGNAL(SIGSEGV, "native code touched memory that it should not"),
    SIGNAL(SIGBUS, "native code read a mapped file past its end, or shared memory ran out"),
    SIGNAL(SIGABRT, "native code gave up, often after a failed check"),
    SIGNAL(SIGILL, "native code used an instruction that this processor lacks"),
    SIGNAL(SIGFPE, "native code made an arithmetic error"),
    SIGNAL(SIGXCPU, "it passed a CPU time limit"),
    SIGNAL(SIGXFSZ, "it passed a file size limit"),
    SIGNAL(SIGKILL, NULL),
    SIGNAL(SIGTERM, NULL),
    SIGNAL(SIGINT, NULL),
    SIGNAL(SIGHUP, NULL),
    SIGNAL(SIGQUIT, NULL),
    SIGNAL(SIGPIPE, NULL),
    SIGNAL(SIGALRM, NULL),
    SIGNAL(SIGTRAP, NULL),
    SIGNAL(SIGSYS, NULL),
    SIGNAL(SIGUSR1, NULL),
    SIGNAL(SIGUSR2, NULL),
};

static int fatal_signal(const struct death *death)
{
    if (WIFSIGNALED(death->status))
        return WTERMSIG(death->status);
    int reported = WEXITSTATUS(death->status) - SHELL_SIGNAL_BASE;
    return death->confined && reported > 0 && reported < NSIG ? reported : 0;
}

static void add_signal(struct buf *out, int number)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (signals[i].number != number)
            continue;
        buf_printf(out, "was killed by %s", signals[i].name);
        if (signals[i].meaning != NULL)
            buf_printf(out, ": %s", signals[i].meaning);
        return;
    }
    buf_printf(out, "was killed by signal %d", number);
}

static void add_cause(struct buf *out, const struct death *death)
{
    int number = fatal_signal(death);
    buf_printf(out, "The %s ", death->runner);
    if (death->offence != NULL)
        buf_printf(out, "%s, and was stopped", death->offence);
    else if (number != 0)
        add_signal(out, number);
    else
        buf_printf(out, "exited with status %d", WEXITSTATUS(death->status));
    buf_putc(out, '.');
    if (death->offence != NULL || number != SIGKILL)
        return;
    buf_puts(out,
             death->oom_kill_seen
                 ? " The likely sender is the system's out-of-memory killer, which has struck in "
                   "its control group since the latest cell began."
                 : " Nothing shows who sent it.");
}

/* The stack of the thread that took the signal, innermost call first. */
static const char *find_stack(const char *last_words)
{
    const char *thread = strstr(last_words, "Current thread ");
    return strstr(thread ? thread : last_words, "  File \"");
}

static int cell_line(const char *last_words, const char *cell_file)
{
    char *label = xasprintf("File \"%s\", line ", cell_file);
    /* When another thread crashed, the cell's own stack comes after. */
    const char *stack = find_stack(last_words);
    const char *at = stack ? strstr(stack, label) : NULL;
    at = at ? at : strstr(last_words, label);
    long line = at ? strtol(at + strlen(label), NULL, 10) : 0;
    free(label);
    return line > 0 && line < INT32_MAX / 2 ? (int)line : 0;
}

/* The calls between the cell and the crash. */
static void add_stack(struct buf *out, const struct death *death)
{
    const char *line = find_stack(death->last_words);
    for (int shown = 0; line != NULL && text_starts_with(line, "  File ") && shown < STACK_LINES;
         shown++) {
        size_t size = strcspn(line, "\n");
        if (death->cell_file != NULL &&
            memmem(line, size, death->cell_file, strlen(death->cell_file)) != NULL)
            return;
        buf_puts(out, shown == 0 ? "\nIt was in these calls, the latest first:\n" : "\n");
        text_add_one_line(out, line, size);
        line += size + (line[size] != '\0');
    }
}

int crash_report_write(struct buf *out, const struct death *death)
{
    /* It may end in quoted lines, and a peak or a stack would explain nothing. */
    if (death->cause != NULL) {
        buf_puts(out, death->cause);
        return 0;
    }
    add_cause(out, death);
    int line = death->cell_file ? cell_line(death->last_words, death->cell_file) : 0;
    if (line > 0) {
        line += death->skipped_lines;
        buf_printf(out, " It was running line %d of the cell.", line);
    }
    if (death->peak_kb > 0) {
        buf_printf(out, " Its peak memory was %s", death->peak_is_exact ? "" : "at least ");
        text_add_size(out, (uint64_t)death->peak_kb * 1024);
        buf_putc(out, '.');
    }
    add_stack(out, death);
    return line;
}
