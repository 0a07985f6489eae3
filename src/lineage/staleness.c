#include "lineage/staleness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "lineage/summary.h"
#include "store/safe_path.h"
#include "versions/scope.h"

/* It is a cause for each result that is not itself behind the change. */
struct difference {
    struct cause cause;
    int64_t changer; /* the cell whose doing it is, or 0 */
    int64_t *told;   /* the latest search that listed its path */
};

/* What is known of one node. */
struct finding {
    int64_t search; /* the latest one that reached it */
    bool is_compared;
    enum likeness likeness;
    const struct node *current; /* the latest version that a kernel made at a file's path */
    bool is_examined;
    struct difference *differences;
    size_t difference_count;
    struct assessment *assessments[2]; /* of a cell itself, and of the files that it made */
};

struct staleness {
    struct graph *graph;
    struct settings no_settings;
    struct scope *scope;
    struct finding *findings;
    size_t count;
    int64_t search;
    struct map paths;       /* of the differences, each with its `told` */
    struct map descendants; /* by two cells' rows, 1 if the first took data from the second */
};

struct staleness *staleness_new(struct graph *graph)
{
    struct staleness *staleness = xcalloc(1, sizeof *staleness);
    staleness->graph = graph;
    staleness->scope = scope_new(ledger_workspace(graph->ledger), &staleness->no_settings);
    return staleness;
}

void staleness_heed(struct staleness *staleness, const struct settings *settings)
{
    scope_destroy(staleness->scope);
    staleness->scope = scope_new(ledger_workspace(staleness->graph->ledger), settings);
}

static void assessment_destroy(struct assessment *assessment)
{
    if (assessment == NULL)
        return;
    free((void *)assessment->causes);
    row_list_free(&assessment->cells);
    free(assessment);
}

void staleness_destroy(struct staleness *staleness)
{
    for (size_t i = 0; i < staleness->count; i++) {
        free(staleness->findings[i].differences);
        assessment_destroy(staleness->findings[i].assessments[0]);
        assessment_destroy(staleness->findings[i].assessments[1]);
    }
    free(staleness->findings);
    scope_destroy(staleness->scope);
    map_free(&staleness->paths);
    map_free(&staleness->descendants);
    free(staleness);
}

/* Valid until the graph grows. */
static struct finding *finding_of(struct staleness *staleness, const struct node *node)
{
    while (staleness->count < staleness->graph->count)
        ARRAY_ADD(staleness->findings, staleness->count, (struct finding){0});
    return &staleness->findings[node->number];
}

enum likeness staleness_compare(struct staleness *staleness, const struct node *file)
{
    struct finding *finding = finding_of(staleness, file);
    if (!finding->is_compared)
        finding->likeness = content_compare(ledger_workspace(staleness->graph->ledger),
                                            file->file.path, &file->file.version);
    finding->is_compared = true;
    return finding->likeness;
}

const char *likeness_phrase(enum likeness likeness)
{
    static const char *const phrases[] = {[CONTENT_SAME] = "is unchanged",
                                          [CONTENT_CHANGED] = "changed",
                                          [CONTENT_MISSING] = "is missing",
                                          [CONTENT_UNKNOWN] = "may have changed"};
    return phrases[likeness];
}

static const struct node *current_of(struct staleness *staleness, const struct node *file)
{
    if (finding_of(staleness, file)->current == NULL) {
        struct graph *graph = staleness->graph;
        const struct node *current =
            graph_add_file(graph, ledger_latest_made_version(graph->ledger, file->file.path));
        finding_of(staleness, file)->current = current ? current : file;
    }
    return finding_of(staleness, file)->current;
}

static struct cause *add_difference(struct staleness *staleness, const struct node *input,
                                    const char *path, enum change change, int64_t changer)
{
    struct finding *finding = finding_of(staleness, input);
    int64_t *told = map_number(&staleness->paths, path);
    struct difference difference = {
        {.input = input, .path = map_key(told), .change = change}, changer, told};
    return &ARRAY_ADD(finding->differences, finding->difference_count, difference)->cause;
}

static bool is_database(const struct staleness *staleness, const char *path)
{
    char head[sizeof "SQLite format 3"] = "";
    struct safe_path place;
    safe_path_find(&place, ledger_workspace(staleness->graph->ledger)->root, path);
    int fd = safe_path_open(&place);
    bool has_head = fd >= 0 && read(fd, head, sizeof head - 1) > 0;
    fs_close(&fd);
    safe_path_close(&place);
    return text_ends_with(path, "-wal") ||
           (has_head && (text_is(head, "SQLite format 3") || text_is(head + 8, "DUCK@")));
}

