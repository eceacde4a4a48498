/* Finds where many regular expressions end, with one table lookup for each byte.
 *
 * A state is a set of the graph's nodes. States and their table are worked out only as the data reaches
 * them, so there is nothing to compile. Each lookup waits for the one before, so a text is cut into lanes
 * that are followed side by side.
 */

#include "kernels.h"

/* The odd sizes keep rows and lanes from sharing sets of the processor's cache. */
enum { ROW = 17 * 16, LONG_LANE = 31 * 64, SHORT_LANE = 3 * 64, LANES = 10, STEP = 32 };
enum { MOST_STATES = 1 << 13, SLOTS = 1 << 16, MOST_MEMBERS = 1 << 22 };

/* A state goes by the offset of its row in the table. After an entry for each byte, a row has these. */
enum { FIRST_MEMBER = 256, MEMBER_COUNT, HASH, GROUPS };
/* An entry that is not known yet leads to the first row, which leads nowhere else. A state in which a
 * pattern ends keeps its entries in the row after its own, so that a lane halts there too. */
enum { HALT = 0, START = ROW };

struct Automaton {
    Graph graph;
    uint32_t *table, *slots, end_of_table;
    List members;
    /* The nodes of the state that is being made have the current stamp. */
    uint32_t *made, *stack;
    uint64_t *stamps, stamp;
    size_t made_count;
    /* A match may start anywhere, so these nodes belong to every state, and are listed in none. */
    uint32_t *openers;
    size_t opener_count;
    size_t resets;
};

static const Node *node_of(const Automaton *own, uint32_t number) {
    return &ITEMS(own->graph.nodes, Node)[number];
}

static uint32_t member_of(const Automaton *own, uint32_t state, size_t n) {
    return ITEMS(own->members, uint32_t)[own->table[state + FIRST_MEMBER] + n];
}

static void reach(Automaton *own, uint32_t entry) {
    size_t height = 0;
    for (own->stack[height++] = entry; height;) {
        uint32_t number = own->stack[--height];
        if (own->stamps[number] == own->stamp) continue;
        own->stamps[number] = own->stamp;
        if (node_of(own, number)->kind == FORK) {
            own->stack[height++] = node_of(own, number)->next;
            own->stack[height++] = node_of(own, number)->other;
        } else {
            own->made[own->made_count++] = number;
        }
    }
}

static void forget_states(Automaton *own) {
    memset(own->table, 0, own->end_of_table * sizeof *own->table);
    memset(own->slots, 0, SLOTS * sizeof *own->slots);
    own->members.size = 0;
    own->end_of_table = START + ROW;
    own->resets++;
}

static bool is_made(const Automaton *own, uint32_t state, uint32_t hash) {
    if (own->table[state + HASH] != hash || own->table[state + MEMBER_COUNT] != own->made_count) return false;
    for (size_t n = 0; n < own->made_count; n++)
        if (own->stamps[member_of(own, state, n)] != own->stamp) return false;
    return true;
}

/* The state with the nodes that were reached. With too many, all others are forgotten first. */
static uint32_t state_made(Automaton *own) {
    uint32_t hash = 0, groups = 0;
    if (!own->made_count) return START;
    for (size_t n = 0; n < own->made_count; n++) {
        const Node *node = node_of(own, own->made[n]);
        uint32_t mixed = (own->made[n] + 1) * 0x9E3779B1;
        hash += (mixed ^ mixed >> 15) * 0x85EBCA6B;
        groups |= node->kind == END ? 1u << node->other : 0;
    }
    uint16_t slot = (uint16_t)(hash >> 16);
    for (; own->slots[slot]; slot++)
        if (is_made(own, own->slots[slot], hash)) return own->slots[slot];
    if (own->end_of_table + 2 * ROW > MOST_STATES * ROW || COUNT(own->members, uint32_t) > MOST_MEMBERS) {
        forget_states(own);
        slot = (uint16_t)(hash >> 16);
    }
    uint32_t state = own->end_of_table, first = (uint32_t)COUNT(own->members, uint32_t);
    append(&own->members, own->made, own->made_count * sizeof *own->made);
    if (own->members.has_failed) return START;
    memcpy(own->table + state + FIRST_MEMBER, (uint32_t[]){first, (uint32_t)own->made_count, hash, groups},
           4 * sizeof *own->table);
    own->end_of_table += groups ? 2 * ROW : ROW;
    return own->slots[slot] = state;
}

