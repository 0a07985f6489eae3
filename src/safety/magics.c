/* IPython's escapes: which of them hold shell, Python or R, and which write a file. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "safety/screen.h"

struct magic {
    const char *name;
    size_t name_size;
    const char *line; /* what follows the name on its line */
    const char *body; /* the lines below, for a cell magic */
};

static bool is(const struct magic *magic, const char *names)
{
    return is_listed(magic->name, magic->name_size, names);
}

static void screen_text(struct screen *screen, enum dialect dialect, const char *text)
{
    screen_source(screen, dialect, text, strlen(text));
}

/* Screens the line as the arguments of a command that does the same. */
static void screen_as(struct screen *screen, const char *command, size_t size, const char *line)
{
    char *script = xasprintf("%.*s %s", (int)size, command, line);
    screen_text(screen, DIALECT_SHELL, script);
    free(script);
}

static void screen_line_magic(struct screen *screen, const struct magic *magic)
{
    static const struct {
        const char *names, *command;
    } alike[] = {
        {"sx sc system", ""},
        {"cat pycat less more load", "cat"},
        {"writefile file save", "tee"},
    };
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (is(magic, alike[i].names))
            screen_as(screen, alike[i].command, strlen(alike[i].command), magic->line);
    if (is(magic, "rm rmdir cp mv"))
        screen_as(screen, magic->name, magic->name_size, magic->line);
    if (is(magic, "time timeit prun"))
        screen_text(screen, DIALECT_PYTHON, magic->line);
    if (is(magic, "env set_env") && strpbrk(magic->line, "= ") != NULL) {
        char *name = xmemdup(magic->line, strcspn(magic->line, "= "));
        screen_environment(screen, name);
        free(name);
    }
    if (is(magic, "cd pushd popd")) {
        bool plain = *magic->line != '\0' && strpbrk(magic->line, "-${'\" ") != magic->line;
        screen_change_folder(screen, plain ? magic->line : UNKNOWN);
        screen->changes_folder = true;
    }
}

static void screen_cell_magic(struct screen *screen, struct magic magic)
{
    if (is(&magic, "script")) {
        magic.name_size = strcspn(magic.line, " ");
        const char *slash = memrchr(magic.line, '/', magic.name_size);
        magic.name = slash ? slash + 1 : magic.line;
        magic.name_size -= (size_t)(magic.name - magic.line);
    }
    if (is(&magic, "bash sh zsh dash sx system !"))
        screen_text(screen, DIALECT_SHELL, magic.body);
    else if (is(&magic, "r R Rscript"))
        screen_text(screen, DIALECT_R, magic.body);
    else if (is(&magic, "py python python3 time timeit capture prun debug"))
        screen_text(screen, DIALECT_PYTHON, magic.body);
}

void screen_escape(struct screen *screen, const char *text, size_t size)
{
    char *copy = xmemdup(text, size);
    if (*copy == '!') {
        screen_text(screen, DIALECT_SHELL, copy + strspn(copy, "!"));
        free(copy);
        return;
    }
    struct magic magic = {.name = copy + strspn(copy, "%")};
    char *newline = text_starts_with(copy, "%%") ? strchr(copy, '\n') : NULL;
    if (newline != NULL) {
        *newline = '\0';
        magic.body = newline + 1;
    }
    magic.name_size = strcspn(magic.name, " \t\r");
    magic.line = magic.name + magic.name_size + strspn(magic.name + magic.name_size, " \t");
    screen_line_magic(screen, &magic);
    if (magic.body != NULL)
        screen_cell_magic(screen, magic);
    free(copy);
}
