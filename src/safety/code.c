/*
 * Reads Python and R once from top to bottom, as if every line ran, following only literals, plain
 * assignments and imports. It recurses into brackets alone, whose depth the tokenizer bounds.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "safety/screen.h"

enum { LONGEST_NAME = 256 };

struct reader {
    struct screen *screen;
    enum dialect dialect;
    const struct token *items;
};

/* Tokens at one level of the tree. */
struct span {
    const struct token *at;
    const struct token *end;
};

static void read_block(const struct reader *reader, struct span span);
static void read_statement(const struct reader *reader, struct span span, struct value *out);

static const struct token *after(const struct reader *reader, const struct token *token)
{
    return &reader->items[token->next];
}

static struct span inside(const struct reader *reader, const struct token *holder)
{
    const struct token *end = after(reader, holder);
    return (struct span){holder + 1, end - (end[-1].kind == TOKEN_CLOSE && end > holder + 1)};
}

/* The first of `words` in the span, or its end. */
static const struct token *find(const struct reader *reader, struct span span, const char *words)
{
    while (span.at < span.end && !token_is_any(span.at, words))
        span.at = after(reader, span.at);
    return span.at < span.end ? span.at : span.end;
}

static bool is_at(struct span span, size_t ahead, const char *words)
{
    return span.at + ahead < span.end && token_is_any(span.at + ahead, words);
}

static bool is_name_at(struct span span, size_t ahead)
{
    return span.at + ahead < span.end && span.at[ahead].kind == TOKEN_NAME;
}

static void forget_names(const struct reader *reader, struct span span)
{
    for (const struct token *first = span.at; span.at < span.end; span.at = after(reader, span.at))
        if (span.at->kind == TOKEN_NAME && !is_at(span, 1, ". $ ["))
            variable_set(reader->screen, span.at->text, span.at->size, NULL, NULL);
        else if (span.at->kind == TOKEN_OPEN && (span.at == first || token_is(span.at - 1, ",")))
            forget_names(reader, inside(reader, span.at));
}

static void bind(const struct reader *reader, struct span target, const struct value *value)
{
    if (target.end - target.at == 1 && target.at->kind == TOKEN_NAME)
        variable_set(reader->screen, target.at->text, target.at->size, value, NULL);
    else
        forget_names(reader, target);
}

static void add_literal(const struct reader *reader, struct token piece, const char *end,
                        struct value *out)
{
    struct buf text = {0};
    piece.size = end > piece.text ? (size_t)(end - piece.text) : 0;
    piece.size = piece.size < VALUE_LIMIT ? piece.size : VALUE_LIMIT;
    token_add_value(&text, &piece);
    value_add(reader->screen, out, buf_text(&text), text.size);
    buf_free(&text);
}

static void read_string(const struct reader *reader, const struct token *string, struct value *out)
{
    const char *end = string->text + string->size;
    struct token rest = *string;
    for (const struct token *field = string + 1; field < after(reader, string);) {
        struct value value = {0};
        add_literal(reader, rest, field->text - 1, out);
        read_statement(reader, inside(reader, field), &value);
        value_append(reader->screen, out, &value);
        value_free(&value);
        const char *field_end = field->text + field->size;
        const char *brace = memchr(field_end, '}', (size_t)(end - field_end));
        rest.text = brace ? brace + 1 : end;
        field = after(reader, field);
    }
    add_literal(reader, rest, end, out);
}

/* Reads the next item between commas; `keyword` is set when it is written as NAME = value. */
static void read_item(const struct reader *reader, struct span *items, const struct token **keyword,
                      struct value *out)
{
    *keyword = is_name_at(*items, 0) && is_at(*items, 1, "=") ? items->at : NULL;
    struct span item = {items->at + (*keyword ? 2 : 0), items->end};
    const struct token *body = is_at(item, 0, "lambda") ? find(reader, item, ":") : item.at;
    item.end = find(reader, (struct span){body, item.end}, ",");
    read_statement(reader, item, out);
    items->at = item.end + 1;
}

