/* cellgate install: completes the templates in kernelspec/ and puts them where Jupyter looks. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/kernelspec.h"
#include "cli/labextension.h"
#include "cli/print.h"
#include "config/resources.h"

enum { LOGO_LIMIT = 1 << 20 };

struct installation {
    struct cli cli;
    struct spec_choice choice;
    const char *language;
    const char *display_name;
    struct interpreter python;
    char *kernels;
};

/* Replaces the template's value for the same key, so that the spec states each setting once. */
static void add_setting(json_t *argv, const char *assignment)
{
    size_t key_size = strcspn(assignment, "=") + 1;
    for (size_t i = 1; i < json_array_size(argv); i++) {
        if (text_is(json_string_value(json_array_get(argv, i - 1)), "--set") &&
            strncmp(json_string_value(json_array_get(argv, i)), assignment, key_size) == 0) {
            json_array_set_new(argv, i, json_from_text(assignment));
            return;
        }
    }
    json_array_append_new(argv, json_string("--set"));
    json_array_append_new(argv, json_from_text(assignment));
}

static void complete_argv(const struct installation *job, json_t *argv)
{
    json_array_set_new(argv, 0, json_from_text(resource_program()));
    if (job->python.path != NULL) {
        json_array_append_new(argv, json_string("--python"));
        json_array_append_new(argv, json_from_text(job->python.path));
    }
    for (size_t i = 0; i < job->cli.assignments.count; i++)
        add_setting(argv, job->cli.assignments.items[i]);
}

static bool has_debugger(const struct installation *job)
{
    const struct settings *settings = &job->cli.settings;
    return !job->choice.agent && !text_is(settings->origin, "agent") &&
           settings->runner.count == 0 && strv_contains(&job->python.packages, "debugpy");
}

static json_t *make_metadata(const struct installation *job, bool for_python)
{
    /* `comm` tells the extension that the gateway answers it. */
    json_t *metadata = json_pack("{s:{s:s, s:i}, s:b}", "cellgate", "version", PACKAGE_VERSION,
                                 "comm", 1, "debugger", for_python && has_debugger(job));
    if (zmq_has("curve"))
        json_object_set_new(metadata, "supported_encryption", json_pack("[s]", "curve"));
    /* VS Code activates the environment that this names. */
    if (for_python && job->python.path != NULL)
        json_object_set_new(metadata, "interpreter",
                            json_pack("{s:o}", "path", json_from_text(job->python.path)));
    return metadata;
}

static void complete_spec(const struct installation *job, json_t *spec)
{
    complete_argv(job, json_object_get(spec, "argv"));
    json_object_set_new(spec, "metadata",
                        make_metadata(job, text_is(json_text(spec, "language"), "python")));
    /* VS Code lists only one of several specs that share a program and a display name. */
    char *shown = xstrdup(job->display_name);
    if (shown == NULL && job->choice.name != NULL)
        shown = xasprintf("%s: %s", json_text(spec, "display_name"), job->choice.name);
    if (shown != NULL)
        json_object_set_new(spec, "display_name", json_from_text(shown));
    free(shown);
}

static bool write_file(const char *folder, const char *name, const struct buf *contents)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool written = fs_make_folders(folder, 0755) &&
                   fs_replace_file(path, buf_text(contents), contents->size, 0644);
    if (!written)
        log_error("cannot write %s: %s; --user or --prefix picks another place", path,
                  strerror(errno));
    free(path);
    return written;
}

static bool copy_logos(const char *template, const char *folder)
{
    static const char *const logos[] = {"logo-32x32.png", "logo-64x64.png", "logo-svg.svg"};
    bool copied = true;
    for (size_t i = 0; copied && i < COUNT_OF(logos); i++) {
        char *source = xasprintf("%s/%s", template, logos[i]);
        struct buf image = {0};
        copied = fs_read_file(source, LOGO_LIMIT, &image);
        if (!copied)
            log_error("cannot read %s: %s; run `make install` again", source, strerror(errno));
        copied = copied && write_file(folder, logos[i], &image);
        buf_free(&image);
        free(source);
    }
    return copied;
}

static bool write_spec(const char *folder, const json_t *spec)
{
    char *dumped = json_dumps(spec, JSON_INDENT(2));
    struct buf text = {0};
    buf_printf(&text, "%s\n", dumped);
    bool written = write_file(folder, "kernel.json", &text);
    buf_free(&text);
    free(dumped);
    return written;
}

