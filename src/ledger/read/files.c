#include "ledger/read/files.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/sql.h"

#define VERSION_COLUMNS "mode, size, mtime_ns, ctime_ns, inode, sha256, keeping, ticket"
enum { VERSION_COLUMN_COUNT = 8 };

/* '0' follows '/', so the range holds exactly what is below the folder ?1. */
#define AT_OR_BELOW "(path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0'))"
#define IN_WORKSPACE "(path < '/' OR path >= '0')"

static void read_version(struct query *row, struct version *version)
{
    version->mode = (uint32_t)sql_int(row, 0);
    version->fingerprint =
        (struct fingerprint){sql_int(row, 1), sql_int(row, 2), sql_int(row, 3), sql_int(row, 4)};
    sql_copy(row, 5, version->sha256, sizeof version->sha256);
    int keeping = text_choice(sql_text(row, 6), keeping_names, KEEPING_COUNT);
    version->keeping = keeping < 0 ? KEEPING_MISSED : (enum keeping)keeping;
    version->ticket = sql_int(row, 7);
    /* It may have had a hash before it was evicted, but its new copy goes by the ticket. */
    if (version->keeping == KEEPING_PENDING)
        version->sha256[0] = '\0';
}

static enum capture_kind kind_named(const char *name)
{
    int known = name ? text_choice(name, capture_kind_names, CAPTURE_KIND_COUNT) : -1;
    return known < 0 ? CAPTURE_CELL : (enum capture_kind)known;
}

bool ledger_load_version(struct ledger *ledger, int64_t id, struct stored_version *stored)
{
    stored_version_free(stored);
    struct query *row =
        sql_query(ledger,
                  "SELECT " VERSION_COLUMNS ", path, seen, writer, kind, cell,"
                  " cell_id FROM versions LEFT JOIN captures ON captures.id = writer"
                  " LEFT JOIN cells ON cells.id = cell WHERE versions.id = ?",
                  SQL_INT(id));
    if (!sql_next(row))
        return false;
    int column = VERSION_COLUMN_COUNT;
    read_version(row, &stored->version);
    stored->id = id;
    stored->path = xstrdup(sql_text(row, column++));
    stored->seen = sql_real(row, column++);
    stored->writer = sql_int(row, column++);
    stored->writer_kind = kind_named(sql_text(row, column++));
    stored->cell = sql_int(row, column++);
    sql_copy(row, column, stored->cell_id, sizeof stored->cell_id);
    sql_end(row);
    return true;
}

void stored_version_free(struct stored_version *stored)
{
    free(stored->path);
    *stored = (struct stored_version){0};
}

static void collect(struct query *rows, struct row_list *list)
{
    while (sql_next(rows))
        row_list_add(list, sql_int(rows, 0));
}

void ledger_list_versions(struct ledger *ledger, const char *path, struct row_list *versions)
{
    collect(sql_query(ledger, "SELECT id FROM versions WHERE path = ? ORDER BY seen, id",
                      SQL_TEXT(path)),
            versions);
}

void ledger_list_versions_below(struct ledger *ledger, const char *folder,
                                struct row_list *versions)
{
    collect(*folder
                ? sql_query(ledger,
                            "SELECT id FROM versions WHERE " AT_OR_BELOW " ORDER BY path, seen, id",
                            SQL_TEXT(folder))
                : sql_query(ledger, "SELECT id FROM versions WHERE " IN_WORKSPACE
                                    " ORDER BY path, seen, id"),
            versions);
}

int64_t ledger_latest_version(struct ledger *ledger, const char *path)
{
    return sql_number(ledger,
                      "SELECT id FROM versions WHERE path = ? ORDER BY seen DESC, id DESC LIMIT 1",
                      SQL_TEXT(path));
}

int64_t ledger_recall_version(struct ledger *ledger, const char *path, struct version *version)
{
    const struct fingerprint *print = &version->fingerprint;
    struct query *row = sql_query(ledger,
                                  "SELECT " VERSION_COLUMNS ", id FROM versions WHERE path = ?"
                                  " ORDER BY seen DESC, id DESC LIMIT 16",
                                  SQL_TEXT(path));
    while (sql_next(row)) {
        if (sql_int(row, 3) == print->ctime_ns && sql_int(row, 1) == print->size &&
            sql_int(row, 2) == print->mtime_ns && sql_int(row, 4) == print->inode) {
            int64_t id = sql_int(row, VERSION_COLUMN_COUNT);
            read_version(row, version);
            sql_end(row);
            return id;
        }
    }
    return 0;
}

