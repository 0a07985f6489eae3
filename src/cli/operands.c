/* What CELL, SESSION and PATH name. */
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/cli.h"
#include "ledger/read/sessions.h"

static bool consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool is_cell_id(const char *argument)
{
    return text_starts_with(argument, "c-") && strlen(argument) < SHORT_ID_SIZE &&
           consists_of(argument + 2, "0123456789abcdef");
}

bool cli_may_be_cell(const char *argument)
{
    const char *colon = strchr(argument, ':');
    return text_is(argument, "last") || is_cell_id(argument) ||
           (colon ? consists_of(colon + 1, "0123456789")
                  : consists_of(argument, "0123456789abcdef"));
}

/* Frees the list. A ledger that failed is reported by cli_end, and is no proof of absence. */
static int64_t only_match(struct cli *cli, struct row_list *matches, const char *kind,
                          const char *argument, const char *lister)
{
    int64_t row = matches->count == 1 ? matches->rows[0] : 0;
    if (matches->count > 1)
        cli_fail("'%s' is the start of more than one %s id; give more of it", argument, kind);
    else if (row == 0 && ledger_problem(cli->ledger) == NULL)
        cli_fail("there is no %s '%s' in the ledger; `cellgate %s` lists them", kind, argument,
                 lister);
    row_list_free(matches);
    return row;
}

static void add_unless_none(struct row_list *matches, int64_t row)
{
    if (row != 0)
        row_list_add(matches, row);
}

static void match_sessions(struct cli *cli, const char *argument, struct row_list *matches)
{
    const char *own = cli_notebook_session();
    if (text_is(argument, "this") && own != NULL) {
        ledger_match_sessions(cli->ledger, own, matches);
    } else if (text_is(argument, "this") || text_is(argument, "latest")) {
        int64_t shown = ledger_latest_session(cli->ledger, &(struct cell_filter){0});
        add_unless_none(
            matches,
            shown ? shown : ledger_latest_session(cli->ledger, &(struct cell_filter){.all = true}));
    } else if (*argument != '\0') {
        ledger_match_sessions(cli->ledger, argument, matches);
    }
}

int64_t cli_find_session(struct cli *cli, const char *argument)
{
    struct row_list matches = {0};
    match_sessions(cli, argument, &matches);
    return only_match(cli, &matches, "session", argument, "sessions");
}

/* Under %cellgate the very last cell is the command that asks. */
static void match_last(struct cli *cli, struct row_list *matches)
{
    struct cell_filter filter = {.last = 1, .without_commands = true};
    if (cli_notebook_session() != NULL)
        filter.session = cli_find_session(cli, "this");
    ledger_select_cells(cli->ledger, &filter, matches);
}

static void match_index(struct cli *cli, const char *session, const char *index,
                        struct row_list *matches)
{
    struct row_list sessions = {0};
    match_sessions(cli, session, &sessions);
    for (size_t i = 0; i < sessions.count; i++)
        add_unless_none(
            matches, ledger_cell_by_index(cli->ledger, sessions.rows[i], strtoll(index, NULL, 10)));
    row_list_free(&sessions);
}

int64_t cli_find_cell(struct cli *cli, const char *argument)
{
    static const char digits[] = "0123456789";
    struct row_list matches = {0};
    const char *colon = strchr(argument, ':');
    char *prefix = NULL;
    if (text_is(argument, "last")) {
        match_last(cli, &matches);
    } else if (colon != NULL && consists_of(colon + 1, digits)) {
        prefix = xmemdup(argument, (size_t)(colon - argument));
        match_index(cli, prefix, colon + 1, &matches);
    } else if (consists_of(argument, digits)) {
        match_index(cli, "this", argument, &matches);
    } else {
        prefix = xasprintf("%s%s", text_starts_with(argument, "c-") ? "" : "c-", argument);
        if (is_cell_id(prefix))
            ledger_match_cells(cli->ledger, prefix, 2, &matches);
    }
    free(prefix);
    return only_match(cli, &matches, "cell", argument, "log --all");
}

/* Takes `path`, which is absolute with its links resolved, and goes one name further. */
static char *descend(char *path, const char *name)
{
    if (text_is(name, ".."))
        *strrchr(path, '/') = '\0';
    else if (*name != '\0' && !text_is(name, "."))
        replace_string(&path, xasprintf("%s/%s", path, name));
    else
        return path;
    if (*path == '\0')
        return path;
    char *real = realpath(path, NULL);
    if (real != NULL)
        replace_string(&path, real);
    return path;
}

char *cli_ledger_path(const struct cli *cli, const char *argument)
{
    char *here = argument[0] == '/' ? xstrdup("") : realpath(".", NULL);
    char *names = xasprintf("%s/%s", here ? here : cli->workspace.root, argument);
    char *path = xstrdup("");
    for (char *rest = names, *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_is(path, "/"))
            *path = '\0';
        if (*path != '\0' || !text_is(name, ".."))
            path = descend(path, name);
    }
    const char *inside = fs_path_within(cli->workspace.root, *path ? path : "/");
    char *spelled = xstrdup(inside ? inside : *path ? path : "/");
    free(path);
    free(names);
    free(here);
    return spelled;
}
