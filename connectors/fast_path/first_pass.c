/* Proves that a buffer is clean, or else says where it may not be, and for which step of the matcher.
 *
 * It reads the buffer in every way that `Matcher` would, and looks for the same literals. It decides
 * nothing: whatever it finds, and whatever it cannot read, is marked for Python.
 */

#include "first_pass.h"

enum { SHORTEST_DIGEST = 32, LONGEST_NUMBER = 19, MOST_LAYERS = 4 };
/* A token of so many bytes goes to Python undecoded. */
enum { LONG_TOKEN = 512 };
/* How far from a literal or an anchor the matcher looks, in the text that it stands in. Among decoded bytes
 * that is at most so many tokens. */
enum { REACH = 416, REACH_IN_TOKENS = REACH / 12 };

typedef struct {
    const Sought *sought;
    Sifted *result;
    Texts texts;
    /* How many encodings are around the text at hand. */
    unsigned layer;
    /* The steps that Python will take over the whole buffer, for which nothing more need be found. */
    unsigned given_up;
    size_t mark_count;
} Pass;

static void sift(Pass *pass, Text *raw);

/* The second half of a set's rows has the high bytes. */
static bool is_ascii(const Text *text) { return !memcmp(text->present.rows + 16, (uint8_t[16]){0}, 16); }

/* From the first and the last byte of a stretch of a text to the stretch of the buffer. */
static Mark traced(Text *text, size_t first, size_t last, unsigned steps) {
    for (size_t around = text->alphabet ? REACH_IN_TOKENS : 0; text->source;
         text = text->source, around = 0) {
        if (text->alphabet) {
            size_t token = token_at(text, first), next = MAX(token, token_at(text, last + 8));
            first = (size_t)ITEMS(text->spans, Span)[token - MIN(token, around)].start;
            last = (size_t)ITEMS(text->spans, Span)[MIN(next + around, COUNT(text->spans, Span) - 1)].end - 1;
            steps = ARMOUR | (steps & WHOLE);
        } else {
            size_t (*before)(Text *, size_t) = text->edits.size ? before_edits : before_picking;
            first = before(text, first);
            last = before(text, last);
        }
    }
    return (Mark){(int64_t)MIN(first, last), (int64_t)MAX(first, last) + 1, steps};
}

static void mark(Pass *pass, Text *text, size_t first, size_t last, unsigned steps) {
    List *marks = &pass->result->marks;
    if (!pass->layer && !text->alphabet) {
        first -= MIN(first, (size_t)REACH);
        last += REACH;
    }
    Mark own = traced(text, first, last, steps);
    pass->mark_count++;
    pass->given_up |= own.steps & WHOLE ? (unsigned)own.steps : 0;
    Mark *latest = marks->size ? &ITEMS(*marks, Mark)[COUNT(*marks, Mark) - 1] : NULL;
    if (latest && latest->steps == own.steps && latest->start <= own.start && own.start <= latest->end)
        latest->end = MAX(latest->end, own.end);
    else
        append(marks, &own, sizeof own);
}

/* What stands outside all tokens may bear on the whole buffer. What stands in one bears on that token. */
static unsigned with_reach(const Pass *pass, unsigned steps) { return pass->layer ? steps : steps | WHOLE; }

static bool is_open(const Pass *pass, unsigned step) { return pass->layer || !(pass->given_up & step); }

static List literals_in(const LiteralTable *table, Bytes bytes, const ByteSet *present) {
    List found = {0};
    if (table) find_literals(table, bytes, present, &found);
    return found;
}

static void mark_literals(Pass *pass, const LiteralTable *table, Text *text, unsigned steps) {
    List found = literals_in(table, text->bytes, &text->present);
    for (size_t n = 0; n < COUNT(found, Occurrence); n++) {
        Occurrence own = ITEMS(found, Occurrence)[n];
        mark(pass, text, (size_t)own.start, (size_t)own.end - 1, steps);
    }
    drop_list(&pass->texts, found);
}

