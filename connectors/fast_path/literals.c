/* Finds every occurrence of many literals.
 *
 * A gram is a few bytes in a row. Each literal gives `stride` grams that start one after the other, so
 * wherever it stands, just one of them starts at a multiple of the stride. Only those offsets are tried:
 * first in a small filter, then in a hash table, and then the whole literal is compared.
 */

#include "kernels.h"

/* Literals of about the same length share a tier, so that a few short ones do not slow down the rest. */
enum { TIERS = 4, LONGEST_STRIDE = 8, FARTHEST_GRAM = 200, CROWD = 20000 };

typedef struct {
    uint32_t literal;
    /* More bits of the hash, which spare most comparisons. */
    uint16_t check;
    uint8_t offset;
} Gram;

typedef struct {
    size_t count, shortest, width, stride;
    uint64_t mask;
    /* A hash's top bits pick a slot. It has a word in the filter, and `grams[firsts[slot]:firsts[slot + 1]]`. */
    unsigned shift;
    uint32_t *filter, *firsts;
    Gram *grams;
    /* The bytes that its grams are made of. If each literal has an odd byte among its grams, one of each. */
    ByteSet alphabet, odd;
    bool are_all_odd;
} Tier;

struct LiteralTable {
    uint8_t *text;
    int64_t *starts;
    size_t count;
    Tier tiers[TIERS];
};

static size_t tier_for(size_t length) { return length < 4 ? 0 : length < 6 ? 1 : length < 10 ? 2 : 3; }

static Bytes literal_of(const LiteralTable *table, size_t number) {
    return (Bytes){table->text + table->starts[number], (size_t)(table->starts[number + 1] - table->starts[number])};
}

static inline uint64_t hash_of(uint64_t word, uint64_t mask) { return (word & mask) * 0x9E3779B97F4A7C15; }
static inline uint32_t bits_of(uint64_t hash) { return 1u << (hash >> 27 & 31) | 1u << (hash >> 32 & 31); }
static inline uint16_t check_of(uint64_t hash) { return (uint16_t)(hash >> 24); }

static size_t slot_at(const Tier *tier, Bytes literal, size_t offset) {
    return hash_of(word_at(literal, offset), tier->mask) >> tier->shift;
}

/* The first byte that is rare in Latin text, or NULL. Names in other encodings have one. */
static const uint8_t *odd_byte_in(const uint8_t *at, size_t size) {
    for (; size; size--, at++)
        if (*at >= 0x80 || *at < '\t') return at;
    return NULL;
}

static void include(ByteSet *set, uint8_t byte) {
    if (!is_in(set, byte)) toggle(set, byte);
}

/* A longer stride needs narrower grams, which more text has by chance. */
static void shape(Tier *tier) {
    size_t shortest = tier->shortest;
    tier->width = shortest < 6 || shortest >= 10 || tier->count > CROWD ? MIN(shortest, 8) : shortest < 8 ? 5 : 6;
    tier->stride = MIN(shortest - tier->width + 1, tier->count > CROWD ? 4 : LONGEST_STRIDE);
    tier->mask = UINT64_MAX >> (64 - 8 * tier->width);
    unsigned bits = 11;
    while (bits < 26 && (size_t)1 << bits < tier->count * tier->stride) bits++;
    tier->shift = 64 - bits;
}

/* What many literals share, such as a domain, the data will be full of. Among equals, the middle is rarest. */
static size_t rarest_offset(const Tier *tier, Bytes literal, size_t anchor, const uint32_t *uses) {
    size_t span = tier->width + tier->stride - 1;
    size_t last = MIN(MIN(MAX(anchor, span), literal.size) - span, FARTHEST_GRAM), best = 0;
    uint64_t lowest = UINT64_MAX;
    for (size_t offset = 0; offset <= last; offset++) {
        uint64_t cost = 2 * offset > last ? 2 * offset - last : last - 2 * offset;
        if (!odd_byte_in(literal.at + offset, span)) cost += (uint64_t)1 << 40;
        for (size_t step = 0; step < tier->stride; step++)
            cost += 2 * (uint64_t)uses[slot_at(tier, literal, offset + step)];
        if (cost < lowest) {
            lowest = cost;
            best = offset;
        }
    }
    return best;
}

