/* Finds escapes and foldable characters as their twins in Python do, and applies edits. */

#include "kernels.h"

enum { UNKNOWN, UNCHANGED, CHANGED };
enum { LONGEST_ENTITY = 32 };

static Edit to_character(size_t start, int16_t length, int64_t code) {
    static const uint8_t LEADS[] = {0, 0, 0xC0, 0xE0, 0xF0};
    if (code >= CODE_POINTS || code >> 11 == 0x1B) code = 0xFFFD;
    Edit edit = {
        (int64_t)start, length, (int16_t)(1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)), {0}};
    for (int column = edit.width - 1; column; column--, code >>= 6)
        edit.output[column] = 0x80 | (code & 0x3F);
    edit.output[0] = LEADS[edit.width] | (uint8_t)code;
    return edit;
}

void find_percents(Bytes data, List *edits) {
    ByteSet sign = byte_range('%', '%');
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at; next_member(&signs, &at);) {
        int64_t value = number_at(data, at + 1, 2, 16);
        if (value >= 0) add_edit(edits, to_byte(at, 3, value));
    }
}

/* The spans of what has the shape of an HTML entity. Python has the table of them. */
static void find_entities(Bytes data, List *spans) {
    ByteSet sign = byte_range('&', '&');
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at; next_member(&signs, &at);) {
        size_t end = at + 1 + (byte_at(data, at + 1) == '#');
        while (is_alphanumeric(byte_at(data, end))) end++;
        if (byte_at(data, end) == ';') append_span(spans, at, end + 1);
    }
}

/* The character of the entity at this offset, if it is one whose meaning needs no table. Otherwise -1. */
static int64_t common_entity(Bytes entity) {
    static const char NAMES[][8] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;", "&nbsp;"};
    static const uint8_t CODES[] = {'&', '<', '>', '"', '\'', 0xA0};
    for (size_t n = 0; n < sizeof CODES; n++)
        if (strlen(NAMES[n]) == entity.size && !memcmp(NAMES[n], entity.at, entity.size)) return CODES[n];
    if (entity.at[1] != '#' || entity.size > 10) return -1;
    unsigned is_hex = (entity.at[2] | 0x20) == 'x';
    int64_t code = number_at(entity, 2 + is_hex, (unsigned)entity.size - 3 - is_hex, is_hex ? 16 : 10);
    bool is_control = (code < ' ' && code != '\t' && code != '\n') || (code >= 0x7F && code < 0xA0);
    return is_control || (code >= 0xD800 && (code < 0x1F000 || code > 0x1FAFF)) ? -1 : code;
}

void find_entity_edits(Bytes data, ReadEntity read, void *reader, List *edits) {
    List spans = {0};
    find_entities(data, &spans);
    for (size_t n = 0; n < COUNT(spans, Span) && !edits->has_failed; n++) {
        Span span = ITEMS(spans, Span)[n];
        Bytes entity = {data.at + span.start, (size_t)(span.end - span.start)};
        if (entity.size > LONGEST_ENTITY) continue;
        int64_t code = common_entity(entity);
        Edit edit = (code < 0 ? to_nothing((size_t)span.start, (int16_t)entity.size)
                              : to_character((size_t)span.start, (int16_t)entity.size, code));
        edits->has_failed |= code < 0 && !read(reader, entity, &edit);
        if (edit.width) add_edit(edits, edit);
    }
    edits->has_failed |= spans.has_failed;
    free(spans.at);
}

void find_colours(Bytes data, List *edits) {
    ByteSet sign = byte_range(0x1B, 0x1B);
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at; next_member(&signs, &at);) {
        size_t last = past(data, at + 2, "0123456789;", 32);
        if (byte_at(data, at + 1) == '[' && past(data, last, "mK", 1) > last)
            add_edit(edits, to_byte(at, (int16_t)(last + 1 - at), 0x1B));
    }
}

static bool is_punctuation(uint8_t byte) { return byte > ' ' && byte < 0x7F && !is_alphanumeric(byte); }

static int control_for(uint8_t letter) {
    switch (letter) {
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'b':
    case 'f': return '\f';
    case '0': return 0;
    default: return -1;
    }
}

/* Of a `\uXXXX` at this offset, or -1. */
static int64_t code_unit_at(Bytes data, size_t at) {
    return byte_at(data, at) == '\\' && byte_at(data, at + 1) == 'u' ? number_at(data, at + 2, 4, 16) : -1;
}

/* Where the other half of a surrogate pair starts, or 0. Quoting may have put backslashes between them. */
static size_t low_surrogate_after(Bytes data, size_t high) {
    for (size_t at = high + 6; at < high + 16; at++) {
        int64_t code = code_unit_at(data, at);
        if (code >= 0) return code >> 10 == 0x37 ? at : 0;
    }
    return 0;
}

/* Returns whether any of them may be no escape. */
bool find_backslashes(Bytes data, bool with_doubtful, List *edits) {
    ByteSet sign = byte_range('\\', '\\');
    Members signs = MEMBERS_OF(data, &sign);
    bool has_doubtful = false;
    for (size_t at, low = 0; next_member(&signs, &at);) {
        uint8_t letter = byte_at(data, at + 1);
        bool is_doubtful = true;
        int64_t value;
        Edit edit;
        if (is_punctuation(letter)) {
            edit = to_nothing(at, 1);
            is_doubtful = false;
        } else if (low && at == low) {
            edit = to_nothing(at, 6);
            is_doubtful = false;
        } else if ((value = code_unit_at(data, at)) >= 0) {
            is_doubtful = value >= 0x1000 && number_at(data, at + 2, 4, 10) >= 0;
            if (value >> 10 == 0x36 && (low = low_surrogate_after(data, at)))
                value = 0x10000 + ((value & 0x3FF) << 10) + (code_unit_at(data, low) & 0x3FF);
            edit = to_character(at, 6, value);
        } else if (letter == 'U' && (value = number_at(data, at + 2, 8, 16)) >= 0) {
            edit = to_character(at, 10, value);
            is_doubtful = false;
        } else if (letter == 'x' && (value = number_at(data, at + 2, 2, 16)) >= 0) {
            edit = to_byte(at, 4, value);
        } else if (letter <= '3' && (value = number_at(data, at + 1, 3, 8)) >= 0) {
            edit = to_byte(at, 4, value);
        } else if ((value = control_for(letter)) >= 0) {
            edit = to_byte(at, 2, value);
        } else {
            continue;
        }
        has_doubtful |= is_doubtful;
        if (with_doubtful || !is_doubtful) add_edit(edits, edit);
    }
    return has_doubtful;
}

