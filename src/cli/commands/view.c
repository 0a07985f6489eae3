/*
 * cellgate view: the record as the JupyterLab extension shows it. It is installed with this
 * program, so unlike the other commands' JSON this is no promise. Every answer is bounded.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/filter.h"
#include "cli/print.h"
#include "ledger/read/notebooks.h"
#include "ledger/read/outputs.h"
#include "ledger/read/sessions.h"
#include "lineage/staleness.h"

enum {
    CAUSES_SHOWN = 3,
    PATHS_SHOWN = 50,
    USUAL_ROWS = 100,
    USUAL_TEXT_LIMIT = 1000000,
    TAIL_CHARACTERS = 8000
};

struct view {
    struct cli cli;
    struct filter_options options;
    bool everywhere;
    int64_t session;
};

static void add_paths(struct buf *out, const char *key, const struct strv *paths)
{
    json_add_key(out, key);
    buf_putc(out, '[');
    for (size_t i = 0; i < paths->count && i < PATHS_SHOWN; i++) {
        buf_puts(out, i > 0 ? "," : "");
        json_add_path(out, paths->items[i]);
    }
    buf_putc(out, ']');
}

static void add_losses(struct buf *out, struct ledger *ledger, int64_t cell)
{
    struct strv overwritten = {0};
    struct strv deleted = {0};
    ledger_list_losses(ledger, cell, &overwritten, &deleted);
    add_paths(out, "overwritten", &overwritten);
    add_paths(out, "removed", &deleted);
    json_add_count_member(out, "losses", (long long)overwritten.count + (long long)deleted.count);
    strv_free(&overwritten);
    strv_free(&deleted);
}

/* Leaves the object open. */
static void add_run(struct buf *out, struct ledger *ledger, int64_t cell,
                    const struct record *record)
{
    struct cell_place place = ledger_cell_place(ledger, cell);
    struct stored_session session;
    ledger_load_session(ledger, place.session, &session);
    buf_putc(out, '{');
    record_add_json(out, record, PATHS_SHOWN);
    json_add_key(out, "code");
    json_add_string(out, record->code, record->code_size);
    json_add_text_member(out, "summary", name_title(record).text);
    json_add_text_member(out, "notebook", session.notebook);
    json_add_flag_member(out, "has_outputs",
                         session.keeps_outputs && !record->is_command && place.forgotten == 0);
    if (record->capture.written.count + record->capture.deleted.count > 0)
        add_losses(out, ledger, cell);
    stored_session_free(&session);
}

/* As in a live cell, text past the limit gives way to a notice and the latest lines. */
struct listing {
    const struct record *record;
    struct buf *out;
    size_t text_left;
    json_t *latest; /* the last stream output that did not fit */
};

static void add_item(struct buf *out, const char *json, size_t size)
{
    buf_puts(out, out->data[out->size - 1] == '[' ? "" : ",");
    buf_add(out, json, size);
}

static void add_stream(struct buf *out, const char *name, const char *text, size_t size)
{
    const char opening[] = "{\"output_type\":\"stream\"";
    add_item(out, opening, sizeof opening - 1);
    json_add_text_member(out, "name", name);
    json_add_key(out, "text");
    json_add_string(out, text, size);
    buf_putc(out, '}');
}

static void add_tail(struct listing *listing)
{
    if (listing->latest == NULL)
        return;
    char *notice = xasprintf("\ncellgate: output passed live_output_limit, so only the latest "
                             "lines follow. To see all of it: cellgate show %s\n",
                             listing->record->cell_id);
    add_stream(listing->out, "stderr", notice, strlen(notice));
    free(notice);
    const char *text = json_text(listing->latest, "text");
    size_t size = json_string_length(json_object_get(listing->latest, "text"));
    size_t count = text_characters(text, size);
    size_t from = text_offset(text, size, count > TAIL_CHARACTERS ? count - TAIL_CHARACTERS : 0);
    add_stream(listing->out, json_text(listing->latest, "name"), text + from, size - from);
    json_decref(listing->latest);
    listing->latest = NULL;
}

