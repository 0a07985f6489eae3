/*
 * The state of one judgement, shared by the readers of each language. They work out what they can
 * of the text that a call or command is given, and report what it would do with it.
 *
 * Each file calls only those that are declared above it here. Code in one language can hold code in
 * any other, and that goes back to the top in one place: screen_source, which bounds the depth.
 */
#ifndef CELLGATE_SAFETY_SCREEN_H
#define CELLGATE_SAFETY_SCREEN_H

#include "safety/rules.h"
#include "syntax/tokens.h"

enum rule {
    RULE_NONE,
    RULE_WIPE,
    RULE_REPOSITORY,
    RULE_CREDENTIALS,
    RULE_PERSISTENCE,
    RULE_PRIVILEGE,
    RULE_DOWNLOAD,
    RULE_DECODED,
    RULE_LEDGER,
    RULE_TRACER,
    RULE_MACHINE,
    RULE_TOO_LARGE,
};

/* In a value's text: a part that only running the code would tell, and the end of a list's item. */
#define UNKNOWN "\x01"
#define ITEM_END "\x02"

enum { VALUE_LIMIT = 1 << 16, VARIABLE_LIMIT = 256 };

/* Starts as {0}. */
struct value {
    struct buf text;
    enum rule taint; /* what running it as code would break: RULE_DOWNLOAD or RULE_DECODED */
};

struct variable {
    char *name;
    char *imported; /* NULL, or the dotted name that it stands for */
    struct value value;
};

struct screen {
    const struct bounds *bounds;
    /* Hands tokens to the reader of their language. */
    void (*read)(struct screen *screen, enum dialect dialect, const struct tokens *tokens);
    char *folder; /* NULL when not known */
    bool changes_folder;
    struct variable *variables;
    size_t variable_count;
    int depth;   /* of code within strings within code */
    size_t work; /* bytes handled, so that no input takes long */
    enum rule broken;
    char *culprit;
};

/* screen.c. Only the first refusal counts. */
void screen_refuse(struct screen *screen, enum rule rule, const char *culprit);
void screen_source(struct screen *screen, enum dialect dialect, const char *text, size_t size);
/* Code that is run from a value. */
void screen_run(struct screen *screen, enum dialect dialect, const struct value *code);
/* An environment variable is set or removed: NAME or NAME=value. */
void screen_environment(struct screen *screen, const char *name);

/* values.c */
void value_add(struct screen *screen, struct value *value, const char *text, size_t size);
void value_puts(struct screen *screen, struct value *value, const char *text);
/* A list becomes unknown inside other text. */
void value_append(struct screen *screen, struct value *value, const struct value *more);
/* As os.path.join: an absolute path replaces what came before. */
void value_join(struct screen *screen, struct value *value, const struct value *more);
void value_add_item(struct screen *screen, struct value *list, const struct value *item);
void value_copy(struct screen *screen, struct value *value, const struct value *original);
void value_taint(struct value *value, enum rule taint);
/* Keeps the taint. */
void value_forget(struct value *value);
bool value_is_list(const struct value *value);
void value_free(struct value *value);
/* Adds what the environment variable holds. */
void value_add_environment(struct screen *screen, struct value *value, const char *name);

const struct variable *variable_find(const struct screen *screen, const char *name, size_t size);
/* With neither `value` nor `imported`, the name becomes unknown. */
void variable_set(struct screen *screen, const char *name, size_t size, const struct value *value,
                  const char *imported);
void variables_free(struct screen *screen);

/* paths.c. `paths` is one path or a list. */
enum access { ACCESS_READ, ACCESS_WRITE, ACCESS_DELETE };
void screen_paths(struct screen *screen, enum access access, const char *paths);
void screen_change_folder(struct screen *screen, const char *path);

/* magics.c: a line that starts with ! or %, or a whole cell that starts with %%. */
void screen_escape(struct screen *screen, const char *text, size_t size);

/* commands.c: one simple command. Returns its output: a taint, and the paths it lists. */
struct value screen_command(struct screen *screen, const struct value *words, size_t count,
                            const struct value *input);

/* calls.c */
enum { ARGUMENT_LIMIT = 12 };
struct call {
    enum dialect dialect;
    const char *name; /* dotted, with imports resolved; ".method" after any other expression */
    /* The first is the method's object, which is unknown for a plain function. */
    struct value arguments[ARGUMENT_LIMIT];
    const struct token *keywords[ARGUMENT_LIMIT];
    size_t count;
};
void screen_call(struct screen *screen, const struct call *call, struct value *result);

/* shell.c and code.c: the readers, which rules.c picks from. */
void screen_shell(struct screen *screen, const struct tokens *tokens);
void screen_code(struct screen *screen, enum dialect dialect, const struct tokens *tokens);

#endif
