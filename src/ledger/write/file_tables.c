/*
 * The tables of files, and how a capture is written to them.
 *
 * - A version is one state of one path. The same content at another path, or written again later,
 *   is another version; the store holds the bytes once. Touching a file makes no version.
 * - A capture has a row only if it has something to say, so a cell that touched nothing costs none.
 * - Captures that read the very same versions share an input set, so re-running a cell that reads
 *   10,000 files adds one row. What a cell reads back of its own writing is no input.
 * - A job's work is added to its cell's capture, which then has an input set of its own.
 * - Edges are a view: every input of a capture leads to every version that it wrote.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "ledger/read/files.h"
#include "ledger/table_group.h"
#include "ledger/write/file_rows.h"

const char *const capture_kind_names[CAPTURE_KIND_COUNT] = {"cell", "background", "restore",
                                                            "command"};

static const char schema[] =
    "CREATE TABLE captures (id INTEGER PRIMARY KEY, kind TEXT NOT NULL,"
    " cell INTEGER UNIQUE REFERENCES cells, background INTEGER REFERENCES background,"
    " time REAL NOT NULL, input_set INTEGER REFERENCES input_sets,"
    " wrote_unlisted INTEGER NOT NULL, evidence_reason TEXT);"
    "CREATE INDEX captures_of_input_set ON captures (input_set) WHERE input_set IS NOT NULL;"

    /* `writer` is NULL for a version that was found as it is. A path is raw bytes. */
    "CREATE TABLE versions (id INTEGER PRIMARY KEY, path TEXT NOT NULL, seen REAL NOT NULL,"
    " writer INTEGER REFERENCES captures, mode INTEGER NOT NULL, size INTEGER NOT NULL,"
    " mtime_ns INTEGER NOT NULL, ctime_ns INTEGER NOT NULL, inode INTEGER NOT NULL, sha256 TEXT,"
    " keeping TEXT NOT NULL);"
    "CREATE INDEX versions_of_path ON versions (path, seen);"

    "CREATE TABLE input_sets (id INTEGER PRIMARY KEY, digest TEXT UNIQUE);"
    "CREATE TABLE inputs (input_set INTEGER NOT NULL REFERENCES input_sets,"
    " position INTEGER NOT NULL, version INTEGER NOT NULL REFERENCES versions, kind TEXT NOT NULL,"
    " PRIMARY KEY (input_set, position)) WITHOUT ROWID;"
    "CREATE INDEX inputs_of_version ON inputs (version);"

    /* `old` is NULL for a creation and `new` for a deletion. */
    "CREATE TABLE changes (capture INTEGER NOT NULL REFERENCES captures,"
    " position INTEGER NOT NULL, path TEXT NOT NULL, old INTEGER REFERENCES versions,"
    " new INTEGER REFERENCES versions, read_back INTEGER NOT NULL,"
    " PRIMARY KEY (capture, position)) WITHOUT ROWID;"
    "CREATE INDEX changes_of_path ON changes (path);"

    "CREATE TABLE figures (capture INTEGER NOT NULL REFERENCES captures,"
    " position INTEGER NOT NULL, path TEXT NOT NULL, PRIMARY KEY (capture, position))"
    " WITHOUT ROWID;"
    "CREATE TABLE receipts (capture INTEGER NOT NULL REFERENCES captures,"
    " position INTEGER NOT NULL, path TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL,"
    " source TEXT, PRIMARY KEY (capture, position)) WITHOUT ROWID;"

    "CREATE VIEW capture_inputs AS SELECT captures.id AS capture, cell, position, version,"
    " inputs.kind AS kind FROM captures JOIN inputs USING (input_set);"
    /* 61440 and 16384 are S_IFMT and S_IFDIR. */
    "CREATE VIEW capture_outputs AS SELECT capture, cell, position, new AS version, old"
    " FROM captures JOIN changes ON capture = captures.id JOIN versions ON versions.id = new"
    " WHERE mode & 61440 != 16384;"
    "CREATE VIEW edges AS SELECT i.capture AS capture, i.cell AS cell, i.version AS input,"
    " o.version AS output FROM capture_inputs i JOIN capture_outputs o USING (capture);";

