/* Finds every occurrence of many literals.
 *
 * A gram is a few bytes in a row. Each literal gives `stride` grams that start one after the other, so
 * wherever it stands, just one of them starts at a multiple of the stride. Only those offsets are tried:
 * first in a small filter, then in a hash table, and then the whole literal is compared.
 */

#include "kernels.h"

/* Literals of about the same length share a tier, so that a few short ones do not slow down the rest. */
enum { TIERS = 4, LONGEST_STRIDE = 8, CROWD = 20000 };

typedef struct {
    uint32_t literal;
    /* More bits of the hash, which spare most comparisons. */
    uint16_t check;
    uint8_t offset;
} Gram;

typedef struct {
    size_t count, shortest, width, stride;
    /* Its low zeros push the bytes after a gram out of the product. */
    uint64_t factor;
    /* A hash's top bits pick a slot: a word of the filter, and the grams from its first to the next's. */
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
    return (Bytes){table->text + table->starts[number],
                   (size_t)(table->starts[number + 1] - table->starts[number])};
}

/* Grams come from its first bytes only, which stop before an ending that many share. */
static Bytes anchor_of(const LiteralTable *table, size_t number, const uint8_t *lengths) {
    Bytes literal = literal_of(table, number);
    return (Bytes){literal.at, MIN(literal.size, MAX(lengths[number], 1u))};
}

static const uint64_t SPREAD = 0x9E3779B97F4A7C15;

static inline uint64_t hash_at(const Tier *tier, Bytes data, size_t offset) {
    return word_at(data, offset) * tier->factor;
}
static inline uint16_t check_of(uint64_t hash) { return (uint16_t)((hash ^ hash >> 32) * SPREAD >> 48); }

/* The eight bits of a hash after its slot's pick the three that it sets in the slot's word. */
#define BITS(n) (1u << (n) % 32 | 1u << ((n) + 1 + (n) / 32) % 32 | 1u << ((n) * 5 + 11 + (n) / 32 * 3) % 32)
#define BITS_4(n) BITS(n), BITS(n + 1), BITS(n + 2), BITS(n + 3)
#define BITS_16(n) BITS_4(n), BITS_4(n + 4), BITS_4(n + 8), BITS_4(n + 12)
#define BITS_64(n) BITS_16(n), BITS_16(n + 16), BITS_16(n + 32), BITS_16(n + 48)
static const uint32_t PATTERNS[256] = {BITS_64(0), BITS_64(64), BITS_64(128), BITS_64(192)};

static size_t slot_at(const Tier *tier, Bytes literal, size_t offset) {
    return hash_at(tier, literal, offset) >> tier->shift;
}

/* The first byte that is rare in Latin text, or NULL. Names in other encodings have one. */
static const uint8_t *odd_byte_in(const uint8_t *at, size_t size) {
    for (; size; size--, at++)
        if (*at >= 0x80 || *at < '\t') return at;
    return NULL;
}

/* A longer stride needs narrower grams. More text has those by chance, and the more so for more literals. */
static void shape(Tier *tier) {
    size_t shortest = tier->shortest;
    size_t width = tier->count <= 32 ? 5 : tier->count <= 1000 ? 6 : tier->count <= 8000 ? 7 : 8;
    if (shortest < 10 && tier->count <= CROWD) width = MIN(width, 5u + (shortest >= 8));
    tier->width = MIN(shortest, width);
    tier->stride = MIN(shortest - tier->width + 1, tier->count > CROWD ? 4 : LONGEST_STRIDE);
    tier->factor = SPREAD << (64 - 8 * tier->width);
    unsigned bits = 11;
    while (bits < 26 && (size_t)1 << bits < tier->count * tier->stride) bits++;
    tier->shift = 64 - bits;
}

