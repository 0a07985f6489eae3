/* Where the program's own files are: installed, moved with their prefix, or in a build tree. */
#ifndef CELLGATE_CONFIG_RESOURCES_H
#define CELLGATE_CONFIG_RESOURCES_H

/* The absolute path of the cellgate program. */
const char *resource_program(void);
/* NULL, or what to tell the user when the installed files are no longer this process's own. */
const char *resource_change(void);
/* A file or folder by its path from the top of the source tree, as "src/runners/python". */
char *resource_data(const char *source_path);
/* A shared object or helper program in the package's library folder, by its file name. */
char *resource_library(const char *name);

#endif
