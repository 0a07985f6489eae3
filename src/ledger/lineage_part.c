#include "ledger/part.h"

const struct ledger_part lineage_part = {0};
