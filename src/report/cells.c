/* The timeline: each cell with its attempt, under the session and the runner that it belongs to. */
#include <string.h>

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/time_text.h"
#include "ledger/read/naming.h"
#include "ledger/read/sessions.h"
#include "report/html.h"
#include "report/page.h"

enum { PATH_LIMIT = 40 };

struct timeline {
    struct page *page;
    int64_t session;
    bool keeps_outputs;
    struct map generations; /* the ids of those already introduced */
    struct map runs;        /* how often each of a notebook's cells has been run so far */
};

static void add_session(struct timeline *timeline, int64_t row)
{
    struct buf *out = timeline->page->out;
    struct stored_session session = {0};
    timeline->session = row;
    if (ledger_load_session(timeline->page->ledger, row, &session)) {
        buf_puts(out, "<h3 class=\"landmark\">");
        html_add_path(out, session.notebook != NULL ? session.notebook : "Unnamed notebook");
        buf_puts(out, " <small>session ");
        text_add_html(out, session.id, strnlen(session.id, 8));
        buf_puts(out, ", begun ");
        format_time(out, session.started);
        buf_puts(out, ", ");
        html_add_text(out, session.state);
        buf_puts(out, "</small></h3>\n");
    }
    timeline->keeps_outputs = session.keeps_outputs;
    stored_session_free(&session);
}

static void add_environment(struct buf *out, const struct generation *generation)
{
    json_t *environment = json_parse_text(generation->environment);
    json_t *packages = json_object_get(environment, "packages");
    buf_printf(out, "<details class=\"landmark runner\"><summary>%s %s ",
               generation->parent_id[0] != '\0' ? "Variables start afresh in a new" : "In",
               generation->language == LANGUAGE_R ? "R" : "Python");
    html_add_text(out, json_text(environment, "version"));
    if (packages != NULL)
        buf_printf(out, " with %zu packages</summary><ul>", json_object_size(packages));
    else
        buf_puts(out, " whose packages were not recorded</summary><ul>");
    const char *name;
    json_t *version;
    json_object_foreach (packages, name, version) {
        buf_puts(out, "<li>");
        html_add_text(out, name);
        buf_putc(out, ' ');
        html_add_text(out, json_string_value(version));
    }
    buf_puts(out, "</ul></details>\n");
    json_decref(environment);
}

static void introduce_generation(struct timeline *timeline, const char *id)
{
    if (id[0] == '\0' || !map_add(&timeline->generations, id))
        return;
    struct generation generation = {0};
    if (ledger_load_generation(timeline->page->ledger, id, &generation))
        add_environment(timeline->page->out, &generation);
    stored_generation_free(&generation);
}

static json_int_t count_run(struct timeline *timeline, const struct record *record)
{
    if (record->frontend_cell_id == NULL)
        return 1;
    return ++*map_number(&timeline->runs, record->frontend_cell_id);
}

static void add_labels(struct buf *out, const struct record *record, json_int_t run)
{
    html_add_element(out, "span", "state", state_names[record->state]);
    if (record->language == LANGUAGE_R)
        html_add_element(out, "span", "label", "R");
    if (record->origin != ORIGIN_USER)
        html_add_element(out, "span", "label", origin_names[record->origin]);
    if (record->visibility == VISIBILITY_SCRATCH)
        html_add_element(out, "span", "label", visibility_names[record->visibility]);
    if (record->pin)
        html_add_element(out, "span", "label", "pinned");
    if (run > 1)
        buf_printf(out, "<span class=\"label\">run %lld</span>", (long long)run);
}

static void add_heading(struct buf *out, struct ledger *ledger, const struct record *record,
                        json_int_t run)
{
    buf_puts(out, "<header>");
    html_add_element(out, "b", "place", name_place(ledger, record->cell_id).text);
    buf_puts(out, "<a href=\"#");
    html_add_text(out, record->cell_id);
    buf_puts(out, "\">");
    html_add_text(out, record->cell_id);
    buf_puts(out, "</a>");
    add_labels(out, record, run);
    buf_puts(out, "<span class=\"cost\">");
    if (running_time(record) >= 0) {
        format_duration(out, running_time(record));
        buf_puts(out, " · ");
    }
    if (record->peak_rss_kb >= 0) {
        text_add_size(out, (uint64_t)record->peak_rss_kb * 1024);
        buf_puts(out, " · ");
    }
    format_time(out, record->milestones[MILESTONE_ALLOCATED]);
    buf_puts(out, "</span></header>");
}