static void add_output(void *context, const struct buf *json)
{
    struct listing *listing = context;
    if (!text_starts_with(json->data, "{\"output_type\":\"stream\"")) {
        add_tail(listing);
        add_item(listing->out, json->data, json->size);
        return;
    }
    json_t *output = json_parse(json->data, json->size, NULL);
    const char *text = json_text(output, "text");
    size_t size = json_string_length(json_object_get(output, "text"));
    size_t fits = text_offset(text, size, listing->text_left);
    listing->text_left -= text_characters(text, fits);
    if (fits > 0)
        add_stream(listing->out, json_text(output, "name"), text, fits);
    if (fits < size) {
        json_object_set_new(output, "text", json_from_bytes(text + fits, size - fits));
        json_decref(listing->latest);
        listing->latest = json_incref(output);
    }
    json_decref(output);
}

static void add_outputs(struct buf *out, const struct cli *cli, int64_t cell,
                        const struct record *record)
{
    uint64_t limit = cli->settings.live_output_limit;
    struct listing listing = {record, out, limit == LIMIT_UNSET ? USUAL_TEXT_LIMIT : limit, NULL};
    if (limit == 0)
        listing.text_left = SIZE_MAX;
    json_add_flag_member(out, "trusted", ledger_is_trusted(cli->ledger));
    buf_puts(out, ",\"outputs\":[");
    ledger_each_notebook_output(cli->ledger, cell, add_output, &listing);
    add_tail(&listing);
    buf_putc(out, ']');
}

static void print_run(const struct cli *cli, int64_t cell, bool with_outputs)
{
    /* The state is read first, so a run that is said to have ended has all of its output. */
    struct record *record = ledger_load_cell(cli->ledger, cell);
    if (record == NULL)
        return;
    struct buf line = {0};
    add_run(&line, cli->ledger, cell, record);
    if (with_outputs)
        add_outputs(&line, cli, cell, record);
    buf_putc(&line, '}');
    print_line(&line);
    record_unref(record);
}

static void print_place(struct view *view)
{
    struct stored_session session;
    struct buf line = {0};
    ledger_load_session(view->cli.ledger, view->session, &session);
    buf_putc(&line, '{');
    json_add_text_member(&line, "session_id", session.id);
    json_add_text_member(&line, "workspace", view->cli.workspace.root);
    json_add_text_member(&line, "folder", session.folder);
    buf_putc(&line, '}');
    print_line(&line);
    stored_session_free(&session);
}

static void print_latest(struct view *view)
{
    struct row_list sessions = {0};
    struct row_list cells = {0};
    ledger_list_notebook_sessions(view->cli.ledger, view->session, true, &sessions);
    ledger_list_latest_runs(view->cli.ledger, &sessions, &view->cli.operands, &cells);
    for (size_t i = 0; i < cells.count; i++)
        print_run(&view->cli, cells.rows[i], false);
    row_list_free(&cells);
    row_list_free(&sessions);
}

static void print_named(struct view *view, bool with_outputs)
{
    for (size_t i = 0; i < view->cli.operands.count; i++)
        print_run(&view->cli, ledger_cell_by_id(view->cli.ledger, view->cli.operands.items[i]),
                  with_outputs);
}

static void print_runs(struct view *view)
{
    print_named(view, false);
}

static void print_outputs(struct view *view)
{
    print_named(view, true);
}

static void print_causes(const struct node *cell, const struct assessment *assessment)
{
    struct strv phrases = {0};
    struct buf line = {0};
    json_t *versions = json_array();
    assessment_describe(assessment, CAUSES_SHOWN, &phrases);
    for (size_t i = 0; i < assessment->cause_count && i < PATHS_SHOWN; i++)
        if (assessment->causes[i]->input->kind == NODE_FILE)
            json_array_append_new(versions, json_integer(assessment->causes[i]->input->row));
    buf_putc(&line, '{');
    json_add_text_member(&line, "cell_id", cell->record->cell_id);
    json_add_strings_member(&line, "why", &phrases);
    json_add_value_member(&line, "versions", versions);
    buf_putc(&line, '}');
    print_line(&line);
    json_decref(versions);
    strv_free(&phrases);
}

