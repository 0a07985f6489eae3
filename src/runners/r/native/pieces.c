#include "runners/r/native/pieces.h"

#include <stdbool.h>
#include <string.h>

#include "base/buf.h"
#include "runners/r/native/rapi.h"
#include "runners/saver/saver.h"

enum { PIECE_SIZE = 4 << 20, LONG_VECTOR = 1 << 15, TYPE_BITS = 0xff };

/* R writes a vector's flags, its length and its data apart. A misreading only moves a cut. */
enum expected { FLAGS, LENGTH, DATA };

static struct {
    struct buf bytes;
    enum expected expected;
    int type;
    bool is_in_long_vector;
} piece;

void pieces_begin(void)
{
    buf_resize(&piece.bytes, 0);
    piece.expected = FLAGS;
    piece.is_in_long_vector = false;
}

void pieces_end(void)
{
    saver_add_bytes(piece.bytes.data, piece.bytes.size);
    buf_resize(&piece.bytes, 0);
}

static bool has_length(int type)
{
    return type == CHARSXP || type == LGLSXP || (type >= INTSXP && type <= STRSXP) ||
           type == VECSXP || type == RAWSXP;
}

static bool starts_piece(int word)
{
    bool was_in_long_vector = piece.is_in_long_vector;
    if (piece.expected == FLAGS) {
        piece.type = word & TYPE_BITS;
        piece.expected = has_length(piece.type) ? LENGTH : FLAGS;
        piece.is_in_long_vector &= piece.type == CHARSXP;
        return was_in_long_vector && !piece.is_in_long_vector;
    }
    piece.expected = word > 0 && piece.type != STRSXP && piece.type != VECSXP ? DATA : FLAGS;
    piece.is_in_long_vector |= word >= LONG_VECTOR && piece.type != CHARSXP;
    return piece.is_in_long_vector && !was_in_long_vector;
}

void pieces_add(const char *bytes, size_t size)
{
    int word;
    if (size == sizeof word && piece.expected != DATA) {
        memcpy(&word, bytes, sizeof word);
        if (starts_piece(word))
            pieces_end();
    } else {
        piece.expected = FLAGS;
    }
    if (piece.bytes.size + size > PIECE_SIZE)
        pieces_end();
    buf_add(&piece.bytes, bytes, size);
}
