#include "config/settings.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"

enum { CONFIG_LIMIT = 1 << 20, LONGEST_KEY = 40, TYPO_DISTANCE = 2, MOST_CHOICES = 4 };

enum kind { SECONDS, SIZE, FLAG, CHOICE, NAME, PATH, LIST, COMMAND };

struct key {
    const char *name;
    size_t offset;
    enum kind kind;
    const char *choices[MOST_CHOICES];
};

#define FIELD(name) #name, offsetof(struct settings, name)

static const struct key keys[] = {
    {FIELD(cell_timeout), SECONDS, {0}},
    {FIELD(interrupt_grace), SECONDS, {0}},
    {FIELD(kill_grace), SECONDS, {0}},
    {FIELD(linger), SECONDS, {0}},
    {FIELD(memory_limit), SIZE, {0}},
    {FIELD(live_output_limit), SIZE, {0}},
    {FIELD(on_record_failure), CHOICE, {"warn", "refuse"}},
    {FIELD(trace), FLAG, {0}},
    {FIELD(announce_files), FLAG, {0}},
    {FIELD(origin), NAME, {"user", "agent", "system", "recovery"}},
    {FIELD(sandbox), CHOICE, {"off", "auto", "enforce"}},
    {FIELD(network), CHOICE, {"allow", "deny"}},
    {FIELD(require), LIST, {0}},
    {FIELD(safety_hook), COMMAND, {0}},
    {FIELD(exclusive), FLAG, {0}},
    {FIELD(runner), COMMAND, {0}},
    {FIELD(remote), FLAG, {0}},
    {FIELD(launcher), COMMAND, {0}},
    {FIELD(link_timeout), SECONDS, {0}},
    {FIELD(ledger), PATH, {0}},
    {FIELD(durability), CHOICE, {"normal", "full"}},
    {FIELD(record_outputs), FLAG, {0}},
    {FIELD(ignore), LIST, {0}},
    {FIELD(version_limit), SIZE, {0}},
    {FIELD(input_limit), SIZE, {0}},
    {FIELD(store_limit), SIZE, {0}},
    {FIELD(snapshots), FLAG, {0}},
    {FIELD(snapshot_limit), SIZE, {0}},
    {FIELD(cache), FLAG, {0}},
};

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .interrupt_grace = 10,
        .kill_grace = 10,
        .link_timeout = 30,
        .live_output_limit = LIMIT_UNSET,
        .trace = true,
        .record_outputs = true,
        .version_limit = 256ULL << 20,
        .input_limit = 512ULL << 20,
        .store_limit = 10ULL << 30,
        .snapshots = true,
        .snapshot_limit = 4ULL << 30,
    };
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        void *field = (char *)settings + keys[i].offset;
        if (keys[i].kind == NAME || keys[i].kind == PATH)
            replace_string(field, NULL);
        else if (keys[i].kind == LIST || keys[i].kind == COMMAND)
            strv_free(field);
    }
    strv_free(&settings->given);
    strv_free(&settings->strangers);
}

/* Reads a plain non-negative decimal number and returns what follows it, or NULL. */
static const char *parse_number(const char *text, double *number)
{
    char *rest = NULL;
    *number = strtod(text, &rest);
    size_t size = (size_t)(rest - text);
    if (size == 0 || strspn(text, "0123456789.eE+-") < size || !isfinite(*number) || *number < 0)
        return NULL;
    return rest + strspn(rest, " ");
}

bool settings_parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMGT";
    double number = 0;
    const char *rest = parse_number(text, &number);
    if (rest == NULL)
        return false;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit != NULL) {
        number *= (double)(1ULL << (10 * (unit - units + 1)));
        rest++;
    }
    if ((*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0) || number >= 0x1p62)
        return false;
    *size = (uint64_t)number;
    return unit != NULL || (double)*size == number;
}

static bool parse_flag(const char *text, bool *flag)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2 == 1;
            return true;
        }
    }
    return false;
}

static bool store(const struct key *key, void *field, const char *value)
{
    int choice = text_choice(value, key->choices, MOST_CHOICES);
    switch (key->kind) {
    case SECONDS:
        return text_is(parse_number(value, field), "");
    case SIZE:
        return settings_parse_size(value, field);
    case FLAG:
        return parse_flag(value, field);
    case CHOICE:
        *(int *)field = choice;
        return choice >= 0;
    case NAME:
        replace_string(field, choice >= 0 ? xstrdup(value) : NULL);
        return choice >= 0 || *value == '\0';
    case PATH:
        if (text_starts_with(value, "~/"))
            replace_string(field, xasprintf("%s%s", fs_home(), value + 1));
        else
            replace_string(field, *value ? xstrdup(value) : NULL);
        return true;
    case LIST:
        strv_free(field);
        strv_split(field, value, ',');
        return true;
    case COMMAND:
        strv_free(field);
        return strv_split_words(field, value);
    }
    return false;
}

static char *bad_value(const struct key *key, const char *value)
{
    static const char *const wanted[] = {
        [SECONDS] = "a number of seconds, such as 30 or 0.5",
        [SIZE] = "a size, such as 500000, 64M or 2G",
        [FLAG] = "true or false",
        [CHOICE] = "one of",
        [NAME] = "one of",
        [PATH] = "a path",
        [LIST] = "a list with commas",
        [COMMAND] = "a command whose quotes are all closed",
    };
    struct buf text = {0};
    buf_printf(&text, "setting %s cannot be \"%s\": it takes %s", key->name, value,
               wanted[key->kind]);
    for (size_t i = 0; i < MOST_CHOICES && key->choices[i] != NULL; i++)
        buf_printf(&text, "%s %s", i ? "," : "", key->choices[i]);
    return buf_take(&text);
}

