/* From an execute_request to a cell: its flags, its language and its labels. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cell/cell.h"
#include "cell/hiding.h"
#include "cell/source.h"

enum { LONGEST_LABEL = 1024 };

/* Keeps the first complaint. Takes `wanted`. */
static void complain(struct cell *cell, const char *key, char *wanted)
{
    if (cell->detail == NULL)
        cell->detail = xasprintf("The request's metadata cellgate.%s must be %s.", key, wanted);
    free(wanted);
}

static const json_t *label(const json_t *labels, const char *key)
{
    const json_t *value = json_object_get(labels, key);
    return json_is_null(value) ? NULL : value;
}

static int read_choice(struct cell *cell, const json_t *labels, const char *key,
                       const char *const *names, size_t count, int otherwise)
{
    const json_t *value = label(labels, key);
    int choice = text_choice(json_string_value(value), names, count);
    if (value == NULL || choice >= 0)
        return value ? choice : otherwise;
    struct buf wanted = {0};
    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL)
            buf_printf(&wanted, "%s%s", wanted.size ? ", " : "one of ", names[i]);
    complain(cell, key, buf_take(&wanted));
    return otherwise;
}

static bool read_flag(struct cell *cell, const json_t *labels, const char *key)
{
    const json_t *value = label(labels, key);
    if (value != NULL && !json_is_boolean(value))
        complain(cell, key, xstrdup("true or false"));
    return json_is_true(value);
}

static void read_origin(struct cell *cell, const json_t *labels)
{
    const char *forced = cell->session->settings->origin;
    cell->record->origin = read_choice(cell, labels, "origin", origin_names, ORIGIN_COUNT,
                                       cell->store_history ? ORIGIN_USER : ORIGIN_SYSTEM);
    if (forced != NULL)
        cell->record->origin = text_choice(forced, origin_names, ORIGIN_COUNT);
}

static void read_visibility(struct cell *cell, const json_t *labels)
{
    struct record *record = cell->record;
    bool agents_kernel = text_is(cell->session->settings->origin, "agent");
    enum visibility usual = VISIBILITY_SCIENTIFIC;
    if (record->origin == ORIGIN_SYSTEM || (record->is_command && record->origin != ORIGIN_AGENT))
        usual = VISIBILITY_SYSTEM;
    else if (record->origin == ORIGIN_RECOVERY)
        usual = VISIBILITY_RECOVERY;
    record->visibility =
        read_choice(cell, labels, "visibility", visibility_names, VISIBILITY_COUNT, usual);
    if (agents_kernel)
        record->visibility = usual;

    enum replay_policy policy =
        record->visibility == VISIBILITY_SYSTEM ? REPLAY_NEVER : REPLAY_CONDITIONAL;
    record->replay_policy =
        read_choice(cell, labels, "replay_policy", replay_policy_names, REPLAY_COUNT, policy);
    if (agents_kernel && record->replay_policy == REPLAY_SAFE)
        record->replay_policy = policy;
    if (record->is_command)
        record->replay_policy = REPLAY_NEVER;
    record->pin = read_flag(cell, labels, "pin");
    cell->watched = read_flag(cell, labels, "watched");
}

static void read_limits(struct cell *cell, const json_t *labels)
{
    const json_t *timeout = label(labels, "timeout");
    double asked = json_number_value(timeout);
    if (timeout != NULL && (!json_is_number(timeout) || asked < 0))
        complain(cell, "timeout", xstrdup("a number of seconds"));
    cell->timeout = cell->session->settings->cell_timeout;
    if (asked > 0 && (cell->timeout == 0 || asked < cell->timeout))
        cell->timeout = asked;

    cell->record->network_demand =
        read_choice(cell, labels, "network", network_demand_names, DEMAND_COUNT, DEMAND_NONE);
}

static void read_groups(struct cell *cell, const json_t *labels, const json_t *metadata)
{
    const json_t *group = label(labels, "action_group_id");
    if (group != NULL && (!json_is_string(group) || json_string_length(group) > LONGEST_LABEL))
        complain(cell, "action_group_id", xstrdup("a string of at most 1,024 bytes"));
    cell->record->action_group_id = xstrdup(json_string_value(group));
    cell->record->frontend_cell_id = xstrdup(json_text(metadata, "cellId"));
    const char *original = json_text(labels, "replay_of");
    if (cell->record->origin == ORIGIN_RECOVERY && original != NULL &&
        strlen(original) == SHORT_ID_SIZE - 1)
        memcpy(cell->record->replay_of, original, SHORT_ID_SIZE);
}

static void read_code(struct cell *cell, const json_t *code, const json_t *labels)
{
    struct record *record = cell->record;
    record->code_size = json_string_length(code);
    record->code = xmemdup(json_string_value(code), record->code_size);
    record->language = read_choice(cell, labels, "language", language_names, LANGUAGE_COUNT,
                                   cell->session->language);

    struct language_line line = source_language_line(record->code, record->code_size);
    size_t rest = line.start + line.size;
    struct buf source = {0};
    buf_add(&source, record->code, line.start);
    buf_add(&source, record->code + rest, record->code_size - rest);
    cell->source_size = source.size;
    cell->source = buf_take(&source);
    if (line.size > 0)
        record->language = line.language;

    struct strv commands = {0};
    record->is_command = source_commands(cell->source, cell->source_size, &commands);
    strv_free(&commands);
}

static void hide_if_completion_only(struct cell *cell)
{
    struct record *record = cell->record;
    cell->hidden = record->origin == ORIGIN_AGENT && record->user_expressions == NULL &&
                   is_completion_only(record->language, cell->source, cell->source_size);
    if (!cell->hidden)
        return;
    cell->store_history = false;
    record->visibility = VISIBILITY_SYSTEM;
    record->replay_policy = REPLAY_NEVER;
    record->pin = false;
}

/* An exported notebook sends its cells' records back, and those speak of an earlier run. */
static const json_t *labels_of(const json_t *metadata)
{
    const json_t *labels = label(metadata, "cellgate");
    return label(labels, "attempt_id") == NULL ? labels : NULL;
}

void cell_init(struct cell *cell, struct cell_session *session, const struct cell_ports *ports,
               const json_t *content, const json_t *metadata)
{
    *cell = (struct cell){.ports = ports, .session = session, .record = record_new()};
    const json_t *code = json_object_get(content, "code");
    const json_t *labels = labels_of(metadata);
    const json_t *expressions = json_object_get(content, "user_expressions");
    if (!json_is_string(code))
        cell->detail = xstrdup("An execute_request's code must be a string.");
    else if (labels != NULL && !json_is_object(labels))
        cell->detail = xstrdup("The request's metadata cellgate must be an object.");

    cell->silent = json_flag(content, "silent", false);
    cell->store_history = !cell->silent && json_flag(content, "store_history", true);
    if (json_object_size(expressions) > 0) {
        struct buf text = {0};
        json_add_value(&text, expressions);
        cell->record->user_expressions = buf_take(&text);
    }
    read_code(cell, code, labels);
    read_origin(cell, labels);
    read_visibility(cell, labels);
    read_limits(cell, labels);
    read_groups(cell, labels, metadata);
    hide_if_completion_only(cell);
}

void cell_free(struct cell *cell)
{
    record_unref(cell->record);
    free(cell->source);
    free(cell->detail);
    free(cell->runtime.unavailable);
}