/* As Python's `surrogateescape` decodes the bytes at an offset, the first of which is not ASCII. */
static inline uint32_t character_at(Bytes data, size_t at, int16_t *length) {
    uint32_t bytes = (uint32_t)word_at(data, at), first = bytes & 0xFF;
    uint32_t second = bytes >> 8 & 0x3F, third = bytes >> 16 & 0x3F, fourth = bytes >> 24 & 0x3F, code;
    if ((bytes & 0xC0C0F0) == 0x8080E0) {
        code = (first & 0x0F) << 12 | second << 6 | third;
        *length = 3;
        if (code >= 0x800 && code >> 11 != 0x1B) return code;
    } else if ((bytes & 0xC0E0) == 0x80C0) {
        code = (first & 0x1F) << 6 | second;
        *length = 2;
        if (code >= 0x80) return code;
    } else if ((bytes & 0xC0C0C0F8) == 0x808080F0) {
        code = (first & 0x07) << 18 | second << 12 | third << 6 | fourth;
        *length = 4;
        if (code >= 0x10000 && code < CODE_POINTS) return code;
    }
    *length = 1;
    return 0xDC00 + first;
}

/* Over letters of three bytes that stay as they are, as nearly all do in Chinese and Japanese. */
INLINE size_t past_unchanged(Bytes data, size_t at, const uint8_t *states) {
    for (; at + 4 <= data.size; at += 3) {
        uint32_t bytes;
        memcpy(&bytes, data.at + at, sizeof bytes);
        uint32_t code = (bytes & 0x0F) << 12 | (bytes >> 2 & 0xFC0) | (bytes >> 16 & 0x3F);
        if ((bytes & 0xC0C0F0) != 0x8080E0 || code - 0x800 >= 0xD000 || states[code] != UNCHANGED) break;
    }
    return at;
}

/* It adds edits, or the text that they make. Either is whole only if no code point was unknown. */
INLINE void fold(Bytes data, Folds folds, bool as_text, List *result, List *unknown) {
    ByteSet high = byte_range(0x80, 0xFF);
    uint64_t bits[BLOCK_WORDS];
    size_t done = 0;
    for (size_t block = 0, at = 0; block < data.size; block += BLOCK) {
        size_t end = block + 64 * classify_block(data, block, &high, bits);
        for (at = MAX(at, block); at < end;) {
            uint64_t ahead = bits[(at - block) / 64] >> at % 64;
            if (!(ahead & 1)) {
                at = ahead ? at + (size_t)__builtin_ctzll(ahead) : (at | 63) + 1;
                continue;
            }
            size_t after_run = past_unchanged(data, at, folds.states);
            if (after_run > at && byte_at(data, at = after_run) < 0x80) continue;
            int16_t length;
            uint32_t code = character_at(data, at, &length);
            if (folds.states[code] == UNKNOWN) {
                append(unknown, &(int64_t){code}, sizeof(int64_t));
            } else if (folds.states[code] == CHANGED) {
                Edit edit = {(int64_t)at, length, MIN(folds.widths[code], WIDEST), {0}};
                memcpy(edit.output, folds.outputs + (size_t)code * WIDEST, WIDEST);
                if (as_text) {
                    if (!reserve(result, data.size - done + WIDEST + SPARE)) return;
                    result->size += write_edit(data, done, edit, result->at + result->size);
                    done = at + (size_t)length;
                } else {
                    add_edit(result, edit);
                }
            }
            at += (size_t)length;
        }
    }
    if (done) append(result, data.at + done, data.size - done);
}

ALSO_FOR_AVX2 void find_folds(Bytes data, Folds folds, List *edits, List *unknown) {
    fold(data, folds, false, edits, unknown);
}

ALSO_FOR_AVX2 void write_folded(Bytes data, Folds folds, List *text, List *unknown) {
    fold(data, folds, true, text, unknown);
}

bool measure_edited(Bytes data, Edits edits, size_t *size) {
    size_t done = 0;
    *size = data.size;
    for (size_t n = 0; n < edits.count; n++) {
        size_t start = (size_t)edits.starts[n], length = (size_t)edits.lengths[n];
        if (start < done || start > data.size || length > data.size - start) return false;
        if ((size_t)edits.widths[n] > edits.columns) return false;
        *size = *size - length + (size_t)edits.widths[n];
        done = start + length;
    }
    return true;
}

void write_edited(Bytes data, Edits edits, uint8_t *output) {
    size_t done = 0;
    for (size_t n = 0; n < edits.count; n++) {
        size_t kept = (size_t)edits.starts[n] - done;
        memcpy(output, data.at + done, kept);
        output += kept;
        for (size_t column = 0; column < (size_t)edits.widths[n]; column++)
            *output++ = edits.outputs[n * edits.columns + column];
        done += kept + (size_t)edits.lengths[n];
    }
    memcpy(output, data.at + done, data.size - done);
}
