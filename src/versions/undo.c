#include "versions/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "store/platform.h"
#include "versions/backlog.h"
#include "versions/content.h"
#include "versions/scope.h"
#include "versions/versioner.h"

enum { NEW_FOLDER_MODE = 0777, FOLDER_PERMISSIONS = S_ISGID | S_ISVTX | 0777 };

/* SQLite's and DuckDB's. */
static const char *const log_suffixes[] = {"-wal", "-journal", ".wal"};

void undo_free(struct undo *undo)
{
    for (size_t i = 0; i < undo->count; i++) {
        free(undo->steps[i].path);
        free(undo->steps[i].problem);
        free(undo->steps[i].source);
        free(undo->steps[i].spare);
        free(undo->steps[i].draft);
    }
    free(undo->steps);
}

/* Takes `problem`. */
static void fail(struct undo_step *step, char *problem)
{
    step->outcome = UNDO_FAILED;
    step->problem = problem;
}

static void fail_with_errno(struct undo_step *step)
{
    bool blocked = errno == ENOTDIR || errno == ELOOP;
    fail(step, xstrdup(blocked ? "a file or a symbolic link is where its folder should be"
                               : strerror(errno)));
}

/* A mode that someone chose after the latest recorded change is kept. */
static void keep_chosen_mode(struct undo *undo, struct undo_step *step)
{
    struct stored_version latest = {0};
    if (S_ISREG(step->wanted.mode) && S_ISREG(step->replaced.mode) &&
        ledger_load_version(undo->ledger, ledger_latest_version(undo->ledger, step->path),
                            &latest) &&
        version_looks_same(&latest.version, &step->replaced) &&
        latest.version.mode != step->replaced.mode)
        step->wanted.mode = step->replaced.mode;
    stored_version_free(&latest);
}

static bool is_in_place(const struct workspace *workspace, const struct undo_step *step)
{
    if (step->wanted.mode == 0)
        return step->replaced.mode == 0;
    /* With no ctime to go by, the comparison reads the file rather than trust its times. */
    struct version wanted = step->wanted;
    wanted.fingerprint.ctime_ns = 0;
    return (S_ISDIR(wanted.mode) || wanted.mode == step->replaced.mode) &&
           content_compare(workspace, step->path, &wanted) == CONTENT_SAME;
}

static bool is_open_to_write(const char *root, const char *path)
{
    struct safe_path place;
    safe_path_find(&place, root, path);
    int fd = safe_path_open(&place);
    bool is_open = fd >= 0 && platform_writers(fd) == WRITERS_SOME;
    fs_close(&fd);
    safe_path_close(&place);
    return is_open;
}

/* A log that is replayed onto another state of its database corrupts it. */
static bool parts_database_from_log(const struct undo *undo, const char *root, const char *path)
{
    bool parts = false;
    for (size_t i = 0; i < COUNT_OF(log_suffixes) && !parts; i++) {
        char *log = xasprintf("%s%s", path, log_suffixes[i]);
        struct version there = version_on_disk(root, log);
        bool has_log = S_ISREG(there.mode);
        parts =
            (has_log && there.fingerprint.size > 0 && !undo_find_step(undo, log)) ||
            ((has_log || text_ends_with(path, log_suffixes[i])) && is_open_to_write(root, path));
        free(log);
    }
    return parts;
}

static void examine(struct undo *undo, struct scope *scope, struct undo_step *step)
{
    const struct workspace *workspace = ledger_workspace(undo->ledger);
    /* A ledger that came with a clone could name a hook under .git. */
    if (!safe_path_is_plain(step->path) || !scope_counts(scope, step->path, false)) {
        fail(step, xstrdup("it is not a data file in the workspace"));
        return;
    }
    step->replaced = version_on_disk(workspace->root, step->path);
    keep_chosen_mode(undo, step);
    const char *absence = step->wanted.mode ? content_absence(workspace, &step->wanted) : NULL;
    /* The copy was evicted after the plan was made. */
    if (absence != NULL && step->spare != NULL)
        replace_string(&step->source, xstrdup(step->spare));
    if (is_in_place(workspace, step))
        step->outcome = UNDO_UNCHANGED;
    else if (undo->is_guarded != NULL && undo->is_guarded(workspace, step->path))
        fail(step, xstrdup("this kernel's cells cannot write it, as with its safety hook"));
    else if (absence != NULL && step->source == NULL)
        fail(step, xasprintf("its old bytes were not kept: %s", absence));
    else if (!undo->force && parts_database_from_log(undo, workspace->root, step->path))
        fail(step, xstrdup("it belongs with a database's log; close the database (or open and "
                           "close it, if its program died) and try again"));
}

