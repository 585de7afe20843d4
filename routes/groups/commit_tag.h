/*
 * Brokers refuse commits to names that they don't have, so a commit to a virtual partition is
 * stored on its source partitions. The tag, kept in the commit's metadata, says whose offsets they
 * are:
 *
 *     kfanin:1:RAW;ENTRY;ENTRY...
 *     ENTRY = TOPIC,PARTITION,SOURCE_OFFSET,OFFSET,SIZE:METADATA
 *
 * Numbers are in base 36, and "-" is "none". RAW is the offset that the group had on the source
 * before it read any virtual topic. TOPIC is a hash of the virtual name. OFFSET is empty where it
 * equals SOURCE_OFFSET. "SIZE:METADATA" is the client's own text, and is empty for null.
 *
 * An entry with a SOURCE_OFFSET and the OFFSET "-" is a cutover's, on a merged layout. Its reader
 * resumes at the virtual offset that the ledger gives for the source offsets.
 */
#pragma once

#include "protocol/base/arena.h"
#include "routes/catalog/catalog.h"

struct commit_entry {
    uint32_t topic_hash;
    int32_t partition;
    int64_t source_offset;
    int64_t offset; /* virtual; -1 once deleted, when `source_offset` is too, or after a cutover */
    struct slice metadata;
};

struct commit_tag {
    int64_t raw_offset; /* or -1 */
    struct {
        struct commit_entry *items;
        size_t count;
    } entries;
};

uint32_t commit_topic_hash(const struct virtual_topic *topic);
bool commit_is_tagged(struct slice metadata);

/*
 * False for a commit that has no tag; `tag` then holds that commit as its raw offset. A tag that is
 * damaged, or of a later version, reads as one with no entries, which means the log start. Entries
 * borrow from `metadata`.
 */
bool commit_tag_read(struct commit_tag *tag, int64_t offset, struct slice metadata,
                     struct arena *arena);
MUST_USE struct slice commit_tag_write(const struct commit_tag *tag, struct arena *arena);

/* NULL if the tag lacks it. */
struct commit_entry *commit_tag_find(const struct commit_tag *tag,
                                     const struct virtual_topic *topic, int32_t partition);
/* The lowest source offset among the topic's entries, a cutover's too. -1 if there is none. */
int64_t commit_tag_position(const struct commit_tag *tag, const struct virtual_topic *topic);
/* Adds the entry, or replaces that of the same partition. `source` is what the tag is stored on. */
void commit_tag_put(struct commit_tag *tag, const struct real_topic *source,
                    struct commit_entry entry, struct arena *arena);

/*
 * The offset to commit with the tag: the lowest that any reader still needs, so that a group which
 * goes back to the raw topic skips nothing. -1 if no reader has an offset.
 */
int64_t commit_tag_real_offset(const struct commit_tag *tag, const struct real_topic *source);

/* Whether one tag serves several virtual partitions, so that a commit must first read it. */
bool commit_tag_is_shared(const struct real_topic *source);
