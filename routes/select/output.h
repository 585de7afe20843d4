/* A select list with its stars expanded and its names chosen: what a format's writer works from. */
#pragma once

#include "routes/select/columns.h"

enum output_kind {
    OUTPUT_VALUE,   /* `expr` */
    OUTPUT_STRUCT,  /* `parts` are its fields */
    OUTPUT_CHOICE,  /* `expr` gives the index of one of `parts`, or null */
    OUTPUT_MEMBERS, /* those of the JSON object that `expr` gives */
};

struct output {
    enum output_kind kind;
    const struct sql_node *node;
    const char *name; /* NULL for the root, for members and for an alternative */
    const struct sql_expr *expr;
    struct {
        struct output *items;
        size_t count;
    } parts;

    /* Set by the Avro writer. */
    const struct schema *from; /* the type of the bytes that are copied; NULL if computed */
    const struct schema *to;
    size_t copied_with; /* how many of the next parts follow this one in the source */
};

/* A STRUCT of `items`, in which `*` stands for the fields of `side`. NULL after an error. */
struct output *output_new(struct columns *columns, enum select_side side, struct sql_list items);

/* The alternative for this record, or NULL. */
const struct output *output_choose(const struct output *choice, struct reading *reading);

/* Derives the record `name`, and readies `root` for output_avro_write. NULL after an error. */
const struct schema *output_avro_schema(struct columns *columns, struct output *root,
                                        const char *name);
void output_avro_write(const struct output *output, struct reading *reading, struct buffer *out);

MUST_USE bool output_json_check(struct columns *columns, const struct output *output);
/* With `upper`, names in what is copied go to upper case. */
void output_json_write(const struct output *output, bool upper, struct reading *reading,
                       struct buffer *out);
/* What goes before the next member or element of the JSON in `out`. */
const char *output_json_separator(const struct buffer *out);
/* Puts Kafka Connect's wrapper around the `payload` that output_json_write gave for `root`. */
void output_connect_wrap(const struct output *root, struct slice payload, struct reading *reading,
                         struct buffer *out);
/* As select_json_schema. */
MUST_USE json_t *output_json_schema(const struct output *root, enum select_side side, bool is_ksql,
                                    json_t *source);
