#include "versions/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/map.h"
#include "ledger/read/files.h"
#include "store/digest.h"
#include "store/evict.h"
#include "store/promise.h"
#include "versions/credential.h"
#include "versions/journal.h"
#include "versions/versioner.h"

/* A transaction holds up cells that are about to overwrite something. */
#define LONGEST_TRANSACTION 0.004

enum { ROWS_AT_ONCE = 512, LARGEST_BATCHED = PROMISE_SMALLEST - 1, OVERSHOOT_SHARE = 4 };

/* A copy of what is still on the disk is the first to be evicted, so it may not crowd out much. */
static bool has_room_for(struct store *store, int64_t size, bool is_mostly_shared)
{
    uint64_t allowance = store_allowance(store);
    uint64_t growth = is_mostly_shared ? 0 : (uint64_t)size;
    uint64_t usage = (uint64_t)store_usage(store) + growth;
    return (uint64_t)size <= allowance && store_has_room(store, (int64_t)growth) &&
           (usage <= allowance || usage - allowance <= allowance / OVERSHOOT_SHARE);
}

/* Lineage needs the hash even where there is no room for the bytes. */
static void note_hash(struct store *store, int fd, const char *name, const struct version *version)
{
    struct stat status;
    char sha256[SHA256_TEXT_SIZE];
    if (!digest_file(fd, version->fingerprint.size, sha256) || fstat(fd, &status) != 0)
        return;
    struct version now = version_of_status(&status);
    if (fingerprint_equal(&now.fingerprint, &version->fingerprint))
        store_note_hash(store, name, sha256);
}

enum store_result backlog_copy(struct store *store, const char *path, const struct version *version,
                               const char *follows, enum keeping *keeping)
{
    char name[STORE_NAME_SIZE];
    char sha256[SHA256_TEXT_SIZE];
    *keeping = KEEPING_STORED;
    enum store_result result = store_look_up(store, version_name(version, name), sha256);
    if (result == STORE_OK || result == STORE_FAILED)
        return result;
    int64_t size = version->fingerprint.size;
    struct safe_path place = {.folder = -1};
    if (path[0] != '/')
        safe_path_find(&place, store_workspace(store)->root, path);
    int fd =
        (int64_t)place.status.st_ino == version->fingerprint.inode ? safe_path_open(&place) : -1;
    safe_path_close(&place);
    bool is_promised = size >= PROMISE_SMALLEST && promise_exists(store, name);
    bool is_shared = follows != NULL && store_look_up(store, follows, sha256) == STORE_OK;
    struct save_options saving = {
        .name = name, .follows = is_shared ? follows : NULL, .hashed = size <= LARGEST_BATCHED};
    *keeping = KEEPING_CREDENTIAL;
    if (credential_by_name(path) || (fd >= 0 && credential_by_content(fd))) {
        fs_close(&fd);
        return STORE_CHANGED;
    }
    if (fd < 0 && !is_promised)
        result = STORE_CHANGED;
    else if (is_promised || (result != STORE_EVICTED && has_room_for(store, size, is_shared)))
        result = store_save(store, fd, version, &saving, sha256);
    else if (result != STORE_EVICTED)
        result = STORE_NO_ROOM;
    if (result == STORE_NO_ROOM && fd >= 0)
        note_hash(store, fd, name, version);
    *keeping = result == STORE_CHANGED ? KEEPING_MISSED : KEEPING_NO_ROOM;
    fs_close(&fd);
    return result;
}

struct pass {
    struct store *store;
    struct ledger *ledger;
    struct map failures; /* of enum keeping, by row */
    bool in_transaction;
    bool batches_fail;
    double started; /* on the wall clock */
    double begun;   /* the transaction */
    bool stopped;
};

static void end_transaction(struct pass *pass)
{
    if (pass->in_transaction && store_commit(pass->store) != STORE_OK)
        pass->batches_fail = true;
    pass->in_transaction = false;
}

/* Small files share a transaction. Once one has failed, each is on its own. */
static void pace(struct pass *pass, const struct stored_version *row)
{
    bool joins = row->version.fingerprint.size <= LARGEST_BATCHED && !pass->batches_fail;
    if (!joins || clock_monotonic() - pass->begun > LONGEST_TRANSACTION)
        end_transaction(pass);
    if (joins && !pass->in_transaction) {
        store_begin(pass->store);
        pass->in_transaction = true;
        pass->begun = clock_monotonic();
    }
}

