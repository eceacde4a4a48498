/* The Python module, as protocol.py describes it. Each function checks its arguments and releases the GIL. */

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "first_pass.h"

#define WITHOUT_GIL(statement)                                                                               \
    do {                                                                                                     \
        PyThreadState *saved = PyEval_SaveThread();                                                          \
        statement;                                                                                           \
        PyEval_RestoreThread(saved);                                                                         \
    } while (0)

typedef struct {
    const int64_t *at;
    size_t count;
} Numbers;

static void *refused(const char *reason) {
    PyErr_SetString(PyExc_ValueError, reason);
    return NULL;
}

/* Converters for `O&`. They take bytes and contiguous NumPy arrays, which the call's arguments keep alive. */

static int as_bytes(PyObject *object, Bytes *bytes) {
    const char *at;
    Py_ssize_t size;
    if (!PyArg_Parse(object, "y#", &at, &size)) return 0;
    *bytes = (Bytes){(const uint8_t *)at, (size_t)size};
    return 1;
}

static int as_set(PyObject *object, const ByteSet **set) {
    Bytes bytes;
    if (!as_bytes(object, &bytes)) return 0;
    *set = (const ByteSet *)bytes.at;
    return bytes.size == sizeof **set || refused("A set of bytes has 32 of them.");
}

static int as_numbers(PyObject *object, Numbers *numbers) {
    Bytes bytes;
    if (!as_bytes(object, &bytes)) return 0;
    if (bytes.size % 8 || (bytes.size && (uintptr_t)bytes.at % 8))
        return !!refused("These are no 64-bit numbers.");
    *numbers = (Numbers){bytes.size ? (const int64_t *)bytes.at : NULL, bytes.size / 8};
    return 1;
}

/* A search fails by an error in a call to Python, or else for lack of memory. */
static PyObject *failure(void) { return PyErr_Occurred() ? NULL : PyErr_NoMemory(); }

/* Frees the list. */
static PyObject *from_list(List list) {
    PyObject *bytes =
        list.has_failed ? failure() : PyBytes_FromStringAndSize((char *)list.at, (Py_ssize_t)list.size);
    free(list.at);
    return bytes;
}

static PyObject *to_be_written(size_t size, uint8_t **output) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    *output = bytes ? (uint8_t *)PyBytes_AsString(bytes) : NULL;
    return bytes;
}

#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)

FUNCTION(use_vectors) {
    int is_portable;
    if (!PyArg_ParseTuple(args, "p", &is_portable)) return NULL;
    choose_vectors(is_portable);
    return PyUnicode_FromString(vectors->name);
}

FUNCTION(count) {
    Bytes data;
    const ByteSet *set;
    size_t members;
    if (!PyArg_ParseTuple(args, "O&O&", as_bytes, &data, as_set, &set)) return NULL;
    WITHOUT_GIL(members = vectors->count(data, set));
    return PyLong_FromSize_t(members);
}

FUNCTION(offsets) {
    Bytes data;
    const ByteSet *set;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_bytes, &data, as_set, &set)) return NULL;
    WITHOUT_GIL(find_members(data, set, &found));
    return from_list(found);
}

FUNCTION(cells) {
    Bytes data, wanted;
    const ByteSet *controls;
    unsigned long_size;
    size_t count;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&I", as_bytes, &data, as_set, &controls, as_bytes, &wanted, &long_size))
        return NULL;
    if (wanted.size != 1 << 16) return refused("The table needs a flag for each pair of bytes.");
    WITHOUT_GIL(count = find_cells(data, controls, wanted.at, long_size, &found));
    return Py_BuildValue("nN", (Py_ssize_t)count, from_list(found));
}

FUNCTION(ranked) {
    Bytes data;
    const ByteSet *set;
    Numbers ranks;
    List found = {0};
    bool has_all;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &data, as_set, &set, as_numbers, &ranks)) return NULL;
    WITHOUT_GIL(has_all = find_ranked(data, set, ranks.at, ranks.count, &found));
    if (has_all) return from_list(found);
    free(found.at);
    return refused("The ranks must ascend, and be those of members.");
}

