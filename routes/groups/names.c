#include "routes/groups/names.h"

#include "protocol/messages/partition_map.h"

bool names_include(struct string_list names, struct slice name)
{
    FOR_EACH(each, names) {
        if (slice_equal(*each, name))
            return true;
    }
    return false;
}

bool names_have_virtual(struct string_list names, const struct catalog *catalog)
{
    FOR_EACH(name, names) {
        if (catalog_virtual(catalog, *name))
            return true;
    }
    return false;
}

bool names_have_source(struct string_list names, const struct catalog *catalog)
{
    FOR_EACH(name, names) {
        const struct real_topic *real = catalog_real(catalog, *name);
        if (real && real->feeds.count)
            return true;
    }
    return false;
}

struct string_list names_of_sources(struct string_list names, const struct catalog *catalog,
                                    struct arena *arena)
{
    struct string_list sources = {0};
    struct partition_map seen = {.arena = arena};
    FOR_EACH(name, names) {
        const struct virtual_topic *topic = catalog_virtual(catalog, *name);
        for (int32_t slot = 0; topic && slot < topic->slots; slot++) {
            const struct real_topic *real = topic->sources[slot].real;
            if (real && partition_map_add(&seen, real->name, 0, name))
                ARENA_APPEND(arena, sources, real->name);
        }
    }
    return sources;
}

const struct source *names_find_conflict(struct string_list names, const struct catalog *catalog)
{
    FOR_EACH(name, names) {
        const struct real_topic *real = catalog_real(catalog, *name);
        for (size_t i = 0; real && i < real->feeds.count; i++) {
            if (names_include(names, real->feeds.items[i]->topic->name))
                return real->feeds.items[i];
        }
    }
    return NULL;
}
