/* cellgate doctor: tries each thing that a kernel depends on, and says what to do about it. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/preload.h"
#include "capture/trace_reader.h"
#include "cli/kernelspec.h"
#include "cli/print.h"
#include "cli/space.h"
#include "config/notebook.h"
#include "config/resources.h"
#include "process/job.h"
#include "sandbox/selftest.h"
#include "versions/sweep.h"

enum { TRIAL_SECONDS = 30 };

/* A note is about something optional; a problem makes the exit status 1. */
enum health { HEALTH_OK, HEALTH_NOTE, HEALTH_PROBLEM };

struct doctor {
    struct cli cli;
    struct interpreter python;
    bool sandbox_wanted;
    bool found_problem;
};

/* `more` is further lines for people, and `posture` is JSON for programs; either may be NULL. */
struct finding {
    const char *check;
    enum health health;
    const char *text;
    const char *more;
    const char *posture;
};

static const char *const health_names[] = {"ok", "note", "problem"};

static void print_for_programs(const struct finding *finding)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "check", finding->check);
    json_add_text_member(&line, "status", health_names[finding->health]);
    json_add_text_member(&line, "detail", finding->text);
    if (finding->posture != NULL) {
        json_add_key(&line, "posture");
        buf_puts(&line, finding->posture);
    }
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
}

static void print_for_people(const struct finding *finding)
{
    static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD};
    print_styled(styles[finding->health], "%-8s", health_names[finding->health]);
    print_styled(STYLE_BOLD, "%-11s", finding->check);
    print_styled(STYLE_PLAIN, "%s", finding->text);
    putchar('\n');
    struct strv lines = {0};
    strv_split(&lines, finding->more ? finding->more : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        print_styled(STYLE_FAINT, "%19s%s", "", lines.items[i]);
        putchar('\n');
    }
    strv_free(&lines);
}

static void present(struct doctor *doctor, const struct finding *finding)
{
    doctor->found_problem |= finding->health == HEALTH_PROBLEM;
    if (doctor->cli.json)
        print_for_programs(finding);
    else
        print_for_people(finding);
}

PRINTF_LIKE(4, 5)
static void tell(struct doctor *doctor, const char *check, enum health health, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    present(doctor, &(struct finding){.check = check, .health = health, .text = text});
    free(text);
}

static void check_settings(struct doctor *doctor)
{
    const struct settings *settings = &doctor->cli.settings;
    struct buf given = {0};
    for (size_t i = 0; i < settings->given.count; i++)
        buf_printf(&given, "%s%s", i ? ", " : "", settings->given.items[i]);
    char *file = fs_user_path(USER_CONFIG, "config.json");
    tell(doctor, "settings", HEALTH_OK, "%s (the file is %s)", given.size ? given.data : "defaults",
         file);
    for (size_t i = 0; i < settings->strangers.count; i++)
        tell(doctor, "settings", HEALTH_NOTE, "%s is not a setting, and is ignored",
             settings->strangers.items[i]);
    free(file);
    buf_free(&given);
}

static void check_package(struct doctor *doctor, const char *check,
                          const struct interpreter *interpreter, const char *package,
                          enum health without, const char *use)
{
    if (!strv_contains(&interpreter->packages, package))
        tell(doctor, check, without, "%s is missing; install it for %s", package, use);
}

static void check_python(struct doctor *doctor, const char *named)
{
    const struct interpreter *python = &doctor->python;
    char *problem = interpreter_ask_python(&doctor->python, named);
    if (problem != NULL) {
        tell(doctor, "python", HEALTH_PROBLEM, "%s", problem);
    } else {
        tell(doctor, "python", HEALTH_OK, "%s at %s", python->version, python->path);
        check_package(doctor, "python", python, "IPython", HEALTH_NOTE, "magics and inline plots");
        check_package(doctor, "python", python, "debugpy", HEALTH_NOTE, "the debugger");
    }
    free(problem);
}

static void check_r(struct doctor *doctor)
{
    struct interpreter r = {0};
    char *problem = interpreter_ask_r(&r, &doctor->python);
    if (problem != NULL) {
        tell(doctor, "r", HEALTH_NOTE, "%s", problem);
    } else {
        tell(doctor, "r", HEALTH_OK, "%s at %s", r.version, r.path);
        check_package(doctor, "r", &r, "jsonlite", HEALTH_NOTE, "JSON output and host");
        check_package(doctor, "r", &r, "repr", HEALTH_NOTE, "tables and other rich output");
        check_package(doctor, "r", &r, "IRdisplay", HEALTH_NOTE, "the display_ functions");
    }
    interpreter_free(&r);
    free(problem);
}

