#include "output/huffman.h"

#include <stdlib.h>

struct tree_node {
    uint32_t weight;
    uint16_t symbol;
    uint16_t parent;
    uint16_t depth;
};

static int compare_weights(const void *first, const void *second) {
    const struct tree_node *a = first;
    const struct tree_node *b = second;
    return a->weight != b->weight ? (a->weight < b->weight ? -1 : 1) : a->symbol - b->symbol;
}

/* The leaves are sorted, and inner nodes are made in order of weight, so the lightest node is at
 * the head of one or the other. Returns the greatest depth. */
static unsigned grow_tree(struct tree_node *nodes, size_t leaves) {
    size_t next_leaf = 0, next_inner = leaves, root = 2 * leaves - 2;
    for (size_t made = leaves; made <= root; made++) {
        nodes[made] = (struct tree_node){0};
        for (int i = 0; i < 2; i++) {
            bool takes_leaf =
                next_leaf < leaves &&
                (next_inner == made || nodes[next_leaf].weight <= nodes[next_inner].weight);
            struct tree_node *child = &nodes[takes_leaf ? next_leaf++ : next_inner++];
            child->parent = (uint16_t)made;
            nodes[made].weight += child->weight;
        }
    }
    size_t deepest = 0;
    for (size_t i = root; i-- > 0;) {
        nodes[i].depth = nodes[nodes[i].parent].depth + 1;
        deepest = larger(deepest, nodes[i].depth);
    }
    return (unsigned)deepest;
}

static void assign_bits(struct huffman_code *codes, size_t count) {
    unsigned next = 0;
    for (unsigned size = 1; size <= HUFFMAN_MAX_BITS; size++, next <<= 1)
        for (size_t symbol = 0; symbol < count; symbol++) {
            if (codes[symbol].size != size)
                continue;
            for (unsigned bit = 0; bit < size; bit++)
                codes[symbol].bits |= (next >> bit & 1) << (size - 1 - bit);
            next++;
        }
}

void huffman_build(const uint32_t *frequencies, size_t count, unsigned max_bits,
                   struct huffman_code *codes) {
    struct tree_node nodes[2 * HUFFMAN_MAX_SYMBOLS] = {0};
    size_t leaves = 0;
    for (size_t symbol = 0; symbol < count; symbol++) {
        codes[symbol] = (struct huffman_code){0};
        if (frequencies[symbol] > 0 || leaves + (count - symbol) <= 2)
            nodes[leaves++] = (struct tree_node){frequencies[symbol], (uint16_t)symbol, 0, 0};
    }
    if (leaves < 2)
        return;
    qsort(nodes, leaves, sizeof *nodes, compare_weights);
    /* Evening out the weights flattens the tree. It is rarely needed, so need not be optimal. */
    while (grow_tree(nodes, leaves) > max_bits)
        for (size_t i = 0; i < leaves; i++)
            nodes[i].weight = nodes[i].weight / 2 + 1;
    for (size_t i = 0; i < leaves; i++)
        codes[nodes[i].symbol].size = (uint8_t)nodes[i].depth;
    assign_bits(codes, count);
}
