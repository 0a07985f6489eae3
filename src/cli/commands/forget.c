#include "ledger/write/forget.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "ledger/read/sessions.h"
#include "ledger/write/ipython_history.h"
#include "snapshot/manifest.h"

enum { DIAGNOSTIC_SIZE_LIMIT = 64 << 20 };

struct chosen {
    struct row_list cells;
    struct strv cell_ids;
    struct strv request_ids;
};

static bool choose(struct cli *cli, const char *argument, struct chosen *chosen)
{
    int64_t cell = cli_find_cell(cli, argument);
    struct record *record = cell ? ledger_load_cell(cli->ledger, cell) : NULL;
    bool usable = record != NULL && record->state != STATE_RUNNING;
    if (usable) {
        row_list_add(&chosen->cells, cell);
        strv_add(&chosen->cell_ids, record->cell_id);
        if (record->error.request_id[0] != '\0')
            strv_add(&chosen->request_ids, record->error.request_id);
    } else if (record != NULL) {
        cli_fail("%s is still running; interrupt it or wait, then forget it",
                 name_cell(cli->ledger, record->cell_id).text);
    }
    record_unref(record);
    return usable;
}

static bool mentions_any(const char *line, size_t size, const struct strv *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        if (memmem(line, size, ids->items[i], strlen(ids->items[i])) != NULL)
            return true;
    return false;
}

/* The diagnostic log holds what a dying runner wrote to stderr, which is the cell's output too. */
static bool erase_diagnostics(const char *path, const struct strv *request_ids)
{
    struct buf text = {0};
    struct buf kept = {0};
    bool done = fs_read_file(path, DIAGNOSTIC_SIZE_LIMIT, &text) || errno == ENOENT;
    for (size_t at = 0, size = 0; done && at < text.size; at += size) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        size = end ? (size_t)(end - text.data) + 1 - at : text.size - at;
        if (!mentions_any(text.data + at, size, request_ids))
            buf_add(&kept, text.data + at, size);
    }
    if (done && kept.size != text.size)
        done = fs_replace_file(path, buf_text(&kept), kept.size, 0600);
    if (!done)
        cli_fail(
            "cannot erase the cell's lines from %s: %s; run this command again once that is mended",
            path, strerror(errno));
    buf_free(&text);
    buf_free(&kept);
    return done;
}

static bool erase_snapshots(struct cli *cli, const struct row_list *cells)
{
    struct store *store = store_new(&cli->workspace, &cli->settings);
    const char *problem = NULL;
    for (size_t i = 0; i < cells->count && problem == NULL; i++)
        problem = manifest_erase_from(cli->ledger, store, cells->rows[i]);
    store_destroy(store);
    if (problem != NULL)
        cli_fail("the cell's variables can no longer be loaded, but their bytes are %s; "
                 "`cellgate gc` removes them",
                 problem);
    return problem == NULL;
}

static bool erase(struct cli *cli, const struct chosen *chosen)
{
    if (!ledger_forget(cli->ledger, &chosen->cells))
        return false;
    char *log = log_diagnostic_path();
    char *older = xasprintf("%s.1", log);
    bool done = chosen->request_ids.count == 0 || (erase_diagnostics(log, &chosen->request_ids) &&
                                                   erase_diagnostics(older, &chosen->request_ids));
    done &= erase_snapshots(cli, &chosen->cells);
    free(older);
    free(log);
    if (ledger_scrub(cli->ledger))
        return done;
    cli_fail("the cell is gone from every view, but its bytes may remain in the database's files; "
             "run this command again once the following is mended");
    return false;
}

/*
 * Where the cell's runner said that IPython keeps its history: "" for nowhere, NULL if unknown.
 * A sandbox's history ends with it, and a path that its runner names is never opened from outside.
 */
static char *history_file(struct ledger *ledger, const struct record *record)
{
    struct generation generation = {0};
    ledger_load_generation(ledger, record->generation_id, &generation);
    json_t *posture = json_parse_text(generation.posture);
    json_t *facts = json_parse_text(generation.environment);
    char *file = xstrdup(json_flag(posture, "enforced", false) ? "" : json_text(facts, "history"));
    json_decref(facts);
    json_decref(posture);
    stored_generation_free(&generation);
    return file;
}

static bool is_of_running_session(struct ledger *ledger, int64_t cell)
{
    struct stored_session session = {0};
    bool running = ledger_load_session(ledger, ledger_cell_place(ledger, cell).session, &session) &&
                   text_is(session.state, "running");
    stored_session_free(&session);
    return running;
}

static bool erase_ipythons_copy(struct cli *cli, int64_t cell, const struct record *record)
{
    if (record->language != LANGUAGE_PYTHON || record->execution_count == 0 ||
        record->generation_id[0] == '\0')
        return true;
    char *file = history_file(cli->ledger, record);
    char *cause = NULL;
    if (file == NULL)
        log_error("the runner of %s did not say where IPython keeps its own history, which may "
                  "still hold the source (usually ~/.ipython/profile_default/history.sqlite)",
                  record->cell_id);
    bool may_be_unsaved = !text_is(file, "") && is_of_running_session(cli->ledger, cell);
    if (may_be_unsaved && !ipython_history_bar(&cli->workspace, record))
        cause = xstrdup(strerror(errno));
    else if (file != NULL && file[0] == '/')
        cause = ipython_history_erase(file, record);
    if (cause != NULL)
        cli_fail("the source of %s may remain in IPython's history %s: %s; run this command again "
                 "once that is mended",
                 record->cell_id, file ? file : "file", cause);
    bool done = cause == NULL;
    free(cause);
    free(file);
    return done;
}

static bool erase_ipythons_copies(struct cli *cli, const struct row_list *cells)
{
    bool done = true;
    for (size_t i = 0; i < cells->count; i++) {
        struct record *record = ledger_load_cell(cli->ledger, cells->rows[i]);
        done = record != NULL && erase_ipythons_copy(cli, cells->rows[i], record) && done;
        record_unref(record);
    }
    return done;
}

static void announce(const struct cli *cli, const char *cell_id)
{
    if (!cli->json) {
        print_note(STYLE_PLAIN,
                   "Erased the source and output of %s (%s). Files that it wrote, and "
                   "their versions, are kept.",
                   name_place(cli->ledger, cell_id).text, cell_id);
        return;
    }
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "cell_id", cell_id);
    json_add_flag_member(&line, "forgotten", true);
    buf_putc(&line, '}');
    print_line(&line);
}

static enum exit_status forget(struct cli *cli)
{
    struct chosen chosen = {0};
    bool done = cli_open_ledger(cli);
    for (size_t i = 0; done && i < cli->operands.count; i++)
        done = choose(cli, cli->operands.items[i], &chosen);
    done = done && erase(cli, &chosen) && erase_ipythons_copies(cli, &chosen.cells);
    for (size_t i = 0; done && i < chosen.cell_ids.count; i++)
        announce(cli, chosen.cell_ids.items[i]);
    row_list_free(&chosen.cells);
    strv_free(&chosen.cell_ids);
    strv_free(&chosen.request_ids);
    return done ? EXIT_FINE : EXIT_NO;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 1, SIZE_MAX);
    return cli_end(&cli, status == EXIT_FINE ? forget(&cli) : status);
}

const struct command command_forget = {
    .name = "forget",
    .arguments = "CELL...",
    .summary = "Erase a cell's source and output for good, leaving a marker",
    .options = CELL_HELP,
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