/* A list of the items, or the one item in round brackets. */
static void read_bracket(const struct reader *reader, const struct token *open, struct value *out)
{
    struct span items = inside(reader, open);
    bool is_group = token_is(open, "(") && find(reader, items, ",") == items.end;
    if (token_is(open, "{") && reader->dialect == DIALECT_R)
        read_block(reader, items);
    else if (is_group)
        read_statement(reader, items, out);
    else
        while (items.at < items.end) {
            const struct token *keyword = NULL;
            struct value item = {0};
            read_item(reader, &items, &keyword, &item);
            value_add_item(reader->screen, out, &item);
            value_free(&item);
        }
    if (token_is(open, "{"))
        value_forget(out);
}

/* A name or another atom with the attributes, calls and subscripts that follow it. */
struct chain {
    struct buf name;
    struct value value;
    const struct value *piped; /* what R's pipe passes as the first argument of the next call */
};

/* As in map(os.remove, paths) and sapply(paths, unlink), a function is called on the values. */
static void read_mapping(const struct reader *reader, struct span items, const struct call *call)
{
    size_t values = text_is(call->name, "map") || text_is(call->name, "do.call") ? 2 : 1;
    if (values == 1)
        items.at = find(reader, items, ",") + 1;
    struct buf name = {0};
    for (; items.at < items.end && !is_at(items, 0, ",") && name.size < LONGEST_NAME; items.at++)
        buf_add(&name, items.at->text, items.at->size < LONGEST_NAME ? items.at->size : 0);
    struct call inner = {.dialect = call->dialect, .name = buf_text(&name), .count = 2};
    inner.arguments[1] = call->arguments[values];
    struct value result = {0};
    screen_call(reader->screen, &inner, &result);
    value_free(&result);
    buf_free(&name);
}

static void read_call(const struct reader *reader, const struct token *open, struct chain *chain)
{
    struct call *call = xcalloc(1, sizeof *call);
    call->dialect = reader->dialect;
    call->name = buf_text(&chain->name);
    call->arguments[call->count++] = chain->value;
    chain->value = (struct value){0};
    if (chain->piped != NULL)
        value_copy(reader->screen, &call->arguments[call->count++], chain->piped);
    for (struct span items = inside(reader, open); items.at < items.end;) {
        size_t slot = call->count < ARGUMENT_LIMIT ? call->count++ : ARGUMENT_LIMIT - 1;
        value_free(&call->arguments[slot]);
        read_item(reader, &items, &call->keywords[slot], &call->arguments[slot]);
    }
    screen_call(reader->screen, call, &chain->value);
    if (is_listed(call->name, chain->name.size, "map do.call lapply sapply walk") && !chain->piped)
        read_mapping(reader, inside(reader, open), call);
    bool imports = text_is(call->name, "__import__") || text_ends_with(call->name, "import_module");
    if (!text_is(call->name, "get_ipython"))
        buf_free(&chain->name);
    if (imports)
        buf_puts(&chain->name, buf_text(&call->arguments[1].text));
    chain->piped = NULL;
    for (size_t i = 0; i < call->count; i++)
        value_free(&call->arguments[i]);
    free(call);
}

static void read_subscript(const struct reader *reader, const struct token *open, bool changed,
                           struct chain *chain)
{
    struct value key = {0};
    read_bracket(reader, open, &key);
    value_forget(&chain->value);
    if (text_is(buf_text(&chain->name), "os.environ")) {
        if (changed)
            screen_environment(reader->screen, buf_text(&key.text));
        if (text_is(buf_text(&key.text), "HOME" ITEM_END)) {
            value_free(&chain->value);
            value_add_environment(reader->screen, &chain->value, "HOME");
        }
    }
    buf_free(&chain->name);
    value_free(&key);
}

