/*
 * The tables of lookups and sources, which hang off a capture.
 *
 * - A row of lookup_folders holds all that a capture learned in one folder, packed as
 *   record/lookups.c describes. Captures that learned the same there share the row.
 * - Captures that share all their rows share a lookup set, so walking a tree again adds one row.
 */
#include <string.h>

#include "ledger/read/lineage.h"
#include "ledger/read/lookups.h"
#include "ledger/table_group.h"

#define FORGOTTEN "(forgotten)"

static const char schema[] =
    "CREATE TABLE lookup_folders (id INTEGER PRIMARY KEY, path TEXT NOT NULL,"
    " hash INTEGER NOT NULL, packed BLOB NOT NULL);"
    "CREATE INDEX lookup_folders_of_path ON lookup_folders (path, hash);"

    /* `folders` repeats the ids of its rows in lookups, so that an equal set can be found. */
    "CREATE TABLE lookup_sets (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL,"
    " folders TEXT NOT NULL);"
    "CREATE INDEX lookup_sets_of_hash ON lookup_sets (hash);"
    "CREATE TABLE lookups (lookup_set INTEGER NOT NULL REFERENCES lookup_sets,"
    " position INTEGER NOT NULL, folder INTEGER NOT NULL REFERENCES lookup_folders,"
    " PRIMARY KEY (lookup_set, position)) WITHOUT ROWID;"
    "CREATE INDEX lookups_of_folder ON lookups (folder);"

    "CREATE TABLE capture_lookups (capture INTEGER PRIMARY KEY REFERENCES captures,"
    " lookup_set INTEGER NOT NULL REFERENCES lookup_sets);"
    "CREATE INDEX capture_lookups_of_set ON capture_lookups (lookup_set);"

    "CREATE TABLE sources (capture INTEGER NOT NULL REFERENCES captures,"
    " position INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, sent INTEGER NOT NULL,"
    " received INTEGER NOT NULL, PRIMARY KEY (capture, position)) WITHOUT ROWID;";

