/*
 * A confined command runs outside the sandbox while the cell's processes run on inside it, free to
 * swap any folder for a link. So the path is walked from the workspace one descriptor at a time.
 */
#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "versions/replacement.h"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/*
 * Names that start with a dot cover .git, .cellgate, settings and credential files, all of which
 * the sandbox guards and none of which is a place for a report.
 */
static const char *confined_refusal(const struct cli *cli, const char *path)
{
    if (path[0] == '/')
        return "it is outside the workspace";
    if (path[0] == '.' || strstr(path, "/.") != NULL)
        return "it is a hidden file or in a hidden folder";
    return cli_is_guarded(&cli->workspace, path) ? "this kernel's cells cannot write it" : NULL;
}

static const char *refusal(const struct cli *cli, const char *path)
{
    char *whole = path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", cli->workspace.root, path);
    const char *inside = fs_path_within(cli->workspace.ledger, whole);
    bool is_ledger = inside != NULL && (cli_is_confined() || text_starts_with(inside, "ledger.db"));
    free(whole);
    if (is_ledger)
        return "it is part of the ledger";
    return cli_is_confined() ? confined_refusal(cli, path) : NULL;
}

/* `path` has no links in it, so one that turns up now is refused. */
static void open_folder(struct destination *destination, const struct cli *cli, char *path)
{
    destination->folder = open(path[0] == '/' ? "/" : cli->workspace.root, FOLDER_FLAGS);
    char *name = path + (path[0] == '/');
    for (char *slash; destination->folder >= 0 && (slash = strchr(name, '/')) != NULL;) {
        *slash = '\0';
        int inner = openat(destination->folder, name, O_PATH | FOLDER_FLAGS | O_NOFOLLOW);
        int cause = errno;
        fs_close(&destination->folder);
        destination->folder = inner;
        errno = cause;
        name = slash + 1;
    }
    destination->name = xstrdup(*name ? name : ".");
}

static FILE *open_draft(struct destination *destination)
{
    struct stat old;
    bool replaces = fstatat(destination->folder, destination->name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (replaces && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return NULL;
    }
    /* Not every file has versions, so an agent's slip might be past undoing. */
    if (replaces && cli_is_confined()) {
        errno = EEXIST;
        return NULL;
    }
    char id[SHORT_ID_SIZE];
    id_short('d', id);
    destination->draft = xasprintf(".cellgate-%s", id);
    int fd = openat(destination->folder, destination->draft,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && replaces && S_ISREG(old.st_mode))
        fchmod(fd, old.st_mode & 0777);
    return fd >= 0 ? fdopen(fd, "w") : NULL;
}

static bool is_device_or_pipe(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static void release(struct destination *destination)
{
    fs_close(&destination->folder);
    free(destination->spelled);
    free(destination->name);
    free(destination->draft);
    *destination = (struct destination){.folder = -1};
}

bool destination_open(struct destination *destination, const struct cli *cli, const char *path)
{
    *destination = (struct destination){.cli = cli, .path = path, .folder = -1};
    if (path == NULL || text_is(path, "-") || text_is(path, "/dev/stdout")) {
        destination->file = stdout;
        return true;
    }
    char *spelled = cli_ledger_path(cli, path);
    destination->spelled = xstrdup(spelled);
    const char *refused = refusal(cli, spelled);
    if (refused == NULL && !cli_is_confined() && is_device_or_pipe(path)) {
        destination->file = fopen(path, "we");
    } else if (refused == NULL) {
        open_folder(destination, cli, spelled);
        destination->file = destination->folder >= 0 ? open_draft(destination) : NULL;
    }
    if (refused != NULL)
        cli_fail("writing %s is not allowed: %s; choose an ordinary file in the workspace", path,
                 refused);
    else if (destination->file == NULL && errno == EEXIST)
        cli_fail("%s exists; remove it in a cell, which can be undone, or choose another name",
                 path);
    else if (destination->file == NULL)
        cli_fail("cannot write %s: %s; name another file with -o", path, strerror(errno));
    free(spelled);
    if (destination->file == NULL)
        release(destination);
    return destination->file != NULL;
}

/* A ledger that can only be read, as a colleague's, still answers questions. */
static bool keeps_old_version(const struct destination *destination)
{
    const struct cli *cli = destination->cli;
    if (!replacement_is_due(cli->ledger, &cli->settings, destination->spelled))
        return false;
    if (ledger_takes_changes(cli->ledger))
        return true;
    ledger_clear_fault(cli->ledger);
    log_error("the ledger cannot be written, so the old bytes of %s are not kept",
              destination->path);
    return false;
}

/* Returns NULL, or why not. */
static char *put_in_place(const struct destination *destination)
{
    const struct cli *cli = destination->cli;
    int folder = destination->folder;
    if (keeps_old_version(destination))
        return replacement_make(cli->ledger, &cli->settings, destination->spelled, folder,
                                destination->draft);
    return renameat(folder, destination->draft, folder, destination->name) == 0
               ? NULL
               : xstrdup(strerror(errno));
}

bool destination_close(struct destination *destination, bool keep)
{
    if (destination->file == NULL || destination->file == stdout)
        return keep && destination->file != NULL;
    bool written = fflush(destination->file) == 0 && !ferror(destination->file);
    written = fclose(destination->file) == 0 && written;
    char *problem = written ? NULL : xstrdup(strerror(errno));
    if (keep && written && destination->draft != NULL)
        problem = put_in_place(destination);
    if (keep && problem != NULL)
        cli_fail("cannot write %s: %s; name another file with -o", destination->path, problem);
    bool is_in_place = keep && problem == NULL;
    if (destination->draft != NULL && !is_in_place)
        unlinkat(destination->folder, destination->draft, 0);
    release(destination);
    free(problem);
    return is_in_place;
}

bool destination_write(const struct cli *cli, const char *path, const struct buf *content)
{
    struct destination destination;
    if (!destination_open(&destination, cli, path))
        return false;
    fwrite(buf_text(content), 1, content->size, destination.file);
    return destination_close(&destination, true);
}
