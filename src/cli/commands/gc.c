#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/filter.h"
#include "cli/space.h"
#include "cli/table.h"
#include "ledger/write/forget.h"
#include "lineage/graph.h"
#include "store/safe_path.h"
#include "versions/lease.h"
#include "versions/sweep.h"

struct collection {
    const char *limit;
    const char *before;
    bool only_pending;
    struct sweep sweep;
    struct row_list old_cells; /* whose outputs go */
    struct map by_kind;
    struct map by_path;
};

static void add_json_shares(struct buf *line, const struct collection *collection)
{
    json_add_key(line, "by_kind");
    buf_putc(line, '{');
    for (size_t i = 0; i < WORTH_COUNT; i++)
        json_add_count_member(line, space_kinds[i].member,
                              collection->sweep.eviction.kept_bytes[i]);
    buf_putc(line, '}');
    json_t *paths = json_array();
    for (size_t i = 0; i < collection->by_path.count; i++) {
        const int64_t *bytes = map_at(&collection->by_path, i);
        json_array_append_new(paths, json_pack("{s:o,s:I}", "path", json_from_path(map_key(bytes)),
                                               "bytes", (json_int_t)*bytes));
    }
    json_add_value_member(line, "by_path", paths);
    json_decref(paths);
}

static void print_json(const struct cli *cli, const struct collection *collection)
{
    const struct eviction *eviction = &collection->sweep.eviction;
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_count_member(&line, "bytes_before", eviction->bytes_before);
    json_add_count_member(&line, "bytes_after", eviction->bytes_after);
    json_add_count_member(&line, "limit", (long long)eviction->limit);
    json_add_key(&line, "evicted");
    buf_putc(&line, '{');
    for (size_t i = 0; i < WORTH_PINNED; i++)
        json_add_count_member(&line, space_kinds[i].member, (long long)eviction->evicted[i]);
    buf_putc(&line, '}');
    json_add_count_member(&line, "outputs_dropped", (long long)collection->old_cells.count);
    json_add_count_member(&line, "database_bytes", space_of_database(&cli->workspace));
    add_json_shares(&line, collection);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
}

static void print_shares(const char *heading, const struct map *shares)
{
    if (shares->count == 0)
        return;
    struct table *table = table_new(">Size", heading, NULL);
    for (size_t i = 0; i < shares->count; i++) {
        const int64_t *bytes = map_at(shares, i);
        table_add_size(table, *bytes);
        table_add(table, STYLE_PLAIN, "%s", map_key(bytes));
    }
    table_print(table);
}

static void print_words(const struct cli *cli, const struct collection *collection)
{
    const struct eviction *eviction = &collection->sweep.eviction;
    size_t cells = collection->old_cells.count;
    for (size_t i = 0; i < WORTH_PINNED; i++)
        if (eviction->evicted[i] > 0)
            print_note(i == WORTH_SOLE_COPY ? STYLE_WARNING : STYLE_PLAIN, "%s %s: %zu",
                       eviction->dry_run ? "Would evict" : "Evicted", space_kinds[i].phrase,
                       eviction->evicted[i]);
    if (collection->before != NULL)
        print_note(STYLE_PLAIN, "%s the outputs of %zu cell%s.",
                   eviction->dry_run ? "Would drop" : "Dropped", cells, cells == 1 ? "" : "s");
    struct buf text = {0};
    int64_t freed = eviction->bytes_before - eviction->bytes_after;
    buf_puts(&text, eviction->dry_run ? "That would free " : "Freed ");
    text_add_size(&text, freed > 0 ? (uint64_t)freed : 0);
    buf_puts(&text, ", leaving ");
    text_add_size(&text, (uint64_t)eviction->bytes_after);
    buf_puts(&text, " in the store; the limit is ");
    text_add_size(&text, eviction->limit);
    if (collection->limit == NULL && eviction->limit < cli->settings.store_limit)
        buf_puts(&text, ", a quarter of what the disk has for it");
    if ((uint64_t)eviction->bytes_after > eviction->limit)
        buf_puts(&text, ". The rest is pinned, or was stored just now");
    buf_puts(&text, ". Cells and their outputs take ");
    text_add_size(&text, (uint64_t)space_of_database(&cli->workspace));
    print_note(STYLE_PLAIN, "%s.", text.data);
    buf_free(&text);
    print_shares("By kind", &collection->by_kind);
    print_shares("By path", &collection->by_path);
}

