/* Picks the subcommand, and answers --help and --version. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"

extern const struct command command_install, command_uninstall, command_doctor, command_kernel,
    command_runner, command_log, command_show, command_sessions, command_export, command_check,
    command_forget, command_versions, command_diff, command_restore, command_gc, command_why,
    command_impact, command_status, command_reproduce, command_refresh, command_recover,
    command_undo, command_redo, command_variables, command_recall, command_receive, command_report;
extern const struct command command_view, command_attach, command_kernels, command_stop,
    command_far, command_run_program;

/* In the order of --help. */
static const struct command *const commands[] = {
    &command_install,     &command_uninstall, &command_doctor,    &command_kernel,
    &command_runner,      &command_log,       &command_show,      &command_sessions,
    &command_export,      &command_check,     &command_forget,    &command_versions,
    &command_diff,        &command_restore,   &command_gc,        &command_why,
    &command_impact,      &command_status,    &command_reproduce, &command_refresh,
    &command_recover,     &command_undo,      &command_redo,      &command_variables,
    &command_recall,      &command_receive,   &command_report,    &command_view,
    &command_attach,      &command_kernels,   &command_stop,      &command_far,
    &command_run_program,
};

static bool is_allowed(const struct command *command)
{
    if (cli_is_confined())
        return command->access == NOTEBOOK_AGENTS_TOO;
    return cli_notebook_session() == NULL || command->access != NOTEBOOK_NOBODY;
}

static void print_overview(FILE *out)
{
    fprintf(out, "Usage: %s COMMAND [ARGUMENT]...\n\n", cli_invocation());
    fputs("A Jupyter kernel for Python and R that remembers.\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i]->summary != NULL && is_allowed(commands[i]))
            fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out,
            "\n`%s COMMAND --help` tells more, and `--version` gives the version.\n"
            "Queries take --json and then print JSON Lines.\n"
            "Exit status: 0 fine, 1 the answer is no or the work failed, 2 wrong usage.\n",
            cli_invocation());
}

static void print_help(const struct command *command)
{
    const char *arguments = command->arguments ? command->arguments : "";
    printf("Usage: %s %s%s%s\n", cli_invocation(), command->name, *arguments ? " " : "", arguments);
    if (command->summary != NULL)
        printf("\n%s\n", command->summary);
    if (command->options != NULL)
        printf("\n%s%s", command->options, text_ends_with(command->options, "\n") ? "" : "\n");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_is(name, commands[i]->name))
            return commands[i];
    log_error("unknown command '%s'; `%s --help` lists them", name, cli_invocation());
    return NULL;
}

static bool is_help(const char *argument)
{
    return text_is(argument, "--help") || text_is(argument, "-h");
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && !text_is(argv[i], "--"); i++)
        if (is_help(argv[i]))
            return true;
    return false;
}

static enum exit_status refuse(const struct command *command)
{
    if (command->access == NOTEBOOK_NOBODY)
        return cli_fail("%s is not allowed in a notebook; run `cellgate %s` in a terminal",
                        command->name, command->name);
    return cli_fail("%s is not allowed for an agent or a sandboxed kernel; a person can run "
                    "`cellgate %s` in a terminal",
                    command->name, command->name);
}

/* `analysis.ipynb [11]` is how a cell is shown, so it is one argument even without quotes. */
static enum exit_status run_joined(const struct command *command, int argc, char **argv)
{
    struct strv words = {0};
    for (int i = 0; i < argc; i++) {
        if (i + 1 < argc && text_ends_with(argv[i], ".ipynb") && cli_is_prompt(argv[i + 1])) {
            strv_push(&words, xasprintf("%s %s", argv[i], argv[i + 1]));
            i++;
        } else {
            strv_add(&words, argv[i]);
        }
    }
    enum exit_status status = command->run((int)words.count, words.items);
    strv_free(&words);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2 && cli_notebook_session() == NULL) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    bool help = argc < 2 || is_help(argv[1]) || text_is(argv[1], "help");
    if (help && (argc < 3 || is_help(argv[2]))) {
        print_overview(stdout);
        return EXIT_FINE;
    }
    if (text_is(argv[1], "--version")) {
        puts("cellgate " PACKAGE_VERSION);
        return EXIT_FINE;
    }
    const struct command *command = find_command(argv[help ? 2 : 1]);
    if (command == NULL)
        return EXIT_USAGE;
    if (help || asks_for_help(argc - 1, argv + 1)) {
        print_help(command);
        return EXIT_FINE;
    }
    return (int)(is_allowed(command) ? run_joined(command, argc - 1, argv + 1) : refuse(command));
}
