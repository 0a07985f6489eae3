#include "versions/versioner.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "ledger/read/files.h"
#include "store/digest.h"
#include "store/platform.h"
#include "versions/credential.h"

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

void versioner_init(struct versioner *versioner, const struct workspace *workspace,
                    const struct settings *settings)
{
    *versioner = (struct versioner){
        .store = {.workspace = workspace, .durable = settings->durability == DURABILITY_FULL},
        .settings = settings};
}

void versioner_free(struct versioner *versioner)
{
    ledger_close(versioner->ledger);
    map_free(&versioner->known);
}

struct ledger *versioner_ledger(struct versioner *versioner)
{
    if (versioner->ledger == NULL)
        versioner->ledger = ledger_open(versioner->store.workspace, LEDGER_EXISTING);
    return ledger_fault(versioner->ledger) == FAULT_NONE ? versioner->ledger : NULL;
}

/* What was stored may have been evicted since, by any kernel or by hand. */
static void begin_round(struct versioner *versioner)
{
    if (versioner->in_round)
        return;
    versioner->in_round = true;
    struct store_usage usage = store_count(&versioner->store);
    if (usage.bytes < 0 || usage.era != versioner->era || versioner->known.count > MOST_KNOWN) {
        map_free(&versioner->known);
        ledger_close(versioner->ledger);
        versioner->ledger = NULL;
    }
    versioner->era = usage.era;
}

bool versioner_end_round(struct versioner *versioner)
{
    versioner->in_round = false;
    memset(versioner->spent, 0, sizeof versioner->spent);
    if (versioner->ledger != NULL && ledger_fault(versioner->ledger) != FAULT_NONE) {
        ledger_close(versioner->ledger);
        versioner->ledger = NULL;
    }
    if (versioner->store.growth == 0)
        return false;
    int64_t bytes = store_count(&versioner->store).bytes;
    return bytes < 0 || (uint64_t)bytes > versioner->settings->store_limit;
}

static void remember(struct versioner *versioner, const char *path, const struct version *version,
                     bool unsure)
{
    struct known *known = map_get(&versioner->known, path, sizeof *known);
    known->version = *version;
    known->unsure = unsure;
}

static bool load_recorded(struct versioner *versioner, const char *path,
                          const struct version *version, struct stored_version *stored)
{
    struct ledger *ledger = version->mode != 0 ? versioner_ledger(versioner) : NULL;
    int64_t id = ledger ? ledger_version_by_fingerprint(ledger, path, &version->fingerprint) : 0;
    return id != 0 && ledger_load_version(ledger, id, stored);
}

bool versioner_knows_writer(struct versioner *versioner, const char *path,
                            const struct version *version, double since)
{
    struct stored_version stored = {0};
    bool known = load_recorded(versioner, path, version, &stored) && stored.writer != 0 &&
                 stored.seen > since;
    stored_version_free(&stored);
    return known;
}

static bool recall_from_ledger(struct versioner *versioner, const char *path,
                               struct version *version)
{
    struct stored_version stored = {0};
    bool found = load_recorded(versioner, path, version, &stored) &&
                 stored.version.keeping == KEEPING_STORED &&
                 store_presence(versioner->store.workspace, &stored.version) != STORE_ABSENT;
    if (found) {
        *version = stored.version;
        remember(versioner, path, version, false);
    }
    stored_version_free(&stored);
    return found;
}

bool versioner_recall(struct versioner *versioner, const char *path, struct version *version)
{
    begin_round(versioner);
    const struct known *known = map_find(&versioner->known, path);
    if (known == NULL || !fingerprint_equal(&known->version.fingerprint, &version->fingerprint))
        return recall_from_ledger(versioner, path, version);
    if (known->unsure &&
        version_on_disk(versioner->store.workspace->root, path).fingerprint.ctime_ns ==
            version->fingerprint.ctime_ns)
        return false;
    *version = known->version;
    return true;
}

void versioner_move(struct versioner *versioner, const char *from, const char *to)
{
    const struct known *known = map_find(&versioner->known, from);
    if (known != NULL && !credential_by_name(to))
        remember(versioner, to, &known->version, known->unsure);
}

