/* A worker's side of the socket. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Compiled in, so that a runner loads no further library into the user's process. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runners/saver/internal.h"

/* A change to part of a large value sends only the pieces that it touched. */
enum { PIECE_SIZE = 4 << 20, LINE_SIZE = 128, READ_SIZE = 4096 };

const char *saver_turn_to(const char *name)
{
    shift->value = XXH3_64bits(name, strlen(name)) | 1;
    shift->progress++;
    for (size_t i = 0; i < shift->culprit_count; i++)
        if (shift->culprits[i].value == shift->value)
            return shift->culprits[i].hung ? "saving it hangs" : "saving it crashes";
    return NULL;
}

void saver_note_progress(void)
{
    shift->progress++;
}

static void send_all(const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t sent = send(SAVER_SOCKET, bytes, size, MSG_NOSIGNAL);
        if (sent <= 0)
            _exit(1);
        bytes += sent;
        size -= (size_t)sent;
    }
}

static void send_line(const char *line)
{
    send_all(line, strlen(line));
    send_all("\n", 1);
}

/* Nothing follows an answer unasked, so this never reads past one. */
static const char *receive_line(void)
{
    static char *line;
    static size_t room;
    size_t size = 0;
    while (size == 0 || line[size - 1] != '\n') {
        if (room - size < READ_SIZE) {
            room = 2 * room + READ_SIZE;
            line = reallocarray(line, room, 1); /* NOLINT(bugprone-suspicious-realloc-usage) */
        }
        ssize_t got = line ? read(SAVER_SOCKET, line + size, room - size) : -1;
        if (got <= 0)
            _exit(1);
        size += (size_t)got;
    }
    line[size - 1] = '\0';
    return line;
}

static void end_talk(void)
{
    shift->progress++;
    shift->is_talking = false;
}

void saver_tell(const char *line)
{
    shift->is_talking = true;
    send_line(line);
    end_talk();
}

const char *saver_ask(const char *line)
{
    shift->is_talking = true;
    send_line(line);
    const char *answer = receive_line();
    end_talk();
    return answer;
}

static void add_piece(const char *bytes, size_t size)
{
    XXH128_hash_t digest = XXH3_128bits(bytes, size);
    char line[LINE_SIZE];
    snprintf(line, sizeof line,
             "{\"type\":\"piece\",\"size\":%zu,\"digest\":\"%016" PRIx64 "%016" PRIx64 "\"}", size,
             (uint64_t)digest.high64, (uint64_t)digest.low64);
    shift->is_talking = true;
    send_line(line);
    if (strstr(receive_line(), "true") != NULL)
        send_all(bytes, size);
    end_talk();
}

void saver_add_bytes(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += PIECE_SIZE)
        add_piece((const char *)bytes + at, size - at < PIECE_SIZE ? size - at : PIECE_SIZE);
}

_Noreturn void saver_finish(void)
{
    shift->value = 0;
    _exit(0);
}
