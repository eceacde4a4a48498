/* Finds and decodes base64 and hex, and picks out what reads as text, as runs.py and armour.py do. */

#include "kernels.h"

/* A class of bytes, as one long number that is taken a word at a time. Earlier bytes are lower bits. */
typedef struct {
    uint64_t before, now;
} Window;

static inline void slide(Window *window, uint64_t next) { *window = (Window){window->now, next}; }

/* Whether the byte so many places back, 1 to 63, is of the class. */
static inline uint64_t back(Window window, unsigned places) {
    return window.now << places | window.before >> (64 - places);
}

/* A block's bits, after the last word of the block before. */
typedef struct {
    uint64_t words[1 + BLOCK_WORDS];
} Bits;

/* From where `covered` in a row end to where `count` do, which is at most 64. Compilers vectorise this. */
INLINE const Bits *narrowed(const Bits *bits, size_t words, unsigned covered, unsigned count, Bits spare[2]) {
    for (unsigned turn = 0; covered < count; turn ^= 1) {
        unsigned step = MIN(covered, count - covered);
        const uint64_t *restrict wide = bits->words;
        uint64_t *restrict narrow = spare[turn].words;
        narrow[0] = wide[0] & wide[0] << step;
        for (size_t n = 1; n <= words; n++) narrow[n] = wide[n] & back((Window){wide[n - 1], wide[n]}, step);
        bits = &spare[turn];
        covered += step;
    }
    return bits;
}

static inline uint64_t just_after(const Bits *bits, size_t word) {
    return back((Window){bits->words[word - 1], bits->words[word]}, 1);
}

/* The words of a block. After the data comes one more bit, where the last run may end. */
static size_t take_block(Bits *bits, Bytes data, size_t block, const ByteSet *set) {
    size_t words = MIN((data.size - block) / 64 + 1, (size_t)BLOCK_WORDS);
    bits->words[0] = block ? bits->words[BLOCK_WORDS] : 0;
    bits->words[words] = 0;
    classify_block(data, block, set, bits->words + 1);
    return words;
}

/* Adds the marks to the letters, as two long numbers. A mark's carry then runs to the end of its run. */
INLINE void add_marks(const Bits *letters, const Bits *marks, size_t words, uint64_t *carry, Bits *total) {
    uint64_t carries[1 + BLOCK_WORDS], is_any_full = 0;
    carries[0] = *carry;
    for (size_t n = 1; n <= words; n++) {
        uint64_t own = letters->words[n], counted = marks->words[n] & own;
        total->words[n] = own + counted;
        carries[n] = (counted | (own & ~total->words[n])) >> 63;
        is_any_full |= total->words[n] == UINT64_MAX;
    }
    for (size_t n = 1; is_any_full && n <= words; n++)
        carries[n] |= carries[n - 1] & (total->words[n] == UINT64_MAX);
    for (size_t n = 1; n <= words; n++) total->words[n] += carries[n - 1];
    *carry = carries[words];
}

/* Of the last run that starts at one of these bits of a word, or in an earlier word of the block. */
INLINE size_t latest_start(const Bits *letters, size_t word, uint64_t bits, size_t block, size_t otherwise) {
    for (; word; word--, bits = UINT64_MAX) {
        uint64_t starts = letters->words[word] & ~just_after(letters, word) & bits;
        if (starts) return block + 64 * word - 1 - (size_t)__builtin_clzll(starts);
    }
    return otherwise;
}

