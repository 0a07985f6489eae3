#include "ledger/read/check.h"

#include "base/text.h"
#include "ledger/connection.h"
#include "ledger/read/outputs.h"
#include "ledger/table_group.h"

enum { MOST_OF_A_KIND = 20 };

#define ATTEMPTS "SELECT cell_id FROM cells c JOIN attempts a ON a.cell = c.id"
#define NEVER_RAN "('safety_refused', 'network_refused', 'runtime_unavailable', 'prepare_failed')"

/* Each query lists the cells that break the rule. */
static const struct {
    const char *fault;
    const char *query;
} rules[] = {
    {"has no attempt", "SELECT cell_id FROM cells WHERE id NOT IN (SELECT cell FROM attempts)"},
    {"is still running in a session that is not",
     ATTEMPTS " JOIN sessions s ON s.id = c.session"
              " WHERE a.state = 'running' AND s.state != 'running'"},
    {"is still running, though a later cell of its session began",
     ATTEMPTS " WHERE state = 'running' AND EXISTS (SELECT 1 FROM cells WHERE session = c.session"
              " AND position > c.position AND replay_of IS NULL) AND NOT EXISTS (SELECT 1 FROM gaps"
              " WHERE session = c.session)"},
    {"has a finishing time that does not fit its state",
     ATTEMPTS " WHERE (finished IS NULL) != (state IN ('running', 'abandoned'))"},
    {"has milestones that are missing or out of order",
     ATTEMPTS " WHERE allocated IS NULL OR started < allocated"
              " OR response < coalesce(started, allocated)"
              " OR capture < coalesce(response, started, allocated)"
              " OR finished < coalesce(capture, response, started, allocated)"},
    {"has an error that does not fit its state",
     ATTEMPTS " WHERE (error_code IS NULL) != (state IN ('running', 'completed'))"},
    {"is marked as executed or not against its state",
     ATTEMPTS " WHERE iif(executed, state IN " NEVER_RAN ","
              " state = 'completed' AND cached_from IS NULL)"},
    {"names a generation that is not on record",
     ATTEMPTS " WHERE generation_id IS NOT NULL"
              " AND generation_id NOT IN (SELECT generation_id FROM generations)"
              " AND NOT EXISTS (SELECT 1 FROM gaps WHERE session = c.session)"},
    {"follows a missing cell, and no gap is marked",
     "SELECT cell_id FROM cells c WHERE position > 1 AND NOT EXISTS (SELECT 1 FROM cells"
     " WHERE session = c.session AND position = c.position - 1) AND NOT EXISTS (SELECT 1 FROM gaps"
     " WHERE session = c.session AND c.position - 1 BETWEEN first_position AND last_position)"},
    {"was forgotten and still has source or output",
     "SELECT cell_id FROM cells c WHERE forgotten IS NOT NULL AND (code != ''"
     " OR coalesce(user_expressions, names, submission) IS NOT NULL"
     " OR EXISTS (SELECT 1 FROM outputs WHERE cell = c.id AND NOT background))"},
    {"has an output that breaks off",
     "SELECT cell_id FROM outputs o JOIN cells c ON c.id = o.cell WHERE continues AND NOT EXISTS"
     " (SELECT 1 FROM outputs WHERE id = o.id + 1 AND cell = o.cell AND kind = o.kind)"},
};

static void check_rules(struct ledger *ledger, struct strv *problems)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct query *rows = sql_query(ledger, rules[i].query);
        size_t count = 0;
        while (sql_next(rows))
            if (++count <= MOST_OF_A_KIND)
                strv_push(problems, xasprintf("cell %s %s", sql_text(rows, 0), rules[i].fault));
        if (count > MOST_OF_A_KIND)
            strv_push(problems, xasprintf("each of %zu more cells %s", count - MOST_OF_A_KIND,
                                          rules[i].fault));
    }
}

static void check_names(struct ledger *ledger, struct strv *problems)
{
    static const struct {
        const char *what;
        const char *query;
        const char *const *names;
        size_t count;
    } columns[] = {
        {"state", "SELECT DISTINCT state FROM attempts", state_names, STATE_COUNT},
        {"language", "SELECT DISTINCT language FROM cells", language_names, LANGUAGE_COUNT},
        {"origin", "SELECT DISTINCT origin FROM cells", origin_names, ORIGIN_COUNT},
        {"visibility", "SELECT DISTINCT visibility FROM cells", visibility_names, VISIBILITY_COUNT},
        {"replay policy", "SELECT DISTINCT replay_policy FROM cells", replay_policy_names,
         REPLAY_COUNT},
        {"kind of output", "SELECT DISTINCT kind FROM outputs", output_kind_names,
         OUTPUT_KIND_COUNT},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        struct query *rows = sql_query(ledger, columns[i].query);
        while (sql_next(rows)) {
            const char *name = sql_text(rows, 0);
            if (text_choice(name, columns[i].names, columns[i].count) < 0)
                strv_push(problems, xasprintf("a cell has the unknown %s '%.40s'", columns[i].what,
                                              name ? name : ""));
        }
    }
}

/* Nothing else can be believed of a database that fails this. */
static void check_database(struct ledger *ledger, struct strv *problems)
{
    size_t before = problems->count;
    struct query *rows = sql_query(ledger, "PRAGMA integrity_check(20)");
    while (sql_next(rows))
        if (!text_is(sql_text(rows, 0), "ok"))
            strv_push(problems, xasprintf("SQLite reports: %s", sql_text(rows, 0)));
    if (problems->count > before)
        ledger_fail_damaged(ledger, "it fails SQLite's check");
    rows = sql_query(ledger, "PRAGMA foreign_key_check");
    for (size_t count = 0; sql_next(rows);)
        if (++count <= MOST_OF_A_KIND)
            strv_push(problems,
                      xasprintf("row %lld of %s refers to a missing row of %s",
                                (long long)sql_int(rows, 1), sql_text(rows, 0), sql_text(rows, 2)));
}

int64_t ledger_check(struct ledger *ledger, struct strv *problems)
{
    sql_begin_reading(ledger);
    check_database(ledger, problems);
    check_names(ledger, problems);
    check_rules(ledger, problems);
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->check != NULL)
            table_groups[i]->check(ledger, problems);
    int64_t cells = sql_number(ledger, "SELECT count(*) FROM cells");
    sql_commit(ledger);
    return cells;
}
