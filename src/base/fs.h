/* Small file and path helpers. Those that return false or NULL leave the cause in errno. */
#ifndef CELLGATE_BASE_FS_H
#define CELLGATE_BASE_FS_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"

enum user_folder { USER_CONFIG, USER_STATE, USER_CACHE };

/* Appends the file; fails with EFBIG past `limit` bytes. */
bool fs_read_file(const char *path, size_t limit, struct buf *contents);
bool fs_write_all(int fd, const void *bytes, size_t size);
/* Writes beside `path` and renames, so that a reader sees the old file or the new one. */
bool fs_replace_file(const char *path, const void *bytes, size_t size, mode_t mode);
bool fs_make_folders(const char *path, mode_t mode);
bool fs_make_parents(const char *path, mode_t mode);
/* Follows no symbolic link. */
bool fs_remove_tree(const char *path);
/* Closes `*fd` if it is open, and marks it closed. */
void fs_close(int *fd);
void fs_set_nonblocking(int fd);

/* What follows `folder/` in `path`, "" for the folder itself, NULL when outside. By text only. */
const char *fs_path_within(const char *folder, const char *path);
/* What precedes the last slash; "" when there is none, or nothing before it. By text only. */
char *fs_parent(const char *path);
/* An absolute path to a program, searching PATH for a bare name. Links are kept: a venv is one. */
char *fs_find_program(const char *name);
const char *fs_home(void);
/* cellgate/NAME in one of the XDG folders. */
char *fs_user_path(enum user_folder folder, const char *name);

#endif
