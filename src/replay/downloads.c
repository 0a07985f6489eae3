#include "replay/downloads.h"

#include <string.h>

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

const char *downloads_rest_of_code(const char *code, int line)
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
