/*
 * Which cells of different shells may run side by side. Python's may, and a command that only reads
 * may run beside them. Cells begin one at a time, so that the runner has them in the ledger's
 * order.
 */
#include "base/text.h"
#include "cell/command_line.h"
#include "cell/source.h"
#include "kernel/internal.h"

static bool needs_all_shells(const struct cell *cell)
{
    static const char *const changes[] = {"undo",    "redo", "recover", "refresh",
                                          "restore", "gc",   "forget",  "attach"};
    if (!cell->record->is_command)
        return cell->record->language != LANGUAGE_PYTHON;
    struct strv lines = {0};
    bool changes_something = false;
    source_commands(cell->source, cell->source_size, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        struct strv words = {0};
        struct strv names = {0};
        command_line_split(lines.items[i], cell->record->language, NULL, &words, &names);
        for (size_t j = 0; j < words.count; j++)
            changes_something |= text_choice(words.items[j], changes, COUNT_OF(changes)) >= 0;
        strv_free(&words);
        strv_free(&names);
    }
    strv_free(&lines);
    return changes_something;
}

/* The cell of that shell which has its turn, or NULL. */
static struct execution *holder_in(const struct shell *shell)
{
    struct execution *execution = outermost_execution(shell);
    return execution != NULL && execution->turn == TURN_TAKEN ? execution : NULL;
}

static bool is_in_the_way(const struct execution *other, const struct execution *execution)
{
    bool are_commands[] = {other->cell.record->is_command, execution->cell.record->is_command};
    if (other->needs_all_shells || execution->needs_all_shells)
        return true;
    if (are_commands[0] || are_commands[1])
        return are_commands[0] && are_commands[1];
    return !other->running || !other->cell.record->executed;
}

/* Says why, unless the wait is only for the other to begin or end. */
static void begin_waiting(struct execution *execution, const struct execution *other)
{
    if (execution->turn != TURN_AWAITED && (other->needs_all_shells || execution->needs_all_shells))
        output_notice(&execution->target, "Waiting for the cell that runs in another shell.");
    execution->turn = TURN_AWAITED;
}

bool turn_take(struct execution *execution)
{
    const struct shell *first = &execution->kernel->shell;
    /* A replay runs within its command's turn. */
    if (execution->outer != NULL) {
        execution->needs_all_shells = true;
        return true;
    }
    if (execution->turn == TURN_NOT_ASKED)
        execution->needs_all_shells = needs_all_shells(&execution->cell);
    for (const struct shell *shell = first; shell != NULL; shell = shell->next) {
        if (holder_in(shell) != NULL && is_in_the_way(holder_in(shell), execution)) {
            begin_waiting(execution, holder_in(shell));
            return false;
        }
    }
    for (const struct shell *shell = first; shell != NULL; shell = shell->next) {
        struct execution *other = holder_in(shell);
        if (other != NULL && !other->cell.record->is_command && !execution->cell.record->is_command)
            other->overlaps = execution->overlaps = true;
    }
    execution->turn = TURN_TAKEN;
    return true;
}

bool turn_is_withheld(const struct shell *shell)
{
    for (const struct shell *other = &shell->kernel->shell; other != NULL; other = other->next) {
        const struct execution *holder = other != shell ? holder_in(other) : NULL;
        if (holder != NULL && holder->needs_all_shells && holder->cell.record->is_command)
            return true;
    }
    return false;
}
