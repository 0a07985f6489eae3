/* cellgate why: the inputs, cells and environment behind a result. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/destination.h"
#include "cli/ipynb.h"
#include "cli/print.h"
#include "cli/subject.h"
#include "lineage/drawing.h"
#include "lineage/environments.h"
#include "lineage/script.h"
#include "lineage/unknowns.h"
#include "replay/history.h"

enum { DRAWN_NODE_LIMIT = 300, DRAWING_SECONDS = 10, CAUSES_SHOWN = 12 };

struct question {
    struct cli cli;
    bool script;
    bool notebook;
    bool dot;
    bool variable;
    bool all;
    const char *output;
    const char *version;
    const char *subject; /* as it was typed */
    char *path;          /* NULL for a cell */
    struct graph *graph;
    const struct node *root;
};

enum role { ROLE_INPUT, ROLE_INTERMEDIATE, ROLE_INCIDENTAL };

static enum role role_of(const struct node *file)
{
    if (file->incidental)
        return ROLE_INCIDENTAL;
    return node_maker(file) ? ROLE_INTERMEDIATE : ROLE_INPUT;
}

static void add_files_json(struct buf *out, const struct question *question, const char *key,
                           enum role role)
{
    struct node **files = graph_sorted(question->graph, NODE_FILE);
    json_add_key(out, key);
    buf_putc(out, '[');
    size_t count = 0;
    for (struct node **file = files; *file; file++)
        if (*file != question->root && role_of(*file) == role) {
            buf_puts(out, count++ ? ",{" : "{");
            subject_add_json(out, *file);
            buf_putc(out, '}');
        }
    buf_putc(out, ']');
    free((void *)files);
}

static void add_other_inputs_json(struct buf *out, const struct graph *graph)
{
    struct lookups lookups = {0};
    struct buf *packed = &lookups_add_folder(&lookups, "")->packed;
    struct map told = {0};
    json_t *sources = json_array();
    for (size_t i = 0; i < graph->count; i++) {
        const struct node *node = graph->nodes[i];
        if (node->kind == NODE_SOURCE && !node->incidental)
            json_array_append_new(sources,
                                  json_pack("{soso}", "kind", json_from_text(node->source->kind),
                                            "name", json_from_text(node->source->name)));
        if (node->kind != NODE_LOOKUP || node->incidental)
            continue;
        struct buf key = {0};
        buf_printf(&key, "%d", (int)node->lookup.kind);
        drawing_add_label(&key, graph, node);
        if (map_add(&told, key.data))
            lookups_pack(packed, &node->lookup);
        buf_free(&key);
    }
    lookups_add_json(out, &lookups, SIZE_MAX);
    json_add_value_member(out, "sources", sources);
    json_decref(sources);
    map_free(&told);
    lookups_free(&lookups);
}

static void add_cell_json(struct buf *out, const struct graph *graph, const struct node *cell)
{
    json_t *needs = json_array();
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].source->kind == NODE_CELL)
            json_array_append_new(needs, json_from_text(cell->links[i].source->record->cell_id));
    buf_putc(out, '{');
    ledger_add_cell_json(graph->ledger, cell->row, cell->record, out);
    json_add_value_member(out, "needs", needs);
    json_add_strings_member(out, "doubts", &cell->doubts);
    buf_putc(out, '}');
    json_decref(needs);
}

static bool is_uncertain(const struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->doubts.count > 0 || graph->nodes[i]->kind == NODE_BACKGROUND)
            return true;
    return false;
}

static void add_json(struct buf *out, const struct question *question)
{
    const struct graph *graph = question->graph;
    buf_putc(out, '{');
    if (question->root->kind == NODE_FILE) {
        subject_add_json(out, question->root);
    } else {
        json_t *path = json_from_path(question->path);
        json_add_value_member(out, "path", path);
        json_add_text_member(out, "cell_id", question->root->record->cell_id);
        json_decref(path);
    }
    add_files_json(out, question, "inputs", ROLE_INPUT);
    add_files_json(out, question, "intermediates", ROLE_INTERMEDIATE);
    add_files_json(out, question, "also_read", ROLE_INCIDENTAL);
    add_other_inputs_json(out, graph);
    struct node **cells = graph_sorted(graph, NODE_CELL);
    json_add_key(out, "cells");
    buf_putc(out, '[');
    for (struct node **cell = cells; *cell; cell++) {
        buf_puts(out, cell == cells ? "" : ",");
        add_cell_json(out, graph, *cell);
    }
    buf_putc(out, ']');
    free((void *)cells);
    json_t *environments = environments_of_graph(graph);
    json_add_value_member(out, "environments", environments);
    json_decref(environments);
    json_add_flag_member(out, "uncertain", is_uncertain(graph));
    buf_puts(out, "}\n");
}

