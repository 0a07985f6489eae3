/* Two runs of a cell: the code, what went in, the packages, what came out, and the time. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands/diff.h"
#include "compare/lines.h"
#include "ledger/read/lineage.h"
#include "ledger/read/outputs.h"
#include "ledger/read/sessions.h"
#include "lineage/environments.h"
#include "store/digest.h"

enum { OLD, NEW, MOST_LISTED = 30, MOST_IMAGES = 8, OUTPUT_LIMIT = 64 << 20 };

struct run {
    int64_t cell;
    struct record *record;
    const char *code_gap; /* NULL, or why the code is not known; and likewise */
    const char *output_gap;
    struct buf code;
    struct buf output;
    struct strv images; /* data: URLs */
    /* Objects, by path or name. Two entries are alike when their `identity` is. */
    json_t *inputs;
    json_t *variables;
    json_t *written;
    json_t *environment;
};

static void add_text(struct buf *out, const json_t *value)
{
    if (json_is_string(value))
        buf_add(out, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *line = json_string_value(json_array_get(value, i));
        buf_puts(out, line ? line : "");
    }
}

static void end_line(struct buf *text)
{
    if (text->size > 0 && text->data[text->size - 1] != '\n')
        buf_putc(text, '\n');
}

/* What is not plain text stands in the output as a line with its hash. */
static void add_bundle(struct run *run, json_t *data)
{
    add_text(&run->output, json_object_get(data, "text/plain"));
    const char *type;
    json_t *value;
    json_object_foreach (data, type, value) {
        if (text_is(type, "text/plain"))
            continue;
        struct buf content = {0};
        char sha256[SHA256_TEXT_SIZE];
        json_add_value(&content, value);
        digest_bytes(content.data, content.size, sha256);
        end_line(&run->output);
        buf_printf(&run->output, "[%s %.12s]", type, sha256);
        if (json_is_string(value) && (text_is(type, "image/png") || text_is(type, "image/jpeg")))
            strv_push(&run->images, xasprintf("data:%s;base64,%s", type, json_string_value(value)));
        buf_free(&content);
    }
}

static void add_output(void *context, const struct buf *json)
{
    struct run *run = context;
    if (run->output.size + json->size > OUTPUT_LIMIT)
        run->output_gap = "it is too large";
    json_t *output = run->output_gap ? NULL : json_parse(json->data, json->size, NULL);
    if (text_is(json_text(output, "output_type"), "error")) {
        add_text(&run->output, json_object_get(output, "ename"));
        buf_puts(&run->output, ": ");
        add_text(&run->output, json_object_get(output, "evalue"));
    }
    add_text(&run->output, json_object_get(output, "text"));
    add_bundle(run, json_object_get(output, "data"));
    end_line(&run->output);
    json_decref(output);
}

/* Frees the list. */
static json_t *files_of(struct ledger *ledger, struct row_list *versions)
{
    json_t *files = json_object();
    struct stored_version stored = {0};
    for (size_t i = 0; i < versions->count; i++) {
        if (!ledger_load_version(ledger, versions->rows[i], &stored))
            continue;
        json_t *path = json_from_path(stored.path);
        json_t *identity =
            stored.version.sha256[0] ? json_string(stored.version.sha256) : json_integer(stored.id);
        json_object_set_new(
            files, json_string_value(path),
            json_pack("{s:o?, s:I}", "identity", identity, "value", (json_int_t)stored.id));
        json_decref(path);
    }
    stored_version_free(&stored);
    row_list_free(versions);
    return files;
}

/* A variable is known by the cell that last set or changed it. */
static json_t *variables_of(struct ledger *ledger, const struct run *run)
{
    json_t *variables = json_object();
    json_t *names = ledger_parse_names(run->record);
    size_t i;
    json_t *used;
    json_array_foreach (json_object_get(names, "used"), i, used) {
        const char *name = json_string_value(used);
        struct binding binding =
            ledger_binding(ledger, run->record->generation_id, name, run->cell);
        struct record *maker = binding.cell && !binding.imported && !text_starts_with(name, "<#")
                                   ? ledger_load_cell(ledger, binding.cell)
                                   : NULL;
        if (maker != NULL)
            json_object_set_new(
                variables, name,
                json_pack("{s:s, s:s}", "identity", maker->cell_id, "value", maker->cell_id));
        record_unref(maker);
    }
    json_decref(names);
    return variables;
}

static bool load_run(struct cli *cli, const char *argument, struct run *run)
{
    struct ledger *ledger = cli->ledger;
    run->cell = cli_find_cell(cli, argument);
    run->record = run->cell ? ledger_load_cell(ledger, run->cell) : NULL;
    if (run->record == NULL)
        return false;
    struct cell_place place = ledger_cell_place(ledger, run->cell);
    struct stored_session session;
    ledger_load_session(ledger, place.session, &session);
    if (place.forgotten != 0)
        run->code_gap = run->output_gap = "it was forgotten";
    else if (!session.keeps_outputs || run->record->is_command)
        run->output_gap = "it was not kept";
    stored_session_free(&session);
    buf_add(&run->code, run->record->code, run->record->code_size);
    end_line(&run->code);
    ledger_each_notebook_output(ledger, run->cell, add_output, run);
    struct row_list inputs = {0};
    struct row_list outputs = {0};
    ledger_list_cell_versions(ledger, run->cell, &inputs, &outputs);
    run->inputs = files_of(ledger, &inputs);
    run->written = files_of(ledger, &outputs);
    run->variables = variables_of(ledger, run);
    run->environment = environment_of_generation(ledger, run->record->generation_id);
    return true;
}

