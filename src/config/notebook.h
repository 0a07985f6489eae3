/*
 * %cellgate runs this program as a child of the gateway, in the kernel's folder and with its
 * settings. These variables tell the command so.
 */
#ifndef CELLGATE_CONFIG_NOTEBOOK_H
#define CELLGATE_CONFIG_NOTEBOOK_H

/* The kernel's session id. */
#define NOTEBOOK_SESSION_VARIABLE "_CELLGATE_SESSION"
/* Set for an agent or a sandboxed kernel: the command may do no more than a cell could. */
#define NOTEBOOK_CONFINED_VARIABLE "_CELLGATE_CONFINED"
/* With it: the paths inside the workspace that a cell cannot write, one on each line. */
#define NOTEBOOK_GUARDED_VARIABLE "_CELLGATE_GUARDED"
/* The kernel's workspace and ledger folder, which hold even after a cell deleted or made a .git. */
#define NOTEBOOK_WORKSPACE_VARIABLE "_CELLGATE_WORKSPACE"
#define NOTEBOOK_LEDGER_VARIABLE "_CELLGATE_LEDGER"
/* The id of the cell that holds the command. Unset when there is none, and no orders are taken. */
#define NOTEBOOK_CELL_VARIABLE "_CELLGATE_CELL"
/* The kernel's Python. */
#define NOTEBOOK_PYTHON_VARIABLE "_CELLGATE_PYTHON"

/*
 * Standard output and error become the cell's streams. Each line written to this descriptor is
 * the content of a display_data, shown when the command has ended.
 */
enum { NOTEBOOK_DISPLAY_FD = 3 };
/* A mailbox, for what only the gateway can do. kernel/orders.c lists the orders. */
enum { NOTEBOOK_ORDERS_FD = 4 };

#endif
