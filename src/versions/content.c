#include "versions/content.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "store/digest.h"
#include "store/platform.h"
#include "versions/backlog.h"
#include "versions/credential.h"
#include "versions/journal.h"
#include "versions/versioner.h"
#include "versions/wants.h"

enum { NEW_FOLDER_MODE = 0777, PERMISSIONS = 0777, LONGEST_LINK = 4096 };

static const char damaged[] = "its stored copy is damaged";

static const char *const keeping_phrases[KEEPING_COUNT] = {
    [KEEPING_TOO_LARGE] = "larger than version_limit, so only fingerprinted",
    [KEEPING_OUTSIDE] = "outside the workspace, so only fingerprinted",
    [KEEPING_CREDENTIAL] = "looks like a credential, so only fingerprinted",
    [KEEPING_NO_ROOM] = "no room within store_limit or on the disk",
    [KEEPING_MISSED] = "unreadable, or changed before it could be copied",
    [KEEPING_REPORTED] = "only named by the runner",
    [KEEPING_PENDING] = "not copied yet",
    [KEEPING_UNCOPIED] = "read by a cell whose inputs were past input_limit, so only fingerprinted",
};

struct handle {
    struct workspace workspace;
    struct store *store;
};

static pthread_key_t handle_key;

static void handle_destroy(void *context)
{
    struct handle *handle = context;
    store_destroy(handle->store);
    workspace_free(&handle->workspace);
    free(handle);
}

static void make_handle_key(void)
{
    pthread_key_create(&handle_key, handle_destroy);
}

/* Opening the store for each question would cost a hundred times the answer. */
static struct store *store_of(const struct workspace *workspace)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_handle_key);
    struct handle *handle = pthread_getspecific(handle_key);
    if (handle != NULL && strcmp(handle->workspace.ledger, workspace->ledger) == 0)
        return handle->store;
    if (handle != NULL)
        handle_destroy(handle);
    handle = xmalloc(sizeof *handle);
    handle->workspace = (struct workspace){xstrdup(workspace->root), xstrdup(workspace->ledger)};
    handle->store = store_new(&handle->workspace, NULL);
    pthread_setspecific(handle_key, handle);
    return handle->store;
}

void content_catch_up(struct ledger *ledger, const struct settings *settings)
{
    struct store *store = store_new(ledger_workspace(ledger), settings);
    if (ledger_fault(ledger) == FAULT_NONE) {
        if (ledger_takes_changes(ledger)) {
            journal_replay(ledger);
            backlog_finish(store, ledger);
        }
        ledger_clear_fault(ledger);
    }
    store_destroy(store);
}

static enum likeness compare_place(struct safe_path *place, const struct version *version)
{
    struct version now = version_of_status(&place->status);
    if (now.mode == 0)
        return CONTENT_MISSING;
    if (version->fingerprint.inode == 0)
        return CONTENT_UNKNOWN;
    if ((now.mode & S_IFMT) != (version->mode & S_IFMT))
        return CONTENT_CHANGED;
    if (S_ISDIR(now.mode) || fingerprint_equal(&now.fingerprint, &version->fingerprint))
        return CONTENT_SAME;
    if (now.fingerprint.size != version->fingerprint.size)
        return CONTENT_CHANGED;
    if (version->sha256[0] == '\0')
        return version_looks_same(&now, version) ? CONTENT_SAME : CONTENT_UNKNOWN;
    if (!digest_place(place, now.sha256))
        return CONTENT_UNKNOWN;
    return strcmp(now.sha256, version->sha256) == 0 ? CONTENT_SAME : CONTENT_CHANGED;
}

enum likeness content_compare(const struct workspace *workspace, const char *path,
                              const struct version *version)
{
    if (version->keeping == KEEPING_REPORTED)
        return CONTENT_UNKNOWN;
    struct safe_path place;
    safe_path_find(&place, workspace->root, path);
    enum likeness likeness = compare_place(&place, version);
    safe_path_close(&place);
    return likeness;
}

const char *content_absence_in(struct store *store, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE];
    if (!version_is_kept(version))
        return keeping_phrases[version->keeping];
    if (S_ISDIR(version->mode))
        return NULL;
    enum store_result presence = store_look_up(store, version_name(version, name), sha256);
    if (presence == STORE_MISSING && version->keeping == KEEPING_PENDING)
        return keeping_phrases[KEEPING_PENDING];
    return presence == STORE_OK ? NULL : store_phrase(presence);
}

const char *content_absence(const struct workspace *workspace, const struct version *version)
{
    store_refresh(store_of(workspace));
    return content_absence_in(store_of(workspace), version);
}

