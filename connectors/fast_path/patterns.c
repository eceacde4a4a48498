/* Turns regular expressions into a graph of nodes, for automaton.c. They are our own, and never scanned data.
 *
 * It knows groups, `|`, `?`, `*`, `+`, `{n,m}`, classes, `.`, the usual escapes, and `(?i)` at the start.
 */

#include "kernels.h"

enum { LONGEST_PATTERN = 4096, MOST_NODES = 1 << 20, UNBOUNDED = -1 };

/* A part of a pattern. */
typedef struct {
    const uint8_t *at, *end;
} Part;

typedef struct {
    Graph *graph;
    bool ignores_case, is_wrong;
} Parser;

static uint32_t refuse(Parser *parser) {
    parser->is_wrong = true;
    return 0;
}

static uint32_t add_node(Parser *parser, Node node) {
    List *nodes = &parser->graph->nodes;
    append(nodes, &node, sizeof node);
    if (nodes->has_failed || COUNT(*nodes, Node) > MOST_NODES) return refuse(parser);
    return (uint32_t)COUNT(*nodes, Node) - 1;
}

static uint32_t either(Parser *parser, uint32_t one, uint32_t other) {
    return add_node(parser, (Node){.kind = FORK, .next = one, .other = other});
}

static void add_range(ByteSet *set, unsigned first, unsigned last) {
    for (unsigned byte = first; byte <= last; byte++) include(set, (uint8_t)byte);
}

static bool takes(Part *part, const char *text) {
    size_t size = strlen(text);
    if ((size_t)(part->end - part->at) < size || memcmp(part->at, text, size)) return false;
    part->at += size;
    return true;
}

/* Takes one byte and returns it, or takes an escape for many, adds those to the set and returns -1. */
static int take_byte(Parser *parser, Part *part, ByteSet *set) {
    static const char LETTERS[] = "tnvfr";
    bool is_escaped = takes(part, "\\");
    if (part->at == part->end) return (int)refuse(parser);
    uint8_t byte = *part->at++;
    if (!is_escaped || !is_alphanumeric(byte)) return byte;
    if (byte == '0') return 0;
    if (strchr(LETTERS, byte)) return '\t' + (int)(strchr(LETTERS, byte) - LETTERS);
    if (byte == 'x') {
        int64_t value = number_at((Bytes){part->at, (size_t)(part->end - part->at)}, 0, 2, 16);
        if (value < 0) return (int)refuse(parser);
        part->at += 2;
        return (int)value;
    }
    if (!strchr("dws", byte)) return (int)refuse(parser);
    for (const char *ends = byte == 'd' ? "09" : byte == 'w' ? "09AZaz__" : "\t\r  "; *ends; ends += 2)
        add_range(set, (unsigned)ends[0], (unsigned)ends[1]);
    return -1;
}

/* A class, a full stop or one byte. */
static uint32_t one_byte(Parser *parser, Part part, uint32_t next) {
    ByteSet set = {{0}};
    bool is_negated = takes(&part, "[^"), is_class = is_negated || takes(&part, "[");
    part.end -= is_class;
    if (!is_class && takes(&part, ".")) {
        include(&set, '\n');
        is_negated = true;
    }
    while (part.at < part.end && !parser->is_wrong) {
        int first = take_byte(parser, &part, &set), last = first;
        if (first >= 0 && part.end - part.at > 1 && takes(&part, "-")) last = take_byte(parser, &part, &set);
        if (last < first) return refuse(parser);
        for (int byte = first; byte >= 0 && byte <= last; byte++) {
            include(&set, (uint8_t)byte);
            if (parser->ignores_case && (uint8_t)((byte | 0x20) - 'a') < 26)
                include(&set, (uint8_t)byte ^ 0x20);
        }
    }
    for (size_t row = 0; is_negated && row < sizeof set.rows; row++) set.rows[row] ^= 0xFF;
    return add_node(parser, (Node){.kind = BYTE, .next = next, .set = set});
}