static bool fill(const LiteralTable *table, Tier *tier, const uint32_t *members, const uint8_t *anchors) {
    size_t slots = (size_t)1 << (64 - tier->shift);
    tier->filter = calloc(slots, sizeof *tier->filter);
    tier->firsts = calloc(slots + 1, sizeof *tier->firsts);
    tier->grams = malloc(tier->count * tier->stride * sizeof *tier->grams);
    uint32_t *uses = calloc(slots, sizeof *uses);
    uint8_t *offsets = malloc(tier->count);
    bool has_memory = tier->filter && tier->firsts && tier->grams && uses && offsets;
    size_t count = has_memory ? tier->count : 0, span = tier->width + tier->stride - 1;
    tier->are_all_odd = true;

    for (size_t n = 0; n < count; n++) {
        Bytes literal = literal_of(table, members[n]);
        for (size_t at = 0; at + tier->width <= MIN(literal.size, FARTHEST_GRAM); at++)
            uses[slot_at(tier, literal, at)]++;
    }
    for (size_t n = 0; n < count; n++) {
        Bytes literal = literal_of(table, members[n]);
        offsets[n] = (uint8_t)rarest_offset(tier, literal, anchors[members[n]], uses);
        for (size_t step = 0; step < tier->stride; step++) tier->firsts[slot_at(tier, literal, offsets[n] + step)]++;
    }
    /* Each slot's end, which becomes its start as it is filled backwards. */
    for (size_t slot = 0; has_memory && slot < slots; slot++) tier->firsts[slot + 1] += tier->firsts[slot];
    for (size_t n = 0; n < count; n++) {
        const uint8_t *chosen = literal_of(table, members[n]).at + offsets[n];
        const uint8_t *odd = odd_byte_in(chosen, span);
        if (odd) include(&tier->odd, *odd);
        tier->are_all_odd &= odd != NULL;
        for (size_t at = 0; at < span; at++) include(&tier->alphabet, chosen[at]);
        for (size_t at = offsets[n]; at < offsets[n] + tier->stride; at++) {
            uint64_t hash = hash_of(word_at(literal_of(table, members[n]), at), tier->mask);
            tier->filter[hash >> tier->shift] |= bits_of(hash);
            tier->grams[--tier->firsts[hash >> tier->shift]] = (Gram){members[n], check_of(hash), (uint8_t)at};
        }
    }
    free(uses);
    free(offsets);
    return has_memory;
}

LiteralTable *new_literal_table(Bytes text, const int64_t *starts, const uint8_t *anchors, size_t count) {
    LiteralTable *table = calloc(1, sizeof *table);
    if (!table) return NULL;
    table->count = count;
    table->text = malloc(text.size + 1);
    table->starts = malloc((count + 1) * sizeof *starts);
    uint32_t *members = malloc((count + 1) * sizeof *members);
    bool has_memory = table->text && table->starts && members && count < UINT32_MAX / LONGEST_STRIDE;
    if (has_memory) {
        memcpy(table->text, text.at, text.size);
        memcpy(table->starts, starts, (count + 1) * sizeof *starts);
    }
    for (size_t number = 0; has_memory && number < TIERS; number++) {
        Tier *tier = &table->tiers[number];
        tier->shortest = SIZE_MAX;
        for (size_t literal = 0; literal < count; literal++) {
            size_t length = literal_of(table, literal).size;
            if (tier_for(length) != number) continue;
            members[tier->count++] = (uint32_t)literal;
            tier->shortest = MIN(tier->shortest, length);
        }
        if (!tier->count) continue;
        shape(tier);
        has_memory = fill(table, tier, members, anchors);
    }
    free(members);
    if (has_memory) return table;
    free_literal_table(table);
    return NULL;
}

void free_literal_table(LiteralTable *table) {
    for (size_t number = 0; number < TIERS; number++) {
        free(table->tiers[number].filter);
        free(table->tiers[number].firsts);
        free(table->tiers[number].grams);
    }
    free(table->text);
    free(table->starts);
    free(table);
}

__attribute__((noinline)) static void
compare(const LiteralTable *table, const Tier *tier, Bytes data, size_t at, List *found) {
    uint64_t hash = hash_of(word_at(data, at), tier->mask);
    size_t slot = hash >> tier->shift;
    for (size_t n = tier->firsts[slot]; n < tier->firsts[slot + 1]; n++) {
        Gram gram = tier->grams[n];
        if (gram.check != check_of(hash) || gram.offset > at) continue;
        Bytes literal = literal_of(table, gram.literal);
        size_t start = at - gram.offset;
        if (literal.size <= data.size - start && !memcmp(data.at + start, literal.at, literal.size))
            append(found, (int64_t[]){(int64_t)start, (int64_t)(start + literal.size), gram.literal}, 3 * sizeof(int64_t));
    }
}

