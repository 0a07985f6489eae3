#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/show.h"
#include "ledger/read/files.h"
#include "ledger/read/naming.h"
#include "ledger/read/sessions.h"

enum { MOST_FILES = 100 };

/* Empties `text`. A label is not repeated on the lines that follow its first. */
static void add_fact(struct strv *facts, const char *label, struct buf *text)
{
    if (text->size == 0)
        return;
    size_t last = facts->count;
    while (last >= 2 && *facts->items[last - 2] == '\0')
        last -= 2;
    strv_add(facts, last >= 2 && text_is(facts->items[last - 2], label) ? "" : label);
    strv_push(facts, buf_take(text));
}

PRINTF_LIKE(3, 4)
static void add_line(struct strv *facts, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    struct buf text = {0};
    buf_puts(&text, line);
    add_fact(facts, label, &text);
    buf_free(&text);
    free(line);
}

static void add_ending(struct strv *facts, const struct record *record)
{
    const struct record_error *error = &record->error;
    if (error->sentence == NULL)
        return;
    struct buf text = {0};
    add_line(facts, "Ending", "%s", error->sentence);
    buf_printf(&text, "code %s, request %s", error->code ? error->code : "", error->request_id);
    if (error->line > 0)
        buf_printf(&text, ", line %d", error->line);
    if (error->rule != NULL)
        buf_printf(&text, ", rule %s", error->rule);
    add_fact(facts, "Ending", &text);
    if (!record_knows_if_executed(record))
        add_line(facts, "Ending", "Whether its code had started is not known.");
}

static void add_timeline(struct strv *facts, const struct record *record)
{
    const double *at = record->milestones;
    struct buf text = {0};
    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        if (at[i] == 0)
            continue;
        buf_printf(&text, "%-10s%s", milestone_names[i], i == MILESTONE_ALLOCATED ? "" : "+");
        if (i == MILESTONE_ALLOCATED)
            format_time(&text, at[i]);
        else
            format_duration(&text, at[i] - at[MILESTONE_ALLOCATED]);
        add_fact(facts, "Timeline", &text);
    }
    if (record->cpu_seconds >= 0) {
        format_duration(&text, record->cpu_seconds);
        buf_puts(&text, " of CPU");
    }
    if (record->peak_rss_kb >= 0) {
        buf_puts(&text, text.size > 0 ? ", " : "");
        text_add_size(&text, (uint64_t)record->peak_rss_kb * 1024);
        buf_puts(&text, " of memory at the peak");
    }
    add_fact(facts, "Used", &text);
}

static void add_labels(struct strv *facts, struct ledger *ledger, const struct record *record)
{
    add_line(facts, "Labels", "origin %s, visibility %s, replay %s%s", origin_names[record->origin],
             visibility_names[record->visibility], replay_policy_names[record->replay_policy],
             record->pin ? ", pinned" : "");
    if (record->action_group_id != NULL)
        add_line(facts, "Group", "%s", record->action_group_id);
    if (record->replay_of[0] != '\0')
        add_line(facts, "Replay of", "%s", name_cell(ledger, record->replay_of).text);
    json_t *cache = json_parse_text(record->cache_facts);
    if (record->cached_from[0] != '\0')
        add_line(facts, "Cache", "from %s, whose code, variables, files and packages were the same",
                 name_cell(ledger, record->cached_from).text);
    else if (json_text(cache, "reason") != NULL)
        add_line(facts, "Cache", "not used: %s", json_text(cache, "reason"));
    json_decref(cache);
    if (record->user_expressions != NULL)
        add_line(facts, "Expressions", "%s", record->user_expressions);
    if (record->submission != NULL)
        add_line(facts, "Submission", "%.2000s%s", record->submission,
                 strlen(record->submission) > 2000 ? " … (whole in --json)" : "");
    if (record->network_demand != DEMAND_NONE)
        add_line(facts, "Network", "asked for %s, %s", network_demand_names[record->network_demand],
                 record->network_refused ? "refused" : "not refused");
}

static void add_session(struct strv *facts, struct ledger *ledger, int64_t cell,
                        const struct record *record)
{
    struct stored_session session;
    if (ledger_load_session(ledger, ledger_cell_place(ledger, cell).session, &session)) {
        add_line(facts, "Session", "%s on %s, %s", session.id, session.host, session.state);
        if (session.notebook != NULL)
            add_line(facts, "Notebook", "%s", session.notebook);
        if (!session.keeps_outputs)
            add_line(facts, "Output",
                     "not kept: record_outputs was false, or it ran under cellgate run");
    }
    if (record->frontend_cell_id != NULL)
        add_line(facts, "Notebook", "its cell %s", record->frontend_cell_id);
    add_line(facts, "Attempt", "%s", record->attempt_id);
    stored_session_free(&session);
}