/* The end of the group, the class, the escape or the byte that the part starts with. */
static const uint8_t *end_of_atom(Parser *parser, Part part) {
    if (takes(&part, "(")) {
        while (part.at < part.end && *part.at != ')') part.at = end_of_atom(parser, part);
    } else if (takes(&part, "[^") || takes(&part, "[")) {
        takes(&part, "]");
        while (part.at < part.end && *part.at != ']')
            part.at += 1 + (*part.at == '\\' && part.at + 1 < part.end);
    } else if (takes(&part, "\\x")) {
        part.at += part.at < part.end;
    } else {
        takes(&part, "\\");
    }
    if (part.at < part.end) return part.at + 1;
    refuse(parser);
    return part.end;
}

static int take_number(Part *part) {
    int number = UNBOUNDED;
    while (part->at < part->end && (uint8_t)(*part->at - '0') < 10 && number < 1000)
        number = 10 * MAX(number, 0) + (*part->at++ - '0');
    return number;
}

static uint32_t choice(Parser *parser, Part part, uint32_t next);

static uint32_t atom(Parser *parser, Part part, uint32_t next) {
    if (parser->is_wrong || (*part.at && strchr("?*+{)^$", *part.at))) return refuse(parser);
    if (!takes(&part, "(?:") && !takes(&part, "(")) return one_byte(parser, part, next);
    part.end--;
    return choice(parser, part, next);
}

/* It is built from its end, so each node is made after the one that follows it. */
static uint32_t sequence(Parser *parser, Part part, uint32_t next) {
    if (part.at == part.end) return next;
    Part first = {part.at, end_of_atom(parser, part)};
    int least = 1, most = 1;
    part.at = first.end;
    if (takes(&(Part){first.at, part.end}, "\\0") && part.at < part.end && (uint8_t)(*part.at - '0') < 8)
        return refuse(parser); /* Others read that as an octal number. */
    if (takes(&part, "?")) {
        least = 0;
    } else if (takes(&part, "*") || takes(&part, "+")) {
        least = part.at[-1] == '+';
        most = UNBOUNDED;
    } else if (takes(&part, "{")) {
        least = take_number(&part);
        most = takes(&part, ",") ? take_number(&part) : least;
        if (least < 0 || (most >= 0 && most < least) || !takes(&part, "}")) return refuse(parser);
    }
    uint32_t rest = sequence(parser, part, next), entry = rest;
    if (most == UNBOUNDED) {
        entry = either(parser, rest, rest);
        uint32_t again = atom(parser, first, entry);
        if (!parser->is_wrong) ITEMS(parser->graph->nodes, Node)[entry].next = again;
    }
    for (int turn = least; turn < most; turn++) entry = either(parser, atom(parser, first, entry), rest);
    for (int turn = 0; turn < least; turn++) entry = atom(parser, first, entry);
    return entry;
}

static uint32_t choice(Parser *parser, Part part, uint32_t next) {
    Part rest = part;
    while (rest.at < rest.end && *rest.at != '|') rest.at = end_of_atom(parser, rest);
    uint32_t first = sequence(parser, (Part){part.at, rest.at}, next);
    return takes(&rest, "|") ? either(parser, first, choice(parser, rest, next)) : first;
}

bool add_pattern(Graph *graph, Bytes pattern, unsigned group) {
    if (pattern.size > LONGEST_PATTERN || group >= MOST_GROUPS) return false;
    Part part = {pattern.at, pattern.at + pattern.size};
    Parser parser = {graph, takes(&part, "(?i)"), false};
    bool is_first = !graph->nodes.size;
    uint32_t entry = choice(&parser, part, add_node(&parser, (Node){.kind = END, .other = group}));
    graph->entry = is_first ? entry : either(&parser, entry, graph->entry);
    return !parser.is_wrong;
}