/* Passes the stored bytes to a buffer or else a file. Returns NULL, or a phrase. */
static const char *pour(const struct workspace *workspace, const struct version *version,
                        struct buf *bytes, int fd)
{
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE];
    int64_t total = version->fingerprint.size;
    struct store_reader *reader =
        store_reader_of_size(store_of(workspace), version_name(version, name), total);
    struct digest *digest = digest_new();
    const char *problem = NULL;
    const void *piece = NULL;
    for (ssize_t size; problem == NULL && (size = store_reader_next(reader, &piece)) > 0;) {
        digest_add(digest, piece, (size_t)size);
        if ((total -= size) < 0)
            problem = damaged;
        else if (bytes != NULL)
            buf_add(bytes, piece, (size_t)size);
        else if (!fs_write_all(fd, piece, (size_t)size))
            problem = strerror(errno);
    }
    digest_end(digest, sha256);
    enum store_result result = store_reader_close(reader);
    if (problem == NULL && result != STORE_OK)
        return store_phrase(result);
    if (problem == NULL &&
        (total != 0 || (version->sha256[0] && strcmp(sha256, version->sha256) != 0)))
        return damaged;
    return problem;
}

const char *content_read(const struct workspace *workspace, const struct version *version,
                         size_t limit, struct buf *bytes)
{
    size_t size_before = bytes->size;
    if ((size_t)version->fingerprint.size > limit)
        return "too large to show";
    const char *problem =
        S_ISDIR(version->mode) ? "it has no content" : content_absence(workspace, version);
    if (problem == NULL)
        problem = pour(workspace, version, bytes, -1);
    if (problem != NULL)
        buf_resize(bytes, size_before);
    return problem;
}

/* From the workspace's own file, if that still has the bytes. */
static const char *copy_present(const struct workspace *workspace, const char *path,
                                const struct version *version, int to, const char *absence)
{
    if (path[0] == '/' || version->keeping == KEEPING_CREDENTIAL || credential_by_name(path))
        return absence;
    struct safe_path place;
    char sha256[SHA256_TEXT_SIZE];
    int64_t size = version->fingerprint.size;
    safe_path_find(&place, workspace->root, path);
    int from = compare_place(&place, version) == CONTENT_SAME ? safe_path_open(&place) : -1;
    safe_path_close(&place);
    const char *problem = absence;
    if (from >= 0 && !credential_by_content(from))
        problem = platform_copy(from, to, size) ? NULL : strerror(errno);
    if (problem == NULL && version->sha256[0] != '\0' &&
        (!digest_file(to, size, sha256) || strcmp(sha256, version->sha256) != 0))
        problem = absence;
    fs_close(&from);
    return problem;
}

/* These two make `draft` in the folder. They return NULL or a phrase, which errno may supply. */

static const char *draft_file(const struct workspace *workspace, const char *path,
                              const struct version *version, int folder, const char *draft)
{
    int to = openat(folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (to < 0)
        return strerror(errno);
    const char *absence = content_absence(workspace, version);
    const char *problem = absence ? copy_present(workspace, path, version, to, absence)
                                  : pour(workspace, version, NULL, to);
    if (problem == NULL && fchmod(to, version->mode & PERMISSIONS) != 0)
        problem = strerror(errno);
    if (close(to) != 0 && problem == NULL)
        problem = strerror(errno);
    return problem;
}

static const char *draft_link(const struct workspace *workspace, const struct version *version,
                              int folder, const char *draft)
{
    struct buf target = {0};
    const char *problem = content_read(workspace, version, LONGEST_LINK, &target);
    if (problem == NULL && symlinkat(buf_text(&target), folder, draft) != 0)
        problem = strerror(errno);
    buf_free(&target);
    return problem;
}

const char *content_draft(const struct workspace *workspace, const char *path,
                          const struct version *version, int folder, const char *draft)
{
    const char *problem = S_ISLNK(version->mode)
                              ? draft_link(workspace, version, folder, draft)
                              : draft_file(workspace, path, version, folder, draft);
    if (problem != NULL)
        unlinkat(folder, draft, 0);
    return problem;
}

void content_draft_name(char name[CONTENT_DRAFT_SIZE])
{
    char id[SHORT_ID_SIZE];
    id_short('d', id);
    snprintf(name, CONTENT_DRAFT_SIZE, ".cellgate-%s", id);
}

static const char *put_at(const struct workspace *workspace, const char *path,
                          const struct version *version, const struct safe_path *place)
{
    if (S_ISDIR(version->mode))
        return S_ISDIR(place->status.st_mode) ||
                       mkdirat(place->folder, place->name, version->mode & PERMISSIONS) == 0
                   ? NULL
                   : strerror(errno);
    char draft[CONTENT_DRAFT_SIZE];
    content_draft_name(draft);
    const char *problem = content_draft(workspace, path, version, place->folder, draft);
    if (problem == NULL && renameat(place->folder, draft, place->folder, place->name) != 0) {
        problem = strerror(errno);
        unlinkat(place->folder, draft, 0);
    }
    return problem;
}

char *content_copy_out(const struct workspace *workspace, const char *path,
                       const struct version *version, const char *top)
{
    if (!safe_path_is_plain(path))
        return xstrdup(keeping_phrases[KEEPING_OUTSIDE]);
    struct safe_path place;
    const char *problem = safe_path_make(&place, top, path, NEW_FOLDER_MODE)
                              ? put_at(workspace, path, version, &place)
                              : strerror(errno);
    safe_path_close(&place);
    return xstrdup(problem);
}

void content_verify(struct ledger *ledger, struct strv *problems)
{
    store_verify(store_of(ledger_workspace(ledger)), wants_list, ledger, problems);
}
