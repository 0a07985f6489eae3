#include "ledger/read/lookups.h"

#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "ledger/sql.h"

/* From a row that starts with a folder's path and what is packed in it. */
static void add_folder(struct lookups *lookups, struct query *row)
{
    size_t size = 0;
    const char *packed = sql_bytes(row, 1, &size);
    buf_add(&lookups_add_folder(lookups, sql_text(row, 0))->packed, packed, size);
}

int64_t ledger_lookup_set(struct ledger *ledger, int64_t capture)
{
    return sql_number(ledger, "SELECT lookup_set FROM capture_lookups WHERE capture = ?",
                      SQL_INT(capture));
}

void ledger_load_lookups(struct ledger *ledger, int64_t capture, struct lookups *lookups)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT path, packed FROM capture_lookups JOIN lookups USING (lookup_set)"
                  " JOIN lookup_folders ON id = folder WHERE capture = ? ORDER BY position",
                  SQL_INT(capture));
    while (sql_next(rows))
        add_folder(lookups, rows);
}

struct search {
    const char *path;
    char *parent;
    bool found;
};

static void match(void *context, const struct lookup *lookup)
{
    struct search *search = context;
    search->found |= search->path[0] == '\0' ||
                     fs_path_within(search->path, lookup->path) != NULL ||
                     (lookup->kind == LOOKUP_LISTING && strcmp(lookup->path, search->parent) == 0);
}

void ledger_list_captures_looking_up(struct ledger *ledger, const char *path,
                                     struct row_list *captures)
{
    struct search search = {.path = path, .parent = fs_parent(path)};
    struct buf folders = {0};
    /* '0' follows '/'. */
    struct query *rows =
        sql_query(ledger,
                  "SELECT path, packed, id FROM lookup_folders WHERE ?1 = ''"
                  " OR path IN (?1, ?2) OR (path > ?1 || '/' AND path < ?1 || '0')",
                  SQL_TEXT(path), SQL_TEXT(strrchr(path, '/') == path ? "/" : search.parent));
    while (sql_next(rows)) {
        struct lookups lookups = {0};
        add_folder(&lookups, rows);
        search.found = false;
        lookups_each(&lookups, match, &search);
        lookups_free(&lookups);
        if (search.found)
            buf_printf(&folders, ",%lld", (long long)sql_int(rows, 2));
    }
    rows = sql_query(ledger,
                     "SELECT DISTINCT capture FROM json_each('[0' || ? || ']')"
                     " JOIN lookups ON folder = value JOIN capture_lookups USING (lookup_set)"
                     " ORDER BY capture",
                     SQL_TEXT(buf_text(&folders)));
    while (sql_next(rows))
        row_list_add(captures, sql_int(rows, 0));
    buf_free(&folders);
    free(search.parent);
}

void ledger_load_sources(struct ledger *ledger, int64_t capture, struct capture *into)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT kind, name, sent, received FROM sources WHERE capture = ? ORDER BY position",
        SQL_INT(capture));
    while (sql_next(rows))
        capture_add_source(into, sql_text(rows, 0), sql_text(rows, 1), sql_int(rows, 2),
                           sql_int(rows, 3));
}
