#include "routes/text/yaml_print.h"

#include <ctype.h>
#include <yaml.h>

enum {
    LINE_COLUMNS = 100,
    ONE_LINE_BYTES = 80
};

static bool can_be_plain(const char *text)
{
    static const char *const special[] = {"y",  "n",   "yes",  "no",   "true",
                                          "on", "off", "null", "false"};
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (strcasecmp(text, special[i]) == 0)
            return false;
    for (const char *at = text; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr("_.-/", *at))
            return false;
    return isalpha((uint8_t)text[0]) || text[0] == '_';
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_plain)
{
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                        is_plain ? YAML_PLAIN_SCALAR_STYLE
                                                 : YAML_DOUBLE_QUOTED_SCALAR_STYLE) &&
           yaml_emitter_emit(emitter, &event);
}

static bool is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

static bool fits_one_line(json_t *container)
{
    const char *key;
    json_t *member;
    json_object_foreach(container, key, member)
    {
        if (is_container(member))
            return false;
    }
    return !is_container(json_array_get(container, 0)) &&
           json_dumpb(container, NULL, 0, 0) <= ONE_LINE_BYTES;
}

static bool emit(yaml_emitter_t *emitter, json_t *value, bool is_root);

static bool emit_mapping(yaml_emitter_t *emitter, json_t *object, bool on_one_line)
{
    yaml_event_t event;
    bool ok = yaml_mapping_start_event_initialize(&event, NULL, NULL, 1,
                                                  on_one_line ? YAML_FLOW_MAPPING_STYLE
                                                              : YAML_BLOCK_MAPPING_STYLE) &&
              yaml_emitter_emit(emitter, &event);
    const char *key;
    json_t *member;
    json_object_foreach(object, key, member)
    {
        ok = ok && emit_scalar(emitter, key, can_be_plain(key)) && emit(emitter, member, false);
    }
    return ok && yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit_list(yaml_emitter_t *emitter, json_t *array, bool on_one_line)
{
    yaml_event_t event;
    bool ok = yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
                                                   on_one_line ? YAML_FLOW_SEQUENCE_STYLE
                                                               : YAML_BLOCK_SEQUENCE_STYLE) &&
              yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; ok && i < json_array_size(array); i++)
        ok = emit(emitter, json_array_get(array, i), false);
    return ok && yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit(yaml_emitter_t *emitter, json_t *value, bool is_root)
{
    if (json_is_object(value))
        return emit_mapping(emitter, value, !is_root && fits_one_line(value));
    if (json_is_array(value))
        return emit_list(emitter, value, fits_one_line(value));
    const char *text = json_string_value(value);
    if (text)
        return emit_scalar(emitter, text, can_be_plain(text));
    char literal[32] = "";
    return json_dumpb(value, literal, sizeof literal - 1, JSON_ENCODE_ANY) &&
           emit_scalar(emitter, literal, true);
}

static int append(void *out, unsigned char *bytes, size_t size)
{
    buffer_append(out, bytes, size);
    return 1;
}

void yaml_print(struct buffer *out, json_t *value)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter)) {
        out->failed = true;
        return;
    }
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, LINE_COLUMNS);
    yaml_event_t event;
    bool ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
              yaml_emitter_emit(&emitter, &event) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event) && emit(&emitter, value, true) &&
              yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event);
    out->failed |= !ok;
    yaml_emitter_delete(&emitter);
}
