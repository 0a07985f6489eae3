#include "ledger/part.h"

const struct ledger_part files_part = {0};
