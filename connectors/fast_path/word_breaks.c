/* Finds what can stand inside a word, as word_breaks.py does: quoted-printable, folds and markup. */

#include "kernels.h"

enum { LONGEST_MARKUP = 4000 };

static const char SPACES[] = " \t\n\v\f\r";

void find_quoted_printable(Bytes data, List *edits) {
    ByteSet sign = byte_range('=', '=');
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at; next_member(&signs, &at);) {
        uint8_t first = byte_at(data, at + 1), second = byte_at(data, at + 2);
        int64_t value = first < 'a' && second < 'a' ? number_at(data, at + 1, 2, 16) : -1;
        if (value >= 0)
            add_edit(edits, to_byte(at, 3, value));
        else if (first == '\n' || (first == '\r' && second == '\n'))
            add_edit(edits, to_nothing(at, first == '\n' ? 2 : 3));
    }
}

void find_folded_lines(Bytes data, List *edits) {
    ByteSet sign = byte_range('\n', '\n');
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at, done = 0; next_member(&signs, &at);) {
        uint8_t before = at > done ? data.at[at - 1] : 0, next = byte_at(data, at + 1);
        bool has_text = at + 2 < data.size && past(data, at + 2, SPACES, 1) == at + 2;
        if (before == '\r' && next == ' ' && has_text) {
            done = at + 2;
            add_edit(edits, to_nothing(at - 1, 3));
        } else if (before == '\\') {
            done = past(data, past(data, at + 1, " ", 99), "\\", 1);
            add_edit(edits, to_nothing(at - 1, (int16_t)(done - at + 1)));
        } else if (next == '>') {
            size_t start = at - (before == '\r');
            done = past(data, at + 2, "> ", 20);
            add_edit(edits, to_byte(start, (int16_t)(done - start), ' '));
        }
    }
}

/* The end of these letters if they stand there, or 0. With `case_bit` they are small, and match capitals. */
static size_t past_word(Bytes data, size_t at, const char *word, uint8_t case_bit) {
    for (; *word; word++, at++)
        if ((byte_at(data, at) | (*word >= 'a' ? case_bit : 0)) != *word) return 0;
    return at;
}

/* From the end of a tag's name to the end of the tag, or 0. */
static size_t past_attributes(Bytes data, size_t at, size_t most) {
    if (byte_at(data, at) == '/' || past(data, at, SPACES, 1) > at)
        for (at++; most && at < data.size && data.at[at] != '<' && data.at[at] != '>'; most--) at++;
    return byte_at(data, at) == '>' ? at + 1 : 0;
}

static size_t past_named_tag(Bytes data, size_t at, const char *const *names, uint8_t case_bit, size_t most) {
    for (size_t end; *names; names++)
        if ((end = past_word(data, at, *names, case_bit)) && (end = past_attributes(data, end, most)))
            return end;
    return 0;
}

/* These three start after a `<`. */

static size_t past_inline_tag(Bytes data, size_t at) {
    static const char *const NAMES[] = {"a",    "b",     "i",         "u",      "em",  "strong",
                                        "span", "font",  "mark",      "small",  "sub", "sup",
                                        "wbr",  "tspan", "text:span", "text:a", NULL};
    at += byte_at(data, at) == '/';
    size_t end = past_word(data, at, "text:bookmark", 0x20);
    if (!end) return past_named_tag(data, at, NAMES, 0x20, 999);
    while (is_alphanumeric(byte_at(data, end)) || past(data, end, "_-", 1) > end) end++;
    return past_attributes(data, end, 999);
}

static size_t past_spacing_tag(Bytes data, size_t at) {
    static const char *const NAMES[] = {"br", "text:s", "text:tab", "text:line-break", NULL};
    return past_named_tag(data, at, NAMES, 0, 99);
}

static bool ends_a_run(Bytes data, size_t at) {
    if (byte_at(data, at++) != '/') return false;
    at += past_word(data, at, "w:", 0) || past_word(data, at, "a:", 0) ? 2 : 0;
    return past_word(data, at, "t>", 0) || past_word(data, at, "delText>", 0);
}

size_t find_markup(Bytes data, List *edits, List *others) {
    ByteSet sign = byte_range('<', '<');
    Members signs = MEMBERS_OF(data, &sign);
    size_t start = 0, end = 0, proof = SIZE_MAX;
    bool has_space = false;
    for (size_t at = 0;;) {
        bool is_last = !next_member(&signs, &at);
        size_t spacing = is_last ? 0 : past_spacing_tag(data, at + 1), tag = spacing;
        if (!is_last && !tag) tag = MAX(past_inline_tag(data, at + 1), past_word(data, at + 1, "!-- -->", 0));
        if (!tag || at != end) { /* Tags in a row are one edit. */
            if (start < end && end - start <= LONGEST_MARKUP)
                add_edit(edits,
                         (Edit){(int64_t)start, (int16_t)(end - start), has_space, {has_space ? ' ' : 0}});
            start = end = at;
            has_space = false;
        }
        if (is_last) break;
        end = MAX(end, tag);
        has_space |= spacing != 0;
        if (byte_at(data, at + 1) == '/' || past_word(data, at + 1, "br", 0)) proof = at;
        if (ends_a_run(data, at + 1)) append(others, &at, sizeof at);
    }
    if (proof == SIZE_MAX) edits->size = 0;
    return proof;
}
