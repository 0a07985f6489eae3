#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/filter.h"
#include "cli/table.h"
#include "ledger/read/sessions.h"

enum { DEFAULT_CELLS = 50 };

static void print_json(struct ledger *ledger, const struct row_list *cells)
{
    for (size_t i = 0; i < cells->count && !ferror(stdout); i++) {
        struct record *record = ledger_load_cell(ledger, cells->rows[i]);
        if (record == NULL)
            continue;
        struct buf line = {0};
        buf_putc(&line, '{');
        ledger_add_cell_json(ledger, cells->rows[i], record, &line);
        buf_putc(&line, '}');
        print_line(&line);
        record_unref(record);
    }
}

static void add_remarks(struct table *table, const struct record *record)
{
    const struct capture *capture = &record->capture;
    const struct {
        size_t count;
        const char *word;
    } counts[] = {{capture->read.count, "read"},
                  {capture->written.count, "written"},
                  {capture->deleted.count, "deleted"}};
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i].count > 0)
            buf_printf(&text, "%s%zu %s", text.size ? ", " : "", counts[i].count, counts[i].word);
    table_add(table, STYLE_PLAIN, "%s", buf_text(&text));
    buf_free(&text);

    if (record->origin != ORIGIN_USER)
        buf_printf(&text, " %s", origin_names[record->origin]);
    if (record->visibility != VISIBILITY_SCIENTIFIC &&
        !text_is(visibility_names[record->visibility], origin_names[record->origin]))
        buf_printf(&text, " %s", visibility_names[record->visibility]);
    buf_puts(&text, record->pin ? " pinned" : "");
    table_add(table, STYLE_FAINT, "%s", buf_text(&text) + (text.size > 0));
    buf_free(&text);
}

static void add_row(struct table *table, struct ledger *ledger, const struct record *record,
                    enum language usual)
{
    const double *at = record->milestones;
    struct buf when = {0};
    format_time(&when, at[MILESTONE_ALLOCATED]);
    table_add(table, STYLE_BOLD, "%s", name_prompt(ledger, record->cell_id).text);
    table_add(table, STYLE_FAINT, "%lld", (long long)record->index);
    table_add(table, STYLE_ID, "%s", record->cell_id);
    table_add(table, STYLE_FAINT, "%s", strchr(when.data, ' ') + 1);
    table_add(table, style_of_state(record->state), "%s", state_names[record->state]);
    bool timed = at[MILESTONE_STARTED] != 0 && at[MILESTONE_FINISHED] != 0;
    table_add_duration(table, timed ? at[MILESTONE_FINISHED] - at[MILESTONE_STARTED] : -1);
    table_add(table, STYLE_PLAIN, "%s",
              record->language == usual ? "" : language_names[record->language]);
    add_remarks(table, record);
    table_add(table, STYLE_PLAIN, "%s", name_title(record).text);
    buf_free(&when);
}

/* Cells of one session and day that ran one after another. */
struct run {
    struct table *table;
    int64_t session;
    char *day;
    enum language language;
};

static void end_run(struct run *run)
{
    if (run->table != NULL)
        table_print(run->table);
    free(run->day);
    *run = (struct run){0};
}

/* Takes `day`. */
static void begin_run(struct ledger *ledger, struct run *run, int64_t session, char *day)
{
    if (run->table != NULL) {
        end_run(run);
        fputs(print_is_rich() ? "" : "\n", stdout);
    }
    struct stored_session stored;
    ledger_load_session(ledger, session, &stored);
    print_note(STYLE_BOLD, "%s  session %.8s  %s%s%s", day, stored.id,
               language_names[stored.language], stored.notebook ? "  " : "",
               stored.notebook ? stored.notebook : "");
    *run = (struct run){table_new("Cell", ">#", "Id", "Time", "State", ">Took", "In", "Files",
                                  "Labels", "Title or code", NULL),
                        session, day, stored.language};
    table_offer_column(run->table, "Files");
    table_offer_column(run->table, "Time");
    table_offer_column(run->table, "Took");
    table_offer_column(run->table, "#");
    stored_session_free(&stored);
}

/* Returns when the first of them began. */
static double print_tables(struct ledger *ledger, const int64_t *cells, size_t count)
{
    struct run run = {0};
    double earliest = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = ledger_load_cell(ledger, cells[i]);
        if (record == NULL)
            continue;
        int64_t session = ledger_cell_place(ledger, cells[i]).session;
        struct buf day = {0};
        format_time(&day, record->milestones[MILESTONE_ALLOCATED]);
        buf_resize(&day, strcspn(day.data, " "));
        if (run.table == NULL || run.session != session || !text_is(run.day, day.data))
            begin_run(ledger, &run, session, buf_take(&day));
        earliest = i == 0 ? record->milestones[MILESTONE_ALLOCATED] : earliest;
        add_row(run.table, ledger, record, run.language);
        buf_free(&day);
        record_unref(record);
    }
    end_run(&run);
    return earliest;
}

static void list_for_people(struct ledger *ledger, struct filter_options *options)
{
    struct cell_filter *filter = &options->filter;
    bool by_default = options->last == NULL && !filter->all;
    if (by_default)
        filter->last = DEFAULT_CELLS + 1;
    struct row_list cells = {0};
    ledger_select_cells(ledger, filter, &cells);
    size_t left_out = by_default && cells.count > DEFAULT_CELLS;
    double earliest = 0;
    if (cells.count > 0)
        earliest = print_tables(ledger, cells.rows + left_out, cells.count - left_out);
    else if (ledger_problem(ledger) == NULL)
        print_note(STYLE_FAINT, "No cells match.");
    if (left_out)
        print_note(STYLE_FAINT, "These are the latest %d cells; --last N or --all shows more.",
                   DEFAULT_CELLS);
    struct strv gaps = {0};
    ledger_describe_gaps(ledger, filter->session, left_out ? earliest : 0, &gaps);
    for (size_t i = 0; i < gaps.count; i++)
        print_note(STYLE_WARNING, "%s", gaps.items[i]);
    strv_free(&gaps);
    row_list_free(&cells);
}

static enum exit_status list(struct cli *cli, struct filter_options *options)
{
    cli->needs_no_hashes = true;
    if (!cli_open_ledger(cli))
        return cli_has_no_ledger(cli) ? EXIT_FINE : EXIT_NO;
    if (!filter_find_session(cli, options))
        return EXIT_NO;
    if (!cli->json) {
        list_for_people(cli->ledger, options);
        return EXIT_FINE;
    }
    struct row_list cells = {0};
    ledger_select_cells(cli->ledger, &options->filter, &cells);
    print_json(cli->ledger, &cells);
    row_list_free(&cells);
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct filter_options chosen = {0};
    const struct cli_option options[] = {FILTER_OPTIONS(chosen), {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = filter_parse(&cli, &chosen);
    if (status == EXIT_FINE)
        status = list(&cli, &chosen);
    return cli_end(&cli, status);
}

const struct command command_log = {
    .name = "log",
    .arguments = "[--all] [FILTER]... [--json]",
    .summary = "List the cells that ran, oldest first",
    .options = FILTER_HELP "  --json             every matching cell's record, with its code\n"
                           "\nWithout --all, --last or --json, only the latest 50 are listed.\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
