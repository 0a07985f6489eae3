/* cellgate uninstall: removes the kernelspecs that install wrote, and with the last the extension.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fs.h"
#include "base/log.h"
#include "cli/kernelspec.h"
#include "cli/labextension.h"

static bool is_chosen(const struct spec_choice *choice, const char *folder)
{
    const char *name = choice->name ? choice->name : choice->agent ? "cellgate-agent" : NULL;
    return name == NULL || strcasecmp(strrchr(folder, '/') + 1, name) == 0;
}

static void mention_the_rest(const struct spec_choice *choice, const struct interpreter *python)
{
    struct strv rest = {0};
    kernelspec_list_all(&rest, python);
    for (size_t i = 0; i < rest.count; i++)
        if (is_chosen(choice, rest.items[i]))
            log_error("%s remains; --user, --sys-prefix or --prefix picks its place",
                      rest.items[i]);
    strv_free(&rest);
}

static enum exit_status remove_specs(const struct cli *cli, const struct spec_choice *choice,
                                     const char *kernels)
{
    struct strv folders = {0};
    kernelspec_list(&folders, kernels);
    enum exit_status status = EXIT_FINE;
    bool found = false;
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (!is_chosen(choice, folder))
            continue;
        found = true;
        if (fs_remove_tree(folder))
            kernelspec_announce(cli, "Removed", folder);
        else
            status = cli_fail("cannot remove %s: %s; run this again as the folder's owner", folder,
                              strerror(errno));
    }
    strv_free(&folders);
    kernelspec_list(&folders, kernels);
    if (folders.count == 0 && !labextension_remove(cli, kernels))
        status = EXIT_NO;
    strv_free(&folders);
    return found
               ? status
               : cli_fail("%s holds no such kernel of cellgate's; `jupyter kernelspec list` shows "
                          "where they are, and --user, --sys-prefix or --prefix picks the place",
                          kernels);
}

static enum exit_status uninstall(const struct cli *cli, const struct spec_choice *choice)
{
    struct interpreter python = {0};
    char *problem = interpreter_ask_python(&python, choice->python);
    enum exit_status status = EXIT_NO;
    if (problem != NULL && choice->sys_prefix) {
        log_error("%s", problem);
    } else {
        char *kernels = spec_choice_folder(choice, &python);
        status = remove_specs(cli, choice, kernels);
        if (!choice->user && !choice->sys_prefix && choice->prefix == NULL)
            mention_the_rest(choice, &python);
        free(kernels);
    }
    interpreter_free(&python);
    free(problem);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct spec_choice choice = {0};
    const struct cli_option options[] = {SPEC_CHOICE_OPTIONS(choice), {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = spec_choice_check(&cli, &choice);
    if (status == EXIT_FINE)
        status = uninstall(&cli, &choice);
    return cli_end(&cli, status);
}

const struct command command_uninstall = {
    .name = "uninstall",
    .arguments = "[--user | --sys-prefix | --prefix DIR] [--python PATH] [--name NAME] [--agent]",
    .summary = "Remove cellgate's kernels from Jupyter; ledgers stay",
    .options = SPEC_PLACE_HELP "  --python PATH    whose environment --sys-prefix means\n"
                               "  --name NAME      only this kernel\n"
                               "  --agent          only cellgate-agent\n",
    .access = NOTEBOOK_NOBODY,
    .run = run,
};
