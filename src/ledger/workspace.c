#include "ledger/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/notebook.h"

#define LEDGER_FOLDER ".cellgate"

enum { NAME_BYTES = 40, DIGEST_BYTES = 8 };

static char *path_in(const char *folder, const char *name)
{
    return xasprintf("%s/%s", text_is(folder, "/") ? "" : folder, name);
}

static bool holds(const char *folder, const char *name)
{
    char *path = path_in(folder, name);
    struct stat status;
    bool found = lstat(path, &status) == 0;
    free(path);
    return found;
}

/* Takes `path`, and keeps it when it does not exist. */
static char *resolved(char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL)
        replace_string(&path, real);
    return path;
}

static bool may_climb_into(const char *folder, const char *home)
{
    struct stat status;
    return *folder != '\0' && fs_path_within(folder, home) == NULL && stat(folder, &status) == 0 &&
           (status.st_mode & S_IWOTH) == 0;
}

static char *find_root(const char *start)
{
    char *home = resolved(xstrdup(fs_home()));
    char *folder = xstrdup(start);
    while (!holds(folder, LEDGER_FOLDER) && !holds(folder, ".git")) {
        *strrchr(folder, '/') = '\0';
        if (!may_climb_into(folder, home)) {
            free(folder);
            folder = xstrdup(start);
            break;
        }
    }
    free(home);
    return folder;
}

/* The mode counts too, since root passes every access check. */
static bool is_writable_folder(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISDIR(status->st_mode) && (status->st_mode & 0222) != 0 &&
           access(path, W_OK | X_OK) == 0;
}

static char *state_ledger(const char *root)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)root, strlen(root), digest);
    const char *base = strrchr(root, '/') + 1;
    struct buf name = {0};
    buf_printf(&name, "ledgers/%.*s-", (int)text_offset(base, strlen(base), NAME_BYTES), base);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        buf_printf(&name, "%02x", digest[i]);
    char *path = fs_user_path(USER_STATE, name.data);
    buf_free(&name);
    return path;
}

static char *default_ledger(const char *root)
{
    char *inside = path_in(root, LEDGER_FOLDER);
    struct stat status;
    bool usable = holds(root, LEDGER_FOLDER)
                      ? is_writable_folder(inside, &status) && status.st_uid == geteuid()
                      : is_writable_folder(root, &status);
    if (!usable)
        replace_string(&inside, state_ledger(root));
    return inside;
}

static char *chosen_ledger(const char *start, const char *setting)
{
    if (text_starts_with(setting, "~/"))
        return path_in(fs_home(), setting + 2);
    return setting[0] == '/' ? xstrdup(setting) : path_in(start, setting);
}

char *workspace_find(struct workspace *workspace, const struct settings *settings)
{
    *workspace = (struct workspace){0};
    const char *root = getenv(NOTEBOOK_WORKSPACE_VARIABLE);
    const char *ledger = getenv(NOTEBOOK_LEDGER_VARIABLE);
    if (root != NULL && ledger != NULL && root[0] == '/' && ledger[0] == '/') {
        *workspace = (struct workspace){xstrdup(root), xstrdup(ledger)};
        return NULL;
    }
    char *start = realpath(".", NULL);
    if (start == NULL)
        return xasprintf("the current folder cannot be used (%s); change to one that exists",
                         strerror(errno));
    workspace->root = find_root(start);
    workspace->ledger = resolved(settings->ledger ? chosen_ledger(start, settings->ledger)
                                                  : default_ledger(workspace->root));
    free(start);
    return NULL;
}

void workspace_free(struct workspace *workspace)
{
    free(workspace->root);
    free(workspace->ledger);
    *workspace = (struct workspace){0};
}

static void ignore_in_git(const char *ledger)
{
    char *path = path_in(ledger, ".gitignore");
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && !fs_write_all(fd, "*\n", 2))
        unlink(path);
    fs_close(&fd);
    free(path);
}

bool workspace_make_ledger(const struct workspace *workspace)
{
    const char *inside = fs_path_within(workspace->root, workspace->ledger);
    if (inside != NULL && access(workspace->root, F_OK) != 0)
        return false;
    struct stat status;
    if (!fs_make_folders(workspace->ledger, 0700) || stat(workspace->ledger, &status) != 0)
        return false;
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    /* A folder that the `ledger` setting names may hold the user's own files. */
    bool is_ours = text_ends_with(workspace->ledger, "/" LEDGER_FOLDER);
    if (is_ours && (status.st_mode & 077) != 0)
        chmod(workspace->ledger, 0700);
    if (!text_is(inside, "") && !holds(workspace->ledger, ".git"))
        ignore_in_git(workspace->ledger);
    return true;
}

bool workspace_make_own_folder(const char *root)
{
    struct workspace usual = {(char *)root, path_in(root, LEDGER_FOLDER)};
    bool made = holds(usual.ledger, ".gitignore") || workspace_make_ledger(&usual);
    free(usual.ledger);
    return made;
}
