/* Sorting each node's children sorts the lines, if a child is taken as two branches: `name COUNT`
 * for the stacks that end there, and `name;` for those that go on. */
#include "output/collapsed.h"

#include "output/gzip_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TAIL = sizeof " 18446744073709551615",
    PIECE_SIZE = 64 * 1024,
};

struct links {
    uint32_t first_child; /* 0 ends a list */
    uint32_t next_sibling;
};

struct branch {
    const char *name;
    uint32_t size;
    uint32_t replaced;    /* where a space is written as `_`; `size` if nowhere */
    uint32_t first_child; /* 0 on a branch that ends a stack */
    uint8_t tail_size;
    char tail[MAX_TAIL];
    uint64_t count;
    size_t offset; /* in the line */
};

struct traversal {
    const struct profile *profile;
    const struct profile_node *nodes;
    const struct profile_frame *frames;
    struct links *links;
    struct branch *pending; /* a stack: the last is next */
    size_t pending_count;
    size_t pending_capacity;
    struct buffer line;
    struct buffer piece; /* whole lines */
};

/* Leaves out the subtrees that have no count. */
static struct links *link_children(const struct profile *profile) {
    const struct profile_node *nodes = profile_nodes(profile);
    struct links *links = calloc(profile_node_count(profile), sizeof *links);
    for (uint32_t id = profile_node_count(profile) - 1; links && id > PROFILE_ROOT; id--)
        if (nodes[id].count > 0 || links[id].first_child) {
            links[id].next_sibling = links[nodes[id].parent].first_child;
            links[nodes[id].parent].first_child = id;
        }
    return links;
}

/* flamegraph.pl would read the end of the leaf `Thread 12` as a second count. */
static uint32_t find_misleading_space(const char *name, uint32_t size) {
    uint32_t at = size;
    while (at > 0 && ((name[at - 1] >= '0' && name[at - 1] <= '9') || name[at - 1] == '.'))
        at--;
    return at > 0 && name[at - 1] == ' ' && name[at] != '.' ? at - 1 : size;
}

static unsigned char branch_byte(const struct branch *branch, size_t at) {
    if (at >= branch->size)
        return (unsigned char)branch->tail[at - branch->size];
    return at == branch->replaced ? '_' : (unsigned char)branch->name[at];
}

static int compare_descending(const void *second, const void *first) {
    const struct branch *a = first;
    const struct branch *b = second;
    size_t at = smaller(a->replaced, b->replaced);
    int order = memcmp(a->name, b->name, at);
    size_t a_size = (size_t)a->size + a->tail_size;
    size_t b_size = (size_t)b->size + b->tail_size;
    for (; order == 0 && at < smaller(a_size, b_size); at++)
        order = branch_byte(a, at) - branch_byte(b, at);
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

static void append_count(struct branch *branch) {
    uint8_t digits = 0;
    for (uint64_t rest = branch->count; rest > 0; rest /= 10)
        digits++;
    branch->tail_size += digits;
    char *at = branch->tail + branch->tail_size;
    for (uint64_t rest = branch->count; rest > 0; rest /= 10)
        *--at = (char)('0' + rest % 10);
}

/* Frames that differ only in what the text does not show make one branch. */
static size_t join_equal_branches(struct links *links, struct branch *branches, size_t count) {
    qsort(branches, count, sizeof *branches, compare_descending);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        struct branch *last = &branches[kept - 1];
        if (compare_descending(last, &branches[i]) != 0) {
            branches[kept++] = branches[i];
            continue;
        }
        last->count = saturating_add(last->count, branches[i].count);
        uint32_t end = branches[i].first_child;
        if (!end)
            continue;
        while (links[end].next_sibling)
            end = links[end].next_sibling;
        links[end].next_sibling = last->first_child;
        last->first_child = branches[i].first_child;
    }
    return kept;
}

/* There must be room. Filling it in place is much quicker than copying one that was just built. */
static struct branch *push_branch(struct traversal *traversal, uint32_t id, char separator) {
    uint32_t name = traversal->frames[traversal->nodes[id].frame].name;
    struct branch *branch = &traversal->pending[traversal->pending_count++];
    memset(branch, 0, sizeof *branch);
    branch->name = profile_text(traversal->profile, name);
    branch->size = branch->replaced = (uint32_t)profile_text_size(traversal->profile, name);
    branch->tail[0] = separator;
    branch->tail_size = 1;
    branch->offset = traversal->line.size;
    return branch;
}