/* The program or Python that the spec names and that is no longer there, or NULL. */
static const char *missing_program(const json_t *spec)
{
    const char *programs[] = {json_string_value(json_array_get(json_object_get(spec, "argv"), 0)),
                              kernelspec_argument(spec, "--python")};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        char *found = programs[i] ? fs_find_program(programs[i]) : NULL;
        bool gone = programs[i] != NULL && found == NULL;
        free(found);
        if (gone)
            return programs[i];
    }
    return NULL;
}

static bool demands_sandbox(const json_t *spec)
{
    const json_t *argv = json_object_get(spec, "argv");
    for (size_t i = 0; i < json_array_size(argv); i++)
        if (text_is(json_string_value(json_array_get(argv, i)), "sandbox=enforce"))
            return true;
    return false;
}

static void check_kernelspecs(struct doctor *doctor)
{
    struct strv folders = {0};
    kernelspec_list_all(&folders, &doctor->python);
    if (folders.count == 0)
        tell(doctor, "kernelspec", HEALTH_NOTE, "none is installed; run `cellgate install`");
    for (size_t i = 0; i < folders.count; i++) {
        json_t *spec = kernelspec_read(folders.items[i]);
        const char *missing = missing_program(spec);
        if (missing != NULL)
            tell(doctor, "kernelspec", HEALTH_PROBLEM,
                 "%s needs %s, which is gone; run `cellgate install` again", folders.items[i],
                 missing);
        else
            tell(doctor, "kernelspec", HEALTH_OK, "%s", folders.items[i]);
        doctor->sandbox_wanted |= demands_sandbox(spec);
        json_decref(spec);
    }
    strv_free(&folders);
}

/* Takes the shares. */
static void tell_shares(struct doctor *doctor, const char *heading, struct map *shares)
{
    struct buf text = {0};
    for (size_t i = 0; i < shares->count; i++) {
        const int64_t *bytes = map_at(shares, i);
        buf_puts(&text, i > 0 ? "; " : "");
        text_add_size(&text, (uint64_t)*bytes);
        buf_putc(&text, ' ');
        text_add_one_line(&text, map_key(bytes), strlen(map_key(bytes)));
    }
    if (shares->count > 0)
        tell(doctor, "space", HEALTH_OK, "%s: %s", heading, text.data);
    buf_free(&text);
    map_free(shares);
}

static void check_space(struct doctor *doctor, struct ledger *ledger)
{
    struct store *store = store_new(&doctor->cli.workspace, &doctor->cli.settings);
    struct sweep sweep = {.eviction = {.limit = UINT64_MAX, .dry_run = true}};
    struct buf text = {0};
    struct map shares = {0};
    enum store_result result = sweep_store(store, ledger, &sweep);
    buf_puts(&text, "cells and their outputs take ");
    text_add_size(&text, (uint64_t)space_of_database(&doctor->cli.workspace));
    buf_puts(&text, ", and the store ");
    text_add_size(&text, (uint64_t)sweep.eviction.bytes_before);
    buf_puts(&text, " of the ");
    text_add_size(&text, store_allowance(store));
    if (result == STORE_OK)
        tell(doctor, "space", HEALTH_OK, "%s that it may", text.data);
    else
        tell(doctor, "space", HEALTH_PROBLEM, "%s; run `cellgate check`", store_phrase(result));
    space_by_kind(&sweep.eviction, &shares);
    tell_shares(doctor, "by kind", &shares);
    space_by_path(&sweep.eviction, &shares);
    tell_shares(doctor, "by path", &shares);
    buf_free(&text);
    sweep_free(&sweep);
    store_destroy(store);
}

static void check_ledger(struct doctor *doctor)
{
    const struct workspace *workspace = &doctor->cli.workspace;
    tell(doctor, "workspace", HEALTH_OK, "%s", workspace->root);
    struct ledger *ledger = ledger_open(workspace, LEDGER_EXISTING);
    if (ledger_fault(ledger) == FAULT_ABSENT)
        tell(doctor, "ledger", HEALTH_OK, "none yet; a kernel will make %s", workspace->ledger);
    else if (ledger_problem(ledger) != NULL)
        tell(doctor, "ledger", HEALTH_PROBLEM, "%s", ledger_problem(ledger));
    else if (!ledger_is_trusted(ledger))
        tell(doctor, "ledger", HEALTH_NOTE,
             "%s was not made by your kernels, so its code is re-run only with --trust",
             workspace->ledger);
    else
        tell(doctor, "ledger", HEALTH_OK, "%s, with a %s", workspace->ledger,
             ledger_uses_wal(ledger) ? "write-ahead log" : "rollback journal");
    if (ledger_problem(ledger) == NULL)
        check_space(doctor, ledger);
    ledger_close(ledger);
}

static void end_trial(void *loop, struct job_result *result)
{
    loop_stop(loop);
}