static void follow(Automaton *own, uint32_t number, uint8_t byte) {
    if (is_in(&node_of(own, number)->set, byte)) reach(own, node_of(own, number)->next);
}

static inline uint32_t *entry_of(Automaton *own, uint32_t state, uint8_t byte) {
    return own->table + state + (own->table[state + GROUPS] ? ROW : 0) + byte;
}

__attribute__((noinline)) static uint32_t work_out(Automaton *own, uint32_t state, uint8_t byte) {
    uint32_t opened = own->table[START + byte];
    size_t resets = own->resets;
    own->stamp++;
    own->made_count = 0;
    for (size_t n = 0; opened == HALT && n < own->opener_count; n++) follow(own, own->openers[n], byte);
    for (size_t n = 0; n < own->table[opened + MEMBER_COUNT]; n++) reach(own, member_of(own, opened, n));
    for (size_t n = 0; n < own->table[state + MEMBER_COUNT]; n++) follow(own, member_of(own, state, n), byte);
    uint32_t next = state_made(own);
    if (own->resets == resets) *entry_of(own, state, byte) = next;
    return next;
}

static inline uint32_t after(Automaton *own, uint32_t state, uint8_t byte) {
    uint32_t next = own->table[state + byte];
    if (__builtin_expect(next == HALT, 0)) next = *entry_of(own, state, byte);
    return next == HALT ? work_out(own, state, byte) : next;
}

typedef struct {
    Automaton *automaton;
    Bytes data;
    uint32_t listed, seen;
    List *found;
    /* All that ends up to `at` has been noted, and the automaton is then in this state. */
    size_t at;
    uint32_t state;
} Search;

static inline void note(Search *search, uint32_t state, size_t end) {
    uint32_t groups = search->automaton->table[state + GROUPS];
    if (groups & (search->listed | ~search->seen))
        append(search->found, &(Ending){(int64_t)end, groups & (search->listed | ~search->seen)},
               sizeof(Ending));
    search->seen |= groups;
}

/* One byte at a time. It notes the state that it starts in too, which a lane may have entered unawares. */
static uint32_t walk(Search *search, uint32_t state, size_t at, size_t end) {
    for (note(search, state, at); at < end;) {
        state = after(search->automaton, state, search->data.at[at++]);
        note(search, state, at);
    }
    return state;
}

/* Up to the first step in which a lane halts. Returns its offset, with the states before and after it. */
INLINE size_t run_lanes(const uint32_t *table, const uint8_t *data, size_t at, size_t length, size_t *before,
                        size_t *later) {
    size_t states[LANES];
    for (size_t lane = 0; lane < LANES; lane++) states[lane] = before[lane];
    for (bool has_halted = false; at < length && !has_halted; at += has_halted ? 0 : STEP) {
        for (size_t lane = 0; lane < LANES; lane++) ((volatile size_t *)before)[lane] = states[lane];
#pragma GCC unroll 2
        for (const uint8_t *byte = data + at; byte != data + at + STEP; byte++)
            for (size_t lane = 0; lane < LANES; lane++)
                states[lane] = table[states[lane] + byte[lane * length]];
        for (size_t lane = 0; lane < LANES; lane++) has_halted |= states[lane] == HALT;
    }
    for (size_t lane = 0; lane < LANES; lane++) ((volatile size_t *)later)[lane] = states[lane];
    return at;
}

/* Apart, so that each has all the registers, and its lanes at constant distances. */
#define RUNNER(name, length)                                                                                 \
    __attribute__((noinline)) static size_t name(const uint32_t *table, const uint8_t *data, size_t at,      \
                                                 size_t *before, size_t *later) {                            \
        return run_lanes(table, data, at, length, before, later);                                            \
    }