/* Its edits are left out, since few are ever needed, and binary data has one for every other byte. */
static Text *without_accents(Pass *pass, Text *text) {
    while (!is_ascii(text) && !pass->texts.has_failed) {
        List folded = {0}, unknown = {0};
        write_folded(text->bytes, pass->sought->folds, &folded, &unknown);
        bool is_whole = !unknown.size;
        pass->texts.has_failed |= !is_whole && !pass->sought->learn(pass->sought->python, unknown);
        drop_list(&pass->texts, unknown);
        if (is_whole) {
            Text *bare = text_of(&pass->texts, text, folded);
            return bare ? bare : text;
        }
        drop_list(&pass->texts, folded);
    }
    return text;
}

static void recall_edits(Pass *pass, Text *bare, const Text *reading) {
    List unknown = {0};
    if (bare != reading && !bare->edits.size)
        find_folds(reading->bytes, pass->sought->folds, &bare->edits, &unknown);
    drop_list(&pass->texts, unknown);
}

/* Literals that overlap are marked as one, so that the ranks of their first and last letters ascend. */
static void mark_letters(Pass *pass, Text *bare, List found, unsigned steps) {
    List ranks = {0}, offsets = {0};
    const Occurrence *each = ITEMS(found, Occurrence);
    for (size_t n = 0, count = COUNT(found, Occurrence); n < count;) {
        int64_t start = each[n].start, end = each[n].end;
        for (; n < count && each[n].start < end; n++) end = MAX(end, each[n].end);
        append_span(&ranks, (size_t)start, (size_t)end - 1);
    }
    find_ranked(bare->bytes, pass->sought->kept, ITEMS(ranks, int64_t), COUNT(ranks, int64_t), &offsets);
    for (size_t n = 0; n < COUNT(offsets, Span); n++)
        mark(pass, bare, (size_t)ITEMS(offsets, Span)[n].start, (size_t)ITEMS(offsets, Span)[n].end, steps);
    drop_list(&pass->texts, found);
    drop_list(&pass->texts, ranks);
    drop_list(&pass->texts, offsets);
}

static void sift_letters(Pass *pass, Text *reading, bool with_words, unsigned steps) {
    if (!is_open(pass, steps)) return;
    const Sought *sought = pass->sought;
    const Text *kept = pass->texts.latest;
    Text *bare = without_accents(pass, reading), *view = new_text(&pass->texts, NULL, bare->bytes.size + 2);
    if (view && sought->letters) {
        size_t size = vectors->keep_lowered(bare->bytes, sought->kept, view->room, bare->bytes.size);
        List found = literals_in(sought->letters, (Bytes){view->room, size}, NULL);
        if (found.size) recall_edits(pass, bare, reading);
        mark_letters(pass, bare, found, steps);
    }
    if (view && sought->words && with_words) {
        view->room[0] = view->room[bare->bytes.size + 1] = ' ';
        write_words(bare->bytes, view->room + 1);
        List found = literals_in(sought->words, view->bytes, NULL);
        if (found.size) recall_edits(pass, bare, reading);
        for (size_t n = 0; n < COUNT(found, Occurrence); n++) {
            Occurrence own = ITEMS(found, Occurrence)[n]; /* It has a space on either side. */
            mark(pass, bare, (size_t)own.start, (size_t)own.end - 3, steps);
        }
        drop_list(&pass->texts, found);
    }
    drop_texts(&pass->texts, kept);
}

