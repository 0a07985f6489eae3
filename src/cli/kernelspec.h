/* Where Jupyter looks for kernelspecs, and which of those there are cellgate's. */
#ifndef CELLGATE_CLI_KERNELSPEC_H
#define CELLGATE_CLI_KERNELSPEC_H

#include "base/json.h"
#include "cli/cli.h"
#include "cli/interpreter.h"

/* The options that install and uninstall share. */
struct spec_choice {
    bool user;
    bool sys_prefix;
    const char *prefix;
    const char *python;
    const char *name;
    bool agent;
};

#define SPEC_CHOICE_OPTIONS(choice)                                                                \
    {"user", .flag = &(choice).user}, {"sys-prefix", .flag = &(choice).sys_prefix},                \
        {"prefix", .value = &(choice).prefix}, {"python", .value = &(choice).python},              \
        {"name", .value = &(choice).name},                                                         \
    {                                                                                              \
        "agent", .flag = &(choice).agent                                                           \
    }

#define SPEC_PLACE_HELP                                                                            \
    "  --user           in your own Jupyter folder (the default)\n"                                \
    "  --sys-prefix     in the Python environment\n"                                               \
    "  --prefix DIR     in DIR/share/jupyter/kernels\n"

/* Reports options that contradict each other and a name that Jupyter would not accept. */
enum exit_status spec_choice_check(const struct cli *cli, const struct spec_choice *choice);
/* The chosen `kernels` folder. `python` must have answered if the choice is --sys-prefix. */
char *spec_choice_folder(const struct spec_choice *choice, const struct interpreter *python);

/* The kernel.json in a spec's folder, or NULL. */
json_t *kernelspec_read(const char *folder);
bool kernelspec_is_ours(const json_t *spec);
/* The word after `option` in the spec's command line, or NULL. */
const char *kernelspec_argument(const json_t *spec, const char *option);
/* Adds the folder of each of cellgate's specs in one `kernels` folder, or in all that Jupyter has.
 */
void kernelspec_list(struct strv *folders, const char *kernels);
void kernelspec_list_all(struct strv *folders, const struct interpreter *python);
/* Says what was done to a spec, in words or as JSON. */
void kernelspec_announce(const struct cli *cli, const char *verb, const char *folder);

#endif
