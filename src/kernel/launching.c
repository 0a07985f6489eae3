/* The `launcher` setting: runners that wait for a job, and a job that is about to end. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kernel/internal.h"
#include "launcher/launcher.h"

/* A short cell may still finish after the scheduler's warning. */
static const double warned_cell_seconds = 2;

struct launching {
    struct launcher *launcher;
    struct launch *waiting[LANGUAGE_COUNT]; /* their supervisors' */
    char told[SHORT_ID_SIZE];               /* the latest cell that was told of a wait */
    struct timer warning;
};

static void start_runner(struct runner *runner, const struct launch *launch)
{
    struct kernel *kernel = runner->kernel;
    struct trace_area *area = observer_attach_far(kernel->observer, runner->spec.language,
                                                  runner->spec.traits.is_traceable);
    struct far_runner *far =
        launcher_start(kernel->launching->launcher, &runner->spec, launch, area);
    supervisor_launch(runner->supervisor,
                      &(struct confinement){.handle = &far->handle, .far = far});
}

static void on_answered(void *context, const char *problem)
{
    struct kernel *kernel = context;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        struct runner *runner = &kernel->runners[language];
        const struct launch *launch = kernel->launching->waiting[language];
        kernel->launching->waiting[language] = NULL;
        if (launch != NULL && problem != NULL)
            supervisor_launch(runner->supervisor, &(struct confinement){.unavailable = problem});
        else if (launch != NULL)
            start_runner(runner, launch);
    }
}

static void on_waiting(void *context, const char *sentence)
{
    struct kernel *kernel = context;
    struct execution *execution = outermost_execution(&kernel->shell);
    /* Any other command needs no runner. */
    if (execution == NULL || execution->target.record == NULL ||
        (execution->cell.record->is_command && execution == kernel->shell.execution &&
         !kernel->runners[LANGUAGE_PYTHON].is_awaited && !kernel->runners[LANGUAGE_R].is_awaited))
        return;
    const char *cell_id = execution->cell.record->cell_id;
    if (!text_is(kernel->launching->told, cell_id))
        output_notice(&execution->target, sentence);
    memcpy(kernel->launching->told, cell_id, SHORT_ID_SIZE);
}

/* Variables can be saved only between cells, and what this one has made would else be lost. */
static void interrupt_for_saving(void *context)
{
    struct kernel *kernel = context;
    for (const struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next) {
        struct execution *execution = shell->execution;
        if (execution == NULL || !execution->running || !settings_keep_snapshots(kernel->settings))
            continue;
        output_notice(&execution->target, "Interrupting the cell, to save its variables.");
        supervisor_interrupt(execution_runner(execution)->supervisor,
                             execution_subshell(execution));
    }
}

static void on_warned(void *context)
{
    static const char sentence[] =
        "The scheduler has warned that the job ends soon. The variables are saved after each cell; "
        "in the next job, run %cellgate recover";
    struct kernel *kernel = context;
    struct execution *execution = outermost_execution(&kernel->shell);
    if (execution != NULL)
        output_notice(&execution->target, sentence);
    else
        keep_notice(kernel, xstrdup(sentence));
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        saving_hurry(&kernel->runners[language]);
    if (execution != NULL)
        loop_timer_start(kernel->loop, &kernel->launching->warning, warned_cell_seconds,
                         interrupt_for_saving, kernel);
}

void launching_start(struct runner *runner, struct launch *launch)
{
    static const struct launcher_events events = {on_answered, on_waiting, on_warned};
    struct kernel *kernel = runner->kernel;
    if (kernel->launching == NULL) {
        kernel->launching = xcalloc(1, sizeof *kernel->launching);
        kernel->launching->launcher =
            launcher_new(kernel->loop, kernel->settings, &kernel->workspace, &events, kernel);
    }
    kernel->launching->waiting[runner->spec.language] = launch;
    launcher_prepare(kernel->launching->launcher);
}

bool launching_lacks_job(const struct runner *runner)
{
    const struct launching *launching = runner->kernel->launching;
    return runner->spec.traits.is_far &&
           (launching == NULL || !launcher_is_up(launching->launcher));
}

void launching_give_up(struct kernel *kernel)
{
    if (kernel->launching != NULL)
        launcher_give_up(kernel->launching->launcher);
}

bool launching_wind_up(struct kernel *kernel)
{
    return kernel->launching == NULL || launcher_wind_up(kernel->launching->launcher);
}

void launching_free(struct kernel *kernel)
{
    struct launching *launching = kernel->launching;
    if (launching == NULL)
        return;
    loop_timer_stop(kernel->loop, &launching->warning);
    launcher_destroy(launching->launcher);
    free(launching);
}
