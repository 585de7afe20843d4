/*
 * One YAML document as a tree that remembers its positions. libyaml gives the events; this adds
 * aliases and merge keys, and refuses duplicate keys, alias cycles and deep nesting. An alias
 * shares its anchor's node, so a small file can't grow into a large tree.
 */
#pragma once

#include "routes/text/text.h"

enum {
    YAML_TREE_MAX_DEPTH = 32,
    YAML_TREE_MAX_NODES = 500000 /* counting each key that a merge copies */
};

enum node_kind {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING
};

struct node_pair {
    const struct node *key; /* a scalar */
    const struct node *value;
};

struct node_list {
    const struct node **items;
    size_t count;
};

struct node {
    enum node_kind kind;
    struct file_position position;
    const char *text; /* of a scalar, else NULL */
    bool is_plain;    /* a scalar with no quotes or tag; a list or mapping with no brackets */
    struct node_list list;
    struct {
        struct node_pair *items;
        size_t count;
    } pairs;
};

/* `text` comes from text_decode. An empty file gives an empty scalar. */
MUST_USE const struct node *yaml_tree_parse(const char *name, struct slice text,
                                            struct arena *arena, struct error *error);

/* Whether it is missing, empty, `null` or `~`. */
bool node_is_null(const struct node *node);

/* The value of a key, in any letter case. NULL if that is null, or `mapping` is. */
const struct node *node_get(const struct node *mapping, const char *key);

/* A list's elements, or a list of the one node at `*node`. */
struct node_list node_as_list(const struct node **node);

/* Where in `text` the byte at `offset` of a scalar's value was written. */
struct file_position node_position_within(const struct node *scalar, struct slice text,
                                          size_t offset);