static void examine_file(struct staleness *staleness, const struct node *file)
{
    struct ledger *ledger = staleness->graph->ledger;
    const char *path = file->file.path;
    enum likeness likeness = staleness_compare(staleness, file);
    if (likeness == CONTENT_SAME || file->file.version.keeping == KEEPING_REPORTED)
        return;
    if (likeness == CONTENT_MISSING) {
        if (node_maker(file) == NULL)
            add_difference(staleness, file, path, CHANGE_MISSING,
                           ledger_cell_of_capture(ledger, ledger_latest_change(ledger, path)));
        return;
    }
    const struct node *current = current_of(staleness, file);
    bool is_rewritten = current->row > file->row && node_maker(current) != NULL &&
                        staleness_compare(staleness, current) == CONTENT_SAME;
    add_difference(staleness, file, path,
                   likeness == CONTENT_CHANGED ? CHANGE_CHANGED : CHANGE_UNKNOWN,
                   is_rewritten ? ledger_cell_of_capture(ledger, node_maker(current)->capture) : 0)
        ->is_database = is_database(staleness, path);
}

/* A cell that was run again counts as the same cell. */
static bool took_data_from(struct graph *graph, int64_t cell, const struct node *looker)
{
    const struct node *start = graph_add_cell(graph, cell);
    bool *is_met = xcalloc(graph->count, sizeof(bool));
    struct row_list met = {0};
    bool is_found = false;
    if (start != NULL)
        row_list_add(&met, (int64_t)start->number);
    for (size_t i = 0; i < met.count && !is_found; i++) {
        const struct node *node = graph->nodes[met.rows[i]];
        is_found = node == looker || (node->record != NULL && looker->record != NULL &&
                                      text_is(node->record->code, looker->record->code));
        for (size_t j = 0; j < node->link_count; j++) {
            size_t source = node->links[j].source->number;
            bool has_data = node->links[j].kind != LINK_IMPORT;
            if (has_data && !is_met[source])
                row_list_add(&met, (int64_t)source);
            is_met[source] |= has_data;
        }
    }
    row_list_free(&met);
    free(is_met);
    return is_found;
}

static bool descends_from(struct staleness *staleness, int64_t cell, const struct node *looker)
{
    char *key = xasprintf("%lld %zu", (long long)cell, looker->number);
    int64_t *known = map_number(&staleness->descendants, key);
    free(key);
    if (*known == 0)
        *known = took_data_from(staleness->graph, cell, looker) ? 1 : -1;
    return *known > 0;
}

struct examination {
    struct staleness *staleness;
    const struct node *lookup;
    bool is_filtered;
};

static void note_lookup(void *context, const char *path, enum change change, uint32_t mode)
{
    const struct examination *examination = context;
    const struct node *lookup = examination->lookup;
    struct ledger *ledger = examination->staleness->graph->ledger;
    int64_t capture = ledger_latest_change(ledger, path);
    /* What a cell made before the look can only have been removed, or changed by someone else. */
    bool may_explain = change == CHANGE_MISSING || capture >= lookup->looker->capture;
    int64_t changer = may_explain ? ledger_cell_of_capture(ledger, capture) : 0;
    bool is_passed_over = examination->is_filtered && !text_is(path, lookup->lookup.path) &&
                          !listing_may_pick(lookup, path, mode);
    if (changer == 0 ||
        !(is_passed_over || descends_from(examination->staleness, changer, lookup->looker)))
        add_difference(examination->staleness, lookup, path, change, changer)->is_folder =
            S_ISDIR(mode);
}

static void examine_lookup(struct staleness *staleness, const struct node *lookup)
{
    bool is_filtered = lookup->lookup.kind == LOOKUP_LISTING && listing_is_filtered(lookup);
    lookup_compare(staleness->graph, staleness->scope, lookup, note_lookup,
                   &(struct examination){staleness, lookup, is_filtered});
}

static bool was_reached(struct staleness *staleness, const struct node *node)
{
    return node != NULL && finding_of(staleness, node)->search == staleness->search;
}

static void add_causes(struct staleness *staleness, const struct node *input,
                       struct assessment *assessment)
{
    if (!finding_of(staleness, input)->is_examined && input->kind == NODE_FILE)
        examine_file(staleness, input);
    else if (!finding_of(staleness, input)->is_examined)
        examine_lookup(staleness, input);
    struct finding *finding = finding_of(staleness, input);
    finding->is_examined = true;
    for (size_t i = 0; i < finding->difference_count; i++) {
        const struct difference *difference = &finding->differences[i];
        if (*difference->told == staleness->search ||
            (difference->changer != 0 &&
             was_reached(staleness, graph_find(staleness->graph, NODE_CELL, difference->changer))))
            continue;
        *difference->told = staleness->search;
        ARRAY_ADD(assessment->causes, assessment->cause_count, &difference->cause);
    }
}

