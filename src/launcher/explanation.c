/* Says what became of a job, from the far end's frames and the launcher's own words. */
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "config/resources.h"
#include "launcher/internal.h"
#include "launcher/protocol.h"

enum { QUOTED_LINES = 6 };

#define SAME_INSTALL "The launcher needs the same install, at the same path, on both machines."
#define UNCHANGED_BYTES                                                                            \
    "It must start one process and pass its bytes on unchanged: leave out options such as -t, "    \
    "--pty, --label and --ntasks."

/* What Slurm writes. The first that is found counts, since a limit is also a cancellation. */
static const struct {
    const char *words;
    const char *fate;
    bool is_certain;
} fates[] = {
    {"DUE TO TIME LIMIT", "reached its time limit", true},
    {"exceeded its time limit", "reached its time limit", true},
    {"oom-kill", "reached its memory limit", true},
    {"oom_kill", "reached its memory limit", true},
    {"Out Of Memory", "reached its memory limit", true},
    {"memory limit", "reached its memory limit", true},
    {"DUE TO PREEMPTION", "was preempted by another", true},
    {"NODE FAILURE", "lost its node", false},
    {"Node failure", "lost its node", false},
    {"CANCELLED", "was cancelled", true},
    {"has been cancelled", "was cancelled", true},
    {"has been revoked", "was cancelled", true},
};

static bool has_said(const struct launched *job, const char *words)
{
    return strcasestr(buf_text(&job->words), words) != NULL;
}

static int find_fate(const struct launched *job)
{
    for (size_t i = 0; i < COUNT_OF(fates); i++)
        if (strstr(buf_text(&job->words), fates[i].words) != NULL)
            return (int)i;
    return -1;
}

static void add_command(struct buf *out, const struct launcher *launcher)
{
    const struct strv *words = &launcher->settings->launcher;
    for (size_t i = 0; i < words->count; i++) {
        buf_putc(out, i == 0 ? '`' : ' ');
        text_add_one_line(out, words->items[i], strlen(words->items[i]));
    }
    buf_putc(out, '`');
}

static void add_job(struct buf *out, const struct launched *job)
{
    buf_printf(out, "%s%s", job->id ? "Job " : "The job", job->id ? job->id : "");
    if (job->host != NULL)
        buf_printf(out, " on %s", job->host);
}

static void add_exit(struct buf *out, const struct launcher *launcher)
{
    const struct launched *job = &launcher->job;
    add_command(out, launcher);
    if (!job->has_exited || job->had_sigterm)
        buf_puts(out, " closed its output");
    else if (WIFSIGNALED(job->status))
        buf_printf(out, " was killed by signal %d", WTERMSIG(job->status));
    else
        buf_printf(out, " exited with status %d", WEXITSTATUS(job->status));
}

/* Adds the launcher's last lines, and hands over the text. */
static char *with_words(struct buf *out, const struct launched *job, size_t most)
{
    struct strv lines = {0};
    strv_split(&lines, buf_text(&job->words), '\n');
    if (lines.count > 0)
        buf_puts(out, " The launcher wrote:");
    for (size_t i = lines.count > most ? lines.count - most : 0; i < lines.count; i++) {
        buf_puts(out, "\n  ");
        text_add_one_line(out, lines.items[i], strcspn(lines.items[i], "\r"));
    }
    strv_free(&lines);
    return buf_take(out);
}

char *explain_greeting(const struct launcher *launcher, const struct frame *greeting)
{
    const char *version = json_text(greeting->members, "version");
    const struct blob *probe = frame_part(greeting, 0);
    if (!text_is(version, PACKAGE_VERSION) ||
        json_count(greeting->members, "protocol", 0) != FAR_PROTOCOL)
        return xasprintf("%s has another version of cellgate, %s, and this is " PACKAGE_VERSION
                         ". " SAME_INSTALL,
                         launcher->job.host, version ? version : "unknown");
    if (launcher->job.phase != JOB_WAITING)
        return xstrdup("The launcher started more than one process. " UNCHANGED_BYTES);
    if (probe->size != sizeof FAR_PROBE || memcmp(probe->data, FAR_PROBE, probe->size) != 0)
        return xstrdup("The launcher changes what passes through it. " UNCHANGED_BYTES);
    return NULL;
}

char *explain_workspace(const struct launcher *launcher, const char *problem)
{
    return xasprintf("The workspace %s is not shared with %s: %s. Keep the notebook on a "
                     "filesystem that both machines mount at the same path.",
                     launcher->workspace->root, launcher->job.host, problem);
}

bool is_said_to_be_queued(const struct launched *job)
{
    return has_said(job, "queued") || has_said(job, "waiting for");
}

char *explain_wait(const struct launcher *launcher)
{
    struct buf out = {0};
    buf_puts(&out, is_said_to_be_queued(&launcher->job) ? "The job is queued: waiting for "
                                                        : "The job may be queued: waiting for ");
    add_command(&out, launcher);
    buf_puts(&out, ". Interrupt to give up its place.");
    return with_words(&out, &launcher->job, 1);
}

static bool lacks_program(const struct launched *job)
{
    return has_said(job, resource_program()) &&
           (has_said(job, "No such file") || has_said(job, "not found"));
}

char *explain_failure(const struct launcher *launcher)
{
    const struct launched *job = &launcher->job;
    struct buf out = {0};
    if (job->problem != NULL)
        return xstrdup(job->problem);
    if (lacks_program(job)) {
        buf_printf(&out, "cellgate is not installed on the other machine, as %s. " SAME_INSTALL,
                   resource_program());
    } else if (has_said(job, "unknown command '" FAR_COMMAND "'")) {
        buf_puts(&out, "The other machine has an older version of cellgate, and this "
                       "is " PACKAGE_VERSION ". " SAME_INSTALL);
    } else if (find_fate(job) >= 0) {
        add_job(&out, job);
        buf_printf(&out, " %s before it ran a cell.", fates[find_fate(job)].fate);
    } else if (job->link_end == DUPLEX_GARBLED) {
        buf_puts(&out, "The launcher changes what passes through it. " UNCHANGED_BYTES);
    } else if (job->start_error != 0) {
        buf_printf(&out, "Cannot start the launcher: %s.", strerror(job->start_error));
    } else {
        buf_puts(&out, "The launcher did not start cellgate on the other machine: ");
        add_exit(&out, launcher);
        buf_putc(&out, '.');
    }
    return with_words(&out, job, QUOTED_LINES);
}

char *explain_end(const struct launcher *launcher, bool *is_certain)
{
    const struct launched *job = &launcher->job;
    struct buf out = {0};
    int fate = find_fate(job);
    *is_certain = fate >= 0 && fates[fate].is_certain;
    if (job->problem != NULL)
        return xstrdup(job->problem);
    if (job->link_end == DUPLEX_SILENT) {
        buf_printf(&out, "The link to %s was lost: nothing came for %g s, which is link_timeout.",
                   job->host, launcher->settings->link_timeout);
    } else if (job->link_end == DUPLEX_GARBLED) {
        buf_printf(&out, "The link to %s was lost: something else there wrote into it.", job->host);
    } else if (fate >= 0 || job->was_terminated) {
        add_job(&out, job);
        buf_printf(&out, " %s.", fate >= 0 ? fates[fate].fate : "was cancelled by a signal");
    } else {
        buf_printf(&out, "The link to %s was lost: ", job->host ? job->host : "the job");
        add_exit(&out, launcher);
        buf_putc(&out, '.');
    }
    return with_words(&out, job, QUOTED_LINES);
}
