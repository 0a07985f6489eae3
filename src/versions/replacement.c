#include "versions/replacement.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "versions/backlog.h"
#include "versions/content.h"
#include "versions/scope.h"
#include "versions/versioner.h"

bool replacement_is_due(struct ledger *ledger, const struct settings *settings, const char *path)
{
    const struct workspace *workspace = ledger_workspace(ledger);
    struct scope *scope = scope_new(workspace, settings);
    bool is_due = safe_path_is_plain(path) && scope_counts(scope, path, false) &&
                  version_on_disk(workspace->root, path).mode != 0;
    scope_destroy(scope);
    return is_due;
}

/* The old version is in the ledger before it leaves the disk. */
static char *rename_over(struct ledger *ledger, const char *path, const struct version *old,
                         int folder, const char *draft)
{
    if (!version_is_kept(old))
        return xasprintf("what is there could not be saved first (%s); remove it, or choose "
                         "another name",
                         content_absence(ledger_workspace(ledger), old));
    struct capture capture = {0};
    capture_add_change(&capture, path, old, &(struct version){0}, false);
    ledger_record_found(ledger, &capture);
    capture_free(&capture);
    if (ledger_fault(ledger) != FAULT_NONE)
        return xstrdup("what is there could not be entered in the ledger first");
    const char *slash = strrchr(path, '/');
    return renameat(folder, draft, folder, slash ? slash + 1 : path) == 0
               ? NULL
               : xstrdup(strerror(errno));
}

char *replacement_make(struct ledger *ledger, const struct settings *settings, const char *path,
                       int folder, const char *draft)
{
    const struct workspace *workspace = ledger_workspace(ledger);
    struct versioner versioner;
    versioner_init(&versioner, workspace, settings);
    bool held = false;
    struct version old = versioner_take(&versioner, path, KEEP_BEFORE_REMOVAL, &held);
    char *problem = rename_over(ledger, path, &old, folder, draft);
    if (held)
        old.keeping = versioner_settle(versioner.store, &old);
    if (problem == NULL) {
        struct capture capture = {0};
        struct version new = versioner_take(&versioner, path, KEEP_PRESENT, NULL);
        capture_add_change(&capture, path, &old, &new, false);
        ledger_record_command(ledger, CAPTURE_COMMAND, &capture);
        capture_free(&capture);
    }
    if (versioner_end_round(&versioner))
        backlog_finish(versioner.store, ledger);
    versioner_free(&versioner);
    return problem;
}