static void add_paths(struct buf *out, const char *verb, const struct strv *paths)
{
    if (paths->count == 0)
        return;
    buf_printf(out, "<p class=\"paths\">%s", verb);
    for (size_t i = 0; i < paths->count && i < PATH_LIMIT; i++) {
        buf_puts(out, " <code>");
        html_add_path(out, paths->items[i]);
        buf_puts(out, "</code>");
    }
    if (paths->count > PATH_LIMIT)
        buf_printf(out, " and %zu more", paths->count - PATH_LIMIT);
    buf_puts(out, "</p>");
}

static void add_fact(struct buf *out, const char *name, const char *value)
{
    if (value == NULL || value[0] == '\0')
        return;
    buf_printf(out, "<dt>%s<dd>", name);
    html_add_text(out, value);
}

static void add_attempt(struct buf *out, const struct record *record)
{
    const double *reached = record->milestones;
    buf_puts(out, "<details class=\"attempt\"><summary>attempt</summary><dl>");
    add_fact(out, "id", record->attempt_id);
    for (int i = MILESTONE_STARTED; i < MILESTONE_COUNT; i++) {
        buf_printf(out, "<dt>%s<dd>%s", milestone_names[i], reached[i] > 0 ? "+" : "not reached");
        if (reached[i] > 0)
            format_duration(out, reached[i] - reached[MILESTONE_ALLOCATED]);
    }
    if (record->cpu_seconds >= 0) {
        buf_puts(out, "<dt>CPU<dd>");
        format_duration(out, record->cpu_seconds);
    }
    add_fact(out, "evidence", evidence_names[record->capture.evidence]);
    add_fact(out, "replay", replay_policy_names[record->replay_policy]);
    add_fact(out, "repeats", record->replay_of);
    add_fact(out, "network", record->network_posture);
    add_fact(out, "error", record->error.code);
    add_fact(out, "request", record->error.request_id);
    buf_puts(out, "</dl></details>");
}

static void add_footer(struct buf *out, const struct record *record)
{
    const struct capture *capture = &record->capture;
    buf_puts(out, "<footer>");
    add_paths(out, "read", &capture->read);
    add_paths(out, "wrote", &capture->written);
    add_paths(out, "deleted", &capture->deleted);
    if (record->state != STATE_FAILED && record->error.sentence != NULL)
        html_add_note(out, "%s", record->error.sentence);
    if (record->executed && !record->is_command && capture->evidence != EVIDENCE_COMPLETE)
        html_add_note(out, "Files may be missing here: %s.",
                      capture->evidence_reason != NULL ? capture->evidence_reason
                                                       : "the evidence is not complete");
    add_attempt(out, record);
    buf_puts(out, "</footer>");
}

static void add_body(struct timeline *timeline, int64_t cell, const struct record *record)
{
    struct page *page = timeline->page;
    buf_puts(page->out, "<pre class=\"source\">\n");
    text_add_html(page->out, record->code, record->code_size);
    buf_puts(page->out, "</pre><div class=\"outputs\">");
    if (!timeline->keeps_outputs && (record->stream_bytes > 0 || record->output_count > 0))
        html_add_note(page->out, "This session did not record output.");
    page_add_outputs(page, cell);
    if (record->submission != NULL) {
        html_add_note(page->out, "Submitted:");
        html_add_element(page->out, "pre", "value", record->submission);
    }
    if (record->capture.written.count > 0)
        page_add_saved_figures(page, cell);
    buf_puts(page->out, "</div>");
}

static void add_cell(struct timeline *timeline, int64_t cell, const struct record *record)
{
    struct buf *out = timeline->page->out;
    struct cell_place place = ledger_cell_place(timeline->page->ledger, cell);
    if (place.session != timeline->session)
        add_session(timeline, place.session);
    introduce_generation(timeline, record->generation_id);
    buf_printf(out, "<article class=\"%s\" id=\"", tone_of_state(record->state));
    html_add_text(out, record->cell_id);
    buf_puts(out, "\">");
    add_heading(out, timeline->page->ledger, record, count_run(timeline, record));
    if (place.forgotten > 0)
        html_add_note(out, "The source and output of this cell were erased with cellgate forget.");
    else
        add_body(timeline, cell, record);
    add_footer(out, record);
    buf_puts(out, "</article>\n");
}

void page_add_cells(struct page *page)
{
    struct timeline timeline = {.page = page};
    buf_puts(page->out, "<section id=\"cells\"><h2>Cells</h2>\n");
    for (size_t i = 0; i < page->rows->count; i++)
        add_cell(&timeline, page->rows->rows[i], page->records[i]);
    buf_puts(page->out, "<p id=\"nothing\" class=\"note\" hidden>No cell matches.</p></section>\n");
    map_free(&timeline.generations);
    map_free(&timeline.runs);
}
