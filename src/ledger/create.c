/*
 * Making a database, and the note that says whose kernel made it.
 *
 * It is built under another name and linked into place, so kernels that start together never see
 * half of one, and an empty or foreign ledger.db is always damage.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "base/fs.h"
#include "base/ids.h"
#include "base/text.h"
#include "ledger/connection.h"
#include "ledger/platform.h"
#include "ledger/schema.h"

enum { NOTE_LIMIT = 256 };

/* NULL unless the ledger's id is a UUID, since a stranger may have chosen it. */
static char *trust_note_path(struct ledger *ledger)
{
    char *id = sql_string(ledger, "SELECT ledger_id FROM ledger");
    uuid_t parsed;
    char *name = id != NULL && uuid_parse(id, parsed) == 0 ? xasprintf("trusted/%s", id) : NULL;
    char *path = name ? fs_user_path(USER_STATE, name) : NULL;
    free(name);
    free(id);
    return path;
}

/* Without a state folder the ledger still records; it is only not trusted. */
static void write_trust_note(struct ledger *draft)
{
    char *path = trust_note_path(draft);
    char *identity = platform_file_identity(draft->path);
    if (path != NULL && identity != NULL && fs_make_parents(path, 0700))
        fs_replace_file(path, identity, strlen(identity), 0600);
    free(identity);
    free(path);
}

bool ledger_is_trusted(struct ledger *ledger)
{
    char *path = trust_note_path(ledger);
    char *identity = platform_file_identity(ledger->path);
    struct buf note = {0};
    bool trusted =
        path != NULL && fs_read_file(path, NOTE_LIMIT, &note) && text_is(identity, buf_text(&note));
    buf_free(&note);
    free(identity);
    free(path);
    return trusted;
}

static void build_draft(struct ledger *ledger, const char *path)
{
    struct ledger *draft = ledger_new(ledger->workspace, 0);
    replace_string(&draft->path, xstrdup(path));
    ledger_attach(draft, path, SQLITE_OPEN_READWRITE);
    sql_script(draft, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    schema_migrate(draft);
    if (!ledger->on_network)
        sql_script(draft, "PRAGMA journal_mode = WAL");
    write_trust_note(draft);
    if (draft->fault != FAULT_NONE)
        ledger_fail(ledger, draft->fault, "%s", draft->problem);
    ledger_close(draft);
}

static bool exists(const struct ledger *ledger)
{
    struct stat status;
    return lstat(ledger->path, &status) == 0;
}

static bool publish(const struct ledger *ledger, const char *draft)
{
    if (link(draft, ledger->path) == 0 || exists(ledger))
        return true;
    return rename(draft, ledger->path) == 0; /* a filesystem without hard links */
}

static void create_alone(struct ledger *ledger)
{
    /* What a deleted database left behind would be replayed into the new one. */
    unlinkat(ledger->folder, LEDGER_DATABASE "-wal", 0);
    unlinkat(ledger->folder, LEDGER_DATABASE "-shm", 0);

    char id[SHORT_ID_SIZE];
    id_short('d', id);
    char *draft = xasprintf("%s.%s", ledger->path, id);
    int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        ledger_fail_system(ledger, errno);
    else
        build_draft(ledger, draft);
    bool synced = ledger->fault == FAULT_NONE && fsync(fd) == 0;
    if (!synced)
        ledger_fail_system(ledger, errno);
    fs_close(&fd);
    if (synced && !publish(ledger, draft))
        ledger_fail_system(ledger, errno);
    unlink(draft);
    free(draft);
}

void ledger_create(struct ledger *ledger)
{
    for (int tries = 0; flock(ledger->folder, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK)
            break;
        if (!ledger_wait(ledger, tries)) {
            ledger_fail_sqlite(ledger, SQLITE_BUSY);
            return;
        }
    }
    if (!exists(ledger))
        create_alone(ledger);
    flock(ledger->folder, LOCK_UN);
}