FUNCTION(lowered_members) {
    Bytes data;
    const ByteSet *set;
    size_t size;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&O&", as_bytes, &data, as_set, &set)) return NULL;
    WITHOUT_GIL(size = vectors->count(data, set));
    PyObject *result = to_be_written(size, &output);
    if (result) WITHOUT_GIL(vectors->keep_lowered(data, set, output, size));
    return result;
}

FUNCTION(with_pairs) {
    Bytes data, pair;
    const ByteSet *set;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &data, as_set, &set, as_bytes, &pair)) return NULL;
    if (pair.size != 2) return refused("A pair has two bytes.");
    PyObject *result = to_be_written(data.size + vectors->count(data, set), &output);
    if (result) WITHOUT_GIL(write_with_pairs(data, set, pair.at, output));
    return result;
}

FUNCTION(words) {
    Bytes data;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&", as_bytes, &data)) return NULL;
    PyObject *result = to_be_written(data.size + 2, &output);
    if (!result) return NULL;
    output[0] = output[data.size + 1] = ' ';
    WITHOUT_GIL(write_words(data, output + 1));
    return result;
}

static PyObject *listed_by(void (*find)(Bytes, List *), PyObject *args) {
    Bytes data;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&", as_bytes, &data)) return NULL;
    WITHOUT_GIL(find(data, &found));
    return from_list(found);
}

FUNCTION(distinct) { return listed_by(find_distinct, args); }

FUNCTION(percents) { return listed_by(find_percents, args); }

FUNCTION(quoted_printable) { return listed_by(find_quoted_printable, args); }

FUNCTION(folded_lines) { return listed_by(find_folded_lines, args); }

FUNCTION(colours) { return listed_by(find_colours, args); }

FUNCTION(markup) {
    Bytes data;
    List edits = {0}, others = {0};
    if (!PyArg_ParseTuple(args, "O&", as_bytes, &data)) return NULL;
    WITHOUT_GIL(find_markup(data, &edits, &others));
    return Py_BuildValue("NN", from_list(edits), from_list(others));
}

FUNCTION(backslashes) {
    Bytes data;
    int with_doubtful;
    bool has_doubtful;
    List edits = {0};
    if (!PyArg_ParseTuple(args, "O&p", as_bytes, &data, &with_doubtful)) return NULL;
    WITHOUT_GIL(has_doubtful = find_backslashes(data, with_doubtful, &edits));
    return Py_BuildValue("NO", from_list(edits), has_doubtful ? Py_True : Py_False);
}

static int as_folds(PyObject *object, Folds *folds) {
    Bytes states, widths, outputs;
    if (!PyArg_Parse(object, "(O&O&O&)", as_bytes, &states, as_bytes, &widths, as_bytes, &outputs)) return 0;
    *folds = (Folds){states.at, widths.at, outputs.at};
    return (states.size == CODE_POINTS && widths.size == CODE_POINTS &&
            outputs.size == CODE_POINTS * WIDEST) ||
           refused("The tables need a row for each code point.");
}

FUNCTION(folds) {
    Bytes data;
    Folds tables;
    List edits = {0}, unknown = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_bytes, &data, as_folds, &tables)) return NULL;
    WITHOUT_GIL(find_folds(data, tables, &edits, &unknown));
    return Py_BuildValue("NN", from_list(edits), from_list(unknown));
}

FUNCTION(edited) {
    Bytes data, outputs;
    Numbers starts, lengths, widths;
    size_t size;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&", as_bytes, &data, as_numbers, &starts, as_numbers, &lengths,
                          as_numbers, &widths, as_bytes, &outputs))
        return NULL;
    Edits edits = {starts.at,  lengths.at,   widths.at,
                   outputs.at, starts.count, outputs.size / MAX(starts.count, 1)};
    if (lengths.count != starts.count || widths.count != starts.count || !measure_edited(data, edits, &size))
        return refused("The edits must be in order, and inside the data.");
    PyObject *result = to_be_written(size, &output);
    if (result) WITHOUT_GIL(write_edited(data, edits, output));
    return result;
}

