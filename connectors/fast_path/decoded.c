/* What the first pass makes of base64 and hex, as armour.py does. */

#include "first_pass.h"

enum { NARROWEST_LINE = 60, WIDEST_LINE = 80, WIDEST_BREAK = 10 };
enum { SHORTEST_COMPRESSED = 12, SHORTEST_CONTAINER = 17, SHORTEST_OPAQUE = 34, LONGEST_KEY = 64, HEAD = 16 };

/* How far it is to the next letter in this direction. Zero without one, or if that is in another cell. */
static size_t gap_from(Bytes data, size_t at, int direction, const ByteSet *letters) {
    for (size_t gap = 0; gap <= WIDEST_BREAK && byte_at(data, at) != 0x1F; gap++, at += (size_t)direction)
        if (at < data.size && is_in(letters, data.at[at])) return gap;
    return 0;
}

static void add_break(Bytes data, size_t at, size_t length, List *edits) {
    size_t count = COUNT(*edits, Edit);
    if (!length || (count && (size_t)ITEMS(*edits, Edit)[count - 1].start == at)) return;
    uint8_t first = data.at[at], last = data.at[at + length - 1];
    if ((first == '\r' || first == '\n') && (last == '\n' || last == ' ' || last == '\t'))
        append(edits, &(Edit){(int64_t)at, (int16_t)length, 0, {0}}, sizeof(Edit));
}

void find_line_breaks(Bytes data, List runs, const ByteSet *letters, List *edits) {
    for (size_t n = 0; n < COUNT(runs, Run); n++) {
        size_t start = (size_t)ITEMS(runs, Run)[n].start, end = (size_t)ITEMS(runs, Run)[n].end;
        if (end - start < NARROWEST_LINE || end - start > WIDEST_LINE) continue;
        size_t before = gap_from(data, start - 1, -1, letters);
        add_break(data, start - before, before, edits);
        add_break(data, end, gap_from(data, end, 1, letters), edits);
    }
}

static size_t size_at(const Text *decoded, size_t shift) {
    return (decoded->letter_count - shift) / decoded->alphabet->letters * decoded->alphabet->size;
}

Text *decoded_tokens(Texts *texts, Text *source, List spans, const Alphabet *alphabet) {
    Spans tokens = {ITEMS(spans, Span), COUNT(spans, Span)};
    size_t size, at = 2 * alphabet->spacer;
    bool has_some = tokens.count && measure_decoded(source->bytes, tokens, alphabet, &size);
    Text *text = has_some ? new_text(texts, source, size) : NULL;
    if (!text) {
        drop_list(texts, spans);
        return NULL;
    }
    text->spans = spans;
    text->alphabet = alphabet;
    for (size_t n = 0; n < tokens.count; n++) {
        append(&text->offsets, &at, sizeof at);
        at += (size_t)(tokens.at[n].end - tokens.at[n].start) + alphabet->spacer;
    }
    text->letter_count = at + alphabet->spacer;
    texts->has_failed |=
        text->offsets.has_failed || !write_decoded(source->bytes, tokens, alphabet, text->room);
    return texts->has_failed ? NULL : text;
}

size_t token_at(const Text *decoded, size_t offset) {
    const Alphabet *alphabet = decoded->alphabet;
    size_t shift = 0;
    for (; shift + 1 < alphabet->letters && offset >= size_at(decoded, shift); shift++)
        offset -= size_at(decoded, shift);
    size_t letter = ((offset + 1) * alphabet->letters - 1) / alphabet->size + shift;
    return MAX(rank_of(decoded->offsets, letter), 1u) - 1;
}

/* It is written for each alphabet, so that it divides by a constant. */
INLINE Bytes bytes_in(const Text *decoded, size_t token, size_t letters, size_t size) {
    Span span = ITEMS(decoded->spans, Span)[token];
    size_t offset = ITEMS(decoded->offsets, size_t)[token], start = offset / letters * size;
    for (size_t shift = 0; shift + 1 < letters; shift++)
        start += shift < offset % letters ? (decoded->letter_count - shift) / letters * size : 0;
    return (Bytes){decoded->bytes.at + start, (size_t)(span.end - span.start) * size / letters};
}

Bytes bytes_of_token(const Text *decoded, size_t token) {
    return decoded->alphabet == &HEX ? bytes_in(decoded, token, 2, 1) : bytes_in(decoded, token, 4, 3);
}

/* Whether Snappy's elements take just these bytes, and make as many as they say at the start. */
static bool fits_snappy(Bytes token) {
    size_t at = 0, declared = 0, made = 0;
    for (bool goes_on = true; goes_on && at < 5; goes_on = token.at[at++] >> 7)
        declared |= (size_t)(token.at[at] & 0x7F) << 7 * at;
    while (at < token.size) {
        size_t tag = token.at[at++], kind = tag & 3, length = kind == 1 ? 4 + (tag >> 2 & 7) : 1 + (tag >> 2);
        if (!kind && length > 60) {
            size_t width = length - 60;
            length = 1 + (word_at(token, at) & (UINT64_MAX >> (64 - 8 * width)));
            at += width;
        }
        at += kind ? (size_t)1 << (kind - 1) : length;
        made += length;
    }
    return at == token.size && made == declared;
}

