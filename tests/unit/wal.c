/* A checkpoint survives a commit at the one moment at which SQLite before 3.51.3 does not. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/fs.h"
#include "ledger/connection.h"
#include "ledger/wal.h"

static struct ledger *writer;
static int64_t rows_written;

static void write_rows(int count)
{
    for (int i = 0; i < count; i++)
        rows_written += sql_run(writer, "INSERT INTO filler VALUES (zeroblob(3000))");
    ledger_clear_fault(writer);
}

/* SQLite calls this between reading the WAL's header and comparing it with what is folded in. */
static int commit_meanwhile(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
    write_rows(1);
    return SQLITE_OK;
}

static void a_checkpoint_loses_no_commit(void **state)
{
    char folder[] = "/tmp/cellgate-XXXXXX";
    assert_non_null(mkdtemp(folder));
    setenv("XDG_STATE_HOME", folder, 1);
    struct workspace workspace = {xstrdup(folder), xasprintf("%s/.cellgate", folder)};
    writer = ledger_open(&workspace, LEDGER_CREATE);
    struct ledger *folding = ledger_open(&workspace, LEDGER_EXISTING);
    writer->patience = 0;
    rows_written = 0;
    sql_script(writer, "CREATE TABLE filler (bytes BLOB)");
    write_rows(50);
    sql_script(writer, "PRAGMA wal_checkpoint");

    sqlite3_file *file = NULL;
    sqlite3_file_control(folding->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    const sqlite3_io_methods *usual = file->pMethods;
    sqlite3_io_methods racing = *usual;
    racing.xUnfetch = commit_meanwhile;
    file->pMethods = &racing;
    wal_checkpoint(folding);
    file->pMethods = usual;

    write_rows(100);
    sql_script(writer, "PRAGMA wal_checkpoint(TRUNCATE)");
    ledger_close(writer);
    ledger_close(folding);
    struct ledger *reader = ledger_open(&workspace, LEDGER_EXISTING);
    char *verdict = sql_string(reader, "PRAGMA integrity_check");
    assert_null(ledger_problem(reader));
    assert_string_equal(verdict, "ok");
    assert_int_equal(sql_number(reader, "SELECT count(*) FROM filler"), rows_written);
    free(verdict);
    ledger_close(reader);
    fs_remove_tree(folder);
    workspace_free(&workspace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_checkpoint_loses_no_commit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
