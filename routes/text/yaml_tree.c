#include "routes/text/yaml_tree.h"

#include "protocol/base/map.h"
#include "routes/text/characters.h"

#include <ctype.h>
#include <yaml.h>

#define QUOTE_HINT "put text that has { or * in double quotes"

struct builder {
    const char *name;
    struct slice text;
    struct arena *arena;
    struct error *error;
    yaml_parser_t parser;
    yaml_event_t event;
    struct map anchors;
    size_t node_count;
    /* The lists and mappings that have begun and not ended. */
    struct node *open[YAML_TREE_MAX_DEPTH];
    size_t depth;
    const struct node *root;
};

#define FAIL(builder, at, ...)                 \
    (error_set((builder)->error, __VA_ARGS__), \
     text_locate_error((builder)->error, (builder)->name, (at)))

static struct file_position position_of(yaml_mark_t mark)
{
    return (struct file_position){(int32_t)mark.line + 1, (int32_t)mark.column + 1};
}

static bool fail_memory(struct builder *builder)
{
    return FAIL(builder, position_of(builder->event.start_mark), "out of memory");
}

/* libyaml's messages name its grammar, so guess the usual slips from the line itself. */
static const char *hint_for_line(struct slice text, int32_t number)
{
    const char *line =
        (const char *)text.data + text_offset_of(text, (struct file_position){number, 1});
    size_t size = strcspn(line, "\n");
    if (memchr(line, '\t', strspn(line, " \t")))
        return "; indent with spaces, not tabs";
    if (strncmp(line, "```", 3) == 0)
        return "; remove the Markdown code fence";
    if (strcspn(line, "{*") < size)
        return "; " QUOTE_HINT;
    if (strcspn(line, "`'") < size)
        return "; put an expression in double quotes";
    return "";
}

static bool fail_syntax(struct builder *builder)
{
    const yaml_parser_t *parser = &builder->parser;
    if (!parser->problem)
        return fail_memory(builder);
    struct file_position at = parser->error == YAML_READER_ERROR
                                  ? text_position_of(builder->text, parser->problem_offset)
                                  : position_of(parser->problem_mark);
    const char *hint = hint_for_line(builder->text, at.line);
    if (text_invisible_hint(builder->text, at.line)[0])
        hint = text_invisible_hint(builder->text, at.line);
    if (!parser->context)
        return FAIL(builder, at, "bad YAML: %s%s", parser->problem, hint);
    return FAIL(builder, at, "bad YAML: %s %s that starts on line %d%s", parser->problem,
                parser->context, position_of(parser->context_mark).line, hint);
}

static bool count_node(struct builder *builder, struct file_position at)
{
    return ++builder->node_count <= YAML_TREE_MAX_NODES ||
           FAIL(builder, at, "too many values: the limit is %d", YAML_TREE_MAX_NODES);
}

static struct node *new_node(struct builder *builder, enum node_kind kind,
                             const yaml_char_t *anchor, const yaml_char_t *tag)
{
    struct file_position at = position_of(builder->event.start_mark);
    if (!count_node(builder, at))
        return NULL;
    if (tag && strcmp((const char *)tag, YAML_STR_TAG) != 0) {
        FAIL(builder, at, "YAML tags are not supported: put text that starts with ! in quotes");
        return NULL;
    }
    struct node *node = ARENA_NEW(builder->arena, struct node, 1);
    struct slice name = arena_copy(builder->arena, slice_of((const char *)anchor));
    if (!node || (anchor && (!name.data || !map_put(&builder->anchors, name, node)))) {
        fail_memory(builder);
        return NULL;
    }
    *node = (struct node){.kind = kind, .position = at};
    return node;
}

/* A mapping collects its keys and values in `list`, and pairs them when it ends. */
static bool attach(struct builder *builder, const struct node *node)
{
    if (builder->depth == 0) {
        if (builder->root && !node_is_null(builder->root) && !node_is_null(node))
            return FAIL(builder, node->position, "a second YAML document: the file must hold one");
        if (node_is_null(builder->root))
            builder->root = node;
        return true;
    }
    const struct node **slot = ARENA_PUSH(builder->arena, builder->open[builder->depth - 1]->list);
    if (!slot)
        return fail_memory(builder);
    *slot = node;
    return true;
}

