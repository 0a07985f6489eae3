/*
 * Adds a job's files to the capture of its cell. The capture keeps one change for each path, from
 * the first state to the last, and nothing that it wrote is among its inputs.
 */
#include <sys/stat.h>

#include "ledger/read/jobs.h"
#include "ledger/read/lineage.h"
#include "ledger/sql.h"
#include "ledger/write/file_rows.h"

static int64_t writer_of(struct ledger *ledger, int64_t version)
{
    return sql_number(ledger, "SELECT writer FROM versions WHERE id = ?", SQL_INT(version));
}

/* A set without a digest is shared with no other capture. */
static int64_t own_input_set(struct ledger *ledger, int64_t row)
{
    int64_t set = sql_number(ledger, "SELECT input_set FROM captures WHERE id = ?", SQL_INT(row));
    if (sql_number(ledger, "SELECT digest ISNULL FROM input_sets WHERE id = ?", SQL_INT(set)))
        return set;
    int64_t own = sql_insert(ledger, "INSERT INTO input_sets (digest) VALUES (?)", SQL_NULL);
    sql_run(ledger,
            "INSERT INTO inputs SELECT ?, position, version, kind FROM inputs WHERE input_set = ?",
            SQL_INT(own), SQL_INT(set));
    sql_run(ledger, "UPDATE captures SET input_set = ? WHERE id = ?", SQL_INT(own), SQL_INT(row));
    return own;
}

static void note_read_back(const struct writing *writing, const char *path)
{
    sql_run(writing->ledger, "UPDATE changes SET read_back = 1 WHERE path = ? AND capture = ?",
            SQL_TEXT(path), SQL_INT(writing->row));
}

static void add_input(const struct writing *writing, int64_t set, const struct file_input *input)
{
    struct ledger *ledger = writing->ledger;
    int64_t version =
        found_version(writing, input->path, &input->version, input->kind == INPUT_MOVED);
    if (writer_of(ledger, version) != writing->row)
        sql_run(ledger,
                "INSERT INTO inputs SELECT ?1, coalesce((SELECT max(position) + 1 FROM inputs"
                " WHERE input_set = ?1), 0), ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM inputs"
                " INDEXED BY inputs_of_version WHERE version = ?2 AND input_set = ?1)",
                SQL_INT(set), SQL_INT(version), SQL_TEXT(input_kind_names[input->kind]));
    else if (input->kind == INPUT_READ)
        note_read_back(writing, input->path);
}

/* Whether the first state on record is one that the cell's jobs had made since `found`. */
static bool came_first(const struct writing *writing, const char *path, const struct version *found)
{
    return sql_number(writing->ledger,
                      "SELECT ctime_ns > started * 1e9 AND iif(?3, ?4 < ctime_ns, new NOTNULL)"
                      " FROM changes c JOIN versions ON versions.id = old"
                      " JOIN captures ON captures.id = c.capture JOIN attempts USING (cell)"
                      " WHERE c.path = ?1 AND c.capture = ?2 AND coalesce(writer, ?2) = ?2",
                      SQL_TEXT(path), SQL_INT(writing->row), SQL_INT(found->mode),
                      SQL_INT(found->fingerprint.ctime_ns));
}

/* Reports of two jobs can come in either order, and their work can overlap. */
static void join_change(const struct writing *writing, const struct file_change *change,
                        int64_t old, int64_t new)
{
    struct ledger *ledger = writing->ledger;
    const char *path = change->path;
    int64_t writer = writer_of(ledger, old);
    bool is_first =
        (writer != 0 && writer != writing->row) || came_first(writing, path, &change->before);
    struct sql_value row = SQL_INT(writing->row);
    if (sql_run(
            ledger,
            "UPDATE changes SET old = iif(old = ?4 OR ?5, ?3, old), new = iif(old = ?4, new, ?4),"
            " late = ?6 WHERE path = ?1 AND capture = ?2",
            SQL_TEXT(path), row, sql_unless_zero(old), sql_unless_zero(new), SQL_INT(is_first),
            SQL_REAL(writing->time)) == 0)
        sql_run(ledger,
                "INSERT INTO changes SELECT ?2, coalesce((SELECT max(position) + 1 FROM changes"
                " WHERE capture = ?2), 0), ?1, ?3, ?4, 0, ?5",
                SQL_TEXT(path), row, sql_unless_zero(old), sql_unless_zero(new),
                SQL_REAL(writing->time));
    sql_run(ledger, "DELETE FROM changes WHERE path = ? AND capture = ? AND old IS new",
            SQL_TEXT(path), row);
}

/* False when what the job found in its file's place at the end was another's work. */
static bool add_change(const struct writing *writing, int64_t set, const struct file_change *change)
{
    struct ledger *ledger = writing->ledger;
    int64_t old =
        change->before.mode ? found_version(writing, change->path, &change->before, true) : 0;
    int64_t new = change->after.mode ? ledger_version_by_fingerprint(ledger, change->path,
                                                                     &change->after.fingerprint)
                                     : 0;
    int64_t writer = new != old ? writer_of(ledger, new) : 0;
    if (writer != 0 && writer != writing->row)
        return S_ISDIR(change->after.mode);
    if (writer == 0 && change->after.mode != 0)
        new = written_version(writing, change, old);
    join_change(writing, change, old, new);
    if (sql_run(
            ledger,
            "DELETE FROM inputs INDEXED BY inputs_of_version WHERE version = ? AND input_set = ?",
            SQL_INT(new), SQL_INT(set)) > 0 ||
        change->read_back)
        note_read_back(writing, change->path);
    return true;
}

void file_tables_extend(struct ledger *ledger, int64_t cell, const struct capture *capture,
                        double time)
{
    if (!capture_has_news(capture))
        return;
    sql_run(ledger,
            "INSERT INTO captures (kind, cell, time, wrote_unlisted) VALUES ('cell', ?1, ?2, ?3)"
            " ON CONFLICT DO UPDATE SET wrote_unlisted = max(wrote_unlisted, ?3)",
            SQL_INT(cell), SQL_REAL(time), SQL_INT(capture->wrote_unlisted));
    const struct writing writing = {.ledger = ledger,
                                    .capture = capture,
                                    .time = time,
                                    .row = ledger_capture_of_cell(ledger, cell)};
    int64_t set =
        capture->input_count + capture->change_count > 0 ? own_input_set(ledger, writing.row) : 0;
    for (size_t i = 0; i < capture->input_count; i++)
        add_input(&writing, set, &capture->inputs[i]);
    bool is_clear = true;
    for (size_t i = 0; i < capture->change_count; i++)
        is_clear &= add_change(&writing, set, &capture->changes[i]);
    for (size_t i = 0; i < capture->unkept.count; i++)
        sql_run(ledger, "INSERT OR IGNORE INTO unkept VALUES (?, ?)", SQL_INT(writing.row),
                SQL_TEXT(capture->unkept.items[i]));
    if (!is_clear)
        ledger_doubt_cell(ledger, cell, "something else wrote one of its job's files meanwhile");
}
