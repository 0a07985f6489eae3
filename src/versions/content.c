#include "versions/content.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "store/digest.h"
#include "store/platform.h"
#include "store/store.h"
#include "versions/credential.h"

enum { NEW_FOLDER_MODE = 0777, PERMISSIONS = 0777, LONGEST_LINK = 4096 };

static const char damaged[] = "its stored copy is damaged";

static const char *const keeping_phrases[KEEPING_COUNT] = {
    [KEEPING_TOO_LARGE] = "larger than version_limit, so only fingerprinted",
    [KEEPING_OUTSIDE] = "outside the workspace, so only fingerprinted",
    [KEEPING_CREDENTIAL] = "looks like a credential, so only fingerprinted",
    [KEEPING_NO_ROOM] = "no room within store_limit or on the disk",
    [KEEPING_MISSED] = "unreadable, or changed before it could be copied",
    [KEEPING_REPORTED] = "only named by the runner",
};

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

const char *content_absence(const struct workspace *workspace, const struct version *version)
{
    if (version->keeping != KEEPING_STORED)
        return keeping_phrases[version->keeping];
    if (S_ISDIR(version->mode))
        return NULL;
    enum store_presence presence = store_presence(workspace, version);
    if (presence == STORE_PRESENT)
        return NULL;
    return presence == STORE_DROPPED ? "evicted from the store" : "missing from the store";
}

/* A file that was too large to hash is vouched for by its size and time. */
static bool is_intact(int fd, const struct version *version)
{
    char sha256[SHA256_TEXT_SIZE];
    struct stat status;
    if (version->sha256[0] != '\0')
        return digest_file(fd, version->fingerprint.size, sha256) &&
               strcmp(sha256, version->sha256) == 0;
    return fstat(fd, &status) == 0 && status.st_size == version->fingerprint.size &&
           version_of_status(&status).fingerprint.mtime_ns == version->fingerprint.mtime_ns;
}

static const char *absence_or(const struct workspace *workspace, const struct version *version,
                              const char *otherwise)
{
    const char *absence = content_absence(workspace, version);
    return absence ? absence : otherwise;
}

const char *content_read(const struct workspace *workspace, const struct version *version,
                         size_t limit, struct buf *bytes)
{
    size_t size = (size_t)version->fingerprint.size;
    if (size > limit)
        return "too large to show";
    int fd = version->keeping == KEEPING_STORED ? store_open(workspace, version) : -1;
    if (fd < 0)
        return absence_or(workspace, version, "it has no content");
    bool whole =
        is_intact(fd, version) && pread(fd, buf_reserve(bytes, size), size, 0) == (ssize_t)size;
    close(fd);
    if (whole)
        buf_resize(bytes, bytes->size + size);
    return whole ? NULL : damaged;
}

static int open_bytes(const struct workspace *workspace, const char *path,
                      const struct version *version)
{
    int fd = version->keeping == KEEPING_STORED ? store_open(workspace, version) : -1;
    if (fd >= 0 || path[0] == '/' || version->keeping == KEEPING_CREDENTIAL ||
        credential_by_name(path))
        return fd;
    struct safe_path place;
    safe_path_find(&place, workspace->root, path);
    if (compare_place(&place, version) == CONTENT_SAME)
        fd = safe_path_open(&place);
    safe_path_close(&place);
    return fd;
}

/* These two make `draft` in the folder. They return NULL or a phrase, which errno may supply. */

static const char *draft_file(const struct workspace *workspace, const char *path,
                              const struct version *version, int folder, const char *draft)
{
    int from = open_bytes(workspace, path, version);
    if (from < 0)
        return absence_or(workspace, version, damaged);
    const char *problem = is_intact(from, version) ? NULL : damaged;
    int to = problem ? -1 : openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (problem == NULL && (to < 0 || !platform_copy(from, to, version->fingerprint.size) ||
                            fchmod(to, version->mode & PERMISSIONS) != 0))
        problem = strerror(errno);
    if (to >= 0 && close(to) != 0 && problem == NULL)
        problem = strerror(errno);
    close(from);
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

struct claim {
    struct version version;
    char *path;
};

static void note_claim(void *context, const struct stored_use *use)
{
    char name[STORE_NAME_SIZE];
    if (use->version == NULL || S_ISDIR(use->version->mode))
        return;
    store_name(use->version, name);
    struct claim *claim = map_get(context, name, sizeof *claim);
    claim->version = *use->version;
    replace_string(&claim->path, xstrdup(use->path));
}

/* A content's own file holds nothing after it, while one that it was folded into does. */
static const char *fault_of(const struct workspace *workspace, const struct claim *claim)
{
    int fd = store_open(workspace, &claim->version);
    if (fd < 0)
        return store_presence(workspace, &claim->version) == STORE_ABSENT ? "missing" : NULL;
    struct version own = version_on_disk(workspace->ledger, map_key(claim));
    bool intact = is_intact(fd, &claim->version) &&
                  (own.mode == 0 || own.fingerprint.size == claim->version.fingerprint.size);
    close(fd);
    return intact ? NULL : "damaged";
}

static bool verify_figure(void *context, const char *name, const struct safe_path *place)
{
    struct safe_path figure = *place;
    char sha256[SHA256_TEXT_SIZE];
    if (digest_place(&figure, sha256) && !text_starts_with(place->name, sha256))
        strv_push(context, xasprintf("the stored figure %s is damaged", name));
    return false;
}

void content_verify(struct ledger *ledger, struct strv *problems)
{
    const struct workspace *workspace = ledger_workspace(ledger);
    struct map claims = {0};
    ledger_each_stored_use(ledger, note_claim, &claims);
    for (size_t i = 0; i < claims.count; i++) {
        struct claim *claim = map_at(&claims, i);
        const char *fault = fault_of(workspace, claim);
        if (fault != NULL)
            strv_push(problems, xasprintf("the stored content of a version of %s is %s (%s)",
                                          claim->path, fault, map_key(claim)));
        free(claim->path);
    }
    map_free(&claims);
    safe_path_walk(workspace->ledger, FIGURES_FOLDER, verify_figure, problems);
}