/* `kind` is a folder of kernelspec/. */
static bool install_spec(const struct installation *job, const char *kind)
{
    char *name = job->choice.name ? xstrdup(job->choice.name) : xasprintf("cellgate-%s", kind);
    for (char *at = name; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    char *folder = xasprintf("%s/%s", job->kernels, name);
    char *template = resource_data("kernelspec");
    replace_string(&template, xasprintf("%s/%s", template, kind));
    json_t *existing = kernelspec_read(folder);
    json_t *spec = kernelspec_read(template);

    bool installed = false;
    if (existing != NULL && !kernelspec_is_ours(existing)) {
        log_error("%s is another kernel's; pick another --name, or run `jupyter kernelspec remove "
                  "%s` first",
                  folder, name);
    } else if (spec == NULL) {
        log_error("cannot read %s/kernel.json; run `make install` again", template);
    } else {
        complete_spec(job, spec);
        /* kernel.json comes last, so that Jupyter never lists half a spec. */
        installed = copy_logos(template, folder) && write_spec(folder, spec);
    }
    if (installed)
        kernelspec_announce(&job->cli, "Installed", folder);
    json_decref(spec);
    json_decref(existing);
    free(template);
    free(folder);
    free(name);
    return installed;
}

static void describe_python(const struct installation *job)
{
    if (job->cli.json || job->python.path == NULL || job->cli.settings.runner.count > 0)
        return;
    print_styled(STYLE_PLAIN, "Python cells run in %s (%s)", job->python.path, job->python.version);
    putchar('\n');
    if (!strv_contains(&job->python.packages, "IPython"))
        puts("It has no IPython: `pip install ipython` adds magics and inline plots.");
}

static bool r_is_usable(const struct installation *job, bool demanded)
{
    struct interpreter r = {0};
    char *problem = interpreter_ask_r(&r, &job->python);
    bool usable = problem == NULL;
    if (!usable && demanded)
        log_error("%s", problem);
    if (usable && !strv_contains(&r.packages, "jsonlite"))
        log_error("for JSON output and host in R, run install.packages(\"jsonlite\") there");
    interpreter_free(&r);
    free(problem);
    return usable;
}

/* The templates to install. False, with the reason given, when an interpreter is missing. */
static bool choose_kinds(struct installation *job, struct strv *kinds)
{
    const struct spec_choice *choice = &job->choice;
    bool has_runner = job->cli.settings.runner.count > 0;
    bool only_r = text_is(job->language, "r");
    bool only_one = choice->agent || choice->name || job->language || job->display_name;
    bool needs_python = choice->python || choice->sys_prefix || !(only_r || has_runner);

    char *problem = interpreter_ask_python(&job->python, choice->python);
    bool lacks_python = problem != NULL && needs_python;
    if (lacks_python)
        log_error("%s", problem);
    free(problem);
    if (lacks_python && (only_one || choice->python || choice->sys_prefix))
        return false;
    if (!only_r && !lacks_python)
        strv_add(kinds, choice->agent ? "agent" : "python");
    if (only_r ? has_runner || r_is_usable(job, true)
               : !only_one && !has_runner && r_is_usable(job, false))
        strv_add(kinds, "r");
    return kinds->count > 0;
}

static enum exit_status check_usage(const struct installation *job)
{
    if (job->language && !text_is(job->language, "python") && !text_is(job->language, "r"))
        return cli_usage_error(&job->cli, "--language is python or r, not '%s'", job->language);
    if (job->choice.agent && text_is(job->language, "r"))
        return cli_usage_error(&job->cli, "an agent's kernel is Python; it runs R through %%%%r");
    return spec_choice_check(&job->cli, &job->choice);
}

static enum exit_status install(struct installation *job)
{
    struct strv kinds = {0};
    bool fine = choose_kinds(job, &kinds);
    if (fine)
        job->kernels = spec_choice_folder(&job->choice, &job->python);
    for (size_t i = 0; fine && i < kinds.count; i++)
        fine = install_spec(job, kinds.items[i]);
    fine = fine && labextension_install(&job->cli, job->kernels);
    if (fine && job->python.path != NULL)
        interpreter_compile_runner(&job->python);
    if (fine)
        describe_python(job);
    strv_free(&kinds);
    return fine ? EXIT_FINE : EXIT_NO;
}

static enum exit_status run(int argc, char **argv)
{
    struct installation job = {0};
    const struct cli_option options[] = {SPEC_CHOICE_OPTIONS(job.choice),
                                         {"language", .value = &job.language},
                                         {"display-name", .value = &job.display_name},
                                         {0}};
    enum exit_status status = cli_begin(&job.cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = check_usage(&job);
    if (status == EXIT_FINE)
        status = install(&job);
    interpreter_free(&job.python);
    free(job.kernels);
    return cli_end(&job.cli, status);
}

const struct command command_install = {
    .name = "install",
    .arguments = "[--user | --sys-prefix | --prefix DIR] [--python PATH] [--name NAME] [--agent] "
                 "[--set KEY=VALUE]...",
    .summary = "Add the Python and R kernels, and the extension, to Jupyter",
    .options = SPEC_PLACE_HELP
    "  --python PATH    runs the cells (default: the active environment's)\n"
    "  --agent          write only cellgate-agent, which is sandboxed and offline\n"
    "  --language LANG  write only the kernel for python or r\n"
    "  --name NAME      write only one kernel, and give it this name\n"
    "  --display-name TEXT  likewise, and show it as TEXT in menus\n"
    "  --set KEY=VALUE  a setting that the kernel always starts with\n",
    .access = NOTEBOOK_NOBODY,
    .run = run,
};
