/* What the files of the first pass share. */

#include "kernels.h"

/* readings.c */

/* The buffer, or what was made of another text: by edits, by decoding its tokens, or by picking stretches. */
typedef struct Text {
    Bytes bytes;
    /* Its bytes, and perhaps more. */
    ByteSet present;
    struct Text *source, *earlier;
    uint8_t *room;
    /* Its edits, or the spans of its tokens or stretches. `offsets` says where each has come to stand. */
    List edits, spans, offsets;
    /* Only for tokens, whose offsets count letters. */
    const Alphabet *alphabet;
    size_t letter_count;
} Text;

/* They are freed in the reverse order of their making. After a failure, results are safe but incomplete. */
typedef struct {
    Text *latest;
    bool has_failed;
} Texts;

typedef struct Sought Sought;

Text *new_text(Texts *texts, Text *source, size_t room);
/* NULL for a list that has never had anything. */
Text *text_of(Texts *texts, Text *source, List bytes);
void drop_texts(Texts *texts, const Text *kept);
void drop_list(Texts *texts, List list);
/* These return the source if nothing changes. A list that a text is made with then belongs to it. */
Text *with_edits(Texts *texts, Text *source, List edits);
Text *rewritten_by(Texts *texts, Text *source, void (*find)(Bytes, List *));
Text *unescaped(Texts *texts, Text *source, const Sought *sought, bool with_doubtful, bool *has_doubtful);
/* How many of these ascending offsets are at most this one. */
size_t rank_of(List offsets, size_t offset);
size_t before_edits(Text *text, size_t offset);

/* decoded.c */

enum { HAS_MARK = 1, MAY_HIDE = 2 };

void find_line_breaks(Bytes data, List runs, const ByteSet *letters, List *edits);
/* These two return NULL if there are none. */
Text *decoded_tokens(Texts *texts, Text *source, List spans, const Alphabet *alphabet);
Text *picked_texts(Texts *texts, Text *decoded, const ByteSet *wordy, const ByteSet *controls);
/* The last that starts up to this offset, at the same alignment. */
size_t token_at(const Text *decoded, size_t offset);
/* At the alignment of its first letter. At least six more bytes follow. */
Bytes bytes_of_token(const Text *decoded, size_t token);
unsigned looks_of_token(Bytes token, Bytes first_bytes, const ByteSet *wordy);
size_t before_picking(Text *text, size_t offset);

/* first_pass.c. These two lists are those of first_pass.py. */

enum { TEXT = 1, REWRITINGS = 2, BYTES = 4, ARMOUR = 8, WHOLE = 16 };
enum { REWRITING, LABEL, ARCHIVE, QUOTED, FOLD };

typedef struct {
    Bytes bits, members;
    unsigned shift;
} Sieve;

struct Sought {
    /* A table without literals is NULL. */
    const LiteralTable *letters, *words, *packed, *anchors, *ascii_anchors, *archives;
    Sieve hex_digests, raw_digests;
    Automaton *signs;
    RunRule hex, base64;
    const ByteSet *kept, *wordy, *controls;
    /* A bit for each pair of bytes that a format starts with. */
    Bytes first_bytes;
    Folds folds;
    /* The two questions to Python. The first adds code points to the folds. */
    bool (*learn)(void *python, List codes);
    ReadEntity read_entity;
    void *python;
};

typedef struct {
    int64_t start, end, steps;
} Mark;

typedef struct {
    int64_t start, end, looks, size;
} Doubt;

typedef struct {
    /* `doubted` has the bytes of the doubts, one after the other. */
    List marks, doubts, doubted;
    bool has_labels;
} Sifted;

/* False without memory, or if learning failed. */
bool sift_buffer(const Sought *sought, Bytes data, Sifted *result);
