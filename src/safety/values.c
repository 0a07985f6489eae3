/* What the rules know of a piece of text, and of the names that a cell has bound so far. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "safety/screen.h"

enum { WORK_LIMIT = 1 << 27 };

void value_add(struct screen *screen, struct value *value, const char *text, size_t size)
{
    if (value->text.size >= VALUE_LIMIT || screen->broken != RULE_NONE)
        return;
    size_t room = VALUE_LIMIT - value->text.size;
    buf_add(&value->text, text, size < room ? size : room);
    if (size >= room)
        buf_puts(&value->text, UNKNOWN);
    screen->work += size < room ? size : room;
    if (screen->work > WORK_LIMIT)
        screen_refuse(screen, RULE_TOO_LARGE, NULL);
}

void value_puts(struct screen *screen, struct value *value, const char *text)
{
    value_add(screen, value, text, strlen(text));
}

void value_taint(struct value *value, enum rule taint)
{
    if (taint != RULE_NONE)
        value->taint = taint;
}

bool value_is_list(const struct value *value)
{
    return value->text.size > 0 && memchr(value->text.data, *ITEM_END, value->text.size) != NULL;
}

void value_forget(struct value *value)
{
    buf_free(&value->text);
    buf_puts(&value->text, UNKNOWN);
}

void value_append(struct screen *screen, struct value *value, const struct value *more)
{
    if (value_is_list(more))
        value_puts(screen, value, UNKNOWN);
    else
        value_add(screen, value, buf_text(&more->text), more->text.size);
    value_taint(value, more->taint);
}

void value_join(struct screen *screen, struct value *value, const struct value *more)
{
    if (value_is_list(value))
        value_forget(value);
    if (*buf_text(&more->text) == '/')
        buf_free(&value->text);
    if (value->text.size > 0)
        value_puts(screen, value, "/");
    value_append(screen, value, more);
}

void value_add_item(struct screen *screen, struct value *list, const struct value *item)
{
    value_add(screen, list, buf_text(&item->text), item->text.size);
    if (!value_is_list(item))
        value_puts(screen, list, ITEM_END);
    value_taint(list, item->taint);
}

void value_copy(struct screen *screen, struct value *value, const struct value *original)
{
    value_free(value);
    value_add(screen, value, buf_text(&original->text), original->text.size);
    value->taint = original->taint;
}

void value_free(struct value *value)
{
    buf_free(&value->text);
    value->taint = RULE_NONE;
}

void value_add_environment(struct screen *screen, struct value *value, const char *name)
{
    const char *known = NULL;
    if (text_is(name, "HOME"))
        known = screen->bounds->home;
    else if (text_is(name, "PWD"))
        known = screen->folder;
    else if (text_is(name, "sys.executable")) /* IPython fills this into a shell escape */
        known = "python3";
    value_puts(screen, value, known ? known : UNKNOWN);
}

const struct variable *variable_find(const struct screen *screen, const char *name, size_t size)
{
    for (size_t i = 0; i < screen->variable_count; i++) {
        const char *candidate = screen->variables[i].name;
        if (size > 0 && *candidate == *name && strlen(candidate) == size &&
            memcmp(candidate, name, size) == 0)
            return &screen->variables[i];
    }
    return NULL;
}

static void variable_remove(struct screen *screen, size_t position)
{
    struct variable *variable = &screen->variables[position];
    free(variable->name);
    free(variable->imported);
    value_free(&variable->value);
    *variable = screen->variables[--screen->variable_count];
}

void variable_set(struct screen *screen, const char *name, size_t size, const struct value *value,
                  const char *imported)
{
    const struct variable *old = variable_find(screen, name, size);
    if (old != NULL)
        variable_remove(screen, (size_t)(old - screen->variables));
    bool tells = value && (value->taint != RULE_NONE || !text_is(buf_text(&value->text), UNKNOWN));
    if (!tells && imported == NULL)
        return;
    if (screen->variable_count == VARIABLE_LIMIT)
        variable_remove(screen, screen->work % VARIABLE_LIMIT);
    struct variable *variable =
        ARRAY_ADD(screen->variables, screen->variable_count,
                  (struct variable){.name = xmemdup(name, size), .imported = xstrdup(imported)});
    if (value != NULL)
        value_copy(screen, &variable->value, value);
    else
        value_forget(&variable->value);
}

void variables_free(struct screen *screen)
{
    while (screen->variable_count > 0)
        variable_remove(screen, 0);
    free(screen->variables);
}