static size_t lz4_length(Bytes token, size_t *at, size_t length) {
    for (uint8_t more = length == 15 ? 255 : 0; more == 255; length += more) more = byte_at(token, (*at)++);
    return length;
}

/* Whether LZ4's sequences take just these bytes, and refer only to what they have made. */
static bool fits_lz4(Bytes token) {
    for (size_t at = 0, made = 0; at < token.size;) {
        uint8_t lengths = token.at[at++];
        size_t letters = lz4_length(token, &at, lengths >> 4);
        at += letters;
        made += letters;
        if (at >= token.size || (uint16_t)word_at(token, at) > made) return at == token.size;
        at += 2;
        made += 4 + lz4_length(token, &at, lengths & 15);
    }
    return false;
}

/* Whether the code lengths that a deflate block with its own codes starts with make a whole code. */
static bool has_whole_code(Bytes token) {
    uint64_t lengths = word_at(token, 2) >> 1, room = 0;
    for (size_t count = 4 + (word_at(token, 0) >> 13 & 15); count; count--, lengths >>= 3)
        room += lengths & 7 ? 128 >> (lengths & 7) : 0;
    return room == 128;
}

static size_t printable_in(Bytes token) {
    size_t count = 0;
    for (size_t n = 0; n < token.size; n++)
        count += ((uint8_t)(token.at[n] - ' ') < 95) | ((uint8_t)(token.at[n] - '\t') < 5);
    return count;
}

/* As `headerless.may_be_compressed`, without those that the trials would certainly turn down. */
static bool may_hide_something(Bytes token) {
    const uint8_t *head = token.at, first = head[0], last = token.at[token.size - 1];
    uint32_t word = (uint32_t)word_at(token, 0), rest = word >> (!(first & 1) ? 1 : first & 14 ? 4 : 7);
    uint8_t letters = 0;
    for (size_t at = 0; at < HEAD; at++) letters += (uint8_t)(head[at] - ' ') < 95;
    bool shows_text = letters * 4u >= MIN(token.size, (size_t)HEAD) * 3;
    bool is_sized = (word < 1 << 12) | !(word & 0xF0FFFF);
    bool is_fixed = (first & 6) == 2, is_dynamic = (first & 6) == 4;
    bool is_stored = (first <= 1) & ((head[1] ^ head[3]) == 0xFF);
    bool is_brotli = !(rest & (rest & 1 ? 0xFC00E : 0x7E006));
    bool needs_trials = is_sized | is_stored | is_brotli | (is_fixed & ((uint8_t)(last + 1) <= 2)) |
                        (token.size > LONGEST_KEY);
    if (!(needs_trials | shows_text | (is_dynamic & (token.size > 32)))) return false;
    size_t printable = printable_in(token);
    if (printable == token.size) return false;
    bool may_be_opaque = token.size >= SHORTEST_OPAQUE && 4 * printable > 3 * token.size;
    return needs_trials || may_be_opaque || is_fixed || (is_dynamic && has_whole_code(token)) ||
           fits_snappy(token) || fits_lz4(token);
}

unsigned looks_of_token(Bytes token, Bytes first_bytes, const ByteSet *wordy) {
    if (token.size < SHORTEST_COMPRESSED) return 0;
    unsigned first = token.at[0], second = token.at[1], start = first << 8 | second;
    bool is_worded = is_in(wordy, token.at[2]) & ((second & 0xE0) == 0xA0);
    bool is_packed =
        (first - 0x81 < 0x1F) & (second - 0x80 < 0x60) & (is_worded | (token.size > LONGEST_KEY));
    bool has_mark = (byte_at(first_bytes, start / 8) >> start % 8 & 1) | is_packed;
    return (has_mark & (token.size >= SHORTEST_CONTAINER)) * HAS_MARK | may_hide_something(token) * MAY_HIDE;
}

Text *picked_texts(Texts *texts, Text *decoded, const ByteSet *wordy, const ByteSet *controls) {
    List spans = {0}, joined = {0};
    find_texts(decoded->bytes, wordy, controls, &spans, &joined);
    Text *text = text_of(texts, decoded, joined);
    if (!text || spans.has_failed) {
        drop_list(texts, spans);
        return NULL;
    }
    text->present = census_of(text->bytes);
    text->spans = spans;
    return text;
}

size_t before_picking(Text *text, size_t offset) {
    const Span *spans = ITEMS(text->spans, Span);
    size_t count = text->offsets.size ? 0 : COUNT(text->spans, Span);
    for (size_t n = 0, at = 0; n < count; at += (size_t)(spans[n].end - spans[n].start), n++)
        append(&text->offsets, &at, sizeof at);
    size_t rank = rank_of(text->offsets, offset);
    return rank ? (size_t)spans[rank - 1].start + offset - ITEMS(text->offsets, size_t)[rank - 1] : 0;
}
