/* Opening the store's index, and its transactions. */
#include "store/index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "ledger/connection.h"
#include "ledger/platform.h"
#include "store/evict.h"
#include "store/platform.h"

#define STORE_INDEX STORE_FOLDER "/index.db"
#define LOCK_PATIENCE 30.0

enum {
    LONGEST_WAL_FRAMES = 8192,
    RESERVED_SHARE = 10, /* a tenth of the disk stays free, or LARGEST_RESERVE if that is less */
    LARGEST_RESERVE = 1 << 30,
    ALLOWED_SHARE = 4,
};

/*
 * A content has `runs`, or a `file`, or is an `alias`; with none of them it was evicted. One that
 * is still being written has an `owner`. `other_bytes` are those of files and figures.
 */
static const char schema[] =
    "CREATE TABLE state (seed INTEGER NOT NULL, next_chunk INTEGER NOT NULL,"
    " other_bytes INTEGER NOT NULL, imported INTEGER);"
    "CREATE TABLE packs (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL);"
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, size INTEGER NOT NULL,"
    " pack INTEGER NOT NULL, offset INTEGER NOT NULL, length INTEGER NOT NULL);"
    "CREATE INDEX chunks_of_pack ON chunks (pack);"
    "CREATE TABLE damaged (chunk INTEGER PRIMARY KEY);"
    "CREATE TABLE contents (name TEXT PRIMARY KEY, size INTEGER, time REAL NOT NULL, owner INTEGER,"
    " alias TEXT, file TEXT, runs BLOB) WITHOUT ROWID;"
    /* See promise.h. */
    "CREATE TABLE promises (name TEXT PRIMARY KEY, path TEXT NOT NULL, inode INTEGER NOT NULL,"
    " size INTEGER NOT NULL, owner INTEGER NOT NULL, time REAL NOT NULL, next TEXT,"
    " next_size INTEGER, next_mtime_ns INTEGER, next_ctime_ns INTEGER) WITHOUT ROWID;"
    "CREATE INDEX open_promises ON promises (inode) WHERE next IS NULL;"
    "CREATE TABLE patches (name TEXT NOT NULL, offset INTEGER NOT NULL, bytes BLOB NOT NULL,"
    " UNIQUE (name, offset));"
    "PRAGMA user_version = 1";

static const char *const phrases[] = {
    [STORE_OK] = "stored",
    [STORE_NO_ROOM] = "no room within store_limit or on the disk",
    [STORE_EVICTED] = "evicted from the store",
    [STORE_MISSING] = "missing from the store",
    [STORE_DAMAGED] = "its stored copy is damaged",
    [STORE_CHANGED] = "unreadable, or changed before it could be copied",
    [STORE_STOPPED] = "interrupted",
    [STORE_FAILED] = "the store cannot be used",
};

const char *store_phrase(enum store_result result)
{
    return phrases[result];
}

static int64_t random_number(void)
{
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        fatal("the system offers no random numbers");
    return (int64_t)(number >> 1);
}

struct store *store_new(const struct workspace *workspace, const struct settings *settings)
{
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.workspace = workspace,
                            .durable = settings && settings->durability == DURABILITY_FULL,
                            .limit = settings ? settings->store_limit : UINT64_MAX,
                            .lock = -1,
                            .owner = 1 + random_number() % (INT32_MAX - 1),
                            .writing = {.fd = -1},
                            .reading = {.fd = -1}};
    return store;
}

static void close_index(struct store *store)
{
    ledger_close(store->index);
    store->index = NULL;
    fs_close(&store->lock);
    fs_close(&store->writing.fd);
    fs_close(&store->reading.fd);
    hasher_destroy(store->hasher);
    store->hasher = NULL;
}

void store_destroy(struct store *store)
{
    if (store == NULL)
        return;
    close_index(store);
    chunk_coder_free(&store->coder);
    buf_free(&store->unwritten);
    free(store);
}

const struct workspace *store_workspace(const struct store *store)
{
    return store->workspace;
}

void store_watch(struct store *store, store_progress_fn *progress, void *context)
{
    store->progress = progress;
    store->progress_context = context;
}

bool index_report(struct store *store, int64_t done, int64_t total)
{
    return store->progress == NULL || store->progress(store->progress_context, done, total);
}

int index_open_file(const struct store *store, const char *name, int flags)
{
    struct safe_path place;
    const char *top = store->workspace->ledger;
    bool reached = flags & O_CREAT ? safe_path_make(&place, top, name, S_IRWXU)
                                   : safe_path_find(&place, top, name);
    int fd = reached ? openat(place.folder, place.name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                              S_IRUSR | S_IWUSR)
                     : -1;
    safe_path_close(&place);
    return fd;
}

