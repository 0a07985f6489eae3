/*
 * The saver: a short-lived copy of a runner, which writes out its variables while the runner goes
 * on. docs/runners.md has the frames that it speaks.
 *
 * It is two processes. The worker runs the language's serialiser, and so the user's code. The
 * foreman only watches it: when a value crashes or hangs the worker, it starts another, which is
 * told to leave that value out. Neither is the runner's child or in its group, so a cell's wait()
 * never meets them and they outlive its crash.
 */
#ifndef CELLGATE_RUNNERS_SAVER_SAVER_H
#define CELLGATE_RUNNERS_SAVER_SAVER_H

#include <stdbool.h>
#include <stddef.h>

/* The socket that came with a `save` or a `load`, or -1. */
int saver_take_socket(void);

/*
 * Takes the socket. False in the runner, also when no copy could be made. True in a worker, which
 * can change no file and reach no other socket or process, and must end with saver_finish.
 */
bool saver_fork(int socket);

/* The rest is for a worker. Each ends it if the other side is gone. */

/* Says which value is looked at now. NULL, or a phrase for what it did to an earlier worker. */
const char *saver_turn_to(const char *name);
/* Says that the work is getting on. */
void saver_note_progress(void);
/* Sends one frame, given without its newline. */
void saver_tell(const char *line);
/* The same, and returns the answer, which lasts until the next. */
const char *saver_ask(const char *line);
/* Adds bytes to the value being saved. Those that the store has already are not sent. */
void saver_add_bytes(const void *bytes, size_t size);
_Noreturn void saver_finish(void);

#endif