static void add_environments(struct buf *out, const struct graph *graph)
{
    struct strv lines = {0};
    json_t *environments = environments_of_graph(graph);
    size_t i;
    json_t *environment;
    json_array_foreach (environments, i, environment) {
        struct buf line = {0};
        environment_describe(&line, environment);
        if (!strv_contains(&lines, line.data))
            buf_printf(out, "Ran with %s.\n", line.data);
        strv_push(&lines, buf_take(&line));
    }
    json_decref(environments);
    strv_free(&lines);
}

static void add_sentence(struct buf *out, const char *opening, const char *phrase)
{
    buf_puts(out, opening);
    text_add_one_line(out, phrase, strlen(phrase));
    buf_puts(out, ".\n");
}

static void add_assessment(struct buf *out, const struct question *question, struct graph *graph,
                           const struct assessment *assessment)
{
    size_t limit = question->all ? SIZE_MAX : CAUSES_SHOWN;
    struct strv phrases = {0};
    assessment_describe(assessment, limit, &phrases);
    for (size_t i = 0; i < phrases.count; i++)
        add_sentence(out, "Stale: ", phrases.items[i]);
    strv_free(&phrases);
    struct unknowns *unknowns = unknowns_new(graph, false);
    const struct unknown **list = unknowns_list(unknowns, assessment);
    for (size_t i = 0; list[i] != NULL && i <= limit; i++)
        add_sentence(out, "Unknown: ", i < limit ? list[i]->why : "more, which --all lists");
    free((void *)list);
    unknowns_destroy(unknowns);
}

/* With a graph of its own, since looking for staleness adds nodes. */
static void add_changes(struct buf *out, const struct question *question)
{
    struct graph *graph = graph_new(question->cli.ledger);
    struct staleness *staleness = staleness_new(graph);
    staleness_heed(staleness, &question->cli.settings);
    bool is_file = question->root->kind == NODE_FILE;
    const struct node *root =
        (is_file ? graph_add_file : graph_add_cell)(graph, question->root->row);
    if (root != NULL && is_file && staleness_compare(staleness, root) != CONTENT_SAME) {
        char *phrase = xasprintf("%s %s", root->file.path,
                                 likeness_phrase(staleness_compare(staleness, root)));
        add_sentence(out, "Since this version, ", phrase);
        free(phrase);
    }
    if (root != NULL)
        add_assessment(out, question, graph, staleness_assess(staleness, root));
    staleness_destroy(staleness);
    graph_destroy(graph);
}

static void add_preformatted(struct buf *html, const char *text, size_t size)
{
    buf_puts(html, "<pre class=\"" NO_MATH "\" style=\"white-space:pre;overflow-x:auto\">");
    text_add_html(html, text, size);
    buf_puts(html, "</pre>");
}

static void show_inline(const struct graph *graph, const struct buf *text, size_t tree_size)
{
    struct buf html = {0};
    buf_puts(&html, "<div class=\"" NO_MATH "\" style=\"overflow:auto;max-height:80em\">");
    bool is_drawn =
        graph->count <= DRAWN_NODE_LIMIT && drawing_add_svg(&html, graph, DRAWING_SECONDS);
    buf_puts(&html, is_drawn ? "</div><details><summary>As a tree</summary>" : "</div>");
    add_preformatted(&html, text->data, tree_size);
    buf_puts(&html, is_drawn ? "</details>" : "");
    add_preformatted(&html, text->data + tree_size + 1, text->size - tree_size - 1);
    print_html(&html, text);
    buf_free(&html);
}

static bool write_notebook(const struct question *question)
{
    struct destination destination;
    if (!destination_open(&destination, &question->cli, question->output))
        return false;
    struct row_list rows = {0};
    struct node **cells = graph_sorted(question->graph, NODE_CELL);
    for (struct node **cell = cells; *cell; cell++)
        row_list_add(&rows, (*cell)->row);
    ipynb_write(destination.file, question->cli.ledger, &rows);
    free((void *)cells);
    row_list_free(&rows);
    return destination_close(&destination, ledger_problem(question->cli.ledger) == NULL);
}

static bool answer(const struct question *question)
{
    if (question->notebook)
        return write_notebook(question);
    struct buf out = {0};
    size_t tree_size = 0;
    if (question->script) {
        script_add(&out, question->graph, question->subject);
    } else if (question->dot) {
        drawing_add_dot(&out, question->graph);
    } else if (question->cli.json) {
        add_json(&out, question);
    } else {
        if (drawing_add_tree(&out, question->graph, question->root, question->all))
            buf_puts(&out, "(--all lists each file.)\n");
        tree_size = out.size;
        buf_putc(&out, '\n');
        add_environments(&out, question->graph);
        add_changes(&out, question);
    }
    bool is_done = ledger_problem(question->cli.ledger) == NULL;
    if (is_done && tree_size > 0 && question->output == NULL && print_is_rich())
        show_inline(question->graph, &out, tree_size);
    else if (is_done)
        is_done = destination_write(&question->cli, question->output, &out);
    buf_free(&out);
    return is_done;
}

