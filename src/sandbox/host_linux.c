#include "sandbox/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"

enum { SOCKET_TABLE_LIMIT = 16 << 20 };

/* Root enters other users' folders, but not from its user namespace, where a mount would fail. */
static bool is_reachable(const char *path)
{
    bool reachable = true;
    for (const char *slash = path; reachable && (slash = strchr(slash + 1, '/')) != NULL;) {
        char *folder = xmemdup(path, (size_t)(slash - path));
        struct stat status;
        reachable = stat(folder, &status) == 0 &&
                    (geteuid() != 0 || status.st_uid == 0 || (status.st_mode & S_IXOTH));
        free(folder);
    }
    return reachable;
}

void host_list_sockets(struct strv *paths)
{
    struct buf table = {0};
    struct strv lines = {0};
    fs_read_file("/proc/net/unix", SOCKET_TABLE_LIMIT, &table);
    strv_split(&lines, buf_text(&table), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *blank = strstr(lines.items[i], " /");
        struct stat status;
        if (blank != NULL && !strv_contains(paths, blank + 1) && lstat(blank + 1, &status) == 0 &&
            S_ISSOCK(status.st_mode) && is_reachable(blank + 1))
            strv_add(paths, blank + 1);
    }
    strv_free(&lines);
    buf_free(&table);
}

bool host_shares_file(pid_t process, const char *path)
{
    char *there = xasprintf("/proc/%d/root%s", (int)process, path);
    struct stat ours;
    struct stat theirs;
    bool same = stat(path, &ours) == 0 && stat(there, &theirs) == 0 &&
                ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(there);
    return same;
}
