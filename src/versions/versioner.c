#include "versions/versioner.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/fs.h"
#include "ledger/read/files.h"
#include "store/digest.h"
#include "store/evict.h"
#include "store/platform.h"
#include "store/promise.h"
#include "versions/credential.h"
#include "versions/known.h"

enum {
    MOST_KNOWN = 150000,
    /* So that an edit by hand right after the reply finds them kept. Each file counts as 64 KB. */
    BYTES_AT_ONCE = 2 << 20,
    LEAST_CHARGE = 64 << 10,
    LARGEST_AT_ONCE = 1 << 20,
    SMALLEST_FOLLOWING = 4096,
};

#define CLOCK_TICK 0.02
#define WHOLE_SECOND_TICK 2.0

void versioner_init(struct versioner *versioner, const struct workspace *workspace,
                    const struct settings *settings)
{
    *versioner = (struct versioner){
        .workspace = workspace, .settings = settings, .store = store_new(workspace, settings)};
}

void versioner_free(struct versioner *versioner)
{
    ledger_close(versioner->ledger);
    store_destroy(versioner->store);
    map_free(&versioner->known);
}

struct ledger *versioner_ledger(struct versioner *versioner)
{
    if (versioner->ledger == NULL)
        versioner->ledger = ledger_open(versioner->workspace, LEDGER_EXISTING);
    return ledger_fault(versioner->ledger) == FAULT_NONE ? versioner->ledger : NULL;
}

/* The store may have been deleted since, with the ledger. */
static void begin_round(struct versioner *versioner)
{
    if (versioner->in_round)
        return;
    versioner->in_round = true;
    versioner->at_once[ROLE_INPUT] = versioner->at_once[ROLE_OUTPUT] = BYTES_AT_ONCE;
    unsigned opening = store_refresh(versioner->store);
    if (opening != versioner->opening) {
        map_free(&versioner->known);
        ledger_close(versioner->ledger);
        versioner->ledger = NULL;
    }
    versioner->opening = opening;
}

/* Where there is no WAL, a reader holds up every kernel. */
void versioner_begin_batch(struct versioner *versioner)
{
    begin_round(versioner);
    struct ledger *ledger = versioner_ledger(versioner);
    versioner->in_batch = ledger != NULL && ledger_uses_wal(ledger);
    if (versioner->in_batch)
        ledger_begin_reading(ledger);
}

void versioner_end_batch(struct versioner *versioner)
{
    if (versioner->in_batch)
        ledger_end_reading(versioner->ledger);
    versioner->in_batch = false;
}

bool versioner_end_round(struct versioner *versioner)
{
    bool has_work = versioner->has_backlog || versioner->spent[0] + versioner->spent[1] > 0;
    versioner->in_round = versioner->has_backlog = false;
    versioner->next_ticket = 0;
    memset(versioner->spent, 0, sizeof versioner->spent);
    if (versioner->ledger != NULL && ledger_fault(versioner->ledger) != FAULT_NONE) {
        ledger_close(versioner->ledger);
        versioner->ledger = NULL;
    }
    if (versioner->known.count > MOST_KNOWN)
        map_free(&versioner->known);
    store_rest(versioner->store, false);
    return has_work;
}

const char *version_name(const struct version *version, char name[STORE_NAME_SIZE])
{
    if (digest_is_valid(version->sha256))
        return memcpy(name, version->sha256, SHA256_TEXT_SIZE);
    if (version->ticket == 0)
        return version_look(version, name);
    snprintf(name, STORE_NAME_SIZE, "t%" PRIx64, (uint64_t)version->ticket);
    return name;
}

bool version_is_kept(const struct version *version)
{
    return version->keeping == KEEPING_STORED || version->keeping == KEEPING_PENDING;
}

static int64_t ticket_for(const char *path, const struct version *version)
{
    uint64_t seed = XXH3_64bits(&version->fingerprint, sizeof version->fingerprint);
    return (int64_t)(XXH3_64bits_withSeed(path, strlen(path), seed) >> (64 - TICKET_BITS) | 1);
}

static int64_t random_ticket(void)
{
    char id[UUID_SIZE];
    id_uuid(id);
    return ticket_for(id, &(struct version){0}) / 2;
}