static const char LITERAL_TABLE[] = "literal table";

static void drop_literal_table(PyObject *capsule) {
    free_literal_table(PyCapsule_GetPointer(capsule, LITERAL_TABLE));
}

FUNCTION(literal_table) {
    Bytes text, anchors;
    Numbers starts;
    LiteralTable *table;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &text, as_numbers, &starts, as_bytes, &anchors))
        return NULL;
    bool fits =
        starts.count == anchors.size + 1 && !starts.at[0] && (size_t)starts.at[anchors.size] == text.size;
    for (size_t n = 0; fits && n < anchors.size; n++) fits = starts.at[n] < starts.at[n + 1];
    if (!fits) return refused("The starts must cut the text into literals that are not empty.");
    WITHOUT_GIL(table = new_literal_table(text, starts.at, anchors.at, anchors.size));
    if (!table) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(table, LITERAL_TABLE, drop_literal_table);
    if (!capsule) free_literal_table(table);
    return capsule;
}

FUNCTION(literals) {
    PyObject *capsule;
    Bytes data;
    List found = {0};
    if (!PyArg_ParseTuple(args, "OO&", &capsule, as_bytes, &data)) return NULL;
    const LiteralTable *table = PyCapsule_GetPointer(capsule, LITERAL_TABLE);
    if (!table) return NULL;
    WITHOUT_GIL(find_literals(table, data, NULL, &found));
    return from_list(found);
}

static int as_rule(PyObject *object, RunRule *rule) {
    int needs_two;
    if (!PyArg_Parse(object, "(O&O&pII)", as_set, &rule->letters, as_set, &rule->marks, &needs_two,
                     &rule->shortest, &rule->shortest_unmarked))
        return 0;
    rule->needs_two_marks = needs_two;
    return (rule->shortest - 1 < 64 && rule->shortest_unmarked - 1 < 64) ||
           refused("A length must be 1 to 64.");
}

FUNCTION(runs) {
    Bytes data;
    RunRule rule;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_bytes, &data, as_rule, &rule)) return NULL;
    WITHOUT_GIL(find_runs(data, rule, &found));
    return from_list(found);
}

FUNCTION(series) {
    Bytes data;
    SeriesRule rule;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&IIpI", as_bytes, &data, as_set, &rule.last_bytes, as_set, &rule.enders,
                          &rule.widest, &rule.fewest, &rule.skips_keys, &rule.widest_gap))
        return NULL;
    if (rule.widest >= 64) return refused("A token's width must be below 64.");
    WITHOUT_GIL(find_series(data, rule, &found));
    return from_list(found);
}

FUNCTION(decoded) {
    Bytes data;
    Numbers spans;
    int is_hex;
    bool has_memory = true;
    size_t size;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&O&p", as_bytes, &data, as_numbers, &spans, &is_hex)) return NULL;
    Spans tokens = {(const Span *)spans.at, spans.count / 2};
    const Alphabet *alphabet = is_hex ? &HEX : &BASE64;
    if (!measure_decoded(data, tokens, alphabet, &size))
        return refused("The tokens must be in order, and inside the data.");
    PyObject *result = to_be_written(size, &output);
    if (result) WITHOUT_GIL(has_memory = write_decoded(data, tokens, alphabet, output));
    if (has_memory) return result;
    Py_DECREF(result);
    return PyErr_NoMemory();
}

FUNCTION(texts) {
    Bytes data;
    const ByteSet *wordy, *controls;
    List spans = {0}, text = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &data, as_set, &wordy, as_set, &controls)) return NULL;
    WITHOUT_GIL(find_texts(data, wordy, controls, &spans, &text));
    return Py_BuildValue("NN", from_list(spans), from_list(text));
}

static int as_sieve(PyObject *object, Sieve *sieve) {
    return PyArg_Parse(object, "(O&O&I)", as_bytes, &sieve->bits, as_bytes, &sieve->members, &sieve->shift) &&
           (sieve->shift < 32 || refused("The shift must be below 32."));
}

