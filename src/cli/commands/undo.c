/* cellgate undo and redo: variables and files, back to how they were just before a cell. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/print.h"
#include "cli/subject.h"
#include "replay/history.h"
#include "replay/rewinding.h"
#include "replay/staging.h"
#include "versions/content.h"
#include "versions/journal.h"
#include "versions/lease.h"

enum { MOST_NAMED = 20 };

struct work {
    struct cli cli;
    bool dry_run;
    bool trust;
    int64_t session;
    int64_t own;
    struct rewind rewind;
    struct record *subject; /* the cell that is undone, or whose undo is */
    struct restoration restoration;
    struct undo files;
    struct strv left; /* sentences on what is not taken back */
};

static bool is_told(const struct goal *goal)
{
    return name_is_variable(goal->name) && !goal->was_same &&
           !(goal->is_doubted && !goal->is_met && goal->need.supply.group == NULL);
}

static bool is_file_told(const struct undo_step *step)
{
    bool is_folder = S_ISDIR(step->wanted.mode ? step->wanted.mode : step->replaced.mode);
    return step->outcome == UNDO_FAILED || (!is_folder && step->outcome != UNDO_UNCHANGED);
}

static const char *goal_state(const struct goal *goal)
{
    return !goal->is_met ? "missing" : goal->is_removal ? "removed" : "restored";
}

static const char *file_state(const struct undo_step *step)
{
    return step->outcome == UNDO_FAILED    ? "failed"
           : step->outcome == UNDO_REMOVED ? "removed"
                                           : "restored";
}

static void print_json(struct work *work)
{
    json_t *variables = json_array();
    json_t *files = json_array();
    for (size_t i = 0; i < work->restoration.goal_count; i++) {
        const struct goal *goal = &work->restoration.goals[i];
        char *remark = restoration_remark(&work->restoration, goal);
        if (is_told(goal))
            json_array_append_new(variables,
                                  json_pack("{so ss ss so}", "name", json_from_text(goal->name),
                                            "language", language_names[goal->language], "state",
                                            goal_state(goal), "remark", json_from_text(remark)));
        free(remark);
    }
    for (const struct undo_step *step = work->files.steps;
         step < work->files.steps + work->files.count; step++)
        if (is_file_told(step))
            json_array_append_new(files, json_pack("{so ss so}", "path", json_from_path(step->path),
                                                   "outcome", file_state(step), "problem",
                                                   json_from_text(step->problem)));
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "cell_id", work->subject->cell_id);
    json_add_flag_member(&line, "done", !work->dry_run);
    json_add_value_member(&line, "variables", variables);
    json_add_value_member(&line, "files", files);
    json_add_strings_member(&line, "notices", &work->left);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
    json_decref(variables);
    json_decref(files);
}

static void add_item(struct buf *list, size_t *count, const char *item)
{
    if (++*count <= MOST_NAMED)
        buf_printf(list, "%s%s", *count > 1 ? ", " : "", item);
}

static void print_list(const struct work *work, const char *state)
{
    struct buf list = {0};
    size_t count = 0;
    for (size_t i = 0; i < work->restoration.goal_count; i++) {
        const struct goal *goal = &work->restoration.goals[i];
        if (is_told(goal) && text_is(goal_state(goal), state))
            add_item(&list, &count, goal->name);
    }
    for (size_t i = 0; i < work->files.count; i++) {
        const struct undo_step *step = &work->files.steps[i];
        char *item = xasprintf("the file %s", step->path);
        if (is_file_told(step) && text_is(file_state(step), state))
            add_item(&list, &count, item);
        free(item);
    }
    if (count > MOST_NAMED)
        buf_printf(&list, " and %zu more", count - MOST_NAMED);
    if (count > 0) {
        print_styled(STYLE_PLAIN, "  %s%s: %s", work->dry_run ? "would be " : "", state, list.data);
        putchar('\n');
    }
    buf_free(&list);
}

static void print_warning(const char *subject, const char *text)
{
    print_styled(STYLE_WARNING, "  %s%s%s", subject, *subject ? ": " : "", text);
    putchar('\n');
}

