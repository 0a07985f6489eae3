#include "sandbox/mounts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/fs.h"
#include "sandbox/host.h"

void mounts_add_exact(struct mounts *mounts, enum mount_kind kind, const char *source,
                      const char *path)
{
    ARRAY_ADD(mounts->items, mounts->count,
              (struct mount_entry){xstrdup(path), xstrdup(source), kind});
}

void mounts_add(struct mounts *mounts, enum mount_kind kind, const char *path)
{
    char *real = path ? realpath(path, NULL) : NULL;
    if (real != NULL)
        mounts_add_exact(mounts, kind, real, real);
    free(real);
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].path);
        free(mounts->items[i].source);
    }
    free(mounts->items);
    *mounts = (struct mounts){0};
}

/* A folder comes before what it holds, and the winning entry of a path before the others. */
static int compare_entries(const void *left, const void *right)
{
    const struct mount_entry *a = left;
    const struct mount_entry *b = right;
    int order = strcmp(a->path, b->path);
    return order != 0 ? order : (int)b->kind - (int)a->kind;
}

struct builder {
    struct strv *arguments;
    struct mounts made;
    struct strv to_seal; /* made read-only last, once the mount points inside them exist */
};

static const struct mount_entry *holder_of(const struct builder *builder, const char *path)
{
    size_t i = builder->made.count - 1;
    while (i > 0 && fs_path_within(builder->made.items[i].path, path) == NULL)
        i--;
    return &builder->made.items[i];
}

static void make(struct builder *builder, enum mount_kind kind, const char *source,
                 const char *path)
{
    struct stat status;
    if (kind == MOUNT_READ_ONLY || kind == MOUNT_WRITABLE) {
        const char *option = kind == MOUNT_WRITABLE ? "--bind" : "--ro-bind";
        strv_add_each(builder->arguments, option, source, path, NULL);
    } else if (stat(source, &status) == 0 && !S_ISDIR(status.st_mode)) {
        strv_add_each(builder->arguments, "--ro-bind", "/dev/null", path, NULL);
    } else {
        strv_add_each(builder->arguments, "--tmpfs", path, NULL);
        if (kind == MOUNT_HIDDEN)
            strv_add(&builder->to_seal, path);
    }
    mounts_add_exact(&builder->made, kind, source, path);
}

/*
 * The folders that lead to a mount inside a private one are made read-only. Otherwise a file
 * written beside a workspace in /tmp would seem saved, and be lost.
 */
static void seal_approach(struct builder *builder, const char *private, const char *path)
{
    const char *slash = strchr(fs_path_within(private, path), '/');
    if (slash == NULL)
        return;
    char *top = xmemdup(path, (size_t)(slash - path));
    make(builder, MOUNT_HIDDEN, top, top);
    free(top);
}

static void place(struct builder *builder, const struct mount_entry *entry)
{
    const struct mount_entry *holder = holder_of(builder, entry->path);
    bool out_of_sight = holder->kind == MOUNT_PRIVATE || holder->kind == MOUNT_HIDDEN;
    bool writable = holder->kind == MOUNT_WRITABLE;
    enum mount_kind kind = entry->kind;
    if (kind == MOUNT_LINK && holder->kind == MOUNT_PRIVATE)
        strv_add_each(builder->arguments, "--symlink", entry->source, entry->path, NULL);
    if (kind == MOUNT_LINK || (kind == MOUNT_IN_VIEW && !out_of_sight) ||
        (kind == MOUNT_PINNED && !writable) ||
        (kind == MOUNT_READ_ONLY && !out_of_sight && !writable) ||
        (kind == MOUNT_HIDDEN && out_of_sight))
        return;
    if (holder->kind == MOUNT_PRIVATE)
        seal_approach(builder, holder->path, entry->path);
    if (kind == MOUNT_IN_VIEW || kind == MOUNT_PINNED)
        kind = writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY;
    make(builder, kind, entry->source, entry->path);
}

void mounts_add_arguments(struct mounts *mounts, struct strv *arguments)
{
    struct builder builder = {.arguments = arguments};
    make(&builder, MOUNT_READ_ONLY, "/", "/");
    strv_add_each(arguments, "--dev", "/dev", "--proc", "/proc", NULL);
    /* bubblewrap does not always cover these itself. */
    strv_add_each(arguments, "--ro-bind-try", HOST_KERNEL_SETTINGS, HOST_KERNEL_SETTINGS, NULL);
    mounts_add_exact(&builder.made, MOUNT_HIDDEN, "/dev", "/dev");
    qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_entries);
    for (size_t i = 0; i < mounts->count; i++)
        if (i == 0 || strcmp(mounts->items[i].path, mounts->items[i - 1].path) != 0)
            place(&builder, &mounts->items[i]);
    for (size_t i = 0; i < builder.to_seal.count; i++)
        strv_add_each(arguments, "--remount-ro", builder.to_seal.items[i], NULL);
    mounts_free(&builder.made);
    strv_free(&builder.to_seal);
}
