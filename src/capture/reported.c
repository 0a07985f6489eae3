#include "capture/reported.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"

enum { MOST_PATHS = 256, MOST_CHARACTERS = 1024 };

static bool is_valid_path(const json_t *value)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    return text != NULL && size > 0 && strlen(text) == size &&
           text_characters(text, size) <= MOST_CHARACTERS;
}

static void follow(struct buf *path, const char *steps)
{
    for (; *steps != '\0'; steps += strspn(steps, "/")) {
        size_t size = strcspn(steps, "/");
        const char *slash = strrchr(buf_text(path), '/');
        if (size > 2 || strncmp(steps, "..", size) != 0)
            buf_printf(path, "/%.*s", (int)size, steps);
        else if (size == 2 && slash != NULL)
            buf_resize(path, (size_t)(slash - path->data));
        steps += size;
    }
}

bool reported_parse(const json_t *list, const struct workspace *workspace, const char *folder,
                    struct strv *paths)
{
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count > MOST_PATHS)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!is_valid_path(json_array_get(list, i)))
            return false;
    for (size_t i = 0; i < count; i++) {
        const char *given = json_string_value(json_array_get(list, i));
        struct buf path = {0};
        if (given[0] != '/')
            follow(&path, folder);
        follow(&path, given);
        const char *inside = fs_path_within(workspace->root, buf_text(&path));
        strv_add(paths, inside && *inside ? inside : path.size > 0 ? path.data : "/");
        buf_free(&path);
    }
    return true;
}
