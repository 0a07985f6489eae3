/*
 * What a cell runs in. Python copies the environment as it starts, and native code reads it unseen,
 * so there is no telling which variables a cell read. All count, but for those that differ in every
 * kernel; a notebook that names one of these is held to it too.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/internal.h"
#include "ledger/read/sessions.h"
#include "lineage/environments.h"
#include "store/digest.h"
#include "versions/scope.h"

enum { HINT_SIZE = 2, RETRY_US = 5000 };

static const double report_seconds = 0.5;

/* clang-format off */
static const char *const passing_variables[] = {
    "_", "SHLVL", "OLDPWD", "JPY_PARENT_PID", "JPY_INTERRUPT_EVENT", "SSH_AUTH_SOCK", "SSH_CLIENT",
    "SSH_CONNECTION", "SSH_TTY", "TMUX_PANE", "WINDOWID", "XDG_SESSION_ID", "CELLGATE_*",
    "QUARTO_EXECUTE_INFO", NULL};
/* clang-format on */

static int by_text(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/*
 * `whole` decides. A hint is one byte of a variable's own digest: enough to name the one that
 * differs, and too little to test a guess at a secret. `passing` has full digests.
 */
json_t *surroundings_describe(void)
{
    struct strv entries = {0};
    for (char **entry = environ; *entry != NULL; entry++)
        if (!text_starts_with(*entry, "_CELLGATE_"))
            strv_add(&entries, *entry);
    if (entries.count > 0)
        qsort((void *)entries.items, entries.count, sizeof(char *), by_text);
    json_t *hints = json_object();
    json_t *passing = json_object();
    struct digest *whole = digest_new();
    char sha256[SHA256_TEXT_SIZE];
    for (size_t i = 0; i < entries.count; i++) {
        char *entry = entries.items[i];
        digest_bytes(entry, strlen(entry), sha256);
        entry[strcspn(entry, "=")] = '\0';
        if (scope_matches(passing_variables, entry)) {
            json_object_set_new(passing, entry, json_string(sha256));
            continue;
        }
        digest_add(whole, sha256, sizeof sha256);
        json_object_set_new(hints, entry, json_stringn(sha256, HINT_SIZE));
    }
    digest_end(whole, sha256);
    strv_free(&entries);
    return json_pack("{ss so so}", "whole", sha256, "hints", hints, "passing", passing);
}

/* The first key of either whose values differ. With `search`, only one that the code mentions. */
static const char *find_difference(json_t *one, json_t *other, const struct search *search)
{
    json_t *both[] = {one, other};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        const char *name;
        json_t *value;
        json_object_foreach (both[i], name, value)
            if (!json_equal(value, json_object_get(both[1 - i], name)) &&
                (search == NULL ||
                 (name[1] != '\0' && search_has_met(search, (const char *[]){name, NULL}))))
                return name;
    }
    return NULL;
}

static char *compare_variables(const struct search *search, const struct moment *then)
{
    json_t *facts = json_parse_text(then->record->cache_facts);
    const json_t *old = json_object_get(facts, "environment");
    const json_t *new = search->environment;
    bool is_same = json_equal(json_object_get(old, "whole"), json_object_get(new, "whole"));
    const char *member = is_same ? "passing" : "hints";
    const char *name = find_difference(json_object_get(old, member), json_object_get(new, member),
                                       is_same ? search : NULL);
    char *phrase = name      ? xasprintf("the environment variable %s differs", name)
                   : is_same ? NULL
                             : xstrdup("an environment variable differs");
    json_decref(facts);
    return phrase;
}

static char *compare_sessions(struct ledger *ledger, const struct moment *then,
                              const struct moment *now)
{
    struct stored_session old;
    struct stored_session new;
    bool is_same = ledger_load_session(ledger, ledger_cell_place(ledger, then->cell).session, &old);
    is_same &= ledger_load_session(ledger, ledger_cell_place(ledger, now->cell).session, &new);
    is_same = is_same && text_is(old.workspace, new.workspace) && text_is(old.folder, new.folder);
    stored_session_free(&old);
    stored_session_free(&new);
    return is_same ? NULL : xstrdup("the kernel started in another folder");
}

