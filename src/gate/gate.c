#include "gate/gate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/worker.h"
#include "gate/admission.h"
#include "gate/hook.h"
#include "safety/rules.h"
#include "sandbox/host.h"
#include "sandbox/selftest.h"

enum { LOOKUP_SECONDS = 60, LARGEST_CELL_ON_THE_LOOP = 1 << 14 };

/* One call whose answer is still to come. */
struct errand {
    struct gate *gate;
    struct errand *next;
    struct job *job;
    struct selftest *test;
    union {
        gate_admit_fn *admitted;
        gate_screen_fn *screened;
        gate_confine_fn *confined;
    };
    void *context;

    struct record *record; /* being screened */
    struct bounds bounds;
    struct verdict verdict;

    enum language language; /* being looked up */
    struct strv packages;
    struct buf refusal;
};

struct gate {
    struct loop *loop;
    struct sandbox sandbox;
    struct hook hook;
    /* Only a success is kept, so that the request after an install finds it. */
    bool has_packages[LANGUAGE_COUNT];
    struct errand *errands;
    struct worker *worker; /* started for the first large cell */
    bool closing;

    char *start_folder;
    char *settings_folder;
    bool has_moved[LANGUAGE_COUNT]; /* the runner may have left the start folder */
};

static struct errand *errand_new(struct gate *gate, void *context)
{
    struct errand *errand = xmalloc(sizeof *errand);
    *errand = (struct errand){.gate = gate, .next = gate->errands, .context = context};
    gate->errands = errand;
    return errand;
}

/* Comes before the callback, which may destroy the gate. */
static void errand_unlist(struct errand *errand)
{
    struct errand **link = &errand->gate->errands;
    while (*link != errand)
        link = &(*link)->next;
    *link = errand->next;
}

static void errand_free(struct errand *errand)
{
    strv_free(&errand->packages);
    buf_free(&errand->refusal);
    record_unref(errand->record);
    free(errand->verdict.advice);
    free(errand);
}

static void errand_abandon(struct errand **link)
{
    struct errand *errand = *link;
    *link = errand->next;
    job_abandon(errand->job);
    selftest_abandon(errand->test);
    errand_free(errand);
}

/* Where the start returns NULL the errand has moved on, and may be gone. */
static void errand_run(struct errand *errand, struct launch *launch, const struct buf *input,
                       double timeout, job_done_fn *done)
{
    struct job *job = job_start(errand->gate->loop, launch, input, timeout, done, errand);
    if (job != NULL)
        errand->job = job;
}

/* Where a self-test's start gave NULL the errand has moved on, and may be gone. */
static void errand_await(struct errand *errand, struct selftest *test)
{
    if (test != NULL)
        errand->test = test;
}

static bool is_ruled_out(const struct gate *gate, const struct measurement *measurement)
{
    return measurement->problem != NULL && gate->sandbox.settings->sandbox == SANDBOX_ENFORCE;
}

struct gate *gate_new(struct loop *loop, const struct gate_config *config)
{
    struct gate *gate = xcalloc(1, sizeof *gate);
    gate->loop = loop;
    gate->sandbox = (struct sandbox){.settings = config->settings,
                                     .workspace = config->workspace,
                                     .python = config->python,
                                     .connection_file = config->connection_file};
    hook_init(&gate->hook, &gate->sandbox);
    gate->start_folder = realpath(".", NULL);
    gate->settings_folder = fs_user_path(USER_CONFIG, "");
    return gate;
}

void gate_destroy(struct gate *gate)
{
    if (gate == NULL)
        return;
    gate->closing = true;
    if (gate->worker != NULL)
        worker_destroy(gate->worker);
    while (gate->errands != NULL)
        errand_abandon(&gate->errands);
    hook_free(&gate->hook);
    free(gate->start_folder);
    free(gate->settings_folder);
    free(gate);
}

static void admit_language(struct errand *errand);