RUNNER(run_long_lanes, LONG_LANE)
RUNNER(run_short_lanes, SHORT_LANE)

/* False if the states were forgotten meanwhile, and with them the places of the lanes. */
static bool take_lanes(Search *search, size_t length) {
    Automaton *own = search->automaton;
    const uint8_t *data = search->data.at + search->at;
    size_t states[LANES], later[LANES], resets = own->resets;
    for (size_t lane = 0; lane < LANES; lane++) states[lane] = lane ? START : search->state;
    for (size_t at = 0; at < length; at += STEP) {
        at = (length == LONG_LANE ? run_long_lanes : run_short_lanes)(own->table, data, at, states, later);
        for (size_t lane = 0, start = search->at + at; lane < LANES; lane++, start += length) {
            bool has_halted = later[lane] == HALT;
            states[lane] =
                has_halted ? walk(search, (uint32_t)states[lane], start, start + STEP) : later[lane];
            if (own->resets != resets) return false;
        }
    }
    /* Each lane began afresh. The one before runs on into it, until the two are in the same state. */
    uint32_t state = (uint32_t)states[0];
    for (size_t lane = 1; lane < LANES; lane++) {
        uint32_t fresh = START;
        for (size_t at = lane * length; at < (lane + 1) * length && state != fresh; at++) {
            state = walk(search, state, search->at + at, search->at + at + 1);
            if (own->resets == resets) fresh = after(own, fresh, data[at]);
            if (own->resets != resets) return false;
        }
        state = state == fresh ? (uint32_t)states[lane] : state;
    }
    search->at += LANES * length;
    search->state = state;
    return true;
}

static int by_offset(const void *one, const void *other) {
    const Ending *a = one, *b = other;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

uint32_t find_endings(Automaton *own, Bytes data, uint32_t listed, List *found) {
    Search search = {own, data, listed, 0, found, 0, START};
    bool knows_its_place = true;
    while (knows_its_place && data.size - search.at >= LANES * SHORT_LANE)
        knows_its_place =
            take_lanes(&search, data.size - search.at < LANES * LONG_LANE ? SHORT_LANE : LONG_LANE);
    walk(&search, knows_its_place ? search.state : START, knows_its_place ? search.at : 0, data.size);
    found->has_failed |= own->members.has_failed;
    Ending *endings = ITEMS(*found, Ending);
    size_t count = COUNT(*found, Ending), kept = 0;
    if (count) qsort(endings, count, sizeof *endings, by_offset);
    for (size_t n = 0; n < count; n++) {
        if (kept && endings[kept - 1].offset == endings[n].offset)
            endings[kept - 1].groups |= endings[n].groups;
        else
            endings[kept++] = endings[n];
    }
    found->size = kept * sizeof *endings;
    return search.seen;
}

Automaton *new_automaton(Graph graph) {
    Automaton *own = calloc(1, sizeof *own);
    if (!own) {
        free(graph.nodes.at);
        return NULL;
    }
    size_t nodes = COUNT(graph.nodes, Node);
    own->graph = graph;
    own->table = calloc((size_t)MOST_STATES * ROW, sizeof *own->table);
    own->slots = calloc(SLOTS, sizeof *own->slots);
    own->stamps = calloc(nodes, sizeof *own->stamps);
    own->made = calloc(4 * nodes + 1, sizeof *own->made);
    if (!(own->table && own->slots && own->stamps && own->made)) {
        free_automaton(own);
        return NULL;
    }
    own->openers = own->made + nodes;
    own->stack = own->openers + nodes;
    own->end_of_table = START + ROW;
    own->stamp = 1;
    reach(own, graph.entry);
    own->opener_count = own->made_count;
    memcpy(own->openers, own->made, own->made_count * sizeof *own->made);
    return own;
}

void free_automaton(Automaton *own) {
    free(own->graph.nodes.at);
    free(own->table);
    free(own->members.at);
    free(own->slots);
    free(own->stamps);
    free(own->made);
    free(own);
}
