/*
 * Hands the saver what R's serialiser writes, cut so that each long vector starts and ends a piece.
 * Its bytes are then the same pieces whatever changes around it, and the store has them already.
 */
#ifndef CELLGATE_RUNNERS_R_NATIVE_PIECES_H
#define CELLGATE_RUNNERS_R_NATIVE_PIECES_H

#include <stddef.h>

void pieces_begin(void);
/* Takes one write of the serialiser's, whole. */
void pieces_add(const char *bytes, size_t size);
void pieces_end(void);

#endif