static bool add_scalar(struct builder *builder)
{
    const yaml_event_t *event = &builder->event;
    struct node *node =
        new_node(builder, NODE_SCALAR, event->data.scalar.anchor, event->data.scalar.tag);
    if (!node)
        return false;
    struct slice value = {event->data.scalar.value, event->data.scalar.length};
    node->text = arena_text(builder->arena, value);
    node->is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag;
    if (!node->text)
        return fail_memory(builder);
    if (strlen(node->text) != value.size)
        return FAIL(builder, node->position, "text can't hold a NUL character");
    return attach(builder, node);
}

static bool add_alias(struct builder *builder)
{
    struct file_position at = position_of(builder->event.start_mark);
    const struct node *node =
        map_get(&builder->anchors, slice_of((const char *)builder->event.data.alias.anchor));
    /* The name stays out of the message: it may be a password that starts with a star. */
    if (!node)
        return FAIL(builder, at, "this alias has no anchor above it; " QUOTE_HINT);
    for (size_t i = 0; i < builder->depth; i++)
        if (builder->open[i] == node)
            return FAIL(builder, at, "alias cycle: this alias is inside its own anchor");
    return count_node(builder, at) && attach(builder, node);
}

static bool begin(struct builder *builder, enum node_kind kind, const yaml_char_t *anchor,
                  bool is_block)
{
    struct node *node = new_node(builder, kind, anchor, NULL);
    if (!node)
        return false;
    if (builder->depth == YAML_TREE_MAX_DEPTH)
        return FAIL(builder, node->position, "nested too deeply: the limit is %d levels",
                    YAML_TREE_MAX_DEPTH);
    node->is_plain = is_block;
    builder->open[builder->depth++] = node;
    return true;
}

static bool add_pair(struct builder *builder, struct node *mapping, struct map *seen,
                     struct node_pair pair)
{
    struct node_pair *slot = ARENA_PUSH(builder->arena, mapping->pairs);
    if (!slot || !map_put(seen, slice_of(pair.key->text), (void *)pair.key))
        return fail_memory(builder);
    *slot = pair;
    return true;
}

static bool is_merge_key(const struct node *key)
{
    return key->text && key->is_plain && strcmp(key->text, "<<") == 0;
}

static bool merge(struct builder *builder, struct node *mapping, struct map *seen,
                  struct node_pair from)
{
    struct node_list others = node_as_list(&from.value);
    FOR_EACH(other, others) {
        if ((*other)->kind != NODE_MAPPING)
            return FAIL(builder, from.key->position, "<< takes a mapping or a list of mappings");
        FOR_EACH(pair, (*other)->pairs) {
            if (!count_node(builder, from.key->position))
                return false;
            if (!map_get(seen, slice_of(pair->key->text)) &&
                !add_pair(builder, mapping, seen, *pair))
                return false;
        }
    }
    return true;
}

static bool add_own_pair(struct builder *builder, struct node *mapping, struct map *seen,
                         struct node_pair pair)
{
    if (!pair.key->text)
        return FAIL(builder, pair.key->position, "a key must be text; " QUOTE_HINT);
    const struct node *first = map_get(seen, slice_of(pair.key->text));
    if (first)
        return FAIL(builder, pair.key->position, "duplicate key \"%s\": it is also on line %d",
                    pair.key->text, first->position.line);
    return add_pair(builder, mapping, seen, pair);
}

/* Own keys win over merged ones wherever the << stands. The order of the file is kept. */
static bool pair_up(struct builder *builder, struct node *mapping)
{
    struct node_list written = mapping->list;
    mapping->list = (struct node_list){0};
    struct map seen = {0};
    struct node own = {0};
    bool ok = true;
    for (size_t i = 0; ok && i + 1 < written.count; i += 2)
        ok = add_own_pair(builder, &own, &seen,
                          (struct node_pair){written.items[i], written.items[i + 1]});
    FOR_EACH(pair, own.pairs)
        ok = ok && (is_merge_key(pair->key) ? merge(builder, mapping, &seen, *pair)
                                            : add_pair(builder, mapping, &seen, *pair));
    map_deinit(&seen);
    return ok;
}

