#include "versions/versioner.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "versions/credential.h"
#include "store/digest.h"
#include "store/platform.h"
#include "ledger/read/files.h"

enum {
    MOST_KNOWN = 250000,
    SMALLEST_FOLDED = 4096,
    SMALLEST_SUPERSEDED = 32 * 1024,
};

#define CLOCK_TICK 0.02
#define WHOLE_SECOND_TICK 2.0

struct known {
    struct version version;
    /* Read within a tick of its last change, so that another could leave the same fingerprint. */
    bool unsure;
    /* The latest edit in place, from and to. */
    char edited_from[SHA256_TEXT_SIZE];
    char edited_to[SHA256_TEXT_SIZE];
};

void keeper_init(struct keeper *keeper, const struct workspace *workspace,
                 const struct settings *settings)
{
    *keeper = (struct keeper){
        .store = {.workspace = workspace, .durable = settings->durability == DURABILITY_FULL},
        .settings = settings};
}

void keeper_free(struct keeper *keeper)
{
    ledger_close(keeper->ledger);
    map_free(&keeper->known);
}

struct ledger *keeper_ledger(struct keeper *keeper)
{
    if (keeper->ledger == NULL)
        keeper->ledger = ledger_open(keeper->store.workspace, LEDGER_EXISTING);
    return ledger_fault(keeper->ledger) == FAULT_NONE ? keeper->ledger : NULL;
}

/* What was stored may have been evicted since, by any kernel or by hand. */
static void begin_round(struct keeper *keeper)
{
    if (keeper->in_round)
        return;
    keeper->in_round = true;
    struct store_usage usage = store_count(&keeper->store);
    if (usage.bytes < 0 || usage.era != keeper->era || keeper->known.count > MOST_KNOWN) {
        map_free(&keeper->known);
        ledger_close(keeper->ledger);
        keeper->ledger = NULL;
    }
    keeper->era = usage.era;
}

bool keeper_end_round(struct keeper *keeper)
{
    keeper->in_round = false;
    memset(keeper->spent, 0, sizeof keeper->spent);
    if (keeper->ledger != NULL && ledger_fault(keeper->ledger) != FAULT_NONE) {
        ledger_close(keeper->ledger);
        keeper->ledger = NULL;
    }
    if (keeper->store.growth == 0)
        return false;
    int64_t bytes = store_count(&keeper->store).bytes;
    return bytes < 0 || (uint64_t)bytes > keeper->settings->store_limit;
}

static void remember(struct keeper *keeper, const char *path, const struct version *version,
                     bool unsure)
{
    struct known *known = map_get(&keeper->known, path, sizeof *known);
    known->version = *version;
    known->unsure = unsure;
}

static bool load_recorded(struct keeper *keeper, const char *path, const struct version *version,
                          struct stored_version *stored)
{
    struct ledger *ledger = version->mode != 0 ? keeper_ledger(keeper) : NULL;
    int64_t id = ledger ? ledger_version_by_fingerprint(ledger, path, &version->fingerprint) : 0;
    return id != 0 && ledger_load_version(ledger, id, stored);
}

bool keeper_knows_writer(struct keeper *keeper, const char *path, const struct version *version,
                         double since)
{
    struct stored_version stored = {0};
    bool known =
        load_recorded(keeper, path, version, &stored) && stored.writer != 0 && stored.seen > since;
    stored_version_free(&stored);
    return known;
}

static bool recall_from_ledger(struct keeper *keeper, const char *path, struct version *version)
{
    struct stored_version stored = {0};
    bool found = load_recorded(keeper, path, version, &stored) &&
                 stored.version.keeping == KEEPING_STORED &&
                 store_presence(keeper->store.workspace, &stored.version) != STORE_ABSENT;
    if (found) {
        *version = stored.version;
        remember(keeper, path, version, false);
    }
    stored_version_free(&stored);
    return found;
}

