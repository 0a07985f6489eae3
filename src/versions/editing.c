/* Keeping the old state of a large file that is appended to or patched, by a promise. */
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/evict.h"
#include "store/promise.h"
#include "versions/known.h"

/* An append that was under way as its promise was closed has landed, on a busy machine too. */
#define LANDING_SECONDS 0.5

static enum store_result save_promised(struct versioner *versioner, int fd, const char *name,
                                       const struct version *state)
{
    char sha256[SHA256_TEXT_SIZE];
    enum store_result result = store_save(
        versioner->store, fd, state, &(struct save_options){.name = name, .hurried = true}, sha256);
    versioner->stopped |= result == STORE_STOPPED;
    versioner->has_backlog = true;
    if (result != STORE_OK && result != STORE_STOPPED)
        promise_break(versioner->store, name);
    return result;
}

bool versioner_fulfil_others(struct versioner *versioner, int fd, const struct version *now)
{
    char name[STORE_NAME_SIZE];
    struct version state = *now;
    if (promise_find_open(versioner->store, now->fingerprint.inode, name, &state.fingerprint))
        save_promised(versioner, fd, name, &state);
    return !versioner->stopped;
}

bool versioner_is_promised(struct versioner *versioner, const struct version *seen)
{
    char name[STORE_NAME_SIZE];
    struct fingerprint state;
    return seen->fingerprint.size >= PROMISE_SMALLEST &&
           promise_find_open(versioner->store, seen->fingerprint.inode, name, &state);
}

/* A job that appends all the time may be caught between its check and its write. */
static void mend_chain(struct versioner *versioner, const char *path, const struct known *earlier,
                       const struct version *now)
{
    const struct fingerprint *state = &earlier->version.fingerprint;
    char name[STORE_NAME_SIZE];
    char next[STORE_NAME_SIZE];
    if (earlier->version.keeping == KEEPING_PENDING && state->inode == now->fingerprint.inode &&
        state->size < now->fingerprint.size &&
        (double)now->fingerprint.ctime_ns / 1e9 < earlier->appended + LANDING_SECONDS &&
        !versioner_has_bytes(versioner, &earlier->version) &&
        promise_open(versioner->store, version_name(&earlier->version, name), path, state) ==
            STORE_OK &&
        promise_close(versioner->store, name, version_name(now, next), &now->fingerprint) !=
            STORE_OK)
        promise_break(versioner->store, name);
}

bool versioner_promise(struct versioner *versioner, const char *path, struct version *seen)
{
    if (!S_ISREG(seen->mode) || seen->fingerprint.size < PROMISE_SMALLEST)
        return false;
    const struct known *known = map_find(&versioner->known, path);
    struct known earlier = known ? *known : (struct known){0};
    struct version version = versioner_note(versioner, path, *seen, ROLE_MOVED);
    struct stat status;
    char name[STORE_NAME_SIZE];
    int fd = version.keeping == KEEPING_PENDING
                 ? versioner_open(versioner, path, version.fingerprint.inode)
                 : -1;
    bool promised = fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 1 &&
                    versioner_admit(versioner, fd, &status) == KEEPING_STORED &&
                    versioner_fulfil_others(versioner, fd, &version) &&
                    !versioner_has_bytes(versioner, &version) &&
                    store_has_room(versioner->store, version.fingerprint.size) &&
                    (uint64_t)version.fingerprint.size <= store_allowance(versioner->store) &&
                    promise_open(versioner->store, version_name(&version, name), path,
                                 &version.fingerprint) == STORE_OK;
    fs_close(&fd);
    if (promised) {
        mend_chain(versioner, path, &earlier, &version);
        *seen = version;
    }
    return promised;
}

bool versioner_patch(struct versioner *versioner, const char *path, const struct version *before,
                     int64_t offset, int64_t size)
{
    char name[STORE_NAME_SIZE];
    int fd = versioner_open(versioner, path, before->fingerprint.inode);
    bool patched = fd >= 0 && promise_patch(versioner->store, version_name(before, name), fd,
                                            offset, size) == STORE_OK;
    fs_close(&fd);
    return patched;
}

enum keeping versioner_fulfil(struct versioner *versioner, const char *path,
                              const struct version *before)
{
    char name[STORE_NAME_SIZE];
    int fd = versioner_open(versioner, path, before->fingerprint.inode);
    enum store_result result = save_promised(versioner, fd, version_name(before, name), before);
    fs_close(&fd);
    if (result == STORE_OK || result == STORE_STOPPED)
        return KEEPING_PENDING;
    return result == STORE_CHANGED ? KEEPING_MISSED : KEEPING_NO_ROOM;
}

enum keeping versioner_close(struct versioner *versioner, const char *path,
                             const struct version *before, const struct version *after,
                             bool only_appended)
{
    char name[STORE_NAME_SIZE];
    char next[STORE_NAME_SIZE];
    if (!version_is_kept(after) || after->fingerprint.inode != before->fingerprint.inode ||
        after->fingerprint.size < before->fingerprint.size ||
        promise_close(versioner->store, version_name(before, name), version_name(after, next),
                      &after->fingerprint) != STORE_OK)
        return versioner_fulfil(versioner, path, before);
    struct known *known = map_find(&versioner->known, path);
    if (known != NULL && only_appended)
        known->appended = clock_wall();
    return KEEPING_PENDING;
}
