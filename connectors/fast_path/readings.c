/* The texts that the first pass makes of a buffer, and the way back from each to where it came from. */

#include "first_pass.h"

enum { ROUNDS = 3 };

Text *new_text(Texts *texts, Text *source, size_t room) {
    Text *text = calloc(1, sizeof *text);
    uint8_t *bytes = text ? malloc(room + 1) : NULL;
    if (!bytes) {
        free(text);
        texts->has_failed = true;
        return NULL;
    }
    *text = (Text){.bytes = {bytes, room}, .room = bytes, .source = source, .earlier = texts->latest};
    memset(&text->present, 0xFF, sizeof text->present);
    return texts->latest = text;
}

Text *text_of(Texts *texts, Text *source, List bytes) {
    Text *text = bytes.at && !bytes.has_failed ? new_text(texts, source, 0) : NULL;
    if (!text) {
        drop_list(texts, bytes);
        return NULL;
    }
    free(text->room);
    text->room = bytes.at;
    text->bytes = (Bytes){bytes.at, bytes.size};
    return text;
}

void drop_texts(Texts *texts, const Text *kept) {
    for (Text *text; (text = texts->latest) != kept; free(text)) {
        texts->latest = text->earlier;
        texts->has_failed |= text->edits.has_failed | text->spans.has_failed | text->offsets.has_failed;
        free(text->room);
        free(text->edits.at);
        free(text->spans.at);
        free(text->offsets.at);
    }
}

void drop_list(Texts *texts, List list) {
    texts->has_failed |= list.has_failed;
    free(list.at);
}

Text *with_edits(Texts *texts, Text *source, List edits) {
    const Edit *each = ITEMS(edits, Edit);
    size_t count = COUNT(edits, Edit), size = source->bytes.size, done = 0;
    for (size_t n = 0; n < count; n++) size = size - (size_t)each[n].length + (size_t)each[n].width;
    texts->has_failed |= edits.has_failed;
    Text *text = count ? new_text(texts, source, size + SPARE) : NULL;
    if (!text) {
        drop_list(texts, edits);
        return source;
    }
    uint8_t *output = text->room;
    text->present = source->present;
    for (size_t n = 0; n < count; n++) {
        output += write_edit(source->bytes, done, each[n], output);
        done = (size_t)(each[n].start + each[n].length);
        for (int column = 0; column < each[n].width; column++)
            include(&text->present, each[n].output[column]);
    }
    memcpy(output, source->bytes.at + done, source->bytes.size - done);
    text->bytes.size = size;
    text->edits = edits;
    return text;
}

Text *rewritten_by(Texts *texts, Text *text, void (*find)(Bytes, List *)) {
    List edits = {0};
    find(text->bytes, &edits);
    return with_edits(texts, text, edits);
}

Text *unescaped(Texts *texts, Text *text, const Sought *sought, bool with_doubtful, bool *has_doubtful) {
    Text *before = NULL;
    for (int round = 0; round < ROUNDS && text != before; round++) {
        before = text;
        if (with_doubtful && is_in(&text->present, '%')) text = rewritten_by(texts, text, find_percents);
        *has_doubtful |= text != before;
        if (is_in(&text->present, '\\')) {
            List edits = {0};
            *has_doubtful |= find_backslashes(text->bytes, with_doubtful, &edits);
            text = with_edits(texts, text, edits);
        }
        if (is_in(&text->present, '&')) {
            List edits = {0};
            if (!texts->has_failed)
                find_entity_edits(text->bytes, sought->read_entity, sought->python, &edits);
            text = with_edits(texts, text, edits);
        }
        if (is_in(&text->present, 0x1B)) text = rewritten_by(texts, text, find_colours);
    }
    return text;
}

size_t rank_of(List offsets, size_t offset) {
    size_t low = 0, high = COUNT(offsets, size_t);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ITEMS(offsets, size_t)[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t before_edits(Text *text, size_t offset) {
    const Edit *edits = ITEMS(text->edits, Edit);
    size_t count = text->offsets.size ? 0 : COUNT(text->edits, Edit);
    for (size_t n = 0, growth = 0; n < count; n++) { /* Only now, since most texts are never asked. */
        append(&text->offsets, &(size_t){(size_t)edits[n].start + growth}, sizeof(size_t));
        growth += (size_t)(edits[n].width - edits[n].length);
    }
    size_t rank = rank_of(text->offsets, offset);
    if (!rank) return offset;
    Edit edit = edits[rank - 1];
    size_t past = offset - ITEMS(text->offsets, size_t)[rank - 1];
    return (size_t)edit.start + (past < (size_t)edit.width ? 0 : past + (size_t)(edit.length - edit.width));
}