static const char *earlier_name(struct pass *pass, const struct stored_version *row,
                                char name[STORE_NAME_SIZE])
{
    struct stored_version earlier = {0};
    bool found =
        ledger_load_version(pass->ledger, ledger_earlier_stored_version(pass->ledger, row->id),
                            &earlier) &&
        earlier.version.fingerprint.inode == row->version.fingerprint.inode;
    version_name(&earlier.version, name);
    stored_version_free(&earlier);
    return found ? name : NULL;
}

static void copy_row(struct pass *pass, const struct stored_version *row)
{
    char name[STORE_NAME_SIZE];
    bool is_small = row->version.fingerprint.size <= LARGEST_BATCHED;
    enum keeping keeping;
    enum store_result result =
        backlog_copy(pass->store, row->path, &row->version,
                     is_small ? NULL : earlier_name(pass, row, name), &keeping);
    pass->stopped |= result == STORE_STOPPED || result == STORE_FAILED;
    if (result != STORE_OK && result != STORE_STOPPED && result != STORE_FAILED)
        *map_number(&pass->failures, version_name(&row->version, name)) = keeping;
}

/* The newest first: a renamed file is at its latest name, and promises lead to the latest state. */
static void copy_all(struct pass *pass)
{
    struct pending_rows page = {0};
    for (int64_t from = INT64_MAX;
         !pass->stopped && ledger_list_pending(pass->ledger, from, false, ROWS_AT_ONCE, &page);
         from = page.rows[page.count - 1].id) {
        for (size_t i = 0; i < page.count && !pass->stopped; i++) {
            pace(pass, &page.rows[i]);
            copy_row(pass, &page.rows[i]);
        }
        end_transaction(pass);
    }
    pending_rows_free(&page);
}

/* A promise builds on a file that a cell may have just renamed. Its new name is then on its way. */
static bool may_turn_up(const struct pass *pass, const char *name)
{
    return promise_exists(pass->store, name) &&
           (journal_any(store_workspace(pass->store)) ||
            ledger_has_capture_since(pass->ledger, pass->started));
}

/* Leaves the version pending if nothing can be said yet. */
static void hash_row(struct pass *pass, struct stored_version *row)
{
    struct version *version = &row->version;
    char name[STORE_NAME_SIZE];
    version_name(version, name);
    enum store_result result = store_hash(pass->store, name, version->sha256);
    /* It became pending just now, or its transaction failed for the sake of another. */
    if (result == STORE_MISSING && map_find(&pass->failures, name) == NULL) {
        copy_row(pass, row);
        result = store_hash(pass->store, name, version->sha256);
    }
    pass->stopped |= result == STORE_STOPPED || result == STORE_FAILED;
    if (result == STORE_OK)
        version->keeping = KEEPING_STORED;
    else if (result == STORE_EVICTED)
        version->keeping = KEEPING_NO_ROOM;
    else if (result == STORE_DAMAGED)
        version->keeping = KEEPING_MISSED;
    else if (result == STORE_MISSING && !may_turn_up(pass, name))
        version->keeping = (enum keeping)map_number_or(&pass->failures, name, KEEPING_PENDING);
}

static void hash_page(struct pass *pass, struct pending_rows *page)
{
    for (size_t i = 0; i < page->count; i++) {
        struct stored_version *row = &page->rows[i];
        row->version.keeping = KEEPING_PENDING;
        row->version.sha256[0] = '\0';
        if (pass->stopped)
            continue;
        /* A file that is held whole is synced as it turns into chunks, which a batch is not. */
        if (row->version.fingerprint.size < VERSION_SMALLEST_HELD)
            pace(pass, row);
        else
            end_transaction(pass);
        hash_row(pass, row);
    }
    end_transaction(pass);
}

static void hash_all(struct pass *pass)
{
    struct pending_rows page = {0};
    for (int64_t from = 0;
         !pass->stopped && ledger_list_pending(pass->ledger, from, true, ROWS_AT_ONCE, &page);
         from = page.rows[page.count - 1].id) {
        bool was_batched = !pass->batches_fail;
        hash_page(pass, &page);
        if (was_batched && pass->batches_fail)
            hash_page(pass, &page);
        ledger_settle_pending(pass->ledger, &page);
    }
    pending_rows_free(&page);
}

static void work_off(struct store *store, struct ledger *ledger, bool hashes)
{
    struct pass pass = {.store = store, .ledger = ledger, .started = clock_wall()};
    store_refresh(store);
    copy_all(&pass);
    if (hashes)
        hash_all(&pass);
    map_free(&pass.failures);
}

void backlog_copy_all(struct store *store, struct ledger *ledger)
{
    work_off(store, ledger, false);
}

void backlog_finish(struct store *store, struct ledger *ledger)
{
    work_off(store, ledger, true);
}
