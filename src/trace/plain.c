/*
 * Asking /proc for a file's path costs more than opening it did. So a workspace file whose path
 * proved to hold no link is remembered, and next time its path is simply put together. Its folder
 * has to prove the same again in each epoch, and after any traced rename.
 */
#include <fcntl.h>

#include "trace/tracer.h"

enum { FILE_SLOTS = 1 << 17, FOLDER_SLOTS = 1 << 10 };

static _Atomic uint64_t plain_files[FILE_SLOTS];
static _Atomic uint64_t plain_folders[FOLDER_SLOTS];

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

static uint64_t mix_bytes(uint64_t hash, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = mix(hash, word);
    }
    return hash;
}

/* By text alone. */
static bool spell_out(int folder, const char *path, char out[PATH_MAX])
{
    long size = 0;
    if (path[0] != '/') {
        size = folder == AT_FDCWD ? RAW(SYS_getcwd, out, PATH_MAX) : -1;
        if (size <= 0)
            return false;
        out[size - 1] = '/';
    }
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    size_t rest = strlen(path) + 1;
    if ((size_t)size + rest > PATH_MAX)
        return false;
    memcpy(out + size, path, rest);
    return out[0] == '/' && in_workspace(out);
}

SELDOM void report_opened_to_read(int folder, const char *path, int fd, const struct stat *status)
{
    char spelled[PATH_MAX];
    if (path == NULL || !S_ISREG(status->st_mode) || !spell_out(folder, path, spelled)) {
        report_descriptor(TRACE_READ, fd, status);
        return;
    }
    const char *name = strrchr(spelled, '/');
    uint64_t of_path = mix_bytes(0, spelled, (size_t)(name - spelled));
    uint64_t of_folder = mix(mix(of_path, gateway.area->epoch), gateway.area->renames);
    uint64_t of_file = mix(mix(mix_bytes(of_path, name, strlen(name)), status->st_ino),
                           (uint64_t)trace_nanoseconds(status->st_ctim));
    _Atomic uint64_t *known_folder = &plain_folders[of_path % FOLDER_SLOTS];
    _Atomic uint64_t *known_file = &plain_files[of_file % FILE_SLOTS];
    if (*known_folder == of_folder && *known_file == of_file) {
        send_event(TRACE_READ, status, spelled, NULL, false);
    } else if (report_descriptor_as(TRACE_READ, fd, status, spelled)) {
        *known_folder = of_folder;
        *known_file = of_file;
    }
}
