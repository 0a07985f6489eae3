/* What process/ needs beyond POSIX. A port implements this file. */
#ifndef CELLGATE_PROCESS_PLATFORM_H
#define CELLGATE_PROCESS_PLATFORM_H

/*
 * Called in a new group's leader before exec: has the whole group signalled when the parent, which
 * alone keeps both ends of the pipe, dies in any way.
 */
void platform_tie_group(const int tether[2], int signal_number);
void platform_close_on_exec_from(int lowest_fd);
/* Descendants whose parents end become this process's children. */
void platform_adopt_orphans(void);
/* In a new child: has it killed when the thread that made it ends. */
void platform_die_with_parent(void);
/* A descriptor that becomes readable when the process ends, or -1. */
int platform_watch_process(int pid);

#endif
