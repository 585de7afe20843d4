#include "routes/sql/tree.h"

#include <strings.h>

struct sql_node *sql_find(const struct sql_node *root,
                          bool (*matches)(struct sql_node *node, void *context), void *context)
{
    struct sql_node *node = (struct sql_node *)root;
    if (!node || matches(node, context))
        return node;
    FOR_EACH(operand, node->operands) {
        struct sql_node *found = sql_find(*operand, matches, context);
        if (found)
            return found;
    }
    return NULL;
}

bool sql_is_rowtime(const struct sql_node *node)
{
    return node->kind == SQL_COLUMN && !node->quoted && strcasecmp(node->text, "ROWTIME") == 0;
}

static bool note_read(struct sql_node *node, void *context)
{
    struct sql_reads *reads = context;
    reads->key |= node->kind == SQL_KEY;
    if (node->kind == SQL_COLUMN && !sql_is_rowtime(node)) {
        reads->value = true;
        reads->after |= strcasecmp(node->text, "AFTER") == 0;
        reads->before |= strcasecmp(node->text, "BEFORE") == 0;
        reads->op |= strcasecmp(node->text, "OP") == 0;
    }
    return false;
}

void sql_note_reads(const struct sql_node *node, struct sql_reads *reads)
{
    sql_find(node, note_read, reads);
}

struct sql_reads sql_list_reads(struct sql_list trees)
{
    struct sql_reads reads = {0};
    FOR_EACH(tree, trees)
        sql_note_reads(*tree, &reads);
    return reads;
}
