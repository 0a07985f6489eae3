/* What config/ needs beyond POSIX. A port implements this file. */
#ifndef CELLGATE_CONFIG_PLATFORM_H
#define CELLGATE_CONFIG_PLATFORM_H

/* The path of the running program, or NULL. */
char *platform_own_path(void);

#endif
