#include "routes/avro/compare.h"

#include "routes/avro/walk.h"
#include "routes/avro/wire.h"

struct comparer {
    struct walk walk;
    struct schema_comparison *result;
};

/* The field being compared. The root has no name, and an absent side has no type. */
struct place {
    const struct place *parent;
    const char *name;
    const struct schema *ours;
    const struct schema *theirs;
};

/* A property on which the two sides disagree. */
struct mismatch {
    const char *name;
    const char *ours;
    const char *theirs;
};

static bool compare_types(struct comparer *comparer, const struct place *place,
                          const struct schema *ours, const struct schema *theirs);

static void write_path(const struct place *place, struct buffer *out)
{
    if (!place->name)
        return;
    write_path(place->parent, out);
    buffer_printf(out, "%s%s", place->parent->name ? "." : "", place->name);
}

static const char *keep_text(struct comparer *comparer, struct buffer *text)
{
    const char *kept = text->failed ? NULL : arena_text(comparer->walk.arena, buffer_slice(text));
    comparer->walk.arena->failed |= !kept;
    buffer_deinit(text);
    return kept;
}

static const char *describe(struct comparer *comparer, const struct schema *type)
{
    if (!type)
        return NULL;
    struct buffer text = {0};
    schema_describe(type, &text);
    return keep_text(comparer, &text);
}

static const char *with_property(struct comparer *comparer, const char *type, const char *name,
                                 const char *json)
{
    return json ? arena_printf(comparer->walk.arena, "%s with %s %s", type, name, json)
                : arena_printf(comparer->walk.arena, "%s without %s", type, name);
}

static bool report(struct comparer *comparer, const struct place *place, enum schema_change change,
                   const struct mismatch *mismatch)
{
    if (comparer->result->count >= SCHEMA_MAX_DIFFERENCES && change <= comparer->result->worst)
        return true;
    struct buffer path = {0};
    write_path(place, &path);
    struct schema_difference found = {change, keep_text(comparer, &path),
                                      describe(comparer, place->ours),
                                      describe(comparer, place->theirs)};
    if (mismatch && found.ours && found.theirs &&
        (change == SCHEMA_OTHER_DEFAULT || strcmp(found.ours, found.theirs) == 0)) {
        found.ours = with_property(comparer, found.ours, mismatch->name, mismatch->ours);
        found.theirs = with_property(comparer, found.theirs, mismatch->name, mismatch->theirs);
    }
    struct schema_difference *slot = ARENA_PUSH(comparer->walk.arena, *comparer->result);
    if (!slot || comparer->walk.arena->failed)
        return walk_out_of_memory(&comparer->walk);
    *slot = found;
    comparer->result->worst = MAX(comparer->result->worst, change);
    return true;
}

/* A property that we do not know may be a unit, so it counts. */
static bool carries_meaning(const char *name)
{
    static const char *const harmless[] = {
        "aliases",
        "avro.java.string",
        "connect.default",
        "connect.doc",
        "connect.version",
        "default",
        "doc",
        "order",
    };
    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (strcmp(name, harmless[i]) == 0)
            return false;
    }
    return true;
}

static bool disagrees(const struct mismatch *mismatch)
{
    if (!mismatch->ours || !mismatch->theirs)
        return mismatch->ours != mismatch->theirs;
    return strcmp(mismatch->ours, mismatch->theirs) != 0;
}

/* Both lists are sorted by name. */
static bool compare_properties(struct comparer *comparer, const struct place *place,
                               struct schema_properties ours, struct schema_properties theirs)
{
    for (size_t i = 0, j = 0; i < ours.count || j < theirs.count;) {
        int order = i == ours.count     ? 1
                    : j == theirs.count ? -1
                                        : strcmp(ours.items[i].name, theirs.items[j].name);
        struct mismatch mismatch = {.name = order <= 0 ? ours.items[i].name : theirs.items[j].name};
        if (order <= 0)
            mismatch.ours = ours.items[i++].json;
        if (order >= 0)
            mismatch.theirs = theirs.items[j++].json;
        if (disagrees(&mismatch) && carries_meaning(mismatch.name))
            return report(comparer, place, SCHEMA_OTHER_UNITS, &mismatch);
    }
    return true;
}

static const char *connect_default(const struct schema *type)
{
    return schema_property(schema_required(type)->properties, "connect.default");
}

static bool null_stands_for(const struct schema_member *field)
{
    const char *fallback = schema_property(field->properties, "default");
    return schema_null_branch(field->type) >= 0 && !connect_default(field->type) &&
           (!fallback || strcmp(fallback, "null") == 0);
}

