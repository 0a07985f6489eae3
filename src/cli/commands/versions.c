#include "cli/commands/versions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/table.h"
#include "versions/content.h"

enum { HASH_DIGITS_SHOWN = 12 };

char *versions_path(const struct cli *cli, const char *argument)
{
    char *resolved = cli_ledger_path(cli, argument);
    struct stat status;
    if (lstat(argument, &status) != 0 || !S_ISLNK(status.st_mode))
        return resolved;
    const char *slash = strrchr(argument, '/');
    char *folder = slash ? xmemdup(argument, (size_t)(slash - argument) + 1) : xstrdup(".");
    replace_string(&folder, cli_ledger_path(cli, folder));
    char *itself = xasprintf("%s%s%s", folder, *folder ? "/" : "", slash ? slash + 1 : argument);
    int64_t own_change = ledger_latest_change(cli->ledger, itself);
    if (own_change != 0 &&
        (resolved[0] == '/' || own_change >= ledger_latest_change(cli->ledger, resolved)))
        replace_string(&resolved, xstrdup(itself));
    free(itself);
    free(folder);
    return resolved;
}

struct listed {
    struct stored_version stored;
    const char *absence;
    bool current;
    size_t number; /* among the versions of its path */
};

static const char *maker_of(const struct stored_version *stored)
{
    return stored->writer ? capture_kind_names[stored->writer_kind] : "found";
}

static void print_json(const struct listed *listed)
{
    const struct stored_version *stored = &listed->stored;
    const struct version *version = &stored->version;
    char time[ISO_TIME_SIZE];
    clock_format_iso(stored->seen, time);
    json_t *path = json_from_path(stored->path);
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_value_member(&line, "path", path);
    json_add_count_member(&line, "version", stored->id);
    json_add_count_member(&line, "number", (long long)listed->number);
    json_add_text_member(&line, "cell_id", stored->cell_id[0] ? stored->cell_id : NULL);
    json_add_text_member(&line, "made_by", maker_of(stored));
    json_add_text_member(&line, "time", time);
    json_add_count_member(&line, "size", version->fingerprint.size);
    json_add_text_member(&line, "sha256", version->sha256[0] ? version->sha256 : NULL);
    json_add_text_member(&line, "type", S_ISLNK(version->mode) ? "link" : "file");
    json_add_flag_member(&line, "current", listed->current);
    json_add_flag_member(&line, "stored", listed->absence == NULL);
    json_add_text_member(&line, "reason", listed->absence);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
    json_decref(path);
}

static void add_row(struct table *table, struct ledger *ledger, const struct listed *listed,
                    const char *asked)
{
    const struct stored_version *stored = &listed->stored;
    table_add(table, STYLE_PLAIN, "%s", strcmp(stored->path, asked) == 0 ? "" : stored->path);
    table_add(table, STYLE_BOLD, "v%zu", listed->number);
    table_add(table, STYLE_FAINT, "%lld", (long long)stored->id);
    table_add_time(table, stored->seen);
    table_add_size(table, stored->version.fingerprint.size);
    if (stored->cell_id[0] != '\0')
        table_add(table, STYLE_PLAIN, "%s", name_cell(ledger, stored->cell_id).text);
    else
        table_add(table, STYLE_FAINT, "%s", maker_of(stored));
    table_add(table, STYLE_FAINT, "%.*s", HASH_DIGITS_SHOWN, stored->version.sha256);
    table_add(table, STYLE_GOOD, "%s", listed->current ? "current" : "");
    table_add(table, STYLE_WARNING, "%s", listed->absence ? listed->absence : "");
}

static enum exit_status list(struct cli *cli, const char *path)
{
    struct row_list rows = {0};
    ledger_list_versions_below(cli->ledger, path, &rows);
    struct table *table = cli->json || rows.count == 0
                              ? NULL
                              : table_new("Path", "Version", ">Id", "Time", ">Size", "Made by",
                                          "SHA-256", "On disk", "Not stored", NULL);
    struct listed listed = {0};
    const struct stored_version *stored = &listed.stored;
    struct map counts = {0};
    for (size_t i = 0; i < rows.count; i++) {
        if (!ledger_load_version(cli->ledger, rows.rows[i], &listed.stored))
            continue;
        listed.number = (size_t)++ * map_number(&counts, stored->path);
        if (S_ISDIR(stored->version.mode))
            continue;
        listed.absence = content_absence(&cli->workspace, &stored->version);
        listed.current =
            ledger_latest_version(cli->ledger, stored->path) == stored->id &&
            !(stored->path[0] == '/' && cli_is_confined()) &&
            content_compare(&cli->workspace, stored->path, &stored->version) == CONTENT_SAME;
        if (table != NULL)
            add_row(table, cli->ledger, &listed, path);
        else
            print_json(&listed);
    }
    if (table != NULL)
        table_print(table);
    bool any = rows.count > 0;
    map_free(&counts);
    stored_version_free(&listed.stored);
    row_list_free(&rows);
    return any ? EXIT_FINE
               : cli_fail("no cell has read or changed %s; " LIST_FILES_HINT,
                          cli->operands.items[0]);
}

static enum exit_status versions(struct cli *cli)
{
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    char *path = versions_path(cli, cli->operands.items[0]);
    enum exit_status status = list(cli, path);
    free(path);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 1, 1);
    return cli_end(&cli, status == EXIT_FINE ? versions(&cli) : status);
}

const struct command command_versions = {
    .name = "versions",
    .arguments = "PATH",
    .summary = "List the versions of a file, or of every file in a folder",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