static void remember(struct versioner *versioner, const char *path, const struct version *version,
                     bool unsure)
{
    *(struct known *)map_get(&versioner->known, path, sizeof(struct known)) =
        (struct known){.version = *version, .unsure = unsure};
}

bool versioner_knows_writer(struct versioner *versioner, const char *path,
                            const struct version *version, double since)
{
    struct ledger *ledger = version->mode != 0 ? versioner_ledger(versioner) : NULL;
    int64_t id = ledger ? ledger_version_by_fingerprint(ledger, path, &version->fingerprint) : 0;
    struct stored_version stored = {0};
    bool known = id != 0 && ledger_load_version(ledger, id, &stored) && stored.writer != 0 &&
                 stored.seen > since;
    stored_version_free(&stored);
    return known;
}

/* A ticket whose bytes went missing is still the one that other rows wait on. */
static bool recall_from_ledger(struct versioner *versioner, const char *path,
                               struct version *version)
{
    struct ledger *ledger = versioner_ledger(versioner);
    struct version recorded = *version;
    char name[STORE_NAME_SIZE];
    if (ledger == NULL || !ledger_recall_version(ledger, path, &recorded))
        return false;
    if (recorded.keeping == KEEPING_MISSED && recorded.ticket != 0)
        recorded.keeping = KEEPING_PENDING;
    if (!version_is_kept(&recorded) ||
        (recorded.keeping == KEEPING_STORED &&
         store_look_up(versioner->store, version_name(&recorded, name), recorded.sha256) ==
             STORE_MISSING))
        return false;
    *version = recorded;
    remember(versioner, path, version, false);
    return true;
}

/* The bytes of a pending version are read later, so only a doubt that came afterwards counts. */
bool versioner_recall(struct versioner *versioner, const char *path, struct version *version)
{
    begin_round(versioner);
    struct known *known = map_find(&versioner->known, path);
    if (known != NULL && known->arriving && version_looks_same(&known->version, version)) {
        known->version.fingerprint = version->fingerprint;
        known->version.mode = version->mode;
    }
    if (known == NULL || !fingerprint_equal(&known->version.fingerprint, &version->fingerprint))
        return recall_from_ledger(versioner, path, version);
    if (known->unsure && version_on_disk(versioner->workspace->root, path).fingerprint.ctime_ns ==
                             version->fingerprint.ctime_ns)
        return false;
    *version = known->version;
    return true;
}

const struct version *versioner_move(struct versioner *versioner, const char *from, const char *to)
{
    const struct known *known = map_find(&versioner->known, from);
    if (known == NULL)
        return NULL;
    *(struct known *)map_get(&versioner->known, to, sizeof *known) =
        (struct known){.version = known->version, .unsure = known->unsure, .arriving = true};
    return &known->version;
}

void versioner_doubt(struct versioner *versioner, const char *path)
{
    struct known *known = map_find(&versioner->known, path);
    if (known != NULL) {
        known->unsure = true;
        known->arriving = false;
    }
}

void versioner_forget(struct versioner *versioner, const char *path)
{
    remember(versioner, path, &(struct version){0}, false);
}

bool version_changed_just_now(const struct version *version)
{
    int64_t ctime_ns = version->fingerprint.ctime_ns;
    double tick = ctime_ns % 1000000000 == 0 ? WHOLE_SECOND_TICK : CLOCK_TICK;
    return clock_wall() - (double)ctime_ns / 1e9 < tick;
}

/* The sandbox takes root's privileges from a runner, which must not get them back through us. */
static bool guards_privileges(const struct versioner *versioner)
{
    return versioner->settings->sandbox != SANDBOX_OFF && geteuid() == 0;
}

static bool is_readable(const struct stat *status)
{
    return status->st_uid == geteuid() || (status->st_mode & S_IROTH) ||
           (status->st_gid == getegid() && (status->st_mode & S_IRGRP));
}

static bool is_beyond_runner(const struct versioner *versioner, const char *path)
{
    struct safe_path place;
    if (!guards_privileges(versioner))
        return false;
    bool readable =
        safe_path_find(&place, versioner->workspace->root, path) && is_readable(&place.status);
    safe_path_close(&place);
    return !readable;
}

