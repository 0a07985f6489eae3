#include "replay/history.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/read/sessions.h"
#include "ledger/read/snapshots.h"

enum { SESSIONS_SEARCHED = 50 };

struct reading {
    struct history *history;
    struct ledger *ledger;
    int64_t horizon; /* cells from this row on are not looked at */
    int64_t session;
    size_t lost; /* variables in the runners that are gone */
};

bool name_is_variable(const char *name)
{
    return name[0] != '<' && !text_is(name, ANY_NAME);
}

bool name_is_figure(const char *name)
{
    return name[0] == '<' && (text_is(name, "<last plot>") || strstr(name, "figure") != NULL);
}

bool name_is_refilled(const char *name)
{
    return text_starts_with(name, "<cache ") || text_starts_with(name, "<loaded ") ||
           text_starts_with(name, "<module ");
}

struct variable *history_find(const struct history *history, enum language language,
                              const char *name)
{
    int64_t position = map_number_or(&history->positions[language], name, -1);
    return position < 0 ? NULL : &history->variables[position];
}

bool history_knows(const struct history *history, const char *name)
{
    return history_find(history, LANGUAGE_PYTHON, name) || history_find(history, LANGUAGE_R, name);
}

static struct variable *add_variable(struct history *history, enum language language,
                                     const char *name)
{
    *map_number(&history->positions[language], name) = (int64_t)history->count;
    return ARRAY_ADD(history->variables, history->count,
                     (struct variable){.name = xstrdup(name), .language = language});
}

static void add_sweeping_cells(struct reading *reading, const char *generation_id)
{
    struct binding binding = {.since = reading->horizon};
    while ((binding = ledger_binding(reading->ledger, generation_id, ANY_NAME, binding.since)).cell)
        row_list_add(&reading->history->sweeping, binding.cell);
}

/* A replay is as old as its original: a partial recovery does not hide what came after that. */
static void read_name(struct reading *reading, const struct generation *generation, bool is_alive,
                      const char *name)
{
    struct binding binding =
        ledger_binding(reading->ledger, generation->id, name, reading->horizon);
    if (binding.since == 0)
        return;
    reading->lost += !is_alive && name_is_variable(name);
    int64_t maker = ledger_original_cell(reading->ledger, binding.cell);
    int64_t original = binding.since == binding.cell ? maker : binding.since;
    struct variable *variable = history_find(reading->history, generation->language, name);
    if (variable == NULL)
        variable = add_variable(reading->history, generation->language, name);
    if (original > variable->original) {
        memcpy(variable->generation_id, generation->id, UUID_SIZE);
        variable->binding = binding;
        variable->original = original;
        variable->is_alive = is_alive;
        if (text_is(name, ANY_NAME) && !is_alive)
            add_sweeping_cells(reading, generation->id);
    }
    variable->is_settled |=
        maker == 0 || ledger_cell_place(reading->ledger, maker).session >= reading->session;
}

/* Random states and the like, and what a cell set that did not say so. */
static void read_unbound_names(struct reading *reading, const struct generation *generation)
{
    struct strv names = {0};
    int64_t snapshot = ledger_snapshot_before(reading->ledger, generation->id, reading->horizon);
    reading->history->has_snapshots |= snapshot != 0;
    ledger_list_saved_names(reading->ledger, generation->id, snapshot, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (history_find(reading->history, generation->language, names.items[i]) != NULL)
            continue;
        struct variable *variable =
            add_variable(reading->history, generation->language, names.items[i]);
        memcpy(variable->generation_id, generation->id, UUID_SIZE);
        variable->is_settled = true;
        reading->lost += name_is_variable(variable->name);
    }
    strv_free(&names);
}

/* Newest first. */
static void read_session(struct reading *reading, int64_t session, bool is_live)
{
    struct strv ids = {0};
    bool has_later[LANGUAGE_COUNT] = {false};
    reading->session = session;
    ledger_list_generations(reading->ledger, session, &ids);
    for (size_t i = ids.count; i-- > 0;) {
        struct generation generation = {0};
        struct strv names = {0};
        if (ledger_load_generation(reading->ledger, ids.items[i], &generation))
            ledger_list_names(reading->ledger, generation.id, &names);
        bool is_alive = is_live && generation.ended == 0 && !has_later[generation.language];
        has_later[generation.language] = true;
        for (size_t j = 0; j < names.count; j++)
            read_name(reading, &generation, is_alive, names.items[j]);
        if (!is_alive)
            read_unbound_names(reading, &generation);
        strv_free(&names);
        stored_generation_free(&generation);
    }
    strv_free(&ids);
}

/* A restart is often meant as a clean slate, so earlier sessions count only when they must. */
static bool has_read_enough(const struct reading *reading, const struct strv *names)
{
    const struct history *history = reading->history;
    for (size_t i = 0; i < history->count; i++)
        if (!history->variables[i].is_settled &&
            (names->count == 0 || strv_contains(names, history->variables[i].name)))
            return false;
    for (size_t i = 0; i < names->count; i++)
        if (!history_knows(history, names->items[i]))
            return false;
    return names->count > 0 || reading->lost > 0;
}

void history_read(struct history *history, struct ledger *ledger,
                  const struct recovery_request *request)
{
    *history = (struct history){0};
    int64_t session = request->session;
    int64_t horizon = request->before
                          ? request->before
                          : ledger_cell_by_index(ledger, session, request->first_replay);
    struct reading reading = {
        .history = history, .ledger = ledger, .horizon = horizon ? horizon : ROW_END};
    for (int i = 0; session != 0 && i < SESSIONS_SEARCHED; i++) {
        read_session(&reading, session, i == 0 && request->is_live && request->before == 0);
        if (has_read_enough(&reading, request->names) || request->stays_in_session)
            break;
        session = ledger_previous_session(ledger, session);
    }
}

void history_add_cells(struct history *history, struct graph *graph)
{
    for (size_t i = 0; i < history->count; i++)
        history->variables[i].cell = graph_add_cell(graph, history->variables[i].binding.cell);
    for (size_t i = 0; i < history->sweeping.count; i++)
        graph_add_cell(graph, history->sweeping.rows[i]);
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->count; i++)
        free(history->variables[i].name);
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        map_free(&history->positions[i]);
    free(history->variables);
    row_list_free(&history->sweeping);
}
