/*
 * Shared libraries. The loader opens them without calling any wrapper, so those of the workspace
 * are found in its list: when the process starts, when a library is initialised, and at dlopen.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "trace/tracer.h"

enum { SEEN_SLOTS = 4096, MOST_REMEMBERED = 64, LONGEST_REMEMBERED = 512 };

/* The loader's lock, which dl_iterate_phdr holds, guards these. */
static struct library {
    uint64_t key;
    uint64_t name;
    unsigned long long batch; /* equal for libraries that were loaded together */
    struct stat status;
    char path[LONGEST_REMEMBERED];
} libraries[MOST_REMEMBERED];
static size_t library_count;
static uint64_t seen[SEEN_SLOTS];

static uint64_t hash_of(const char *name)
{
    return mix_bytes(0, name, strlen(name));
}

static uint64_t key_of(const struct dl_phdr_info *module)
{
    return mix(hash_of(module->dlpi_name), module->dlpi_addr) | 1;
}

/* The one that holds the key, or else an empty one while there is any. */
static uint64_t *slot_of(uint64_t key)
{
    size_t at = (key >> 1) % SEEN_SLOTS;
    for (size_t tries = 0; seen[at] != 0 && seen[at] != key && tries < SEEN_SLOTS; tries++)
        at = (at + 1) % SEEN_SLOTS;
    return &seen[at];
}

static bool locate_library(const char *name, struct place *place, struct stat *status)
{
    return strchr(name, '/') != NULL && locate_name(AT_FDCWD, name, false, place) &&
           place->of_workspace && raw_stat(AT_FDCWD, name, status, 0) == 0 &&
           locate_target(AT_FDCWD, name, S_IFREG, false, place);
}

static SELDOM void report_library(const struct dl_phdr_info *module)
{
    struct place place;
    struct stat status;
    if (!locate_library(module->dlpi_name, &place, &status))
        return;
    send_event(TRACE_LOADED, &status, place.path, NULL, false);
    if (place.size >= LONGEST_REMEMBERED)
        return;
    struct library *library = &libraries[library_count++ % MOST_REMEMBERED];
    *library =
        (struct library){key_of(module), hash_of(module->dlpi_name), module->dlpi_adds, status, ""};
    memcpy(library->path, place.path, place.size + 1);
}

static int meet(struct dl_phdr_info *module, size_t size, void *report)
{
    uint64_t *slot = slot_of(key_of(module));
    if (report != NULL && *slot != key_of(module))
        report_library(module);
    *slot = key_of(module);
    return 0;
}

void report_new_libraries(void)
{
    int saved = errno;
    if (is_tracing())
        dl_iterate_phdr(meet, seen);
    errno = saved;
}

/* Every library's _init calls this if it exists. A program that is profiled has its own. */
EXPORTED void on_library_init(void) __asm__("__gmon_start__");
void on_library_init(void)
{
    report_new_libraries();
}

/*
 * dlopen tells by its return address whose RUNPATH and $ORIGIN apply, so its wrapper must end in a
 * jump, and exists only where the compiler is sure to make one.
 */
#if defined __x86_64__ || defined __aarch64__
#if __has_attribute(musttail)
#define JUMP __attribute__((musttail)) return
#elif defined __OPTIMIZE__ && !defined __clang__
#pragma GCC optimize("O2", "optimize-sibling-calls")
#define JUMP return
#endif
#endif

#ifdef JUMP
/* A library that was unloaded and built anew may come back under the same name and address. */
static void forget_unloaded(unsigned long long count)
{
    static unsigned long long unloadings;
    if (count == unloadings)
        return;
    unloadings = count;
    memset(seen, 0, sizeof seen);
    dl_iterate_phdr(meet, NULL);
    for (size_t i = 0; i < MOST_REMEMBERED; i++)
        if (*slot_of(libraries[i].key) != libraries[i].key)
            libraries[i].key = 0;
}

/*
 * Opening a library again gives the one that is loaded, whatever has become of its file. So that is
 * reported again, with those that it brought along.
 */
static int report_wanted(struct dl_phdr_info *first, size_t size, void *name)
{
    forget_unloaded(first->dlpi_subs);
    struct place place;
    struct stat status = {0};
    bool found = locate_library(name, &place, &status);
    const struct library *loaded = NULL;
    for (const struct library *each = libraries; each < libraries + MOST_REMEMBERED; each++)
        if (each->key != 0 &&
            (each->name == hash_of(name) || (found && each->status.st_ino == status.st_ino &&
                                             strcmp(each->path, place.path) == 0)))
            loaded = each;
    for (const struct library *each = libraries; loaded && each < libraries + MOST_REMEMBERED;
         each++)
        if (each->key != 0 && each->batch == loaded->batch)
            send_event(TRACE_LOADED, &each->status, each->path, NULL, false);
    if (loaded == NULL && found)
        send_event(TRACE_LOADED, &status, place.path, NULL, false);
    else if (loaded == NULL && strchr(name, '/') != NULL)
        report_test(AT_FDCWD, name, true);
    return 1;
}

static SELDOM void before_load(const char *path, int flags)
{
    if ((flags & RTLD_NOLOAD) || path == NULL || !is_tracing())
        return;
    int saved = errno;
    report_new_libraries();
    dl_iterate_phdr(report_wanted, (void *)path);
    /* Such a library finds libc before the tracer. Some are only tried, and are not installed. */
    if ((flags & RTLD_DEEPBIND) && (path[0] != '/' || RAW(SYS_faccessat, AT_FDCWD, path, 0) == 0))
        report_own_blindness(BLIND_DEEPBIND, path);
    errno = saved;
}

INTERPOSE(void *, dlopen, (const char *path, int flags))
{
    before_load(path, flags);
    /* Before glibc 2.34 a program without libdl has none, and may look for one. */
    if (NEXT(dlopen) == NULL)
        return NULL;
    JUMP NEXT(dlopen)(path, flags);
}

/* Another namespace has a libc of its own, and no tracer. */
INTERPOSE(void *, dlmopen, (Lmid_t space, const char *path, int flags))
{
    before_load(path, flags);
    if (space != LM_ID_BASE && path != NULL)
        report_own_blindness(BLIND_OWN_LIBC, path);
    if (NEXT(dlmopen) == NULL)
        return NULL;
    JUMP NEXT(dlmopen)(space, path, flags);
}
#endif
