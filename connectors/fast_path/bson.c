/* Writes BSON documents as columns of cells, as Python's `cell_of` does. It gives up at anything unusual. */

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <time.h>

#include "kernels.h"

enum {
    DOUBLE = 1,
    STRING,
    OBJECT,
    ARRAY,
    BINARY,
    OBJECT_ID = 7,
    BOOLEAN,
    DATE,
    NOTHING,
    INT32 = 16,
    INT64 = 18
};
enum { UUID = 4, DEEPEST = 32, SHORTEST_EMBEDDING = 32, MOST_CELLS = 200000 };

typedef struct {
    uint8_t type;
    Bytes name, value;
} Element;

static const char DIGITS[] = "0123456789abcdef";

static void put(List *out, const char *text) {
    if (*text) append(out, text, strlen(text));
}

static bool are_equal(Bytes a, Bytes b) { return a.size == b.size && !memcmp(a.at, b.at, a.size); }

static Bytes after(Bytes data, size_t size) { return (Bytes){data.at + size, data.size - size}; }

/* The length that a value starts with. Past the end it reads zeros. */
static size_t length_of(Bytes data) { return (uint32_t)word_at(data, 0); }

/* Takes the first of a document's elements. A name with `$` may be a reference's, which Python reorders. */
static bool take_element(Bytes *rest, Element *own) {
    const uint8_t *end = memchr(rest->at + 1, 0, rest->size - 1);
    if (!end || rest->at[1] == '$') return false;
    own->type = rest->at[0];
    own->name = (Bytes){rest->at + 1, (size_t)(end - rest->at - 1)};
    *rest = after(*rest, own->name.size + 2);
    size_t size;
    switch (own->type) {
    case NOTHING: size = 0; break;
    case BOOLEAN: size = 1; break;
    case INT32: size = 4; break;
    case DOUBLE:
    case DATE:
    case INT64: size = 8; break;
    case OBJECT_ID: size = 12; break;
    case OBJECT:
    case ARRAY: size = length_of(*rest); break;
    case STRING: size = length_of(*rest) + 4; break;
    case BINARY: size = length_of(*rest) + 5; break;
    default: return false;
    }
    if (size > rest->size) return false;
    own->value = (Bytes){rest->at, size};
    *rest = after(*rest, size);
    return true;
}

/* Of a string, a document or an array: what lies between its length and its final zero. */
static bool take_inside(Bytes value, Bytes *inside) {
    if (value.size < 5 || value.at[value.size - 1]) return false;
    *inside = (Bytes){value.at + 4, value.size - 5};
    return true;
}

static void put_digits(List *out, uint64_t number, int fewest) {
    char digits[20];
    int start = sizeof digits;
    for (; number || fewest > 0; number /= 10, fewest--) digits[--start] = (char)('0' + number % 10);
    append(out, digits + start, sizeof digits - (size_t)start);
}

static void put_hex(List *out, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) append(out, (char[]){DIGITS[bytes[i] >> 4], DIGITS[bytes[i] & 15]}, 2);
}

static bool put_date(List *out, int64_t milliseconds) {
    int64_t fraction = (milliseconds % 1000 + 1000) % 1000;
    time_t seconds = milliseconds / 1000 - (milliseconds % 1000 < 0);
    struct tm day;
    if (!gmtime_r(&seconds, &day) || day.tm_year < 1 - 1900 || day.tm_year > 9999 - 1900) return false;
    int parts[] = {day.tm_year + 1900, day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec};
    for (int i = 0; i < 6; i++) {
        put_digits(out, (uint64_t)parts[i], i ? 2 : 4);
        append(out, &"-- ::."[i], i < 5 || fraction);
    }
    if (fraction) put_digits(out, (uint64_t)fraction * 1000, 6);
    return true;
}

static void put_json_string(List *out, Bytes text) {
    static const char PLAIN[] = "\"\\\b\f\n\r\t", ESCAPED[] = "\"\\bfnrt";
    size_t done = 0;
    put(out, "\"");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.at[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        const char *known = memchr(PLAIN, byte, sizeof PLAIN - 1);
        append(out, text.at + done, i - done);
        if (known)
            append(out, (char[]){'\\', ESCAPED[known - PLAIN]}, 2);
        else
            append(out, (char[]){'\\', 'u', '0', '0', DIGITS[byte >> 4], DIGITS[byte & 15]}, 6);
        done = i + 1;
    }
    append(out, text.at + done, text.size - done);
    put(out, "\"");
}