enum keeping versioner_admit(const struct versioner *versioner, int fd, const struct stat *status)
{
    if (fd < 0 || (guards_privileges(versioner) && !is_readable(status)))
        return KEEPING_MISSED;
    return credential_by_content(fd) ? KEEPING_CREDENTIAL : KEEPING_STORED;
}

struct taking {
    struct versioner *versioner;
    struct safe_path place;
    int fd;
    enum purpose purpose;
    struct version version;
    bool *held;
    bool is_doubted;               /* its ticket may stand for other bytes */
    char follows[STORE_NAME_SIZE]; /* the state before, or "" */
};

static int64_t *spent_on(struct versioner *versioner, enum purpose purpose)
{
    return &versioner->spent[purpose == KEEP_BEFORE_WRITE || purpose == KEEP_BEFORE_REMOVAL];
}

/* One round may not store more than the store holds, since the rest would only be evicted. */
static bool afford(struct taking *taking, bool by_link)
{
    struct versioner *versioner = taking->versioner;
    int64_t size = taking->version.fingerprint.size;
    int64_t *spent = spent_on(versioner, taking->purpose);
    bool is_slight = size < VERSION_SMALLEST_HELD &&
                     *spent / VERSION_SMALLEST_HELD == (*spent + size) / VERSION_SMALLEST_HELD;
    uint64_t allowance = is_slight ? versioner->settings->store_limit
                                   : store_allowance_with(versioner->store, by_link ? size : 0);
    if ((uint64_t)*spent + (uint64_t)size > allowance ||
        (!is_slight && !store_has_room(versioner->store, by_link ? 0 : size)))
        return false;
    *spent += size;
    return true;
}

static enum keeping hold(struct taking *taking, enum keeping kept, enum keeping otherwise)
{
    struct versioner *versioner = taking->versioner;
    char name[STORE_NAME_SIZE];
    if (!afford(taking, true))
        return KEEPING_NO_ROOM;
    *taking->held =
        store_hold(versioner->store, &taking->place, version_name(&taking->version, name));
    if (!*taking->held)
        *spent_on(versioner, taking->purpose) -= taking->version.fingerprint.size;
    return *taking->held ? kept : otherwise;
}

/* A link is as good as a copy only when no other name or descriptor can change the file. */
static bool may_link(const struct taking *taking)
{
    return taking->held != NULL && taking->purpose == KEEP_BEFORE_REMOVAL && !taking->is_doubted &&
           taking->version.fingerprint.size >= VERSION_SMALLEST_HELD &&
           taking->place.status.st_nlink == 1 && platform_writers(taking->fd) != WRITERS_SOME;
}

static enum keeping copy(struct taking *taking)
{
    struct versioner *versioner = taking->versioner;
    struct version *version = &taking->version;
    char name[STORE_NAME_SIZE];
    bool is_small = version->fingerprint.size <= LARGEST_AT_ONCE;
    struct save_options saving = {.name = version->ticket ? version_name(version, name) : NULL,
                                  .follows = version->fingerprint.size >= SMALLEST_FOLLOWING &&
                                                     taking->follows[0]
                                                 ? taking->follows
                                                 : NULL,
                                  .hashed = is_small || version->ticket == 0,
                                  .hurried = !is_small};
    enum store_result result =
        store_save(versioner->store, taking->fd, version, &saving, version->sha256);
    versioner->stopped |= result == STORE_STOPPED;
    if (result == STORE_OK)
        return version->sha256[0] ? KEEPING_STORED : KEEPING_PENDING;
    version->sha256[0] = '\0';
    return result == STORE_CHANGED || result == STORE_STOPPED ? KEEPING_MISSED : KEEPING_NO_ROOM;
}

