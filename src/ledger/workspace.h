/* Finding the workspace and its ledger, the same way for kernels and commands. */
#ifndef CELLGATE_LEDGER_WORKSPACE_H
#define CELLGATE_LEDGER_WORKSPACE_H

#include "config/settings.h"

/* Inside the ledger's folder. */
#define FIGURES_FOLDER "figures"

struct workspace {
    char *root;   /* absolute, with links resolved */
    char *ledger; /* the ledger's folder, absolute; it may not exist yet */
};

/* Looks from the current folder and creates nothing. Returns NULL, or a sentence. */
char *workspace_find(struct workspace *workspace, const struct settings *settings);
void workspace_free(struct workspace *workspace);

/*
 * Makes the ledger's folder, private and ignored by git, if it is missing. A workspace that has
 * been deleted is not made again. False leaves the cause in errno.
 */
bool workspace_make_ledger(const struct workspace *workspace);
/* The same for the workspace's own `.cellgate`, wherever the ledger is. */
bool workspace_make_own_folder(const char *root);

#endif
