/* The kernel's two runners: how each is started and confined, and when it is held back. */
#include <stdlib.h>

#include "kernel/internal.h"

static const double congestion_check_seconds = 0.005;

static void warn_of_sandbox(struct kernel *kernel, const char *problem)
{
    if (problem == NULL || kernel->warned_of_sandbox)
        return;
    kernel->warned_of_sandbox = true;
    keep_notice(kernel, xasprintf("Cells run without a working sandbox. %s", problem));
}

static void on_confined(void *context, const struct posture *posture)
{
    struct runner *runner = context;
    struct kernel *kernel = runner->kernel;
    struct confinement confinement = {.handle =
                                          posture->runner ? handle_of_child(posture->runner) : NULL,
                                      .confined = posture->runner != NULL,
                                      .posture = posture->json};
    char *refusal = NULL;
    runner->confined = confinement.confined;
    runner->network_blocked = posture->network_blocked;
    if (posture->problem != NULL && kernel->settings->sandbox == SANDBOX_ENFORCE) {
        confinement.unavailable = refusal =
            xasprintf("This kernel has sandbox=enforce, and the sandbox does not hold. %s Run "
                      "cellgate doctor.",
                      posture->problem);
    } else {
        warn_of_sandbox(kernel, posture->problem);
    }
    supervisor_launch(runner->supervisor, &confinement);
    free(refusal);
}

static void confine(void *context, struct launch *launch)
{
    struct runner *runner = context;
    struct kernel *kernel = runner->kernel;
    const struct runner_traits *traits = &runner->spec.traits;
    const struct posture unconfined = {.problem = kernel->settings->sandbox != SANDBOX_OFF
                                                      ? "A remote runner cannot be sandboxed."
                                                      : NULL};
    if (traits->is_far && kernel->settings->sandbox != SANDBOX_ENFORCE) {
        warn_of_sandbox(kernel, unconfined.problem);
        launching_start(runner, launch);
    } else if (traits->is_far || !traits->is_local) {
        on_confined(runner, &unconfined);
    } else {
        runner->reopenings = recorder_reopenings(kernel->recorder);
        observer_attach(kernel->observer, runner->spec.language, runner->spec.traits.is_traceable,
                        launch);
        gate_confine(kernel->gate, runner->spec.language, launch, on_confined, runner);
    }
}

void runners_guard_ledger(struct kernel *kernel)
{
    unsigned reopenings = recorder_reopenings(kernel->recorder);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        struct runner *runner = &kernel->runners[language];
        if (runner->reopenings == reopenings || !runner->confined ||
            !supervisor_is_ready(runner->supervisor))
            continue;
        runner->reopenings = reopenings;
        if (!gate_exposes_ledger(kernel->gate, supervisor_generation(runner->supervisor)->pid))
            continue;
        if (kernel->settings->sandbox == SANDBOX_ENFORCE)
            supervisor_dismiss(runner->supervisor,
                               "The runner was stopped, because its sandbox did not hide the new "
                               "ledger. Cells that only the old one held cannot be recovered.");
        else
            keep_notice(
                kernel,
                xstrdup("The sandbox does not hide the new ledger until the kernel is restarted."));
    }
}

void runners_init(struct kernel *kernel, const struct runner_events *events)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        struct runner *runner = &kernel->runners[language];
        *runner =
            (struct runner){.kernel = kernel,
                            .spec = runner_spec_choose(kernel->settings, kernel->session.language,
                                                       language, &kernel->runner_options)};
        const struct supervisor_config config = {.spec = &runner->spec,
                                                 .settings = kernel->settings,
                                                 .context = runner,
                                                 .confine = confine,
                                                 .events = events};
        runner->supervisor = supervisor_new(kernel->loop, &config);
    }
}

/* Output that clients or the disk cannot take yet stays in the runner, which then waits. */
void runners_apply_back_pressure(void *context)
{
    struct kernel *kernel = context;
    bool congested =
        iopub_is_congested(wire_iopub(kernel->wire)) || recorder_is_congested(kernel->recorder);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_hold(kernel->runners[language].supervisor, congested);
    if (congested && !kernel->congestion.armed)
        loop_timer_start(kernel->loop, &kernel->congestion, congestion_check_seconds,
                         runners_apply_back_pressure, kernel);
}
