#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "versions/journal.h"
#include "versions/lease.h"
#include "versions/sweep.h"

static const struct {
    const char *member;
    const char *phrase;
} classes[SWEEP_PINNED] = {
    [SWEEP_UNUSED] = {"unused", "leftovers that no version uses"},
    [SWEEP_IN_WORKSPACE] = {"in_workspace", "copies of files that are still in the workspace"},
    [SWEEP_FIGURE] = {"figures", "figures"},
    [SWEEP_SOLE_COPY] = {"sole_copies", "sole copies of old versions"},
};

static void print_json(const struct sweep *sweep)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_count_member(&line, "bytes_before", sweep->bytes_before);
    json_add_count_member(&line, "bytes_after", sweep->bytes_after);
    json_add_count_member(&line, "limit", (long long)sweep->limit);
    json_add_key(&line, "evicted");
    buf_putc(&line, '{');
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        json_add_count_member(&line, classes[i].member, (long long)sweep->evicted[i]);
    buf_puts(&line, "}}");
    print_line(&line);
    buf_free(&line);
}

static void print_words(const struct sweep *sweep)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (sweep->evicted[i] > 0)
            print_note(i == SWEEP_SOLE_COPY ? STYLE_WARNING : STYLE_PLAIN, "%s %s: %zu",
                       sweep->dry_run ? "Would evict" : "Evicted", classes[i].phrase,
                       sweep->evicted[i]);
    struct buf text = {0};
    buf_puts(&text, sweep->dry_run ? "That would free " : "Freed ");
    text_add_size(&text, (uint64_t)(sweep->bytes_before - sweep->bytes_after));
    buf_puts(&text, ", leaving ");
    text_add_size(&text, (uint64_t)sweep->bytes_after);
    buf_puts(&text, " in the store; the limit is ");
    text_add_size(&text, sweep->limit);
    print_note(STYLE_PLAIN, "%s.%s", text.data,
               (uint64_t)sweep->bytes_after > sweep->limit ? " The rest is pinned." : "");
    buf_free(&text);
}

static enum exit_status collect(struct cli *cli, struct sweep *sweep, const char *limit)
{
    sweep->limit = cli->settings.store_limit;
    if (limit != NULL && !settings_parse_size(limit, &sweep->limit))
        return cli_usage_error(cli, "--limit takes a size such as 500M, not %s", limit);
    sweep->target = sweep->limit;
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    struct lease lease = {.fd = -1};
    char *obstacle = sweep->dry_run ? NULL : lease_wait(&lease, cli->ledger);
    enum exit_status status = obstacle ? cli_fail("%s", obstacle) : EXIT_FINE;
    if (status == EXIT_FINE) {
        struct store store = {.workspace = &cli->workspace};
        journal_replay(cli->ledger);
        sweep_store(&store, cli->ledger, sweep);
    }
    lease_close(&lease);
    free(obstacle);
    if (status == EXIT_FINE)
        (cli->json ? print_json : print_words)(sweep);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct sweep sweep = {0};
    const char *limit = NULL;
    const struct cli_option options[] = {
        {"limit", .value = &limit}, {"dry-run", 'n', .flag = &sweep.dry_run}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    return cli_end(&cli, status == EXIT_FINE ? collect(&cli, &sweep, limit) : status);
}

const struct command command_gc = {
    .name = "gc",
    .arguments = "[--limit SIZE]",
    .summary = "Evict stored versions until the store fits its limit",
    .options = "  --limit SIZE   shrink to this size instead of store_limit\n"
               "  -n, --dry-run  say what would go, and remove nothing\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