static void read_attribute(const struct reader *reader, struct span span, struct chain *chain)
{
    const struct token *name = span.at + 1;
    if (is_at(span, 0, ":: :::") || chain->name.size > LONGEST_NAME)
        buf_free(&chain->name);
    if (!is_at(span, 0, ":: :::"))
        buf_add(&chain->name, span.at->text, 1);
    buf_add(&chain->name, name->text, name->size);
    bool is_entry = token_is(name, "path") && text_ends_with(buf_text(&chain->value.text), "/*");
    if (token_is(name, "parent") && !value_is_list(&chain->value)) {
        value_puts(reader->screen, &chain->value, "/..");
    } else if (text_is(buf_text(&chain->name), "sys.executable")) {
        value_free(&chain->value);
        value_add_environment(reader->screen, &chain->value, "sys.executable");
    } else if (!is_at(span, 2, "(") && !is_entry) {
        value_forget(&chain->value);
    }
}

static void read_name(const struct reader *reader, const struct token *name, struct chain *chain)
{
    const struct variable *variable = variable_find(reader->screen, name->text, name->size);
    if (variable != NULL && variable->imported != NULL)
        buf_puts(&chain->name, variable->imported);
    else
        buf_add(&chain->name, name->text, name->size);
    if (variable != NULL)
        value_copy(reader->screen, &chain->value, &variable->value);
    else
        value_forget(&chain->value);
}

static void read_atom(const struct reader *reader, struct span *span, struct chain *chain)
{
    const struct token *token = span->at;
    span->at = after(reader, token);
    if (token->kind == TOKEN_STRING) {
        read_string(reader, token, &chain->value);
        for (; span->at < span->end && span->at->kind == TOKEN_STRING;
             span->at = after(reader, span->at))
            read_string(reader, span->at, &chain->value);
    } else if (token->kind == TOKEN_NAME) {
        read_name(reader, token, chain);
    } else if (token->kind == TOKEN_OPEN) {
        read_bracket(reader, token, &chain->value);
    } else {
        if (token->kind == TOKEN_ESCAPE)
            screen_escape(reader->screen, token->text, token->size);
        value_forget(&chain->value);
    }
}

static void read_chain(const struct reader *reader, struct span *span, struct chain *chain)
{
    bool deleted = span->at > reader->items && token_is(span->at - 1, "del");
    read_atom(reader, span, chain);
    while (span->at < span->end) {
        const struct token *token = span->at;
        if (is_at(*span, 0, reader->dialect == DIALECT_R ? "$ @ :: :::" : ".") &&
            is_name_at(*span, 1)) {
            read_attribute(reader, *span, chain);
            token++;
        } else if (token->kind == TOKEN_OPEN && token_is(token, "(")) {
            read_call(reader, token, chain);
        } else if (token->kind == TOKEN_OPEN && token_is(token, "[")) {
            read_subscript(reader, token, deleted || token_is(after(reader, token), "="), chain);
        } else {
            return;
        }
        span->at = after(reader, token);
    }
}

static void apply_operator(const struct reader *reader, const struct token *sign,
                           struct value *left, const struct value *right)
{
    bool lists = value_is_list(left) || value_is_list(right);
    if (token_is(sign, "+") && value_is_list(left)) {
        value_add_item(reader->screen, left, right);
    } else if (token_is(sign, "+")) {
        value_append(reader->screen, left, right);
    } else if (token_is(sign, "/")) {
        value_join(reader->screen, left, right);
    } else if (token_is(sign, "%") && !lists) {
        struct call call = {DIALECT_PYTHON, ".format", {*left, *right}, {0}, 2};
        *left = (struct value){0};
        screen_call(reader->screen, &call, left);
        value_free(&call.arguments[0]);
    } else if (token_is_any(sign, "|> %>%")) {
        value_copy(reader->screen, left, right);
    } else {
        value_forget(left);
        value_taint(left, right->taint);
    }
}

