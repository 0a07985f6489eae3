#include "safety/screen.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { DEEPEST_CODE = 6 };

void screen_refuse(struct screen *screen, enum rule rule, const char *culprit)
{
    if (screen->broken != RULE_NONE)
        return;
    screen->broken = rule;
    screen->culprit = xstrdup(culprit);
}

void screen_source(struct screen *screen, enum dialect dialect, const char *text, size_t size)
{
    if (screen->depth == DEEPEST_CODE)
        screen_refuse(screen, RULE_TOO_LARGE, NULL);
    if (screen->broken != RULE_NONE)
        return;
    struct tokens tokens;
    tokenize(&tokens, dialect, text, size);
    screen->work += tokens.count * sizeof *tokens.items;
    screen->depth++;
    if (tokens.too_large)
        screen_refuse(screen, RULE_TOO_LARGE, NULL);
    else
        screen->read(screen, dialect, &tokens);
    screen->depth--;
    tokens_free(&tokens);
}

void screen_run(struct screen *screen, enum dialect dialect, const struct value *code)
{
    if (code->taint != RULE_NONE)
        screen_refuse(screen, code->taint, NULL);
    screen_source(screen, dialect, buf_text(&code->text), code->text.size);
}

void screen_environment(struct screen *screen, const char *name)
{
    char *bare = xmemdup(name, strcspn(name, "=" ITEM_END));
    if (text_is(bare, "LD_PRELOAD") || text_starts_with(bare, "_CELLGATE_"))
        screen_refuse(screen, RULE_TRACER, bare);
    free(bare);
}