static const struct node *find_variable(struct question *question)
{
    struct cli *cli = &question->cli;
    struct strv names = {0};
    strv_add(&names, question->subject);
    const struct recovery_request request = {
        .session = cli_find_session(cli, cli_notebook_session() ? "this" : "latest"),
        .is_live = true,
        .names = &names};
    struct history history;
    history_read(&history, cli->ledger, &request);
    const struct variable *latest = NULL;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        const struct variable *variable = history_find(&history, language, question->subject);
        if (variable != NULL && variable->binding.kind != BINDING_DELETED &&
            (latest == NULL || variable->original > latest->original))
            latest = variable;
    }
    const struct node *root = latest ? graph_add_cell(question->graph, latest->binding.cell) : NULL;
    if (root == NULL && request.session != 0)
        cli_fail("no recorded cell made a variable %s that is still there; `cellgate variables` "
                 "lists them",
                 question->subject);
    history_free(&history);
    strv_free(&names);
    return root;
}

/* A file's name wins over a cell's, since a file may be called `12` or `last`. */
static const struct node *find_root(struct question *question)
{
    struct cli *cli = &question->cli;
    const char *subject = question->subject;
    if (question->variable)
        return find_variable(question);
    char *path = cli_ledger_path(cli, subject);
    bool is_file = ledger_latest_version(cli->ledger, path) != 0;
    if (!is_file && cli_may_be_cell(subject) && access(subject, F_OK) != 0) {
        free(path);
        if (question->version != NULL) {
            cli_fail("%s is a cell, and only a file has versions; leave out --version.", subject);
            return NULL;
        }
        return graph_add_cell(question->graph, cli_find_cell(cli, subject));
    }
    question->path = path;
    struct row_list cells = {0};
    if (!is_file)
        ledger_list_figure_cells(cli->ledger, path, &cells);
    const struct node *root = cells.count
                                  ? graph_add_cell(question->graph, cells.rows[cells.count - 1])
                                  : subject_find(cli, question->graph, path, question->version);
    row_list_free(&cells);
    return root;
}

/* `PATH --script FILE` is taken to mean `PATH --script -o FILE`. */
static enum exit_status read_operands(struct question *question, int argc, char **argv)
{
    const struct strv *operands = &question->cli.operands;
    if (question->script + question->notebook + question->dot + question->cli.json > 1)
        return cli_usage_error(&question->cli,
                               "give only one of --json, --script, --notebook and --dot");
    question->subject = operands->items[0];
    if (operands->count == 1)
        return EXIT_FINE;
    for (int i = 1; i + 1 < argc && question->output == NULL; i++)
        if ((text_is(argv[i], "--script") || text_is(argv[i], "--notebook")) &&
            text_is(argv[i + 1], operands->items[1])) {
            question->output = operands->items[1];
            return EXIT_FINE;
        }
    return cli_usage_error(&question->cli, "ask about one file or cell; -o names a file to write");
}

static enum exit_status run(int argc, char **argv)
{
    struct question question = {0};
    const struct cli_option options[] = {
        {"script", .flag = &question.script},     {"notebook", .flag = &question.notebook},
        {"dot", .flag = &question.dot},           {"output", 'o', .value = &question.output},
        {"version", .value = &question.version},  {"all", .flag = &question.all},
        {"variable", .flag = &question.variable}, {0}};
    enum exit_status status = cli_begin(&question.cli, argc, argv, options, 1, 2);
    if (status == EXIT_FINE)
        status = read_operands(&question, argc, argv);
    if (status == EXIT_FINE && !cli_open_ledger(&question.cli))
        status = EXIT_NO;
    if (status == EXIT_FINE) {
        question.graph = graph_new(question.cli.ledger);
        question.root = find_root(&question);
        status = question.root && answer(&question) ? EXIT_FINE : EXIT_NO;
        graph_destroy(question.graph);
        free(question.path);
    }
    return cli_end(&question.cli, status);
}

const struct command command_why = {
    .name = "why",
    .arguments =
        "PATH|CELL|--variable NAME [--version V] [--all] [--script | --notebook | --dot] [-o FILE]",
    .summary = "Show the inputs, cells and environment behind a result",
    .options = "  --version V        ask about this version, not the latest that a cell wrote\n"
               "  --variable NAME    ask about a variable\n"
               "  --all              list every file, not folders\n"
               "  --script           write just those cells, as a program\n"
               "  --notebook         write just those cells, as a notebook\n"
               "  --dot              write the graph for Graphviz\n"
               "  -o, --output FILE  write to FILE\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
