#include "cli/labextension.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "cli/print.h"
#include "config/resources.h"

enum { FILE_LIMIT = 64 << 20 };

static char *folder_beside(const char *kernels)
{
    char *data = fs_parent(kernels);
    replace_string(&data, xasprintf("%s/labextensions/cellgate", data));
    return data;
}

static void announce(const struct cli *cli, const char *verb, const char *folder)
{
    if (cli->json)
        return;
    print_styled(STYLE_PLAIN, "%s the extension for JupyterLab and Notebook, %s", verb, folder);
    putchar('\n');
}

static bool copy_tree(char *source, const char *target)
{
    FTS *walk = fts_open((char *[]){source, NULL}, FTS_LOGICAL, NULL);
    bool copied = walk != NULL;
    for (const FTSENT *entry; copied && (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        char *path = xasprintf("%s%s", target, entry->fts_path + strlen(source));
        struct buf bytes = {0};
        copied = fs_read_file(entry->fts_path, FILE_LIMIT, &bytes) && fs_make_parents(path, 0755) &&
                 fs_replace_file(path, buf_text(&bytes), bytes.size, 0644);
        buf_free(&bytes);
        free(path);
    }
    int cause = errno;
    if (walk != NULL)
        fts_close(walk);
    errno = cause;
    return copied;
}

bool labextension_install(const struct cli *cli, const char *kernels)
{
    char *source = resource_data("src/labextension/prebuilt");
    char *folder = folder_beside(kernels);
    bool is_built = access(source, F_OK) == 0;
    /* Its files are named by their content, so an older version's would pile up. */
    bool fine = !is_built || ((access(folder, F_OK) != 0 || fs_remove_tree(folder)) &&
                              copy_tree(source, folder));
    if (!fine)
        log_error("cannot write %s: %s; --user or --prefix picks another place", folder,
                  strerror(errno));
    else if (is_built)
        announce(cli, "Installed", folder);
    else if (!cli->json)
        puts("This cellgate was built without its extension for JupyterLab and Notebook. Build it "
             "from a release, or with Node.js 20.19 or later.");
    free(folder);
    free(source);
    return fine;
}

bool labextension_remove(const struct cli *cli, const char *kernels)
{
    char *folder = folder_beside(kernels);
    bool is_there = access(folder, F_OK) == 0;
    bool fine = !is_there || fs_remove_tree(folder);
    if (!fine)
        log_error("cannot remove %s: %s; run this again as the folder's owner", folder,
                  strerror(errno));
    else if (is_there)
        announce(cli, "Removed", folder);
    free(folder);
    return fine;
}
