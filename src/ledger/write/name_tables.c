/*
 * An index of the names that each cell bound. What a cell used stays in its `names`, and is joined
 * to these rows only when someone asks, so finishing a cell costs one row for each name it changed.
 *
 * - A cell that ran and reported no names is bound to ANY_NAME: it may have changed anything.
 * - One that ended its runner binds nothing, since no cell can follow it there.
 * - Frontends run cells of their own, which import modules and search the namespace. Only what
 *   those are seen to assign counts, or every result would hang on a cell that never replays.
 * - A forgotten cell's names are replaced by digests, so that no earlier cell takes its place.
 */
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "ledger/read/lineage.h"
#include "ledger/table_group.h"

enum { NAME_COUNT_LIMIT = 4096, NAME_SIZE_LIMIT = 256, NAMES_SIZE_LIMIT = 1 << 20 };
enum { VEILED_BYTES = 12, VEILED_SIZE = 2 * VEILED_BYTES + 4 };

static const char *const binding_members[] = {"defined", "mutated", "deleted"};

static const char schema[] =
    "CREATE TABLE bindings (generation_id TEXT NOT NULL, name TEXT NOT NULL,"
    " cell INTEGER NOT NULL, kind INTEGER NOT NULL, imported INTEGER NOT NULL,"
    " PRIMARY KEY (generation_id, name, cell)) WITHOUT ROWID;"
    "CREATE INDEX callbacks ON background (generation_id, after_position)"
    " WHERE kind = 'callback';";

/* Where an undo or a recovery bound the name, `source` is the cell that made its value, or 0. */
static const char schema_2[] = "ALTER TABLE bindings ADD COLUMN source INTEGER;"
                               "CREATE INDEX bindings_of_cell ON bindings (cell);";

static bool is_list_of_names(const json_t *list)
{
    if (!json_is_array(list) || json_array_size(list) > NAME_COUNT_LIMIT)
        return false;
    size_t i;
    json_t *name;
    json_array_foreach (list, i, name) {
        size_t size = json_string_length(name);
        if (size == 0 || size > NAME_SIZE_LIMIT || strlen(json_string_value(name)) != size)
            return false;
    }
    return true;
}

json_t *ledger_parse_names(const struct record *record)
{
    static const char *const lists[] = {"used",     "defined", "mutated", "deleted",
                                        "imported", "varies",  "perhaps"};
    size_t size = record->names ? strlen(record->names) : 0;
    json_t *names = size && size <= NAMES_SIZE_LIMIT ? json_parse(record->names, size, NULL) : NULL;
    bool is_sound = json_is_object(names);
    for (size_t i = 0; is_sound && i < COUNT_OF(lists); i++) {
        const json_t *list = json_object_get(names, lists[i]);
        is_sound = list == NULL || is_list_of_names(list);
    }
    if (is_sound)
        return names;
    json_decref(names);
    return NULL;
}

static struct map as_set(const json_t *list)
{
    struct map set = {0};
    size_t i;
    json_t *name;
    json_array_foreach (list, i, name)
        map_add(&set, json_string_value(name));
    return set;
}

static void bind(struct ledger *ledger, const struct record *record, const char *name,
                 struct binding binding)
{
    if (record->visibility == VISIBILITY_SYSTEM && (binding.imported || text_is(name, ANY_NAME)))
        return;
    sql_run(ledger, "INSERT OR IGNORE INTO bindings VALUES (?, ?, ?, ?, ?, NULL)",
            SQL_TEXT(record->generation_id), SQL_TEXT(name), SQL_INT(binding.cell),
            SQL_INT(binding.kind), SQL_INT(binding.imported));
}

static void finish(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record)
{
    bool is_last = record->state == STATE_WORKER_DIED || record->reset != RESET_NONE;
    if (!record->executed || record->is_command || record->generation_id[0] == '\0' || is_last ||
        text_is(record->names, "{}"))
        return;
    json_t *names = ledger_parse_names(record);
    if (names == NULL)
        bind(ledger, record, ANY_NAME, (struct binding){.cell = cell, .kind = BINDING_MUTATED});
    struct map imported = as_set(json_object_get(names, "imported"));
    for (size_t kind = 0; kind < COUNT_OF(binding_members); kind++) {
        size_t i;
        json_t *item;
        json_array_foreach (json_object_get(names, binding_members[kind]), i, item) {
            const char *name = json_string_value(item);
            bool is_imported = map_find(&imported, name) != NULL;
            bind(ledger, record, name,
                 (struct binding){.cell = cell, .kind = kind, .imported = is_imported});
        }
    }
    map_free(&imported);
    json_decref(names);
}

/* In angle brackets, like the other names that are no variable's. */
static void veil(const char *name, char veiled[VEILED_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)name, strlen(name), digest);
    int size = snprintf(veiled, VEILED_SIZE, "<#");
    for (size_t i = 0; i < VEILED_BYTES; i++)
        size += snprintf(veiled + size, 3, "%02x", digest[i]);
    snprintf(veiled + size, 2, ">");
}

