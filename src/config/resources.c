#include "config/resources.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/platform.h"

#define RESTART "restart the kernel. %cellgate recover then brings variables back."

static struct {
    char *program;
    char *data;
    char *libraries;
    bool in_build_tree;
    struct stat status; /* of the program */
} found;

/* `relative` from the program's folder if it exists, since a prefix may have been moved. */
static char *installed_folder(const char *bin, const char *relative, const char *configured)
{
    char *beside = xasprintf("%s/%s", bin, relative);
    char *real = realpath(beside, NULL);
    free(beside);
    return real ? real : xstrdup(configured);
}

static void locate(void)
{
    found.program = platform_own_path();
    if (found.program == NULL)
        found.program = xstrdup(BINDIR "/cellgate");
    stat(found.program, &found.status);
    char *bin = xmemdup(found.program, (size_t)(strrchr(found.program, '/') - found.program));
    char *marker = xasprintf("%s/cellgate.srcdir", bin);
    struct buf source = {0};
    found.in_build_tree = fs_read_file(marker, PATH_MAX, &source);
    if (found.in_build_tree) {
        found.data = xmemdup(buf_text(&source), strcspn(buf_text(&source), "\n"));
        found.libraries = xstrdup(bin);
    } else {
        found.data = installed_folder(bin, "../share/cellgate", PKGDATADIR);
        found.libraries = installed_folder(bin, "../lib/cellgate", PKGLIBDIR);
    }
    buf_free(&source);
    free(marker);
    free(bin);
}

static void locate_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, locate);
}

const char *resource_program(void)
{
    locate_once();
    return found.program;
}

/* Not by its inode, which an overlay changes for a mere chmod. */
const char *resource_change(void)
{
    locate_once();
    struct stat now;
    if (found.in_build_tree)
        return NULL;
    if (stat(found.program, &now) != 0)
        return errno == ENOENT ? "This kernel's cellgate has been removed or moved. Install it "
                                 "again and " RESTART
                               : NULL;
    bool is_same = now.st_size == found.status.st_size && now.st_mtime == found.status.st_mtime;
    return is_same ? NULL : "This kernel's cellgate has been upgraded or reinstalled, so " RESTART;
}

char *resource_data(const char *source_path)
{
    locate_once();
    if (!found.in_build_tree && text_starts_with(source_path, "src/"))
        source_path += strlen("src/");
    return xasprintf("%s/%s", found.data, source_path);
}

char *resource_library(const char *name)
{
    locate_once();
    bool in_libtool_folder = found.in_build_tree && text_ends_with(name, ".so");
    return xasprintf("%s/%s%s", found.libraries, in_libtool_folder ? ".libs/" : "", name);
}
