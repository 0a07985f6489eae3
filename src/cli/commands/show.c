#include "cli/commands/show.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "ledger/read/sessions.h"

#define LATER_OUTPUT "Background output"

static void put_json_output(void *first, const struct buf *json)
{
    fputs(*(bool *)first ? "" : ",", stdout);
    *(bool *)first = false;
    fwrite(json->data, 1, json->size, stdout);
}

static void print_json(struct ledger *ledger, int64_t cell, const struct record *record)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    ledger_add_cell_json(ledger, cell, record, &line);
    struct stored_session session;
    ledger_load_session(ledger, ledger_cell_place(ledger, cell).session, &session);
    json_add_text_member(&line, "notebook", session.notebook);
    stored_session_free(&session);
    json_t *cache = json_parse_text(record->cache_facts);
    json_add_text_member(&line, "cache_miss", json_text(cache, "reason"));
    json_decref(cache);
    json_add_key(&line, "user_expressions");
    buf_puts(&line, record->user_expressions ? record->user_expressions : "null");
    struct generation generation;
    bool known = ledger_load_generation(ledger, record->generation_id, &generation);
    json_add_key(&line, "generation");
    buf_puts(&line, known ? "{" : "null");
    if (known) {
        generation_add_json(&line, &generation);
        buf_putc(&line, '}');
    }
    stored_generation_free(&generation);
    printf("%s,\"outputs\":[", line.data);
    bool first = true;
    ledger_each_notebook_output(ledger, cell, put_json_output, &first);
    puts("]}");
    buf_free(&line);
}

static void add_source(struct buf *source, struct ledger *ledger, int64_t cell,
                       const struct record *record)
{
    double forgotten = ledger_cell_place(ledger, cell).forgotten;
    if (forgotten != 0) {
        buf_puts(source, "(forgotten: its source and output were erased on ");
        format_time(source, forgotten);
        buf_putc(source, ')');
    }
    buf_add(source, record->code, record->code_size);
    if (source->size == 0 || source->data[source->size - 1] != '\n')
        buf_putc(source, '\n');
}

static char *heading_of(struct ledger *ledger, const struct record *record)
{
    return xasprintf("%s  #%lld  %s", name_cell(ledger, record->cell_id).text,
                     (long long)record->index, language_names[record->language]);
}

/* A carriage return or a colour could hide from a reviewer code that ran. */
static void print_source(const struct buf *source)
{
    if (!print_is_terminal()) {
        print_text(source->data, source->size);
        return;
    }
    struct buf safe = {0};
    for (size_t at = 0, size = 0; at < source->size; at += size + 1) {
        const char *text = source->data + at;
        for (size = 0; text[size] != '\n' && text[size] != '\t';)
            size++;
        bool ends_in_return = size > 0 && text[size - 1] == '\r' && text[size] == '\n';
        text_add_one_line(&safe, text, size - ends_in_return);
        buf_putc(&safe, text[size]);
    }
    print_text(safe.data, safe.size);
    buf_free(&safe);
}

static void print_plain(struct ledger *ledger, int64_t cell, const struct record *record,
                        const struct buf *source, const struct strv *facts)
{
    char *heading = heading_of(ledger, record);
    print_styled(STYLE_BOLD, "%s  ", heading);
    print_styled(style_of_state(record->state), "%s", state_names[record->state]);
    fputs("\n\n", stdout);
    print_source(source);
    show_print_output(ledger, cell, OUTPUT_OF_CELL, "Output");
    show_print_output(ledger, cell, OUTPUT_AFTER_CELL, LATER_OUTPUT);
    putchar('\n');
    for (size_t i = 0; i < facts->count; i += 2) {
        print_styled(STYLE_FAINT, "%-13s", facts->items[i]);
        print_styled(STYLE_PLAIN, "%s", facts->items[i + 1]);
        putchar('\n');
    }
    free(heading);
}

static void display_source(struct ledger *ledger, const struct record *record,
                           const struct buf *source)
{
    struct buf html = {0};
    struct buf plain = {0};
    char *heading = heading_of(ledger, record);
    const char *state = state_names[record->state];
    buf_puts(&html, "<div class=\"" NO_MATH "\"><b>");
    text_add_html(&html, heading, strlen(heading));
    buf_printf(&html,
               "</b> &nbsp;<span style=\"%s\">%s</span><pre style=\"margin:.5em 0;padding:.5em;"
               "background:rgba(128,128,128,.12);white-space:pre-wrap\">",
               style_css(style_of_state(record->state)), state);
    text_add_html(&html, source->data, source->size);
    buf_puts(&html, "</pre></div>");
    buf_printf(&plain, "%s  %s\n\n", heading, state);
    buf_add(&plain, source->data, source->size);
    print_html(&html, &plain);
    buf_free(&html);
    buf_free(&plain);
    free(heading);
}

