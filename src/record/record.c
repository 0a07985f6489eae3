#include "record/record.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"

const char *const state_names[STATE_COUNT] = {
    "running",           "completed",           "failed",
    "interrupted",       "cancelled",           "timed_out",
    "memory_exceeded",   "worker_died",         "safety_refused",
    "network_refused",   "runtime_unavailable", "prepare_failed",
    "projection_failed", "capture_failed",      "record_failed",
    "abandoned"};
const char *const language_names[LANGUAGE_COUNT] = {"python", "r"};
const char *const origin_names[ORIGIN_COUNT] = {"user", "agent", "system", "recovery"};
const char *const visibility_names[VISIBILITY_COUNT] = {"scientific", "scratch", "recovery",
                                                        "system"};
const char *const replay_policy_names[REPLAY_COUNT] = {"conditional", "safe", "never"};
const char *const reset_names[RESET_COUNT] = {NULL, "done", "unavailable", "not_reset"};
const char *const network_demand_names[DEMAND_COUNT] = {NULL, "required", "blocked"};
const char *const milestone_names[MILESTONE_COUNT] = {"allocated", "started", "response", "capture",
                                                      "finished"};

struct record *record_new(void)
{
    struct record *record = xcalloc(1, sizeof *record);
    record->cpu_seconds = -1;
    record->peak_rss_kb = -1;
    atomic_init(&record->references, 1);
    return record;
}

struct record *record_ref(struct record *record)
{
    atomic_fetch_add(&record->references, 1);
    return record;
}

void record_unref(struct record *record)
{
    if (record == NULL || atomic_fetch_sub(&record->references, 1) > 1)
        return;
    char *strings[] = {record->frontend_cell_id,
                       record->action_group_id,
                       record->title,
                       record->code,
                       record->user_expressions,
                       record->error.kind,
                       record->error.code,
                       record->error.sentence,
                       record->error.rule,
                       record->submission,
                       record->names};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(strings[i]);
    free(record->cache_key);
    free(record->cache_facts);
    capture_free(&record->capture);
    free(record);
}

bool record_knows_if_executed(const struct record *record)
{
    return record->executed || (record->state != STATE_RUNNING && record->state != STATE_ABANDONED);
}

static void add_id(struct buf *out, const char *key, const char *id)
{
    json_add_text_member(out, key, *id ? id : NULL);
}

static void add_known(struct buf *out, const char *key, int64_t value, bool known)
{
    if (known)
        json_add_count_member(out, key, value);
    else
        json_add_text_member(out, key, NULL);
}

static void add_error(struct buf *out, const struct record_error *error)
{
    json_add_key(out, "error");
    if (error->kind == NULL) {
        buf_puts(out, "null");
        return;
    }
    buf_putc(out, '{');
    json_add_text_member(out, "kind", error->kind);
    json_add_text_member(out, "code", error->code);
    add_id(out, "request_id", error->request_id);
    add_known(out, "line", error->line, error->line > 0);
    json_add_text_member(out, "message", error->sentence);
    if (error->rule != NULL)
        json_add_text_member(out, "rule", error->rule);
    buf_putc(out, '}');
}

static void add_network(struct buf *out, const struct record *record)
{
    const char *decision = record->network_refused ? "refused" : "admitted";
    bool decided = record->network_refused || record->executed;
    json_add_key(out, "network");
    buf_putc(out, '{');
    json_add_text_member(out, "requested", network_demand_names[record->network_demand]);
    json_add_text_member(out, "posture", record->network_posture);
    json_add_text_member(out, "decision", decided ? decision : NULL);
    buf_putc(out, '}');
}

/* The true counts, since a reply lists only so many paths and shows only so much output. */
static void add_totals(struct buf *out, const struct record *record)
{
    const struct capture *capture = &record->capture;
    json_add_key(out, "totals");
    buf_putc(out, '{');
    json_add_count_member(out, "files_read", (long long)capture->read.count);
    json_add_count_member(out, "files_written", (long long)capture->written.count);
    json_add_count_member(out, "files_deleted", (long long)capture->deleted.count);
    json_add_count_member(out, "figures", (long long)capture->figures.count);
    json_add_count_member(out, "stream_bytes", (long long)record->stream_bytes);
    json_add_count_member(out, "outputs", (long long)record->output_count);
    buf_putc(out, '}');
}

static void add_milestones(struct buf *out, const struct record *record)
{
    json_add_key(out, "milestones");
    buf_putc(out, '{');
    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        char time[ISO_TIME_SIZE];
        clock_format_iso(record->milestones[i], time);
        json_add_text_member(out, milestone_names[i], record->milestones[i] > 0 ? time : NULL);
    }
    buf_putc(out, '}');
}

void record_add_json(struct buf *out, const struct record *record, size_t path_limit)
{
    add_id(out, "cell_id", record->cell_id);
    add_id(out, "attempt_id", record->attempt_id);
    add_id(out, "session_id", record->session_id);
    json_add_count_member(out, "index", record->index);
    add_known(out, "execution_count", record->execution_count, record->execution_count > 0);
    add_id(out, "generation_id", record->generation_id);
    json_add_text_member(out, "frontend_cell_id", record->frontend_cell_id);
    json_add_text_member(out, "language", language_names[record->language]);
    json_add_text_member(out, "origin", origin_names[record->origin]);
    json_add_text_member(out, "visibility", visibility_names[record->visibility]);
    json_add_flag_member(out, "pin", record->pin);
    json_add_text_member(out, "replay_policy", replay_policy_names[record->replay_policy]);
    add_id(out, "replay_of", record->replay_of);
    add_id(out, "cached_from", record->cached_from);
    json_add_text_member(out, "action_group_id", record->action_group_id);
    json_add_text_member(out, "title", record->title);
    json_add_text_member(out, "state", state_names[record->state]);
    if (record_knows_if_executed(record))
        json_add_flag_member(out, "executed", record->executed);
    else
        json_add_text_member(out, "executed", NULL);
    capture_add_json(out, &record->capture, path_limit);

    char seconds[32] = "null";
    if (record->cpu_seconds >= 0)
        snprintf(seconds, sizeof seconds, "%.6f", record->cpu_seconds);
    json_add_key(out, "cpu_seconds");
    buf_puts(out, seconds);
    add_known(out, "peak_rss_kb", record->peak_rss_kb, record->peak_rss_kb >= 0);
    json_add_key(out, "submission");
    buf_puts(out, record->submission ? record->submission : "null");
    add_network(out, record);
    add_error(out, &record->error);
    json_add_text_member(out, "reset", reset_names[record->reset]);
    add_totals(out, record);
    add_milestones(out, record);
}
