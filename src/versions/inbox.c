#include "versions/inbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "config/job.h"
#include "ledger/owner.h"
#include "ledger/read/jobs.h"
#include "versions/journal.h"
#include "versions/versioner.h"

#define STORE_SUFFIX ".store"

enum {
    TIME_DIGITS = 16,
    NAME_SIZE = TIME_DIGITS + 2 * SHORT_ID_SIZE,
    LARGEST_REPORT = 1 << 30,
    /* What a killed job left, and reports for a ledger that is gone. */
    STRAY_SECONDS = 30 * 24 * 3600,
};

static char *path_of(const char *root, const char *name, const char *suffix)
{
    return xasprintf("%s/" JOB_INBOX "/%s%s", root, name, suffix);
}

bool inbox_make(const char *root)
{
    char *folder = path_of(root, "", "");
    bool made = workspace_make_own_folder(root) && fs_make_folders(folder, S_IRWXU) &&
                access(folder, W_OK) == 0;
    free(folder);
    return made;
}

char *inbox_draft(const char *root)
{
    char id[SHORT_ID_SIZE];
    id_short('d', id);
    return path_of(root, id, "");
}

bool inbox_post(const char *root, struct job_report *report, const char *draft)
{
    char id[SHORT_ID_SIZE];
    id_short('r', id);
    report->time_us = (int64_t)(clock_wall() * 1e6);
    char *name =
        xasprintf("%0*" PRId64 ".%s.%s", TIME_DIGITS, report->time_us, report->cell_id, id);
    char *path = path_of(root, name, "");
    char *store = path_of(root, name, STORE_SUFFIX);
    struct buf text = {0};
    job_report_write(report, &text);
    bool posted = inbox_make(root) &&
                  (draft == NULL || rename(draft, store) == 0 || errno == ENOENT) &&
                  fs_replace_file(path, text.data, text.size, JOB_REPORT_MODE);
    int cause = errno;
    buf_free(&text);
    free(store);
    free(path);
    free(name);
    errno = cause;
    return posted;
}

static struct version look_at(const char *root, const char *name)
{
    char *path = path_of(root, name, "");
    struct version found = version_on_disk("/", path);
    free(path);
    return found;
}

static bool is_posted(const char *root, const char *name)
{
    return (look_at(root, name).mode & (S_IFMT | S_IWUSR)) == S_IFREG;
}

/* False for anything but a report's name. */
static bool read_name(const char *name, struct job_report *report)
{
    if (strlen(name) != NAME_SIZE || strspn(name, "0123456789") != TIME_DIGITS)
        return false;
    *report = (struct job_report){.time_us = strtoll(name, NULL, 10)};
    memcpy(report->cell_id, name + TIME_DIGITS + 1, SHORT_ID_SIZE - 1);
    int64_t now = (int64_t)(clock_wall() * 1e6);
    if (report->time_us == 0 || report->time_us > now)
        report->time_us = now;
    return is_short_id(report->cell_id, 'c');
}

