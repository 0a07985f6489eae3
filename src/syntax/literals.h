/* Whether a number, string or name is surely valid. False means "invalid, or not known". */
#ifndef CELLGATE_SYNTAX_LITERALS_H
#define CELLGATE_SYNTAX_LITERALS_H

#include "syntax/tokens.h"

bool is_valid_number(enum dialect dialect, const struct token *token);
bool is_valid_string(enum dialect dialect, const struct token *token);
/* False for a reserved word. */
bool is_valid_name(enum dialect dialect, const struct token *token);

#endif
