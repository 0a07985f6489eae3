#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands/versions.h"
#include "cli/print.h"
#include "versions/content.h"
#include "versions/lease.h"
#include "versions/undo.h"

enum { MOST_STEPS_SHOWN = 20 };

static const char *const outcome_names[] = {[UNDO_RESTORED] = "restored",
                                            [UNDO_REMOVED] = "removed",
                                            [UNDO_UNCHANGED] = "unchanged",
                                            [UNDO_FAILED] = "failed"};

static enum exit_status plan(const struct cli *cli, struct undo *undo, const char *path,
                             const char *version)
{
    const char *argument = cli->operands.items[0];
    if (path[0] == '/')
        return cli_fail("%s leads outside the workspace, where no bytes are kept and nothing is "
                        "restored",
                        argument);
    if (version != NULL) {
        int64_t id = versions_find(cli, path, version);
        if (id == 0)
            return EXIT_NO;
        undo_add_version(undo, id);
        return EXIT_FINE;
    }
    int64_t capture = ledger_latest_change(cli->ledger, path);
    if (capture == 0)
        return cli_fail("no cell has changed %s, so there is nothing to undo; --version brings "
                        "back one that a cell read",
                        argument);
    char cell_id[SHORT_ID_SIZE];
    ledger_capture_cell_id(cli->ledger, capture, cell_id);
    if (!cli->json)
        print_note(STYLE_FAINT, "%s what %s%s did to %s:", undo->dry_run ? "Would undo" : "Undoing",
                   cell_id[0] ? "cell " : "background activity", cell_id, argument);
    undo_add_changes(undo, capture, path);
    return EXIT_FINE;
}

static void print_json(const struct undo_step *step)
{
    struct buf line = {0};
    json_t *path = json_from_path(step->path);
    json_t *version = step->version ? json_integer(step->version) : json_null();
    buf_putc(&line, '{');
    json_add_value_member(&line, "path", path);
    json_add_text_member(&line, "outcome", outcome_names[step->outcome]);
    json_add_value_member(&line, "version", version);
    json_add_text_member(&line, "problem", step->problem);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
    json_decref(version);
    json_decref(path);
}

static void print_step(const struct undo_step *step, bool dry_run)
{
    if (step->outcome == UNDO_RESTORED)
        print_note(STYLE_PLAIN, "%s %s (version %lld)", dry_run ? "would restore" : "restored",
                   step->path, (long long)step->version);
    else if (step->outcome == UNDO_REMOVED)
        print_note(STYLE_PLAIN, "%s %s, which was new; `restore --version` brings it back",
                   dry_run ? "would remove" : "removed", step->path);
    else
        print_note(STYLE_FAINT, "%s is already as it was", step->path);
}

/* Such as the new name of a renamed repository, which keeps its .git. */
static void print_folders_left(const struct undo *undo)
{
    const char *outermost = NULL;
    for (size_t i = 0; i < undo->count; i++) {
        const struct undo_step *step = &undo->steps[i];
        if (step->outcome != UNDO_UNCHANGED || step->wanted.mode != 0 ||
            !S_ISDIR(step->replaced.mode) || (outermost && fs_path_within(outermost, step->path)))
            continue;
        outermost = step->path;
        print_note(STYLE_WARNING, "%s stays, since it holds other files", step->path);
    }
}

static enum exit_status report(const struct cli *cli, const struct undo *undo)
{
    enum exit_status status = EXIT_FINE;
    size_t files = 0;
    for (size_t i = 0; i < undo->count; i++) {
        const struct undo_step *step = &undo->steps[i];
        bool is_folder = S_ISDIR(step->wanted.mode ? step->wanted.mode : step->replaced.mode);
        if (step->outcome == UNDO_FAILED)
            status = cli_fail("cannot restore %s: %s", step->path, step->problem);
        if (cli->json && (!is_folder || step->outcome == UNDO_FAILED))
            print_json(step);
        else if (!is_folder && step->outcome != UNDO_FAILED && ++files <= MOST_STEPS_SHOWN)
            print_step(step, undo->dry_run);
    }
    if (files > MOST_STEPS_SHOWN)
        print_note(STYLE_PLAIN, "and %zu more files", files - MOST_STEPS_SHOWN);
    if (!cli->json)
        print_folders_left(undo);
    return status;
}

static enum exit_status restore(struct cli *cli, struct undo *undo, const char *version)
{
    undo->is_guarded = cli_is_guarded;
    if (undo->force && cli_is_confined())
        return cli_fail("--force loses bytes for good, so it is not for this kernel's cells");
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    undo->ledger = cli->ledger;
    undo->settings = &cli->settings;
    struct lease lease = {.fd = -1};
    char *obstacle = undo->dry_run ? NULL : lease_wait(&lease, cli->ledger);
    enum exit_status status = obstacle ? cli_fail("%s", obstacle) : EXIT_FINE;
    if (status == EXIT_FINE) {
        content_catch_up(cli->ledger, &cli->settings);
        char *path = versions_path(cli, cli->operands.items[0]);
        status = plan(cli, undo, path, version);
        free(path);
    }
    if (status == EXIT_FINE)
        undo_run(undo);
    lease_close(&lease);
    free(obstacle);
    return status == EXIT_FINE ? report(cli, undo) : status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct undo undo = {0};
    const char *version = NULL;
    const struct cli_option options[] = {{"version", .value = &version},
                                         {"dry-run", 'n', .flag = &undo.dry_run},
                                         {"force", .flag = &undo.force},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
    if (status == EXIT_FINE)
        status = restore(&cli, &undo, version);
    undo_free(&undo);
    return cli_end(&cli, status);
}

const struct command command_restore = {
    .name = "restore",
    .arguments = "PATH [--version V]",
    .summary = "Undo the latest change that a cell made to a file or folder",
    .options = "  --version V    bring back this version: its number, or the start of its SHA-256\n"
               "  -n, --dry-run  say what would change, and change nothing\n"
               "  --force        replace even a file that cannot be saved first\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
