/* Whether a program that is about to run will load the tracer and go through libc. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "trace/tracer.h"

enum { SCRIPT_DEPTH = 4, FIRST_LINE = 256, MOST_SEGMENTS = 64, MOST_NOTES = 16 };

/* The tracer's own ELF header, which the linker names. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool read_at(int fd, void *into, size_t size, off_t offset)
{
    return RAW(SYS_pread64, fd, into, size, offset) == (long)size;
}

static bool has_go_note(int fd, const ElfW(Phdr) * segment)
{
    size_t offset = 0;
    for (int i = 0; i < MOST_NOTES && offset < segment->p_filesz; i++) {
        struct {
            ElfW(Nhdr) header;
            char owner[4];
        } note;
        if (!read_at(fd, &note, sizeof note, (off_t)(segment->p_offset + offset)))
            return false;
        if (memcmp(note.owner, "Go\0", sizeof note.owner) == 0)
            return true;
        offset += sizeof note.header + ((note.header.n_namesz + 3) & ~3U) +
                  ((note.header.n_descsz + 3) & ~3U);
    }
    return false;
}

static bool has_other_loader(int fd, const ElfW(Phdr) * segment)
{
    char loader[FIRST_LINE] = "";
    RAW(SYS_pread64, fd, loader, sizeof loader - 1, segment->p_offset);
    return strstr(loader, "ld-musl") != NULL || strstr(loader, "ld-uClibc") != NULL;
}

static enum trace_blindness inspect_elf(int fd)
{
    ElfW(Ehdr) header;
    if (!read_at(fd, &header, sizeof header, 0))
        return BLIND_NOT;
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header.e_machine != own_header.e_machine)
        return BLIND_FOREIGN;
    bool dynamic = false;
    bool go = false;
    for (size_t i = 0; i < header.e_phnum && i < MOST_SEGMENTS; i++) {
        ElfW(Phdr) segment;
        if (!read_at(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)))
            break;
        if (segment.p_type == PT_INTERP && has_other_loader(fd, &segment))
            return BLIND_FOREIGN;
        dynamic |= segment.p_type == PT_INTERP;
        go |= segment.p_type == PT_NOTE && has_go_note(fd, &segment);
    }
    return go ? BLIND_GO : dynamic ? BLIND_NOT : BLIND_STATIC;
}

/* `start` gets the beginning of the file. */
static enum trace_blindness inspect_file(int folder, const char *path, char start[FIRST_LINE])
{
    memset(start, 0, FIRST_LINE);
    report_test(folder, path, true);
    struct stat status;
    if (raw_stat(folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        RAW(SYS_faccessat, folder, path, X_OK) != 0)
        return BLIND_NOT;
    if (geteuid() != gateway.user)
        return BLIND_OTHER_USER;
    if (RAW(SYS_faccessat, AT_FDCWD, gateway.library, R_OK) != 0 || !gateway_answers())
        return BLIND_CUT_OFF;
    if (status.st_mode & (S_ISUID | S_ISGID))
        return BLIND_SETUID;
    int fd = (int)RAW(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return BLIND_UNREADABLE;
    report_descriptor(TRACE_READ, fd, &status);
    RAW(SYS_pread64, fd, start, FIRST_LINE - 1, 0);
    enum trace_blindness reason = BLIND_NOT;
    if (fgetxattr(fd, "security.capability", NULL, 0) > 0)
        reason = BLIND_SETUID;
    else if (memcmp(start, ELFMAG, SELFMAG) == 0)
        reason = inspect_elf(fd);
    RAW(SYS_close, fd);
    return reason;
}

static enum trace_blindness judge_by_name(const char *path, enum trace_blindness reason)
{
    static const char *const containers[] = {
        "docker", "docker-compose", "podman", "nerdctl", "singularity", "apptainer",
        "bwrap",  "enroot",         "ch-run", "lxc",     "systemd-run"};
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++)
        if (strcmp(name, containers[i]) == 0 &&
            (reason == BLIND_NOT || reason == BLIND_GO || reason == BLIND_STATIC))
            return BLIND_CONTAINER;
    /* The loader honours a preload, and ldconfig, which ctypes runs, reads only system files. */
    bool harmless = strncmp(name, "ld-linux", strlen("ld-linux")) == 0 ||
                    strcmp(path, "/sbin/ldconfig") == 0 || strcmp(path, "/sbin/ldconfig.real") == 0;
    return reason == BLIND_STATIC && harmless ? BLIND_NOT : reason;
}

enum trace_blindness inspect_program(int folder, const char *path, int *flag)
{
    int saved = errno;
    char start[FIRST_LINE];
    char interpreter[FIRST_LINE];
    enum trace_blindness reason = BLIND_NOT;
    for (int depth = 0; depth < SCRIPT_DEPTH; depth++) {
        reason = inspect_file(folder, path, start);
        if (reason != BLIND_NOT || start[0] != '\0')
            reason = judge_by_name(path, reason);
        if (reason != BLIND_NOT || start[0] != '#' || start[1] != '!')
            break;
        const char *name = start + 2 + strspn(start + 2, " \t");
        size_t size = strcspn(name, " \t\n");
        memcpy(interpreter, name, size);
        interpreter[size] = '\0';
        path = interpreter;
        folder = AT_FDCWD;
    }
    if (reason != BLIND_NOT) {
        expect_standard_output();
        *flag = report_blind_program(reason, path);
    }
    errno = saved;
    return reason;
}

bool search_program(int folder, const char *name, char found[PATH_MAX])
{
    int saved = errno;
    size_t name_size = strlen(name) + 1;
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    bool runnable = false;
    for (const char *at = folders ? folders : "/bin:/usr/bin"; !runnable; at++) {
        size_t size = strcspn(at, ":");
        if (size + 1 + name_size <= PATH_MAX) {
            memcpy(found, at, size);
            found[size] = '/';
            memcpy(found + size + (size > 0), name, name_size);
            report_test(folder, found, true);
            struct stat status;
            runnable = raw_stat(folder, found, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                       RAW(SYS_faccessat, folder, found, X_OK) == 0;
        }
        at += size;
        if (*at == '\0')
            break;
    }
    errno = saved;
    return runnable;
}
