/*
 * A packed lookup is a byte for its kind, with CHANGED added, its mode in two bytes, its name and a
 * NUL. A stat goes on with its size and time in eight bytes each, a link with its target and a NUL,
 * and a listing with its names and a NUL. Numbers have their lowest byte first. Each name of a
 * listing is a letter for its type, the name and a NUL.
 */
#include "record/lookups.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"

enum { CHANGED = 0x80, MODE_SIZE = 2, TYPE_SHIFT = 12, FIRST_TYPE_LETTER = 'a' };

void listing_add(struct buf *names, const char *name, uint32_t mode)
{
    buf_putc(names, (char)(FIRST_TYPE_LETTER + ((mode & S_IFMT) >> TYPE_SHIFT)));
    buf_add(names, name, strlen(name) + 1);
}

bool listing_next(const char **names, struct listed_name *entry)
{
    if (**names == '\0')
        return false;
    *entry =
        (struct listed_name){*names + 1, (uint32_t)(**names - FIRST_TYPE_LETTER) << TYPE_SHIFT};
    *names += strlen(*names) + 1;
    return true;
}

/* Up to the NUL that ends them, or past `end` when there is none. */
static const char *skip_names(const char *names, const char *end)
{
    while (names < end && *names != '\0')
        names += strlen(names) + 1;
    return names;
}

struct lookup_folder *lookups_add_folder(struct lookups *lookups, const char *path)
{
    return ARRAY_ADD(lookups->folders, lookups->folder_count,
                     (struct lookup_folder){.path = xstrdup(path)});
}

static void pack_number(struct buf *packed, uint64_t number, size_t size)
{
    unsigned char bytes[sizeof number];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(number >> (8 * i));
    buf_add(packed, bytes, size);
}

static uint64_t unpack_number(const char **at, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint64_t)(unsigned char)*(*at)++ << (8 * i);
    return number;
}

void lookups_pack(struct buf *packed, const struct lookup *lookup)
{
    pack_number(packed, lookup->kind | (lookup->changed ? CHANGED : 0), 1);
    pack_number(packed, lookup->mode, MODE_SIZE);
    buf_add(packed, lookup->path, strlen(lookup->path) + 1);
    if (lookup->kind == LOOKUP_STAT) {
        pack_number(packed, (uint64_t)lookup->size, sizeof lookup->size);
        pack_number(packed, (uint64_t)lookup->mtime_ns, sizeof lookup->mtime_ns);
    } else if (lookup->kind == LOOKUP_LINK) {
        buf_add(packed, lookup->target, strlen(lookup->target) + 1);
    } else if (lookup->kind == LOOKUP_LISTING) {
        const char *end = lookup->names;
        while (*end != '\0')
            end += strlen(end) + 1;
        buf_add(packed, lookup->names, (size_t)(end - lookup->names) + 1);
    }
}

/* False at the end, and where a damaged ledger cuts a lookup short. A NUL lies at `end`. */
static bool unpack(const char **at, const char *end, struct lookup *lookup)
{
    if (end - *at <= 1 + MODE_SIZE)
        return false;
    uint64_t first = unpack_number(at, 1);
    *lookup = (struct lookup){.kind = first & ~(uint64_t)CHANGED, .changed = first & CHANGED};
    lookup->mode = (uint32_t)unpack_number(at, MODE_SIZE);
    lookup->path = *at;
    *at += strlen(*at) + 1;
    if (*at > end || lookup->kind >= LOOKUP_KIND_COUNT)
        return false;
    if (lookup->kind == LOOKUP_STAT) {
        if ((size_t)(end - *at) < sizeof lookup->size + sizeof lookup->mtime_ns)
            return false;
        lookup->size = (int64_t)unpack_number(at, sizeof lookup->size);
        lookup->mtime_ns = (int64_t)unpack_number(at, sizeof lookup->mtime_ns);
    } else if (lookup->kind == LOOKUP_LINK) {
        lookup->target = *at;
        *at += strlen(*at) + 1;
    } else if (lookup->kind == LOOKUP_LISTING) {
        lookup->names = *at;
        const char *last = skip_names(*at, end);
        if (last >= end)
            return false;
        *at = last + 1;
    }
    return *at <= end;
}

