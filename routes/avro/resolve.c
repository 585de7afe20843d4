#include "routes/avro/resolve.h"

#include "routes/avro/walk.h"

struct resolver {
    struct walk walk;
    bool failed;
};

static bool reads(struct resolver *resolver, const struct schema *reader,
                  const struct schema *writer);

static bool is_promotion(enum schema_kind from, enum schema_kind to)
{
    if (from == SCHEMA_BYTES || from == SCHEMA_STRING)
        return to == SCHEMA_BYTES || to == SCHEMA_STRING;
    return from >= SCHEMA_INT && from < to && to <= SCHEMA_DOUBLE;
}

static bool has_alias(struct resolver *resolver, struct schema_properties properties,
                      const char *name)
{
    const char *aliases = schema_property(properties, "aliases");
    const char *quoted = aliases ? arena_printf(resolver->walk.arena, "\"%s\"", name) : NULL;
    return quoted && strstr(aliases, quoted);
}

static bool reads_field(struct resolver *resolver, const struct schema_member *field,
                        const struct schema *writer)
{
    int at = schema_find(writer, field->name);
    if (at >= 0)
        return reads(resolver, field->type, writer->members.items[at].type);
    FOR_EACH(written, writer->members)
        if (has_alias(resolver, field->properties, written->name))
            return reads(resolver, field->type, written->type);
    return schema_property(field->properties, "default") != NULL;
}

static bool reads_same_kind(struct resolver *resolver, const struct schema *reader,
                            const struct schema *writer)
{
    if (reader->name && strcmp(schema_short_name(reader), schema_short_name(writer)) != 0 &&
        !has_alias(resolver, reader->properties, writer->name))
        return false;
    if (reader->element)
        return reads(resolver, reader->element, writer->element);
    if (reader->kind == SCHEMA_RECORD) {
        FOR_EACH(field, reader->members)
            if (!reads_field(resolver, field, writer))
                return false;
    } else if (reader->kind == SCHEMA_ENUM && !schema_property(reader->properties, "default")) {
        FOR_EACH(symbol, writer->members)
            if (schema_find(reader, symbol->name) < 0)
                return false;
    }
    return reader->size == writer->size;
}

static bool reads(struct resolver *resolver, const struct schema *reader,
                  const struct schema *writer)
{
    if (writer->kind == SCHEMA_UNION) {
        FOR_EACH(branch, writer->members)
            if (!reads(resolver, reader, branch->type))
                return false;
        return true;
    }
    if (reader->kind == SCHEMA_UNION) {
        FOR_EACH(branch, reader->members)
            if (reads(resolver, branch->type, writer))
                return true;
        return false;
    }
    if (reader->kind != writer->kind)
        return is_promotion(writer->kind, reader->kind);
    bool *known = walk_recall(&resolver->walk, reader, writer);
    if (known)
        return *known;
    known = ARENA_NEW(resolver->walk.arena, bool, 1);
    resolver->failed = resolver->failed || (!known && !walk_out_of_memory(&resolver->walk)) ||
                       !walk_note(&resolver->walk, reader, writer, known) ||
                       !walk_enter(&resolver->walk);
    if (!known || resolver->failed)
        return false;
    *known = true; /* for a type that holds itself */
    *known = reads_same_kind(resolver, reader, writer);
    resolver->walk.depth--;
    return *known;
}

bool schema_can_read(struct arena *arena, const struct schema *reader, const struct schema *writer,
                     bool *can_read, struct error *error)
{
    struct resolver resolver = {{.arena = arena, .error = error}, false};
    *can_read = reads(&resolver, reader, writer);
    walk_deinit(&resolver.walk);
    return !resolver.failed;
}