static void run_free(struct run *run)
{
    record_unref(run->record);
    buf_free(&run->code);
    buf_free(&run->output);
    strv_free(&run->images);
    json_decref(run->inputs);
    json_decref(run->variables);
    json_decref(run->written);
    json_decref(run->environment);
}

/* Negative when it is not known. */
static double seconds_of(const struct record *record)
{
    const double *at = record->milestones;
    return at[MILESTONE_STARTED] != 0 && at[MILESTONE_RESPONSE] != 0
               ? at[MILESTONE_RESPONSE] - at[MILESTONE_STARTED]
               : -1;
}

static json_t *measure_json(double amount)
{
    return amount < 0 ? json_null() : json_real(amount);
}

static json_t *run_json(const struct record *record)
{
    return json_pack(
        "{s:o, s:s, s:s, s:o, s:o, s:o}", "cell_id", json_from_text(record->cell_id), "state",
        state_names[record->state], "evidence", evidence_names[record->capture.evidence], "seconds",
        measure_json(seconds_of(record)), "cpu_seconds", measure_json(record->cpu_seconds),
        "peak_rss_kb", record->peak_rss_kb < 0 ? json_null() : json_integer(record->peak_rss_kb));
}

static void add_entry(json_t *list, const char *name, json_t *old, json_t *new)
{
    json_array_append_new(list,
                          json_pack("{s:s, s:O?, s:O?}", "name", name, "old", old, "new", new));
}

static json_t *compare_entries(json_t *old, json_t *new)
{
    json_t *list = json_array();
    const char *name;
    json_t *entry;
    json_object_foreach (old, name, entry) {
        json_t *other = json_object_get(new, name);
        if (!json_equal(json_object_get(entry, "identity"), json_object_get(other, "identity")))
            add_entry(list, name, json_object_get(entry, "value"), json_object_get(other, "value"));
    }
    json_object_foreach (new, name, entry)
        if (json_object_get(old, name) == NULL)
            add_entry(list, name, NULL, json_object_get(entry, "value"));
    return list;
}

static json_t *compare_packages(const struct run *runs, json_t *unknown)
{
    if (runs[OLD].record->language != runs[NEW].record->language ||
        json_object_get(runs[OLD].environment, "packages") == NULL ||
        json_object_get(runs[NEW].environment, "packages") == NULL) {
        bool is_one = text_is(runs[OLD].record->generation_id, runs[NEW].record->generation_id);
        if (!is_one)
            json_object_set_new(unknown, "packages",
                                json_string("they were not recorded, or the languages differ"));
        return is_one ? json_array() : json_null();
    }
    json_t *differences = json_array();
    json_t *list = json_array();
    environment_compare(runs[OLD].environment, runs[NEW].environment, runs[OLD].record->language,
                        differences);
    size_t i;
    json_t *package;
    json_array_foreach (differences, i, package)
        add_entry(list, json_text(package, "name"), json_object_get(package, "recorded"),
                  json_object_get(package, "now"));
    json_decref(differences);
    return list;
}

/* The patch, which is "" for equal texts; or null, with the reason under `key` in `unknown`. */
static json_t *compare_texts(const struct buf *old, const struct buf *new, const char *gap,
                             const char *key, json_t *unknown)
{
    struct buf patch = {0};
    char *problem = gap ? xstrdup(gap) : lines_patch(old, new, &patch);
    json_t *value = problem ? json_null() : json_from_bytes(buf_text(&patch), patch.size);
    if (problem != NULL)
        json_object_set_new(unknown, key, json_from_text(problem));
    free(problem);
    buf_free(&patch);
    return value;
}

static json_t *compare_runs(const struct run *runs)
{
    const struct run *old = &runs[OLD];
    const struct run *new = &runs[NEW];
    json_t *unknown = json_object();
    json_t *code = compare_texts(&old->code, &new->code,
                                 old->code_gap ? old->code_gap : new->code_gap, "code", unknown);
    json_t *output =
        compare_texts(&old->output, &new->output,
                      old->output_gap ? old->output_gap : new->output_gap, "output", unknown);
    json_t *packages = compare_packages(runs, unknown);
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "old", run_json(old->record),
                     "new", run_json(new->record), "code", code, "inputs",
                     compare_entries(old->inputs, new->inputs), "variables",
                     compare_entries(old->variables, new->variables), "packages", packages,
                     "written", compare_entries(old->written, new->written), "output", output,
                     "unknown", unknown);
}

