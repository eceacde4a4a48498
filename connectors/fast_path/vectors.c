/* The few loops that touch every byte, once in plain C and once for AVX2. */

#include "kernels.h"

static void spell_out(const ByteSet *set, uint8_t *flags) {
    for (unsigned byte = 0; byte < 256; byte++) flags[byte] = is_in(set, (uint8_t)byte);
}

static void classify_plain(Bytes data, const ByteSet *set, uint64_t *bits) {
    uint8_t flags[256];
    spell_out(set, flags);
    for (size_t start = 0; start < data.size; start += 64) {
        uint64_t word = 0;
        for (size_t at = MIN(start + 64, data.size); at-- > start;) word = 2 * word + flags[data.at[at]];
        bits[start / 64] = word;
    }
}

static size_t count_plain(Bytes data, const ByteSet *set) {
    uint8_t flags[256];
    spell_out(set, flags);
    size_t count = 0;
    for (size_t at = 0; at < data.size; at++) count += flags[data.at[at]];
    return count;
}

static size_t first_plain(Bytes data, const ByteSet *set) {
    size_t at = 0;
    while (at < data.size && !is_in(set, data.at[at])) at++;
    return at;
}

static size_t keep_lowered_plain(Bytes data, const ByteSet *set, uint8_t *output, size_t size) {
    uint8_t flags[256];
    spell_out(set, flags);
    size_t kept = 0;
    for (size_t at = 0; at < data.size && kept < size; at++) {
        uint8_t byte = data.at[at];
        output[kept] = (uint8_t)(byte - 'A') < 26 ? byte | 0x20 : byte;
        kept += flags[byte];
    }
    return kept;
}

static void pack_base64_plain(const uint8_t *values, size_t groups, uint8_t *output) {
    for (; groups; groups--, values += 4, output += 3) {
        output[0] = (uint8_t)(values[0] << 2 | values[1] >> 4);
        output[1] = (uint8_t)(values[1] << 4 | values[2] >> 2);
        output[2] = (uint8_t)(values[2] << 6 | values[3]);
    }
}

static void pack_hex_plain(const uint8_t *values, size_t groups, uint8_t *output) {
    for (size_t at = 0; at < groups; at++) output[at] = (uint8_t)(values[2 * at] << 4 | values[2 * at + 1]);
}

static const Vectors PLAIN = {
    "portable",         classify_plain,    count_plain,    first_plain,
    keep_lowered_plain, pack_base64_plain, pack_hex_plain,
};

const Vectors *vectors = &PLAIN;

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,popcnt")))

typedef struct {
    __m256i low, high;
} Rows;

/* By a mask of eight bytes: the shuffle that moves the chosen ones to the front. */
static uint64_t to_front[256];

AVX2 static inline __m256i load(const uint8_t *at) { return _mm256_loadu_si256((const __m256i *)at); }

AVX2 static inline Rows rows_of(const ByteSet *set) {
    __m256i both = load(set->rows);
    return (Rows){_mm256_permute2x128_si256(both, both, 0x00), _mm256_permute2x128_si256(both, both, 0x11)};
}

/* Whether each byte's row has the bit that the byte's high half picks. */
AVX2 static inline __m256i has_bit(__m256i row, __m256i bytes) {
    __m256i column = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7));
    __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)0x8040201008040201), column);
    return _mm256_cmpeq_epi8(_mm256_and_si256(row, bit), bit);
}

/* A shuffle gives zero for an index with its top bit set, so each half answers for its own bytes. */
AVX2 static inline uint32_t members_of(__m256i bytes, Rows rows) {
    __m256i flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(-128));
    __m256i row =
        _mm256_or_si256(_mm256_shuffle_epi8(rows.low, bytes), _mm256_shuffle_epi8(rows.high, flipped));
    return (uint32_t)_mm256_movemask_epi8(has_bit(row, bytes));
}

AVX2 static inline uint64_t members_of_64(const uint8_t *at, Rows rows) {
    return members_of(load(at), rows) | (uint64_t)members_of(load(at + 32), rows) << 32;
}

/* Of the fewer than 64 bytes from `at` on. */
AVX2 static uint64_t last_members(Bytes data, size_t at, Rows rows) {
    uint8_t last[64] = {0};
    memcpy(last, data.at + at, data.size - at);
    return members_of_64(last, rows) & (((uint64_t)1 << (data.size - at)) - 1);
}

/* The usual sorts of sets need fewer instructions. */
typedef enum { ANY, ASCII, ONE_BYTE, HIGH_BYTES } Sort;

AVX2 INLINE Sort sort_of(const ByteSet *set, uint8_t *member) {
    uint64_t words[4];
    memcpy(words, set, sizeof words);
    if (words[2] | words[3]) return !(words[0] | words[1]) && !~(words[2] & words[3]) ? HIGH_BYTES : ANY;
    uint64_t only = words[0] ? words[0] : words[1];
    if (!only || only & (only - 1) || (words[0] && words[1])) return ASCII;
    *member = (uint8_t)((__builtin_ctzll(only) % 8 << 4) + __builtin_ctzll(only) / 8 + (words[0] ? 0 : 8));
    return ONE_BYTE;
}