FUNCTION(heads) {
    Bytes data;
    const ByteSet *breaks;
    Sieve sieve;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &data, as_set, &breaks, as_sieve, &sieve)) return NULL;
    WITHOUT_GIL(find_heads(data, breaks, sieve.bits, sieve.shift, &found));
    return from_list(found);
}

static const char AUTOMATON[] = "automaton";

static void drop_automaton(PyObject *capsule) { free_automaton(PyCapsule_GetPointer(capsule, AUTOMATON)); }

FUNCTION(automaton) {
    PyObject *patterns;
    Graph graph = {0};
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &patterns)) return NULL;
    bool is_right = PyList_Size(patterns) || refused("An automaton needs a pattern.");
    for (Py_ssize_t n = 0; is_right && n < PyList_Size(patterns); n++) {
        Bytes pattern;
        unsigned group;
        is_right =
            PyArg_Parse(PyList_GetItem(patterns, n), "(O&I)", as_bytes, &pattern, &group) &&
            (add_pattern(&graph, pattern, group) || refused("A pattern has syntax that is not known."));
    }
    if (!is_right) {
        free(graph.nodes.at);
        return NULL;
    }
    Automaton *own = new_automaton(graph);
    if (!own) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(own, AUTOMATON, drop_automaton);
    if (!capsule) free_automaton(own);
    return capsule;
}

static int as_automaton(PyObject *object, Automaton **own) {
    return (*own = PyCapsule_GetPointer(object, AUTOMATON)) != NULL;
}

FUNCTION(endings) {
    Automaton *own;
    Bytes data;
    unsigned listed, seen;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&I", as_automaton, &own, as_bytes, &data, &listed)) return NULL;
    WITHOUT_GIL(seen = find_endings(own, data, listed, &found));
    return Py_BuildValue("IN", seen, from_list(found));
}

static int as_table_or_none(PyObject *object, const LiteralTable **table) {
    *table = object == Py_None ? NULL : PyCapsule_GetPointer(object, LITERAL_TABLE);
    return *table || object == Py_None;
}

/* A search takes the GIL for these two calls, which few buffers need. */
typedef struct {
    PyObject *learn, *read_entity;
    PyThreadState *thread;
} Python;

static bool learn(void *own, List codes) {
    Python *python = own;
    PyEval_RestoreThread(python->thread);
    PyObject *result = PyObject_CallFunction(python->learn, "y#", codes.at, (Py_ssize_t)codes.size);
    Py_XDECREF(result);
    python->thread = PyEval_SaveThread();
    return result != NULL;
}

static bool read_entity(void *own, Bytes entity, Edit *edit) {
    Python *python = own;
    Bytes text;
    PyEval_RestoreThread(python->thread);
    PyObject *result = PyObject_CallFunction(python->read_entity, "y#", entity.at, (Py_ssize_t)entity.size);
    bool is_read =
        result && as_bytes(result, &text) && (text.size <= WIDEST || refused("An entity is one character."));
    if (is_read) memcpy(edit->output, text.at, (size_t)(edit->width = (int16_t)text.size));
    Py_XDECREF(result);
    python->thread = PyEval_SaveThread();
    return is_read;
}

FUNCTION(entities) {
    Bytes data;
    Python python = {0};
    List edits = {0};
    if (!PyArg_ParseTuple(args, "O&O", as_bytes, &data, &python.read_entity)) return NULL;
    python.thread = PyEval_SaveThread();
    find_entity_edits(data, read_entity, &python, &edits);
    PyEval_RestoreThread(python.thread);
    return from_list(edits);
}