static void add_value(struct buf *out, struct ledger *ledger, const json_t *value)
{
    if (json_is_integer(value))
        buf_puts(out, name_version(ledger, json_integer_value(value)).text);
    else if (json_is_string(value) && text_starts_with(json_string_value(value), "c-"))
        buf_puts(out, name_cell(ledger, json_string_value(value)).text);
    else
        buf_puts(out, json_is_string(value) ? json_string_value(value) : "none");
}

static void print_entries(struct page *page, struct ledger *ledger, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (i == MOST_LISTED && !page->is_whole) {
            page_line(page, STYLE_WARNING, "  and %zu more; --all shows them",
                      json_array_size(list) - i);
            return;
        }
        const json_t *entry = json_array_get(list, i);
        struct buf change = {0};
        add_value(&change, ledger, json_object_get(entry, "old"));
        buf_puts(&change, " → ");
        add_value(&change, ledger, json_object_get(entry, "new"));
        page_line(page, STYLE_PLAIN, "  %s: %s", json_text(entry, "name"), change.data);
        buf_free(&change);
    }
}

static void print_part(struct page *page, struct ledger *ledger, const json_t *answer,
                       const char *key, const char *heading)
{
    const json_t *part = json_object_get(answer, key);
    const char *gap = json_text(json_object_get(answer, "unknown"), key);
    if (gap != NULL) {
        page_line(page, STYLE_WARNING, "%s: not compared, since %s", heading, gap);
        return;
    }
    bool differs = json_string_length(part) > 0 || json_array_size(part) > 0;
    page_line(page, differs ? STYLE_BOLD : STYLE_FAINT, "%s:%s", heading,
              differs ? "" : " the same");
    struct buf patch = {0};
    if (json_is_string(part))
        add_text(&patch, part);
    page_patch(page, &patch);
    buf_free(&patch);
    print_entries(page, ledger, part);
}

static void print_heading(struct page *page, struct ledger *ledger, const char *mark,
                          const struct record *record)
{
    struct buf line = {0};
    buf_printf(&line, "%s %s\t%s, ", mark, name_cell(ledger, record->cell_id).text,
               state_names[record->state]);
    format_time(&line, record->milestones[MILESTONE_ALLOCATED]);
    if (record->capture.evidence != EVIDENCE_COMPLETE)
        buf_puts(&line, ", with files that may be unlisted");
    page_line(page, STYLE_BOLD, "%s", line.data);
    buf_free(&line);
}

static void print_time(struct page *page, const struct run *runs)
{
    struct buf line = {0};
    for (size_t i = 0; i < 2; i++) {
        const struct record *record = runs[i].record;
        buf_puts(&line, i == OLD ? "Time: " : " → ");
        if (seconds_of(record) < 0)
            buf_puts(&line, "unknown");
        else
            format_duration(&line, seconds_of(record));
        if (record->cpu_seconds >= 0) {
            buf_puts(&line, " (CPU ");
            format_duration(&line, record->cpu_seconds);
            buf_putc(&line, ')');
        }
    }
    page_line(page, STYLE_PLAIN, "%s", line.data);
    buf_free(&line);
}

static void print_page(struct ledger *ledger, const json_t *answer, const struct run *runs,
                       bool all)
{
    struct page page = page_new(all);
    print_heading(&page, ledger, "---", runs[OLD].record);
    print_heading(&page, ledger, "+++", runs[NEW].record);
    print_part(&page, ledger, answer, "code", "Code");
    print_part(&page, ledger, answer, "inputs", "Files read");
    print_part(&page, ledger, answer, "variables", "Variables, by the cell that set them");
    print_part(&page, ledger, answer, "packages", "Packages");
    print_part(&page, ledger, answer, "written", "Files written");
    print_part(&page, ledger, answer, "output", "Output");
    print_time(&page, runs);
    const struct name names[2] = {name_cell(ledger, runs[OLD].record->cell_id),
                                  name_cell(ledger, runs[NEW].record->cell_id)};
    const char *const labels[2] = {names[OLD].text, names[NEW].text};
    for (size_t i = 0, shown = 0; shown < MOST_IMAGES || page.is_whole; i++) {
        const char *const urls[2] = {i < runs[OLD].images.count ? runs[OLD].images.items[i] : NULL,
                                     i < runs[NEW].images.count ? runs[NEW].images.items[i] : NULL};
        if (urls[OLD] == NULL && urls[NEW] == NULL)
            break;
        if (urls[NEW] == NULL || !text_is(urls[OLD], urls[NEW])) {
            page_images(&page, labels, urls);
            shown++;
        }
    }
    page_flush(&page);
}

enum exit_status diff_cells(struct cli *cli, bool all)
{
    struct run runs[2] = {0};
    bool found = load_run(cli, cli->operands.items[OLD], &runs[OLD]) &&
                 load_run(cli, cli->operands.items[NEW], &runs[NEW]);
    json_t *answer = found ? compare_runs(runs) : NULL;
    if (found && cli->json) {
        struct buf line = {0};
        json_add_value(&line, answer);
        print_line(&line);
    } else if (found) {
        print_page(cli->ledger, answer, runs, all);
    }
    json_decref(answer);
    run_free(&runs[OLD]);
    run_free(&runs[NEW]);
    return found ? EXIT_FINE : EXIT_NO;
}
