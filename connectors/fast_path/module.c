/* The Python module, as protocol.py describes it. Each function checks its arguments and releases the GIL. */

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "kernels.h"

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

/* Frees the list. */
static PyObject *from_list(List list) {
    PyObject *bytes = list.has_failed ? PyErr_NoMemory()
                                      : PyBytes_FromStringAndSize((char *)list.at, (Py_ssize_t)list.size);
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

FUNCTION(entities) { return listed_by(find_entities, args); }

FUNCTION(quoted_printable) { return listed_by(find_quoted_printable, args); }

FUNCTION(backslashes) {
    Bytes data;
    int with_doubtful;
    bool has_doubtful;
    List edits = {0};
    if (!PyArg_ParseTuple(args, "O&p", as_bytes, &data, &with_doubtful)) return NULL;
    WITHOUT_GIL(has_doubtful = find_backslashes(data, with_doubtful, &edits));
    return Py_BuildValue("NO", from_list(edits), has_doubtful ? Py_True : Py_False);
}

FUNCTION(folds) {
    Bytes data, states, widths, outputs;
    List edits = {0}, unknown = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", as_bytes, &data, as_bytes, &states, as_bytes, &widths, as_bytes,
                          &outputs))
        return NULL;
    if (states.size != CODE_POINTS || widths.size != CODE_POINTS || outputs.size != CODE_POINTS * WIDEST)
        return refused("The tables need a row for each code point.");
    WITHOUT_GIL(find_folds(data, (Folds){states.at, widths.at, outputs.at}, &edits, &unknown));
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
    WITHOUT_GIL(find_literals(table, data, &found));
    return from_list(found);
}

FUNCTION(runs) {
    Bytes data;
    RunRule rule;
    int needs_two;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&pII", as_bytes, &data, as_set, &rule.letters, as_set, &rule.marks,
                          &needs_two, &rule.shortest, &rule.shortest_unmarked))
        return NULL;
    if (rule.shortest - 1 >= 64 || rule.shortest_unmarked - 1 >= 64)
        return refused("A length must be 1 to 64.");
    rule.needs_two_marks = needs_two;
    WITHOUT_GIL(find_runs(data, rule, &found));
    return from_list(found);
}

FUNCTION(decoded) {
    Bytes data;
    Numbers starts, ends;
    int is_hex;
    bool has_memory = true;
    size_t size;
    uint8_t *output;
    if (!PyArg_ParseTuple(args, "O&O&O&p", as_bytes, &data, as_numbers, &starts, as_numbers, &ends, &is_hex))
        return NULL;
    Spans tokens = {starts.at, ends.at, starts.count};
    if (ends.count != starts.count || !measure_decoded(data, tokens, is_hex, &size))
        return refused("The tokens must be in order, and inside the data.");
    PyObject *result = to_be_written(size, &output);
    if (result) WITHOUT_GIL(has_memory = write_decoded(data, tokens, is_hex, output));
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

FUNCTION(heads) {
    Bytes data, sieve;
    const ByteSet *breaks;
    unsigned shift;
    List found = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&I", as_bytes, &data, as_set, &breaks, as_bytes, &sieve, &shift))
        return NULL;
    if (shift >= 32) return refused("The shift must be below 32.");
    WITHOUT_GIL(find_heads(data, breaks, sieve, shift, &found));
    return from_list(found);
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
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = METHODS};

PyMODINIT_FUNC PyInit__kernels(void) { return PyModule_Create(&MODULE); }