static bool push_node(struct traversal *traversal, uint32_t id) {
    if (traversal->pending_count + 2 > traversal->pending_capacity &&
        !array_reserve(&traversal->pending, &traversal->pending_capacity,
                       traversal->pending_count + 2, sizeof(struct branch)))
        return false;
    if (traversal->links[id].first_child)
        push_branch(traversal, id, ';')->first_child = traversal->links[id].first_child;
    if (traversal->nodes[id].count > 0) {
        struct branch *branch = push_branch(traversal, id, ' ');
        branch->replaced = find_misleading_space(branch->name, branch->size);
        branch->count = traversal->nodes[id].count;
    }
    return true;
}

static bool push_children(struct traversal *traversal, uint32_t first_child) {
    size_t base = traversal->pending_count;
    for (uint32_t id = first_child; id; id = traversal->links[id].next_sibling)
        if (!push_node(traversal, id))
            return false;
    size_t count = traversal->pending_count - base;
    if (count == 0)
        return true;
    struct branch *branches = traversal->pending + base;
    if (count > 1)
        count = join_equal_branches(traversal->links, branches, count);
    for (size_t i = 0; i < count; i++)
        if (!branches[i].first_child)
            append_count(&branches[i]);
    /* A count seldom moves its branch, but `a 5` goes between `a 4x;` and `a 6x;`. */
    for (size_t i = 1; i < count; i++)
        if (!branches[i].first_child && compare_descending(&branches[i - 1], &branches[i]) > 0) {
            qsort(branches, count, sizeof *branches, compare_descending);
            break;
        }
    traversal->pending_count = base + count;
    return true;
}

static bool append_branch(struct buffer *line, const struct branch *branch) {
    line->size = branch->offset;
    if (!buffer_reserve(line, (size_t)branch->size + MAX_TAIL))
        return false;
    char *at = line->data + line->size;
    memcpy(at, branch->name, branch->size);
    at[branch->replaced] = '_';
    memcpy(at + branch->size, branch->tail, MAX_TAIL);
    line->size += (size_t)branch->size + branch->tail_size;
    if (!branch->first_child)
        line->data[line->size++] = '\n';
    return true;
}

/* Lines are gathered, since both zlib and the kernel want large pieces. */
static bool write_line(struct traversal *traversal, struct sink *sink) {
    struct buffer *piece = &traversal->piece;
    if (piece->size + traversal->line.size > PIECE_SIZE) {
        sink_write(sink, piece->data, piece->size);
        buffer_truncate(piece, 0);
    }
    buffer_append(piece, traversal->line.data, traversal->line.size);
    return !piece->failed && !sink->failure;
}

bool collapsed_write(const struct profile *profile, struct sink *sink) {
    struct traversal traversal = {.profile = profile,
                                  .nodes = profile_nodes(profile),
                                  .frames = profile_frames(profile),
                                  .links = link_children(profile)};
    bool is_good =
        traversal.links && push_children(&traversal, traversal.links[PROFILE_ROOT].first_child);
    while (is_good && traversal.pending_count > 0) {
        const struct branch *branch = &traversal.pending[--traversal.pending_count];
        is_good = append_branch(&traversal.line, branch) &&
                  (branch->first_child ? push_children(&traversal, branch->first_child)
                                       : write_line(&traversal, sink));
    }
    if (is_good)
        sink_write(sink, traversal.piece.data, traversal.piece.size);
    else
        sink_fail(sink, ENOMEM);
    free(traversal.links);
    free(traversal.pending);
    buffer_free(&traversal.line);
    buffer_free(&traversal.piece);
    return !sink->failure;
}

bool collapsed_write_gzip(const struct profile *profile, struct sink *sink) {
    struct sink *gzip = gzip_writer_open(profile_metadata(profile), sink);
    if (gzip)
        collapsed_write(profile, gzip);
    return gzip_writer_close(gzip);
}