static const char schema_2[] =
    "ALTER TABLE versions ADD COLUMN ticket INTEGER;"
    /* When a job made the change, which is after its capture's time. */
    "ALTER TABLE changes ADD COLUMN late REAL;"
    "CREATE INDEX pending_versions ON versions (keeping) WHERE keeping = 'pending';"
    /* What a capture removed that does not count, and so cannot be restored. */
    "CREATE TABLE unkept (capture INTEGER NOT NULL REFERENCES captures, path TEXT NOT NULL,"
    " PRIMARY KEY (capture, path)) WITHOUT ROWID;";

static struct sql_value ticket_of(const struct version *version)
{
    return sql_unless_zero(version->keeping == KEEPING_PENDING ? version->ticket : 0);
}

static int64_t insert_version(const struct writing *writing, const char *path,
                              const struct version *version, int64_t writer)
{
    const struct fingerprint *print = &version->fingerprint;
    return sql_insert(
        writing->ledger, "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_TEXT(path), SQL_REAL(writing->time), sql_unless_zero(writer), SQL_INT(version->mode),
        SQL_INT(print->size), SQL_INT(print->mtime_ns), SQL_INT(print->ctime_ns),
        SQL_INT(print->inode), sql_unless_empty(version->sha256),
        SQL_TEXT(keeping_names[version->keeping]), ticket_of(version));
}

/*
 * A later look may know more: the hash, that the bytes are now stored, a touched fingerprint. Bytes
 * that were stored once may have been evicted, and then saved again as they were about to be lost.
 */
static void refresh_version(struct ledger *ledger, int64_t id, const struct version *version,
                            bool is_lost)
{
    const struct fingerprint *print = &version->fingerprint;
    sql_run(ledger,
            "UPDATE versions SET mode = ?2, mtime_ns = ?3, ctime_ns = ?4, inode = ?5,"
            " sha256 = coalesce(?6, sha256), keeping = iif(?7, 'stored', keeping) WHERE id = ?1"
            " AND (ctime_ns != ?4 OR inode != ?5 OR (sha256 IS NULL AND ?6 IS NOT NULL)"
            " OR (?7 AND keeping != 'stored'))",
            SQL_INT(id), SQL_INT(version->mode), SQL_INT(print->mtime_ns), SQL_INT(print->ctime_ns),
            SQL_INT(print->inode), sql_unless_empty(version->sha256),
            SQL_INT(version->keeping == KEEPING_STORED));
    if (version->keeping == KEEPING_PENDING)
        sql_run(ledger,
                "UPDATE versions SET keeping = 'pending', ticket = ? WHERE id = ?"
                " AND keeping != 'pending' AND (keeping != 'stored' OR ?)",
                ticket_of(version), SQL_INT(id), SQL_INT(is_lost));
}

/* A coarse clock can give two contents one fingerprint, so hashes have the last word. */
static int64_t same_state(struct ledger *ledger, const char *path, const struct version *version,
                          struct version *recorded)
{
    *recorded = *version;
    int64_t id = ledger_recall_version(ledger, path, recorded);
    bool differs = version->sha256[0] != '\0' && recorded->sha256[0] != '\0' &&
                   strcmp(version->sha256, recorded->sha256) != 0;
    return differs ? 0 : id;
}

int64_t found_version(const struct writing *writing, const char *path,
                      const struct version *version, bool is_lost)
{
    struct ledger *ledger = writing->ledger;
    struct version recorded;
    int64_t id = same_state(ledger, path, version, &recorded);
    if (id != 0 && recorded.keeping == version->keeping &&
        strcmp(recorded.sha256, version->sha256) == 0)
        return id;
    if (id == 0 && version->sha256[0] != '\0')
        id = sql_number(ledger, "SELECT id FROM versions WHERE id = ? AND sha256 = ?",
                        SQL_INT(ledger_latest_version(ledger, path)), SQL_TEXT(version->sha256));
    if (id == 0)
        return insert_version(writing, path, version, 0);
    refresh_version(ledger, id, version, is_lost);
    return id;
}

