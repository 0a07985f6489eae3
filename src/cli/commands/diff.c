/* cellgate diff: how two versions of a file differ. diff_cells.c does the same for two cells. */
#include "cli/commands/diff.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands/versions.h"
#include "compare/archives.h"
#include "compare/equivalence.h"
#include "compare/lines.h"
#include "report/html.h"
#include "store/safe_path.h"
#include "versions/scope.h"

enum { OLD, NEW };

struct comparison {
    const char *path;
    struct stored_version stored[2]; /* the id is 0 for a file on disk that is not on record */
    struct side sides[2];
    bool is_identical;
    struct equivalence equivalence;
    /* At most one of these tells the rest. */
    struct sheet_changes *sheet;
    struct buf patch;
    const char *image_type;
};

static bool have_same_content(const struct version *one, const struct version *other)
{
    if ((one->mode & S_IFMT) != (other->mode & S_IFMT))
        return false;
    return one->sha256[0] != '\0' && other->sha256[0] != '\0'
               ? text_is(one->sha256, other->sha256)
               : one->keeping != KEEPING_REPORTED && version_looks_same(one, other);
}

static void load_version(struct cli *cli, struct comparison *comparison, size_t side, int64_t id)
{
    struct stored_version *stored = &comparison->stored[side];
    ledger_load_version(cli->ledger, id, stored);
    side_of_version(&comparison->sides[side], &cli->workspace, comparison->path, &stored->version);
}

/* Only the workspace's data is read, which a sandboxed cell could read too. */
static void load_from_disk(struct cli *cli, struct comparison *comparison)
{
    const char *path = comparison->path;
    struct side *side = &comparison->sides[NEW];
    struct stored_version *latest = &comparison->stored[NEW];
    if (scope_is_workspace_data(&cli->workspace, path, false))
        side_of_file(side, cli->workspace.root, path);
    else
        *side = (struct side){.version = version_on_disk(cli->workspace.root, path),
                              .absence = "not a data file in the workspace"};
    ledger_load_version(cli->ledger, ledger_latest_version(cli->ledger, path), latest);
    if (have_same_content(&latest->version, &side->version))
        side->version = latest->version;
    else
        stored_version_free(latest);
}

/* The latest version with other content than is there now, or else the first. */
static int64_t previous_version(struct ledger *ledger, const struct comparison *comparison)
{
    struct row_list rows = {0};
    struct stored_version stored = {0};
    int64_t id = 0;
    ledger_list_versions(ledger, comparison->path, &rows);
    for (size_t i = rows.count; i-- > 0;) {
        id = rows.rows[i];
        if (ledger_load_version(ledger, id, &stored) &&
            !have_same_content(&stored.version, &comparison->sides[NEW].version))
            break;
    }
    stored_version_free(&stored);
    row_list_free(&rows);
    return id;
}

static enum exit_status load(struct cli *cli, struct comparison *comparison)
{
    const char *argument = cli->operands.items[0];
    if (S_ISDIR(version_on_disk(cli->workspace.root, comparison->path).mode) &&
        cli->operands.count < 3 && comparison->path[0] != '/')
        return cli_fail("%s is a folder; `cellgate versions` lists its files", argument);
    if (ledger_latest_version(cli->ledger, comparison->path) == 0)
        return cli_fail("no cell has read or changed %s%s", argument,
                        cli_may_be_cell(argument) ? "; to compare cells, name two"
                                                  : "; " LIST_FILES_HINT);
    int64_t ids[2] = {0};
    for (size_t i = 1; i < cli->operands.count; i++)
        if ((ids[i - 1] = cli_find_version(cli, comparison->path, cli->operands.items[i])) == 0)
            return EXIT_NO;
    if (ids[NEW] == 0 && comparison->path[0] == '/' && cli_is_confined())
        return cli_fail("%s is outside the workspace; name two of its versions", argument);
    if (ids[NEW] != 0)
        load_version(cli, comparison, NEW, ids[NEW]);
    else
        load_from_disk(cli, comparison);
    load_version(cli, comparison, OLD,
                 ids[OLD] ? ids[OLD] : previous_version(cli->ledger, comparison));
    return EXIT_FINE;
}

