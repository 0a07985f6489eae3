/* What is known of a runner that has ended: what it used, and why it died. */
#include <math.h>
#include <sys/param.h>

#include "supervisor/crash_report.h"
#include "supervisor/internal.h"

/* A sandbox ends without waiting for the runner inside it, so its figures are not the runner's. */
static bool is_runners_usage(const struct process *process, const struct rusage *usage)
{
    return usage != NULL && (process->meter != NULL || process->far != NULL) && !process->confined;
}

/* The system's figure also covers the children of earlier cells. */
static bool shows_peak(const struct process *process, const struct rusage *usage)
{
    return is_runners_usage(process, usage) && usage->ru_maxrss > process->children_peak_kb;
}

struct outcome death_measure(const struct lane *lane, const struct rusage *usage)
{
    const struct supervisor *supervisor = lane->supervisor;
    struct outcome outcome = {.state = STATE_WORKER_DIED, .cpu_seconds = -1, .peak_kb = -1};
    const struct process *process = &supervisor->process;
    if (process->meter == NULL && process->far == NULL)
        return outcome;
    outcome.peak_kb = shows_peak(process, usage) ? usage->ru_maxrss : process->resident_kb;
    if (lane->watched != NULL)
        outcome.peak_kb = MAX(outcome.peak_kb, watchdog_peak_kb(lane->watchdog));
    if (lane->watched != NULL && !lane->watched->is_measured)
        return outcome;
    if (process->far != NULL) {
        outcome.cpu_seconds = usage ? process->far->reading.cpu_seconds : -1;
    } else if (is_runners_usage(process, usage)) {
        double total = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
                       (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
        outcome.cpu_seconds = fmax(0, total - meter_cpu_at_start(process->meter));
    }
    return outcome;
}

int death_describe(struct supervisor *supervisor, const struct pending *task, struct buf *out,
                   const struct process_end *end, int64_t peak_kb)
{
    struct process *process = &supervisor->process;
    const struct death death = {
        .runner = supervisor->config.spec->name,
        .status = end->status,
        .cause = end->cause,
        .confined = process->confined,
        .offence = process->offence,
        .oom_kill_seen = reach_saw_oom_kill(process),
        .peak_kb = peak_kb,
        .peak_is_exact = shows_peak(process, end->usage),
        .last_words = reach_last_words(process),
        .cell_file = task ? task->file : NULL,
        .skipped_lines = task ? task->skipped_lines : 0,
    };
    return crash_report_write(out, &death);
}
