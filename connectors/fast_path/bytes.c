/* Where the bytes of a set stand. */

#include "kernels.h"

ByteSet byte_range(uint8_t first, uint8_t last) {
    ByteSet set = {{0}};
    for (unsigned byte = first; byte <= last; byte++) toggle(&set, (uint8_t)byte);
    return set;
}

static Bytes block_at(Bytes data, size_t offset) {
    return (Bytes){data.at + offset, MIN(data.size - offset, (size_t)BLOCK)};
}

size_t classify_block(Bytes data, size_t offset, const ByteSet *set, uint64_t *bits) {
    Bytes block = block_at(data, offset);
    vectors->classify(block, set, bits);
    return (block.size + 63) / 64;
}

void find_members(Bytes data, const ByteSet *set, List *offsets) {
    Members members = MEMBERS_OF(data, set);
    for (size_t at; next_member(&members, &at);) append(offsets, &(int64_t){(int64_t)at}, sizeof(int64_t));
}

/* As `cells._cells_that_start`. Returns the number of control bytes. */
ALSO_FOR_AVX2 size_t find_cells(Bytes data, const ByteSet *controls, const uint8_t *wanted, size_t long_size,
                                List *cells) {
    Members members = MEMBERS_OF(data, controls);
    size_t count = 0;
    for (size_t start = 0, cell = 0, at = 0; start <= data.size; start = at + 1, cell++) {
        count += next_member(&members, &at);
        count += next_member(&members, &at);
        at = count == 2 * cell + 2 ? at : data.size + 1;
        uint32_t head = (uint32_t)word_at(data, start);
        if (wanted[head & 0xFFFF] || at - 1 - start >= long_size)
            append(cells, (int64_t[]){(int64_t)cell, head, (int64_t)(at - 1 - start)}, 3 * sizeof(int64_t));
    }
    return count;
}

void write_with_pairs(Bytes data, const ByteSet *set, const uint8_t pair[2], uint8_t *output) {
    Members members = MEMBERS_OF(data, set);
    size_t done = 0;
    for (size_t at; next_member(&members, &at); done = at + 1) {
        memcpy(output, data.at + done, at - done);
        output = (uint8_t *)memcpy(output + at - done, pair, 2) + 2;
    }
    memcpy(output, data.at + done, data.size - done);
}

ByteSet census_of(Bytes data) {
    ByteSet set;
    memset(&set, 0xFF, sizeof set); /* Until the end, it has those that were not seen. */
    for (size_t at = 0, seen = 0; seen < 256; at++, seen++) {
        at += vectors->first((Bytes){data.at + at, data.size - at}, &set);
        if (at == data.size) break;
        toggle(&set, data.at[at]);
    }
    for (size_t row = 0; row < sizeof set.rows; row++) set.rows[row] ^= 0xFF;
    return set;
}

/* Each byte that occurs, once. */
void find_distinct(Bytes data, List *bytes) {
    ByteSet present = census_of(data);
    for (unsigned byte = 0; byte < 256; byte++)
        if (is_in(&present, (uint8_t)byte)) append(bytes, &(uint8_t){(uint8_t)byte}, 1);
}

/* The offsets of the members with these ascending ranks. False if there is no such member. */
ALSO_FOR_AVX2 bool find_ranked(Bytes data, const ByteSet *set, const int64_t *ranks, size_t count,
                               List *offsets) {
    size_t done = 0, before = 0;
    for (size_t block = 0; block < data.size && done < count; block += BLOCK) {
        size_t after = before + vectors->count(block_at(data, block), set);
        uint64_t bits[BLOCK_WORDS];
        size_t words = (size_t)ranks[done] < after ? classify_block(data, block, set, bits) : 0;
        for (size_t word = 0; word < words; word++) {
            size_t next = before + (size_t)__builtin_popcountll(bits[word]);
            for (; done < count && (size_t)ranks[done] < next; done++) {
                if ((size_t)ranks[done] < before) return false;
                uint64_t rest = bits[word];
                for (size_t rank = before; rank < (size_t)ranks[done]; rank++) rest &= rest - 1;
                int64_t offset = (int64_t)(block + 64 * word) + __builtin_ctzll(rest);
                append(offsets, &offset, sizeof offset);
            }
            before = next;
        }
        before = after;
    }
    return done == count;
}

/* Small Latin letters and digits, and a space for anything else. Compilers vectorise this loop. */
ALSO_FOR_AVX2 void write_words(Bytes data, uint8_t *restrict output) {
    const uint8_t *restrict input = data.at;
    for (size_t at = 0; at < data.size; at++)
        output[at] = is_alphanumeric(input[at]) ? input[at] | 0x20 : ' ';
}
