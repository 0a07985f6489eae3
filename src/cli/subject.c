#include "cli/subject.h"

#include <stdlib.h>
#include <string.h>

struct node *subject_find(struct cli *cli, struct graph *graph, const char *path,
                          const char *version)
{
    if (*path == '\0') {
        cli_fail("That is the workspace; name a file in it.");
        return NULL;
    }
    if (ledger_latest_version(cli->ledger, path) == 0) {
        cli_fail("No recorded cell has read or written %s; " LIST_FILES_HINT ".", path);
        return NULL;
    }
    int64_t id = version ? cli_find_version(cli, path, version)
                         : ledger_latest_made_version(cli->ledger, path);
    if (version != NULL && id == 0)
        return NULL;
    struct node *file = graph_add_file(graph, id);
    if (file != NULL && node_maker(file) != NULL)
        return file;
    cli_fail("%s is an input: no recorded cell wrote %s. `cellgate impact %s` shows what was made "
             "from it.",
             path, version ? "that version" : "what it holds", cli->operands.items[0]);
    return NULL;
}

const char *subject_maker_id(const struct node *file)
{
    const struct node *maker = node_maker(file);
    return maker && maker->record ? maker->record->cell_id : NULL;
}

void subject_add_path(struct buf *out, const char *key, const char *path)
{
    json_add_key(out, key);
    if (path == NULL)
        buf_puts(out, "null");
    else
        json_add_path(out, *path ? path : ".");
}

void subject_add_json(struct buf *out, const struct node *file)
{
    const struct version *version = &file->file.version;
    subject_add_path(out, "path", file->file.path);
    json_add_count_member(out, "version", file->row);
    json_add_text_member(out, "sha256", version->sha256[0] ? version->sha256 : NULL);
    json_add_count_member(out, "size", version->fingerprint.size);
    json_add_text_member(out, "cell_id", subject_maker_id(file));
}

char *subject_distrust(const struct cli *cli, bool trust)
{
    if (ledger_is_trusted(cli->ledger) || (trust && !cli_is_confined()))
        return NULL;
    return xasprintf("This ledger was not made here by your own kernels, so its code could be "
                     "anyone's. %s",
                     cli_is_confined() ? "A sandboxed kernel cannot choose to trust it."
                                       : "Read the cells first, then add --trust.");
}