/* Takes `refusal`, which may be NULL. */
static void admit_next(struct errand *errand, char *refusal)
{
    if (refusal != NULL)
        buf_printf(&errand->refusal, "%s%s", errand->refusal.size ? "\n" : "", refusal);
    free(refusal);
    strv_free(&errand->packages);
    if (++errand->language < LANGUAGE_COUNT) {
        admit_language(errand);
        return;
    }
    errand_unlist(errand);
    errand->admitted(errand->context, errand->refusal.data);
    errand_free(errand);
}

static void on_looked_up(void *context, struct job_result *result)
{
    struct errand *errand = context;
    struct gate *gate = errand->gate;
    errand->job = NULL;
    char *refusal =
        admission_refusal(errand->language, gate->sandbox.python, &errand->packages, result);
    gate->has_packages[errand->language] = refusal == NULL;
    admit_next(errand, refusal);
}

static char *describe_lookup(const struct errand *errand, struct launch *launch)
{
    launch_init(launch);
    return admission_launch(errand->language, errand->gate->sandbox.python, &errand->packages,
                            launch);
}

/* An interpreter runs start-up files that a cell may have written, so it is confined like one. */
static void on_lookup_measured(void *context, const struct measurement *measurement,
                               const struct strv *command)
{
    struct errand *errand = context;
    errand->test = NULL;
    if (is_ruled_out(errand->gate, measurement)) {
        admit_next(errand, NULL); /* the cell is refused for the sandbox, which says more */
        return;
    }
    struct launch launch;
    char *problem = describe_lookup(errand, &launch);
    if (measurement->started)
        sandbox_apply(command, &launch);
    if (problem != NULL)
        admit_next(errand, problem);
    else
        errand_run(errand, &launch, NULL, LOOKUP_SECONDS, on_looked_up);
    launch_free(&launch);
}

static void look_up(struct errand *errand)
{
    struct gate *gate = errand->gate;
    struct launch launch;
    char *problem = describe_lookup(errand, &launch);
    if (problem != NULL)
        admit_next(errand, problem);
    else if (gate->sandbox.settings->sandbox == SANDBOX_OFF)
        errand_run(errand, &launch, NULL, LOOKUP_SECONDS, on_looked_up);
    else
        errand_await(errand, selftest_start(gate->loop, &gate->sandbox, &launch, on_lookup_measured,
                                            errand));
    launch_free(&launch);
}

static void admit_language(struct errand *errand)
{
    struct gate *gate = errand->gate;
    bool *known = &gate->has_packages[errand->language];
    char *problem = admission_packages(gate->sandbox.settings, errand->language, &errand->packages);
    if (problem != NULL)
        errand->language = LANGUAGE_COUNT - 1; /* so that it is said once */
    else if (errand->packages.count == 0)
        *known = true;
    if (problem != NULL || *known)
        admit_next(errand, problem);
    else
        look_up(errand);
}

void gate_admit(struct gate *gate, gate_admit_fn *done, void *context)
{
    if (gate->has_packages[LANGUAGE_PYTHON] && gate->has_packages[LANGUAGE_R]) {
        done(context, NULL);
        return;
    }
    struct errand *errand = errand_new(gate, context);
    errand->admitted = done;
    admit_language(errand);
}

void gate_withdraw(struct gate *gate, const void *context)
{
    struct errand **link = &gate->errands;
    while (*link != NULL && (*link)->context != context)
        link = &(*link)->next;
    if (*link != NULL)
        errand_abandon(link);
}

static void finish_screening(struct errand *errand)
{
    if (errand->verdict.changes_folder)
        errand->gate->has_moved[errand->record->language] = true;
    errand_unlist(errand);
    errand->screened(errand->context, errand->verdict.rule, errand->verdict.advice);
    errand_free(errand);
}

static void on_hook_answered(void *context, struct job_result *result)
{
    struct errand *errand = context;
    errand->verdict.rule = hook_verdict(&errand->gate->hook, result, &errand->verdict.advice);
    if (errand->verdict.rule != NULL && result->err.size > 0)
        log_diagnostic("safety_hook", "%.2000s", result->err.data);
    finish_screening(errand);
}

