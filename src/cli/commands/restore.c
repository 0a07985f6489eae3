/* cellgate restore: chooses the state to go back to. */
#include "cli/commands/restore.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/commands/versions.h"
#include "versions/content.h"
#include "versions/lease.h"

struct request {
    const char *version;
    size_t back; /* 0 when --back is not given */
};

/* Running a cell again after a restore does not make the state before it two. */
static bool found_the_same(struct ledger *ledger, const struct change_summary *one,
                           const struct change_summary *other)
{
    if (!one->is_of_path || !other->is_of_path)
        return false;
    struct stored_version first = {0};
    struct stored_version second = {0};
    ledger_load_version(ledger, one->before, &first);
    ledger_load_version(ledger, other->before, &second);
    bool is_same =
        first.version.mode == second.version.mode &&
        (first.id == second.id ||
         (first.version.sha256[0] != '\0' && text_is(first.version.sha256, second.version.sha256)));
    stored_version_free(&first);
    stored_version_free(&second);
    return is_same;
}

/* Where no write had an effect, the latest still knows the content, which may be lost since. */
static void find_turns(struct ledger *ledger, struct past *past)
{
    past->changes = ledger_summarise_changes(ledger, past->path, &past->change_count);
    for (size_t i = 0; i < past->change_count; i++) {
        const struct change_summary *change = &past->changes[i];
        if (change->kind != CAPTURE_RESTORE && change->has_effect &&
            (past->turn_count == 0 ||
             !found_the_same(ledger, change, &past->changes[past->turns[past->turn_count - 1]])))
            ARRAY_ADD(past->turns, past->turn_count, i);
    }
    for (size_t i = 0; i < past->change_count && past->turn_count == 0; i++)
        if (past->changes[i].kind != CAPTURE_RESTORE)
            ARRAY_ADD(past->turns, past->turn_count, i);
}

/* --back names a state, so it undoes earlier restores too. Without it, one turn is reversed. */
static enum exit_status plan_turns(const struct cli *cli, struct undo *undo, struct past *past,
                                   size_t back)
{
    const char *argument = cli->operands.items[0];
    find_turns(cli->ledger, past);
    if (past->turn_count == 0) {
        undo_add_unkept(undo, 0, INT64_MAX, past->path);
        return undo->count > 0 ? EXIT_FINE
                               : cli_fail("no cell has changed %s, so there is nothing to undo; "
                                          "`cellgate versions %s` lists what cells read, and "
                                          "--version brings one back",
                                          argument, argument);
    }
    if (back > past->turn_count) {
        if (!cli->json)
            restore_list_states(cli, past, 0);
        return cli_fail("%s goes no further than --back %zu; give that number or a lower one",
                        argument, past->turn_count);
    }
    past->back = back ? back : 1;
    size_t turn = past->turns[past->back - 1];
    struct row_list captures = {0};
    for (size_t i = back ? 0 : turn; i <= turn; i++)
        row_list_add(&captures, past->changes[i].capture);
    undo_add_captures(undo, &captures, past->path);
    undo_add_unkept(undo, past->changes[turn].capture, INT64_MAX, past->path);
    row_list_free(&captures);
    if (!cli->json)
        restore_announce(cli, undo, past);
    return EXIT_FINE;
}

static enum exit_status plan(const struct cli *cli, struct undo *undo, struct past *past,
                             const struct request *request)
{
    if (past->path[0] == '/')
        return cli_fail("%s leads outside the workspace, where no bytes are kept and nothing is "
                        "restored; `cellgate versions` on it shows which cells changed it",
                        cli->operands.items[0]);
    if (request->version == NULL)
        return plan_turns(cli, undo, past, request->back);
    int64_t id = cli_find_version(cli, past->path, request->version);
    undo_add_version(undo, id);
    return id ? EXIT_FINE : EXIT_NO;
}

static enum exit_status restore(struct cli *cli, struct undo *undo, const struct request *request)
{
    struct past past = {0};
    undo->is_guarded = cli_is_guarded;
    if (undo->force && cli_is_confined())
        return cli_fail("--force loses bytes for good, so it is not for this kernel's cells; leave "
                        "it out, or have a person run `cellgate restore` in a terminal");
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    undo->ledger = cli->ledger;
    undo->settings = &cli->settings;
    struct lease lease = {.fd = -1};
    char *obstacle = undo->dry_run ? NULL : lease_wait(&lease, cli->ledger);
    enum exit_status status = obstacle ? cli_fail("%s", obstacle) : EXIT_FINE;
    if (status == EXIT_FINE) {
        content_catch_up(cli->ledger, &cli->settings);
        past.path = versions_path(cli, cli->operands.items[0]);
        status = plan(cli, undo, &past, request);
    }
    if (status == EXIT_FINE)
        undo_run(undo);
    lease_close(&lease);
    free(obstacle);
    if (status == EXIT_FINE)
        status = restore_report(cli, undo, &past);
    free(past.path);
    free(past.changes);
    free(past.turns);
    return status;
}

static enum exit_status read_back(const struct cli *cli, const char *back, struct request *request)
{
    char *end;
    long long count = strtoll(back, &end, 10);
    if (*end != '\0' || count < 1)
        return cli_usage_error(cli, "--back takes a number from 1, not '%s'", back);
    request->back = (size_t)count;
    return request->version ? cli_usage_error(cli, "give only one of --back and --version")
                            : EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct undo undo = {0};
    struct request request = {0};
    const char *back = NULL;
    const struct cli_option options[] = {{"back", .value = &back},
                                         {"version", .value = &request.version},
                                         {"dry-run", 'n', .flag = &undo.dry_run},
                                         {"force", .flag = &undo.force},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
    if (status == EXIT_FINE && back != NULL)
        status = read_back(&cli, back, &request);
    if (status == EXIT_FINE)
        status = restore(&cli, &undo, &request);
    undo_free(&undo);
    return cli_end(&cli, status);
}

const struct command command_restore = {
    .name = "restore",
    .arguments = "PATH [--back N | --version V]",
    .summary = "Undo the latest change that a cell made to a file or folder",
    .options = "  --back N       go back to before the latest N changes\n"
               "  --version V    bring back this version: v2, its id, or the start of its SHA-256\n"
               "  -n, --dry-run  say what would change, and change nothing\n"
               "  --force        replace even a file that cannot be saved first\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
