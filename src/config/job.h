/* What the tracer and `cellgate run` agree on, for a job that may run on another host. */
#ifndef CELLGATE_CONFIG_JOB_H
#define CELLGATE_CONFIG_JOB_H

/* Slurm passes on names that start so, whatever --export says. */

/* The cell's id, the ticket, and the command that was given it: srun, sbatch or run. */
#define JOB_VARIABLE "SLURM_CELLGATE_JOB"
#define JOB_PROGRAM_VARIABLE "SLURM_CELLGATE_PROGRAM"
#define JOB_WORKSPACE_VARIABLE "SLURM_CELLGATE_WORKSPACE"
/* KEY=VALUE, one a line. */
#define JOB_SETTINGS_VARIABLE "SLURM_CELLGATE_SETTINGS"
/* The file to run, where the command's first word may not lead to it. */
#define JOB_FILE_VARIABLE "_CELLGATE_JOB_FILE"

/* Where jobs leave their reports. It is in the workspace, since the ledger may not be shared. */
#define JOB_INBOX_PARENT ".cellgate"
#define JOB_INBOX JOB_INBOX_PARENT "/jobs"
/* Version control checks out no file read-only, so a report that came with a clone is told apart.
 */
#define JOB_REPORT_MODE 0400

#endif