static void print_stale(struct view *view)
{
    const struct cli *cli = &view->cli;
    struct graph *graph = graph_new(cli->ledger);
    struct staleness *staleness = staleness_new(graph);
    staleness_heed(staleness, &cli->settings);
    for (size_t i = 0; i < cli->operands.count; i++) {
        int64_t row = ledger_cell_by_id(cli->ledger, cli->operands.items[i]);
        const struct node *cell = row ? graph_add_cell(graph, row) : NULL;
        const struct assessment *assessment = cell ? staleness_assess(staleness, cell) : NULL;
        if (assessment != NULL && assessment->cause_count > 0)
            print_causes(cell, assessment);
    }
    staleness_destroy(staleness);
    graph_destroy(graph);
}

static void print_history(struct view *view)
{
    struct cell_filter filter = view->options.filter;
    struct row_list sessions = {0};
    if (view->everywhere)
        row_list_add(&sessions, 0);
    else
        ledger_list_notebook_sessions(view->cli.ledger, view->session, false, &sessions);
    for (size_t i = 0; i < sessions.count && filter.last > 0; i++) {
        struct row_list cells = {0};
        filter.session = sessions.rows[i];
        ledger_select_cells(view->cli.ledger, &filter, &cells);
        filter.last -= cells.count;
        while (cells.count > 0)
            print_run(&view->cli, cells.rows[--cells.count], false);
        row_list_free(&cells);
    }
    row_list_free(&sessions);
}

static void print_files(struct view *view)
{
    const struct cell_filter *filter = &view->options.filter;
    struct strv paths = {0};
    ledger_list_recent_files(view->cli.ledger, filter->text, filter->last, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct buf line = {0};
        json_add_path(&line, paths.items[i]);
        print_line(&line);
    }
    strv_free(&paths);
}

static enum exit_status print_subject(struct view *view)
{
    static const struct {
        const char *name;
        void (*print)(struct view *view);
    } subjects[] = {{"place", print_place},     {"latest", print_latest},   {"runs", print_runs},
                    {"outputs", print_outputs}, {"history", print_history}, {"files", print_files},
                    {"stale", print_stale}};
    struct cli *cli = &view->cli;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        if (!text_is(cli->operands.items[0], subjects[i].name))
            continue;
        view->session = cli_open_ledger(cli) ? cli_find_session(cli, "this") : 0;
        if (view->session == 0)
            return EXIT_NO;
        strv_remove(&cli->operands, 0);
        subjects[i].print(view);
        return EXIT_FINE;
    }
    return cli_usage_error(cli, "there is no view of '%s'", cli->operands.items[0]);
}

static enum exit_status run(int argc, char **argv)
{
    struct view view = {.options.filter.last = USUAL_ROWS};
    const struct cli_option options[] = {{"grep", .value = &view.options.filter.text},
                                         {"last", .value = &view.options.last},
                                         {"everywhere", .flag = &view.everywhere},
                                         {0}};
    enum exit_status status = cli_begin(&view.cli, argc, argv, options, 1, SIZE_MAX);
    if (status == EXIT_FINE)
        status = filter_parse(&view.cli, &view.options);
    return cli_end(&view.cli, status == EXIT_FINE ? print_subject(&view) : status);
}

const struct command command_view = {
    .name = "view",
    .arguments = "SUBJECT [ID]... [--grep TEXT] [--last N] [--everywhere]",
    .options = "  place          this kernel's session, workspace and start folder\n"
               "  latest ID...   the latest run of each of these cells of the notebook\n"
               "  runs ID...     the runs with these cell ids\n"
               "  outputs ID...  the same, with their outputs\n"
               "  stale ID...    those of them whose inputs have changed, and why\n"
               "  history        the notebook's runs, or with --everywhere all, latest first\n"
               "  files          the files with the latest versions\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