static bool is_operator(const struct reader *reader, const struct token *token)
{
    if (token->kind == TOKEN_OPERATOR)
        return *token->text != *UNKNOWN;
    return reader->dialect == DIALECT_PYTHON && token->kind == TOKEN_NAME &&
           token_is_any(token, "and or not in is if else elif while return await yield assert del "
                               "with as def lambda for raise");
}

/* Parameters hide the outer names, whose values say nothing of them. */
static void forget_parameters(const struct reader *reader, struct span span)
{
    if (is_at(span, 0, "def") && is_at(span, 2, "("))
        forget_names(reader, inside(reader, span.at + 2));
    else if (is_at(span, 0, "function \\") && is_at(span, 1, "("))
        forget_names(reader, inside(reader, span.at + 1));
    else if (is_at(span, 0, "lambda"))
        for (; is_name_at(span, 1) && is_at(span, 0, "lambda ,"); span.at += 2)
            forget_names(reader, (struct span){span.at + 1, span.at + 2});
}

static void read_expression(const struct reader *reader, struct span span, struct value *out)
{
    const struct token *sign = NULL;
    for (bool first = true; span.at < span.end && reader->screen->broken == RULE_NONE;) {
        forget_parameters(reader, span);
        if (is_at(span, 0, "as") && is_name_at(span, 1))
            bind(reader, (struct span){span.at + 1, span.at + 2}, out);
        if (span.at->kind == TOKEN_NEWLINE || is_operator(reader, span.at)) {
            sign = span.at->kind == TOKEN_NEWLINE ? sign : span.at;
            span.at++;
            continue;
        }
        const struct token *start = span.at;
        struct chain chain = {.piped = sign && token_is_any(sign, "|> %>%") ? out : NULL};
        read_chain(reader, &span, &chain);
        if (first)
            value_copy(reader->screen, out, &chain.value);
        else
            apply_operator(reader, sign ? sign : start, out, &chain.value);
        value_free(&chain.value);
        buf_free(&chain.name);
        first = false;
        sign = NULL;
    }
}

/* `a = b = value`, or in R `value -> a` too. Anything else is an expression. */
static void read_assignment(const struct reader *reader, struct span span, struct value *out)
{
    bool is_r = reader->dialect == DIALECT_R;
    const char *signs = is_r ? "= <- <<-" : "= := += /=";
    struct span targets = {span.at, span.at};
    for (const struct token *sign; (sign = find(reader, span, signs)) < span.end;) {
        read_expression(reader, (struct span){span.at, sign}, out);
        value_free(out);
        span.at = targets.end = sign + 1;
    }
    const struct token *arrow = is_r ? find(reader, span, "-> ->>") : span.end;
    read_expression(reader, (struct span){span.at, arrow}, out);
    if (arrow < span.end)
        bind(reader, (struct span){arrow + 1, span.end}, out);
    while (targets.at < targets.end) {
        const struct token *sign = find(reader, targets, signs);
        if (token_is_any(sign, "+= /="))
            value_forget(out);
        bind(reader, (struct span){targets.at, sign}, out);
        targets.at = sign + 1;
    }
}

static void read_statement(const struct reader *reader, struct span span, struct value *out)
{
    bool is_r = reader->dialect == DIALECT_R;
    const struct token *loop = is_r ? span.at : find(reader, span, "for");
    const struct token *in = find(reader, (struct span){loop, span.end}, "in");
    if (in < span.end) {
        /* A comprehension uses its variable before it names it. */
        struct value items = {0};
        struct span source = {in + 1, span.end};
        read_expression(reader, source, &items);
        bind(reader, (struct span){loop + !is_r, in}, &items);
        if (is_at(source, 0, "os") && is_at(source, 2, "walk"))
            bind(reader, (struct span){loop + 1, loop + 2}, &items);
        value_free(&items);
        span.end = loop;
    }
    read_assignment(reader, span, out);
}