bool keeper_recall(struct keeper *keeper, const char *path, struct version *version)
{
    begin_round(keeper);
    const struct known *known = map_find(&keeper->known, path);
    if (known == NULL || !fingerprint_equal(&known->version.fingerprint, &version->fingerprint))
        return recall_from_ledger(keeper, path, version);
    if (known->unsure &&
        version_on_disk(keeper->store.workspace->root, path).fingerprint.ctime_ns ==
            version->fingerprint.ctime_ns)
        return false;
    *version = known->version;
    return true;
}

void keeper_move(struct keeper *keeper, const char *from, const char *to)
{
    const struct known *known = map_find(&keeper->known, from);
    if (known != NULL && !credential_by_name(to))
        remember(keeper, to, &known->version, known->unsure);
}

void keeper_doubt(struct keeper *keeper, const char *path)
{
    struct known *known = map_find(&keeper->known, path);
    if (known != NULL)
        known->unsure = true;
}

static bool changed_just_now(const struct version *version)
{
    int64_t ctime_ns = version->fingerprint.ctime_ns;
    double tick = ctime_ns % 1000000000 == 0 ? WHOLE_SECOND_TICK : CLOCK_TICK;
    return clock_wall() - (double)ctime_ns / 1e9 < tick;
}

/* The sandbox takes root's privileges from a runner, which must not get them back through us. */
static bool is_beyond_runner(const struct keeper *keeper, const struct stat *status)
{
    bool readable = status->st_uid == geteuid() || (status->st_mode & S_IROTH) ||
                    (status->st_gid == getegid() && (status->st_mode & S_IRGRP));
    return keeper->settings->sandbox != SANDBOX_OFF && geteuid() == 0 && !readable;
}

static int64_t *spent_on(struct keeper *keeper, enum purpose purpose)
{
    return &keeper->spent[purpose == KEEP_BEFORE_WRITE || purpose == KEEP_BEFORE_REMOVAL];
}

/* One round may not store more than the store holds, since the rest would only be evicted. */
static bool afford(struct keeper *keeper, enum purpose purpose, int64_t size, bool by_link)
{
    int64_t *spent = spent_on(keeper, purpose);
    if ((uint64_t)*spent + (uint64_t)size > keeper->settings->store_limit ||
        !store_has_room(&keeper->store, by_link ? 0 : size))
        return false;
    *spent += size;
    return true;
}

struct taking {
    struct keeper *keeper;
    struct place place;
    int fd;
    enum purpose purpose;
    struct version version;
    bool *held;
};

static enum keeping hold(struct taking *taking, enum keeping otherwise)
{
    struct keeper *keeper = taking->keeper;
    if (!afford(keeper, taking->purpose, taking->version.fingerprint.size, true))
        return KEEPING_NO_ROOM;
    *taking->held = store_hold(&keeper->store, &taking->place, &taking->version);
    if (!*taking->held)
        *spent_on(keeper, taking->purpose) -= taking->version.fingerprint.size;
    return *taking->held ? KEEPING_STORED : otherwise;
}

/* A link is as good as a copy only when no other name or descriptor can change the file. */
static bool may_link(const struct taking *taking)
{
    return taking->held != NULL && taking->purpose == KEEP_BEFORE_REMOVAL &&
           taking->place.status.st_nlink == 1 && platform_writers(taking->fd) != WRITERS_SOME;
}