static enum keeping keep_bytes(struct taking *taking, const char *path)
{
    struct versioner *versioner = taking->versioner;
    struct version *version = &taking->version;
    if ((uint64_t)version->fingerprint.size > versioner->settings->version_limit) {
        version->ticket = 0;
        return taking->held && taking->purpose >= KEEP_BEFORE_MOVE
                   ? hold(taking, KEEPING_STORED, KEEPING_TOO_LARGE)
                   : KEEPING_TOO_LARGE;
    }
    if (version->ticket == 0)
        version->ticket = ticket_for(path, version);
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE];
    if (taking->is_doubted &&
        (store_look_up(versioner->store, version_name(version, name), sha256) != STORE_MISSING ||
         promise_exists(versioner->store, name)))
        version->ticket = 0;
    if (may_link(taking) && !versioner_has_bytes(versioner, version) &&
        hold(taking, KEEPING_PENDING, KEEPING_MISSED) == KEEPING_PENDING)
        return KEEPING_PENDING;
    if (afford(taking, false))
        return copy(taking);
    if (versioner_has_bytes(versioner, version))
        return KEEPING_PENDING;
    bool is_shared = version->fingerprint.size <= LARGEST_AT_ONCE &&
                     digest_file(taking->fd, version->fingerprint.size, version->sha256) &&
                     versioner_has_bytes(versioner, version);
    return is_shared ? KEEPING_STORED : KEEPING_NO_ROOM;
}

bool versioner_has_bytes(struct versioner *versioner, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE];
    return store_look_up(versioner->store, version_name(version, name), sha256) == STORE_OK;
}

/* What is known of the state, or of the one before it. True when its bytes are stored already. */
static bool consult(struct taking *taking, const char *path)
{
    struct versioner *versioner = taking->versioner;
    struct version recalled = taking->version;
    bool is_recalled = versioner_recall(versioner, path, &recalled);
    if (is_recalled && version_is_kept(&recalled) && versioner_has_bytes(versioner, &recalled)) {
        taking->version = recalled;
        return true;
    }
    const struct known *known = map_find(&versioner->known, path);
    if (known != NULL && version_is_kept(&known->version))
        version_name(&known->version, taking->follows);
    if (known != NULL && fingerprint_equal(&known->version.fingerprint, &recalled.fingerprint)) {
        taking->is_doubted = known->unsure;
        taking->version.ticket = known->version.ticket;
    }
    return false;
}

static void take_file(struct taking *taking, const char *path)
{
    struct versioner *versioner = taking->versioner;
    struct version *version = &taking->version;
    bool is_stored = consult(taking, path);
    bool may_be_promised =
        version->fingerprint.size >= PROMISE_SMALLEST && taking->purpose != KEEP_PRESENT;
    if (is_stored && !may_be_promised)
        return;
    taking->fd = safe_path_open(&taking->place);
    struct version now = version_of_status(&taking->place.status);
    if (may_be_promised && !versioner_fulfil_others(versioner, taking->fd, &now))
        is_stored = true;
    if (!is_stored) {
        if (!fingerprint_equal(&now.fingerprint, &version->fingerprint))
            *version = now;
        bool unsure = version_changed_just_now(version);
        version->keeping = versioner_admit(versioner, taking->fd, &taking->place.status);
        if (version->keeping == KEEPING_STORED)
            version->keeping = keep_bytes(taking, path);
        if (!versioner->stopped && (taking->held == NULL || !*taking->held))
            remember(versioner, path, version, unsure && version->keeping != KEEPING_PENDING);
    }
    fs_close(&taking->fd);
}

static void take_link(struct taking *taking)
{
    struct buf target = {0};
    if (!safe_path_read_link(&taking->place, &target))
        taking->version.keeping = KEEPING_MISSED;
    else if (store_save_bytes(taking->versioner->store, &target, taking->version.sha256) !=
             STORE_OK)
        taking->version.keeping = KEEPING_NO_ROOM;
    buf_free(&target);
}

struct version versioner_take(struct versioner *versioner, const char *path, enum purpose purpose,
                              bool *held)
{
    struct taking taking = {.versioner = versioner, .fd = -1, .purpose = purpose};
    taking.held = held;
    begin_round(versioner);
    safe_path_find(&taking.place, versioner->workspace->root, path);
    taking.version = version_of_status(&taking.place.status);
    if (S_ISLNK(taking.version.mode))
        take_link(&taking);
    else if (S_ISREG(taking.version.mode) && credential_by_name(path))
        taking.version.keeping = KEEPING_CREDENTIAL;
    else if (S_ISREG(taking.version.mode))
        take_file(&taking, path);
    safe_path_close(&taking.place);
    versioner->has_backlog |= taking.version.keeping == KEEPING_PENDING;
    return taking.version;
}