/* Each NAME or NAME as ALIAS in the span is from `module`, which is empty or ends in a dot. */
static void read_imported_names(const struct reader *reader, struct span names, const char *module)
{
    while (names.at < names.end) {
        struct span item = {names.at, find(reader, names, ",")};
        const struct token *as = find(reader, item, "as");
        if (as > item.at && (as < item.end || *module != '\0')) {
            int size = (int)(as[-1].text + as[-1].size - item.at->text);
            char *full = xasprintf("%s%.*s", module, size < LONGEST_NAME ? size : 0, item.at->text);
            variable_set(reader->screen, item.end[-1].text, item.end[-1].size, NULL, full);
            free(full);
        }
        names.at = item.end + 1;
    }
}

static void read_import(const struct reader *reader, struct span span)
{
    const struct token *keyword = find(reader, span, "import");
    struct buf module = {0};
    for (const struct token *at = span.at + 1; at < keyword && module.size < LONGEST_NAME; at++)
        buf_printf(&module, "%.*s%s", (int)at->size, at->text, at + 1 == keyword ? "." : "");
    struct span names = {keyword + 1, span.end};
    if (is_at(names, 0, "("))
        names = inside(reader, names.at);
    read_imported_names(reader, names, buf_text(&module));
    buf_free(&module);
}

static bool ends_statement(const struct reader *reader, const struct token *token)
{
    if (reader->dialect == DIALECT_PYTHON)
        return token->kind == TOKEN_NEWLINE || token_is_any(token, "; :");
    bool continued = token > reader->items && token[-1].kind == TOKEN_OPERATOR;
    return token_is(token, ";") || (token->kind == TOKEN_NEWLINE && !continued);
}

static void read_block(const struct reader *reader, struct span span)
{
    struct span annotated = {span.at, span.at}; /* the name in `name: type = value` */
    while (span.at < span.end && reader->screen->broken == RULE_NONE) {
        struct span statement = {span.at, span.at};
        while (statement.end < span.end && !ends_statement(reader, statement.end))
            statement.end = after(reader, statement.end);
        struct value value = {0};
        if (reader->dialect == DIALECT_PYTHON && is_at(statement, 0, "import from"))
            read_import(reader, statement);
        else
            read_statement(reader, statement, &value);
        bind(reader, annotated, &value);
        value_free(&value);
        bool annotates = is_name_at(span, 0) && is_at(span, 1, ":") && statement.end == span.at + 1;
        annotated = (struct span){span.at, span.at + annotates};
        span.at = statement.end + 1;
    }
}

/* IPython runs a cell such as `rm -r x` as the magic of that name. */
static void read_automagic(struct screen *screen, const struct tokens *tokens)
{
    const struct token *first = tokens->items;
    while (first->kind == TOKEN_NEWLINE)
        first++;
    if (!token_is_any(first, "rm rmdir cp mv cat cd env") || first[1].kind == TOKEN_END ||
        first->text[first->size] != ' ' || token_is(first + 1, "="))
        return;
    const char *end = tokens->items[tokens->count].text;
    const char *past = first[1].text + first[1].size;
    if (first[1].kind == TOKEN_OPERATOR && past < end && *past == ' ')
        return; /* arithmetic on a variable of that name */
    const char *newline = memchr(first->text, '\n', (size_t)(end - first->text));
    char *line = xasprintf("%%%.*s", (int)((newline ? newline : end) - first->text), first->text);
    screen_escape(screen, line, strlen(line));
    free(line);
}

void screen_code(struct screen *screen, enum dialect dialect, const struct tokens *tokens)
{
    struct reader reader = {screen, dialect, tokens->items};
    if (dialect == DIALECT_PYTHON)
        read_automagic(screen, tokens);
    read_block(&reader, (struct span){tokens->items, tokens->items + tokens->count});
}
