#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/show.h"

/* Of stream text shown in a notebook, where more would only stall the page. */
enum { NOTEBOOK_TEXT_LIMIT = 1000000 };

/* nbformat lets text be a list of strings. */
static void add_lines(struct buf *text, const json_t *value, const char *separator)
{
    if (json_is_string(value))
        buf_add(text, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *line = json_array_get(value, i);
        buf_puts(text, i > 0 ? separator : "");
        buf_add(text, json_is_string(line) ? json_string_value(line) : "",
                json_string_length(line));
    }
}

static void add_error(struct buf *text, const json_t *content)
{
    add_lines(text, json_object_get(content, "traceback"), "\n");
    if (text->size > 0)
        return;
    add_lines(text, json_object_get(content, "ename"), "");
    buf_puts(text, ": ");
    add_lines(text, json_object_get(content, "evalue"), "");
}

static void drop_colours(struct buf *text)
{
    size_t kept = 0;
    for (size_t at = 0; at < text->size;) {
        size_t colour = colour_sequence_size(text->data + at, text->size - at);
        if (colour == 0)
            text->data[kept++] = text->data[at];
        at += colour ? colour : 1;
    }
    buf_resize(text, kept);
}

static void add_bundle(struct buf *text, json_t *data)
{
    add_lines(text, json_object_get(data, "text/plain"), "");
    bool has_text = text->size > 0;
    const char *type = NULL;
    json_t *value = NULL;
    json_object_foreach (data, type, value) {
        if (has_text && !text_starts_with(type, "image/"))
            continue;
        buf_printf(text, "%s[%s]", text->size > 0 ? "\n" : "", type);
        if (!has_text && json_is_string(value) && text_starts_with(type, "text/")) {
            buf_putc(text, '\n');
            add_lines(text, value, "");
        }
    }
}

struct printing {
    const char *heading; /* until it is printed */
    bool in_line;
};

static void print_piece(struct printing *printing, const struct buf *text)
{
    if (text->size == 0)
        return;
    if (printing->heading != NULL) {
        fputs(print_is_rich() ? "" : "\n", stdout);
        print_styled(STYLE_BOLD, "%s", printing->heading);
        putchar('\n');
    }
    printing->heading = NULL;
    print_text(text->data, text->size);
    printing->in_line = text->data[text->size - 1] != '\n';
}

static void print_output(void *context, const struct output *output)
{
    struct printing *printing = context;
    if (output->kind <= OUTPUT_GAP)
        print_piece(printing, &output->content);
    if (output->kind <= OUTPUT_GAP || output->kind == OUTPUT_CLEAR)
        return;
    json_t *content = json_parse(buf_text(&output->content), output->content.size, NULL);
    struct buf text = {0};
    if (!json_is_object(content))
        buf_puts(&text, OUTPUT_UNREADABLE);
    else if (output->kind == OUTPUT_ERROR)
        add_error(&text, content);
    else
        add_bundle(&text, json_object_get(content, "data"));
    /* A traceback's colours are the shell's decoration, and nothing that the cell printed. */
    if (output->kind == OUTPUT_ERROR && !print_is_terminal())
        drop_colours(&text);
    if (text.size > 0 && text.data[text.size - 1] != '\n')
        buf_putc(&text, '\n');
    if (text.size > 0 && printing->in_line)
        putchar('\n');
    print_piece(printing, &text);
    buf_free(&text);
    json_decref(content);
}

void show_print_output(struct ledger *ledger, int64_t cell, enum output_source source,
                       const char *heading)
{
    struct printing printing = {heading, false};
    ledger_each_output(ledger, cell, source, print_output, &printing);
    if (heading != NULL && printing.in_line)
        putchar('\n');
}

struct displaying {
    bool trusted;
    size_t text_left;
    bool text_was_cut;
};

static void display_text(struct displaying *displaying, const struct buf *text)
{
    size_t size = text_offset(buf_text(text), text->size, displaying->text_left);
    displaying->text_left -= text_characters(buf_text(text), size);
    displaying->text_was_cut = displaying->text_was_cut || size < text->size;
    if (size == 0)
        return;
    struct buf content = {0};
    buf_puts(&content, "{\"data\":{\"text/plain\":");
    json_add_string(&content, text->data, size);
    buf_puts(&content, "},\"metadata\":{}}");
    print_display(&content);
    buf_free(&content);
}

/*
 * A widget's model died with its kernel. And HTML or script in a notebook's output can run code,
 * so it is not taken from a ledger that came from elsewhere.
 */
static void drop_unfit_types(json_t *data, bool trusted)
{
    static const char *const inert[] = {"text/plain", "image/png", "image/jpeg", "image/gif"};
    for (void *at = json_object_iter(data), *next; at != NULL; at = next) {
        const char *type = json_object_iter_key(at);
        next = json_object_iter_next(data, at);
        if (text_starts_with(type, "application/vnd.jupyter.widget") ||
            (!trusted && text_choice(type, inert, COUNT_OF(inert)) < 0))
            json_object_del(data, type);
    }
}

static void display_bundle(const struct displaying *displaying, json_t *output)
{
    drop_unfit_types(json_object_get(output, "data"), displaying->trusted);
    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_value_member(&content, "data", json_object_get(output, "data"));
    json_add_value_member(&content, "metadata", json_object_get(output, "metadata"));
    buf_putc(&content, '}');
    print_display(&content);
    buf_free(&content);
}

static void display_output(void *context, const struct buf *json)
{
    json_t *output = json_parse(json->data, json->size, NULL);
    struct buf text = {0};
    if (text_is(json_text(output, "output_type"), "error"))
        add_error(&text, output);
    else if (json_object_get(output, "data") != NULL)
        display_bundle(context, output);
    else
        add_lines(&text, json_object_get(output, "text"), "");
    display_text(context, &text);
    buf_free(&text);
    json_decref(output);
}

void show_display_output(struct ledger *ledger, int64_t cell, const struct record *record)
{
    struct displaying displaying = {ledger_is_trusted(ledger), NOTEBOOK_TEXT_LIMIT, false};
    ledger_each_notebook_output(ledger, cell, display_output, &displaying);
    if (displaying.text_was_cut)
        print_note(STYLE_WARNING,
                   "The text is cut short here. In a terminal, `cellgate show %s --raw > FILE` "
                   "saves all of it.",
                   record->cell_id);
}
