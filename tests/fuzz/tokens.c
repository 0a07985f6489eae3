/* The tokenizers behind the safety rules: any bytes give a tree whose tokens lie in the source. */
#include "syntax/tokens.h"
#include "fuzz.h"

static void try(enum dialect dialect, const char *source, size_t size)
{
    struct tokens tokens = {0};
    struct buf value = {0};
    tokenize(&tokens, dialect, source, size);
    assert(tokens.items[tokens.count].kind == TOKEN_END);
    for (size_t i = 0; i < tokens.count; i++) {
        const struct token *token = &tokens.items[i];
        assert(token->text >= source && token->text + token->size <= source + size);
        assert(token->next > i && token->next <= tokens.count);
        if (token->kind == TOKEN_STRING || token->kind == TOKEN_WORD)
            token_add_value(&value, token);
    }
    buf_free(&value);
    tokens_free(&tokens);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try(DIALECT_PYTHON, (const char *)data, size);
    try(DIALECT_R, (const char *)data, size);
    try(DIALECT_SHELL, (const char *)data, size);
    return 0;
}
