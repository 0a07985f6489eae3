#include "lineage/environments.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "ledger/read/sessions.h"

enum { DESCRIPTION_LIMIT = 1 << 20 };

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

/* From a name like scikit_learn-1.4.2.dist-info, as the Python runner has it. */
static void add_python_package(json_t *packages, const char *folder, const char *entry)
{
    if (!text_ends_with(entry, ".dist-info") && !text_ends_with(entry, ".egg-info"))
        return;
    char *name = xmemdup(entry, (size_t)(strrchr(entry, '.') - entry));
    char *version = name + strcspn(name, "-");
    if (*version != '\0')
        *version++ = '\0';
    version[strcspn(version, "-")] = '\0';
    for (char *letter = name; *letter != '\0'; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    json_object_set_new(packages, name, json_from_text(version));
    free(name);
}

static void add_r_package(json_t *packages, const char *folder, const char *entry)
{
    static const char field[] = "\nVersion:";
    struct buf text = {0};
    char *path = xasprintf("%s/%s/DESCRIPTION", folder, entry);
    struct stat status;
    bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   fs_read_file(path, DESCRIPTION_LIMIT, &text);
    const char *version = is_read ? strstr(buf_text(&text), field) : NULL;
    if (version != NULL) {
        version += strlen(field) + strspn(version + strlen(field), " \t");
        json_object_set_new(packages, entry, json_from_bytes(version, strcspn(version, " \r\n")));
    }
    free(path);
    buf_free(&text);
}

/* NULL when the environment does not say where to look. An earlier folder hides a later one. */
static json_t *installed_now(const json_t *environment, enum language language)
{
    const char *path = language == LANGUAGE_R
                           ? json_text(json_object_get(environment, "variables"), "R_LIBS")
                           : json_text(environment, "package_path");
    json_t *packages = path ? json_object() : NULL;
    struct strv folders = {0};
    strv_split(&folders, path ? path : "", ':');
    for (size_t i = folders.count; i-- > 0;) {
        DIR *listing = opendir(folders.items[i]);
        for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;)
            (language == LANGUAGE_R ? add_r_package : add_python_package)(
                packages, folders.items[i], entry->d_name);
        if (listing != NULL)
            closedir(listing);
    }
    strv_free(&folders);
    return packages;
}

char *environment_describe_changes(struct ledger *ledger, const char *generation_id,
                                   enum language language)
{
    json_t *environment = environment_of_generation(ledger, generation_id);
    json_t *installed = installed_now(environment, language);
    struct buf phrase = {0};
    size_t count = 0;
    const char *name;
    json_t *version;
    json_object_foreach (installed ? json_object_get(environment, "packages") : NULL, name,
                         version) {
        const char *now = json_text(installed, name);
        const char *then = json_string_value(version);
        /* The name of an old kind of folder does not give the version. */
        if (then != NULL && !text_is(now, then) && !text_is(now, "") && count++ == 0)
            buf_printf(&phrase, "%s was %s and is now %s", name, then, now ? now : "absent");
    }
    if (count > 1)
        buf_printf(&phrase, " (and %zu more packages differ)", count - 1);
    json_decref(installed);
    json_decref(environment);
    return buf_take(&phrase);
}