int64_t ledger_version_by_fingerprint(struct ledger *ledger, const char *path,
                                      const struct fingerprint *fingerprint)
{
    return ledger_recall_version(ledger, path, &(struct version){.fingerprint = *fingerprint});
}

int64_t ledger_earlier_stored_version(struct ledger *ledger, int64_t id)
{
    return sql_number(ledger,
                      "SELECT o.id FROM versions n JOIN versions o USING (path) WHERE n.id = ?"
                      " AND (o.seen, o.id) < (n.seen, n.id) AND o.keeping IN ('stored', 'pending')"
                      " ORDER BY o.seen DESC, o.id DESC LIMIT 1",
                      SQL_INT(id));
}

#define PENDING(where_and_order)                                                                   \
    "SELECT " VERSION_COLUMNS                                                                      \
    ", path, id FROM versions WHERE keeping = 'pending' AND " where_and_order " LIMIT ?"

bool ledger_list_pending(struct ledger *ledger, int64_t from, bool upwards, size_t most,
                         struct pending_rows *page)
{
    pending_rows_free(page);
    struct query *rows =
        upwards
            ? sql_query(ledger, PENDING("id > ? ORDER BY id"), SQL_INT(from), SQL_INT(most))
            : sql_query(ledger, PENDING("id < ? ORDER BY id DESC"), SQL_INT(from), SQL_INT(most));
    while (sql_next(rows)) {
        struct stored_version *row =
            ARRAY_ADD(page->rows, page->count,
                      (struct stored_version){.path = xstrdup(sql_text(rows, VERSION_COLUMN_COUNT)),
                                              .id = sql_int(rows, VERSION_COLUMN_COUNT + 1)});
        read_version(rows, &row->version);
    }
    return page->count > 0;
}

void pending_rows_free(struct pending_rows *page)
{
    for (size_t i = 0; i < page->count; i++)
        free(page->rows[i].path);
    free(page->rows);
    *page = (struct pending_rows){0};
}

#define LATEST_CHANGE(where)                                                                       \
    "SELECT id FROM changes JOIN captures ON id = capture WHERE kind != 'restore' AND " where      \
    " ORDER BY coalesce(late, time) DESC, id DESC LIMIT 1"

int64_t ledger_latest_change(struct ledger *ledger, const char *path)
{
    return *path ? sql_number(ledger, LATEST_CHANGE(AT_OR_BELOW), SQL_TEXT(path))
                 : sql_number(ledger, LATEST_CHANGE(IN_WORKSPACE));
}

void ledger_list_changes(struct ledger *ledger, int64_t capture, const char *path,
                         struct row_list *before, struct row_list *after)
{
    struct query *rows = sql_query(ledger,
                                   "SELECT old, new FROM changes WHERE capture = ?2 AND"
                                   " iif(?1 = '', " IN_WORKSPACE ", " AT_OR_BELOW ") ORDER BY path",
                                   SQL_TEXT(path), SQL_INT(capture));
    while (sql_next(rows)) {
        row_list_add(before, sql_int(rows, 0));
        row_list_add(after, sql_int(rows, 1));
    }
}

/* 61440 and 16384 are S_IFMT and S_IFDIR. */
#define SUMMARY(where)                                                                             \
    "SELECT capture, kind, max(coalesce(late, time)) AS made, evidence_reason NOTNULL, "           \
    "max(effect),"                                                                                 \
    " sum(is_file AND NOT was_file), sum(effect AND is_file AND was_file),"                        \
    " sum(was_file AND NOT is_file), min(path = ?1), max(old)"                                     \
    " FROM (SELECT capture, old, late, changes.path AS path,"                                      \
    " coalesce(o.mode & 61440 != 16384, 0) AS was_file,"                                           \
    " coalesce(n.mode & 61440 != 16384, 0) AS is_file,"                                            \
    " NOT coalesce(o.mode = n.mode AND (o.sha256 = n.sha256 OR o.mode & 61440 = 16384), 0)"        \
    " AS effect FROM (SELECT * FROM changes WHERE " where ") AS changes"                           \
    " LEFT JOIN versions o ON o.id = old LEFT JOIN versions n ON n.id = new)"                      \
    " JOIN captures ON id = capture GROUP BY capture ORDER BY made DESC, capture DESC"

