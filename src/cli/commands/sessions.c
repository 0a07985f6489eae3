#include "ledger/read/sessions.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/table.h"

static void add_generations(struct buf *line, struct ledger *ledger, int64_t session)
{
    struct strv ids = {0};
    ledger_list_generations(ledger, session, &ids);
    json_add_key(line, "generations");
    buf_putc(line, '[');
    for (size_t i = 0; i < ids.count; i++) {
        struct generation generation;
        ledger_load_generation(ledger, ids.items[i], &generation);
        buf_puts(line, i > 0 ? ",{" : "{");
        generation_add_json(line, &generation);
        buf_putc(line, '}');
        stored_generation_free(&generation);
    }
    buf_putc(line, ']');
    strv_free(&ids);
}

static void add_gaps(struct buf *line, struct ledger *ledger, int64_t session)
{
    size_t count = 0;
    struct gap *gaps = ledger_load_gaps(ledger, session, &count);
    json_add_key(line, "gaps");
    buf_putc(line, '[');
    for (size_t i = 0; i < count; i++) {
        buf_puts(line, i > 0 ? ",{" : "{");
        json_add_count_member(line, "first_index", gaps[i].first_index);
        json_add_count_member(line, "last_index", gaps[i].last_index);
        json_add_text_member(line, "cause", gaps[i].cause);
        json_add_time_member(line, "noted", gaps[i].noted);
        buf_putc(line, '}');
    }
    buf_putc(line, ']');
    free(gaps);
}

static void print_json(struct ledger *ledger, int64_t session, const struct stored_session *stored)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "session_id", stored->id);
    json_add_text_member(&line, "notebook", stored->notebook);
    json_add_text_member(&line, "language", language_names[stored->language]);
    json_add_text_member(&line, "state", stored->state);
    json_add_time_member(&line, "started", stored->started);
    json_add_time_member(&line, "ended", stored->ended);
    json_add_count_member(&line, "cells", ledger_count_cells(ledger, session));
    json_add_text_member(&line, "host", stored->host);
    json_add_text_member(&line, "folder", stored->folder);
    json_add_flag_member(&line, "record_outputs", stored->keeps_outputs);
    add_generations(&line, ledger, session);
    add_gaps(&line, ledger, session);
    buf_putc(&line, '}');
    print_line(&line);
}

static void add_row(struct table *table, struct ledger *ledger, int64_t session,
                    const struct stored_session *stored)
{
    enum style style = text_is(stored->state, "abandoned") ? STYLE_BAD : STYLE_PLAIN;
    bool is_own = text_is(cli_notebook_session(), stored->id);
    table_add(table, STYLE_ID, "%.8s", stored->id);
    table_add_time(table, stored->started);
    table_add_duration(table, stored->ended != 0 ? stored->ended - stored->started : -1);
    table_add(table, text_is(stored->state, "running") ? STYLE_GOOD : style, "%s%s", stored->state,
              is_own ? " (this one)" : "");
    table_add(table, STYLE_PLAIN, "%s", language_names[stored->language]);
    table_add(table, STYLE_PLAIN, "%lld", (long long)ledger_count_cells(ledger, session));
    table_add(table, STYLE_FAINT, "%s", stored->host);
    table_add(table, STYLE_PLAIN, "%s", stored->notebook ? stored->notebook : "");
}

static void list(const struct cli *cli)
{
    struct row_list sessions = {0};
    ledger_match_sessions(cli->ledger, "", &sessions);
    struct table *table = table_new("Session", "Started", ">Lasted", "State", "Language", ">Cells",
                                    "Host", "Notebook", NULL);
    table_offer_column(table, "Host");
    table_offer_column(table, "Lasted");
    for (size_t i = 0; i < sessions.count; i++) {
        struct stored_session stored;
        if (ledger_load_session(cli->ledger, sessions.rows[i], &stored) && cli->json)
            print_json(cli->ledger, sessions.rows[i], &stored);
        else if (stored.state != NULL)
            add_row(table, cli->ledger, sessions.rows[i], &stored);
        stored_session_free(&stored);
    }
    table_print(table);
    struct strv gaps = {0};
    ledger_describe_gaps(cli->ledger, 0, 0, &gaps);
    for (size_t i = 0; i < gaps.count && !cli->json; i++)
        print_note(STYLE_WARNING, "%s", gaps.items[i]);
    strv_free(&gaps);
    row_list_free(&sessions);
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 0, 0);
    cli.needs_no_hashes = true;
    if (status == EXIT_FINE && cli_open_ledger(&cli))
        list(&cli);
    else if (status == EXIT_FINE && !cli_has_no_ledger(&cli))
        status = EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_sessions = {
    .name = "sessions",
    .arguments = "[--json]",
    .summary = "List the kernels that ran here, with their notebooks",
    .options = "  --json  each session with its runners, their environments, and any gaps\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