/* A runner reports it just after it is ready, so the first cell can be ahead of it. */
static json_t *await_environment(struct ledger *ledger, const char *generation_id)
{
    for (double end = clock_monotonic() + report_seconds;; usleep(RETRY_US)) {
        json_t *environment = environment_of_generation(ledger, generation_id);
        if (json_object_size(environment) > 0 || clock_monotonic() > end)
            return environment;
        json_decref(environment);
    }
}

/* A version does not tell of a package that was built again, or upgraded under a live runner. */
static char *find_new_install(struct ledger *ledger, const json_t *environment,
                              const struct moment *then)
{
    struct generation generation;
    ledger_load_generation(ledger, then->record->generation_id, &generation);
    const char *libraries = json_text(json_object_get(environment, "variables"), "R_LIBS");
    const char *path = libraries ? libraries : json_text(environment, "package_path");
    struct strv folders = {0};
    strv_split(&folders, path ? path : "", ':');
    char *phrase = NULL;
    for (size_t i = 0; i < folders.count && phrase == NULL; i++) {
        struct stat status;
        if ((libraries != NULL || text_ends_with(folders.items[i], "-packages")) &&
            stat(folders.items[i], &status) == 0 &&
            (double)status.st_mtim.tv_sec + ((double)status.st_mtim.tv_nsec / 1e9) >
                generation.started)
            phrase = xasprintf("something has been installed in %s", folders.items[i]);
    }
    strv_free(&folders);
    stored_generation_free(&generation);
    return phrase;
}

static char *compare_packages(struct ledger *ledger, const struct moment *then,
                              const struct moment *now)
{
    json_t *old = environment_of_generation(ledger, then->record->generation_id);
    json_t *new = await_environment(ledger, now->record->generation_id);
    json_t *differences = json_array();
    environment_compare(old, new, now->record->language, differences);
    char *phrase = NULL;
    if (!json_equal(json_object_get(old, "interpreter"), json_object_get(new, "interpreter")))
        phrase = xstrdup("the interpreter differs");
    else if (json_array_size(differences) > 0)
        phrase =
            xasprintf("the package %s differs", json_text(json_array_get(differences, 0), "name"));
    else
        phrase = find_new_install(ledger, old, then);
    json_decref(differences);
    json_decref(new);
    json_decref(old);
    return phrase;
}

/* What a runner reads as it starts, such as .Rprofile, is no cell's input. */
static void describe_startup(struct ledger *ledger, const struct moment *moment, struct buf *text)
{
    struct row_list versions = {0};
    struct stored_version stored = {0};
    ledger_list_startup_inputs(ledger, moment->record->generation_id, &versions);
    for (size_t i = 0; i < versions.count; i++)
        if (ledger_load_version(ledger, versions.rows[i], &stored))
            buf_printf(text, "%s %s %lld\n", stored.path, stored.version.sha256,
                       stored.version.sha256[0] ? 0 : (long long)stored.id);
    stored_version_free(&stored);
    row_list_free(&versions);
}

static char *compare_startup(struct ledger *ledger, const struct moment *then,
                             const struct moment *now)
{
    struct buf old = {0};
    struct buf new = {0};
    describe_startup(ledger, then, &old);
    describe_startup(ledger, now, &new);
    bool is_same = text_is(buf_text(&old), buf_text(&new));
    buf_free(&old);
    buf_free(&new);
    return is_same ? NULL : xstrdup("a file that the runner reads as it starts differs");
}

char *surroundings_compare(struct search *search, const struct moment *then)
{
    char *phrase = compare_sessions(search->ledger, then, &search->now);
    phrase = phrase ? phrase : compare_variables(search, then);
    phrase = phrase ? phrase : compare_packages(search->ledger, then, &search->now);
    return phrase ? phrase : compare_startup(search->ledger, then, &search->now);
}