static void display_facts(const struct strv *facts)
{
    struct buf html = {0};
    struct buf plain = {0};
    buf_puts(&html, "<table class=\"" NO_MATH "\">");
    for (size_t i = 0; i < facts->count; i += 2) {
        const char *label = facts->items[i];
        const char *text = facts->items[i + 1];
        buf_printf(&html, "%s<tr><th style=\"text-align:left;vertical-align:top\">%s</th>",
                   i > 0 ? "</td></tr>" : "", label);
        buf_puts(&html, "<td style=\"text-align:left\">");
        text_add_html(&html, text, strlen(text));
        buf_printf(&plain, "%-13s", label);
        text_add_one_line(&plain, text, strlen(text));
        buf_putc(&plain, '\n');
    }
    buf_puts(&html, "</td></tr></table>");
    print_html(&html, &plain);
    buf_free(&html);
    buf_free(&plain);
}

static void note_later_output(void *any, const struct output *output)
{
    *(bool *)any = true;
}

static void display(struct ledger *ledger, int64_t cell, const struct record *record,
                    const struct buf *source, const struct strv *facts)
{
    display_source(ledger, record, source);
    show_display_output(ledger, cell, record);
    bool any = false;
    ledger_each_output(ledger, cell, OUTPUT_AFTER_CELL, note_later_output, &any);
    if (any)
        print_note(STYLE_FAINT,
                   "There is background output too; in a terminal `cellgate show %s` "
                   "prints it.",
                   record->cell_id);
    display_facts(facts);
}

static void describe(struct ledger *ledger, int64_t cell, const struct record *record)
{
    struct buf source = {0};
    struct strv facts = {0};
    add_source(&source, ledger, cell, record);
    show_gather_facts(ledger, cell, record, &facts);
    (print_is_rich() ? display : print_plain)(ledger, cell, record, &source, &facts);
    strv_free(&facts);
    buf_free(&source);
}

/* Someone who types 11 may well mean the cell that the notebook shows as [11]. */
static void tell_of_namesake(struct cli *cli, int64_t cell)
{
    const char *argument = cli->operands.items[0];
    char *end;
    int64_t number = strtoll(argument, &end, 10);
    int64_t session = ledger_cell_place(cli->ledger, cell).session;
    int64_t other = *end ? 0 : ledger_cell_by_prompt(cli->ledger, session, NULL, number, 0);
    if (other != 0 && other != cell)
        print_note(STYLE_WARNING,
                   "%s is an index, which counts hidden cells too. For the cell with that "
                   "prompt, run %s show '[%s]'",
                   argument, cli_invocation(), argument);
}

static enum exit_status show(struct cli *cli, bool raw, bool source)
{
    if (raw + source + cli->json > 1)
        return cli_usage_error(cli, "give only one of --raw, --source and --json");
    int64_t cell = cli_open_ledger(cli) ? cli_find_cell(cli, cli->operands.items[0]) : 0;
    struct record *record = cell ? ledger_load_cell(cli->ledger, cell) : NULL;
    if (record == NULL)
        return EXIT_NO;
    if (cli->json)
        print_json(cli->ledger, cell, record);
    else if (raw)
        show_print_output(cli->ledger, cell, OUTPUT_OF_CELL, NULL);
    else if (source)
        print_text(record->code, record->code_size);
    else {
        tell_of_namesake(cli, cell);
        describe(cli->ledger, cell, record);
    }
    record_unref(record);
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool raw = false;
    bool source = false;
    const struct cli_option options[] = {{"raw", .flag = &raw}, {"source", .flag = &source}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
    return cli_end(&cli, status == EXIT_FINE ? show(&cli, raw, source) : status);
}

const struct command command_show = {
    .name = "show",
    .arguments = "CELL [--raw | --source | --json]",
    .summary = "Show a cell's source, output, files, timeline and environment",
    .options =
        CELL_HELP "\n"
                  "  --raw     only its output\n"
                  "  --source  only its source\n"
                  "  --json    its record, its generation, and its outputs as in a notebook\n"
                  "\nPiped, all output is printed verbatim.\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
