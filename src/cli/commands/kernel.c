#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"

struct arguments {
    const char *file;
    const char *language;
    const char *python;
    struct strv assignments;
    struct strv extra;
};

/* Whether the argument is `name` or `name=VALUE`. */
static bool is_option(const char *argument, const char *name)
{
    return strcspn(argument, "=") == strlen(name) && text_starts_with(argument, name);
}

/* "" when the option at argv[*at] lacks one. */
static const char *take_value(int argc, char **argv, int *at)
{
    const char *equals = strchr(argv[*at], '=');
    if (equals != NULL)
        return equals + 1;
    return *at + 1 < argc ? argv[++*at] : "";
}

/* Not cli_begin's parser: clients append arguments meant for ipykernel, and those are passed on. */
static void read_arguments(struct arguments *arguments, int argc, char **argv)
{
    for (int at = 1; at < argc; at++) {
        if (is_option(argv[at], "-f") || is_option(argv[at], "--f"))
            arguments->file = take_value(argc, argv, &at);
        else if (is_option(argv[at], "--language"))
            arguments->language = take_value(argc, argv, &at);
        else if (is_option(argv[at], "--python"))
            arguments->python = take_value(argc, argv, &at);
        else if (is_option(argv[at], "--set"))
            strv_add(&arguments->assignments, take_value(argc, argv, &at));
        else
            strv_add(&arguments->extra, argv[at]);
    }
}

static enum exit_status start(const struct arguments *arguments, const struct settings *settings)
{
    int language = text_choice(arguments->language, language_names, LANGUAGE_COUNT);
    if (arguments->file == NULL || *arguments->file == '\0') {
        log_error("kernel needs a connection file: cellgate kernel -f FILE");
        return EXIT_USAGE;
    }
    if (language < 0) {
        log_error("--language takes python or r, not \"%s\"", arguments->language);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < settings->strangers.count; i++)
        log_error("%s is not a setting, and is ignored", settings->strangers.items[i]);
    const struct kernel_options options = {arguments->file, language, arguments->python, settings,
                                           &arguments->extra};
    char *problem = kernel_run(&options);
    if (problem == NULL)
        return EXIT_FINE;
    log_error("%s", problem);
    free(problem);
    return EXIT_NO;
}

static enum exit_status run(int argc, char **argv)
{
    struct arguments arguments = {.language = "python"};
    read_arguments(&arguments, argc, argv);
    struct settings settings;
    char *problem = settings_load(&settings, &arguments.assignments);
    if (problem != NULL)
        log_error("%s", problem);
    enum exit_status status = problem ? EXIT_USAGE : start(&arguments, &settings);
    free(problem);
    settings_free(&settings);
    strv_free(&arguments.assignments);
    strv_free(&arguments.extra);
    return status;
}

const struct command command_kernel = {
    .name = "kernel",
    .arguments = "-f FILE [--language python|r] [--python PATH] [--set KEY=VALUE]...",
    .summary = "Run a kernel; Jupyter does this for you",
    .options = "  -f FILE          the connection file\n"
               "  --language NAME  python, the default, or r\n"
               "  --python PATH    the interpreter; python3 on PATH by default\n"
               "  --set KEY=VALUE  a setting\n",
    .access = NOTEBOOK_NOBODY,
    .run = run,
};
