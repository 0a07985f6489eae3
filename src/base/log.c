#include "base/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

enum { DIAGNOSTIC_LOG_LIMIT = 4 << 20 };

PRINTF_LIKE(3, 0)
static void write_line(int fd, const char *prefix, const char *format, va_list arguments)
{
    char *message = xvasprintf(format, arguments);
    struct buf line = {0};
    buf_puts(&line, prefix);
    text_add_one_line(&line, message, strlen(message));
    buf_putc(&line, '\n');
    fs_write_all(fd, line.data, line.size);
    buf_free(&line);
    free(message);
}

void log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(STDERR_FILENO, "cellgate: ", format, arguments);
    va_end(arguments);
}

void fatal(const char *message)
{
    fprintf(stderr, "cellgate: %s\n", message);
    abort();
}

char *log_diagnostic_path(void)
{
    return fs_user_path(USER_STATE, "diagnostic.log");
}

static int open_diagnostic_log(void)
{
    char *path = log_diagnostic_path();
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > DIAGNOSTIC_LOG_LIMIT) {
        char *older = xasprintf("%s.1", path);
        rename(path, older);
        free(older);
    }
    fs_make_parents(path, 0700);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    free(path);
    return fd;
}

void log_diagnostic(const char *request_id, const char *format, ...)
{
    int fd = open_diagnostic_log();
    if (fd < 0)
        return;
    char now[ISO_TIME_SIZE];
    clock_format_iso(clock_wall(), now);
    char *prefix = xasprintf("%s %s ", now, request_id);
    va_list arguments;
    va_start(arguments, format);
    write_line(fd, prefix, format, arguments);
    va_end(arguments);
    free(prefix);
    close(fd);
}
