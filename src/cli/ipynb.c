#include "cli/ipynb.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "cell/source.h"
#include "ledger/read/outputs.h"
#include "ledger/read/sessions.h"

struct writer {
    FILE *file;
    struct ledger *ledger;
    enum language language;
    size_t outputs; /* of the cell being written */
    bool has_error;
};

static void put(struct writer *writer, struct buf *text)
{
    fwrite(buf_text(text), 1, text->size, writer->file);
    buf_free(text);
}

static void put_output(void *context, const struct buf *json)
{
    struct writer *writer = context;
    fputs(writer->outputs++ > 0 ? ",\n    " : "\n    ", writer->file);
    fwrite(json->data, 1, json->size, writer->file);
    if (text_starts_with(json->data, "{\"output_type\":\"error\""))
        writer->has_error = true;
}

/* A cell that was cut short must not look as if it had completed. */
static void put_ending(struct writer *writer, const struct record *record)
{
    if (writer->has_error || record->error.sentence == NULL)
        return;
    struct buf json = {0};
    buf_puts(&json, "{\"output_type\":\"error\"");
    json_add_text_member(&json, "ename", state_names[record->state]);
    json_add_text_member(&json, "evalue", record->error.sentence);
    buf_puts(&json, ",\"traceback\":[");
    json_add_text(&json, record->error.sentence);
    buf_puts(&json, "]}");
    put_output(writer, &json);
    buf_free(&json);
}

static void add_source(struct buf *out, const struct writer *writer, const struct record *record,
                       bool forgotten)
{
    struct buf source = {0};
    if (forgotten)
        buf_puts(&source, "# This cell was forgotten: its source and output are erased.");
    else if (record->language != writer->language && !record->is_command &&
             source_language_line(record->code, record->code_size).size == 0)
        buf_puts(&source, record->language == LANGUAGE_R ? "%%r\n" : "%%py\n");
    buf_add(&source, record->code, record->code_size);
    json_add_string(out, buf_text(&source), source.size);
    buf_free(&source);
}

static void put_cell(struct writer *writer, int64_t cell, const struct record *record)
{
    struct buf out = {0};
    buf_puts(&out, "  {\n   \"cell_type\": \"code\",\n   \"id\": ");
    json_add_text(&out, record->cell_id);
    if (record->execution_count > 0)
        buf_printf(&out, ",\n   \"execution_count\": %lld", (long long)record->execution_count);
    else
        buf_puts(&out, ",\n   \"execution_count\": null");
    buf_puts(&out, ",\n   \"metadata\": {\"cellgate\": {");
    record_add_json(&out, record, REPLY_PATH_LIMIT);
    buf_puts(&out, "}},\n   \"source\": ");
    add_source(&out, writer, record, ledger_cell_place(writer->ledger, cell).forgotten != 0);
    buf_puts(&out, ",\n   \"outputs\": [");
    put(writer, &out);
    writer->outputs = 0;
    writer->has_error = false;
    ledger_each_notebook_output(writer->ledger, cell, put_output, writer);
    put_ending(writer, record);
    fputs(writer->outputs > 0 ? "\n   ]\n  }" : "]\n  }", writer->file);
}

static void put_metadata(const struct writer *writer)
{
    bool is_r = writer->language == LANGUAGE_R;
    const char *language = is_r ? "R" : "python";
    fprintf(writer->file,
            " \"metadata\": {\n"
            "  \"kernelspec\": {\"name\": \"cellgate-%s\", \"display_name\": \"%s (cellgate)\","
            " \"language\": \"%s\"},\n"
            "  \"language_info\": {\"name\": \"%s\", %s}\n },\n",
            language_names[writer->language], is_r ? "R" : "Python", language, language,
            is_r ? "\"file_extension\": \".r\", \"pygments_lexer\": \"r\""
                 : "\"file_extension\": \".py\", \"pygments_lexer\": \"ipython3\","
                   " \"nbconvert_exporter\": \"python\"");
}

void ipynb_write(FILE *file, struct ledger *ledger, const struct row_list *cells)
{
    struct stored_session session = {0};
    if (cells->count > 0)
        ledger_load_session(ledger, ledger_cell_place(ledger, cells->rows[0]).session, &session);
    struct writer writer = {.file = file, .ledger = ledger, .language = session.language};
    stored_session_free(&session);

    fputs("{\n \"cells\": [", file);
    for (size_t i = 0, written = 0; i < cells->count; i++) {
        struct record *record = ledger_load_cell(ledger, cells->rows[i]);
        if (record != NULL) {
            fputs(written++ > 0 ? ",\n" : "\n", file);
            put_cell(&writer, cells->rows[i], record);
        }
        record_unref(record);
    }
    fputs("\n ],\n", file);
    put_metadata(&writer);
    fputs(" \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n", file);
}