static bool end(struct builder *builder)
{
    struct node *node = builder->open[--builder->depth];
    return (node->kind != NODE_MAPPING || pair_up(builder, node)) && attach(builder, node);
}

static bool take_event(struct builder *builder)
{
    const yaml_event_t *event = &builder->event;
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(builder);
    case YAML_ALIAS_EVENT:
        return add_alias(builder);
    case YAML_SEQUENCE_START_EVENT:
        return begin(builder, NODE_LIST, event->data.sequence_start.anchor,
                     event->data.sequence_start.style == YAML_BLOCK_SEQUENCE_STYLE);
    case YAML_MAPPING_START_EVENT:
        return begin(builder, NODE_MAPPING, event->data.mapping_start.anchor,
                     event->data.mapping_start.style == YAML_BLOCK_MAPPING_STYLE);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return end(builder);
    default:
        return true;
    }
}

const struct node *yaml_tree_parse(const char *name, struct slice text, struct arena *arena,
                                   struct error *error)
{
    static const struct node empty = {.position = {1, 1}, .text = "", .is_plain = true};
    struct builder builder = {
        .name = name, .text = text, .arena = arena, .error = error, .root = &empty};
    if (!yaml_parser_initialize(&builder.parser)) {
        fail_memory(&builder);
        return NULL;
    }
    yaml_parser_set_input_string(&builder.parser, text.data, text.size);
    bool ok = true;
    for (bool done = false; ok && !done;) {
        ok = yaml_parser_parse(&builder.parser, &builder.event) ? take_event(&builder)
                                                                : fail_syntax(&builder);
        done = builder.event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&builder.event);
    }
    yaml_parser_delete(&builder.parser);
    map_deinit(&builder.anchors);
    return ok ? builder.root : NULL;
}

bool node_is_null(const struct node *node)
{
    return !node || (node->text && node->is_plain &&
                     (!node->text[0] || strcmp(node->text, "~") == 0 ||
                      strcasecmp(node->text, "null") == 0));
}

const struct node *node_get(const struct node *mapping, const char *key)
{
    for (size_t i = 0; mapping && i < mapping->pairs.count; i++) {
        const struct node_pair *pair = &mapping->pairs.items[i];
        if (strcasecmp(pair->key->text, key) == 0)
            return node_is_null(pair->value) ? NULL : pair->value;
    }
    return NULL;
}

struct node_list node_as_list(const struct node **node)
{
    return (*node)->kind == NODE_LIST ? (*node)->list : (struct node_list){node, 1};
}

static bool starts_visible_character(char byte)
{
    return !utf8_continues((uint8_t)byte) && !isspace((uint8_t)byte);
}

/* The bytes that write one character inside `quote`s, and whether that character is visible. */
static size_t written_size(const char *at, char quote, bool *is_visible)
{
    *is_visible = starts_visible_character(*at);
    if (quote == '\'' && at[0] == '\'' && at[1] == '\'')
        return 2;
    if (quote != '"' || at[0] != '\\' || !at[1])
        return 1;
    *is_visible = !strchr("tnvfr \t\n", at[1]);
    size_t digits = at[1] == 'x' ? 2 : at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
    return strnlen(at, 2 + digits);
}

/* Folding and indentation change only white space, so count the other characters on each side. */
struct file_position node_position_within(const struct node *scalar, struct slice text,
                                          size_t offset)
{
    const char *start = (const char *)text.data;
    const char *at = start + text_offset_of(text, scalar->position);
    while (*at == '&' || *at == '!') {
        at += strcspn(at, " \t\n");
        at += strspn(at, " \t\n");
    }
    char quote = *at;
    if (quote == '|' || quote == '>')
        at += strcspn(at, "\n");
    else if (quote == '"' || quote == '\'')
        at++;

    size_t before = 0;
    for (size_t i = 0; i < offset && scalar->text[i]; i++)
        before += starts_visible_character(scalar->text[i]);
    bool at_end = offset >= text_trim(slice_of(scalar->text)).size + strspn(scalar->text, " \t\n");
    while (*at && (before || !at_end)) {
        bool is_visible;
        size_t size = written_size(at, quote, &is_visible);
        if (is_visible && before-- == 0)
            break;
        at += size;
    }
    return text_position_of(text, (size_t)(at - start));
}