/* Starts the Python under the tracer, as a kernel would, and sees whether the tracer reports in. */
static bool tracer_loads(const struct doctor *doctor, const char *library)
{
    struct loop *loop = loop_new();
    char *address = preload_address(false);
    struct trace_reader *reader = trace_reader_new(loop, address);
    if (reader != NULL) {
        struct launch launch;
        launch_init(&launch);
        strv_add_each(&launch.argv, doctor->python.path, "--version", NULL);
        preload_amend(&launch, library, address, LANGUAGE_PYTHON);
        trace_reader_publish(reader, doctor->cli.workspace.root, library);
        if (job_start(loop, &launch, NULL, TRIAL_SECONDS, end_trial, loop) != NULL)
            loop_run(loop);
    }
    bool loaded = reader != NULL && trace_reader_area(reader)->runners[LANGUAGE_PYTHON].loaded;
    trace_reader_destroy(reader);
    free(address);
    loop_destroy(loop);
    return loaded;
}

static void check_tracer(struct doctor *doctor)
{
    char *library = preload_library();
    if (!doctor->cli.settings.trace)
        tell(doctor, "tracer", HEALTH_NOTE, "trace=false, so files are neither observed nor saved");
    else if (library == NULL)
        tell(doctor, "tracer", HEALTH_PROBLEM, "%s is missing; run `make install` again",
             TRACE_LIBRARY);
    else if (doctor->python.path == NULL)
        tell(doctor, "tracer", HEALTH_NOTE, "there is no Python to try it in");
    else if (tracer_loads(doctor, library))
        tell(doctor, "tracer", HEALTH_OK, "%s loads into Python", library);
    else
        tell(doctor, "tracer", HEALTH_PROBLEM,
             "%s does not load into this Python, which may be linked statically or to another C "
             "library; its cells will have no evidence of files",
             library);
    free(library);
}

static void check_sandbox(struct doctor *doctor)
{
    const struct sandbox sandbox = {.settings = &doctor->cli.settings,
                                    .workspace = &doctor->cli.workspace,
                                    .python = doctor->python.path,
                                    .offline = true};
    struct measurement measured = {0};
    /* The test needs a ledger folder, but one left behind would make this folder a workspace. */
    bool had_ledger = access(sandbox.workspace->ledger, F_OK) == 0;
    selftest_run(&sandbox, &measured);
    if (!had_ledger)
        rmdir(sandbox.workspace->ledger);
    /* An installed agent kernel is no reason to call the home folder a broken workspace. */
    bool wanted = doctor->cli.settings.sandbox != SANDBOX_OFF ||
                  (doctor->sandbox_wanted && !text_is(doctor->cli.workspace.root, fs_home()));
    struct finding finding = {"sandbox", HEALTH_OK, "holds, as measured just now",
                              measured.description, measured.json};
    if (measured.problem != NULL) {
        finding.health = wanted ? HEALTH_PROBLEM : HEALTH_NOTE;
        finding.text = measured.problem;
        finding.more = measured.detail ? measured.detail : measured.description;
    }
    present(doctor, &finding);
    measurement_free(&measured);
}

static void check_graphviz(struct doctor *doctor)
{
    char *dot = fs_find_program("dot");
    if (dot != NULL)
        tell(doctor, "graphviz", HEALTH_OK, "%s", dot);
    else
        tell(doctor, "graphviz", HEALTH_NOTE, "it is missing; install it for lineage graphs");
    free(dot);
}

static void examine(struct doctor *doctor, const char *python)
{
    tell(doctor, "program", HEALTH_OK, "cellgate %s at %s", PACKAGE_VERSION, resource_program());
    check_settings(doctor);
    check_python(doctor, python);
    check_r(doctor);
    check_kernelspecs(doctor);
    check_ledger(doctor);
    check_tracer(doctor);
    check_sandbox(doctor);
    check_graphviz(doctor);
    char *diagnostics = log_diagnostic_path();
    tell(doctor, "log", HEALTH_OK, "details of failures go to %s", diagnostics);
    free(diagnostics);
}

static enum exit_status run(int argc, char **argv)
{
    struct doctor doctor = {0};
    const char *python = NULL;
    const struct cli_option options[] = {{"python", .value = &python}, {0}};
    enum exit_status status = cli_begin(&doctor.cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        examine(&doctor, python ? python : getenv(NOTEBOOK_PYTHON_VARIABLE));
    interpreter_free(&doctor.python);
    return cli_end(&doctor.cli, doctor.found_problem ? EXIT_NO : status);
}

const struct command command_doctor = {
    .name = "doctor",
    .arguments = "[--python PATH] [--json]",
    .summary = "Check the interpreters, kernels, ledger, tracer and sandbox",
    .options = "  --python PATH  the Python to check (default: the active environment's)\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
