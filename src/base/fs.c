#include "base/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"

enum { READ_CHUNK = 16384, OPEN_FOLDERS = 32 };

bool fs_read_file(const char *path, size_t limit, struct buf *contents)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t start = contents->size;
    int cause = 0;
    for (ssize_t got = 1; got != 0 && cause == 0;) {
        got = read(fd, buf_reserve(contents, READ_CHUNK), READ_CHUNK);
        if (got >= 0)
            buf_resize(contents, contents->size + (size_t)got);
        else if (errno != EINTR)
            cause = errno;
        if (contents->size - start > limit)
            cause = EFBIG;
    }
    close(fd);
    errno = cause;
    return cause == 0;
}

bool fs_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool fs_replace_file(const char *path, const void *bytes, size_t size, mode_t mode)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool done = fd >= 0 && fs_write_all(fd, bytes, size) && fchmod(fd, mode) == 0;
    done = (fd < 0 || close(fd) == 0) && done && rename(draft, path) == 0;
    int cause = errno;
    if (!done && fd >= 0)
        unlink(draft);
    free(draft);
    errno = cause;
    return done;
}

bool fs_make_folders(const char *path, mode_t mode)
{
    char *parents = xasprintf("%s/", path);
    bool made = fs_make_parents(parents, mode);
    free(parents);
    return made;
}

bool fs_make_parents(const char *path, mode_t mode)
{
    char *copy = xstrdup(path);
    bool made = true;
    for (char *slash = copy; made && *slash != '\0' && (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        made = access(copy, F_OK) == 0 || mkdir(copy, mode) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(copy);
    return made;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

bool fs_remove_tree(const char *path)
{
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT;
}

void fs_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void fs_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

const char *fs_path_within(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    if (size > 0 && folder[size - 1] == '/')
        size--;
    if (strncmp(folder, path, size) != 0)
        return NULL;
    if (path[size] == '/')
        return path + size + 1;
    return path[size] == '\0' ? path + size : NULL;
}

char *fs_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return xmemdup(path, slash ? (size_t)(slash - path) : 0);
}

static char *absolute_if_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        errno = EACCES;
        return NULL;
    }
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here ? xasprintf("%s/%s", here, path) : xstrdup(path);
    free(here);
    return absolute;
}

char *fs_find_program(const char *name)
{
    if (strchr(name, '/') != NULL)
        return absolute_if_runnable(name);
    const char *path = getenv("PATH");
    struct strv folders = {0};
    strv_split(&folders, path ? path : "/usr/local/bin:/usr/bin:/bin", ':');
    char *found = NULL;
    for (size_t i = 0; i < folders.count && found == NULL; i++) {
        char *candidate = xasprintf("%s/%s", folders.items[i], name);
        found = absolute_if_runnable(candidate);
        free(candidate);
    }
    strv_free(&folders);
    errno = found ? 0 : ENOENT;
    return found;
}

const char *fs_home(void)
{
    const char *home = getenv("HOME");
    if (home != NULL && home[0] == '/')
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/";
}

char *fs_user_path(enum user_folder folder, const char *name)
{
    static const struct {
        const char *variable, *fallback;
    } folders[] = {
        [USER_CONFIG] = {"XDG_CONFIG_HOME", ".config"},
        [USER_STATE] = {"XDG_STATE_HOME", ".local/state"},
        [USER_CACHE] = {"XDG_CACHE_HOME", ".cache"},
    };
    const char *base = getenv(folders[folder].variable);
    if (base != NULL && base[0] == '/')
        return xasprintf("%s/cellgate/%s", base, name);
    return xasprintf("%s/%s/cellgate/%s", fs_home(), folders[folder].fallback, name);
}