static const char *link_source(const char *root, const char *source, const struct safe_path *draft)
{
    struct safe_path place;
    bool linked = safe_path_find(&place, root, source) &&
                  linkat(place.folder, place.name, draft->folder, draft->name, 0) == 0;
    safe_path_close(&place);
    return linked ? NULL : strerror(errno);
}

/* With no hash, its size and time are all that lineage can know it by. */
static void give_old_time(int folder, const char *draft, const struct version *version)
{
    const int64_t second = 1000000000;
    int64_t time = version->fingerprint.mtime_ns;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {time / second, time % second}};
    utimensat(folder, draft, times, AT_SYMLINK_NOFOLLOW);
}

/* In the deepest of its folders that exists, which is on the filesystem where it will be. */
static void write_draft(const struct workspace *workspace, struct undo_step *step)
{
    char name[CONTENT_DRAFT_SIZE];
    content_draft_name(name);
    struct safe_path place = {.folder = -1};
    for (int size = (int)strlen(step->path); place.folder < 0 && size > 0;) {
        do
            size--;
        while (size > 0 && step->path[size - 1] != '/');
        replace_string(&step->draft, xasprintf("%.*s%s", size, step->path, name));
        safe_path_find(&place, workspace->root, step->draft);
    }
    const char *problem = place.folder < 0 ? strerror(errno) : NULL;
    if (problem == NULL && step->source != NULL)
        problem = link_source(workspace->root, step->source, &place);
    else if (problem == NULL)
        problem = content_draft(workspace, step->path, &step->wanted, place.folder, name);
    if (problem != NULL && step->spare != NULL &&
        link_source(workspace->root, step->spare, &place) == NULL)
        problem = NULL;
    if (problem != NULL)
        fail(step, xstrdup(problem));
    else if (step->source == NULL && step->wanted.sha256[0] == '\0')
        give_old_time(place.folder, name, &step->wanted);
    safe_path_close(&place);
}

static void prepare(const struct undo *undo, struct versioner *versioner, struct undo_step *step)
{
    const struct workspace *workspace = versioner->workspace;
    struct safe_path place;
    step->has_twin =
        safe_path_find(&place, workspace->root, step->path) && place.status.st_nlink > 1;
    safe_path_close(&place);
    step->replaced = versioner_take(versioner, step->path, KEEP_BEFORE_MOVE, &step->held);
    if (!version_is_kept(&step->replaced) && !undo->force && !step->survives)
        fail(step, xasprintf("what is there now could not be saved first (%s); move it aside, or "
                             "give --force to lose it",
                             content_absence(workspace, &step->replaced)));
    else if (step->wanted.mode != 0 && !S_ISDIR(step->wanted.mode))
        write_draft(workspace, step);
}

/* The new name of a renamed file stays unless the file is sure to get its old one back. */
static void prepare_all(struct undo *undo, struct versioner *versioner)
{
    for (size_t i = 0; i < undo->count; i++) {
        struct undo_step *step = &undo->steps[i];
        if (step->source == NULL || step->outcome == UNDO_UNCHANGED)
            continue;
        if (step->outcome == UNDO_PENDING)
            prepare(undo, versioner, step);
        struct undo_step *leaving = undo_find_step(undo, step->source);
        if (leaving != NULL && step->outcome == UNDO_PENDING)
            leaving->survives = true;
        else if (leaving != NULL && leaving->outcome == UNDO_PENDING)
            fail(leaving, xstrdup("it cannot go back to its old name"));
    }
    for (size_t i = 0; i < undo->count; i++)
        if (undo->steps[i].outcome == UNDO_PENDING && undo->steps[i].source == NULL)
            prepare(undo, versioner, &undo->steps[i]);
}

/* Takes away what must go: a rename replaces a file or a link, but neither is a folder. */
static void clear_way(const char *root, struct undo_step *step)
{
    bool is_folder = S_ISDIR(step->replaced.mode);
    if (step->replaced.mode == 0 ||
        (step->wanted.mode != 0 && is_folder == S_ISDIR(step->wanted.mode)))
        return;
    struct safe_path place;
    safe_path_find(&place, root, step->path);
    if (unlinkat(place.folder, place.name, is_folder ? AT_REMOVEDIR : 0) == 0)
        step->outcome = step->wanted.mode == 0 ? UNDO_REMOVED : UNDO_PENDING;
    else if (errno == ENOTEMPTY && step->wanted.mode == 0)
        step->outcome = UNDO_UNCHANGED;
    else
        fail_with_errno(step);
    safe_path_close(&place);
}

/* Not fchmodat, which an older glibc cannot keep from following a link. */
static bool make_folder(const struct safe_path *place, mode_t mode)
{
    if (mkdirat(place->folder, place->name, S_IRWXU) != 0)
        return false;
    int fd = openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool made = fd >= 0 && fchmod(fd, mode) == 0;
    fs_close(&fd);
    return made;
}