/* The data will be full of what many literals share. Among equals, the middle is rarest. */
static size_t rarest_offset(const Tier *tier, Bytes literal, const uint32_t *uses) {
    size_t span = tier->width + tier->stride - 1;
    size_t last = literal.size - span, best = 0;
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
        Bytes literal = anchor_of(table, members[n], anchors);
        for (size_t at = 0; at + tier->width <= literal.size; at++) uses[slot_at(tier, literal, at)]++;
    }
    for (size_t n = 0; n < count; n++) {
        Bytes literal = anchor_of(table, members[n], anchors);
        offsets[n] = (uint8_t)rarest_offset(tier, literal, uses);
        for (size_t step = 0; step < tier->stride; step++)
            tier->firsts[slot_at(tier, literal, offsets[n] + step)]++;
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
            uint64_t hash = hash_at(tier, literal_of(table, members[n]), at);
            tier->filter[hash >> tier->shift] |= PATTERNS[hash >> (tier->shift - 8) & 0xFF];
            tier->grams[--tier->firsts[hash >> tier->shift]] =
                (Gram){members[n], check_of(hash), (uint8_t)at};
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
            size_t length = anchor_of(table, literal, anchors).size;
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

__attribute__((noinline)) static void compare(const LiteralTable *table, const Tier *tier, Bytes data,
                                              size_t at, List *found) {
    uint64_t hash = hash_at(tier, data, at);
    size_t slot = hash >> tier->shift;
    for (size_t n = tier->firsts[slot]; n < tier->firsts[slot + 1]; n++) {
        Gram gram = tier->grams[n];
        if (gram.check != check_of(hash) || gram.offset > at) continue;
        Bytes literal = literal_of(table, gram.literal);
        size_t start = at - gram.offset;
        if (literal.size <= data.size - start && !memcmp(data.at + start, literal.at, literal.size))
            append(found, &(Occurrence){(int64_t)start, (int64_t)(start + literal.size), gram.literal},
                   sizeof(Occurrence));
    }
}

INLINE bool passes(const uint32_t *filter, uint64_t hash, size_t shift) {
    uint64_t top = hash >> (shift - 8);
    return !(PATTERNS[top & 0xFF] & ~filter[top >> 8]);
}

/* Tries all the multiples of the stride from `start` up to `end`. Returns the next. */
INLINE size_t try_up_to(const LiteralTable *table, const Tier *tier, Bytes data, size_t start, size_t end,
                        List *found) {
    size_t at = (start + tier->stride - 1) / tier->stride * tier->stride;
    for (; at < end; at += tier->stride)
        if (passes(tier->filter, hash_at(tier, data, at), tier->shift)) compare(table, tier, data, at, found);
    return at;
}

/* The same for a long stretch. */
INLINE void try_all(const LiteralTable *table, const Tier *tier, Bytes data, size_t start, size_t end,
                    size_t stride, List *found) {
    const uint32_t *filter = tier->filter;
    const uint64_t factor = tier->factor;
    const size_t shift = tier->shift;
    size_t at = (start + stride - 1) / stride * stride;
    for (size_t safe = MIN(end, MAX(data.size, 8) - 8); at + 3 * stride < safe;) {
        /* The comparisons come afterwards, so that the lookups keep their registers. */
        size_t likely[64], count = 0;
        for (; at + 3 * stride < safe && count <= 60; at += 4 * stride) {
#pragma GCC unroll 4
            for (size_t step = 0; step < 4; step++) {
                uint64_t word;
                memcpy(&word, data.at + at + step * stride, sizeof word);
                if (__builtin_expect(passes(filter, word * factor, shift), 0)) {
                    likely[count++] = at + step * stride;
                    __builtin_prefetch(&tier->firsts[word * factor >> shift]);
                }
            }
        }
        for (size_t n = 0; n < count; n++) compare(table, tier, data, likely[n], found);
    }
    try_up_to(table, tier, data, at, end, found);
}

/* Tries only beside odd bytes, unless there are many. The bytes around the block may be such too. */
INLINE bool try_odd(const LiteralTable *table, const Tier *tier, Bytes data, size_t block, List *found) {
    uint64_t bits[BLOCK_WORDS];
    size_t words = classify_block(data, block, &tier->odd, bits), count = 0;
    for (size_t word = 0; word < words; word++) count += (size_t)__builtin_popcountll(bits[word]);
    if (count > BLOCK / 64) return false;
    size_t stride = tier->stride, reach = tier->width + stride - 2, end = MIN(block + BLOCK, data.size);
    size_t at = try_up_to(table, tier, data, block, MIN(block + stride - 1, end), found);
    for (size_t word = 0; word < words; word++) {
        for (uint64_t rest = bits[word]; rest; rest &= rest - 1) {
            size_t odd = block + 64 * word + (size_t)__builtin_ctzll(rest);
            at = try_up_to(table, tier, data, MAX(at + reach, odd) - reach, MIN(odd + stride, end), found);
        }
    }
    try_up_to(table, tier, data, MAX(at + reach, end) - reach, end, found);
    return true;
}

/* Tries only where a gram's width of the alphabet stands, unless that is in many places. */
INLINE bool try_few(const LiteralTable *table, const Tier *tier, Bytes data, size_t block, List *found) {
    uint64_t bits[BLOCK_WORDS + 1], starts[BLOCK_WORDS];
    size_t words = classify_block(data, block, &tier->alphabet, bits), count = 0;
    bits[words] = UINT64_MAX; /* The next block may go on with any byte. */
    memcpy(starts, bits, 8 * words);
    for (size_t place = 1; place < tier->width; place++)
        for (size_t word = 0; word < words; word++)
            starts[word] &= bits[word] >> place | bits[word + 1] << (64 - place);
    for (size_t word = 0; word < words; word++) count += (size_t)__builtin_popcountll(starts[word]);
    if (count * tier->stride > BLOCK / 8) return false;
    for (size_t word = 0; word < words; word++) {
        for (uint64_t rest = starts[word]; rest; rest &= rest - 1) {
            size_t at = block + 64 * word + (size_t)__builtin_ctzll(rest);
            if (passes(tier->filter, hash_at(tier, data, at), tier->shift) && at % tier->stride == 0)
                compare(table, tier, data, at, found);
        }
    }
    return true;
}

ALSO_FOR_AVX2 static void find_in_tier(const LiteralTable *table, const Tier *tier, Bytes data, List *found) {
    for (size_t block = 0, end; block < data.size; block = end) {
        end = block + BLOCK;
        if (tier->are_all_odd && try_odd(table, tier, data, block, found)) continue;
        if (try_few(table, tier, data, block, found)) continue;
        end = MIN(block + 16 * BLOCK, data.size); /* The next blocks will be alike. */
#pragma GCC unroll 8
        for (size_t stride = 1; stride <= LONGEST_STRIDE; stride++) /* Each gets a loop of its own. */
            if (stride == tier->stride) try_all(table, tier, data, block, end, stride, found);
    }
}

static int by_start_and_literal(const void *one, const void *other) {
    const Occurrence *a = one, *b = other;
    if (a->start != b->start) return a->start > b->start ? 1 : -1;
    return (a->literal > b->literal) - (a->literal < b->literal);
}

void find_literals(const LiteralTable *table, Bytes data, const ByteSet *present, List *found) {
    for (const Tier *tier = table->tiers; tier < table->tiers + TIERS; tier++) {
        bool is_absent = present && tier->are_all_odd && !overlap(present, &tier->odd);
        if (tier->count && !is_absent) find_in_tier(table, tier, data, found);
    }
    if (found->size) qsort(found->at, COUNT(*found, Occurrence), sizeof(Occurrence), by_start_and_literal);
}