static void reach_sources(struct staleness *staleness, const struct node *node,
                          struct row_list *reached)
{
    for (size_t i = 0; i < node->link_count; i++) {
        const struct node *source = node->links[i].source;
        if (node->links[i].kind != LINK_IMPORT && !was_reached(staleness, source)) {
            finding_of(staleness, source)->search = staleness->search;
            row_list_add(reached, (int64_t)source->number);
        }
    }
}

/* The version whose making stands behind a file that was read. */
static const struct node *standing_for(struct staleness *staleness, const struct node *file)
{
    if (node_maker(file) == NULL)
        return file;
    const struct node *current = current_of(staleness, file);
    const char *sha256 = file->file.version.sha256;
    return sha256[0] != '\0' && strcmp(sha256, current->file.version.sha256) == 0 ? current : file;
}

static struct assessment *search_behind(struct staleness *staleness, const struct node *root)
{
    struct graph *graph = staleness->graph;
    struct assessment *assessment = xcalloc(1, sizeof *assessment);
    struct row_list reached = {0};
    staleness->search++;
    if (root->kind == NODE_FILE) {
        reach_sources(staleness, root, &reached);
    } else {
        finding_of(staleness, root)->search = staleness->search;
        row_list_add(&reached, (int64_t)root->number);
    }
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = graph->nodes[reached.rows[i]];
        reach_sources(staleness, node->kind == NODE_FILE ? standing_for(staleness, node) : node,
                      &reached);
        if (node->kind == NODE_CELL || node->kind == NODE_BACKGROUND)
            row_list_add(&assessment->cells, reached.rows[i]);
    }
    /* Files come first, so that one that is gone is not told as a name of its folder. */
    static const enum node_kind inputs[] = {NODE_FILE, NODE_LOOKUP};
    for (size_t kind = 0; kind < COUNT_OF(inputs); kind++)
        for (size_t i = 0; i < reached.count; i++)
            if (graph->nodes[reached.rows[i]]->kind == inputs[kind])
                add_causes(staleness, graph->nodes[reached.rows[i]], assessment);
    row_list_free(&reached);
    return assessment;
}

const struct assessment *staleness_assess(struct staleness *staleness, const struct node *root)
{
    bool is_made = root->kind == NODE_FILE && node_maker(root) != NULL;
    const struct node *owner = is_made ? node_maker(root) : root;
    if (finding_of(staleness, owner)->assessments[is_made] == NULL) {
        struct assessment *assessment = search_behind(staleness, root);
        finding_of(staleness, owner)->assessments[is_made] = assessment;
    }
    return finding_of(staleness, owner)->assessments[is_made];
}

static char *describe(const struct cause *cause, const struct path_group *group)
{
    static const char *const phrases[CHANGE_COUNT][2] = {
        [CHANGE_CHANGED] = {"changed", "changed"},
        [CHANGE_MISSING] = {"is missing", "are missing"},
        [CHANGE_UNKNOWN] = {"may have changed", "may have changed"},
        [CHANGE_NEW] = {"is new", "are new"}};
    bool is_repointed = cause->input->kind == NODE_LOOKUP && cause->change == CHANGE_CHANGED &&
                        cause->input->lookup.kind == LOOKUP_LINK && group->count == 1;
    return xasprintf("%s%s %s%s", group->label, cause->is_folder && group->count == 1 ? "/" : "",
                     is_repointed ? "points elsewhere" : phrases[cause->change][group->count > 1],
                     cause->is_database ? " (a database, so an unrelated change may be the cause)"
                                        : "");
}

void assessment_describe(const struct assessment *assessment, size_t limit, struct strv *phrases)
{
    struct summary summary = {0};
    for (size_t i = 0; i < assessment->cause_count; i++) {
        const struct cause *cause = assessment->causes[i];
        summary_add(&summary, cause->path, cause->change + (cause->is_database ? CHANGE_COUNT : 0));
    }
    summary_group(&summary, limit, "files");
    for (size_t i = 0; i < summary.count; i++)
        strv_push(phrases,
                  describe(assessment->causes[summary.groups[i].first], &summary.groups[i]));
    summary_free(&summary);
}
