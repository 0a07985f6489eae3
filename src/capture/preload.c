#include "capture/preload.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/ids.h"
#include "base/text.h"
#include "config/resources.h"
#include "store/digest.h"
#include "store/safe_path.h"
#include "trace/protocol.h"

#define PRELOAD_SEPARATORS " :"
#define SOCKET_SUFFIX ".socket"

enum { SOCKET_GRACE_SECONDS = 60 };

/* Not under TMPDIR, since its path must be short and hold no space. */
static char *private_folder(void)
{
    char *folder = xasprintf("/tmp/cellgate-%ld", (long)geteuid());
    struct stat status;
    mkdir(folder, S_IRWXU);
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        (status.st_mode & (S_IWGRP | S_IWOTH)) == 0)
        return folder;
    replace_string(&folder, fs_user_path(USER_CACHE, "trace"));
    fs_make_folders(folder, S_IRWXU);
    return folder;
}

/* The link is never removed, since a detached job may start programs long after the kernel. */
static char *link_without_spaces(const char *library)
{
    char sha256[SHA256_TEXT_SIZE];
    digest_bytes(library, strlen(library), sha256);
    char *folder = private_folder();
    char *link = xasprintf("%s/%.16s-" TRACE_LIBRARY, folder, sha256);
    free(folder);
    errno = EINVAL;
    if (strpbrk(link, PRELOAD_SEPARATORS) != NULL ||
        (symlink(library, link) != 0 && errno != EEXIST))
        replace_string(&link, NULL);
    return link;
}

char *preload_library(void)
{
    char *library = resource_library(TRACE_LIBRARY);
    if (access(library, R_OK) != 0)
        replace_string(&library, NULL);
    else if (strpbrk(library, PRELOAD_SEPARATORS "$") != NULL)
        replace_string(&library, link_without_spaces(library));
    return library;
}

static bool remove_if_stale(void *context, const char *name, const struct safe_path *place)
{
    if (!S_ISSOCK(place->status.st_mode) || !text_ends_with(name, SOCKET_SUFFIX) ||
        clock_wall() - (double)place->status.st_mtime < SOCKET_GRACE_SECONDS)
        return false;
    char *path = xasprintf("%s/%s", (const char *)context, name);
    struct sockaddr_un address;
    socklen_t size = trace_socket_address(path, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) != 0 && errno == ECONNREFUSED)
        unlinkat(place->folder, name, 0);
    fs_close(&fd);
    free(path);
    return false;
}

char *preload_address(bool needs_path)
{
    char id[SHORT_ID_SIZE];
    id_short('t', id);
    if (!needs_path)
        return xasprintf("@cellgate-%s", id);
    char *folder = private_folder();
    safe_path_walk(folder, "", remove_if_stale, folder);
    char *address = xasprintf("%s/%s" SOCKET_SUFFIX, folder, id);
    free(folder);
    return address;
}

static void amend_preload(struct launch *launch, const char *library)
{
    struct buf list = {0};
    const char *given = launch_getenv(launch, "LD_PRELOAD");
    for (const char *at = given ? given : ""; *at != '\0'; at += strspn(at, PRELOAD_SEPARATORS)) {
        char *name = xmemdup(at, strcspn(at, PRELOAD_SEPARATORS));
        if (*name != '\0' && !text_ends_with(name, TRACE_LIBRARY))
            buf_printf(&list, "%s:", name);
        at += strlen(name);
        free(name);
    }
    buf_puts(&list, library);
    launch_setenv(launch, "LD_PRELOAD", list.data);
    buf_free(&list);
}

void preload_amend(struct launch *launch, const char *library, const char *address, unsigned runner)
{
    amend_preload(launch, library);
    char *value = xasprintf("%u%s", runner, address);
    launch_setenv(launch, TRACE_VARIABLE, value);
    launch_setenv(launch, TRACE_CELL_VARIABLE, NULL);
    const char *options = launch_getenv(launch, "ASAN_OPTIONS");
    if (options == NULL || strstr(options, TRACE_ASAN_OPTION) == NULL) {
        replace_string(&value, xasprintf(TRACE_ASAN_OPTION ":%s", options ? options : ""));
        launch_setenv(launch, "ASAN_OPTIONS", value);
    }
    free(value);
    strv_add(&launch->readable, library);
    if (address[0] == '/')
        strv_add(&launch->readable, address);
}
