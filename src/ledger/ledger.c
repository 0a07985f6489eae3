/* Opening and closing a connection. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/connection.h"
#include "ledger/owner.h"
#include "ledger/platform.h"
#include "ledger/schema.h"

#define SHORTEST_PAUSE 0.00005
#define LONGEST_PAUSE 0.03
/* However much the ledger changes meanwhile. */
#define LONGEST_WAIT 30.0

enum { WAL_KEPT_BYTES = 16 << 20 };

struct ledger *ledger_new(const struct workspace *workspace, double patience)
{
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->workspace = workspace;
    ledger->path = xasprintf("%s/" LEDGER_DATABASE, workspace->ledger);
    ledger->folder = -1;
    ledger->patience = patience;
    return ledger;
}

static bool was_written_lately(const struct ledger *ledger)
{
    const char *name = ledger->uses_wal ? LEDGER_DATABASE "-wal" : LEDGER_DATABASE;
    struct stat status;
    if (fstatat(ledger->folder, name, &status, 0) != 0)
        return false;
    double written = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
    return fabs(clock_wall() - written) < ledger->patience;
}

/*
 * Patience is for one holder: a lock that many kernels pass among them is busy, and not stuck.
 * Pauses grow with the wait, or a crowd of waiters would take the processor from the holder.
 */
