/* What CELL, SESSION, V and PATH name. */
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/notebook.h"
#include "ledger/read/lineage.h"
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

bool cli_is_prompt(const char *argument)
{
    size_t digits = argument[0] == '[' ? strspn(argument + 1, "0123456789") : 0;
    return digits > 0 && text_is(argument + 1 + digits, "]");
}

/* Where the prompt number that ends the argument starts, or NULL. */
static const char *find_prompt(const char *argument)
{
    const char *bracket = strrchr(argument, '[');
    return bracket != NULL && cli_is_prompt(bracket) ? bracket : NULL;
}

bool cli_may_be_cell(const char *argument)
{
    const char *colon = strchr(argument, ':');
    return text_is(argument, "last") || is_cell_id(argument) || find_prompt(argument) ||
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

/* Under %cellgate the very last cell is the command that asks, and a restart forgets nothing. */
static void match_last(struct cli *cli, struct row_list *matches)
{
    struct cell_filter filter = {.last = 1, .without_commands = true};
    if (cli_notebook_session() != NULL)
        filter.session = cli_find_session(cli, "this");
    do {
        ledger_select_cells(cli->ledger, &filter, matches);
        filter.session = ledger_previous_session(cli->ledger, filter.session);
    } while (matches->count == 0 && filter.session != 0);
}

/* A notebook goes on showing the numbers of its earlier kernels, until the cells run again. */
static void match_prompt(struct cli *cli, const char *argument, struct row_list *matches)
{
    const char *prompt = find_prompt(argument);
    int64_t number = strtoll(prompt + 1, NULL, 10);
    int64_t asker = ledger_cell_by_id(cli->ledger, getenv(NOTEBOOK_CELL_VARIABLE));
    char *notebook =
        xmemdup(argument, (size_t)(prompt - argument) - (prompt > argument && prompt[-1] == ' '));
    struct row_list own = {0};
    if (*notebook != '\0' && !text_is(notebook, "cell"))
        add_unless_none(matches, ledger_cell_by_prompt(cli->ledger, 0, notebook, number, asker));
    else
        match_sessions(cli, "this", &own);
    for (int64_t session = own.count ? own.rows[0] : 0; session != 0 && matches->count == 0;
         session = ledger_previous_session(cli->ledger, session))
        add_unless_none(matches, ledger_cell_by_prompt(cli->ledger, session, NULL, number, asker));
    row_list_free(&own);
    free(notebook);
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
    } else if (find_prompt(argument) != NULL) {
        match_prompt(cli, argument, &matches);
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

int64_t cli_find_version(const struct cli *cli, const char *path, const char *argument)
{
    enum { SHORTEST_HASH = 8 };
    struct row_list rows = {0};
    struct stored_version stored = {0};
    bool is_counted = argument[0] == 'v';
    int64_t number = consists_of(argument + is_counted, "0123456789")
                         ? strtoll(argument + is_counted, NULL, 10)
                         : 0;
    int64_t found = 0;
    ledger_list_versions(cli->ledger, path, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        if (number == (is_counted ? (int64_t)i + 1 : rows.rows[i])) {
            found = rows.rows[i];
            break;
        }
        if (strlen(argument) >= SHORTEST_HASH &&
            ledger_load_version(cli->ledger, rows.rows[i], &stored) &&
            text_starts_with(stored.version.sha256, argument))
            found = rows.rows[i];
    }
    const char *typed = cli->operands.items[0];
    if (found == 0 && number > 0 && number <= (int64_t)rows.count)
        cli_fail("%s has no version with the id %s; if you mean its v%s, write that", typed,
                 argument, argument);
    else if (found == 0)
        cli_fail("%s has no version %s; `cellgate versions %s` lists them", typed, argument, typed);
    stored_version_free(&stored);
    row_list_free(&rows);
    return found;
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
