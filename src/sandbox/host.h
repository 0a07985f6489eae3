/* What the gate asks of the operating system beyond POSIX. A port implements this file. */
#ifndef CELLGATE_SANDBOX_HOST_H
#define CELLGATE_SANDBOX_HOST_H

#include <sys/types.h>

#include "base/strv.h"

/* Adds the paths of the sockets that are bound now and that a process without privileges finds. */
void host_list_sockets(struct strv *paths);
/* Whether that process finds at the absolute path the very file that this one does. */
bool host_shares_file(pid_t process, const char *path);
/* A link that reads the same in exactly those processes that can see one another. */
#define HOST_PROCESS_SPACE_LINK "/proc/self/ns/pid"
/* The kernel's settings, and one that its owner, root, may change without any capability. */
#define HOST_KERNEL_SETTINGS "/proc/sys"
#define HOST_KERNEL_SETTING HOST_KERNEL_SETTINGS "/kernel/panic"

#endif
