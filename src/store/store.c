#include "store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/digest.h"
#include "store/platform.h"

enum {
    PRIVATE_FOLDER = 0700,
    PERMANENT = 0400,
    PROVISIONAL = 0600,
    SHORT_CHAIN = 8,
    LONGEST_CHAIN = 100000,
    RESERVED_SHARE = 10, /* a tenth of the disk stays free, or LARGEST_RESERVE if that is less */
    LARGEST_RESERVE = 1 << 30,
    NOTE_NAME_SIZE = STORE_NAME_SIZE + sizeof STORE_WITHIN,
    USAGE_TEXT_SIZE = 42,
};

static void name_by_hash(const char *sha256, char name[STORE_NAME_SIZE])
{
    snprintf(name, STORE_NAME_SIZE, STORE_FOLDER "/%.2s/%.64s", sha256, sha256);
}

static void name_by_fingerprint(const char *folder, const struct version *version,
                                char name[STORE_NAME_SIZE])
{
    char look[VERSION_LOOK_SIZE];
    snprintf(name, STORE_NAME_SIZE, STORE_FOLDER "/%s/%s", folder, version_look(version, look));
}

void store_name(const struct version *version, char name[STORE_NAME_SIZE])
{
    if (digest_is_valid(version->sha256))
        name_by_hash(version->sha256, name);
    else
        name_by_fingerprint("large", version, name);
}

static const char *note_name(const char *name, const char *suffix, char note[NOTE_NAME_SIZE])
{
    snprintf(note, NOTE_NAME_SIZE, "%s%s", name, suffix);
    return note;
}

static int open_name(const struct workspace *workspace, const char *name)
{
    struct safe_path place;
    safe_path_find(&place, workspace->ledger, name);
    int fd = safe_path_open(&place);
    safe_path_close(&place);
    return fd;
}

bool store_follow(const struct workspace *workspace, const char *name, char next[STORE_NAME_SIZE])
{
    char note[NOTE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE] = "";
    int fd = open_name(workspace, note_name(name, STORE_WITHIN, note));
    bool leads = fd >= 0 && read(fd, sha256, sizeof sha256 - 1) > 0 && digest_is_valid(sha256);
    fs_close(&fd);
    if (leads)
        name_by_hash(sha256, next);
    return leads;
}

/* Points each note from `first` on straight at `last`, so that a long log is walked only once. */
static void shorten_chain(const struct workspace *workspace, const char *first, const char *last,
                          int length)
{
    char name[STORE_NAME_SIZE];
    snprintf(name, sizeof name, "%s", first);
    const char *sha256 = strrchr(last, '/') + 1;
    for (bool more = true; more && --length > 0;) {
        char *note = xasprintf("%s/%s" STORE_WITHIN, workspace->ledger, name);
        more = store_follow(workspace, name, name) &&
               fs_replace_file(note, sha256, strlen(sha256), PERMANENT);
        free(note);
    }
}

/* `name` ends up as the last one tried. */
static int open_following(const struct workspace *workspace, char name[STORE_NAME_SIZE])
{
    char first[STORE_NAME_SIZE];
    memcpy(first, name, sizeof first);
    int fd = open_name(workspace, name);
    int length = 0;
    for (; fd < 0 && length < LONGEST_CHAIN && store_follow(workspace, name, name); length++)
        fd = open_name(workspace, name);
    if (length > SHORT_CHAIN && length < LONGEST_CHAIN)
        shorten_chain(workspace, first, name, length);
    return fd;
}

int store_open(const struct workspace *workspace, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    store_name(version, name);
    return open_following(workspace, name);
}

enum store_presence store_presence(const struct workspace *workspace, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    char note[NOTE_NAME_SIZE];
    store_name(version, name);
    int fd = open_following(workspace, name);
    if (fd >= 0) {
        close(fd);
        return STORE_PRESENT;
    }
    bool noted = version_on_disk(workspace->ledger, note_name(name, STORE_GONE, note)).mode != 0;
    return noted ? STORE_DROPPED : STORE_ABSENT;
}

static bool make_place(const struct store *store, const char *name, struct safe_path *place)
{
    const char *top = store->workspace->ledger;
    return safe_path_make(place, top, name, PRIVATE_FOLDER) ||
           (errno == ENOENT && workspace_make_ledger(store->workspace) &&
            safe_path_make(place, top, name, PRIVATE_FOLDER));
}

bool store_has_room(const struct store *store, int64_t size)
{
    struct statvfs disk;
    if (statvfs(store->workspace->ledger, &disk) != 0 || disk.f_blocks == 0)
        return true;
    uint64_t reserve = (uint64_t)disk.f_blocks * disk.f_frsize / RESERVED_SHARE;
    if (reserve > LARGEST_RESERVE)
        reserve = LARGEST_RESERVE;
    return (uint64_t)disk.f_bavail * disk.f_frsize >= reserve + (uint64_t)size;
}