/* Another kernel may have read the file, and finished, while the cell that wrote it still ran. */
int64_t written_version(const struct writing *writing, const struct file_change *change,
                        int64_t old)
{
    struct version recorded;
    int64_t id = same_state(writing->ledger, change->path, &change->after, &recorded);
    if (id != 0 && id != old &&
        sql_run(writing->ledger, "UPDATE versions SET writer = ? WHERE id = ? AND writer IS NULL",
                SQL_INT(writing->row), SQL_INT(id)) > 0) {
        refresh_version(writing->ledger, id, &change->after, false);
        return id;
    }
    return insert_version(writing, change->path, &change->after, writing->row);
}

static int64_t write_inputs(struct writing *writing)
{
    const struct capture *capture = writing->capture;
    struct ledger *ledger = writing->ledger;
    if (capture->input_count == 0)
        return 0;
    struct sql_value digest = sql_unless_empty(capture->inputs_digest);
    int64_t set = sql_number(ledger, "SELECT id FROM input_sets WHERE digest = ?", digest);
    if (set != 0)
        return set;
    set = sql_insert(ledger, "INSERT INTO input_sets (digest) VALUES (?)", digest);
    writing->input_rows = xcalloc(capture->input_count, sizeof(int64_t));
    for (size_t i = 0; i < capture->input_count; i++) {
        const struct file_input *input = &capture->inputs[i];
        int64_t version =
            found_version(writing, input->path, &input->version, input->kind == INPUT_MOVED);
        writing->input_rows[i] = version;
        sql_run(ledger, "INSERT INTO inputs VALUES (?, ?, ?, ?)", SQL_INT(set), SQL_INT(i),
                SQL_INT(version), SQL_TEXT(input_kind_names[input->kind]));
    }
    return set;
}

/* What a rename moves is an input too, so its row is at hand. */
static int64_t old_version(struct writing *writing, const struct file_change *change)
{
    const struct capture *capture = writing->capture;
    size_t *next = &writing->next_input;
    while (writing->input_rows != NULL && *next < capture->input_count &&
           capture->inputs[*next].kind != INPUT_MOVED)
        ++*next;
    if (writing->input_rows != NULL && *next < capture->input_count &&
        strcmp(capture->inputs[*next].path, change->path) == 0) {
        const struct version *moved = &capture->inputs[*next].version;
        int64_t row = writing->input_rows[(*next)++];
        if (fingerprint_equal(&moved->fingerprint, &change->before.fingerprint))
            return row;
    }
    return found_version(writing, change->path, &change->before, true);
}

static void write_changes(struct writing *writing)
{
    for (size_t i = 0; i < writing->capture->change_count; i++) {
        const struct file_change *change = &writing->capture->changes[i];
        int64_t old = change->before.mode ? old_version(writing, change) : 0;
        int64_t new = change->after.mode ? written_version(writing, change, old) : 0;
        sql_run(writing->ledger, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, NULL)",
                SQL_INT(writing->row), SQL_INT(i), SQL_TEXT(change->path), sql_unless_zero(old),
                sql_unless_zero(new), SQL_INT(change->read_back));
    }
    for (size_t i = 0; i < writing->capture->unkept.count; i++)
        sql_run(writing->ledger, "INSERT INTO unkept VALUES (?, ?)", SQL_INT(writing->row),
                SQL_TEXT(writing->capture->unkept.items[i]));
}

static void write_figures_and_receipts(const struct writing *writing)
{
    const struct capture *capture = writing->capture;
    for (size_t i = 0; i < capture->figures.count; i++)
        sql_run(writing->ledger, "INSERT INTO figures VALUES (?, ?, ?)", SQL_INT(writing->row),
                SQL_INT(i), SQL_TEXT(capture->figures.items[i]));
    for (size_t i = 0; i < capture->receipt_count; i++) {
        const struct receipt *receipt = &capture->receipts[i];
        sql_run(writing->ledger, "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?)",
                SQL_INT(writing->row), SQL_INT(i), SQL_TEXT(receipt->path), SQL_INT(receipt->size),
                SQL_TEXT(receipt->sha256), SQL_TEXT(receipt->source));
    }
}