void index_remove_file(const struct store *store, const char *name)
{
    struct safe_path place;
    if (safe_path_find(&place, store->workspace->ledger, name))
        unlinkat(place.folder, place.name, 0);
    safe_path_close(&place);
}

enum store_result index_write_failure(void)
{
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? STORE_NO_ROOM : STORE_FAILED;
}

bool index_is_good(const struct store *store)
{
    return store->failure == STORE_OK && ledger_fault(store->index) == FAULT_NONE;
}

bool index_require(struct store *store, bool condition, enum store_result failure)
{
    if (!condition && index_is_good(store))
        store->failure = failure;
    return index_is_good(store);
}

/* Where there are no locks at all, SQLite could not have opened the ledger either. */
void index_lock(struct store *store)
{
    for (int tries = 0; !platform_try_lock(store->lock, F_WRLCK, 0, 1); tries++) {
        if ((errno != EAGAIN && errno != EACCES) ||
            !index_require(store, index_report(store, 0, 0), STORE_STOPPED) ||
            !ledger_wait(store->index, tries)) {
            ledger_fail(store->index, FAULT_LOCKED, "another process holds the store");
            return;
        }
    }
}

void index_unlock(struct store *store)
{
    platform_try_lock(store->lock, F_UNLCK, 0, 1);
}

bool index_owner_lives(const struct store *store, int64_t owner)
{
    return owner == store->owner || platform_find_lock(store->lock, (int)owner, 1) >= 0;
}

void index_disown(struct store *store)
{
    platform_try_lock(store->lock, F_UNLCK, (int)store->owner, 1);
    store->owner = 1 + random_number() % (INT32_MAX - 1);
    platform_try_lock(store->lock, F_WRLCK, (int)store->owner, 1);
}

/* Nothing waits for the disk here, as a cell may be waiting; the first checkpoint syncs it all. */
static void prepare_index(struct store *store)
{
    struct ledger *index = store->index;
    bool is_new = sql_number(index, "PRAGMA user_version") == 0;
    if (is_new && !index->on_network)
        sql_script(index, "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL");
    sql_begin(index);
    if (is_new) {
        sql_script(index, schema);
        sql_run(index, "INSERT INTO state VALUES (?, 1, 0, NULL)", SQL_INT(random_number()));
    }
    if (import_is_due(store))
        import_old_store(store);
    sql_commit(index);
}