static void judge(void *context)
{
    struct errand *errand = context;
    errand->verdict = rules_judge(&errand->bounds, errand->record);
}

static void on_judged(void *context)
{
    struct errand *errand = context;
    struct gate *gate = errand->gate;
    if (gate->closing)
        return;
    if (errand->verdict.rule != NULL || gate->hook.command.count == 0) {
        finish_screening(errand);
        return;
    }
    struct launch launch;
    struct buf input = {0};
    hook_prepare(&gate->hook, &gate->sandbox, errand->record, &launch, &input);
    errand_run(errand, &launch, &input, gate->hook.seconds, on_hook_answered);
    buf_free(&input);
}

static struct bounds bounds_of(const struct gate *gate, enum language language)
{
    const char *temporary = getenv("TMPDIR");
    return (struct bounds){.workspace = gate->sandbox.workspace->root,
                           .ledger = gate->sandbox.workspace->ledger,
                           .home = fs_home(),
                           .folder = gate->has_moved[language] ? NULL : gate->start_folder,
                           .temporary = temporary && *temporary == '/' ? temporary : NULL,
                           .settings = gate->settings_folder,
                           .connection_file = gate->sandbox.connection_file};
}

void gate_screen(struct gate *gate, const struct record *record, gate_screen_fn *done,
                 void *context)
{
    struct errand *errand = errand_new(gate, context);
    errand->screened = done;
    errand->record = record_ref((struct record *)record);
    errand->bounds = bounds_of(gate, record->language);
    const char *expressions = record->user_expressions ? record->user_expressions : "";
    if (record->code_size + strlen(expressions) <= LARGEST_CELL_ON_THE_LOOP) {
        judge(errand);
        on_judged(errand);
        return;
    }
    if (gate->worker == NULL)
        gate->worker = worker_new(gate->loop);
    worker_submit(gate->worker, judge, on_judged, errand);
}

void gate_remember(struct gate *gate, struct record *record)
{
    hook_remember(&gate->hook, record);
}

void gate_list_guarded(const struct gate *gate, struct strv *paths)
{
    sandbox_list_guarded(&gate->sandbox, paths);
}

bool gate_exposes_ledger(const struct gate *gate, pid_t runner)
{
    return host_shares_file(runner, gate->sandbox.workspace->ledger);
}

bool gate_exposes_file(pid_t runner, const char *path)
{
    return host_shares_file(runner, path);
}

void gate_set_connection_file(struct gate *gate, const char *path)
{
    gate->sandbox.connection_file = path;
}

static void on_runner_measured(void *context, const struct measurement *measurement,
                               const struct strv *command)
{
    struct errand *errand = context;
    /* Under `auto`, a sandbox with a hole is still better than none. */
    bool confined = measurement->started && !is_ruled_out(errand->gate, measurement);
    if (measurement->detail != NULL)
        log_diagnostic("sandbox", "%.2000s", measurement->detail);
    struct posture posture = {.runner = confined ? selftest_release(errand->test) : NULL,
                              .network_blocked = measurement->network_blocked,
                              .json = measurement->json,
                              .problem = measurement->problem};
    errand_unlist(errand);
    errand->confined(errand->context, &posture);
    errand_free(errand);
}

void gate_confine(struct gate *gate, enum language language, const struct launch *launch,
                  gate_confine_fn *done, void *context)
{
    gate->has_moved[language] = false;
    if (gate->sandbox.settings->sandbox == SANDBOX_OFF) {
        done(context, &(struct posture){0});
        return;
    }
    /* The sandbox hides only what exists, and a cell that made the inbox could report as a job. */
    workspace_make_own_folder(gate->sandbox.workspace->root);
    struct errand *errand = errand_new(gate, context);
    errand->confined = done;
    errand_await(errand, selftest_start_ahead(gate->loop, &gate->sandbox, launch,
                                              on_runner_measured, errand));
}
