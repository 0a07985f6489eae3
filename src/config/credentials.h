/* Where secrets usually live: what the sandbox hides and the rules refuse to read. */
#ifndef CELLGATE_CONFIG_CREDENTIALS_H
#define CELLGATE_CONFIG_CREDENTIALS_H

/* Absolute, or from the home folder with "~/". Ends with NULL. */
extern const char *const credential_paths[];

#endif