static void print_words(struct work *work)
{
    static const char *const verbs[2][2] = {{"Undid", "Redid"}, {"Would undo", "Would redo"}};
    print_styled(STYLE_PLAIN, "%s %s", verbs[work->dry_run][work->rewind.kind == REWIND_REDO],
                 name_original(work->cli.ledger, work->subject).text);
    putchar('\n');
    print_list(work, "restored");
    print_list(work, "removed");
    for (size_t i = 0; i < work->restoration.goal_count; i++) {
        const struct goal *goal = &work->restoration.goals[i];
        char *remark = is_told(goal) ? restoration_remark(&work->restoration, goal) : NULL;
        char *subject = xasprintf("%s%s", goal->name, goal->is_met ? "" : " stays as it is");
        if (remark != NULL)
            print_warning(subject, remark);
        free(subject);
        free(remark);
    }
    for (size_t i = 0; i < work->files.count; i++)
        if (work->files.steps[i].outcome == UNDO_FAILED)
            print_warning(work->files.steps[i].path, work->files.steps[i].problem);
    for (size_t i = 0; i < work->left.count; i++)
        print_warning("", work->left.items[i]);
}

/* A value that could never be saved is told of. One that was lost stops the whole. */
static enum exit_status check_goals(struct work *work)
{
    for (size_t i = 0; i < work->restoration.goal_count; i++) {
        const struct goal *goal = &work->restoration.goals[i];
        if (goal->is_met || !is_told(goal) || group_is_unsavable(goal->need.supply.group))
            continue;
        char *remark = restoration_remark(&work->restoration, goal);
        cli_fail(
            "nothing was changed, since %s cannot be brought back: %s. `%%cellgate %s --files` "
            "takes back the files alone, and `%%cellgate recover NAME --before CELL` one variable",
            goal->name, remark, work->cli.name);
        free(remark);
        return EXIT_NO;
    }
    return EXIT_FINE;
}

static enum exit_status take_files_back(struct work *work)
{
    struct ledger *ledger = work->cli.ledger;
    struct lease lease = {.fd = -1};
    struct row_list captures = {0};
    journal_replay(ledger);
    ledger_list_captures_from(ledger, work->session, work->rewind.target, work->own, &captures);
    char *obstacle = work->dry_run || captures.count == 0 ? NULL : lease_wait(&lease, ledger);
    enum exit_status status =
        obstacle ? cli_fail("nothing was changed, since %s", obstacle) : EXIT_FINE;
    if (status == EXIT_FINE && captures.count > 0)
        content_catch_up(ledger, &work->cli.settings);
    if (status == EXIT_FINE)
        rewinding_add_files(&work->files, work->session, work->rewind.target, work->own,
                            &work->left);
    if (work->files.count > 0) {
        int64_t before = ledger_latest_restore(ledger);
        undo_run(&work->files);
        int64_t after = ledger_latest_restore(ledger);
        work->rewind.capture = after != before ? after : 0;
    }
    lease_close(&lease);
    row_list_free(&captures);
    free(obstacle);
    return status;
}

static enum exit_status prepare(struct work *work, struct staging *staging)
{
    rewinding_add_goals(&work->restoration, work->rewind.target, work->own);
    restoration_plan(&work->restoration);
    if (check_goals(work) != EXIT_FINE)
        return EXIT_NO;
    if (work->dry_run)
        return EXIT_FINE;
    char *distrust = restoration_runs_code(&work->restoration)
                         ? subject_distrust(&work->cli, work->trust)
                         : NULL;
    enum exit_status status = distrust ? cli_fail("%s", distrust) : EXIT_FINE;
    free(distrust);
    if (status == EXIT_FINE)
        staging_prepare(staging);
    if (staging->is_lost)
        return cli_fail("nothing was changed. %s", staging->failure);
    return status == EXIT_FINE ? check_goals(work) : status;
}

/* The variables are got ready first, since they can still be put back if the files are refused. */
static enum exit_status go_back(struct work *work)
{
    struct staging staging = {.restoration = &work->restoration};
    enum exit_status status =
        work->rewind.parts & REWIND_VARIABLES ? prepare(work, &staging) : EXIT_FINE;
    if (status == EXIT_FINE && (work->rewind.parts & REWIND_FILES))
        status = take_files_back(work);
    if (status == EXIT_FINE && !work->dry_run)
        staging_keep(&staging, work->own, &work->rewind);
    if (status == EXIT_FINE) {
        strv_extend(&work->left, &work->restoration.notices);
        rewinding_list_lasting(work->cli.ledger, work->session, work->rewind.target, work->own,
                               &work->left);
        (work->cli.json ? print_json : print_words)(work);
    }
    if (status == EXIT_FINE && staging.is_lost)
        status = cli_fail("%s", staging.failure);
    staging_free(&staging);
    return status;
}

