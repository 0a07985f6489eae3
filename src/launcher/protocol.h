/*
 * What a gateway and its far end say to each other, over the launcher's stdin and stdout.
 *
 * The far end starts the runners, and passes on what at home is a pipe, shared memory, a socket or
 * a look at /proc. It decides nothing and opens no ledger. Both sides write the frames of
 * supervisor/frames.h. `runner` is a number that the gateway gives each generation.
 *
 *   far end   far      version, protocol, host, job; the probe. Text before it is a login's.
 *   gateway   join     workspace, folder, inode, link_timeout, memory_limit
 *   far end   joined   problem, if it cannot work there
 *
 *   gateway   start    runner, language, its traits; the arguments, and the variables to change
 *             write    runner, control, epoch, cells; bytes for one of the runner's inputs
 *             watch    runner, id: that task is to be measured from now on
 *             signal   runner, number
 *             interrupt  runner, may_echo, by_frame
 *             socket   runner, tunnel: a socket for the next save or load
 *             release, jobs   see trace_relay.h
 *   far end   (any)    from: a frame of that runner's own
 *             text     runner, stderr; the bytes
 *             sample   runner, kb: the memory of its process tree
 *             vitals   runner, and a struct vitals: just before the watched task's last frame
 *             closed, broken   runner, offence: as in struct link_events
 *             ended    runner, how, and its vitals
 *             events   see trace_relay.h
 *             warned   the scheduler says that the job ends soon
 *             ending   the job is being ended
 *   both      bytes, taken, shut   see tunnel.h
 *             beat
 *
 * When its input ends or falls silent, the far end kills the runners and exits.
 */
#ifndef CELLGATE_LAUNCHER_PROTOCOL_H
#define CELLGATE_LAUNCHER_PROTOCOL_H

#define FAR_COMMAND "far"
/* What a terminal or a labeller of lines would not pass on as it is. */
#define FAR_PROBE "\n\r\t\0\377\n."

enum { FAR_PROTOCOL = 1 };

#endif
