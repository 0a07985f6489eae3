/* What ledger/ needs beyond POSIX. A port implements this file. */
#ifndef CELLGATE_LEDGER_PLATFORM_H
#define CELLGATE_LEDGER_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

/* Whether other machines may reach the folder, which rules out memory shared through a file. */
bool platform_is_network_folder(const char *path);
/* Text that names one file through renames, and no copy of it; NULL when the file is missing. */
char *platform_file_identity(const char *path);

/* A descriptor that only stands for the file, or -1; and where that is now, without asking a disk.
 */
int platform_hold_file(const char *path);
char *platform_path_of(int fd);

/* These give NULL or 0 when the system will not say. */
char *platform_machine_id(void);
char *platform_boot_id(void);
double platform_boot_time(void);
double platform_birth_time(int fd);
/* Names the set of process ids that this process sees. */
int64_t platform_pid_space(void);
/* When the process began, in the system's own unit; -1 when it is known to have ended. */
int64_t platform_process_start(int64_t pid);

/* A numbered mark on an open folder, which lasts until the descriptor closes or its holder dies. */
bool platform_hold_mark(int folder, int64_t number);
/* Whether anyone holds the mark through another descriptor; true when that cannot be told. */
bool platform_mark_is_held(int folder, int64_t number);

/* From now on, SQLite's locks outlast other code's closing of the same files. */
void platform_secure_locks(void);

#endif
