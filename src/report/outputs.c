/*
 * A cell's output and saved figures. Every image, SVG too, is the data of an <img>, where nothing
 * runs or loads. Recorded HTML is an attribute's text until the page's script gives it a frame.
 */
#include "ledger/read/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/text.h"
#include "ledger/read/lineage.h"
#include "report/html.h"
#include "report/page.h"
#include "versions/content.h"

enum { TEXT_LIMIT = 64 << 10, EMBEDDING_LIMIT = 8 << 20, SAVED_FIGURE_LIMIT = 12 };

static const struct image_type {
    const char *mime;
    const char *suffix;
} image_types[] = {{"image/png", ".png"},   {"image/jpeg", ".jpg"}, {"image/jpeg", ".jpeg"},
                   {"image/webp", ".webp"}, {"image/gif", ".gif"},  {"image/svg+xml", ".svg"}};

/* nbformat's text is a string or a list of them. */
static void join_text(struct buf *text, const json_t *value, const char *separator)
{
    if (json_is_string(value))
        buf_add(text, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *piece = json_array_get(value, i);
        if (json_is_string(piece))
            buf_add(text, json_string_value(piece), json_string_length(piece));
        buf_puts(text, separator);
    }
}

static void add_block(struct buf *out, const char *class, const char *text, size_t size)
{
    /* The parser drops a newline that opens a <pre>, so give it one of ours. */
    buf_printf(out, "<pre class=\"%s\">\n", class);
    html_add_terminal_text(out, text, size);
    buf_puts(out, "</pre>");
}

static void add_text(struct buf *out, const char *class, const struct buf *text)
{
    if (text->size <= TEXT_LIMIT) {
        add_block(out, class, buf_text(text), text->size);
        return;
    }
    size_t head = TEXT_LIMIT / 2 - text_unfinished(text->data, TEXT_LIMIT / 2);
    size_t tail = text->size - TEXT_LIMIT / 2;
    tail -= text_unfinished(text->data, tail);
    add_block(out, class, text->data, head);
    html_add_note(out, "%zu bytes are left out here; cellgate show prints them.", tail - head);
    add_block(out, class, text->data + tail, text->size - tail);
}

static void add_text_value(struct buf *out, const char *class, const json_t *value,
                           const char *separator)
{
    struct buf text = {0};
    join_text(&text, value, separator);
    add_text(out, class, &text);
    buf_free(&text);
}

static bool claim_room(struct page *page, const char *mime, size_t size)
{
    if (size > EMBEDDING_LIMIT || size > page->embedding_room) {
        html_add_note(page->out, "%s of %zu bytes is left out: %s.", mime, size,
                      size > EMBEDDING_LIMIT ? "it is too large" : "this report is full");
        return false;
    }
    page->embedding_room -= size;
    return true;
}

static void open_image(struct buf *out, const char *mime, json_int_t width)
{
    buf_puts(out, "<img alt=\"figure\" loading=\"lazy\"");
    if (width > 0)
        buf_printf(out, " width=\"%lld\"", (long long)width);
    buf_printf(out, " src=\"data:%s;base64,", mime);
}

static void add_image(struct buf *out, const char *mime, const struct buf *content,
                      const json_t *metadata)
{
    open_image(out, mime, json_count(json_object_get(metadata, mime), "width", 0));
    if (text_is(mime, "image/svg+xml"))
        html_add_base64(out, buf_text(content), content->size);
    else
        text_add_html(out, buf_text(content), content->size);
    buf_puts(out, "\">");
}

static void add_plain_form(struct buf *out, const json_t *data)
{
    static const char *const forms[] = {"text/markdown", "text/latex", "text/plain"};
    /* R gives its plain values all three, and Python's Markdown has only its class as plain text.
     */
    const char *plain = json_text(data, "text/plain");
    size_t first = plain == NULL || text_starts_with(plain, "<IPython.") ? 0 : COUNT_OF(forms) - 1;
    for (size_t i = first; i < COUNT_OF(forms); i++) {
        const json_t *form = json_object_get(data, forms[i]);
        if (form != NULL) {
            add_text_value(out, "value", form, "");
            return;
        }
    }
    const char *mime = json_object_iter_key(json_object_iter((json_t *)data));
    if (mime != NULL)
        html_add_note(out, "Output of type %s shows only in a notebook.", mime);
}

static void add_recorded_html(struct buf *out, const struct buf *content, const json_t *data)
{
    buf_puts(out, "<div class=\"recorded\" data-html=\"");
    text_add_html(out, buf_text(content), content->size);
    buf_puts(out, "\">");
    add_plain_form(out, data);
    buf_puts(out, "</div>");
}

static const char *richest_form(const json_t *data)
{
    for (size_t i = 0; i < COUNT_OF(image_types); i++)
        if (json_object_get(data, image_types[i].mime) != NULL)
            return image_types[i].mime;
    return json_object_get(data, "text/html") != NULL ? "text/html" : NULL;
}