static void attach_to_write(struct store *store)
{
    struct ledger *index = store->index;
    store->lock = index_open_file(store, STORE_FOLDER "/lock", O_RDWR | O_CREAT);
    if (store->lock < 0) {
        ledger_fail_system(index, errno);
        return;
    }
    platform_try_lock(store->lock, F_WRLCK, (int)store->owner, 1);
    index->on_network = platform_is_network_folder(store->workspace->ledger);
    struct stat status;
    if (lstat(index->path, &status) == 0 && !S_ISREG(status.st_mode))
        ledger_fail_damaged(index, "the store's index is not a plain file");
    if (ledger_fault(index) == FAULT_NONE) {
        ledger_attach(index, index->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
        /* So that opening it again takes no new space. */
        sqlite3_file_control(index->db, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    }
    if (sql_number(index, "PRAGMA user_version") == 0 || import_is_due(store)) {
        index_lock(store);
        prepare_index(store);
        index_unlock(store);
    }
    sql_script(index, "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 262144;"
                      "PRAGMA cache_size = -8192");
    if (index->on_network)
        sql_script(index, "PRAGMA journal_mode = DELETE");
}

static void attach_to_read(struct store *store)
{
    if (access(store->index->path, F_OK) == 0) {
        ledger_attach_read_only(store->index);
    } else {
        ledger_attach(store->index, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
        prepare_index(store);
    }
}

static void open_index(struct store *store)
{
    struct ledger *index = store->index = ledger_new(store->workspace, LOCK_PATIENCE);
    replace_string(&index->path, xasprintf("%s/" STORE_INDEX, store->workspace->ledger));
    if (access(store->workspace->ledger, W_OK) == 0)
        attach_to_write(store);
    else
        attach_to_read(store);
    store->coder.seed = (uint64_t)sql_number(index, "SELECT seed FROM state");
    /* One that failed to open has no inode on record, and so is opened again. */
    if (ledger_fault(index) == FAULT_NONE)
        lstat(index->path, &index->opened);
    store->syncing = false;
}

unsigned store_refresh(struct store *store)
{
    struct stat now = {0};
    if (store->index != NULL && store->depth == 0 && !store->is_reading &&
        (lstat(store->index->path, &now) != 0 || now.st_ino != store->index->opened.st_ino)) {
        close_index(store);
        store->opening++;
    }
    return store->opening;
}

bool index_ready(struct store *store)
{
    if (store->depth > 0 || store->is_reading)
        return index_is_good(store);
    store->failure = STORE_OK;
    if (store->index != NULL && ledger_fault(store->index) != FAULT_NONE) {
        ledger_clear_fault(store->index);
        store_refresh(store);
    }
    if (store->index == NULL && version_on_disk(store->workspace->ledger, STORE_FOLDER).mode != 0)
        open_index(store);
    return store->index != NULL && index_is_good(store);
}

static void begin(struct store *store, bool synced)
{
    if (store->depth > 0) {
        store->depth++;
        return;
    }
    store_refresh(store);
    if (!index_ready(store) && store->index == NULL) {
        workspace_make_ledger(store->workspace);
        open_index(store);
    }
    store->depth = 1;
    if (synced != store->syncing)
        sql_script(store->index,
                   synced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    store->syncing = synced;
    if (index_is_good(store))
        index_lock(store);
    sql_begin(store->index);
    store->next_chunk = sql_number(store->index, "SELECT next_chunk FROM state");
    store->written = -1;
}

void store_begin(struct store *store)
{
    begin(store, store->durable);
}

void index_begin_synced(struct store *store)
{
    begin(store, true);
}

/*
 * Only under the write lock, where no commit can start the WAL again meanwhile, which in SQLite
 * before 3.51.3 would corrupt the index.
 */
static void checkpoint(struct ledger *index)
{
    sqlite3_wal_checkpoint_v2(index->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    index->wal_frames = 0;
}

static enum store_result outcome(const struct store *store)
{
    enum ledger_fault fault = ledger_fault(store->index);
    if (store->failure != STORE_OK || fault == FAULT_NONE)
        return store->failure;
    return fault == FAULT_NO_ROOM ? STORE_NO_ROOM : STORE_FAILED;
}

enum store_result store_commit(struct store *store)
{
    struct ledger *index = store->index;
    if (--store->depth > 0)
        return outcome(store);
    pack_flush(store);
    if (store->failure != STORE_OK)
        ledger_fail(index, FAULT_OTHER, "%s", store_phrase(store->failure));
    bool is_locked = index->db != NULL && !sqlite3_get_autocommit(index->db);
    sql_commit(index);
    enum store_result result = outcome(store);
    if (is_locked && (index->wal_frames > LONGEST_WAL_FRAMES || result == STORE_NO_ROOM))
        checkpoint(index);
    index_unlock(store);
    /* An open pack would keep its space after another process has removed it. */
    fs_close(&store->writing.fd);
    return result;
}

void store_begin_reading(struct store *store)
{
    if (store->reading_depth++ > 0 || store->depth > 0 || !index_ready(store))
        return;
    sql_begin_reading(store->index);
    store->is_reading = true;
}

void store_end_reading(struct store *store)
{
    if (--store->reading_depth == 0 && store->is_reading) {
        sql_commit(store->index);
        store->is_reading = false;
    }
}

void store_rest(struct store *store, bool syncs)
{
    fs_close(&store->reading.fd);
    buf_free(&store->unwritten);
    if (!syncs || !index_ready(store))
        return;
    index_lock(store);
    if (index_is_good(store))
        checkpoint(store->index);
    index_unlock(store);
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

static bool add_size(void *context, const char *path, const struct safe_path *place)
{
    *(int64_t *)context += place->status.st_size;
    return false;
}

int64_t index_figure_bytes(const struct store *store)
{
    int64_t bytes = 0;
    safe_path_walk(store->workspace->ledger, FIGURES_FOLDER, add_size, &bytes);
    return bytes;
}

int64_t store_usage(struct store *store)
{
    return index_ready(store)
               ? sql_number(store->index,
                            "SELECT other_bytes + (SELECT total(size) FROM packs) FROM state")
               : 0;
}

bool store_is_small(struct store *store)
{
    enum { FEW = 2000 };
    return !index_ready(store) ||
           sql_number(store->index, "SELECT count(*) FROM (SELECT 1 FROM contents LIMIT ?)",
                      SQL_INT(FEW)) < FEW;
}

uint64_t store_allowance_with(struct store *store, int64_t released)
{
    struct statvfs disk;
    if (statvfs(store->workspace->ledger, &disk) != 0 || disk.f_blocks == 0)
        return store->limit;
    uint64_t free_without =
        (uint64_t)disk.f_bavail * disk.f_frsize + (uint64_t)(store_usage(store) + released);
    uint64_t share = free_without / ALLOWED_SHARE;
    return share < store->limit ? share : store->limit;
}

uint64_t store_allowance(struct store *store)
{
    return store_allowance_with(store, 0);
}
