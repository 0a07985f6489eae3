/*
 * Where a path leads, and through which symbolic links. Resolving a path costs more than the call
 * that named it, so what each folder resolved to is remembered: until the epoch ends, a traced
 * process renames something or makes a link, or this one changes the folder that it starts from.
 */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "trace/tracer.h"

enum {
    FOLDER_SLOTS = 512,
    LONGEST_REMEMBERED = 500,
    MOST_LINKS = 40,
    ROOM_FOR_TARGETS = 1024,
    /* no more, for the sake of small stacks */ BEING_WRITTEN = 1
};

/* Whoever finds the same key before and after reading a slot has read what belongs to that key. */
static struct folder_slot {
    _Atomic uint64_t key;
    uint16_t size;
    bool of_workspace;
    char path[LONGEST_REMEMBERED];
} folders[FOLDER_SLOTS];

static _Atomic uint32_t moves;
static pid_t owner; /* of this memory, which the child of a vfork only borrows */
static THREAD_LOCAL bool moved_while_borrowed;

void own_memory(void)
{
    if (gateway.stepped_aside)
        return;
    owner = getpid();
    moves++;
}

void places_begin(void)
{
    own_memory();
    pthread_atfork(NULL, NULL, own_memory);
}

static bool is_vfork_child(void)
{
    return getpid() != owner;
}

void forget_working_folder(void)
{
    if (is_vfork_child())
        moved_while_borrowed = true;
    else
        moves++;
}

uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

uint64_t mix_bytes(uint64_t hash, const char *bytes, size_t size)
{
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return mix(hash, word);
}

/* 0 when nothing may be remembered. */
static uint64_t key_of(int start, const char *path, size_t size, bool to_read)
{
    if (moved_while_borrowed && is_vfork_child())
        return 0;
    moved_while_borrowed = false;
    uint64_t key = mix(gateway.area->epoch, (uint64_t)gateway.area->renames << 1 | to_read);
    if (size == 0 || path[0] != '/')
        key = mix(mix(key, (uint64_t)start), start == AT_FDCWD ? moves : descriptor_age(start));
    return mix_bytes(key, path, size) | UINT64_C(1) << 63;
}

static bool recall(uint64_t key, struct place *place)
{
    const struct folder_slot *slot = &folders[key % FOLDER_SLOTS];
    if (key == 0 || slot->key != key)
        return false;
    place->size = slot->size < LONGEST_REMEMBERED ? slot->size : 0;
    place->of_workspace = slot->of_workspace;
    memcpy(place->path, slot->path, place->size);
    place->path[place->size] = '\0';
    atomic_thread_fence(memory_order_acquire);
    return slot->key == key;
}

static void remember(uint64_t key, const struct place *place)
{
    struct folder_slot *slot = &folders[key % FOLDER_SLOTS];
    if (key == 0 || place->size >= LONGEST_REMEMBERED ||
        atomic_exchange(&slot->key, BEING_WRITTEN) == BEING_WRITTEN)
        return;
    slot->size = (uint16_t)place->size;
    slot->of_workspace = place->of_workspace;
    memcpy(slot->path, place->path, place->size);
    slot->key = key;
}

/* While a place is worked out, the root is "". */
static void cut(struct place *place, size_t size)
{
    place->size = size;
    place->path[size] = '\0';
}

static bool extend(struct place *place, const char *name, size_t size)
{
    if (place->size + 1 + size >= PATH_MAX)
        return false;
    place->path[place->size] = '/';
    memcpy(place->path + place->size + 1, name, size);
    cut(place, place->size + 1 + size);
    return true;
}

static void go_up(struct place *place)
{
    const char *slash = strrchr(place->path, '/');
    cut(place, slash ? (size_t)(slash - place->path) : 0);
}

static bool begin_at(int start, struct place *place)
{
    uint64_t key = key_of(start, "", 0, false);
    if (recall(key, place))
        return true;
    if (!path_of_descriptor(start, place->path))
        return false;
    cut(place, place->path[1] == '\0' ? 0 : strlen(place->path));
    place->of_workspace = in_workspace(place->path);
    remember(key, place);
    return true;
}