/* The page's script sketches it. False when the output is no Plotly figure, or there is no room. */
static bool add_plotly(struct page *page, const json_t *data)
{
    static const char mime[] = "application/vnd.plotly.v1+json";
    const json_t *figure = json_object_get(data, mime);
    struct buf text = {0};
    if (figure != NULL)
        json_add_value(&text, figure);
    bool is_added = figure != NULL && claim_room(page, mime, text.size);
    if (is_added) {
        buf_puts(page->out, "<div class=\"plotly\" data-figure=\"");
        text_add_html(page->out, text.data, text.size);
        buf_puts(page->out, "\">");
        html_add_note(
            page->out,
            "For the Plotly figure itself, open the notebook that cellgate export writes.");
        buf_puts(page->out, "</div>");
    }
    buf_free(&text);
    return is_added;
}

static void add_bundle(struct page *page, const json_t *output)
{
    const json_t *data = json_object_get(output, "data");
    const char *mime = richest_form(data);
    if ((mime == NULL || text_is(mime, "text/html")) && add_plotly(page, data))
        return;
    if (mime == NULL && json_object_get(data, "text/markdown") != NULL) {
        add_text_value(page->out, "markdown", json_object_get(data, "text/markdown"), "");
        return;
    }
    struct buf content = {0};
    if (mime != NULL)
        join_text(&content, json_object_get(data, mime), "");
    if (mime == NULL || !claim_room(page, mime, content.size))
        add_plain_form(page->out, data);
    else if (text_is(mime, "text/html"))
        add_recorded_html(page->out, &content, data);
    else
        add_image(page->out, mime, &content, json_object_get(output, "metadata"));
    buf_free(&content);
}

static void add_error(struct buf *out, const json_t *output)
{
    struct buf text = {0};
    join_text(&text, json_object_get(output, "traceback"), "\n");
    if (text.size == 0) {
        join_text(&text, json_object_get(output, "ename"), "");
        buf_puts(&text, ": ");
        join_text(&text, json_object_get(output, "evalue"), "");
    }
    add_text(out, "error", &text);
    buf_free(&text);
}

static void add_output(void *context, const struct buf *json)
{
    struct page *page = context;
    json_t *output = json_parse(json->data, json->size, NULL);
    const char *type = json_text(output, "output_type");
    const char *stream = text_is(json_text(output, "name"), "stderr") ? "stderr" : "stdout";
    if (output == NULL)
        html_add_note(page->out, "An output here could not be read; try cellgate export.");
    else if (text_is(type, "stream"))
        add_text_value(page->out, stream, json_object_get(output, "text"), "");
    else if (text_is(type, "error"))
        add_error(page->out, output);
    else
        add_bundle(page, output);
    json_decref(output);
}

static void gather_text(void *context, const struct output *output)
{
    if (output->kind <= OUTPUT_GAP)
        buf_add(context, buf_text(&output->content), output->content.size);
}

void page_add_outputs(struct page *page, int64_t cell)
{
    ledger_each_notebook_output(page->ledger, cell, add_output, page);
    struct buf later = {0};
    ledger_each_output(page->ledger, cell, OUTPUT_AFTER_CELL, gather_text, &later);
    if (later.size > 0) {
        html_add_note(page->out, "Printed after the cell had ended:");
        add_text(page->out, "stdout", &later);
    }
    buf_free(&later);
}

static const char *mime_of_file(const char *path)
{
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix != NULL && i < COUNT_OF(image_types); i++)
        if (strcasecmp(suffix, image_types[i].suffix) == 0)
            return image_types[i].mime;
    return NULL;
}

static void add_saved_figure(struct page *page, const struct stored_version *file, const char *mime)
{
    struct buf *out = page->out;
    struct buf bytes = {0};
    buf_puts(out, "<figure>");
    if (claim_room(page, mime, (size_t)file->version.fingerprint.size)) {
        const char *absence =
            content_read(ledger_workspace(page->ledger), &file->version, EMBEDDING_LIMIT, &bytes);
        if (absence == NULL) {
            open_image(out, mime, 0);
            html_add_base64(out, buf_text(&bytes), bytes.size);
            buf_puts(out, "\">");
        } else {
            html_add_note(out, "This version is missing: %s.", absence);
        }
    }
    buf_puts(out, "<figcaption>");
    html_add_path(out, file->path);
    buf_puts(out, "</figcaption></figure>");
    buf_free(&bytes);
}

void page_add_saved_figures(struct page *page, int64_t cell)
{
    struct row_list replaced = {0};
    struct row_list versions = {0};
    struct stored_version file = {0};
    size_t figures = 0;
    ledger_list_all_changes(page->ledger, ledger_capture_of_cell(page->ledger, cell), &replaced,
                            &versions);
    for (size_t i = 0; i < versions.count; i++) {
        if (!ledger_load_version(page->ledger, versions.rows[i], &file))
            continue;
        const char *mime = S_ISREG(file.version.mode) ? mime_of_file(file.path) : NULL;
        if (mime != NULL && ++figures <= SAVED_FIGURE_LIMIT)
            add_saved_figure(page, &file, mime);
    }
    if (figures > SAVED_FIGURE_LIMIT)
        html_add_note(page->out, "The cell wrote %zu more images.", figures - SAVED_FIGURE_LIMIT);
    stored_version_free(&file);
    row_list_free(&replaced);
    row_list_free(&versions);
}