static void put_back(const char *root, struct undo_step *step)
{
    struct safe_path place;
    struct safe_path draft = {.folder = -1};
    bool done = safe_path_make(&place, root, step->path, NEW_FOLDER_MODE);
    if (done && S_ISDIR(step->wanted.mode))
        done = make_folder(&place, (step->wanted.mode & FOLDER_PERMISSIONS) | S_IRWXU);
    else if (done)
        done = safe_path_find(&draft, root, step->draft) &&
               renameat(draft.folder, draft.name, place.folder, place.name) == 0;
    if (done)
        step->outcome = UNDO_RESTORED;
    else
        fail_with_errno(step);
    safe_path_close(&draft);
    safe_path_close(&place);
}

static void tidy(struct versioner *versioner, struct undo_step *step)
{
    struct safe_path draft = {.folder = -1};
    /* A renamed file's draft is its only name once the new one has gone. */
    if (step->draft != NULL && safe_path_find(&draft, versioner->workspace->root, step->draft)) {
        if (step->source == NULL || draft.status.st_nlink > 1 || step->problem == NULL)
            unlinkat(draft.folder, draft.name, 0);
        else
            replace_string(&step->problem,
                           xasprintf("%s; the file is now %s", step->problem, step->draft));
    }
    safe_path_close(&draft);
    if (step->held)
        step->replaced.keeping = versioner_settle(versioner->store, &step->replaced);
    if (step->outcome == UNDO_PENDING)
        fail(step, xstrdup("the ledger could not be written"));
}

static bool note_what_goes(const struct undo *undo)
{
    struct capture capture = {0};
    for (size_t i = 0; i < undo->count; i++) {
        const struct undo_step *step = &undo->steps[i];
        struct version going = step->replaced;
        if (step->held && step->has_twin)
            going.keeping = KEEPING_TOO_LARGE;
        if (step->outcome == UNDO_PENDING)
            capture_add_change(&capture, step->path, &going, &step->wanted, false);
    }
    ledger_record_found(undo->ledger, &capture);
    capture_free(&capture);
    return ledger_fault(undo->ledger) == FAULT_NONE;
}

static void record(const struct undo *undo, const char *root)
{
    struct capture capture = {0};
    for (size_t i = 0; i < undo->count; i++) {
        const struct undo_step *step = &undo->steps[i];
        if (step->outcome != UNDO_RESTORED && step->outcome != UNDO_REMOVED)
            continue;
        struct version now = version_on_disk(root, step->path);
        memcpy(now.sha256, step->wanted.sha256, sizeof now.sha256);
        now.keeping = step->wanted.keeping;
        now.ticket = step->wanted.ticket;
        if (S_ISREG(now.mode) && now.keeping == KEEPING_STORED && now.sha256[0] == '\0')
            now.keeping = KEEPING_TOO_LARGE;
        capture_add_change(&capture, step->path, &step->replaced, &now, false);
    }
    ledger_record_command(undo->ledger, CAPTURE_RESTORE, &capture);
    capture_free(&capture);
}

/* The steps are in the order of their paths, so a folder comes before what it holds. */
static void carry_out(struct undo *undo)
{
    const struct workspace *workspace = ledger_workspace(undo->ledger);
    struct versioner versioner;
    versioner_init(&versioner, workspace, undo->settings);
    prepare_all(undo, &versioner);
    bool noted = note_what_goes(undo);
    for (size_t i = undo->count; noted && i-- > 0;)
        if (undo->steps[i].outcome == UNDO_PENDING)
            clear_way(workspace->root, &undo->steps[i]);
    for (size_t i = 0; noted && i < undo->count; i++)
        if (undo->steps[i].outcome == UNDO_PENDING)
            put_back(workspace->root, &undo->steps[i]);
    for (size_t i = 0; i < undo->count; i++)
        tidy(&versioner, &undo->steps[i]);
    record(undo, workspace->root);
    if (versioner_end_round(&versioner))
        backlog_finish(versioner.store, undo->ledger);
    versioner_free(&versioner);
}

void undo_run(struct undo *undo)
{
    struct settings no_patterns = {0};
    struct scope *scope = scope_new(ledger_workspace(undo->ledger), &no_patterns);
    for (size_t i = 0; i < undo->count; i++) {
        struct undo_step *step = &undo->steps[i];
        if (step->outcome == UNDO_PENDING)
            examine(undo, scope, step);
        if (undo->dry_run && step->outcome == UNDO_PENDING)
            step->outcome = step->wanted.mode ? UNDO_RESTORED : UNDO_REMOVED;
    }
    scope_destroy(scope);
    if (!undo->dry_run)
        carry_out(undo);
}