static const char *image_type_of(const char *path)
{
    static const char *const types[][2] = {
        {"*.png", "png"}, {"*.jpg", "jpeg"},  {"*.jpeg", "jpeg"},  {"*.gif", "gif"},
        {"*.bmp", "bmp"}, {"*.webp", "webp"}, {"*.svg", "svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (fnmatch(types[i][0], path, FNM_CASEFOLD) == 0)
            return types[i][1];
    return NULL;
}

static bool is_text(const struct buf *bytes)
{
    return memchr(buf_text(bytes), '\0', bytes->size) == NULL &&
           !text_starts_with(buf_text(bytes), "%PDF-");
}

static void compare_texts(struct comparison *comparison, const char *name, const struct buf *old,
                          const struct buf *new)
{
    if (!is_text(old) || !is_text(new))
        return;
    if (sheet_has_name(name)) {
        comparison->sheet = xmalloc(sizeof *comparison->sheet);
        if (sheet_changes_find(comparison->sheet, name, old, new))
            return;
        sheet_changes_free(comparison->sheet);
        free(comparison->sheet);
        comparison->sheet = NULL;
    }
    char *problem = lines_patch(old, new, &comparison->patch);
    if (problem != NULL)
        cli_fail("the lines are not compared: %s", problem);
    free(problem);
}

static void compare(struct comparison *comparison)
{
    const struct side *sides = comparison->sides;
    comparison->is_identical = have_same_content(&sides[OLD].version, &sides[NEW].version);
    if (comparison->is_identical)
        comparison->equivalence.holds = true;
    else
        equivalence_of_sides(&comparison->equivalence, comparison->path, &sides[OLD], &sides[NEW]);
    if (comparison->equivalence.holds || sides[OLD].absence || sides[NEW].absence)
        return;
    comparison->image_type = image_type_of(comparison->path);
    struct archive packed[2] = {0};
    size_t room = UNPACKED_LIMIT;
    bool is_packed = text_ends_with(comparison->path, ".gz");
    for (size_t i = 0; i < 2 && is_packed; i++)
        is_packed = archive_unpack(&packed[i], comparison->path, &sides[i].bytes, &room) &&
                    packed[i].count == 1;
    if (is_packed)
        compare_texts(comparison, packed[OLD].members->name, &packed[OLD].members->bytes,
                      &packed[NEW].members->bytes);
    else if (comparison->image_type == NULL)
        compare_texts(comparison, comparison->path, &sides[OLD].bytes, &sides[NEW].bytes);
    archive_free(&packed[OLD]);
    archive_free(&packed[NEW]);
}

static void add_side_json(struct buf *out, const struct comparison *comparison, size_t side)
{
    const struct stored_version *stored = &comparison->stored[side];
    const struct version *version = &comparison->sides[side].version;
    json_t *value = version->mode == 0 && stored->id == 0
                        ? json_null()
                        : json_pack("{s:o, s:s?, s:I, s:s?, s:s?}", "version",
                                    stored->id ? json_integer(stored->id) : json_null(), "cell_id",
                                    stored->cell_id[0] ? stored->cell_id : NULL, "size",
                                    (json_int_t)version->fingerprint.size, "sha256",
                                    version->sha256[0] ? version->sha256 : NULL, "reason",
                                    comparison->sides[side].absence);
    json_add_value_member(out, side == OLD ? "old" : "new", value);
    json_decref(value);
}

static void print_json(const struct comparison *comparison)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_key(&line, "path");
    json_add_path(&line, comparison->path);
    add_side_json(&line, comparison, OLD);
    add_side_json(&line, comparison, NEW);
    json_add_flag_member(&line, "identical", comparison->is_identical);
    json_add_flag_member(&line, "equivalent", comparison->equivalence.holds);
    json_add_strings_member(&line, "ignored", &comparison->equivalence.ignored);
    json_add_text_member(&line, "difference", comparison->equivalence.difference);
    json_t *patch = json_from_path(comparison->patch.data);
    json_add_value_member(&line, "patch", patch);
    json_decref(patch);
    json_add_key(&line, "table");
    if (comparison->sheet != NULL)
        diff_add_sheet_json(&line, comparison->sheet);
    else
        buf_puts(&line, "null");
    buf_putc(&line, '}');
    print_line(&line);
}

static char *label_of(struct ledger *ledger, const struct comparison *comparison, size_t side)
{
    const struct stored_version *stored = &comparison->stored[side];
    const struct version *version = &comparison->sides[side].version;
    if (version->mode == 0 && stored->id == 0)
        return xstrdup("not on disk");
    struct buf label = {0};
    if (stored->id != 0)
        buf_printf(&label, "%s, ", name_version(ledger, stored->id).text);
    else
        buf_puts(&label, "on disk, ");
    if (stored->cell_id[0] != '\0')
        buf_printf(&label, "by %s, ", name_cell(ledger, stored->cell_id).text);
    text_add_size(&label, (uint64_t)version->fingerprint.size);
    if (version->sha256[0] != '\0')
        buf_printf(&label, ", sha256 %.12s", version->sha256);
    return buf_take(&label);
}

static void print_images(struct page *page, const struct comparison *comparison,
                         const char *const labels[2])
{
    struct buf urls[2] = {0};
    for (size_t i = 0; i < 2 && comparison->sides[i].bytes.size > 0; i++) {
        const struct buf *bytes = &comparison->sides[i].bytes;
        buf_printf(&urls[i], "data:image/%s;base64,", comparison->image_type);
        html_add_base64(&urls[i], bytes->data, bytes->size);
    }
    page_images(page, labels, (const char *const[]){urls[OLD].data, urls[NEW].data});
    buf_free(&urls[OLD]);
    buf_free(&urls[NEW]);
}

static void print_verdict(struct page *page, const struct comparison *comparison)
{
    const char *absence = comparison->sides[OLD].absence;
    absence = absence ? absence : comparison->sides[NEW].absence;
    char *phrase = equivalence_phrase(&comparison->equivalence);
    if (comparison->is_identical)
        page_line(page, STYLE_PLAIN, "They are identical.");
    else if (comparison->equivalence.holds)
        page_line(page, STYLE_PLAIN, "They are equivalent: they differ %s.", phrase);
    else if (absence != NULL)
        page_line(page, STYLE_WARNING, "The contents cannot be compared: %s.", absence);
    else
        page_line(page, STYLE_PLAIN, "They differ %s.", phrase);
    free(phrase);
}

static void print_page(const struct cli *cli, const struct comparison *comparison, bool all)
{
    struct page page = page_new(all);
    char *labels[2] = {label_of(cli->ledger, comparison, OLD),
                       label_of(cli->ledger, comparison, NEW)};
    page_line(&page, STYLE_BOLD, "--- %s\t%s", comparison->path, labels[OLD]);
    page_line(&page, STYLE_BOLD, "+++ %s\t%s", comparison->path, labels[NEW]);
    if (comparison->sheet != NULL)
        diff_print_sheet(&page, comparison->sheet);
    else if (comparison->patch.size > 0)
        page_patch(&page, &comparison->patch);
    else
        print_verdict(&page, comparison);
    if (comparison->image_type != NULL && print_is_rich())
        print_images(&page, comparison, (const char *const *)labels);
    page_flush(&page);
    free(labels[OLD]);
    free(labels[NEW]);
}

static enum exit_status diff_file(struct cli *cli, const char *path, bool all)
{
    struct comparison comparison = {.path = path};
    enum exit_status status = load(cli, &comparison);
    if (status == EXIT_FINE) {
        compare(&comparison);
        if (cli->json)
            print_json(&comparison);
        else
            print_page(cli, &comparison, all);
    }
    for (size_t i = 0; i < 2; i++) {
        stored_version_free(&comparison.stored[i]);
        side_free(&comparison.sides[i]);
    }
    if (comparison.sheet != NULL)
        sheet_changes_free(comparison.sheet);
    free(comparison.sheet);
    buf_free(&comparison.patch);
    equivalence_free(&comparison.equivalence);
    return status;
}

static enum exit_status diff(struct cli *cli, bool all)
{
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    char *const *operands = cli->operands.items;
    char *path = versions_path(cli, operands[0]);
    bool of_cells = cli->operands.count == 2 && cli_may_be_cell(operands[0]) &&
                    cli_may_be_cell(operands[1]) && ledger_latest_version(cli->ledger, path) == 0;
    enum exit_status status = of_cells ? diff_cells(cli, all) : diff_file(cli, path, all);
    free(path);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool all = false;
    const struct cli_option options[] = {{"all", 'a', .flag = &all}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 3);
    return cli_end(&cli, status == EXIT_FINE ? diff(&cli, all) : status);
}

const struct command command_diff = {
    .name = "diff",
    .arguments = "PATH [V1 [V2]] | CELL CELL",
    .summary = "Compare two versions of a file, or two runs of a cell",
    .options = "  V1    a version: v2, its id, or the start of its SHA-256; by default the latest\n"
               "        that differs from the file on disk\n"
               "  V2    likewise; by default the file on disk\n" CELL_HELP "\n"
               "  -a, --all  leave no line out, as when the output is piped\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