void versioner_doubt(struct versioner *versioner, const char *path)
{
    struct known *known = map_find(&versioner->known, path);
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
static bool is_beyond_runner(const struct versioner *versioner, const struct stat *status)
{
    bool readable = status->st_uid == geteuid() || (status->st_mode & S_IROTH) ||
                    (status->st_gid == getegid() && (status->st_mode & S_IRGRP));
    return versioner->settings->sandbox != SANDBOX_OFF && geteuid() == 0 && !readable;
}

static int64_t *spent_on(struct versioner *versioner, enum purpose purpose)
{
    return &versioner->spent[purpose == KEEP_BEFORE_WRITE || purpose == KEEP_BEFORE_REMOVAL];
}

/* One round may not store more than the store holds, since the rest would only be evicted. */
static bool afford(struct versioner *versioner, enum purpose purpose, int64_t size, bool by_link)
{
    int64_t *spent = spent_on(versioner, purpose);
    if ((uint64_t)*spent + (uint64_t)size > versioner->settings->store_limit ||
        !store_has_room(&versioner->store, by_link ? 0 : size))
        return false;
    *spent += size;
    return true;
}

struct taking {
    struct versioner *versioner;
    struct safe_path place;
    int fd;
    enum purpose purpose;
    struct version version;
    bool *held;
};

static enum keeping hold(struct taking *taking, enum keeping otherwise)
{
    struct versioner *versioner = taking->versioner;
    if (!afford(versioner, taking->purpose, taking->version.fingerprint.size, true))
        return KEEPING_NO_ROOM;
    *taking->held = store_hold(&versioner->store, &taking->place, &taking->version);
    if (!*taking->held)
        *spent_on(versioner, taking->purpose) -= taking->version.fingerprint.size;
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
    struct versioner *versioner = taking->versioner;
    struct version *version = &taking->version;
    int64_t size = version->fingerprint.size;
    if ((uint64_t)size > versioner->settings->version_limit)
        return taking->held && taking->purpose >= KEEP_BEFORE_MOVE ? hold(taking, KEEPING_TOO_LARGE)
                                                                   : KEEPING_TOO_LARGE;
    bool link = may_link(taking);
    if (link || likely_stored) {
        if (!digest_file(taking->fd, size, version->sha256))
            return KEEPING_MISSED;
        if (store_presence(versioner->store.workspace, version) == STORE_PRESENT) {
            if (link)
                store_make_permanent(&versioner->store, version);
            return KEEPING_STORED;
        }
    }
    if (link && hold(taking, KEEPING_MISSED) == KEEPING_STORED)
        return KEEPING_STORED;
    if (!afford(versioner, taking->purpose, size, false)) {
        bool present = digest_file(taking->fd, size, version->sha256) &&
                       store_presence(versioner->store.workspace, version) == STORE_PRESENT;
        return present ? KEEPING_STORED : KEEPING_NO_ROOM;
    }
    bool provisional = taking->purpose == KEEP_EDITED && size >= SMALLEST_SUPERSEDED;
    return store_copy(&versioner->store, taking->fd, version, provisional);
}

static bool is_still_stored(struct versioner *versioner, const char *path, struct version *version)
{
    struct version recalled = *version;
    bool stored = versioner_recall(versioner, path, &recalled) &&
                  recalled.keeping == KEEPING_STORED &&
                  store_presence(versioner->store.workspace, &recalled) == STORE_PRESENT;
    if (stored)
        *version = recalled;
    return stored;
}

static void take_file(struct taking *taking, const char *path)
{
    struct versioner *versioner = taking->versioner;
    struct version *version = &taking->version;
    if (is_still_stored(versioner, path, version))
        return;
    taking->fd = safe_path_open(&taking->place);
    *version = version_of_status(&taking->place.status);
    bool unsure = changed_just_now(version);
    const struct known *known = map_find(&versioner->known, path);
    if (taking->fd < 0 || is_beyond_runner(versioner, &taking->place.status))
        version->keeping = KEEPING_MISSED;
    else if (credential_by_content(taking->fd))
        version->keeping = KEEPING_CREDENTIAL;
    else
        version->keeping =
            keep_bytes(taking, known && version_looks_same(&known->version, version));
    fs_close(&taking->fd);
    if (taking->held == NULL || !*taking->held)
        remember(versioner, path, version, unsure);
}

static void take_link(struct taking *taking)
{
    struct buf target = {0};
    begin_round(taking->versioner);
    taking->version.keeping =
        safe_path_read_link(&taking->place, &target)
            ? store_bytes(&taking->versioner->store, &target, &taking->version)
            : KEEPING_MISSED;
    buf_free(&target);
}

struct version versioner_take(struct versioner *versioner, const char *path, enum purpose purpose,
                              bool *held)
{
    struct taking taking = {.versioner = versioner, .fd = -1, .purpose = purpose};
    taking.held = held;
    safe_path_find(&taking.place, versioner->store.workspace->root, path);
    taking.version = version_of_status(&taking.place.status);
    if (S_ISLNK(taking.version.mode))
        take_link(&taking);
    else if (S_ISREG(taking.version.mode) && credential_by_name(path))
        taking.version.keeping = KEEPING_CREDENTIAL;
    else if (S_ISREG(taking.version.mode))
        take_file(&taking, path);
    safe_path_close(&taking.place);
    return taking.version;
}

/* Of a run of edits, the state before it and the last two stay. */
void versioner_thin(struct versioner *versioner, const char *path, const struct version *before,
                    const struct version *after)
{
    struct known *known = map_find(&versioner->known, path);
    if (known == NULL || before->keeping != KEEPING_STORED || after->keeping != KEEPING_STORED)
        return;
    if (before->fingerprint.size >= SMALLEST_FOLDED)
        store_fold(&versioner->store, before, after);
    if (strcmp(known->edited_to, before->sha256) == 0 &&
        strcmp(known->edited_from, after->sha256) != 0) {
        struct version older = {0};
        memcpy(older.sha256, known->edited_from, sizeof older.sha256);
        store_supersede(&versioner->store, &older);
    }
    memcpy(known->edited_from, before->sha256, sizeof known->edited_from);
    memcpy(known->edited_to, after->sha256, sizeof known->edited_to);
}
