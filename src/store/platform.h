/* What store/, versions/ and capture/ need beyond POSIX. A port implements this file, and the
 * tracer. */
#ifndef CELLGATE_STORE_PLATFORM_H
#define CELLGATE_STORE_PLATFORM_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Opens a folder only to reach what is in it. */
#define PLATFORM_FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* Memory to share, whose size nobody can change under its readers; or -1. */
int platform_sealed_memory(size_t size);
/* Sleeps while `*word` holds `value`, for at most `seconds` unless that is negative. */
void platform_wait(_Atomic uint32_t *word, uint32_t value, double seconds);
void platform_wake_all(_Atomic uint32_t *word);
bool platform_peer_is_this_user(int socket);
/* A path that leads to "/" as that process sees it. The caller frees it. */
char *platform_root_of(pid_t process);

struct platform_moment {
    int64_t time_ns;
    int64_t file_time_ns; /* the earliest time that a file changed from now on can have */
};
struct platform_moment platform_now(void);
/* When the file was made, or 0 where the filesystem does not say. */
int64_t platform_birth_ns(int folder, const char *name);

/* Has an empty file share another's blocks. False where the filesystem cannot. */
bool platform_clone(int from, int to);
/* Lets the calling thread have only what others leave of the processor and the disk. */
void platform_lower_priority(void);
/* Copies the first `size` bytes into an empty file, sharing blocks where the filesystem can. */
bool platform_copy(int from, int to, int64_t size);

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };
/* Whether any process has the file open or mapped for writing. `fd` is read-only. */
enum writers platform_writers(int fd);
/* Makes the next write through a mapping move the file's times, as only a page's first does. */
void platform_rearm_mappings(int fd);

/* Locks that belong to the descriptor. `type` is F_RDLCK, F_WRLCK or F_UNLCK. Sets errno. */
bool platform_try_lock(int fd, short type, int first_byte, int count);
/* Where a lock on some of those bytes starts, or -1. */
int64_t platform_find_lock(int fd, int first_byte, int count);

#endif
