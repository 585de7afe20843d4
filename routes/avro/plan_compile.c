#include "routes/avro/plan.h"

#include "routes/avro/compare.h"
#include "routes/avro/plan_node.h"
#include "routes/avro/walk.h"
#include "routes/avro/wire.h"

static bool compile_step(struct walk *walk, const struct schema *from, const struct schema *to,
                         struct plan_step *step);

static struct slice encode_index(struct walk *walk, int index)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    size_t size = (size_t)(store_uvarint(bytes, zigzag_of(index)) - bytes);
    return arena_copy(walk->arena, (struct slice){bytes, size});
}

static void add_piece(struct plan_node *node, uint32_t step)
{
    if (node->piece_count && node->pieces[node->piece_count - 1].end == step)
        node->pieces[node->piece_count - 1].end++;
    else
        node->pieces[node->piece_count++] = (struct plan_piece){step, step + 1};
}

static bool compile_record(struct walk *walk, const struct schema *to, struct slice last_field,
                           struct plan_node *node)
{
    const struct schema *from = node->type;
    node->pieces = ARENA_NEW(walk->arena, struct plan_piece, to->members.count);
    if (!node->pieces)
        return walk_out_of_memory(walk);
    size_t next_constant = from->members.count;
    for (size_t i = 0; i < to->members.count; i++) {
        const struct schema *type = to->members.items[i].type;
        int found = walk_counterpart(to, i, from);
        size_t at = found < 0 ? next_constant++ : (size_t)found;
        if (found < 0)
            node->steps[at].constant = encode_index(walk, schema_null_branch(type));
        else if (last_field.data && at == from->members.count - 1)
            node->steps[at].constant = last_field;
        else if (!compile_step(walk, from->members.items[at].type, type, &node->steps[at]))
            return false;
        add_piece(node, (uint32_t)at);
    }
    return true;
}

static bool compile_choices(struct walk *walk, const struct schema *to, struct plan_node *node)
{
    const struct schema *from = node->type;
    for (size_t i = 0; i < from->members.count; i++) {
        int at = walk_counterpart(from, i, to);
        const struct schema *branch = from->members.items[i].type;
        if (branch && !compile_step(walk, branch, to->members.items[at].type, &node->steps[i]))
            return false;
        if ((size_t)at != i)
            node->steps[i].constant = encode_index(walk, at);
    }
    return true;
}

static bool changes_nothing(const struct plan_node *node)
{
    for (size_t i = 0; i < node->step_count; i++) {
        if (node->steps[i].node || node->steps[i].constant.data)
            return false;
    }
    return node->piece_count <= 1;
}

static struct plan_node *compile_node(struct walk *walk, const struct schema *from,
                                      const struct schema *to, struct slice last_field)
{
    struct plan_node *node = ARENA_NEW(walk->arena, struct plan_node, 1);
    size_t step_count = from->element ? 1 : to->members.count;
    struct plan_step *steps = ARENA_NEW(walk->arena, struct plan_step, step_count);
    if (!node || !steps) {
        walk_out_of_memory(walk);
        return NULL;
    }
    *node = (struct plan_node){.type = from, .steps = steps, .step_count = step_count};
    if ((!last_field.data && !walk_note(walk, from, to, node)) || !walk_enter(walk))
        return NULL;
    bool ok = from->kind == SCHEMA_RECORD ? compile_record(walk, to, last_field, node)
              : from->element             ? compile_step(walk, from->element, to->element, steps)
                                          : compile_choices(walk, to, node);
    walk->depth--;
    node->unchanged = changes_nothing(node);
    return ok ? node : NULL;
}

static bool compile_step(struct walk *walk, const struct schema *from, const struct schema *to,
                         struct plan_step *step)
{
    *step = (struct plan_step){.wire = from->wire, .type = from};
    if (from == to || from->kind <= SCHEMA_STRING || wire_is_empty(from))
        return true;
    const struct plan_node *node = walk_recall(walk, from, to);
    if (!node && !(node = compile_node(walk, from, to, SLICE_NULL)))
        return false;
    if (!node->unchanged)
        *step = (struct plan_step){.wire = {.form = WIRE_NESTED}, .type = from, .node = node};
    return true;
}

static bool check_fit(const struct schema *from, const struct schema *to, bool *same,
                      struct error *error)
{
    struct arena arena = {0};
    struct buffer why = {0};
    struct schema_comparison comparison;
    bool ok = schema_compare(&arena, from, to, &comparison, error);
    if (ok && comparison.worst > SCHEMA_LACKS_OPTIONAL) {
        schema_comparison_describe(&comparison, "the target schema", &why);
        ok = error_set(error, "%.*s", SLICE_ARGS(buffer_slice(&why)));
    }
    *same = comparison.worst == SCHEMA_SAME;
    buffer_deinit(&why);
    arena_deinit(&arena);
    return ok;
}

/* A copy needs no node, only the type that its bodies are checked against. */
static bool compile_copy(struct arena *arena, const struct avro_input *input,
                         struct plan_step *root)
{
    root->type = input->schema;
    if (input->last_field.data) {
        struct schema body = *input->schema;
        body.members.count--;
        root->type = schema_make(arena, &body);
    }
    return root->type;
}

static bool compile_root(struct walk *walk, const struct avro_input *input,
                         const struct schema *target, struct plan_step *root)
{
    if (!input->last_field.data)
        return compile_step(walk, input->schema, target, root);
    struct plan_node *node = compile_node(walk, input->schema, target, input->last_field);
    if (node && input->bare_bytes)
        node->steps[0] = (struct plan_step){.takes_rest = true};
    *root = (struct plan_step){.type = input->schema, .node = node};
    return node;
}

const struct avro_plan *avro_plan_compile(struct arena *arena, const struct avro_input *input,
                                          const struct schema *target, struct error *error)
{
    bool same;
    if (!check_fit(input->schema, target, &same, error))
        return NULL;
    struct walk walk = {.arena = arena, .error = error};
    struct avro_plan *plan = ARENA_NEW(arena, struct avro_plan, 1);
    struct plan_step *root = ARENA_NEW(arena, struct plan_step, 1);
    bool is_copy = same && !input->bare_bytes;
    bool ok =
        plan && root &&
        (is_copy ? compile_copy(arena, input, root) : compile_root(&walk, input, target, root));
    walk_deinit(&walk);
    if (arena->failed)
        ok = walk_out_of_memory(&walk);
    if (!ok)
        return NULL;
    *plan = (struct avro_plan){is_copy, is_copy ? input->last_field : SLICE_NULL, root};
    return plan;
}