/* Each loop over the words but the last is one that compilers vectorise. */
ALSO_FOR_AVX2 void find_runs(Bytes data, RunRule rule, List *runs) {
    Bits letters, marks, marked, ends, spare[4];
    uint64_t first_carry = 0, second_carry = 0;
    for (size_t block = 0, start = 0; block <= data.size; block += BLOCK) {
        size_t words = take_block(&letters, data, block, rule.letters);
        take_block(&marks, data, block, rule.marks);
        if (rule.needs_two_marks) {
            add_marks(&letters, &marks, words, &first_carry, &marked);
            for (size_t n = 1; n <= words; n++) marks.words[n] &= marked.words[n];
        }
        add_marks(&letters, &marks, words, &second_carry, &marked);
        const Bits *long_enough = narrowed(&letters, words, 1, rule.shortest, spare);
        const Bits *long_unmarked =
            narrowed(long_enough, words, rule.shortest, rule.shortest_unmarked, spare + 2);
        uint64_t some = 0;
        for (size_t n = 1; n <= words; n++)
            some |= ends.words[n] = ~letters.words[n] & just_after(long_enough, n) &
                                    (marked.words[n] | just_after(long_unmarked, n));
        for (size_t n = 1; some && n <= words; n++) {
            for (uint64_t rest = ends.words[n]; rest; rest &= rest - 1) {
                uint64_t end = rest & -rest;
                Run run = {(int64_t)latest_start(&letters, n, end - 1, block, start),
                           (int64_t)(block + 64 * (n - 1)) + __builtin_ctzll(end),
                           (marked.words[n] & end) != 0};
                append(runs, &run, sizeof run);
            }
        }
        start = latest_start(&letters, words, UINT64_MAX, block, start);
    }
}

const Alphabet HEX = {2, 1, 12}, BASE64 = {4, 3, 8};

/* Two spacers, each token with one after it, and one more. */
static size_t joined_size(Spans tokens, Alphabet alphabet) {
    size_t size = (tokens.count + 3) * alphabet.spacer;
    for (size_t n = 0; n < tokens.count; n++) size += (size_t)(tokens.at[n].end - tokens.at[n].start);
    return size;
}

bool measure_decoded(Bytes data, Spans tokens, const Alphabet *own, size_t *size) {
    for (size_t n = 0, done = 0; n < tokens.count; done = (size_t)tokens.at[n++].end) {
        size_t start = (size_t)tokens.at[n].start, end = (size_t)tokens.at[n].end;
        if (start < done || start >= end || end > data.size) return false;
    }
    Alphabet alphabet = *own;
    size_t letters = joined_size(tokens, alphabet);
    *size = 0;
    for (size_t shift = 0; shift < alphabet.letters; shift++)
        *size += (letters - shift) / alphabet.letters * alphabet.size;
    return true;
}

static void write_values(Bytes data, Spans tokens, bool is_hex, uint8_t *output) {
    const char *digits =
        is_hex ? "0123456789abcdef" : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t values[256] = {['-'] = is_hex ? 0 : 62, ['_'] = is_hex ? 0 : 63, ['A'] = 10, 11, 12, 13, 14, 15};
    for (uint8_t value = 0; digits[value]; value++) values[(uint8_t)digits[value]] = value;
    size_t spacer = is_hex ? HEX.spacer : BASE64.spacer;
    output += 2 * spacer;
    for (size_t n = 0; n < tokens.count; n++, output += spacer)
        for (const uint8_t *at = data.at + tokens.at[n].start, *end = data.at + tokens.at[n].end; at < end;)
            *output++ = values[*at++];
}

static inline void break_lines(uint8_t *at, size_t count) {
    for (size_t n = 0; n < count; n++) at[n] = at[n] ? at[n] : '\n';
}

/* Line breaks for the zeros beside each token, and a cell separator between two. */
INLINE void set_apart(Spans tokens, Alphabet alphabet, size_t shift, uint8_t *decoded) {
    size_t at = 2 * alphabet.spacer - shift, last = 0;
    for (size_t n = 0; n < tokens.count; n++, at += alphabet.spacer) {
        size_t first = at * alphabet.size / alphabet.letters;
        at += (size_t)(tokens.at[n].end - tokens.at[n].start);
        last = at * alphabet.size / alphabet.letters;
        break_lines(decoded + first - 4, 4);
        break_lines(decoded + last, 3);
        memcpy(decoded + first - 3, "\x1e\x1f", 2);
    }
    if (tokens.count) memcpy(decoded + last + 3, "\x1e\x1f", 2);
}

