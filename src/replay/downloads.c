#include "replay/downloads.h"

#include <string.h>

#include "base/text.h"

enum { NAMES_TOLD = 5 };

void downloads_list(const struct graph *graph, const struct node *cell, struct row_list *versions)
{
    const struct capture *capture = &cell->record->capture;
    struct row_list befores = {0};
    struct row_list afters = {0};
    struct stored_version file = {0};
    if (capture->source_count > 0 || capture->sent_on_socket)
        ledger_list_all_changes(graph->ledger, cell->capture, &befores, &afters);
    for (size_t i = 0; i < afters.count; i++)
        if (ledger_load_version(graph->ledger, afters.rows[i], &file) &&
            graph_is_download(graph, &file))
            row_list_add(versions, file.id);
    stored_version_free(&file);
    row_list_free(&befores);
    row_list_free(&afters);
}

void downloads_put(struct scratch *scratch, const struct row_list *versions, int64_t spared,
                   struct strv *missing)
{
    struct stored_version file = {0};
    for (size_t i = 0; i < versions->count; i++)
        if (versions->rows[i] != spared &&
            ledger_load_version(scratch->graph->ledger, versions->rows[i], &file)) {
            scratch_remove(scratch, file.path);
            scratch_put(scratch, &file, missing);
        }
    stored_version_free(&file);
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static const char *rest_of_code(const char *code, int line)
{
    const char *rest = code + strlen(code);
    for (const char *call = code; (call = strstr(call, "save_artifact")) != NULL; call++)
        rest = next_line(call);
    /* A line that is indented, or closes a bracket, belongs to the statement before it. */
    while (*rest != '\0' && (strchr(" \t\r\n)]}", *rest) != NULL || strncmp(rest, "else:", 5) == 0))
        rest = next_line(rest);
    const char *failed = code;
    for (int i = 1; i < line; i++)
        failed = next_line(failed);
    return failed < rest ? rest : NULL;
}

struct record *downloads_remainder(const struct record *record, int line)
{
    const char *rest = rest_of_code(record->code, line);
    if (rest == NULL)
        return NULL;
    /* The empty lines keep the numbers of the others. */
    struct buf code = {0};
    for (const char *at = record->code; at < rest; at++)
        buf_puts(&code, *at == '\n' ? "\n" : "");
    buf_puts(&code, rest);
    struct record *remainder = record_new();
    remainder->execution_count = record->execution_count;
    remainder->code_size = code.size;
    remainder->code = buf_take(&code);
    return remainder;
}

static void survey_cell(const struct graph *graph, const struct node *cell, struct strv *kept,
                        struct strv *servers)
{
    struct row_list downloads = {0};
    struct stored_version file = {0};
    downloads_list(graph, cell, &downloads);
    for (size_t i = 0; i < downloads.count; i++)
        if (ledger_load_version(graph->ledger, downloads.rows[i], &file))
            strv_add(kept, file.path);
    for (size_t i = 0; i < cell->link_count && downloads.count == 0; i++) {
        const struct node *source = cell->links[i].source;
        if (source->kind == NODE_SOURCE && !strv_contains(servers, node_path(source)))
            strv_add(servers, node_path(source));
    }
    stored_version_free(&file);
    row_list_free(&downloads);
}

void downloads_survey(const struct graph *graph, struct strv *kept, struct strv *servers)
{
    for (size_t i = 0; i < graph->count; i++) {
        const struct node *node = graph->nodes[i];
        if (node->kind == NODE_CELL)
            survey_cell(graph, node, kept, servers);
        else if (node->is_download && graph_find(graph, NODE_CELL, node->file.cell) == NULL)
            strv_add(kept, node->file.path);
    }
}

static void tell(const char *opening, const struct strv *names, const char *closing,
                 void (*say)(const char *line))
{
    struct buf line = {0};
    for (size_t i = 0; i < names->count && i < NAMES_TOLD; i++) {
        buf_puts(&line, i ? ", " : opening);
        text_add_one_line(&line, names->items[i], strlen(names->items[i]));
    }
    if (names->count > NAMES_TOLD)
        buf_printf(&line, " and %zu more", names->count - NAMES_TOLD);
    buf_puts(&line, closing);
    if (names->count > 0)
        say(line.data);
    buf_free(&line);
}

void downloads_announce(const struct strv *kept, const struct strv *servers, bool is_unconfined,
                        void (*say)(const char *line))
{
    tell("A kept copy stands in for the download of ", kept, ".", say);
    tell("These cells need a server: ", servers,
         is_unconfined
             ? ". It may give other data now."
             : ". The sandbox has no network, so they may fail. Add --unconfined to let them reach "
               "it, or keep what it gave as a file, with host.save_artifact.",
         say);
}