/* `owner` is the row of the cell or of the background activity. */
static void write_capture(struct writing writing, enum capture_kind kind, int64_t owner)
{
    const struct capture *capture = writing.capture;
    size_t items = capture->input_count + capture->change_count + capture->figures.count +
                   capture->receipt_count + capture->unkept.count +
                   capture_has_lookups_or_sources(capture);
    if (items == 0 && !capture->wrote_unlisted && capture->evidence_reason == NULL)
        return;
    if (writing.time == 0)
        writing.time = clock_wall();
    int64_t set = write_inputs(&writing);
    writing.row = sql_insert(
        writing.ledger, "INSERT INTO captures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        SQL_TEXT(capture_kind_names[kind]), sql_unless_zero(kind == CAPTURE_CELL ? owner : 0),
        sql_unless_zero(kind == CAPTURE_BACKGROUND ? owner : 0), SQL_REAL(writing.time),
        sql_unless_zero(set), SQL_INT(capture->wrote_unlisted), SQL_TEXT(capture->evidence_reason));
    write_changes(&writing);
    free(writing.input_rows);
    write_figures_and_receipts(&writing);
}

static void finish(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record)
{
    write_capture((struct writing){.ledger = ledger, .capture = &record->capture}, CAPTURE_CELL,
                  cell);
}

static void background(struct ledger *ledger, int64_t session, int64_t activity,
                       const struct capture *capture)
{
    write_capture((struct writing){.ledger = ledger, .capture = capture}, CAPTURE_BACKGROUND,
                  activity);
}

void ledger_record_found(struct ledger *ledger, const struct capture *capture)
{
    struct writing writing = {.ledger = ledger, .capture = capture, .time = clock_wall()};
    sql_begin(ledger);
    for (size_t i = 0; i < capture->change_count; i++)
        if (capture->changes[i].before.mode != 0)
            found_version(&writing, capture->changes[i].path, &capture->changes[i].before, true);
    sql_commit(ledger);
}

void ledger_record_command(struct ledger *ledger, enum capture_kind kind,
                           const struct capture *capture)
{
    sql_begin(ledger);
    write_capture((struct writing){.ledger = ledger, .capture = capture}, kind, 0);
    sql_commit(ledger);
}

/* A version that was found may prove to be the one before it, of a file that was only touched. */
static void merge_if_touched(struct ledger *ledger, const struct stored_version *row)
{
    int64_t earlier = sql_number(
        ledger,
        "SELECT id FROM (SELECT o.id, o.sha256 FROM versions n JOIN versions o USING (path)"
        " WHERE n.id = ? AND n.writer ISNULL AND (o.seen, o.id) < (n.seen, n.id)"
        " ORDER BY o.seen DESC, o.id DESC LIMIT 1) WHERE sha256 = ?",
        SQL_INT(row->id), SQL_TEXT(row->version.sha256));
    if (earlier == 0)
        return;
    refresh_version(ledger, earlier, &row->version, false);
    sql_run(ledger, "UPDATE inputs SET version = ? WHERE version = ?", SQL_INT(earlier),
            SQL_INT(row->id));
    sql_run(ledger, "UPDATE changes SET old = ? WHERE path = ? AND old = ?", SQL_INT(earlier),
            SQL_TEXT(row->path), SQL_INT(row->id));
    sql_run(ledger, "DELETE FROM versions WHERE id = ?", SQL_INT(row->id));
}

void ledger_settle_pending(struct ledger *ledger, const struct pending_rows *page)
{
    sql_begin(ledger);
    for (size_t i = 0; i < page->count; i++) {
        const struct stored_version *row = &page->rows[i];
        const struct version *version = &row->version;
        bool is_hashed = version->sha256[0] != '\0';
        if (version->keeping != KEEPING_PENDING &&
            sql_run(ledger,
                    "UPDATE versions SET keeping = ?, sha256 = coalesce(?, sha256), ticket = ?"
                    " WHERE id = ? AND keeping = 'pending' AND ticket = ?",
                    SQL_TEXT(keeping_names[version->keeping]), sql_unless_empty(version->sha256),
                    sql_unless_zero(is_hashed ? 0 : version->ticket), SQL_INT(row->id),
                    SQL_INT(version->ticket)) > 0 &&
            is_hashed)
            merge_if_touched(ledger, row);
    }
    sql_commit(ledger);
}

static int64_t capture_of_cell(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger, "SELECT id FROM captures WHERE cell = ?", SQL_INT(cell));
}

void ledger_record_rescue(struct ledger *ledger, int64_t cell, double time,
                          const struct capture *capture)
{
    sql_begin(ledger);
    if (capture_of_cell(ledger, cell) == 0)
        write_capture((struct writing){.ledger = ledger, .capture = capture, .time = time},
                      CAPTURE_CELL, cell);
    sql_commit(ledger);
}