static int by_name(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* Oldest first. A folder that is another user's is not listened to. */
static void list_names(const char *root, struct strv *names)
{
    struct safe_path place;
    bool is_own = safe_path_find(&place, root, JOB_INBOX) && place.status.st_uid == geteuid();
    int fd = is_own ? openat(place.folder, place.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    safe_path_close(&place);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder == NULL) {
        fs_close(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (safe_path_is_plain(entry->d_name))
            strv_add(names, entry->d_name);
    closedir(folder);
    if (names->count > 0)
        qsort((void *)names->items, names->count, sizeof *names->items, by_name);
}

bool inbox_has_reports(const char *root)
{
    struct strv names = {0};
    struct job_report report;
    bool has = false;
    list_names(root, &names);
    for (size_t i = 0; i < names.count && !has; i++)
        has = read_name(names.items[i], &report) && is_posted(root, names.items[i]);
    strv_free(&names);
    return has;
}

static enum store_result copy_content(struct store *from, const char *name, struct store *to,
                                      char sha256[SHA256_TEXT_SIZE])
{
    struct store_reader *reader = store_reader_new(from, name);
    struct store_writer *writer = store_writer_new(to);
    const void *piece = NULL;
    int64_t total = 0;
    for (ssize_t size; (size = store_reader_next(reader, &piece)) > 0;)
        if (!store_writer_add(writer, piece, (size_t)size))
            break;
    if (store_reader_close(reader) == STORE_OK)
        return store_writer_finish(writer, sha256, &total);
    store_writer_abandon(writer);
    return STORE_DAMAGED;
}

/* A pending version that the job did not store is still in the workspace, for the backlog. */
static void bring_bytes(struct store *from, struct store *to, struct version *version)
{
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE] = "";
    if (version->mode == 0 || S_ISDIR(version->mode) || !version_is_kept(version))
        return;
    enum store_result result =
        from ? store_look_up(from, version_name(version, name), sha256) : STORE_MISSING;
    if (result == STORE_MISSING && version->keeping == KEEPING_PENDING)
        return;
    if (result != STORE_OK)
        memcpy(sha256, version->sha256, sizeof sha256);
    if (sha256[0] != '\0' && store_presence_of(to, sha256) == STORE_OK)
        result = STORE_OK;
    else if (result == STORE_OK)
        result = copy_content(from, name, to, sha256);
    version->keeping = result == STORE_OK        ? KEEPING_STORED
                       : result == STORE_NO_ROOM ? KEEPING_NO_ROOM
                                                 : KEEPING_MISSED;
    version->ticket = 0;
    if (result == STORE_OK)
        memcpy(version->sha256, sha256, sizeof sha256);
}

static bool is_here(const char *path)
{
    return path[0] != '/' || access(path, F_OK) == 0;
}

static bool is_lookup_here(void *context, const struct lookup *lookup)
{
    return is_here(lookup->path);
}

/* A path outside the workspace may be on the job's host alone, where nobody can compare it. */
static void take_what_is_here(struct capture *capture, struct store *from, struct store *to)
{
    struct capture kept = {0};
    for (struct file_input *input = capture->inputs;
         input && input < capture->inputs + capture->input_count; input++) {
        if (!is_here(input->path) && input->kind != INPUT_READ)
            continue;
        if (!is_here(input->path)) {
            input->version.keeping = KEEPING_REPORTED;
            if (capture->evidence_reason == NULL)
                capture->evidence_reason = xstrdup("a job read a file that only its own host has");
        }
        bring_bytes(from, to, &input->version);
        capture_add_input(&kept, input->path, input->kind, &input->version);
    }
    for (size_t i = 0; i < capture->change_count; i++) {
        struct file_change *change = &capture->changes[i];
        if (!is_here(change->path))
            continue;
        bring_bytes(from, to, &change->before);
        bring_bytes(from, to, &change->after);
        capture_add_change(&kept, change->path, &change->before, &change->after, change->read_back);
    }
    capture_swap_files(capture, &kept);
    capture_free(&kept);
    lookups_filter(&capture->lookups, is_lookup_here, NULL);
}

/* False when no job left it, or it cannot be read just now. */
static bool read_report(const char *root, const char *name, struct job_report *report)
{
    char *path = path_of(root, name, "");
    struct buf text = {0};
    bool is_read =
        is_posted(root, name) && (fs_read_file(path, LARGEST_REPORT, &text) || errno == EFBIG);
    if (is_read && !job_report_parse(buf_text(&text), text.size, report))
        report->capture.evidence_reason =
            xstrdup(text.size == 0 ? "a process that it started went on after tracing had ended"
                                   : "a job's report is damaged, or from another version");
    if (is_read)
        strv_add(&report->capture.reports, name);
    buf_free(&text);
    free(path);
    return is_read;
}

static void bring_home(struct store *to, const char *name, struct capture *capture)
{
    char *root = store_workspace(to)->root;
    struct workspace jobs = {root, path_of(root, name, STORE_SUFFIX)};
    struct store *from =
        S_ISDIR(version_on_disk("/", jobs.ledger).mode) ? store_new(&jobs, NULL) : NULL;
    take_what_is_here(capture, from, to);
    store_destroy(from);
    free(jobs.ledger);
}

void inbox_each_of(struct store *store, const char *cell_id, inbox_visit_fn *visit, void *context)
{
    const char *root = store_workspace(store)->root;
    struct strv names = {0};
    list_names(root, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct job_report report;
        if (!read_name(names.items[i], &report) || !text_is(report.cell_id, cell_id) ||
            !read_report(root, names.items[i], &report))
            continue;
        bring_home(store, names.items[i], &report.capture);
        visit(context, &report.capture);
        job_report_free(&report);
    }
    strv_free(&names);
}

static void remove_entry(const char *root, const char *name, const char *suffix)
{
    char *path = path_of(root, name, suffix);
    fs_remove_tree(path);
    free(path);
}

static bool is_stray(const char *root, const char *name)
{
    return clock_wall() - (double)look_at(root, name).fingerprint.ctime_ns / 1e9 > STRAY_SECONDS;
}

/* True when the report is in the ledger. */
static bool enter(struct ledger *ledger, struct store *store, const char *name,
                  struct job_report *report)
{
    if (ledger_has_report(ledger, name))
        return true;
    int64_t cell = ledger_cell_by_id(ledger, report->cell_id);
    if (ledger_cell_is_in_kernel(ledger, cell) ||
        !read_report(ledger_workspace(ledger)->root, name, report))
        return false;
    bool is_ours = cell != 0 || report->command.line != NULL;
    if (is_ours)
        bring_home(store, name, &report->capture);
    bool is_entered = is_ours && ledger_record_report(ledger, report);
    job_report_free(report);
    return is_entered;
}

/* Several may be at this: a report is removed only once entered, and is entered only once. */
void inbox_collect(struct ledger *ledger, const struct settings *settings)
{
    const char *root = ledger_workspace(ledger)->root;
    struct strv names = {0};
    list_names(root, &names);
    if (names.count == 0 || ledger_fault(ledger) != FAULT_NONE) {
        strv_free(&names);
        return;
    }
    struct store *store = store_new(ledger_workspace(ledger), settings);
    /* A killed kernel's cell gets its own files first. */
    if (ledger_takes_changes(ledger))
        journal_replay(ledger);
    for (size_t i = 0; i < names.count && ledger_fault(ledger) == FAULT_NONE; i++) {
        const char *name = names.items[i];
        struct job_report report;
        if ((read_name(name, &report) && enter(ledger, store, name, &report)) ||
            (ledger_fault(ledger) == FAULT_NONE && is_stray(root, name))) {
            remove_entry(root, name, STORE_SUFFIX);
            remove_entry(root, name, "");
        }
    }
    ledger_clear_fault(ledger);
    owner_abandon_dead(ledger);
    store_destroy(store);
    strv_free(&names);
}