AVX2 INLINE uint32_t members_by(Sort sort, __m256i bytes, Rows rows, __m256i member) {
    if (sort == ANY) return members_of(bytes, rows);
    if (sort == ONE_BYTE) bytes = _mm256_cmpeq_epi8(bytes, member);
    if (sort == ASCII) bytes = has_bit(_mm256_shuffle_epi8(rows.low, bytes), bytes);
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

/* Runs a statement for each whole 32 bytes, with their `members`, in a loop that is built for the set's sort.
 */
#define FOR_SORT(sort, statement)                                                                            \
    _Pragma("GCC unroll 4") for (; at < data.size / 64 * 64; at += 32) {                                     \
        uint32_t members = members_by(sort, load(data.at + at), rows, each);                                 \
        statement;                                                                                           \
    }
#define FOR_MEMBERS(statement)                                                                               \
    uint8_t member = 0;                                                                                      \
    Sort sort = sort_of(set, &member);                                                                       \
    __m256i each = _mm256_set1_epi8((char)member);                                                           \
    if (sort == ANY) {                                                                                       \
        FOR_SORT(ANY, statement)                                                                             \
    } else if (sort == ASCII) {                                                                              \
        FOR_SORT(ASCII, statement)                                                                           \
    } else if (sort == ONE_BYTE) {                                                                           \
        FOR_SORT(ONE_BYTE, statement)                                                                        \
    } else {                                                                                                 \
        FOR_SORT(HIGH_BYTES, statement)                                                                      \
    }

AVX2 static void classify_avx2(Bytes data, const ByteSet *set, uint64_t *bits) {
    Rows rows = rows_of(set);
    size_t at = 0;
    FOR_MEMBERS(memcpy((uint8_t *)bits + at / 8, &members, sizeof members))
    if (at < data.size) bits[at / 64] = last_members(data, at, rows);
}

AVX2 static size_t count_avx2(Bytes data, const ByteSet *set) {
    Rows rows = rows_of(set);
    size_t at = 0, count = 0;
    FOR_MEMBERS(count += (size_t)__builtin_popcount(members))
    return count + (at < data.size ? (size_t)__builtin_popcountll(last_members(data, at, rows)) : 0);
}

AVX2 static size_t first_avx2(Bytes data, const ByteSet *set) {
    Rows rows = rows_of(set);
    size_t at = 0;
    for (; at + 64 <= data.size; at += 64) {
        uint64_t members = members_of_64(data.at + at, rows);
        if (members) return at + (size_t)__builtin_ctzll(members);
    }
    return at + first_plain((Bytes){data.at + at, data.size - at}, set);
}

AVX2 static inline uint8_t *keep_of_eight(__m128i bytes, uint8_t chosen, uint8_t *output) {
    __m128i shuffle = _mm_loadl_epi64((const __m128i *)&to_front[chosen]);
    _mm_storel_epi64((__m128i *)output, _mm_shuffle_epi8(bytes, shuffle));
    return output + __builtin_popcount(chosen);
}

AVX2 static size_t keep_lowered_avx2(Bytes data, const ByteSet *set, uint8_t *output, size_t size) {
    Rows rows = rows_of(set);
    uint8_t *end = output + size;
    size_t at = 0;
    for (; at + 32 <= data.size && end - output >= 32; at += 32) {
        __m256i bytes = load(data.at + at);
        uint32_t chosen = members_of(bytes, rows);
        __m256i moved = _mm256_add_epi8(bytes, _mm256_set1_epi8(128 - 'A'));
        __m256i is_capital = _mm256_cmpgt_epi8(_mm256_set1_epi8(-128 + 26), moved);
        bytes = _mm256_or_si256(bytes, _mm256_and_si256(is_capital, _mm256_set1_epi8(0x20)));
        __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
        output = keep_of_eight(low, (uint8_t)chosen, output);
        output = keep_of_eight(_mm_srli_si128(low, 8), (uint8_t)(chosen >> 8), output);
        output = keep_of_eight(high, (uint8_t)(chosen >> 16), output);
        output = keep_of_eight(_mm_srli_si128(high, 8), (uint8_t)(chosen >> 24), output);
    }
    size_t room = (size_t)(end - output);
    return size - room + keep_lowered_plain((Bytes){data.at + at, data.size - at}, set, output, room);
}

AVX2 static void pack_base64_avx2(const uint8_t *values, size_t groups, uint8_t *output) {
    __m128i order = _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1);
    /* Each step writes four bytes more than it makes, so two further groups must follow. */
    for (; groups >= 6; groups -= 4, values += 16, output += 12) {
        __m128i pairs = _mm_maddubs_epi16(_mm_loadu_si128((const __m128i *)values), _mm_set1_epi16(0x0140));
        __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(0x00011000));
        _mm_storeu_si128((__m128i *)output, _mm_shuffle_epi8(fours, order));
    }
    pack_base64_plain(values, groups, output);
}

AVX2 static void pack_hex_avx2(const uint8_t *values, size_t groups, uint8_t *output) {
    for (; groups >= 8; groups -= 8, values += 16, output += 8) {
        __m128i pairs = _mm_maddubs_epi16(_mm_loadu_si128((const __m128i *)values), _mm_set1_epi16(0x0110));
        _mm_storel_epi64((__m128i *)output, _mm_packus_epi16(pairs, pairs));
    }
    pack_hex_plain(values, groups, output);
}

static const Vectors WITH_AVX2 = {
    "AVX2", classify_avx2, count_avx2, first_avx2, keep_lowered_avx2, pack_base64_avx2, pack_hex_avx2,
};
#endif

void choose_vectors(bool is_portable) {
    vectors = &PLAIN;
    if (is_portable) return;
#ifdef __x86_64__
    for (unsigned chosen = 0; chosen < 256; chosen++) {
        uint64_t shuffle = 0;
        for (unsigned bit = 8; bit--;)
            if (chosen >> bit & 1) shuffle = shuffle << 8 | bit;
        to_front[chosen] = shuffle;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt")) vectors = &WITH_AVX2;
#endif
}