static bool put_value(List *out, Element own, int depth, PutDouble put_double);

static bool put_nested(List *out, Element outer, int depth, PutDouble put_double) {
    Bytes rest, names[MOST_FIELDS];
    Element own;
    if (depth > DEEPEST || !take_inside(outer.value, &rest)) return false;
    put(out, outer.type == ARRAY ? "[" : "{");
    for (size_t count = 0; rest.size; count++) {
        if (!take_element(&rest, &own)) return false;
        if (count) put(out, ", ");
        if (outer.type == OBJECT) {
            if (count == MOST_FIELDS) return false;
            for (size_t i = 0; i < count; i++)
                if (are_equal(names[i], own.name)) return false;
            put_json_string(out, names[count] = own.name);
            put(out, ": ");
        } else if (!depth && own.type == DOUBLE && count + 1 >= SHORTEST_EMBEDDING)
            return false;
        if (!put_value(out, own, depth + 1, put_double)) return false;
    }
    put(out, outer.type == ARRAY ? "]" : "}");
    return true;
}

/* A cell of its own is bare text. Inside another value it is JSON. */
static bool put_value(List *out, Element own, int depth, PutDouble put_double) {
    const char *quote = depth ? "\"" : "";
    int64_t number = own.type == INT32 ? (int32_t)word_at(own.value, 0) : (int64_t)word_at(own.value, 0);
    double fraction;
    Bytes text;
    switch (own.type) {
    case OBJECT:
    case ARRAY: return put_nested(out, own, depth, put_double);
    case NOTHING: put(out, depth ? "null" : ""); return true;
    case BOOLEAN:
        put(out, number ? (depth ? "true" : "True") : (depth ? "false" : "False"));
        return number <= 1;
    case INT32:
    case INT64:
        put(out, number < 0 ? "-" : "");
        put_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
        return true;
    case DOUBLE:
        memcpy(&fraction, &number, sizeof fraction);
        return isfinite(fraction) && put_double(out, fraction);
    case STRING:
        if (!take_inside(own.value, &text) || memchr(text.at, 0, text.size)) return false;
        if (depth)
            put_json_string(out, text);
        else if (text.size)
            append(out, text.at, text.size);
        return true;
    }
    put(out, quote);
    if (own.type == OBJECT_ID) put_hex(out, own.value.at, own.value.size);
    if (own.type == DATE && !put_date(out, number)) return false;
    if (own.type == BINARY) {
        static const size_t GROUPS[] = {5, 9, 11, 13, 15, 21};
        if (own.value.size != 21 || own.value.at[4] != UUID) return false;
        for (int i = 0; i < 5; i++) {
            put(out, i ? "-" : "");
            put_hex(out, own.value.at + GROUPS[i], GROUPS[i + 1] - GROUPS[i]);
        }
    }
    put(out, quote);
    return true;
}

static void fill_up(BsonColumn *column, size_t rows) {
    for (; column->rows < rows; column->rows++) append(&column->cells, "", 1);
}

bool find_bson_columns(Bytes data, PutDouble put_double, BsonColumn *columns, size_t *count) {
    size_t rows = 0;
    for (; data.size; rows++) {
        Bytes rest;
        Element own;
        size_t size = length_of(data), index = 0;
        if (size > data.size || !take_inside((Bytes){data.at, size}, &rest)) return false;
        for (data = after(data, size); rest.size; index++) {
            if (!take_element(&rest, &own)) return false;
            /* Most documents have the same fields in the same order. */
            if (index >= *count || !are_equal(columns[index].name, own.name))
                for (index = 0; index < *count && !are_equal(columns[index].name, own.name);) index++;
            if (index == MOST_FIELDS) return false;
            if (index == *count) columns[(*count)++].name = own.name;
            fill_up(&columns[index], rows);
            if (columns[index].rows > rows || !put_value(&columns[index].cells, own, 0, put_double))
                return false;
            fill_up(&columns[index], rows + 1);
        }
        if ((rows + 1) * *count > MOST_CELLS) return false;
    }
    for (size_t i = 0; i < *count; i++) fill_up(&columns[i], rows);
    return true;
}