/* Consecutive tickets lie side by side in the store's index, which makes a commit small. */
struct version versioner_take_ahead(struct versioner *versioner, const char *path,
                                    struct safe_path *place)
{
    struct taking taking = {.versioner = versioner,
                            .purpose = KEEP_BEFORE_REMOVAL,
                            .version = version_of_status(&place->status)};
    struct version *version = &taking.version;
    if (consult(&taking, path))
        return *version;
    if (versioner->next_ticket == 0)
        versioner->next_ticket = random_ticket();
    if (version->ticket == 0)
        version->ticket = ++versioner->next_ticket;
    bool may_copy = !taking.is_doubted && !credential_by_name(path) &&
                    (uint64_t)version->fingerprint.size <= versioner->settings->version_limit;
    int fd = may_copy ? safe_path_open(place) : -1;
    char name[STORE_NAME_SIZE];
    bool is_saved = versioner_admit(versioner, fd, &place->status) == KEEPING_STORED &&
                    afford(&taking, false) &&
                    store_save_small(versioner->store, fd, version, version_name(version, name));
    fs_close(&fd);
    version->keeping = is_saved ? KEEPING_PENDING : KEEPING_MISSED;
    versioner->has_backlog = true;
    return *version;
}

static bool is_due_at_once(struct versioner *versioner, const char *path,
                           const struct version *seen, enum role role)
{
    const struct known *known = map_find(&versioner->known, path);
    int64_t size = seen->fingerprint.size;
    int64_t charge = size > LEAST_CHARGE ? size : LEAST_CHARGE;
    if (!S_ISREG(seen->mode) ||
        (known != NULL && fingerprint_equal(&known->version.fingerprint, &seen->fingerprint)))
        return true;
    if (role == ROLE_MOVED || size > LARGEST_AT_ONCE || charge > versioner->at_once[role])
        return false;
    versioner->at_once[role] -= charge;
    return true;
}

struct version versioner_note(struct versioner *versioner, const char *path, struct version seen,
                              enum role role)
{
    if (seen.mode == 0 || S_ISDIR(seen.mode))
        return seen;
    if (S_ISREG(seen.mode) && versioner_recall(versioner, path, &seen)) {
        versioner->has_backlog |= seen.keeping == KEEPING_PENDING;
        return seen;
    }
    if (is_due_at_once(versioner, path, &seen, role)) {
        struct version now = versioner_take(versioner, path, KEEP_PRESENT, NULL);
        seen.keeping = KEEPING_MISSED;
        return role == ROLE_OUTPUT || version_looks_same(&now, &seen) ? now : seen;
    }
    if (credential_by_name(path))
        seen.keeping = KEEPING_CREDENTIAL;
    else if ((uint64_t)seen.fingerprint.size > versioner->settings->version_limit)
        seen.keeping = KEEPING_TOO_LARGE;
    else
        seen.keeping = is_beyond_runner(versioner, path) ? KEEPING_MISSED : KEEPING_PENDING;
    if (seen.keeping == KEEPING_PENDING) {
        seen.ticket = ticket_for(path, &seen);
        versioner->has_backlog = true;
    }
    remember(versioner, path, &seen, false);
    return seen;
}

enum keeping versioner_settle(struct store *store, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    return store_settle(store, version_name(version, name), version, version->ticket != 0);
}

int versioner_open(const struct versioner *versioner, const char *path, int64_t inode)
{
    struct safe_path place;
    safe_path_find(&place, versioner->workspace->root, path);
    int fd = safe_path_open(&place);
    safe_path_close(&place);
    if ((int64_t)place.status.st_ino != inode)
        fs_close(&fd);
    return fd;
}

bool versioner_matches(struct versioner *versioner, const char *path, const struct version *version)
{
    char name[STORE_NAME_SIZE];
    int fd =
        version_is_kept(version) ? versioner_open(versioner, path, version->fingerprint.inode) : -1;
    bool same = fd >= 0 && store_matches(versioner->store, fd, version_name(version, name));
    fs_close(&fd);
    return same;
}
