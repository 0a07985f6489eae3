/* What `restore` says: which content is in place now, what it replaced, and what is older still. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/commands/restore.h"
#include "cli/print.h"
#include "ledger/read/lineage.h"
#include "versions/versioner.h"

enum { MOST_STEPS_SHOWN = 20, MOST_STATES_SHOWN = 5 };

static const char *const outcome_names[] = {[UNDO_RESTORED] = "restored",
                                            [UNDO_REMOVED] = "removed",
                                            [UNDO_UNCHANGED] = "unchanged",
                                            [UNDO_FAILED] = "failed"};

static void add_doer(struct buf *out, struct ledger *ledger, const struct change_summary *change)
{
    char cell_id[SHORT_ID_SIZE];
    ledger_capture_cell_id(ledger, change->capture, cell_id);
    if (cell_id[0] != '\0')
        buf_puts(out, name_cell(ledger, cell_id).text);
    else
        buf_puts(out, change->kind == CAPTURE_COMMAND ? "a command's -o" : "background activity");
}

void restore_announce(const struct cli *cli, const struct undo *undo, const struct past *past)
{
    const char *argument = cli->operands.items[0];
    size_t turn = past->turns[past->back - 1];
    struct buf doer = {0};
    add_doer(&doer, cli->ledger, &past->changes[turn]);
    print_note(STYLE_FAINT, "%s what %s did to %s%s:", undo->dry_run ? "Would undo" : "Undoing",
               doer.data, argument, past->back > 1 ? ", and all that followed" : "");
    size_t idle = 0;
    for (size_t i = 0; i < past->turns[0]; i++)
        idle += past->changes[i].kind != CAPTURE_RESTORE;
    if (idle > 0 && past->back == 1)
        print_note(STYLE_FAINT, "(%zu later write%s changed nothing)", idle, idle == 1 ? "" : "s");
    buf_free(&doer);
}

/* As "v3, 19 B, written by" and the cell. */
static void add_content(struct buf *out, struct ledger *ledger, int64_t id)
{
    struct stored_version stored = {0};
    ledger_load_version(ledger, id, &stored);
    buf_printf(out, "%s, ", name_version(ledger, id).text);
    if (S_ISLNK(stored.version.mode))
        buf_puts(out, "a link");
    else
        text_add_size(out, (uint64_t)stored.version.fingerprint.size);
    if (ledger_load_version(ledger, ledger_made_version(ledger, id), &stored) && stored.cell_id[0])
        buf_printf(out, ", written by %s", name_cell(ledger, stored.cell_id).text);
    stored_version_free(&stored);
}

/* 0 when nothing was there, or a dry run met what is not on record. */
static int64_t replaced_version(struct ledger *ledger, const struct undo_step *step)
{
    bool is_replaced = step->outcome == UNDO_RESTORED || step->outcome == UNDO_REMOVED;
    return is_replaced && step->replaced.mode != 0
               ? ledger_version_by_fingerprint(ledger, step->path, &step->replaced.fingerprint)
               : 0;
}

static void add_number_member(struct buf *out, const char *key, int64_t number, bool is_known)
{
    if (is_known)
        json_add_count_member(out, key, number);
    else
        json_add_text_member(out, key, NULL);
}

static void print_json(struct ledger *ledger, const struct undo_step *step, const struct past *past)
{
    struct buf line = {0};
    int64_t replaced = replaced_version(ledger, step);
    buf_putc(&line, '{');
    json_add_key(&line, "path");
    json_add_path(&line, step->path);
    json_add_text_member(&line, "outcome", outcome_names[step->outcome]);
    add_number_member(&line, "version", step->version, step->version != 0);
    json_add_text_member(&line, "problem", step->problem);
    add_number_member(&line, "size", step->wanted.fingerprint.size, step->version != 0);
    json_add_text_member(&line, "sha256", step->wanted.sha256[0] ? step->wanted.sha256 : NULL);
    add_number_member(&line, "replaced", replaced, replaced != 0);
    add_number_member(&line, "older", (int64_t)(past->turn_count - past->back), past->back != 0);
    buf_putc(&line, '}');
    print_line(&line);
}

static void add_replaced(struct buf *line, const struct undo *undo, const struct undo_step *step)
{
    int64_t id = replaced_version(undo->ledger, step);
    text_add_size(line, (uint64_t)step->replaced.fingerprint.size);
    if (undo->dry_run)
        return;
    if (id != 0 && (version_is_kept(&step->replaced) || step->survives))
        buf_printf(line, step->survives ? " (%s)" : ", kept as %s",
                   name_version(undo->ledger, id).text);
    else
        buf_puts(line, ", not kept");
}

static void print_step(const struct undo *undo, const struct undo_step *step)
{
    struct buf line = {0};
    if (step->outcome == UNDO_RESTORED) {
        buf_printf(&line, "%s %s (", undo->dry_run ? "would restore" : "restored", step->path);
        add_content(&line, undo->ledger, step->version);
        buf_putc(&line, ')');
        if (step->replaced.mode != 0 && !S_ISDIR(step->replaced.mode)) {
            buf_puts(&line, " in place of ");
            add_replaced(&line, undo, step);
        }
    } else if (step->outcome == UNDO_REMOVED) {
        buf_printf(&line,
                   "%s %s, which was not there then: ", undo->dry_run ? "would remove" : "removed",
                   step->path);
        add_replaced(&line, undo, step);
    } else if (step->version != 0) {
        buf_printf(&line, "nothing changed: %s already holds ", step->path);
        add_content(&line, undo->ledger, step->version);
    } else {
        buf_printf(&line, "nothing changed: %s was not there then, and is gone already",
                   step->path);
    }
    print_note(step->outcome == UNDO_UNCHANGED ? STYLE_FAINT : STYLE_PLAIN, "%s", line.data);
    buf_free(&line);
}

