#include "routes/text/grid.h"

#include "routes/text/characters.h"

#include <stdlib.h>

enum {
    GAP = 2
};

static void put_text(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_int8(out, (int8_t)byte);
    }
}

void grid_put_value(struct buffer *out, const json_t *value)
{
    if (json_is_string(value)) {
        put_text(out, json_string_value(value), json_string_length(value));
    } else if (json_is_boolean(value)) {
        buffer_printf(out, json_is_true(value) ? "yes" : "no");
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_printf(out, "%s", i ? ", " : "");
            grid_put_value(out, json_array_get(value, i));
        }
    } else if (value && !json_is_null(value)) {
        char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        buffer_text(out, text);
        out->failed |= !text;
        free(text);
    }
}

void grid_put_lines(struct buffer *out, const char *prefix, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        buffer_printf(out, "%s", prefix);
        grid_put_value(out, json_array_get(values, i));
        buffer_printf(out, "\n");
    }
}

/* Appends a row's cell, or with no row the heading. Gives its width in characters. */
static int put_cell(struct buffer *out, const struct grid_column *column, const json_t *row)
{
    size_t start = out->size;
    if (row)
        grid_put_value(out, json_object_get(row, column->key));
    else
        buffer_printf(out, "%s", column->heading);
    int width = 0;
    for (size_t i = start; i < out->size; i++)
        width += !utf8_continues(out->data[i]);
    return width;
}

static void put_row(struct buffer *out, const struct grid_column *columns, const int *widths,
                    const json_t *row)
{
    size_t end = out->size;
    for (size_t i = 0; columns[i].heading; i++) {
        if (!widths[i])
            continue;
        int width = put_cell(out, &columns[i], row);
        end = width ? out->size : end;
        buffer_printf(out, "%-*s", widths[i] + GAP - width, width ? "" : "-");
    }
    out->size = end;
    buffer_printf(out, "\n");
}

void grid_print(struct buffer *out, const struct grid_column *columns, const json_t *rows)
{
    int widths[GRID_MAX_COLUMNS] = {0};
    size_t start = out->size;
    for (size_t i = 0; columns[i].heading; i++) {
        for (size_t row = 0; row < json_array_size(rows); row++) {
            int width = put_cell(out, &columns[i], json_array_get(rows, row));
            int least = width ? (int)strlen(columns[i].heading) : 0;
            widths[i] = MAX(widths[i], MAX(width, least));
            out->size = start;
        }
    }
    if (!json_array_size(rows))
        return;
    put_row(out, columns, widths, NULL);
    for (size_t row = 0; row < json_array_size(rows); row++)
        put_row(out, columns, widths, json_array_get(rows, row));
    buffer_printf(out, "\n");
}
