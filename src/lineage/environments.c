#include "lineage/environments.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "ledger/read/sessions.h"

json_t *environment_of_generation(struct ledger *ledger, const char *generation_id)
{
    struct generation generation = {0};
    json_t *environment = NULL;
    if (ledger_load_generation(ledger, generation_id, &generation))
        environment = json_parse_text(generation.environment);
    stored_generation_free(&generation);
    if (json_is_object(environment))
        return environment;
    json_decref(environment);
    return json_object();
}

json_t *environments_of_graph(const struct graph *graph)
{
    json_t *environments = json_array();
    struct strv seen = {0};
    struct node **cells = graph_sorted(graph, NODE_CELL);
    for (struct node **cell = cells; *cell; cell++) {
        const struct record *record = (*cell)->record;
        if (record->generation_id[0] == '\0' || strv_contains(&seen, record->generation_id))
            continue;
        strv_add(&seen, record->generation_id);
        json_t *environment = environment_of_generation(graph->ledger, record->generation_id);
        json_object_set_new(environment, "generation_id", json_from_text(record->generation_id));
        json_object_set_new(environment, "language", json_string(language_names[record->language]));
        json_array_append_new(environments, environment);
    }
    free((void *)cells);
    strv_free(&seen);
    return environments;
}

static bool is_library_in(const struct workspace *workspace, const char *real)
{
    struct stat status;
    const char *inside = fs_path_within(workspace->root, real);
    return inside != NULL && *inside != '\0' && fs_path_within(workspace->ledger, real) == NULL &&
           fs_path_within(real, workspace->ledger) == NULL && stat(real, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

void environment_list_libraries(const json_t *environment, const struct workspace *workspace,
                                struct strv *folders)
{
    const char *path = json_text(json_object_get(environment, "variables"), "R_LIBS");
    struct strv libraries = {0};
    strv_split(&libraries, path ? path : "", ':');
    for (size_t i = 0; i < libraries.count; i++) {
        char *real = realpath(libraries.items[i], NULL);
        if (real != NULL && is_library_in(workspace, real) && !strv_contains(folders, real))
            strv_add(folders, real);
        free(real);
    }
    strv_free(&libraries);
}

void environment_describe(struct buf *out, const json_t *environment)
{
    const char *version = json_text(environment, "version");
    const char *interpreter = json_text(environment, "interpreter");
    buf_puts(out, text_is(json_text(environment, "language"), "r") ? "R " : "Python ");
    if (version == NULL || interpreter == NULL) {
        buf_puts(out, "(its version and packages were not recorded)");
        return;
    }
    text_add_one_line(out, version, strlen(version));
    buf_puts(out, " (");
    text_add_one_line(out, interpreter, strlen(interpreter));
    buf_printf(out, ", %zu packages)", json_object_size(json_object_get(environment, "packages")));
}

static void compare(const char *name, const char *recorded, const char *now, enum language language,
                    json_t *differences)
{
    if (recorded == NULL ? now == NULL : text_is(now, recorded))
        return;
    json_t *difference = json_pack("{s:s, s:o, s:o, s:o}", "language", language_names[language],
                                   "name", json_from_text(name), "recorded",
                                   json_from_text(recorded), "now", json_from_text(now));
    size_t i;
    json_t *known;
    json_array_foreach (differences, i, known)
        if (json_equal(known, difference)) {
            json_decref(difference);
            return;
        }
    json_array_append_new(differences, difference);
}

void environment_compare(const json_t *recorded, const json_t *now, enum language language,
                         json_t *differences)
{
    json_t *before = json_object_get(recorded, "packages");
    json_t *after = json_object_get(now, "packages");
    if (before == NULL || after == NULL)
        return;
    compare(language == LANGUAGE_R ? "R" : "Python", json_text(recorded, "version"),
            json_text(now, "version"), language, differences);
    const char *name;
    json_t *version;
    /* R lists the packages that it has not loaded only when idle, so absence says nothing. */
    bool is_whole = language != LANGUAGE_R;
    json_object_foreach (before, name, version)
        if (is_whole || json_object_get(after, name) != NULL)
            compare(name, json_string_value(version), json_text(after, name), language,
                    differences);
    json_object_foreach (after, name, version)
        if (is_whole && json_object_get(before, name) == NULL)
            compare(name, NULL, json_string_value(version), language, differences);
}