static bool is_of_folder(const struct undo_step *step)
{
    return S_ISDIR(step->wanted.mode ? step->wanted.mode : step->replaced.mode);
}

/* Only the outermost are named. One that stays is such as a renamed repository, with its .git. */
static size_t print_folders(const struct undo *undo)
{
    const struct undo_step *outermost = NULL;
    size_t count = 0;
    for (const struct undo_step *step = undo->steps; step < undo->steps + undo->count; step++) {
        bool stays = step->outcome == UNDO_UNCHANGED && step->wanted.mode == 0;
        if (!is_of_folder(step) || step->outcome == UNDO_FAILED ||
            (step->outcome == UNDO_UNCHANGED && !stays) ||
            (outermost && outermost->outcome == step->outcome &&
             fs_path_within(outermost->path, step->path)))
            continue;
        outermost = step;
        if (++count > MOST_STEPS_SHOWN)
            break;
        if (stays)
            print_note(STYLE_WARNING, "%s stays, since it holds other files", step->path);
        else if (step->outcome == UNDO_REMOVED)
            print_note(STYLE_PLAIN, "%s the folder %s, which was not there then",
                       undo->dry_run ? "would remove" : "removed", step->path);
        else
            print_note(STYLE_PLAIN, "%s the folder %s", undo->dry_run ? "would make" : "made",
                       step->path);
    }
    return count;
}

/* Of many files, those that were in place already are only counted. */
static void print_steps(const struct undo *undo)
{
    size_t totals[COUNT_OF(outcome_names)] = {0};
    size_t shown = print_folders(undo);
    size_t files = 0;
    for (const struct undo_step *step = undo->steps; step < undo->steps + undo->count; step++) {
        if (is_of_folder(step) && step->outcome != UNDO_FAILED)
            continue;
        files++;
        totals[step->outcome]++;
        if (step->outcome == UNDO_FAILED || (step->outcome == UNDO_UNCHANGED && undo->count > 1))
            continue;
        if (shown++ < MOST_STEPS_SHOWN)
            print_step(undo, step);
    }
    if (shown == 0 && totals[UNDO_FAILED] == 0)
        print_note(STYLE_FAINT, "nothing changed: all is as it was then");
    else if (files > 1)
        print_note(STYLE_PLAIN, "%s: %zu restored, %zu removed, %zu already in place, %zu failed.",
                   undo->dry_run ? "It would be" : "In all", totals[UNDO_RESTORED],
                   totals[UNDO_REMOVED], totals[UNDO_UNCHANGED], totals[UNDO_FAILED]);
}

static void add_deeds(struct buf *line, const struct change_summary *change)
{
    const char *const verbs[] = {"made", "changed", "removed"};
    const int64_t counts[] = {change->created, change->changed, change->removed};
    for (size_t i = 0, told = 0; i < COUNT_OF(verbs); i++)
        if (counts[i] > 0)
            buf_printf(line, "%s %s %lld file%s", told++ ? "," : ", which", verbs[i],
                       (long long)counts[i], counts[i] == 1 ? "" : "s");
}

void restore_list_states(const struct cli *cli, const struct past *past, size_t first)
{
    if (first < past->turn_count)
        print_note(STYLE_FAINT, "Older states of %s:", cli->operands.items[0]);
    for (size_t i = first; i < past->turn_count && i < first + MOST_STATES_SHOWN; i++) {
        const struct change_summary *change = &past->changes[past->turns[i]];
        bool is_of_file =
            change->is_of_path && change->created + change->changed + change->removed > 0;
        struct buf line = {0};
        buf_printf(&line, "  --back %zu  ", i + 1);
        if (is_of_file && change->before != 0) {
            add_content(&line, cli->ledger, change->before);
        } else {
            buf_puts(&line, is_of_file ? "no file, as before " : "as before ");
            add_doer(&line, cli->ledger, change);
            buf_puts(&line, " at ");
            format_time(&line, change->time);
            if (!is_of_file)
                add_deeds(&line, change);
        }
        print_note(STYLE_PLAIN, "%s", line.data);
        buf_free(&line);
    }
    if (past->turn_count > first + MOST_STATES_SHOWN)
        print_note(STYLE_FAINT, "  and so on, to --back %zu", past->turn_count);
}

static void print_doubt(const struct past *past)
{
    for (size_t i = 0; i < past->back; i++) {
        const struct change_summary *change = &past->changes[past->turns[i]];
        if (change->is_partial && !change->is_of_path) {
            print_note(STYLE_WARNING, "The evidence is partial, so more may have been changed or "
                                      "removed than is on record.");
            return;
        }
    }
}

enum exit_status restore_report(const struct cli *cli, const struct undo *undo,
                                const struct past *past)
{
    enum exit_status status = EXIT_FINE;
    for (const struct undo_step *step = undo->steps; step < undo->steps + undo->count; step++) {
        if (step->outcome == UNDO_FAILED)
            status = cli_fail("cannot restore %s: %s", step->path, step->problem);
        if (cli->json && (!is_of_folder(step) || step->outcome == UNDO_FAILED))
            print_json(cli->ledger, step, past);
    }
    if (status != EXIT_FINE)
        cli_fail("`cellgate versions %s` shows which versions are kept, and --version picks one",
                 cli->operands.items[0]);
    if (cli->json)
        return status;
    print_steps(undo);
    print_doubt(past);
    if (past->back > 0)
        restore_list_states(cli, past, past->back);
    return status;
}