static enum keeping keep_bytes(struct taking *taking, bool likely_stored)
{
    struct keeper *keeper = taking->keeper;
    struct version *version = &taking->version;
    int64_t size = version->fingerprint.size;
    if ((uint64_t)size > keeper->settings->version_limit)
        return taking->held && taking->purpose >= KEEP_BEFORE_MOVE ? hold(taking, KEEPING_TOO_LARGE)
                                                                   : KEEPING_TOO_LARGE;
    bool link = may_link(taking);
    if (link || likely_stored) {
        if (!digest_file(taking->fd, size, version->sha256))
            return KEEPING_MISSED;
        if (store_presence(keeper->store.workspace, version) == STORE_PRESENT) {
            if (link)
                store_make_permanent(&keeper->store, version);
            return KEEPING_STORED;
        }
    }
    if (link && hold(taking, KEEPING_MISSED) == KEEPING_STORED)
        return KEEPING_STORED;
    if (!afford(keeper, taking->purpose, size, false)) {
        bool present = digest_file(taking->fd, size, version->sha256) &&
                       store_presence(keeper->store.workspace, version) == STORE_PRESENT;
        return present ? KEEPING_STORED : KEEPING_NO_ROOM;
    }
    bool provisional = taking->purpose == KEEP_EDITED && size >= SMALLEST_SUPERSEDED;
    return store_copy(&keeper->store, taking->fd, version, provisional);
}

static bool is_still_stored(struct keeper *keeper, const char *path, struct version *version)
{
    struct version recalled = *version;
    bool stored = keeper_recall(keeper, path, &recalled) && recalled.keeping == KEEPING_STORED &&
                  store_presence(keeper->store.workspace, &recalled) == STORE_PRESENT;
    if (stored)
        *version = recalled;
    return stored;
}

static void take_file(struct taking *taking, const char *path)
{
    struct keeper *keeper = taking->keeper;
    struct version *version = &taking->version;
    if (is_still_stored(keeper, path, version))
        return;
    taking->fd = place_open(&taking->place);
    *version = version_of_status(&taking->place.status);
    bool unsure = changed_just_now(version);
    const struct known *known = map_find(&keeper->known, path);
    if (taking->fd < 0 || is_beyond_runner(keeper, &taking->place.status))
        version->keeping = KEEPING_MISSED;
    else if (credential_by_content(taking->fd))
        version->keeping = KEEPING_CREDENTIAL;
    else
        version->keeping =
            keep_bytes(taking, known && version_looks_same(&known->version, version));
    fs_close(&taking->fd);
    if (taking->held == NULL || !*taking->held)
        remember(keeper, path, version, unsure);
}

static void take_link(struct taking *taking)
{
    struct buf target = {0};
    begin_round(taking->keeper);
    taking->version.keeping = place_read_link(&taking->place, &target)
                                  ? store_bytes(&taking->keeper->store, &target, &taking->version)
                                  : KEEPING_MISSED;
    buf_free(&target);
}

struct version keeper_take(struct keeper *keeper, const char *path, enum purpose purpose,
                           bool *held)
{
    struct taking taking = {.keeper = keeper, .fd = -1, .purpose = purpose};
    taking.held = held;
    place_find(&taking.place, keeper->store.workspace->root, path);
    taking.version = version_of_status(&taking.place.status);
    if (S_ISLNK(taking.version.mode))
        take_link(&taking);
    else if (S_ISREG(taking.version.mode) && credential_by_name(path))
        taking.version.keeping = KEEPING_CREDENTIAL;
    else if (S_ISREG(taking.version.mode))
        take_file(&taking, path);
    place_close(&taking.place);
    return taking.version;
}

/* Of a run of edits, the state before it and the last two stay. */
void keeper_thin(struct keeper *keeper, const char *path, const struct version *before,
                 const struct version *after)
{
    struct known *known = map_find(&keeper->known, path);
    if (known == NULL || before->keeping != KEEPING_STORED || after->keeping != KEEPING_STORED)
        return;
    if (before->fingerprint.size >= SMALLEST_FOLDED)
        store_fold(&keeper->store, before, after);
    if (strcmp(known->edited_to, before->sha256) == 0 &&
        strcmp(known->edited_from, after->sha256) != 0) {
        struct version older = {0};
        memcpy(older.sha256, known->edited_from, sizeof older.sha256);
        store_supersede(&keeper->store, &older);
    }
    memcpy(known->edited_from, before->sha256, sizeof known->edited_from);
    memcpy(known->edited_to, after->sha256, sizeof known->edited_to);
}