static const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_text(object, key);
    return text ? text : otherwise;
}

static void add_packages(struct strv *facts, json_t *packages)
{
    enum { NAMED = 8 };
    struct buf text = {0};
    size_t count = json_object_size(packages);
    const char *name = NULL;
    json_t *version = NULL;
    json_object_foreach (packages, name, version)
        if (count <= NAMED && json_is_string(version))
            buf_printf(&text, "%s%s %s", text.size ? ", " : "", name, json_string_value(version));
    if (count > NAMED)
        buf_printf(&text, "%zu packages, which --json lists", count);
    add_fact(facts, "Environment", &text);
}

static void add_runner(struct strv *facts, struct ledger *ledger, const struct record *record)
{
    struct generation generation;
    if (!ledger_load_generation(ledger, record->generation_id, &generation))
        return;
    add_line(facts, "Runner", "generation %s%s%s", generation.id,
             generation.end_reason ? ", ended: " : "",
             generation.end_reason ? generation.end_reason : "");
    json_t *environment = json_parse_text(generation.environment);
    if (environment != NULL)
        add_line(facts, "Environment", "%s %s, %s", language_names[generation.language],
                 text_or(environment, "version", "of an unknown version"),
                 text_or(environment, "interpreter", "at an unknown path"));
    else
        add_line(facts, "Environment", "not reported");
    add_packages(facts, json_object_get(environment, "packages"));
    json_t *posture = json_parse_text(generation.posture);
    if (json_flag(posture, "enforced", false))
        add_line(facts, "Sandbox", "enforced, network %s", text_or(posture, "network", "unknown"));
    else if (posture != NULL)
        add_line(facts, "Sandbox", "not enforced: %s", text_or(posture, "problem", "unknown"));
    json_decref(posture);
    json_decref(environment);
    stored_generation_free(&generation);
}

static void add_rest(struct strv *facts, const char *label, size_t count)
{
    if (count > MOST_FILES)
        add_line(facts, label, "and %zu more, which --json lists", count - MOST_FILES);
}

static void add_versions(struct strv *facts, const char *label, struct ledger *ledger,
                         struct row_list *versions)
{
    struct stored_version stored = {0};
    for (size_t i = 0; i < versions->count && i < MOST_FILES; i++) {
        if (!ledger_load_version(ledger, versions->rows[i], &stored))
            continue;
        struct buf text = {0};
        buf_printf(&text, "%s (%s", stored.path, name_version(ledger, stored.id).text);
        if (stored.version.keeping != KEEPING_REPORTED) {
            buf_puts(&text, ", ");
            text_add_size(&text, (uint64_t)stored.version.fingerprint.size);
        }
        buf_putc(&text, ')');
        add_fact(facts, label, &text);
    }
    add_rest(facts, label, versions->count);
    stored_version_free(&stored);
    row_list_free(versions);
}

static void add_paths(struct strv *facts, const char *label, const struct strv *paths)
{
    for (size_t i = 0; i < paths->count && i < MOST_FILES; i++)
        add_line(facts, label, "%s", paths->items[i]);
    add_rest(facts, label, paths->count);
}

static void add_files(struct strv *facts, struct ledger *ledger, int64_t cell,
                      const struct capture *capture)
{
    struct row_list inputs = {0};
    struct row_list outputs = {0};
    ledger_list_cell_versions(ledger, cell, &inputs, &outputs);
    add_versions(facts, "Inputs", ledger, &inputs);
    add_versions(facts, "Written", ledger, &outputs);
    add_paths(facts, "Deleted", &capture->deleted);
    add_paths(facts, "Figures", &capture->figures);
    for (size_t i = 0; i < capture->receipt_count && i < MOST_FILES; i++) {
        const struct receipt *receipt = &capture->receipts[i];
        add_line(facts, "Receipts", "%s, sha256 %s%s%s", receipt->path, receipt->sha256,
                 receipt->source ? ", from " : "", receipt->source ? receipt->source : "");
    }
    add_rest(facts, "Receipts", capture->receipt_count);
    add_line(facts, "Evidence", "%s%s%s", evidence_names[capture->evidence],
             capture->evidence_reason ? ": " : "",
             capture->evidence_reason ? capture->evidence_reason : "");
    if (capture->started_process)
        add_line(facts, "Evidence", "it started a process");
    if (capture->sent_on_socket)
        add_line(facts, "Evidence", "it sent on a socket");
}

void show_gather_facts(struct ledger *ledger, int64_t cell, const struct record *record,
                       struct strv *facts)
{
    add_ending(facts, record);
    add_files(facts, ledger, cell, &record->capture);
    add_timeline(facts, record);
    add_labels(facts, ledger, record);
    add_runner(facts, ledger, record);
    add_session(facts, ledger, cell, record);
}
