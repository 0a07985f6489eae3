#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "config/notebook.h"
#include "ledger/read/sessions.h"
#include "versions/content.h"
#include "versions/inbox.h"

const char *cli_notebook_session(void)
{
    return getenv(NOTEBOOK_SESSION_VARIABLE);
}

const char *cli_invocation(void)
{
    return cli_notebook_session() ? "%cellgate" : "cellgate";
}

bool cli_is_confined(void)
{
    return getenv(NOTEBOOK_CONFINED_VARIABLE) != NULL;
}

bool cli_is_guarded(const struct workspace *workspace, const char *path)
{
    const char *lines = getenv(NOTEBOOK_GUARDED_VARIABLE);
    struct strv guarded = {0};
    strv_split(&guarded, lines ? lines : "", '\n');
    char *whole = xasprintf("%s/%s", workspace->root, path);
    bool found = false;
    for (size_t i = 0; i < guarded.count && !found; i++)
        found = guarded.items[i][0] == '/' && fs_path_within(guarded.items[i], whole) != NULL;
    free(whole);
    strv_free(&guarded);
    return found;
}

enum exit_status cli_usage_error(const struct cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = xvasprintf(format, arguments);
    va_end(arguments);
    log_error("%s; see `%s %s --help`", message, cli_invocation(), cli->name);
    free(message);
    return EXIT_USAGE;
}

enum exit_status cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = xvasprintf(format, arguments);
    va_end(arguments);
    struct buf line = {0};
    bool is_for_notebook = cli_notebook_session() != NULL && strstr(message, "terminal") == NULL;
    for (const char *at = message; *at != '\0'; at++) {
        buf_putc(&line, *at);
        if (is_for_notebook && text_starts_with(at, "`cellgate "))
            buf_putc(&line, '%');
    }
    fflush(stdout);
    log_error("%s", buf_text(&line));
    buf_free(&line);
    free(message);
    return EXIT_NO;
}

/* `joined` gets a value that is part of the same argument: --name=VALUE or -xVALUE. */
static const struct cli_option *find_option(const struct cli_option *options, const char *argument,
                                            const char **joined)
{
    size_t size = strcspn(argument, "=");
    for (const struct cli_option *option = options; option && option->name; option++) {
        if (argument[1] != '-' && argument[1] == option->letter) {
            *joined = argument[2] != '\0' ? argument + 2 : NULL;
            return option;
        }
        if (argument[1] == '-' && strlen(option->name) == size - 2 &&
            strncmp(option->name, argument + 2, size - 2) == 0) {
            *joined = argument[size] == '=' ? argument + size + 1 : NULL;
            return option;
        }
    }
    return NULL;
}

/* Moves `*at` past a value that is the next argument. */
static enum exit_status take_option(struct cli *cli, const struct cli_option *options, int argc,
                                    char **argv, int *at)
{
    const struct cli_option shared[] = {
        {"json", .flag = &cli->json}, {"set", .values = &cli->assignments}, {0}};
    const char *value = NULL;
    const struct cli_option *option = find_option(options, argv[*at], &value);
    option = option ? option : find_option(shared, argv[*at], &value);
    if (option == NULL)
        return cli_usage_error(cli, "unknown option '%s'", argv[*at]);
    if (option->flag != NULL) {
        *option->flag = true;
        return value ? cli_usage_error(cli, "--%s takes no value", option->name) : EXIT_FINE;
    }
    if (value == NULL && *at + 1 == argc)
        return cli_usage_error(cli, "%s needs a value", argv[*at]);
    value = value ? value : argv[++*at];
    if (option->values != NULL)
        strv_add(option->values, value);
    else
        *option->value = value;
    return EXIT_FINE;
}

static enum exit_status parse(struct cli *cli, int argc, char **argv,
                              const struct cli_option *options)
{
    enum exit_status status = EXIT_FINE;
    bool only_operands = false;
    for (int at = 1; at < argc && status == EXIT_FINE; at++) {
        if (only_operands || argv[at][0] != '-' || argv[at][1] == '\0')
            strv_add(&cli->operands, argv[at]);
        else if (text_is(argv[at], "--"))
            only_operands = true;
        else
            status = take_option(cli, options, argc, argv, &at);
    }
    return status;
}

/* Takes `problem`. */
static enum exit_status report(char *problem, enum exit_status failure)
{
    if (problem == NULL)
        return EXIT_FINE;
    log_error("%s", problem);
    free(problem);
    return failure;
}

enum exit_status cli_begin(struct cli *cli, int argc, char **argv, const struct cli_option *options,
                           size_t fewest, size_t most)
{
    *cli = (struct cli){.name = argv[0]};
    /* A file size limit is then an error with a cause, and no death. */
    signal(SIGXFSZ, SIG_IGN);
    enum exit_status status = parse(cli, argc, argv, options);
    if (status != EXIT_FINE)
        return status;
    if (cli->operands.count < fewest)
        return cli_usage_error(cli, "%s needs an argument", cli->name);
    if (cli->operands.count > most)
        return cli_usage_error(cli, "unexpected argument '%s'", cli->operands.items[most]);
    if (cli->assignments.count > 0 && cli_is_confined())
        return cli_fail("--set is not allowed for an agent or a sandboxed kernel; leave it out");
    status = report(settings_load(&cli->settings, &cli->assignments), EXIT_USAGE);
    if (status != EXIT_FINE)
        return status;
    return report(workspace_find(&cli->workspace, &cli->settings), EXIT_NO);
}

/* A kernel of another version may mean something else by an order, so it is given none. */
static void check_kernel_version(struct ledger *ledger)
{
    const char *session_id = cli_notebook_session();
    char *version = session_id ? ledger_session_version(ledger, session_id) : NULL;
    if (version != NULL && !text_is(version, PACKAGE_VERSION)) {
        log_error("this kernel is cellgate %s, and " PACKAGE_VERSION " has been installed since. "
                  "Restart the kernel: until then, no command can change its variables.",
                  version);
        unsetenv(NOTEBOOK_CELL_VARIABLE);
    }
    free(version);
}

bool cli_open_ledger(struct cli *cli)
{
    bool has_reports = inbox_has_reports(cli->workspace.root);
    cli->ledger = ledger_open(&cli->workspace, has_reports ? LEDGER_CREATE : LEDGER_EXISTING);
    if (has_reports)
        inbox_collect(cli->ledger, &cli->settings);
    check_kernel_version(cli->ledger);
    const char *problem = ledger_problem(cli->ledger);
    if (problem != NULL)
        log_error("%s", problem);
    else if (!cli->needs_no_hashes)
        content_catch_up(cli->ledger, &cli->settings);
    cli->problem_told = problem != NULL;
    return problem == NULL;
}

bool cli_has_no_ledger(const struct cli *cli)
{
    return cli->ledger != NULL && ledger_fault(cli->ledger) == FAULT_ABSENT;
}

enum exit_status cli_end(struct cli *cli, enum exit_status status)
{
    if (cli->ledger != NULL && !cli->problem_told && ledger_problem(cli->ledger) != NULL)
        status = cli_fail("%s", ledger_problem(cli->ledger));
    if (fflush(stdout) != 0 || ferror(stdout))
        status = cli_fail("cannot write the output: %s", strerror(errno));
    ledger_close(cli->ledger);
    workspace_free(&cli->workspace);
    settings_free(&cli->settings);
    strv_free(&cli->operands);
    strv_free(&cli->assignments);
    return status;
}
