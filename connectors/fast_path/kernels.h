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

#define ITEMS(list, type) ((type *)(list).at)
#define COUNT(list, type) ((list).size / sizeof(type))

/* Makes room for so many bytes more. */
static inline bool reserve(List *list, size_t size) {
    if (list->size + size <= list->room) return true;
    size_t room = 2 * list->size + size + 4096;
    uint8_t *larger = list->has_failed ? NULL : realloc(list->at, room);
    *list = larger ? (List){larger, list->size, room, false} : (List){list->at, list->size, list->room, true};
    return larger != NULL;
}

static inline void append(List *list, const void *item, size_t size) {
    if (!reserve(list, size)) return;
    memcpy(list->at + list->size, item, size);
    list->size += size;
}

typedef struct {
    int64_t start, end;
} Span;

static inline void append_span(List *list, size_t start, size_t end) {
    append(list, (int64_t[]){(int64_t)start, (int64_t)end}, 2 * sizeof(int64_t));
}

static inline bool is_alphanumeric(uint8_t byte) {
    return ((uint8_t)((byte | 0x20) - 'a') < 26) | ((uint8_t)(byte - '0') < 10);
}

/* What so many digits spell, or -1. */
static inline int64_t number_at(Bytes data, size_t at, unsigned digits, unsigned base) {
    int64_t number = 0;
    for (unsigned place = 0; place < digits; place++) {
        unsigned byte = byte_at(data, at + place), letter = (byte | 0x20) - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : base;
        if (digit >= base) return -1;
        number = number * base + digit;
    }
    return number;
}