/* It only narrows the search for equal bytes, so it need not be a strong one. */
static struct sql_value hash_of(const struct buf *bytes)
{
    uint64_t hash = bytes->size;
    for (size_t at = 0; at < bytes->size; at += sizeof hash) {
        uint64_t word = 0;
        size_t rest = bytes->size - at;
        memcpy(&word, bytes->data + at, rest < sizeof word ? rest : sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 29;
    }
    return SQL_INT(hash);
}

static int64_t write_folder(struct ledger *ledger, const struct lookup_folder *folder)
{
    struct sql_value path = SQL_TEXT(folder->path);
    struct sql_value hash = hash_of(&folder->packed);
    struct sql_value packed = SQL_BLOB(buf_text(&folder->packed), folder->packed.size);
    int64_t id = sql_number(
        ledger, "SELECT id FROM lookup_folders WHERE path = ? AND hash = ? AND packed = ?", path,
        hash, packed);
    return id != 0 ? id
                   : sql_insert(ledger, "INSERT INTO lookup_folders VALUES (NULL, ?, ?, ?)", path,
                                hash, packed);
}

static int64_t write_set(struct ledger *ledger, const struct lookups *lookups)
{
    struct buf ids = {0};
    for (size_t i = 0; i < lookups->folder_count; i++)
        buf_printf(&ids, "%c%lld", i == 0 ? '[' : ',',
                   (long long)write_folder(ledger, &lookups->folders[i]));
    buf_putc(&ids, ']');
    int64_t set = sql_number(ledger, "SELECT id FROM lookup_sets WHERE hash = ? AND folders = ?",
                             hash_of(&ids), SQL_TEXT(ids.data));
    if (set == 0) {
        set = sql_insert(ledger, "INSERT INTO lookup_sets VALUES (NULL, ?, ?)", hash_of(&ids),
                         SQL_TEXT(ids.data));
        sql_run(ledger, "INSERT INTO lookups SELECT ?, key, value FROM json_each(?)", SQL_INT(set),
                SQL_TEXT(ids.data));
    }
    buf_free(&ids);
    return set;
}

static void write_capture(struct ledger *ledger, int64_t row, const struct capture *capture)
{
    if (row != 0 && capture->lookups.folder_count > 0)
        sql_run(ledger, "INSERT INTO capture_lookups VALUES (?, ?)", SQL_INT(row),
                SQL_INT(write_set(ledger, &capture->lookups)));
    for (size_t i = 0; row != 0 && i < capture->source_count; i++) {
        const struct source *source = &capture->sources[i];
        sql_run(ledger, "INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(row), SQL_INT(i),
                SQL_TEXT(source->kind), SQL_TEXT(source->name), SQL_INT(source->sent),
                SQL_INT(source->received));
    }
}

static void finish(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record)
{
    if (capture_has_lookups_or_sources(&record->capture))
        write_capture(ledger, ledger_capture_of_cell(ledger, cell), &record->capture);
}

/* The row of its capture has only just been written. */
static void background(struct ledger *ledger, int64_t session, int64_t activity,
                       const struct capture *capture)
{
    if (capture_has_lookups_or_sources(capture))
        write_capture(ledger, sql_number(ledger, "SELECT max(id) FROM captures"), capture);
}

/* One whose `folders` is empty is never found again, so it can grow. */
static int64_t own_set(struct ledger *ledger, int64_t row)
{
    int64_t set = ledger_lookup_set(ledger, row);
    if (sql_number(ledger, "SELECT folders = '' FROM lookup_sets WHERE id = ?", SQL_INT(set)))
        return set;
    int64_t own = sql_insert(ledger, "INSERT INTO lookup_sets VALUES (NULL, 0, ?)", SQL_TEXT(""));
    sql_run(ledger,
            "INSERT INTO lookups SELECT ?, position, folder FROM lookups WHERE lookup_set = ?",
            SQL_INT(own), SQL_INT(set));
    sql_run(ledger, "INSERT OR REPLACE INTO capture_lookups VALUES (?, ?)", SQL_INT(row),
            SQL_INT(own));
    return own;
}

static void extend_sources(struct ledger *ledger, int64_t cell, int64_t row,
                           const struct source *source)
{
    bool is_forgotten = ledger_cell_place(ledger, cell).forgotten != 0;
    struct sql_value name = SQL_TEXT(is_forgotten ? FORGOTTEN : source->name);
    if (sql_run(ledger,
                "UPDATE sources SET sent = max(sent, ?), received = max(received, ?)"
                " WHERE capture = ? AND name = ?",
                SQL_INT(source->sent), SQL_INT(source->received), SQL_INT(row), name) == 0)
        sql_run(ledger,
                "INSERT INTO sources SELECT ?1, count(*), ?2, ?3, ?4, ?5 FROM sources WHERE "
                "capture = ?1",
                SQL_INT(row), SQL_TEXT(source->kind), name, SQL_INT(source->sent),
                SQL_INT(source->received));
}

static void extend(struct ledger *ledger, int64_t cell, const struct capture *capture, double time)
{
    const struct lookups *lookups = &capture->lookups;
    int64_t row = ledger_capture_of_cell(ledger, cell);
    int64_t set = lookups->folder_count > 0 ? own_set(ledger, row) : 0;
    for (size_t i = 0; i < lookups->folder_count; i++)
        sql_run(ledger,
                "INSERT INTO lookups SELECT ?1, coalesce((SELECT max(position) + 1 FROM lookups"
                " WHERE lookup_set = ?1), 0), ?2 WHERE NOT EXISTS (SELECT 1 FROM lookups"
                " INDEXED BY lookups_of_folder WHERE folder = ?2 AND lookup_set = ?1)",
                SQL_INT(set), SQL_INT(write_folder(ledger, &lookups->folders[i])));
    for (size_t i = 0; i < capture->source_count; i++)
        extend_sources(ledger, cell, row, &capture->sources[i]);
}

static void load(struct ledger *ledger, int64_t cell, struct record *record)
{
    int64_t row = ledger_capture_of_cell(ledger, cell);
    if (row == 0)
        return;
    ledger_load_lookups(ledger, row, &record->capture.lookups);
    ledger_load_sources(ledger, row, &record->capture);
}

/* A source's name was spelled out in the code, and a URL's path may be the secret. */
static void forget(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    sql_run(ledger, "UPDATE sources SET name = '" FORGOTTEN "' WHERE capture = ?",
            SQL_INT(ledger_capture_of_cell(ledger, cell)));
}

const struct table_group lookup_tables = {.schema_2 = schema,
                                          .finish = finish,
                                          .background = background,
                                          .extend = extend,
                                          .load = load,
                                          .forget = forget};