struct walk {
    int start;
    const char *path;
    size_t size;
    const char *destination; /* once it is known, each link is reported as leading there */
    mode_t type;             /* of the destination */
    int links;
    bool broken; /* a name was missing, so the rest went by its text */
};

/* `room` ends with the `*left` bytes that are yet to be walked. A link's target goes before them.
 */
static bool follow(struct walk *walk, struct place *place, char *room, size_t *left)
{
    size_t spare = walk->size + ROOM_FOR_TARGETS - *left - 1;
    long size = walk->broken ? -1 : RAW(SYS_readlinkat, AT_FDCWD, place->path, room, spare);
    if (size <= 0) {
        walk->broken |= errno != EINVAL;
        return true;
    }
    if ((size_t)size >= spare) {
        report_effect(TRACE_LOST_EVENT);
        return false;
    }
    walk->broken = ++walk->links > MOST_LINKS;
    place->of_workspace |= in_workspace(place->path);
    if (walk->destination != NULL)
        send_event(TRACE_LINK_FOLLOWED, &(struct stat){.st_mode = walk->type}, place->path,
                   walk->destination, false);
    if (room[0] == '/')
        cut(place, 0);
    else
        go_up(place);
    room[spare] = '/';
    memmove(room + spare - size, room, (size_t)size);
    *left += (size_t)size + 1;
    return true;
}

static SELDOM bool walk_to(struct walk *walk, struct place *place)
{
    size_t left = walk->size;
    if (left >= PATH_MAX)
        return false;
    char *room = alloca(left + ROOM_FOR_TARGETS);
    const char *end = mempcpy(room + ROOM_FOR_TARGETS, walk->path, left);
    if (left > 0 && walk->path[0] == '/')
        cut(place, 0);
    else if (!begin_at(walk->start, place))
        return false;
    place->of_workspace = walk->broken = false;
    walk->links = 0;
    while (left > 0) {
        const char *name = end - left;
        const char *slash = memchr(name, '/', left);
        size_t size = slash ? (size_t)(slash - name) : left;
        left -= size + (slash != NULL);
        if (size == 2 && memcmp(name, "..", size) == 0)
            go_up(place);
        else if (size > 1 || (size == 1 && *name != '.'))
            if (!extend(place, name, size) || !follow(walk, place, room, &left))
                return false;
    }
    place->of_workspace |= in_workspace(place->path);
    return true;
}

static SELDOM void report_links(struct walk walk, const struct place *end)
{
    struct place again;
    walk.destination = end->path;
    walk_to(&walk, &again);
}

static bool resolve(struct walk *walk, bool to_read, struct place *place)
{
    if (!walk_to(walk, place))
        return false;
    if (walk->links > 0 && place->size > 0 && (to_read || place->of_workspace))
        report_links(*walk, place);
    return true;
}

static bool is_of_system(const char *path)
{
    return (strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
            strncmp(path, "/sys/", strlen("/sys/")) == 0 ||
            strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0) &&
           !in_workspace(path);
}

bool locate_target(int start, const char *path, mode_t type, bool to_read, struct place *place)
{
    struct walk walk = {.start = start, .path = path, .size = strlen(path), .type = type};
    return !is_of_system(path) && resolve(&walk, to_read, place) && place->size > 0;
}

bool locate_name(int start, const char *path, bool to_read, struct place *place)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t size = strlen(name);
    if (size <= 2 && strncmp(name, "..", size) == 0)
        return path[0] != '\0' && locate_target(start, path, S_IFDIR, to_read, place);
    struct walk walk = {
        .start = start, .path = path, .size = (size_t)(name - path), .type = S_IFDIR};
    uint64_t key = key_of(start, path, walk.size, to_read);
    if (!recall(key, place)) {
        if (is_of_system(path) || !resolve(&walk, to_read, place))
            return false;
        if (!walk.broken)
            remember(key, place);
    }
    return extend(place, name, size);
}