static bool is_member(Sieve sieve, uint32_t number) {
    uint32_t slot = number * SIEVE_SPREAD >> sieve.shift;
    if (!(byte_at(sieve.bits, slot / 8) >> slot % 8 & 1)) return false;
    size_t low = 0, high = sieve.members.size / 4;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint32_t member = (uint32_t)word_at(sieve.members, 4 * middle);
        if (member == number) return true;
        if (member < number)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static void sift_hex_digest(Pass *pass, Text *text, size_t at, unsigned steps) {
    uint64_t lowered = word_at(text->bytes, at) | 0x2020202020202020;
    if (is_member(pass->sought->hex_digests, (uint32_t)(lowered + (lowered >> 32) * 23)))
        mark(pass, text, at, at, steps);
}

/* `runs` are the text's runs of hex, if they are known. */
static void sift_digests(Pass *pass, Text *text, const List *runs, unsigned steps) {
    static const int64_t LENGTHS[] = {32, 40, 64};
    const Sought *sought = pass->sought;
    List own = {0}, heads = {0};
    RunRule rule = sought->hex;
    rule.shortest = rule.shortest_unmarked = SHORTEST_DIGEST;
    if (!runs) find_runs(text->bytes, rule, &own);
    runs = runs ? runs : &own;
    for (size_t n = 0; n < COUNT(*runs, Run); n++) {
        Run run = ITEMS(*runs, Run)[n];
        if (run.end - run.start >= SHORTEST_DIGEST) sift_hex_digest(pass, text, (size_t)run.start, steps);
        for (size_t kind = 0; kind < 3 && run.end - run.start > LENGTHS[kind]; kind++)
            sift_hex_digest(pass, text, (size_t)(run.end - LENGTHS[kind]), steps);
    }
    if (!is_ascii(text)) {
        ByteSet breaks = byte_range('\n', '\n');
        include(&breaks, 0x1F);
        append(&heads, &(size_t){0}, sizeof(size_t));
        find_heads(text->bytes, &breaks, sought->raw_digests.bits, sought->raw_digests.shift, &heads);
    }
    for (size_t n = 0; n < COUNT(heads, size_t); n++) {
        size_t at = ITEMS(heads, size_t)[n];
        if (is_member(sought->raw_digests, (uint32_t)word_at(text->bytes, at)))
            mark(pass, text, at, at, steps);
    }
    drop_list(&pass->texts, own);
    drop_list(&pass->texts, heads);
}

/* Python looks for some things only if a text is not all ASCII, so it has to be shown that. */
static bool mark_a_high_byte(Pass *pass, Text *text) {
    ByteSet high = byte_range(0x80, 0xFF);
    size_t at = vectors->first(text->bytes, &high);
    if (at < text->bytes.size) mark(pass, text, at, at, BYTES);
    return at < text->bytes.size;
}

/* Returns whether it has marked anything. */
static bool sift_bytes(Pass *pass, Text *text, const List *runs, unsigned steps) {
    if (!is_open(pass, steps & ~(unsigned)WHOLE)) return false;
    const Sought *sought = pass->sought;
    size_t marks = pass->mark_count;
    mark_literals(pass, sought->packed, text, steps);
    mark_literals(pass, is_ascii(text) ? sought->ascii_anchors : sought->anchors, text, steps);
    if (sought->raw_digests.members.size && text->bytes.size >= 16) sift_digests(pass, text, runs, steps);
    if (pass->mark_count == marks) return false;
    mark_a_high_byte(pass, text);
    return true;
}

/* For a reading that may have uncovered another encoding. Returns whether high bytes gave a mark. */
static bool sift_uncovered(Pass *pass, Text *reading, bool has_high_bytes) {
    if (has_high_bytes) return sift_bytes(pass, reading, NULL, BYTES);
    if (is_open(pass, BYTES)) mark_literals(pass, pass->sought->ascii_anchors, reading, BYTES);
    return false;
}

typedef struct {
    uint32_t groups;
    /* The last byte of one sign of quoted-printable. */
    size_t quoted_at;
} Signs;

static Signs sift_signs(Pass *pass, Text *text) {
    List found = {0};
    uint32_t wanted = 1 << REWRITING | (text->edits.size ? 1 << ARCHIVE : 0);
    Signs signs = {find_endings(pass->sought->signs, text->bytes, pass->layer ? wanted : 0, &found), 0};
    for (size_t n = 0; n < COUNT(found, Ending); n++) {
        Ending ending = ITEMS(found, Ending)[n];
        size_t last = (size_t)ending.offset - 1;
        if (ending.groups >> REWRITING & 1) mark(pass, text, last, last, with_reach(pass, REWRITINGS));
        if ((ending.groups & wanted) >> ARCHIVE & 1) mark(pass, text, last, last, with_reach(pass, BYTES));
        if (ending.groups >> QUOTED & 1) signs.quoted_at = last;
    }
    drop_list(&pass->texts, found);
    return signs;
}

/* Returns the reading that was made of it. */
static Text *sift_rejoined(Pass *pass, Text *text) {
    Text *reading = unescaped(&pass->texts, text, pass->sought, true, &(bool){false});
    sift_letters(pass, reading, false, TEXT);
    sift_uncovered(pass, reading, !is_ascii(reading));
    return reading;
}

/* The readings without quoted-printable, without folds and without markup, each made of the one before. */
static void sift_uninterrupted(Pass *pass, Text *full, Signs signs) {
    Texts *texts = &pass->texts;
    const Text *kept = texts->latest;
    size_t marks = pass->mark_count;
    bool is_quoted = signs.groups >> QUOTED & 1, may_be_folded = is_quoted || signs.groups >> FOLD & 1;
    Text *unquoted = is_quoted ? rewritten_by(texts, full, find_quoted_printable) : full;
    Text *unfolded = may_be_folded ? rewritten_by(texts, unquoted, find_folded_lines) : full;
    List tags = {0}, runs = {0};
    size_t markup_at = is_in(&unfolded->present, '<') ? find_markup(unfolded->bytes, &tags, &runs) : SIZE_MAX;
    for (size_t n = 0; n < COUNT(runs, size_t); n++)
        mark(pass, unfolded, ITEMS(runs, size_t)[n], ITEMS(runs, size_t)[n],
             with_reach(pass, TEXT | REWRITINGS | BYTES));
    drop_list(texts, runs);
    Text *untagged = with_edits(texts, unfolded, tags), *last = NULL;
    if (is_quoted) last = sift_rejoined(pass, unquoted);
    if (unfolded != unquoted) last = sift_rejoined(pass, unfolded);
    if (untagged != unfolded) last = sift_rejoined(pass, untagged);
    if (last) sift_signs(pass, last);
    /* One sign of either counts for all the text, so Python has to be shown one. */
    if (pass->mark_count > marks) {
        if (is_quoted) mark(pass, full, signs.quoted_at, signs.quoted_at, TEXT | BYTES);
        if (untagged != unfolded) mark(pass, unfolded, markup_at, markup_at, TEXT | BYTES);
    }
    drop_texts(texts, kept);
}

/* Python is asked about the tokens that may be containers. That takes its readers and its libraries. */
static void sift_containers(Pass *pass, Text *decoded) {
    for (size_t token = 0; token < COUNT(decoded->spans, Span); token++) {
        Bytes bytes = bytes_of_token(decoded, token);
        unsigned looks = looks_of_token(bytes, pass->sought->first_bytes, pass->sought->wordy);
        if (!looks) continue;
        Span span = ITEMS(decoded->spans, Span)[token];
        Mark place = traced(decoded->source, (size_t)span.start, (size_t)span.end - 1, ARMOUR);
        append(&pass->result->doubts, &(Doubt){place.start, place.end, looks, (int64_t)bytes.size},
               sizeof(Doubt));
        append(&pass->result->doubted, bytes.at, bytes.size);
    }
    mark_literals(pass, pass->sought->archives, decoded, ARMOUR);
}

/* It takes over the runs. */
static void sift_tokens(Pass *pass, Text *reading, List runs, RunRule rule, const Alphabet *alphabet) {
    const Text *kept = pass->texts.latest;
    List breaks = {0}, tokens = {0};
    find_line_breaks(reading->bytes, runs, rule.letters, &breaks);
    Text *text = with_edits(&pass->texts, reading, breaks);
    if (text != reading) {
        runs.size = 0;
        find_runs(text->bytes, rule, &runs);
    }
    for (size_t n = 0; n < COUNT(runs, Run); n++) {
        Run run = ITEMS(runs, Run)[n];
        if (alphabet == &BASE64 && !run.is_marked) continue;
        if ((size_t)(run.end - run.start) * alphabet->size >= LONG_TOKEN * alphabet->letters)
            mark(pass, text, (size_t)run.start, (size_t)run.end - 1, ARMOUR);
        else
            append_span(&tokens, (size_t)run.start, (size_t)run.end);
    }
    drop_list(&pass->texts, runs);
    Text *decoded = decoded_tokens(&pass->texts, text, tokens, alphabet);
    if (decoded) {
        sift_bytes(pass, decoded, NULL, ARMOUR);
        sift_containers(pass, decoded);
        Text *inner = picked_texts(&pass->texts, decoded, pass->sought->wordy, pass->sought->controls);
        pass->layer++;
        if (inner) sift(pass, inner);
        pass->layer--;
    }
    drop_texts(&pass->texts, kept);
}

/* Whether undoing the escapes may have hidden a digest. Each step cuts one escape off a run. */
static bool may_have_cut_a_digest(const Text *reading, const Text *raw, List runs) {
    int64_t longest = LONGEST_NUMBER;
    for (size_t n = 0; n < COUNT(runs, Run); n++)
        longest = MAX(longest, ITEMS(runs, Run)[n].end - ITEMS(runs, Run)[n].start);
    for (; reading != raw; reading = reading->source) {
        int16_t taken = 0;
        for (size_t n = 0; n < COUNT(reading->edits, Edit); n++)
            taken = MAX(taken, ITEMS(reading->edits, Edit)[n].length);
        longest += taken;
    }
    return longest >= SHORTEST_DIGEST;
}

static bool has_encoded_backslash(Bytes data) {
    ByteSet sign = byte_range('%', '%');
    Members signs = MEMBERS_OF(data, &sign);
    for (size_t at; next_member(&signs, &at);)
        if (number_at(data, at + 1, 2, 16) == '\\') return true;
    return false;
}

static void sift(Pass *pass, Text *raw) {
    const Sought *sought = pass->sought;
    Texts *texts = &pass->texts;
    const Text *kept = texts->latest;
    bool is_doubted = false;
    Text *full = unescaped(texts, raw, sought, true, &is_doubted);
    Text *cautious = is_doubted ? unescaped(texts, raw, sought, false, &is_doubted) : full;

    Signs signs = sift_signs(pass, full);
    pass->result->has_labels |= !pass->layer && signs.groups >> LABEL & 1;
    sift_letters(pass, full, true, TEXT);
    if (is_doubted) sift_letters(pass, cautious, false, TEXT);
    sift_uninterrupted(pass, full, signs);

    List hex = {0}, base64 = {0}, none = {0};
    find_runs(cautious->bytes, sought->hex, &hex);
    const List *digits = may_have_cut_a_digest(cautious, raw, hex) ? NULL : &none;
    sift_bytes(pass, raw, cautious == raw ? &hex : digits, BYTES);
    bool may_have_bytes = (is_doubted || !is_ascii(raw)) && !is_ascii(full);
    if (full != raw && sift_uncovered(pass, full, may_have_bytes) && !mark_a_high_byte(pass, raw))
        mark(pass, raw, 0, 0, BYTES | WHOLE);
    if (is_doubted && is_in(&raw->present, '%') && has_encoded_backslash(raw->bytes))
        sift_bytes(pass, rewritten_by(texts, raw, find_percents), NULL, BYTES | WHOLE);

    if (pass->layer < MOST_LAYERS) {
        sift_tokens(pass, cautious, hex, sought->hex, &HEX);
        find_runs(full->bytes, sought->base64, &base64);
        sift_tokens(pass, full, base64, sought->base64, &BASE64);
    } else {
        drop_list(texts, hex);
    }
    drop_texts(texts, kept);
}

bool sift_buffer(const Sought *sought, Bytes data, Sifted *result) {
    Pass pass = {sought, result, {NULL, false}, 0, 0, 0};
    Text raw = {.bytes = data, .present = census_of(data)};
    sift(&pass, &raw);
    return !pass.texts.has_failed;
}