static size_t edit_distance(const char *typed, const char *name)
{
    size_t row[LONGEST_KEY + 1];
    size_t size = strlen(name);
    for (size_t j = 0; j <= LONGEST_KEY; j++)
        row[j] = j;
    for (; *typed != '\0'; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t best = diagonal + (*typed != name[j - 1]);
            size_t skipping = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = best < skipping ? best : skipping;
        }
    }
    return row[size];
}

/* The key with this name, else one that is a typing slip away from it, else NULL. */
static const struct key *nearest_key(const char *name)
{
    for (size_t allowed = 0; allowed <= TYPO_DISTANCE; allowed++)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strlen(name) <= LONGEST_KEY && edit_distance(name, keys[i].name) == allowed)
                return &keys[i];
    return NULL;
}

static char *set(struct settings *settings, const char *name, const char *value)
{
    const struct key *key = nearest_key(name);
    if (key == NULL)
        return xasprintf("unknown setting \"%s\"; man cellgate lists the settings", name);
    if (strcmp(key->name, name) != 0)
        return xasprintf("unknown setting \"%s\"; did you mean %s?", name, key->name);
    if (!store(key, (char *)settings + key->offset, value))
        return bad_value(key, value);
    strv_push(&settings->given, xasprintf("%s=%s", name, value));
    return NULL;
}

char *settings_assign(struct settings *settings, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (equals == NULL)
        return xasprintf("\"%s\" is not a setting: write KEY=VALUE", assignment);
    char *name = xmemdup(assignment, (size_t)(equals - assignment));
    char *problem = set(settings, name, equals + 1);
    free(name);
    return problem;
}

/* Spells a JSON array as --set would: a command's words quoted, a list's items with commas. */
static bool spell_array(struct buf *text, const json_t *array, enum kind kind)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item == NULL)
            return false;
        if (kind == LIST) {
            buf_printf(text, "%s%s", i ? "," : "", item);
            continue;
        }
        buf_puts(text, " ''");
        for (; *item != '\0'; item++)
            buf_printf(text, "\\%c", *item);
    }
    return kind == LIST || kind == COMMAND;
}

static char *set_from_json(struct settings *settings, const char *name, const json_t *value)
{
    const struct key *key = nearest_key(name);
    if (json_is_null(value) && key != NULL && strcmp(key->name, name) == 0)
        return NULL;
    struct buf text = {0};
    bool fits = !json_is_object(value);
    if (json_is_string(value))
        buf_puts(&text, json_string_value(value));
    else if (json_is_array(value) && key != NULL)
        fits = spell_array(&text, value, key->kind);
    else
        json_add_value(&text, value);
    char *problem = NULL;
    if (fits || key == NULL) {
        problem = set(settings, name, buf_text(&text));
    } else {
        buf_resize(&text, 0);
        json_add_value(&text, value);
        problem = bad_value(key, buf_text(&text));
    }
    buf_free(&text);
    return problem;
}

char *settings_apply_json(struct settings *settings, const char *text, size_t size)
{
    if (strspn(text, " \t\r\n\xEF\xBB\xBF") >= size)
        return NULL;
    char *problem = NULL;
    json_t *config = json_parse_file(text, size, JSON_EXACTLY, &problem);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (config, name, value)
        if (problem == NULL)
            problem = set_from_json(settings, name, value);
    json_decref(config);
    return problem;
}

/* Takes `problem`, and says where it came from. */
static char *located(const char *place, char *problem)
{
    if (problem != NULL)
        replace_string(&problem, xasprintf("%s: %s", place, problem));
    return problem;
}

static char *apply_config_file(struct settings *settings)
{
    char *path = fs_user_path(USER_CONFIG, "config.json");
    struct buf text = {0};
    char *problem = NULL;
    if (fs_read_file(path, CONFIG_LIMIT, &text))
        problem = settings_apply_json(settings, buf_text(&text), text.size);
    else if (errno != ENOENT && errno != ENOTDIR && (errno != EACCES || access(path, F_OK) == 0))
        problem = xstrdup(strerror(errno));
    problem = located(path, problem);
    buf_free(&text);
    free(path);
    return problem;
}

static char *apply_variable(struct settings *settings, const char *entry)
{
    static const char prefix[] = "CELLGATE_";
    const char *equals = strchr(entry, '=');
    if (!text_starts_with(entry, prefix) || equals == NULL)
        return NULL;
    char *variable = xmemdup(entry, (size_t)(equals - entry));
    char *name = xstrdup(variable + strlen(prefix));
    for (char *at = name; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    char *problem = NULL;
    /* Scripts name variables of their own after the program, so only a near miss is an error. */
    if (nearest_key(name) == NULL)
        strv_add(&settings->strangers, variable);
    else if (equals[1] != '\0')
        problem = located(variable, set(settings, name, equals + 1));
    free(name);
    free(variable);
    return problem;
}

char *settings_load(struct settings *settings, const struct strv *assignments)
{
    settings_init(settings);
    char *problem = apply_config_file(settings);
    for (char **entry = environ; problem == NULL && *entry != NULL; entry++)
        problem = apply_variable(settings, *entry);
    for (size_t i = 0; problem == NULL && assignments != NULL && i < assignments->count; i++)
        problem = settings_assign(settings, assignments->items[i]);
    return problem;
}