struct draft {
    char name[STORE_NAME_SIZE];
    struct safe_path place;
    int fd;
};

static bool draft_begin(const struct store *store, struct draft *draft, mode_t mode)
{
    static _Atomic unsigned serial;
    snprintf(draft->name, sizeof draft->name, STORE_FOLDER "/drafts/%ld-%u-%.6f", (long)getpid(),
             serial++, clock_wall());
    draft->fd = make_place(store, draft->name, &draft->place)
                    ? openat(draft->place.folder, draft->place.name,
                             O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                    : -1;
    return draft->fd >= 0;
}

/* Gives the file at `from` the name, or removes it when the name is taken or NULL. */
static bool adopt(struct store *store, const struct safe_path *from, int64_t size, const char *name)
{
    struct safe_path to = {.folder = -1};
    bool reached = name != NULL && make_place(store, name, &to);
    /* Whatever else has the name is damaged, and is replaced. */
    bool taken = reached && S_ISREG(to.status.st_mode) && to.status.st_size == size;
    bool moved = reached && !taken && renameat(from->folder, from->name, to.folder, to.name) == 0;
    if (moved)
        store->growth += size;
    else
        unlinkat(from->folder, from->name, 0);
    if (taken && (to.status.st_mode & S_IWUSR))
        taken = fchmodat(to.folder, to.name, PERMANENT, 0) == 0;
    safe_path_close(&to);
    return taken || moved;
}

static bool draft_end(struct store *store, struct draft *draft, int64_t size, const char *name)
{
    bool kept = false;
    if (draft->fd >= 0) {
        bool whole = !store->durable || name == NULL || fsync(draft->fd) == 0;
        whole = close(draft->fd) == 0 && whole;
        kept = adopt(store, &draft->place, size, whole ? name : NULL);
    }
    safe_path_close(&draft->place);
    return kept;
}

static bool write_named(struct store *store, const void *bytes, size_t size, const char *name)
{
    struct draft draft;
    bool written = draft_begin(store, &draft, PERMANENT) && fs_write_all(draft.fd, bytes, size);
    return draft_end(store, &draft, (int64_t)size, written ? name : NULL);
}

/* A file that changed meanwhile, as a log does, may still begin with what was copied. */
static bool copy_is_faithful(int fd, const struct version *version)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    struct version now = version_of_status(&status);
    return version_looks_same(&now, version) ||
           (digest_file(fd, version->fingerprint.size, now.sha256) &&
            strcmp(now.sha256, version->sha256) == 0);
}

/* It is the copy that is hashed, so a name never lies about its bytes. */
enum keeping store_copy(struct store *store, int fd, struct version *version, bool provisional)
{
    int64_t size = version->fingerprint.size;
    struct draft draft;
    bool copied = draft_begin(store, &draft, provisional ? PROVISIONAL : PERMANENT) &&
                  platform_copy(fd, draft.fd, size);
    bool shrank = !copied && errno == ENODATA;
    bool faithful =
        copied && digest_file(draft.fd, size, version->sha256) && copy_is_faithful(fd, version);
    char name[STORE_NAME_SIZE];
    store_name(version, name);
    if (draft_end(store, &draft, size, faithful ? name : NULL))
        return KEEPING_STORED;
    if (!faithful)
        version->sha256[0] = '\0';
    return shrank || (copied && !faithful) ? KEEPING_MISSED : KEEPING_NO_ROOM;
}

enum keeping store_bytes(struct store *store, const struct buf *bytes, struct version *version)
{
    char name[STORE_NAME_SIZE];
    digest_bytes(bytes->data, bytes->size, version->sha256);
    store_name(version, name);
    return write_named(store, bytes->data, bytes->size, name) ? KEEPING_STORED : KEEPING_NO_ROOM;
}

char *store_figure(struct store *store, const struct buf *bytes, const char *extension)
{
    char sha256[SHA256_TEXT_SIZE];
    digest_bytes(bytes->data, bytes->size, sha256);
    char *name = xasprintf(FIGURES_FOLDER "/%s.%s", sha256, extension);
    int64_t size = (int64_t)bytes->size;
    struct version there = version_on_disk(store->workspace->ledger, name);
    if ((S_ISREG(there.mode) && there.fingerprint.size == size) ||
        (store_has_room(store, size) && write_named(store, bytes->data, bytes->size, name)))
        return name;
    free(name);
    return NULL;
}

bool store_hold(struct store *store, const struct safe_path *place, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    name_by_fingerprint("held", version, name);
    struct safe_path held;
    bool linked =
        make_place(store, name, &held) &&
        (linkat(place->folder, place->name, held.folder, held.name, 0) == 0 || errno == EEXIST);
    safe_path_close(&held);
    return linked;
}