static void forget(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    struct strv names = {0};
    char generation[UUID_SIZE] = "";
    struct query *rows = sql_query(ledger,
                                   "SELECT name, generation_id FROM bindings JOIN attempts"
                                   " USING (generation_id, cell) WHERE cell = ?"
                                   " AND name != '*' AND name NOT LIKE '<#%'",
                                   SQL_INT(cell));
    while (sql_next(rows)) {
        strv_add(&names, sql_text(rows, 0));
        sql_copy(rows, 1, generation, sizeof generation);
    }
    for (size_t i = 0; i < names.count; i++) {
        char veiled[VEILED_SIZE];
        veil(names.items[i], veiled);
        sql_run(ledger,
                "UPDATE OR REPLACE bindings SET name = ? WHERE generation_id = ? AND name = ?"
                " AND cell = ?",
                SQL_TEXT(veiled), SQL_TEXT(generation), SQL_TEXT(names.items[i]), SQL_INT(cell));
    }
    strv_free(&names);
}

static void check(struct ledger *ledger, struct strv *problems)
{
    struct query *rows = sql_query(ledger, "SELECT DISTINCT cell FROM bindings"
                                           " LEFT JOIN attempts USING (generation_id, cell)"
                                           " WHERE attempt_id IS NULL AND source IS NULL");
    while (sql_next(rows))
        strv_push(problems, xasprintf("Variables are bound to cell row %lld, which did not run in "
                                      "their generation.",
                                      (long long)sql_int(rows, 0)));
}

const struct table_group name_tables = {
    .schema = schema, .schema_2 = schema_2, .finish = finish, .check = check, .forget = forget};

static struct binding find_binding(struct ledger *ledger, const char *generation_id,
                                   const char *name, int64_t before)
{
    struct binding binding = {0};
    struct query *rows =
        sql_query(ledger,
                  "SELECT coalesce(source, cell), kind, imported, cell FROM bindings"
                  " WHERE generation_id = ? AND name = ? AND cell < ?"
                  " ORDER BY cell DESC LIMIT 1",
                  SQL_TEXT(generation_id), SQL_TEXT(name), SQL_INT(before));
    while (sql_next(rows))
        binding = (struct binding){sql_int(rows, 0), (enum binding_kind)sql_int(rows, 1),
                                   sql_int(rows, 2) != 0, sql_int(rows, 3)};
    return binding;
}

struct binding ledger_binding(struct ledger *ledger, const char *generation_id, const char *name,
                              int64_t before)
{
    struct binding plain = find_binding(ledger, generation_id, name, before);
    if (!sql_number(ledger,
                    "SELECT 1 FROM bindings WHERE generation_id = ? AND name > '<#'"
                    " AND name < '<$'",
                    SQL_TEXT(generation_id)))
        return plain;
    char veiled[VEILED_SIZE];
    veil(name, veiled);
    struct binding forgotten = find_binding(ledger, generation_id, veiled, before);
    return forgotten.since > plain.since ? forgotten : plain;
}

/* One seek for each name, however many cells bound it. */
void ledger_list_names(struct ledger *ledger, const char *generation_id, struct strv *names)
{
    const char *last = "";
    char *name;
    while ((name = sql_string(ledger,
                              "SELECT min(name) FROM bindings WHERE generation_id = ? AND name > ?",
                              SQL_TEXT(generation_id), SQL_TEXT(last))) != NULL) {
        strv_push(names, name);
        if (strcmp(name, last) <= 0)
            break;
        last = name;
    }
}

int64_t ledger_cell_before_callback(struct ledger *ledger, const char *generation_id, int64_t index)
{
    return sql_number(ledger,
                      "SELECT cells.id FROM background INDEXED BY callbacks CROSS JOIN cells"
                      " ON cells.session = background.session AND position = after_position"
                      " WHERE kind = 'callback' AND generation_id = ? AND after_position < ?"
                      " ORDER BY after_position DESC LIMIT 1",
                      SQL_TEXT(generation_id), SQL_INT(index));
}

void ledger_list_intruders(struct ledger *ledger, int64_t cell, int64_t before,
                           struct row_list *cells)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT DISTINCT bindings.cell FROM cells CROSS JOIN attempts own ON own.cell = cells.id"
        " CROSS JOIN bindings INDEXED BY bindings_of_cell CROSS JOIN attempts later"
        " ON later.cell = bindings.cell WHERE cells.id = ?1 AND instr(names, '\"beside\"')"
        " AND bindings.cell > ?1 AND bindings.cell < ?2"
        " AND bindings.generation_id = own.generation_id AND later.allocated < own.finished",
        SQL_INT(cell), SQL_INT(before));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}
