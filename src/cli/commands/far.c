/* cellgate far: what a kernel's `launcher` starts on the other machine. */
#include "cli/command.h"
#include "launcher/far_end.h"
#include "launcher/protocol.h"

static enum exit_status run(int argc, char **argv)
{
    far_end_run();
    return EXIT_FINE;
}

const struct command command_far = {.name = FAR_COMMAND, .access = NOTEBOOK_NOBODY, .run = run};