static int64_t find_undo_target(struct work *work)
{
    struct cli *cli = &work->cli;
    if (cli->operands.count == 0) {
        int64_t cell =
            rewinding_find_undo(&work->restoration.supplies, work->own, work->rewind.parts);
        if (cell == 0)
            cli_fail(
                "no cell of this kernel has a change left to undo; after a restart, "
                "`%%cellgate recover --before CELL` and `%%cellgate restore PATH` reach further");
        return cell;
    }
    int64_t cell = cli_find_cell(cli, cli->operands.items[0]);
    if (cell == 0 ||
        (ledger_cell_place(cli->ledger, cell).session == work->session && cell < work->own))
        return cell;
    cli_fail("%s is not an earlier cell of this kernel; for one of another, use "
             "`%%cellgate recover --before CELL` and `%%cellgate restore PATH`",
             cli->operands.items[0]);
    return 0;
}

static int64_t find_redo_target(struct work *work)
{
    int64_t in_the_way = 0;
    int64_t cell = rewinding_find_redo(&work->restoration.supplies, work->own, &in_the_way);
    struct record *undo = ledger_load_cell(work->cli.ledger, cell);
    if (undo == NULL)
        cli_fail("there is no undo to reverse; `%%cellgate undo` takes a cell back");
    else if (in_the_way != 0)
        cli_fail("a cell has changed things since the undo; `%%cellgate undo %s` goes back to "
                 "just before the undo all the same",
                 undo->cell_id);
    work->rewind.parts &= ledger_rewind_of(work->cli.ledger, cell).parts;
    record_unref(undo);
    return in_the_way ? 0 : cell;
}

static enum exit_status rewind_session(struct work *work)
{
    struct ledger *ledger = work->cli.ledger;
    bool is_live = cli_notebook_session() != NULL;
    work->session = cli_find_session(&work->cli, is_live ? "this" : "latest");
    work->own = gateway_own_cell(ledger);
    if (work->session == 0)
        return EXIT_NO;
    if (work->own == 0 && !work->dry_run)
        return cli_fail("only a notebook has variables to take back, so run `%%cellgate %s` there; "
                        "`cellgate restore PATH` brings back a file",
                        work->cli.name);
    work->own = work->own ? work->own : ROW_END;
    gateway_settle(ledger, work->session);
    restoration_init(&work->restoration, ledger, &work->cli.settings, work->session, true);
    work->files = (struct undo){.ledger = ledger,
                                .settings = &work->cli.settings,
                                .dry_run = work->dry_run,
                                .is_guarded = cli_is_guarded};
    bool is_redo = work->rewind.kind == REWIND_REDO;
    int64_t target = work->rewind.target =
        is_redo ? find_redo_target(work) : find_undo_target(work);
    work->subject =
        ledger_load_cell(ledger, is_redo ? ledger_rewind_of(ledger, target).target : target);
    enum exit_status status = work->subject ? go_back(work) : EXIT_NO;
    record_unref(work->subject);
    strv_free(&work->left);
    undo_free(&work->files);
    restoration_free(&work->restoration);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    bool is_redo = text_is(argv[0], "redo");
    struct work work = {.rewind.kind = is_redo ? REWIND_REDO : REWIND_UNDO};
    bool variables = false;
    bool files = false;
    const struct cli_option options[] = {{"variables", .flag = &variables},
                                         {"files", .flag = &files},
                                         {"dry-run", 'n', .flag = &work.dry_run},
                                         {"trust", .flag = &work.trust},
                                         {0}};
    enum exit_status status = cli_begin(&work.cli, argc, argv, options, 0, is_redo ? 0 : 1);
    work.cli.needs_no_hashes = true;
    work.rewind.parts =
        (variables || !files ? REWIND_VARIABLES : 0) | (files || !variables ? REWIND_FILES : 0);
    if (status == EXIT_FINE)
        status = cli_open_ledger(&work.cli) ? rewind_session(&work) : EXIT_NO;
    return cli_end(&work.cli, status);
}

#define OPTIONS                                                                                    \
    "  --variables    only the variables\n"                                                        \
    "  --files        only the files\n"                                                            \
    "  -n, --dry-run  say what would change, and change nothing\n"                                 \
    "  --trust        run code from a ledger that your own kernels did not make\n"

const struct command command_undo = {
    .name = "undo",
    .arguments = "[CELL] [--variables] [--files] [--dry-run] [--trust]",
    .summary = "In a notebook, take variables and files back to just before a cell",
    .options = OPTIONS "\n" CELL_HELP "        By default the latest cell that changed any.\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};

const struct command command_redo = {
    .name = "redo",
    .arguments = "[--variables] [--files] [--dry-run] [--trust]",
    .summary = "In a notebook, reverse an undo",
    .options = OPTIONS,
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