/* All tokens at the first alignment, then all at the next. False without memory. */
ALSO_FOR_AVX2 bool write_decoded(Bytes data, Spans tokens, const Alphabet *own, uint8_t *output) {
    Alphabet alphabet = *own;
    bool is_hex = own == &HEX;
    size_t letters = joined_size(tokens, alphabet);
    uint8_t *values = calloc(letters, 1);
    if (!values) return false;
    write_values(data, tokens, is_hex, values);
    for (size_t shift = 0; shift < alphabet.letters; shift++) {
        size_t groups = (letters - shift) / alphabet.letters;
        if (is_hex) { /* Apart, so that each call divides by a constant. */
            vectors->pack_hex(values + shift, groups, output);
            set_apart(tokens, HEX, shift, output);
        } else {
            vectors->pack_base64(values + shift, groups, output);
            set_apart(tokens, BASE64, shift, output);
        }
        output += groups * alphabet.size;
    }
    free(values);
    return true;
}

/* The stretch between the control bytes around `at`, and two more on either side. Returns the later one. */
static size_t add_text(Bytes data, const ByteSet *controls, size_t at, List *spans, List *joined) {
    size_t start = at, end = at;
    while (start && !is_in(controls, data.at[start - 1])) start--;
    while (end < data.size && !is_in(controls, data.at[end])) end++;
    size_t low = MAX(start, 2) - 2, high = MIN(end + 2, data.size);
    append_span(spans, low, high);
    append(joined, data.at + low, high - low);
    return end;
}

/* The stretches with six bytes of text in a row: wordy ones, letters in UTF-8, and the zeros of UTF-16. */
ALSO_FOR_AVX2 void find_texts(Bytes data, const ByteSet *wordy, const ByteSet *controls, List *spans,
                              List *joined) {
    enum { WORDY, ZERO, FOLLOWS, LEADS_TWO, LEADS_THREE, CLASSES };
    const ByteSet sets[] = {*wordy, byte_range(0, 0), byte_range(0x80, 0xBF), byte_range(0xC3, 0xDB),
                            byte_range(0xE0, 0xEF)};
    uint64_t bits[CLASSES][BLOCK_WORDS];
    Window is[CLASSES] = {{0, 0}}, twos = {0, 0}, threes = {0, 0}, text = {0, 0}, pairs = {0, 0};
    size_t done = 0;
    /* Whether a byte is text depends on the next two, so each bit of `text` is about the byte two back. */
    for (size_t block = 0; block < data.size + 2; block += BLOCK) {
        size_t words = 0;
        for (size_t n = 0; n < CLASSES && block < data.size; n++)
            words = classify_block(data, block, &sets[n], bits[n]);
        for (size_t word = 0, at = block; word < BLOCK_WORDS && at < data.size + 2; word++, at += 64) {
            for (size_t n = 0; n < CLASSES; n++) slide(&is[n], word < words ? bits[n][word] : 0);
            slide(&twos, back(is[LEADS_TWO], 2) & back(is[FOLLOWS], 1));
            slide(&threes, back(is[LEADS_THREE], 2) & back(is[FOLLOWS], 1) & is[FOLLOWS].now);
            uint64_t wide = back(is[WORDY], 3) & back(is[ZERO], 2) & back(is[WORDY], 1);
            uint64_t letters = twos.now | back(twos, 1) | threes.now | back(threes, 1) | back(threes, 2);
            slide(&text, back(is[WORDY], 2) | wide | letters);
            slide(&pairs, text.now & back(text, 1));
            for (uint64_t sixes = pairs.now & back(pairs, 2) & back(pairs, 4); sixes; sixes &= sixes - 1) {
                size_t start = at + (size_t)__builtin_ctzll(sixes) - 7;
                if (start >= done) done = add_text(data, controls, start, spans, joined) + 1;
            }
        }
    }
}

/* Where a line or a cell starts with four bytes that sieve.py's table of bits lets through. */
ALSO_FOR_AVX2 void find_heads(Bytes data, const ByteSet *breaks, Bytes sieve, unsigned shift, List *offsets) {
    Members members = MEMBERS_OF(data, breaks);
    for (size_t at; next_member(&members, &at);) {
        uint32_t slot = (uint32_t)word_at(data, at + 1) * SIEVE_SPREAD >> shift;
        if (byte_at(sieve, slot / 8) >> slot % 8 & 1)
            append(offsets, &(int64_t){(int64_t)at + 1}, sizeof(int64_t));
    }
}
