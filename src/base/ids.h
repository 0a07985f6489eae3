/* Random identifiers. */
#ifndef CELLGATE_BASE_IDS_H
#define CELLGATE_BASE_IDS_H

enum { UUID_SIZE = 37, SHORT_ID_SIZE = 15 };

void id_uuid(char id[UUID_SIZE]);
/* The letter, a dash and 12 hex digits: c- for cells, a- for attempts, r- for diagnostics. */
void id_short(char letter, char id[SHORT_ID_SIZE]);

#endif