static bool report_lacking_fields(struct comparer *comparer, const struct place *place,
                                  const struct schema *ours, const struct schema *theirs)
{
    for (size_t i = 0; i < theirs->members.count; i++) {
        if (walk_counterpart(theirs, i, ours) >= 0)
            continue;
        /* A few bytes can claim any number of empty records, and each would grow. */
        const struct schema_member *field = &theirs->members.items[i];
        bool fillable = null_stands_for(field) && !wire_is_empty(ours);
        if (!report(comparer, &(struct place){place, field->name, NULL, field->type},
                    fillable ? SCHEMA_LACKS_OPTIONAL : SCHEMA_LACKS_FIELD, NULL))
            return false;
    }
    return true;
}

static bool compare_fields(struct comparer *comparer, const struct place *place,
                           const struct schema *ours, const struct schema *theirs)
{
    int previous = -1;
    bool reordered = false;
    for (size_t i = 0; i < ours->members.count; i++) {
        const struct schema_member *field = &ours->members.items[i];
        struct place inner = {place, field->name, field->type, NULL};
        int at = walk_counterpart(ours, i, theirs);
        if (at < 0) {
            if (!report(comparer, &inner, SCHEMA_ADDS_FIELD, NULL))
                return false;
            continue;
        }
        reordered |= at < previous;
        previous = at;
        const struct schema_member *other = &theirs->members.items[at];
        inner.theirs = other->type;
        if (!compare_types(comparer, &inner, field->type, other->type) ||
            !compare_properties(comparer, &inner, field->properties, other->properties))
            return false;
    }
    return report_lacking_fields(comparer, place, ours, theirs) &&
           (!reordered || report(comparer, place, SCHEMA_REORDERED, NULL));
}

/* The branches of a union, or the symbols of an enum. */
static bool compare_choices(struct comparer *comparer, const struct place *place,
                            const struct schema *ours, const struct schema *theirs)
{
    if (ours->members.count != theirs->members.count)
        return report(comparer, place, SCHEMA_OTHER_TYPE, NULL);
    bool reordered = false;
    for (size_t i = 0; i < ours->members.count; i++) {
        int at = walk_counterpart(ours, i, theirs);
        if (at < 0)
            return report(comparer, place, SCHEMA_OTHER_TYPE, NULL);
        reordered |= (size_t)at != i;
        if (ours->kind == SCHEMA_UNION &&
            !compare_types(comparer, place, ours->members.items[i].type,
                           theirs->members.items[at].type))
            return false;
    }
    struct mismatch fallback = {"connect.default", connect_default(ours), connect_default(theirs)};
    if (ours->kind == SCHEMA_UNION && disagrees(&fallback))
        return report(comparer, place, SCHEMA_OTHER_DEFAULT, &fallback);
    return !reordered || report(comparer, place, SCHEMA_REORDERED, NULL);
}

static bool compare_parts(struct comparer *comparer, const struct place *place,
                          const struct schema *ours, const struct schema *theirs)
{
    if (ours->kind == SCHEMA_RECORD)
        return compare_fields(comparer, place, ours, theirs);
    if (ours->element)
        return compare_types(comparer, place, ours->element, theirs->element);
    return compare_choices(comparer, place, ours, theirs);
}

static bool compare_types(struct comparer *comparer, const struct place *place,
                          const struct schema *ours, const struct schema *theirs)
{
    if (ours == theirs || walk_recall(&comparer->walk, ours, theirs))
        return true;
    if (ours->kind != theirs->kind || ours->size != theirs->size)
        return report(comparer, place, SCHEMA_OTHER_TYPE, NULL);
    if (!walk_note(&comparer->walk, ours, theirs, comparer) || !walk_enter(&comparer->walk))
        return false;
    bool ok = compare_properties(comparer, place, ours->properties, theirs->properties) &&
              compare_parts(comparer, place, ours, theirs);
    comparer->walk.depth--;
    return ok;
}

bool schema_compare(struct arena *arena, const struct schema *ours, const struct schema *theirs,
                    struct schema_comparison *comparison, struct error *error)
{
    *comparison = (struct schema_comparison){0};
    struct comparer comparer = {{.arena = arena, .error = error}, comparison};
    bool ok = compare_types(&comparer, &(struct place){NULL, NULL, ours, theirs}, ours, theirs);
    walk_deinit(&comparer.walk);
    return ok;
}
