/* Where an interpreter and its libraries live, found without running it. */
#ifndef CELLGATE_SANDBOX_LIBRARIES_H
#define CELLGATE_SANDBOX_LIBRARIES_H

#include "process/launch.h"

/* Adds the program and its installation's prefix, for each link on the way to the real file. */
void libraries_add_installation(struct strv *paths, const char *program);
/* Adds the folders that the launch's search paths and the .pth files of `python` name. */
void libraries_add_search_paths(struct strv *paths, const struct launch *launch,
                                const char *python);

/* The user's matplotlib font lists, settings and styles. */
void libraries_add_plot_files(struct strv *paths);

#endif
