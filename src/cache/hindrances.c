/* Cells that always run, because the record cannot say all that they depend on or all they do. */
#include <string.h>

#include "base/text.h"
#include "cache/internal.h"
#include "ledger/read/outputs.h"

/* Finding and loading even a small result takes about this long. */
static const double least_seconds = 0.1;

/* The record leaves out changes to a file's mode and times, and the search for a module. */
static const char *const unseen_words[] = {
    "chmod",    "chown", "utime", "touch", "setFileTime", "ImportError", "ModuleNotFoundError",
    "find_spec"};

static bool opts_out(const char *code)
{
    for (const char *at = code; (at = strstr(at, "cellgate:")) != NULL;) {
        at += strlen("cellgate:");
        if (text_starts_with(at + strspn(at, " \t"), "no-cache"))
            return true;
    }
    return false;
}

char *hindrance_of_request(const struct search *search)
{
    const struct record *record = search->now.record;
    if (opts_out(record->code))
        return xstrdup("it says no-cache");
    if (record->replay_policy == REPLAY_NEVER)
        return xstrdup("it has the replay policy never");
    if (search->settings->ignore.count > 0)
        return xstrdup("the ignore setting may hide what it reads");
    if (!ledger_is_trusted(search->ledger))
        return xstrdup("your own kernels did not make this ledger");
    for (size_t i = 0; i < COUNT_OF(unseen_words); i++)
        if (code_mentions(record->code, unseen_words[i]))
            return xasprintf("it has the word %s, and the record leaves that out", unseen_words[i]);
    if (ledger_cell_before_callback(search->ledger, record->generation_id, record->index) != 0)
        return xstrdup("a widget has run code in this runner");
    return NULL;
}

static void note_output(void *any, const struct output *output)
{
    *(bool *)any = true;
}

static bool only_imports(const struct moment *run)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(run->names, "defined"), i, name)
        if (!moment_lists(run, "imported", json_string_value(name)))
            return false;
    return json_array_size(json_object_get(run->names, "defined")) > 0 &&
           run->record->capture.written.count == 0 && run->record->output_count == 0 &&
           run->record->stream_bytes == 0;
}

char *hindrance_of_run(struct ledger *ledger, const struct moment *run)
{
    const struct record *record = run->record;
    const struct capture *capture = &record->capture;
    const json_t *names = run->names;
    double took = record->milestones[MILESTONE_RESPONSE] - record->milestones[MILESTONE_STARTED];
    bool has_late_output = false;
    ledger_each_output(ledger, run->cell, OUTPUT_AFTER_CELL, note_output, &has_late_output);
    json_t *facts = json_parse_text(record->cache_facts);
    const struct {
        bool applies;
        const char *phrase;
        const char *detail;
    } hindrances[] = {
        {record->state != STATE_COMPLETED, "did not complete", NULL},
        {json_text(facts, "hindrance") != NULL, json_text(facts, "hindrance"), NULL},
        {capture->source_count > 0, "got data from ",
         capture->source_count ? capture->sources[0].name : NULL},
        {capture->sent_on_socket, "sent on a socket", NULL},
        {capture->evidence != EVIDENCE_COMPLETE, "has no complete evidence", NULL},
        {capture->started_process, "started a process", NULL},
        {capture->wrote_unlisted, "wrote a file that the record leaves out", NULL},
        {record->submission != NULL || capture->receipt_count > 0, "called host", NULL},
        {names == NULL, "has no report of its variables", NULL},
        {json_text(names, "uncertain") != NULL,
         "could not be followed: ", json_text(names, "uncertain")},
        {json_text(names, "unseen") != NULL, "may have read ", json_text(names, "unseen")},
        {json_text(names, "beside") != NULL, "ran beside ", json_text(names, "beside")},
        {json_text(names, "unrepeatable") != NULL, "may call ", json_text(names, "unrepeatable")},
        {json_flag(names, "buffered", false), "left a file open for writing", NULL},
        {json_flag(names, "clears", false) || moment_lists(run, "used", ANY_NAME),
         "may have used any variable", NULL},
        {moment_uses(run, "<Out "), "used a result that an earlier cell showed", NULL},
        {moment_lists(run, "varies", "clock"), "read the clock", NULL},
        {has_late_output, "was followed by background output", NULL},
        {ledger_cell_before_callback(ledger, record->generation_id, record->index + 1) != 0,
         "ran beside a widget's code", NULL},
        {took < least_seconds || only_imports(run), "was quicker than loading", NULL},
    };
    char *phrase = NULL;
    for (size_t i = 0; i < COUNT_OF(hindrances) && phrase == NULL; i++)
        if (hindrances[i].applies)
            phrase = xasprintf("it %s%.200s", hindrances[i].phrase,
                               hindrances[i].detail ? hindrances[i].detail : "");
    json_decref(facts);
    return phrase;
}
