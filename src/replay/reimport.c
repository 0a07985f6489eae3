#include "replay/reimport.h"

#include <stdlib.h>

#include "base/text.h"

static bool read_other_version(const struct node *cell, const struct node *file)
{
    for (size_t i = 0; i < cell->link_count; i++) {
        const struct node *other = cell->links[i].source;
        if (other->kind == NODE_FILE && other != file && text_is(other->file.path, file->file.path))
            return true;
    }
    return false;
}

static void forget_module(struct replayer *replayer, const char *path)
{
    struct buf code = {0};
    buf_puts(&code, "(lambda modules, path: [modules.pop(name) for name, module in"
                    " list(modules.items()) if type(module) is type(modules['sys']) and"
                    " str(vars(module).get('__file__')).endswith('/' + path)] and None or None)"
                    "(__import__('sys').modules, ");
    json_add_text(&code, path);
    buf_putc(&code, ')');
    struct record *record = record_new();
    record->code_size = code.size;
    record->code = buf_take(&code);
    free(replayer_run(replayer, record).detail);
    record_unref(record);
}

void reimport_prepare(struct replayer *replayer, struct node *const *cells, const struct node *cell)
{
    for (size_t i = 0; i < cell->link_count && cell->record->language == LANGUAGE_PYTHON; i++) {
        const struct node *file = cell->links[i].source;
        if (file->kind != NODE_FILE || cell->links[i].kind == LINK_LOADED ||
            !text_ends_with(file->file.path, ".py"))
            continue;
        bool was_edited = false;
        for (struct node *const *earlier = cells; *earlier != cell && !was_edited; earlier++)
            was_edited = !text_is((*earlier)->record->generation_id, cell->record->generation_id) &&
                         read_other_version(*earlier, file);
        if (was_edited)
            forget_module(replayer, file->file.path);
    }
}
