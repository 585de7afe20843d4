#include "tests/unit/support/random_avro.h"

enum {
    MOST_MEMBERS = 12,
    MOST_NAMED = 256,
    DEEPEST_TYPE = 4,
    DEEPEST_VALUE = 8,
};

/* Apart from struct schema, so that the text owes nothing to the code under test. */
struct draft {
    enum schema_kind kind;
    size_t number; /* in the name of a named type */
    size_t count;  /* of members, or a fixed's bytes */
    struct draft *members[MOST_MEMBERS];
    bool widens;
    bool finished;
    bool written;
};

struct drafter {
    struct arena *arena;
    struct random_schema recipe;
    struct dice shape;
    struct dice order;
    struct draft *named[MOST_NAMED];
    size_t named_count;
    struct buffer text;
};

static bool is_named(enum schema_kind kind)
{
    return kind >= SCHEMA_RECORD && kind <= SCHEMA_FIXED;
}

static struct draft *draft_kind(struct drafter *drafter, enum schema_kind kind, int depth);

static enum schema_kind pick_kind(struct drafter *drafter, int depth, enum schema_kind last)
{
    bool is_leaf = depth >= DEEPEST_TYPE || drafter->named_count >= MOST_NAMED - DEEPEST_TYPE;
    return (enum schema_kind)dice_below(&drafter->shape, (is_leaf ? SCHEMA_STRING : last) + 1);
}

/* A record may hold itself only where null or an empty array can end the recursion. */
static struct draft *draft_or_reuse(struct drafter *drafter, enum schema_kind kind, int depth,
                                    bool may_recurse)
{
    struct draft *known = drafter->named[dice_below(&drafter->shape, drafter->named_count)];
    if (known->kind == kind && (known->finished || may_recurse) && dice_below(&drafter->shape, 2))
        return known;
    return draft_kind(drafter, kind, depth + 1);
}

static void draft_branches(struct drafter *drafter, struct draft *draft, int depth)
{
    bool is_optional = dice_below(&drafter->shape, 4) != 0;
    if (is_optional)
        draft->members[draft->count++] = draft_kind(drafter, SCHEMA_NULL, depth);
    unsigned used = 1U << SCHEMA_NULL;
    for (uint64_t tries = dice_below(&drafter->shape, 3) ? 1 : 5; tries || !draft->count;) {
        tries -= tries > 0;
        enum schema_kind kind = pick_kind(drafter, depth, SCHEMA_MAP);
        if (!(used & 1U << kind) || is_named(kind))
            draft->members[draft->count++] =
                used & 1U << kind ? draft_kind(drafter, kind, depth + 1)
                                  : draft_or_reuse(drafter, kind, depth, is_optional);
        used |= 1U << kind;
    }
}

static struct draft *draft_kind(struct drafter *drafter, enum schema_kind kind, int depth)
{
    struct draft *draft = ARENA_NEW(drafter->arena, struct draft, 1);
    assert_non_null(draft);
    draft->kind = kind;
    if (is_named(kind)) {
        draft->number = drafter->named_count;
        drafter->named[drafter->named_count++] = draft;
        /* avro-c cannot read an array of records with no fields. */
        draft->count = 1 + dice_below(&drafter->shape, MOST_MEMBERS);
    }
    if (kind == SCHEMA_UNION)
        draft_branches(drafter, draft, depth);
    if (kind == SCHEMA_ARRAY || kind == SCHEMA_MAP)
        draft->members[0] =
            draft_or_reuse(drafter, pick_kind(drafter, depth, SCHEMA_UNION), depth, true);
    for (size_t i = 0; kind == SCHEMA_RECORD && i < draft->count; i++) {
        enum schema_kind inner = pick_kind(drafter, depth, SCHEMA_UNION);
        if (dice_below(&drafter->shape, 3) == 0)
            inner = SCHEMA_UNION;
        draft->widens |= inner == SCHEMA_UNION; /* so the record is sure to take a byte */
        draft->members[i] = draft_or_reuse(drafter, inner, depth, false);
    }
    draft->finished = true;
    return draft;
}

static void write_draft(struct drafter *drafter, struct draft *draft);

static void write_member(struct drafter *drafter, struct draft *draft, size_t index)
{
    struct buffer *text = &drafter->text;
    if (draft->kind == SCHEMA_ENUM) {
        buffer_printf(text, "\"S%zu\"", index);
    } else if (draft->kind == SCHEMA_UNION) {
        write_draft(drafter, draft->members[index]);
    } else if (index == draft->count) {
        buffer_printf(text, "{\"name\":\"added\",\"type\":[\"null\",\"int\"],\"default\":null}");
    } else {
        buffer_printf(text, "{\"name\":\"f%zu\",\"type\":", index);
        write_draft(drafter, draft->members[index]);
        buffer_printf(text, "}");
    }
}

static void write_members(struct drafter *drafter, struct draft *draft)
{
    size_t count = draft->count + (draft->widens && drafter->recipe.widened);
    size_t order[MOST_MEMBERS + 1] = {0};
    /* Half of the lists stay as they are, so that plans also meet parts with nothing to do. */
    bool shuffled = drafter->recipe.order && dice_below(&drafter->order, 2);
    for (size_t i = 0; i < count; i++) {
        size_t other = shuffled ? dice_below(&drafter->order, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    buffer_printf(&drafter->text, "[");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&drafter->text, "%s", i ? "," : "");
        write_member(drafter, draft, order[i]);
    }
    buffer_printf(&drafter->text, "]");
}

