/* Where secrets usually live, for the sandbox, the rules and the store. Each list ends with NULL.
 */
#ifndef CELLGATE_CONFIG_CREDENTIALS_H
#define CELLGATE_CONFIG_CREDENTIALS_H

/*
 * Files and folders: absolute, or from the home folder with "~/". The sandbox hides them and the
 * rules refuse to read them. The store copies none, and takes any folder for a home.
 */
extern const char *const credential_paths[];
/* Patterns for the names of files that have no usual place. The store copies none of these either.
 */
extern const char *const credential_names[];
/* Variables that name such a file. */
extern const char *const credential_variables[];

#endif