bool ledger_wait(struct ledger *ledger, int tries)
{
    double now = clock_monotonic();
    if (tries == 0)
        ledger->waiting_since = now;
    double waited = now - ledger->waiting_since;
    if (ledger->patience == 0 || waited >= LONGEST_WAIT ||
        (waited >= ledger->patience && !was_written_lately(ledger)))
        return false;
    double chance = fmod(now * 1e4, 1);
    double pause = SHORTEST_PAUSE + chance * fmin(waited, LONGEST_PAUSE);
    nanosleep(&(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
    return true;
}

static int on_busy(void *ledger, int tries)
{
    return ledger_wait(ledger, tries);
}

/* Having this hook turns off the checkpoints that SQLite would make inside a commit. */
static int on_wal_commit(void *context, sqlite3 *db, const char *name, int frames)
{
    struct ledger *ledger = context;
    ledger->wal_frames = frames;
    return SQLITE_OK;
}

/* Counting memory takes a lock that all threads share, for each allocation. */
static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

void ledger_attach(struct ledger *ledger, const char *path, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_sqlite);
    platform_secure_locks();
    int code = sqlite3_open_v2(path, &ledger->db,
                               flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, NULL);
    if (code != SQLITE_OK) {
        ledger_fail_sqlite(ledger, code);
        return;
    }
    sqlite3_busy_handler(ledger->db, on_busy, ledger);
    sqlite3_wal_hook(ledger->db, on_wal_commit, ledger);
    /* A ledger can arrive from anyone, so its triggers and unsafe functions do not run. */
    sqlite3_db_config(ledger->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(ledger->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
}

static bool has_wal_content(const struct ledger *ledger)
{
    struct stat status;
    char *wal = xasprintf("%s-wal", ledger->path);
    bool has_content = stat(wal, &status) == 0 && status.st_size > 0;
    free(wal);
    return has_content;
}

static ino_t wal_inode(const struct ledger *ledger)
{
    struct stat status;
    return fstatat(ledger->folder, LEDGER_DATABASE "-wal", &status, 0) == 0 ? status.st_ino : 0;
}

/* Reading a WAL database needs files beside it, unless SQLite is told that nobody writes it. */
void ledger_attach_read_only(struct ledger *ledger)
{
    struct buf uri = {0};
    buf_puts(&uri, "file:");
    for (const char *at = ledger->path; *at != '\0'; at++)
        buf_printf(&uri, *at == '/' ? "%c" : "%%%02X", (unsigned char)*at);
    buf_puts(&uri, has_wal_content(ledger) ? "" : "?immutable=1");
    ledger_attach(ledger, uri.data, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    buf_free(&uri);
}

static bool find_file(struct ledger *ledger, enum ledger_opening opening)
{
    const char *folder = ledger->workspace->ledger;
    if (opening == LEDGER_EXISTING || workspace_make_ledger(ledger->workspace))
        ledger->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (ledger->folder >= 0) {
        ledger->on_network = platform_is_network_folder(folder);
        if (opening == LEDGER_CREATE && lstat(ledger->path, &ledger->opened) != 0)
            ledger_create(ledger);
    }
    if (ledger->folder >= 0 && lstat(ledger->path, &ledger->opened) == 0) {
        /* SQLite would take an empty file for a new database, and delete its WAL. */
        if (!S_ISREG(ledger->opened.st_mode) || ledger->opened.st_size == 0)
            ledger_fail_damaged(ledger, LEDGER_DATABASE " is empty or not a plain file");
    } else if (errno == ENOENT && opening == LEDGER_EXISTING) {
        ledger_fail(ledger, FAULT_ABSENT,
                    "There is no ledger at %s yet. Run a cell on a cellgate kernel in this "
                    "workspace, or change to one that has a ledger.",
                    folder);
    } else {
        ledger_fail_system(ledger, errno);
    }
    return ledger->fault == FAULT_NONE;
}

/* A database never goes back to WAL, since a machine that sees it as local may be its server. */
static void settle_journal(struct ledger *ledger)
{
    char *mode = sql_string(ledger, "PRAGMA journal_mode");
    ledger->uses_wal = text_is(mode, "wal");
    free(mode);
    if (ledger->uses_wal && ledger->on_network && !sqlite3_db_readonly(ledger->db, "main")) {
        sql_script(ledger, "PRAGMA journal_mode = DELETE");
        ledger->uses_wal = false;
    }
    char *settings = xasprintf("PRAGMA synchronous = %s; PRAGMA journal_size_limit = %d",
                               ledger->uses_wal ? "NORMAL" : "FULL", WAL_KEPT_BYTES);
    sql_script(ledger, settings);
    free(settings);
}

/* Turns to a temporary copy in today's format, which answers questions and takes no changes. */
static void read_migrated_copy(struct ledger *ledger)
{
    sqlite3 *original = ledger->db;
    sql_free_queries(ledger);
    ledger_attach(ledger, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sqlite3_backup *backup = sqlite3_backup_init(ledger->db, "main", original, "main");
    int code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(ledger->db);
    sqlite3_backup_finish(backup);
    sqlite3_close(original);
    if (code != SQLITE_DONE)
        ledger_fail_sqlite(ledger, code);
    schema_migrate(ledger);
    sql_script(ledger, "PRAGMA query_only = ON");
}

/*
 * An older kernel stops recording once the format is newer, which no mere question may cause. It
 * then cannot even note that, so the note that marks its gap is left for it.
 */
static void leave_older_format(struct ledger *ledger, enum ledger_opening opening)
{
    struct strv older = {0};
    bool writable = !sqlite3_db_readonly(ledger->db, "main");
    owner_list_alive(ledger, &older);
    /* Another kernel may have migrated it meanwhile, and be among those. */
    bool any = older.count > 0 && schema_is_older(ledger);
    ledger->spares_older_kernel = writable && opening == LEDGER_EXISTING && any;
    if (writable && !ledger->spares_older_kernel) {
        schema_migrate(ledger);
        for (size_t i = 0; any && ledger->fault == FAULT_NONE && i < older.count; i++)
            owner_note_unwritten(ledger->workspace, older.items[i], true);
    } else {
        read_migrated_copy(ledger);
    }
    strv_free(&older);
}

void ledger_connect(struct ledger *ledger, enum ledger_opening opening)
{
    if (!find_file(ledger, opening))
        return;
    if (opening == LEDGER_EXISTING && access(ledger->workspace->ledger, W_OK) != 0)
        ledger_attach_read_only(ledger);
    else
        ledger_attach(ledger, ledger->path, SQLITE_OPEN_READWRITE);
    if (schema_is_older(ledger))
        leave_older_format(ledger, opening);
    settle_journal(ledger);
    ledger->wal_inode = wal_inode(ledger);
}

struct ledger *ledger_open(const struct workspace *workspace, enum ledger_opening opening)
{
    struct ledger *ledger = ledger_new(workspace, LEDGER_PATIENCE);
    ledger_connect(ledger, opening);
    owner_abandon_dead(ledger);
    return ledger;
}

void ledger_confirm_file(struct ledger *ledger)
{
    struct stat now = {.st_size = 1};
    bool gone = lstat(ledger->path, &now) != 0
                    ? errno == ENOENT || errno == ENOTDIR || errno == ESTALE
                    : now.st_ino != ledger->opened.st_ino || now.st_dev != ledger->opened.st_dev;
    if (gone)
        ledger_fail(ledger, FAULT_REMOVED,
                    "The ledger %s was deleted or replaced while this kernel ran, so earlier "
                    "cells may be missing from it. Recording goes on there, with the gap marked.",
                    ledger->workspace->ledger);
    else if (now.st_size == 0)
        ledger_fail_damaged(ledger, LEDGER_DATABASE " is empty");
    else if (ledger->uses_wal && wal_inode(ledger) != ledger->wal_inode)
        ledger_fail(ledger, FAULT_DAMAGED,
                    "The file " LEDGER_DATABASE "-wal, which is part of the ledger %s, was deleted "
                    "while in use. Restart the kernels here and run `cellgate check`, or move that "
                    "folder aside to start afresh.",
                    ledger->workspace->ledger);
}

void ledger_close(struct ledger *ledger)
{
    if (ledger == NULL)
        return;
    sql_free_queries(ledger);
    /* The last connection to close would fold the WAL into a file that must stay as it is. */
    bool untouchable = ledger->fault == FAULT_DAMAGED || ledger->fault == FAULT_NEWER;
    if (ledger->db != NULL && untouchable && has_wal_content(ledger))
        sqlite3_db_config(ledger->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(ledger->db);
    fs_close(&ledger->folder);
    free(ledger->path);
    free(ledger->problem);
    free(ledger);
}

const struct workspace *ledger_workspace(const struct ledger *ledger)
{
    return ledger->workspace;
}

bool ledger_takes_changes(struct ledger *ledger)
{
    if (ledger->fault == FAULT_NONE &&
        (ledger->spares_older_kernel || access(ledger->workspace->ledger, W_OK) != 0))
        ledger_fail_sqlite(ledger, SQLITE_READONLY);
    return ledger->fault == FAULT_NONE;
}

bool ledger_uses_wal(const struct ledger *ledger)
{
    return ledger->uses_wal;
}