static void write_draft(struct drafter *drafter, struct draft *draft)
{
    struct buffer *text = &drafter->text;
    if (draft->kind == SCHEMA_UNION) {
        write_members(drafter, draft);
        return;
    }
    if (draft->written && is_named(draft->kind)) {
        buffer_printf(text, "\"n%zu.T%zu\"", draft->number % 3, draft->number);
        return;
    }
    draft->written = true;
    buffer_printf(text, "{\"type\":\"%s\"", schema_kind_name(draft->kind));
    if (is_named(draft->kind))
        buffer_printf(text, ",\"name\":\"T%zu\",\"namespace\":\"n%zu\"", draft->number,
                      draft->number % 3);
    if (draft->kind == SCHEMA_FIXED) {
        buffer_printf(text, ",\"size\":%zu", draft->count);
    } else if (is_named(draft->kind)) {
        buffer_printf(text, ",\"%s\":", draft->kind == SCHEMA_ENUM ? "symbols" : "fields");
        write_members(drafter, draft);
    } else if (draft->members[0]) {
        buffer_printf(text, ",\"%s\":", draft->kind == SCHEMA_MAP ? "values" : "items");
        write_draft(drafter, draft->members[0]);
    }
    buffer_printf(text, "}");
}

const char *random_schema_text(struct arena *arena, struct random_schema recipe)
{
    struct drafter drafter = {.arena = arena,
                              .recipe = recipe,
                              .shape = dice_new(recipe.shape),
                              .order = dice_new(recipe.order)};
    write_draft(&drafter, draft_kind(&drafter, SCHEMA_RECORD, 0));
    return (const char *)arena_adopt(arena, &drafter.text).data;
}

static void random_value(struct dice *dice, const struct schema *type, int depth,
                         struct buffer *out);

static void random_bytes(struct dice *dice, size_t size, bool letters, struct buffer *out)
{
    for (size_t i = 0; i < size; i++)
        buffer_int8(out, (int8_t)(letters ? 'a' + dice_below(dice, 26) : dice_next(dice)));
}

static void random_blocks(struct dice *dice, const struct schema *type, int depth,
                          struct buffer *out)
{
    char key = 'a';
    for (uint64_t blocks = depth < DEEPEST_VALUE ? dice_below(dice, 3) : 0; blocks; blocks--) {
        struct buffer items = {0};
        int64_t count = 1 + (int64_t)dice_below(dice, 2);
        for (int64_t i = 0; i < count; i++) {
            if (type->kind == SCHEMA_MAP)
                buffer_printf(&items, "\x02%c", key++);
            random_value(dice, type->element, depth + 2, &items);
        }
        bool sized = dice_below(dice, 3) == 0;
        buffer_varint(out, sized ? -count : count);
        if (sized)
            buffer_varint(out, (int64_t)items.size);
        buffer_put(out, buffer_slice(&items));
        buffer_deinit(&items);
    }
    buffer_varint(out, 0);
}

static void random_value(struct dice *dice, const struct schema *type, int depth,
                         struct buffer *out)
{
    enum schema_kind kind = type->kind;
    if (kind == SCHEMA_BOOLEAN) {
        buffer_int8(out, (int8_t)dice_below(dice, 2));
    } else if (kind == SCHEMA_INT || kind == SCHEMA_LONG) {
        uint64_t shift = kind == SCHEMA_INT ? 32 + dice_below(dice, 32) : dice_below(dice, 64);
        buffer_uvarint(out, dice_next(dice) >> shift);
    } else if (kind == SCHEMA_FLOAT || kind == SCHEMA_DOUBLE || kind == SCHEMA_FIXED) {
        size_t size = kind == SCHEMA_FIXED ? type->size : kind == SCHEMA_FLOAT ? 4 : 8;
        random_bytes(dice, size, false, out);
    } else if (kind == SCHEMA_BYTES || kind == SCHEMA_STRING) {
        size_t size = dice_below(dice, dice_below(dice, 8) ? 12 : 200);
        buffer_varint(out, (int64_t)size);
        random_bytes(dice, size, kind == SCHEMA_STRING, out);
    } else if (kind == SCHEMA_ENUM || kind == SCHEMA_UNION) {
        int64_t index = (int64_t)dice_below(dice, type->members.count);
        if (depth >= DEEPEST_VALUE && schema_null_branch(type) >= 0)
            index = schema_null_branch(type);
        buffer_varint(out, index);
        if (kind == SCHEMA_UNION)
            random_value(dice, type->members.items[index].type, depth, out);
    } else if (type->element) {
        random_blocks(dice, type, depth, out);
    } else {
        FOR_EACH(field, type->members)
            random_value(dice, field->type, depth + 1, out);
    }
}

void random_avro(struct dice *dice, const struct schema *type, struct buffer *out)
{
    random_value(dice, type, 0, out);
}

const struct schema *must_parse_schema(struct arena *arena, const char *text)
{
    struct error error = {0};
    const struct schema *schema = schema_parse(arena, slice_of(text), NULL, 0, &error);
    if (!schema)
        fail_msg("%s in %s", error.text, text);
    return schema;
}