/* The cells behind each file that a kernel wrote and that is still there. */
static void list_needed_cells(struct cli *cli, struct row_list *cells)
{
    struct strv paths = {0};
    struct graph *graph = graph_new(cli->ledger);
    ledger_list_output_paths(cli->ledger, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (version_on_disk(cli->workspace.root, paths.items[i]).mode != 0)
            graph_add_file(graph, ledger_latest_made_version(cli->ledger, paths.items[i]));
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->kind == NODE_CELL)
            row_list_add(cells, graph->nodes[i]->row);
    graph_destroy(graph);
    strv_free(&paths);
}

static void drop_old_outputs(struct cli *cli, struct collection *collection)
{
    struct sweep *sweep = &collection->sweep;
    struct row_list old = {0};
    list_needed_cells(cli, &sweep->spared);
    ledger_list_pinned_cells(cli->ledger, &sweep->spared);
    sweep_sort_spared(sweep);
    ledger_list_cells_with_outputs(cli->ledger, sweep->eviction.before, &old);
    for (size_t i = 0; i < old.count; i++)
        if (!sweep_spares(sweep, old.rows[i]))
            row_list_add(&collection->old_cells, old.rows[i]);
    row_list_free(&old);
    /* The pages that it freed are used again even if there is no room to rewrite the file. */
    if (!sweep->eviction.dry_run && collection->old_cells.count > 0 &&
        ledger_drop_outputs(cli->ledger, &collection->old_cells) && !ledger_scrub(cli->ledger))
        ledger_clear_fault(cli->ledger);
}

static enum exit_status evict(struct cli *cli, struct collection *collection)
{
    struct eviction *eviction = &collection->sweep.eviction;
    struct store *store = store_new(&cli->workspace, &cli->settings);
    if (collection->limit == NULL)
        eviction->limit = store_allowance(store);
    eviction->target = eviction->limit;
    eviction->thorough = true;
    if (collection->before != NULL)
        drop_old_outputs(cli, collection);
    enum store_result result = sweep_store(store, cli->ledger, &collection->sweep);
    store_destroy(store);
    space_by_kind(eviction, &collection->by_kind);
    space_by_path(eviction, &collection->by_path);
    if (ledger_problem(cli->ledger) != NULL)
        return EXIT_NO;
    (cli->json ? print_json : print_words)(cli, collection);
    return result == STORE_OK ? EXIT_FINE
                              : cli_fail("not all of the space could be given back: %s. `cellgate "
                                         "check` tells whether the store is sound",
                                         store_phrase(result));
}

static enum exit_status collect(struct cli *cli, struct collection *collection)
{
    struct eviction *eviction = &collection->sweep.eviction;
    if (collection->limit != NULL && !settings_parse_size(collection->limit, &eviction->limit))
        return cli_usage_error(cli, "--limit takes a size such as 500M, not %s", collection->limit);
    if (collection->before != NULL &&
        !filter_parse_time(collection->before, false, &eviction->before))
        return cli_usage_error(cli, "--before takes a time such as 2026-01-31 or 30d, not %s",
                               collection->before);
    if (!cli_open_ledger(cli) || collection->only_pending)
        return cli->problem_told ? EXIT_NO : EXIT_FINE;
    if (!eviction->dry_run && !ledger_takes_changes(cli->ledger))
        return EXIT_NO;
    struct lease lease = {.fd = -1};
    char *obstacle = eviction->dry_run ? NULL : lease_wait(&lease, cli->ledger);
    enum exit_status status = obstacle ? cli_fail("%s", obstacle) : evict(cli, collection);
    lease_close(&lease);
    free(obstacle);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct collection collection = {0};
    const struct cli_option options[] = {
        {"limit", .value = &collection.limit},
        {"before", .value = &collection.before},
        {"pending", .flag = &collection.only_pending},
        {"dry-run", 'n', .flag = &collection.sweep.eviction.dry_run},
        {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = collect(&cli, &collection);
    sweep_free(&collection.sweep);
    row_list_free(&collection.old_cells);
    map_free(&collection.by_kind);
    map_free(&collection.by_path);
    return cli_end(&cli, status);
}

const struct command command_gc = {
    .name = "gc",
    .arguments = "[--limit SIZE] [--before TIME]",
    .summary = "Show what takes the space, and evict until the store fits its limit",
    .options = "  --limit SIZE   shrink to this size instead of store_limit\n"
               "  --before TIME  also drop the outputs and snapshots of older cells, unless they\n"
               "                 are pinned or a file that still exists depends on them\n"
               "  --pending      only finish copying and hashing what kernels have left\n"
               "  -n, --dry-run  say what would go, and remove nothing\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
