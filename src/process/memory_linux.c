#include "process/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/fs.h"

enum { LARGEST_FILE = 1 << 16 };

static const struct hierarchy {
    const char *line; /* how its line in /proc/self/cgroup goes on after the first colon */
    const char *mount;
    const char *limit;
    const char *usage;
    const char *caches[2]; /* which the system gives up before it kills */
} hierarchies[] = {
    {"::/",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\nactive_file ", "\ninactive_file "}},
    {":memory:/",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

/* The number after `label`, or -1. */
static int64_t read_number(const char *folder, const char *name, const char *label)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct buf text = {0};
    const char *at =
        fs_read_file(path, LARGEST_FILE, &text) ? strstr(buf_text(&text), label) : NULL;
    char *end = NULL;
    int64_t number = at ? strtoll(at + strlen(label), &end, 10) : -1;
    number = at != NULL && end == at + strlen(label) ? -1 : number;
    buf_free(&text);
    free(path);
    return number;
}

static int64_t left_in(const struct hierarchy *hierarchy, const char *group)
{
    int64_t limit = read_number(group, hierarchy->limit, "");
    if (limit < 0 || limit > INT64_MAX / 2)
        return INT64_MAX;
    int64_t used = read_number(group, hierarchy->usage, "");
    for (size_t i = 0; i < COUNT_OF(hierarchy->caches); i++) {
        int64_t cache = read_number(group, "memory.stat", hierarchy->caches[i]);
        used -= MAX(cache, 0);
    }
    return limit - MAX(used, 0);
}

int64_t memory_headroom(void)
{
    int64_t available_kb = read_number("/proc", "meminfo", "MemAvailable:");
    int64_t least = available_kb < 0 ? INT64_MAX : available_kb * 1024;
    struct buf groups = {0};
    fs_read_file("/proc/self/cgroup", LARGEST_FILE, &groups);
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
        const struct hierarchy *hierarchy = &hierarchies[i];
        const char *path = strstr(buf_text(&groups), hierarchy->line);
        if (path == NULL)
            continue;
        path = strchr(path, '/');
        char *group = xasprintf("%s%.*s", hierarchy->mount, (int)strcspn(path, "\n"), path);
        for (; strlen(group) >= strlen(hierarchy->mount); *strrchr(group, '/') = '\0') {
            int64_t left = left_in(hierarchy, group);
            least = MIN(least, left);
        }
        free(group);
    }
    buf_free(&groups);
    return least;
}