/* The end of up to `most` of these bytes in a row. */
static inline size_t past(Bytes data, size_t at, const char *bytes, size_t most) {
    for (; most && byte_at(data, at) && strchr(bytes, data.at[at]); most--) at++;
    return at;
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

static inline void include(ByteSet *set, uint8_t byte) {
    set->rows[(byte & 15) | (byte >> 7 << 4)] |= (uint8_t)(1 << (byte >> 4 & 7));
}

static inline bool overlap(const ByteSet *one, const ByteSet *other) {
    uint8_t shared = 0;
    for (size_t row = 0; row < sizeof one->rows; row++) shared |= one->rows[row] & other->rows[row];
    return shared;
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
    /* Writes the members, with small letters for capitals. There is room for `size`. Returns how many. */
    size_t (*keep_lowered)(Bytes data, const ByteSet *set, uint8_t *output, size_t size);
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
/* `wanted` has a flag for each pair of bytes. */
size_t find_cells(Bytes data, const ByteSet *controls, const uint8_t *wanted, size_t long_size, List *cells);
void write_with_pairs(Bytes data, const ByteSet *set, const uint8_t pair[2], uint8_t *output);
ByteSet census_of(Bytes data);
void find_distinct(Bytes data, List *bytes);
bool find_ranked(Bytes data, const ByteSet *set, const int64_t *ranks, size_t count, List *offsets);
void write_words(Bytes data, uint8_t *output);

/* edits.c */

enum { WIDEST = 12, SPARE = 64, CODE_POINTS = 0x110000 };

typedef struct {
    int64_t start;
    int16_t length, width;
    uint8_t output[WIDEST];
} Edit;

static inline Edit to_nothing(size_t start, int16_t length) { return (Edit){(int64_t)start, length, 0, {0}}; }

static inline Edit to_byte(size_t start, int16_t length, int64_t value) {
    return (Edit){(int64_t)start, length, 1, {(uint8_t)value}};
}

static inline void add_edit(List *edits, Edit edit) { append(edits, &edit, sizeof edit); }

/* Writes the data from `done` up to the edit, and then its output. Returns how much that is. There must be
 * room for SPARE bytes more. A short stretch is copied without a call. */
static inline size_t write_edit(Bytes data, size_t done, Edit edit, uint8_t *output) {
    size_t kept = (size_t)edit.start - done;
    if (kept <= SPARE && done + SPARE <= data.size)
        memcpy(output, data.at + done, SPARE);
    else
        memcpy(output, data.at + done, kept);
    memcpy(output + kept, edit.output, WIDEST);
    return kept + (size_t)edit.width;
}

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
/* Gives what an entity stands for, which is nothing for one that is not known. False on an error. */
typedef bool (*ReadEntity)(void *reader, Bytes entity, Edit *edit);

/* It asks about the uncommon ones. */
void find_entity_edits(Bytes data, ReadEntity read, void *reader, List *edits);
void find_colours(Bytes data, List *edits);
bool find_backslashes(Bytes data, bool with_doubtful, List *edits);
void find_folds(Bytes data, Folds folds, List *edits, List *unknown);
/* The text that those edits would make. It takes no memory if there are none. */
void write_folded(Bytes data, Folds folds, List *text, List *unknown);
/* False for edits that overlap, or lie outside the data. */
bool measure_edited(Bytes data, Edits edits, size_t *size);
void write_edited(Bytes data, Edits edits, uint8_t *output);

/* word_breaks.c */

void find_quoted_printable(Bytes data, List *edits);
void find_folded_lines(Bytes data, List *edits);
/* Returns the offset of a sign that the text has markup at all. `others` gets those of the ends of Office's
 * runs, which only Python can read. With any of them the edits are not whole. */
size_t find_markup(Bytes data, List *edits, List *others);

/* literals.c */

typedef struct LiteralTable LiteralTable;

/* Literal i is `text[starts[i]:starts[i + 1]]`, and is not empty. NULL without memory. */
LiteralTable *new_literal_table(Bytes text, const int64_t *starts, const uint8_t *anchors, size_t count);
void free_literal_table(LiteralTable *table);

typedef struct {
    int64_t start, end, literal;
} Occurrence;

/* In order. `present` has the data's bytes and perhaps more, or is NULL. */
void find_literals(const LiteralTable *table, Bytes data, const ByteSet *present, List *found);

/* tokens.c */

typedef struct {
    const ByteSet *letters, *marks;
    bool needs_two_marks;
    /* Both are 1 to 64. */
    unsigned shortest, shortest_unmarked;
} RunRule;

typedef struct {
    int64_t start, end, is_marked;
} Run;

typedef struct {
    const Span *at;
    size_t count;
} Spans;

/* So many letters make so many bytes, and a spacer makes six zeros. */
typedef struct {
    size_t letters, size, spacer;
} Alphabet;

extern const Alphabet HEX, BASE64;

#define SIEVE_SPREAD 0x9E3779B1u

void find_runs(Bytes data, RunRule rule, List *runs);
/* False for spans that are empty, or lie outside the data. */
bool measure_decoded(Bytes data, Spans tokens, const Alphabet *alphabet, size_t *size);
bool write_decoded(Bytes data, Spans tokens, const Alphabet *alphabet, uint8_t *output);
void find_texts(Bytes data, const ByteSet *wordy, const ByteSet *controls, List *spans, List *joined);
void find_heads(Bytes data, const ByteSet *breaks, Bytes sieve, unsigned shift, List *offsets);

/* series.c */

typedef struct {
    const ByteSet *last_bytes, *enders;
    /* `widest` is below 64. */
    unsigned widest, fewest, widest_gap;
    int skips_keys;
} SeriesRule;

typedef struct {
    int64_t start, end, is_first;
} Item;

void find_series(Bytes data, SeriesRule rule, List *items);

/* patterns.c and automaton.c */

enum { MOST_GROUPS = 32 };

typedef struct {
    enum { BYTE, FORK, END } kind;
    /* `other` is the second way of a fork, or the group of the pattern that ends. */
    uint32_t next, other;
    ByteSet set;
} Node;

typedef struct {
    List nodes;
    uint32_t entry;
} Graph;

/* False for syntax that it does not know, and without memory. */
bool add_pattern(Graph *graph, Bytes pattern, unsigned group);

/* A search changes it, so it serves one thread. */
typedef struct Automaton Automaton;

typedef struct {
    int64_t offset, groups;
} Ending;

/* It takes over the graph, which has a pattern. NULL without memory. */
Automaton *new_automaton(Graph graph);
void free_automaton(Automaton *automaton);
/* Groups are bits. It returns all that occur, and lists in order where the `listed` ones end. Of each other
 * one it lists one place. */
uint32_t find_endings(Automaton *automaton, Bytes data, uint32_t listed, List *found);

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