INLINE bool passes(const uint32_t *filter, uint64_t hash, size_t shift) {
    uint32_t set = filter[hash >> shift];
    return set >> (hash >> 27 & 31) & set >> (hash >> 32 & 31) & 1;
}

/* Tries all the multiples of the stride from `start` up to `end`. */
INLINE void try_all(const LiteralTable *table, const Tier *tier, Bytes data, size_t start, size_t end, List *found) {
    const uint32_t *filter = tier->filter;
    const uint64_t mask = tier->mask;
    const size_t stride = tier->stride, shift = tier->shift;
    size_t at = (start + stride - 1) / stride * stride;
    for (size_t safe = MIN(end, MAX(data.size, 8) - 8); at + 3 * stride < safe; at += 4 * stride) {
#pragma GCC unroll 4
        for (size_t step = 0; step < 4; step++) {
            uint64_t word;
            memcpy(&word, data.at + at + step * stride, sizeof word);
            if (__builtin_expect(passes(filter, hash_of(word, mask), shift), 0))
                compare(table, tier, data, at + step * stride, found);
        }
    }
    for (; at < end; at += stride)
        if (passes(filter, hash_of(word_at(data, at), mask), shift)) compare(table, tier, data, at, found);
}

/* Tries only where a gram's width of the alphabet stands. False, having tried none, if that is in many places. */
INLINE bool try_few(const LiteralTable *table, const Tier *tier, Bytes data, size_t block, List *found) {
    uint64_t bits[BLOCK_WORDS + 1], starts[BLOCK_WORDS];
    size_t words = classify_block(data, block, &tier->alphabet, bits), count = 0;
    bits[words] = UINT64_MAX; /* The next block may go on with any byte. */
    memcpy(starts, bits, 8 * words);
    for (size_t place = 1; place < tier->width; place++)
        for (size_t word = 0; word < words; word++) starts[word] &= bits[word] >> place | bits[word + 1] << (64 - place);
    if (tier->are_all_odd) { /* Words at the block's edges stay, since their neighbours are not known. */
        classify_block(data, block, &tier->odd, bits);
        for (size_t word = 1; word + 1 < words; word++)
            starts[word] = bits[word - 1] >> 48 | bits[word] | bits[word + 1] << 48 ? starts[word] : 0;
    }
    for (size_t word = 0; word < words; word++) count += (size_t)__builtin_popcountll(starts[word]);
    if (count * tier->stride > BLOCK / 8) return false;
    for (size_t word = 0; word < words; word++) {
        for (uint64_t rest = starts[word]; rest; rest &= rest - 1) {
            size_t at = block + 64 * word + (size_t)__builtin_ctzll(rest);
            if (passes(tier->filter, hash_of(word_at(data, at), tier->mask), tier->shift) && at % tier->stride == 0)
                compare(table, tier, data, at, found);
        }
    }
    return true;
}

ALSO_FOR_AVX2 static void find_in_tier(const LiteralTable *table, const Tier *tier, Bytes data, List *found) {
    for (size_t block = 0, end; block < data.size; block = end) {
        end = block + BLOCK;
        if (try_few(table, tier, data, block, found)) continue;
        end = MIN(block + 8 * BLOCK, data.size); /* The next blocks will be alike. */
        try_all(table, tier, data, block, end, found);
    }
}

static int by_start_and_literal(const void *one, const void *other) {
    const int64_t *a = one, *b = other;
    return a[0] != b[0] ? (a[0] > b[0]) - (a[0] < b[0]) : (a[2] > b[2]) - (a[2] < b[2]);
}

/* Adds the start, the end and the literal's number for each. */
void find_literals(const LiteralTable *table, Bytes data, List *found) {
    for (size_t number = 0; number < TIERS; number++)
        if (table->tiers[number].count) find_in_tier(table, &table->tiers[number], data, found);
    if (found->size) qsort(found->at, found->size / (3 * sizeof(int64_t)), 3 * sizeof(int64_t), by_start_and_literal);
}