/* The removal may have failed, or the file may have other names, through which it could change. */
static enum keeping settle_held(struct store *store, struct safe_path *held, struct version version)
{
    int fd = safe_path_open(held);
    struct version now = version_of_status(&held->status);
    enum keeping keeping = KEEPING_TOO_LARGE;
    if (fd < 0 || !version_looks_same(&now, &version)) {
        keeping = KEEPING_MISSED;
    } else if (held->status.st_nlink == 1) {
        char name[STORE_NAME_SIZE];
        store_name(&version, name);
        fchmod(fd, PERMANENT);
        bool kept = adopt(store, held, version.fingerprint.size, name);
        keeping = kept ? KEEPING_STORED : KEEPING_NO_ROOM;
    } else if (version.sha256[0] != '\0') {
        keeping = store_copy(store, fd, &version, false);
    }
    unlinkat(held->folder, held->name, 0);
    fs_close(&fd);
    return keeping;
}

enum keeping store_settle(struct store *store, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    name_by_fingerprint("held", version, name);
    struct safe_path held;
    enum keeping keeping = KEEPING_STORED;
    if (safe_path_find(&held, store->workspace->ledger, name))
        keeping = settle_held(store, &held, *version);
    else if (store_presence(store->workspace, version) != STORE_PRESENT)
        keeping = version->sha256[0] ? KEEPING_MISSED : KEEPING_TOO_LARGE;
    safe_path_close(&held);
    return keeping;
}

void store_drop(struct store *store, const char *name, bool noted)
{
    char note[NOTE_NAME_SIZE];
    struct safe_path place;
    if (safe_path_find(&place, store->workspace->ledger, name)) {
        if (noted)
            write_named(store, "", 0, note_name(name, STORE_GONE, note));
        if (unlinkat(place.folder, place.name, 0) == 0)
            store->growth -= place.status.st_size;
    }
    safe_path_close(&place);
}

bool store_fold(struct store *store, const struct version *shorter, const struct version *longer)
{
    char name[STORE_NAME_SIZE];
    char note[NOTE_NAME_SIZE];
    char start[SHA256_TEXT_SIZE];
    if (shorter->fingerprint.size >= longer->fingerprint.size)
        return false;
    int fd = store_open(store->workspace, longer);
    store_name(shorter, name);
    bool folded = fd >= 0 && digest_file(fd, shorter->fingerprint.size, start) &&
                  strcmp(start, shorter->sha256) == 0 && fchmod(fd, PERMANENT) == 0 &&
                  write_named(store, longer->sha256, strlen(longer->sha256),
                              note_name(name, STORE_WITHIN, note));
    fs_close(&fd);
    if (folded)
        store_drop(store, name, false);
    return folded;
}

void store_supersede(struct store *store, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    store_name(version, name);
    if (version_on_disk(store->workspace->ledger, name).mode & S_IWUSR)
        store_drop(store, name, true);
}

void store_make_permanent(struct store *store, const struct version *version)
{
    int fd = store_open(store->workspace, version);
    if (fd >= 0)
        fchmod(fd, PERMANENT);
    fs_close(&fd);
}

/* Returns it locked, or -1. */
static int open_usage(const struct store *store)
{
    struct safe_path place;
    int fd = make_place(store, STORE_FOLDER "/usage", &place)
                 ? openat(place.folder, place.name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                          PROVISIONAL)
                 : -1;
    safe_path_close(&place);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static bool write_usage(int fd, struct store_usage usage)
{
    char text[USAGE_TEXT_SIZE + 1];
    snprintf(text, sizeof text, "%20" PRId64 " %20" PRId64 "\n", usage.bytes, usage.era);
    return pwrite(fd, text, USAGE_TEXT_SIZE, 0) == USAGE_TEXT_SIZE;
}

struct store_usage store_count(struct store *store)
{
    struct store_usage usage = {.bytes = -1};
    char text[USAGE_TEXT_SIZE + 1] = "";
    int64_t growth = atomic_exchange(&store->growth, 0);
    int fd = open_usage(store);
    if (fd >= 0 && pread(fd, text, USAGE_TEXT_SIZE, 0) == USAGE_TEXT_SIZE) {
        char *rest = NULL;
        if (__builtin_add_overflow(strtoll(text, &rest, 10), growth, &usage.bytes))
            usage.bytes = -1;
        usage.era = strtoll(rest, NULL, 10);
        if (growth != 0 && !write_usage(fd, usage))
            usage.bytes = -1;
    }
    fs_close(&fd);
    return usage;
}

int64_t store_recount(struct store *store, int64_t bytes)
{
    struct store_usage usage = {bytes, (int64_t)(clock_wall() * 1e6)};
    store->growth = 0;
    int fd = open_usage(store);
    if (fd >= 0)
        write_usage(fd, usage);
    fs_close(&fd);
    return usage.era;
}
