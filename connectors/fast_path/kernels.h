/* What the C files share. Only module.c knows Python, so all the others run without the GIL. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The fast path is for little-endian processors. The package works without it."
#endif

/* The loader picks a second build of such a function on processors with AVX2 and BMI2. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define ALSO_FOR_AVX2 __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define ALSO_FOR_AVX2
#endif
#define INLINE __attribute__((always_inline)) static inline

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

/* Zero past the end, as in Python's `padded`. */
static inline uint8_t byte_at(Bytes data, size_t offset) { return offset < data.size ? data.at[offset] : 0; }

static inline uint64_t word_at(Bytes data, size_t offset) {
    uint64_t word = 0;
    if (offset + 8 <= data.size)
        memcpy(&word, data.at + offset, 8);
    else if (offset < data.size)
        memcpy(&word, data.at + offset, data.size - offset);
    return word;
}

/* A growing result. Once memory has run out it takes nothing more, and module.c raises. */
typedef struct {
    uint8_t *at;
    size_t size, room;
    bool has_failed;
} List;

static inline void append(List *list, const void *item, size_t size) {
    if (list->size + size > list->room) {
        size_t room = 2 * (list->size + size) + 4096;
        uint8_t *larger = list->has_failed ? NULL : realloc(list->at, room);
        if (!larger) {
            list->has_failed = true;
            return;
        }
        list->at = larger;
        list->room = room;
    }
    memcpy(list->at + list->size, item, size);
    list->size += size;
}

static inline void append_span(List *list, size_t start, size_t end) {
    append(list, (int64_t[]){(int64_t)start, (int64_t)end}, 2 * sizeof(int64_t));
}

static inline bool is_alphanumeric(uint8_t byte) {
    return ((uint8_t)((byte | 0x20) - 'a') < 26) | ((uint8_t)(byte - '0') < 10);
}

/* vectors.c: the only code that depends on the processor. */

/* Laid out for a vector lookup: the low four bits of a byte pick the row. Python's `byte_set` makes one. */
typedef struct {
    uint8_t rows[32];
} ByteSet;

static inline bool is_in(const ByteSet *set, uint8_t byte) {
    return set->rows[(byte & 15) | (byte >> 7 << 4)] >> (byte >> 4 & 7) & 1;
}

static inline void toggle(ByteSet *set, uint8_t byte) {
    set->rows[(byte & 15) | (byte >> 7 << 4)] ^= (uint8_t)(1 << (byte >> 4 & 7));
}

/* Data is classified in blocks that stay in the nearest cache. */
enum { BLOCK = 4096, BLOCK_WORDS = BLOCK / 64 };

typedef struct {
    const char *name;
    /* A bit for each byte, and zeros up to the end of the last word. */
    void (*classify)(Bytes data, const ByteSet *set, uint64_t *bits);
    size_t (*count)(Bytes data, const ByteSet *set);
    /* The offset of the first member, or the size. */
    size_t (*first)(Bytes data, const ByteSet *set);
    /* Writes the members, with small letters for capitals. `size` is their number. */
    void (*keep_lowered)(Bytes data, const ByteSet *set, uint8_t *output, size_t size);
    /* From the values of 4 letters to 3 bytes, and of 2 digits to 1, so many times. */
    void (*pack_base64)(const uint8_t *values, size_t groups, uint8_t *output);
    void (*pack_hex)(const uint8_t *values, size_t groups, uint8_t *output);
} Vectors;

extern const Vectors *vectors;
void choose_vectors(bool is_portable);

/* bytes.c */

ByteSet byte_range(uint8_t first, uint8_t last);
/* Of the block that starts at `offset`. Returns the number of words. */
size_t classify_block(Bytes data, size_t offset, const ByteSet *set, uint64_t *bits);

/* Goes through the members of a set. */
typedef struct {
    Bytes data;
    const ByteSet *set;
    uint64_t *block;
    /* `bits` are those left of the word that ends at `end`. */
    size_t end;
    uint64_t bits;
} Members;

#define MEMBERS_OF(data, set) {data, set, (uint64_t[BLOCK_WORDS]){0}, 0, 0}

INLINE bool next_member(Members *own, size_t *offset) {
    for (; !own->bits; own->end += 64) {
        if (own->end >= own->data.size) return false;
        if (own->end % BLOCK == 0) classify_block(own->data, own->end, own->set, own->block);
        own->bits = own->block[own->end % BLOCK / 64];
    }
    *offset = own->end - 64 + (size_t)__builtin_ctzll(own->bits);
    own->bits &= own->bits - 1;
    return true;
}

void find_members(Bytes data, const ByteSet *set, List *offsets);
void find_distinct(Bytes data, List *bytes);
bool find_ranked(Bytes data, const ByteSet *set, const int64_t *ranks, size_t count, List *offsets);
void write_words(Bytes data, uint8_t *output);

/* edits.c */

enum { WIDEST = 12, CODE_POINTS = 0x110000 };

typedef struct {
    int64_t start;
    int16_t length, width;
    uint8_t output[WIDEST];
} Edit;

/* By code point, as far as Python has learned them. */
typedef struct {
    const uint8_t *states, *widths, *outputs;
} Folds;

typedef struct {
    const int64_t *starts, *lengths, *widths;
    const uint8_t *outputs;
    size_t count, columns;
} Edits;

void find_percents(Bytes data, List *edits);
void find_entities(Bytes data, List *spans);
void find_quoted_printable(Bytes data, List *edits);
bool find_backslashes(Bytes data, bool with_doubtful, List *edits);
void find_folds(Bytes data, Folds folds, List *edits, List *unknown);
/* False for edits that overlap, or lie outside the data. */
bool measure_edited(Bytes data, Edits edits, size_t *size);
void write_edited(Bytes data, Edits edits, uint8_t *output);

/* literals.c */

typedef struct LiteralTable LiteralTable;

/* Literal i is `text[starts[i]:starts[i + 1]]`, and is not empty. NULL without memory. */
LiteralTable *new_literal_table(Bytes text, const int64_t *starts, const uint8_t *anchors, size_t count);
void free_literal_table(LiteralTable *table);
void find_literals(const LiteralTable *table, Bytes data, List *found);

/* tokens.c */

typedef struct {
    const ByteSet *letters, *marks;
    bool needs_two_marks;
    /* Both are 1 to 64. */
    unsigned shortest, shortest_unmarked;
} RunRule;

typedef struct {
    const int64_t *starts, *ends;
    size_t count;
} Spans;

void find_runs(Bytes data, RunRule rule, List *runs);
/* False for spans that are empty, or lie outside the data. */
bool measure_decoded(Bytes data, Spans tokens, bool is_hex, size_t *size);
bool write_decoded(Bytes data, Spans tokens, bool is_hex, uint8_t *output);
void find_texts(Bytes data, const ByteSet *wordy, const ByteSet *controls, List *spans, List *joined);
void find_heads(Bytes data, const ByteSet *breaks, Bytes sieve, unsigned shift, List *offsets);

/* bson.c */

enum { MOST_FIELDS = 128 };

typedef struct {
    Bytes name;
    /* Each ends in a zero. */
    List cells;
    size_t rows;
} BsonColumn;

typedef bool (*PutDouble)(List *text, double number);

/* `columns` are MOST_FIELDS empty ones. False where Python has to do it. */
bool find_bson_columns(Bytes data, PutDouble put_double, BsonColumn *columns, size_t *count);