FUNCTION(first_pass) {
    Bytes data;
    Python python;
    Sought own = {.learn = learn, .read_entity = read_entity, .python = &python};
    Sifted sifted = {0};
    if (!PyArg_ParseTuple(args, "O&O&(O&O&O&O&O&O&)(O&O&)(O&O&)(O&O&O&)O&O&OO", as_bytes, &data, as_automaton,
                          &own.signs, as_table_or_none, &own.letters, as_table_or_none, &own.words,
                          as_table_or_none, &own.packed, as_table_or_none, &own.anchors, as_table_or_none,
                          &own.ascii_anchors, as_table_or_none, &own.archives, as_sieve, &own.hex_digests,
                          as_sieve, &own.raw_digests, as_rule, &own.hex, as_rule, &own.base64, as_set,
                          &own.kept, as_set, &own.wordy, as_set, &own.controls, as_bytes, &own.first_bytes,
                          as_folds, &own.folds, &python.learn, &python.read_entity))
        return NULL;
    python.thread = PyEval_SaveThread();
    bool is_complete = sift_buffer(&own, data, &sifted);
    PyEval_RestoreThread(python.thread);
    if (is_complete)
        return Py_BuildValue("NNNO", from_list(sifted.marks), from_list(sifted.doubts),
                             from_list(sifted.doubted), sifted.has_labels ? Py_True : Py_False);
    free(sifted.marks.at);
    free(sifted.doubts.at);
    free(sifted.doubted.at);
    return failure();
}

/* PQgetCopyData, PQfreemem and a connection of the same libpq, by their addresses. */
FUNCTION(copied_rows) {
    unsigned long long get, release, connection;
    unsigned enough;
    int size = 0;
    List rows = {0};
    if (!PyArg_ParseTuple(args, "KKKI", &get, &release, &connection, &enough)) return NULL;
    if (!(get && release && connection)) return refused("An address is zero.");
    PyThreadState *saved = PyEval_SaveThread();
    for (char *row; rows.size < enough && !rows.has_failed;) {
        size = ((int (*)(void *, char **, int))(uintptr_t)get)((void *)(uintptr_t)connection, &row, 0);
        if (size <= 0) break;
        append(&rows, row, (size_t)size);
        ((void (*)(void *))(uintptr_t)release)(row);
    }
    PyEval_RestoreThread(saved);
    return Py_BuildValue("Ni", from_list(rows), size);
}

/* As `repr` writes it. That needs the GIL, which this one function therefore keeps. */
static bool put_double(List *text, double number) {
    char *digits = PyOS_double_to_string(number, 'r', 0, Py_DTSF_ADD_DOT_0, NULL);
    if (!digits) return false;
    append(text, digits, strlen(digits));
    PyMem_Free(digits);
    return true;
}

FUNCTION(bson_columns) {
    Bytes data;
    BsonColumn columns[MOST_FIELDS] = {0};
    size_t count = 0;
    if (!PyArg_ParseTuple(args, "O&", as_bytes, &data)) return NULL;
    PyObject *result =
        find_bson_columns(data, put_double, columns, &count) ? PyList_New((Py_ssize_t)count) : NULL;
    for (size_t i = 0; i < count; i++) {
        Bytes name = columns[i].name;
        if (!result) {
            free(columns[i].cells.at);
            continue;
        }
        PyObject *column = Py_BuildValue("y#N", name.at, (Py_ssize_t)name.size, from_list(columns[i].cells));
        if (!column || PyList_SetItem(result, (Py_ssize_t)i, column)) Py_CLEAR(result);
    }
    return result || PyErr_Occurred() ? result : Py_NewRef(Py_None);
}

#define METHOD(name) {#name, name, METH_VARARGS, NULL}

static PyMethodDef METHODS[] = {
    METHOD(use_vectors),   METHOD(count),
    METHOD(distinct),      METHOD(offsets),
    METHOD(ranked),        METHOD(lowered_members),
    METHOD(words),         METHOD(entities),
    METHOD(percents),      METHOD(quoted_printable),
    METHOD(backslashes),   METHOD(folds),
    METHOD(edited),        METHOD(literal_table),
    METHOD(literals),      METHOD(runs),
    METHOD(decoded),       METHOD(texts),
    METHOD(heads),         METHOD(bson_columns),
    METHOD(automaton),     METHOD(endings),
    METHOD(first_pass),    METHOD(cells),
    METHOD(folded_lines),  METHOD(colours),
    METHOD(markup),        METHOD(with_pairs),
    METHOD(copied_rows),   METHOD(series),
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = METHODS};

PyMODINIT_FUNC PyInit__kernels(void) { return PyModule_Create(&MODULE); }
