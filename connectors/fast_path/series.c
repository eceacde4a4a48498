/* Finds short tokens that follow one another as the items of a list do, as series.py does. */

#include "kernels.h"

static bool is_key(Bytes data, size_t end) {
    return byte_at(data, end) == '"' && byte_at(data, end + 1) == ':';
}

/* Whether the stretch between two tokens is a mere gap. The only tokens that it may have are keys. */
static bool is_gap(Bytes data, size_t start, size_t end, SeriesRule rule) {
    if (end - start > rule.widest_gap) return false;
    for (size_t at = start; at < end; at++) {
        bool ends_a_token = is_alphanumeric(data.at[at]) && !is_alphanumeric(data.at[at + 1]);
        if (is_in(rule.enders, data.at[at]) || (ends_a_token && !(rule.skips_keys && is_key(data, at + 1))))
            return false;
    }
    return true;
}

static void drop_short_series(List *items, size_t first, SeriesRule rule) {
    if (COUNT(*items, Item) - first < rule.fewest) items->size = first * sizeof(Item);
}

/* A bit for the last byte of each token of the block that is short enough, and ends as the rule says. */
static size_t find_last_bytes(Bytes data, size_t block, SeriesRule rule, const ByteSet *letters,
                              uint64_t *lasts) {
    uint64_t bits[BLOCK_WORDS + 1];
    size_t words = classify_block(data, block, letters, bits);
    classify_block(data, block, rule.last_bytes, lasts);
    bits[words] = is_alphanumeric(byte_at(data, block + BLOCK));
    for (size_t word = 0; word < words; word++) {
        uint64_t is_wide = bits[word]; /* Only as far as this word shows. */
        for (unsigned back = 1; back <= rule.widest; back++) is_wide &= bits[word] << back;
        lasts[word] &= bits[word] & ~(bits[word] >> 1 | bits[word + 1] << 63) & ~is_wide;
    }
    return words;
}

void find_series(Bytes data, SeriesRule rule, List *items) {
    ByteSet letters = {{0}};
    for (uint8_t byte = 0; byte < 0x80; byte++)
        if (is_alphanumeric(byte)) include(&letters, byte);
    /* The number of the latest series' first item, and the end of its last. */
    size_t first = 0, done = 0;
    for (size_t block = 0; block < data.size; block += BLOCK) {
        uint64_t lasts[BLOCK_WORDS];
        size_t words = find_last_bytes(data, block, rule, &letters, lasts);
        for (size_t word = 0; word < words; word++) {
            for (uint64_t rest = lasts[word]; rest; rest &= rest - 1) {
                size_t end = block + 64 * word + (size_t)__builtin_ctzll(rest) + 1, start = end;
                while (end - start <= rule.widest && is_alphanumeric(byte_at(data, start - 1))) start--;
                if (end - start > rule.widest || (rule.skips_keys && is_key(data, end))) continue;
                bool is_first = !done || !is_gap(data, done, start, rule);
                if (is_first) {
                    drop_short_series(items, first, rule);
                    first = COUNT(*items, Item);
                }
                append(items, &(Item){(int64_t)start, (int64_t)end, is_first}, sizeof(Item));
                done = end;
            }
        }
    }
    drop_short_series(items, first, rule);
}