static void load_lists(struct ledger *ledger, int64_t row, struct capture *capture)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT path, kind = 'read' FROM capture_inputs JOIN versions ON id = version"
                  " WHERE capture = ? AND kind IN ('read', 'loaded') ORDER BY position",
                  SQL_INT(row));
    while (sql_next(rows))
        strv_add(sql_int(rows, 1) ? &capture->read : &capture->libraries, sql_text(rows, 0));
    rows = sql_query(ledger,
                     "SELECT changes.path, o.mode, n.mode, read_back FROM changes"
                     " LEFT JOIN versions o ON o.id = old LEFT JOIN versions n ON n.id = new"
                     " WHERE capture = ? ORDER BY position",
                     SQL_INT(row));
    while (sql_next(rows))
        capture_list_change(capture, sql_text(rows, 0), (uint32_t)sql_int(rows, 1),
                            (uint32_t)sql_int(rows, 2), sql_int(rows, 3));
    rows = sql_query(ledger, "SELECT path FROM figures WHERE capture = ? ORDER BY position",
                     SQL_INT(row));
    while (sql_next(rows))
        strv_add(&capture->figures, sql_text(rows, 0));
}

static void load(struct ledger *ledger, int64_t cell, struct record *record)
{
    int64_t row = capture_of_cell(ledger, cell);
    if (row == 0)
        return;
    struct capture *capture = &record->capture;
    capture->evidence_reason =
        sql_string(ledger, "SELECT evidence_reason FROM captures WHERE id = ?", SQL_INT(row));
    capture->wrote_unlisted =
        sql_number(ledger, "SELECT wrote_unlisted FROM captures WHERE id = ?", SQL_INT(row));
    load_lists(ledger, row, capture);
    struct query *rows = sql_query(
        ledger,
        "SELECT path, source, size, sha256 FROM receipts WHERE capture = ? ORDER BY position",
        SQL_INT(row));
    while (sql_next(rows))
        capture_add_receipt(capture, sql_text(rows, 0), sql_text(rows, 1), sql_int(rows, 2),
                            sql_text(rows, 3));
}

void file_tables_drop_figures(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    int64_t row = capture_of_cell(ledger, cell);
    struct query *rows = sql_query(ledger,
                                   "SELECT path FROM figures WHERE capture = ?1 EXCEPT"
                                   " SELECT path FROM figures WHERE capture != ?1",
                                   SQL_INT(row));
    while (sql_next(rows)) {
        /* Only the name is taken, since a ledger from elsewhere may hold any path. */
        const char *name = strrchr(sql_text(rows, 0), '/');
        if (name != NULL)
            strv_push(doomed,
                      xasprintf("%s/" FIGURES_FOLDER "%s", ledger_workspace(ledger)->ledger, name));
    }
    sql_run(ledger, "DELETE FROM figures WHERE capture = ?", SQL_INT(row));
}

/* A figure is output, and a receipt's source was spelled out in the code. */
static void forget(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    file_tables_drop_figures(ledger, cell, doomed);
    sql_run(ledger, "UPDATE receipts SET source = NULL WHERE capture = ?",
            SQL_INT(capture_of_cell(ledger, cell)));
}

static void check(struct ledger *ledger, struct strv *problems)
{
    struct query *rows = sql_query(ledger, "SELECT capture, changes.path FROM changes"
                                           " LEFT JOIN versions o ON o.id = old"
                                           " LEFT JOIN versions n ON n.id = new"
                                           " WHERE (old IS NULL AND new IS NULL) OR old = new"
                                           " OR o.path != changes.path OR n.path != changes.path"
                                           " OR (new IS NOT NULL AND n.writer IS NOT capture)");
    while (sql_next(rows))
        strv_push(problems, xasprintf("capture %lld and the versions of %s disagree",
                                      (long long)sql_int(rows, 0), sql_text(rows, 1)));
}

const struct table_group file_tables = {.schema = schema,
                                        .schema_2 = schema_2,
                                        .finish = finish,
                                        .background = background,
                                        .extend = file_tables_extend,
                                        .load = load,
                                        .check = check,
                                        .forget = forget};