struct change_summary *ledger_summarise_changes(struct ledger *ledger, const char *path,
                                                size_t *count)
{
    struct query *rows = *path ? sql_query(ledger, SUMMARY(AT_OR_BELOW), SQL_TEXT(path))
                               : sql_query(ledger, SUMMARY(IN_WORKSPACE), SQL_TEXT(path));
    struct change_summary *summaries = NULL;
    *count = 0;
    while (sql_next(rows))
        ARRAY_ADD(summaries, *count,
                  (struct change_summary){.capture = sql_int(rows, 0),
                                          .kind = kind_named(sql_text(rows, 1)),
                                          .time = sql_real(rows, 2),
                                          .is_partial = sql_int(rows, 3),
                                          .has_effect = sql_int(rows, 4),
                                          .created = sql_int(rows, 5),
                                          .changed = sql_int(rows, 6),
                                          .removed = sql_int(rows, 7),
                                          .is_of_path = sql_int(rows, 8),
                                          .before = sql_int(rows, 9)});
    return summaries;
}

void ledger_list_unkept(struct ledger *ledger, int64_t first, int64_t last, const char *path,
                        struct strv *paths)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT DISTINCT path FROM unkept WHERE capture BETWEEN ?2 AND ?3 AND (?1 = '' "
                  "OR " AT_OR_BELOW " OR (?1 > path || '/' AND ?1 < path || '0'))",
                  SQL_TEXT(path), SQL_INT(first), SQL_INT(last));
    while (sql_next(rows))
        strv_add(paths, sql_text(rows, 0));
}

bool ledger_has_capture_since(struct ledger *ledger, double time)
{
    return sql_number(ledger, "SELECT time > ? FROM captures ORDER BY id DESC LIMIT 1",
                      SQL_REAL(time));
}

void ledger_begin_reading(struct ledger *ledger)
{
    sql_begin_reading(ledger);
}

void ledger_end_reading(struct ledger *ledger)
{
    sql_commit(ledger);
}

void ledger_capture_cell_id(struct ledger *ledger, int64_t capture, char cell_id[SHORT_ID_SIZE])
{
    cell_id[0] = '\0';
    struct query *row = sql_query(
        ledger, "SELECT cell_id FROM captures JOIN cells ON cells.id = cell WHERE captures.id = ?",
        SQL_INT(capture));
    if (sql_next(row))
        sql_copy(row, 0, cell_id, SHORT_ID_SIZE);
    sql_end(row);
}

void ledger_each_stored_use(struct ledger *ledger, stored_use_fn *visit, void *context)
{
    struct query *rows = sql_query(
        ledger,
        "WITH pinned AS (SELECT captures.id FROM captures JOIN cells ON cells.id = cell"
        " WHERE pin), losses AS (SELECT old AS lost, max(coalesce(late, time)) AS time FROM changes"
        " JOIN captures ON id = capture GROUP BY old)"
        " SELECT " VERSION_COLUMNS ", path, max(seen, coalesce(time, 0)), id IN ("
        "SELECT version FROM capture_inputs WHERE capture IN pinned"
        " UNION SELECT old FROM changes WHERE capture IN pinned"
        " UNION SELECT new FROM changes WHERE capture IN pinned),"
        " writer NOTNULL AND EXISTS (SELECT 1 FROM versions o WHERE o.path = v.path"
        " AND o.seen < v.seen) AND EXISTS (SELECT 1 FROM versions o WHERE o.path = v.path"
        " AND o.seen > v.seen LIMIT 1 OFFSET 1)"
        " FROM versions v LEFT JOIN losses ON lost = id"
        " WHERE keeping IN ('stored', 'pending')");
    while (sql_next(rows)) {
        struct version version;
        read_version(rows, &version);
        int column = VERSION_COLUMN_COUNT;
        visit(context,
              &(struct stored_use){sql_text(rows, column), &version, sql_real(rows, column + 1),
                                   sql_int(rows, column + 2), sql_int(rows, column + 3)});
    }
    rows = sql_query(ledger, "SELECT path, time, pin FROM figures JOIN captures"
                             " ON captures.id = capture LEFT JOIN cells ON cells.id = cell");
    while (sql_next(rows))
        visit(context, &(struct stored_use){sql_text(rows, 0), NULL, sql_real(rows, 1),
                                            sql_int(rows, 2), false});
}
