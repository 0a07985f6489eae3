#include "versions/wants.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "ledger/read/files.h"
#include "snapshot/manifest.h"
#include "versions/journal.h"
#include "versions/versioner.h"

struct visitor {
    const struct workspace *workspace;
    want_fn *visit;
    void *context;
};

static enum worth worth_of_version(const struct workspace *workspace, const struct stored_use *use)
{
    if (use->pinned)
        return WORTH_PINNED;
    struct version now = version_on_disk(workspace->root, use->path);
    if (version_looks_same(&now, use->version))
        return WORTH_ON_DISK;
    return use->is_middle ? WORTH_MIDDLE_VERSION : WORTH_SOLE_COPY;
}

static void visit_use(void *context, const struct stored_use *use)
{
    const struct visitor *visitor = context;
    char name[STORE_NAME_SIZE];
    struct want want = {.name = name, .label = use->path, .time = use->time};
    if (use->version == NULL) {
        const char *slash = strrchr(use->path, '/');
        snprintf(name, sizeof name, FIGURES_FOLDER "%s", slash ? slash : "");
        want.label = "figures";
        want.worth = use->pinned ? WORTH_PINNED : WORTH_FIGURE;
    } else if (version_is_kept(use->version) && use->version->mode != 0 &&
               !S_ISDIR(use->version->mode)) {
        version_name(use->version, name);
        want.worth = worth_of_version(visitor->workspace, use);
        want.size = use->version->fingerprint.size;
        want.may_be_absent = use->version->keeping == KEEPING_PENDING;
    } else {
        return;
    }
    visitor->visit(visitor->context, &want);
}

void wants_of_capture(const struct workspace *workspace, const struct capture *capture, bool pinned,
                      want_fn *visit, void *context)
{
    struct visitor visitor = {workspace, visit, context};
    struct stored_use use = {.time = clock_wall(), .pinned = pinned};
    for (size_t i = 0; i < capture->input_count; i++) {
        use.path = capture->inputs[i].path;
        use.version = &capture->inputs[i].version;
        visit_use(&visitor, &use);
    }
    for (size_t i = 0; i < capture->change_count; i++) {
        use.path = capture->changes[i].path;
        use.version = &capture->changes[i].before;
        visit_use(&visitor, &use);
        use.version = &capture->changes[i].after;
        visit_use(&visitor, &use);
    }
    for (size_t i = 0; i < capture->figures.count; i++) {
        use.path = capture->figures.items[i];
        use.version = NULL;
        visit_use(&visitor, &use);
    }
}

/* In this order, since a journal goes only once the ledger has what it held. */
static void want_files(struct ledger *ledger, want_fn *visit, void *context)
{
    struct visitor visitor = {ledger_workspace(ledger), visit, context};
    journal_each_use(visitor.workspace, visit_use, &visitor);
    ledger_each_stored_use(ledger, visit_use, &visitor);
}

static want_source_fn *const sources[] = {
    want_files,
    manifest_list_wants,
};

bool wants_list(void *ledger, want_fn *visit, void *context)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i](ledger, visit, context);
    return ledger_fault(ledger) == FAULT_NONE;
}