void lookups_each(const struct lookups *lookups, lookup_visit_fn *visit, void *context)
{
    struct buf path = {0};
    for (size_t i = 0; i < lookups->folder_count; i++) {
        const struct lookup_folder *folder = &lookups->folders[i];
        const char *at = buf_text(&folder->packed);
        const char *end = at + folder->packed.size;
        bool needs_slash = folder->path[0] != '\0' && !text_ends_with(folder->path, "/");
        for (struct lookup lookup; unpack(&at, end, &lookup);) {
            path.size = 0;
            buf_puts(&path, folder->path);
            if (needs_slash && lookup.path[0] != '\0')
                buf_putc(&path, '/');
            buf_puts(&path, lookup.path);
            lookup.path = buf_text(&path);
            visit(context, &lookup);
        }
    }
    buf_free(&path);
}

struct filter {
    lookup_keep_fn *keeps;
    void *context;
    size_t folder_size;
    struct buf packed;
};

static void pack_if_kept(void *context, const struct lookup *lookup)
{
    struct filter *filter = context;
    struct lookup named = *lookup;
    named.path += filter->folder_size;
    named.path += *named.path == '/';
    if (filter->keeps(filter->context, lookup))
        lookups_pack(&filter->packed, &named);
}

void lookups_filter(struct lookups *lookups, lookup_keep_fn *keeps, void *context)
{
    struct lookups kept = {0};
    for (size_t i = 0; i < lookups->folder_count; i++) {
        struct lookup_folder *folder = &lookups->folders[i];
        struct filter filter = {keeps, context, strlen(folder->path), {0}};
        lookups_each(&(struct lookups){folder, 1}, pack_if_kept, &filter);
        if (filter.packed.size > 0)
            lookups_add_folder(&kept, folder->path)->packed = filter.packed;
    }
    lookups_free(lookups);
    *lookups = kept;
}

static bool is_same_folder(const struct lookup_folder *one, const struct lookup_folder *other)
{
    return one->packed.size == other->packed.size && strcmp(one->path, other->path) == 0 &&
           memcmp(buf_text(&one->packed), buf_text(&other->packed), one->packed.size) == 0;
}

void lookups_merge(struct lookups *lookups, const struct lookups *more)
{
    size_t count = lookups->folder_count;
    for (size_t i = 0; i < more->folder_count; i++) {
        const struct lookup_folder *folder = &more->folders[i];
        size_t at = 0;
        while (at < count && !is_same_folder(&lookups->folders[at], folder))
            at++;
        if (at == count)
            buf_add(&lookups_add_folder(lookups, folder->path)->packed, buf_text(&folder->packed),
                    folder->packed.size);
    }
}

const char *lookup_type_name(uint32_t mode)
{
    switch (mode & S_IFMT) {
    case 0:
        return "nothing";
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "folder";
    case S_IFLNK:
        return "link";
    default:
        return "other";
    }
}

enum member { LISTED, TESTED, FOLLOWED, MEMBER_COUNT };

struct members {
    struct buf items[MEMBER_COUNT];
    size_t counts[MEMBER_COUNT];
    size_t limit;
};

static void add_item(void *context, const struct lookup *lookup)
{
    static const enum member member_of[] = {LISTED, TESTED, TESTED, FOLLOWED};
    struct members *members = context;
    enum member member = member_of[lookup->kind];
    struct buf *out = &members->items[member];
    if (members->counts[member]++ >= members->limit)
        return;
    buf_puts(out, out->size > 0 ? "," : "");
    if (member == LISTED) {
        json_add_path(out, lookup->path[0] ? lookup->path : ".");
        return;
    }
    buf_putc(out, '{');
    json_add_key(out, "path");
    json_add_path(out, lookup->path);
    if (member == TESTED) {
        json_add_text_member(out, "found", lookup_type_name(lookup->mode));
    } else {
        json_add_key(out, "target");
        json_add_path(out, lookup->target);
    }
    buf_putc(out, '}');
}

void lookups_add_json(struct buf *out, const struct lookups *lookups, size_t limit)
{
    static const char *const keys[] = {"folders_listed", "paths_tested", "links_followed"};
    struct members members = {.limit = limit};
    lookups_each(lookups, add_item, &members);
    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        json_add_key(out, keys[i]);
        buf_putc(out, '[');
        buf_puts(out, buf_text(&members.items[i]));
        buf_putc(out, ']');
        buf_free(&members.items[i]);
    }
}

void lookups_free(struct lookups *lookups)
{
    for (size_t i = 0; i < lookups->folder_count; i++) {
        free(lookups->folders[i].path);
        buf_free(&lookups->folders[i].packed);
    }
    free(lookups->folders);
    *lookups = (struct lookups){0};
}
