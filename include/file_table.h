/*
 * The file automaton, and the step that runs it over one name. The kernel, `why` and the tests all use this.
 *
 * A step hashes the name, and runs it through one byte automaton that tells which wildcard patterns it
 * matches. The state's own edges are tried with both, then those of its base, which holds the `**` rules
 * that many states share.
 */
#pragma once

#include "hash.h"

/* The kernel keeps a table in pages, each of which fits 4 KB with its map's header. No item crosses one. */
#define TABLE_PAGE 3968
#define PAGE_KEY(slot, generation, page) ((__u64)(generation) << 32 | (__u64)(slot) << 20 | (page))
#define SLOT_OF_PAGE_KEY(key) ((__u32)(key) >> 20)
#define EDGE_PROBES_MAX 32

enum file_right {
    RIGHT_READ = 1 << 0,
    RIGHT_LIST = 1 << 1,
    RIGHT_WRITE = 1 << 2,    /* the content */
    RIGHT_METADATA = 1 << 3, /* the name and the metadata */
    RIGHT_CONNECT = 1 << 4,
    RIGHT_EXPECTED = 1 << 5,
    RIGHT_MODE = 1 << 6, /* chmod alone */
};

/* With any of these a file counts as writable, and `files.protect` takes exactly these away. */
#define RIGHTS_TO_MODIFY (RIGHT_WRITE | RIGHT_METADATA)

enum file_flag {
    FILE_FIRM_READ = 1 << 0, /* audit mode does not lift the denial */
    FILE_FIRM_WRITE = 1 << 1,
    FILE_TEMP_ROOT = 1 << 2,
    FILE_SECRET = 1 << 3,
    FILE_VETTED = 1 << 4,
    FILE_VET_AFTER_WRITE = 1 << 5, /* since its program writes it in place */
    FILE_REMOVABLE = 1 << 6,       /* vetted, and harmless when missing */
    FILE_PLACEHOLDER = 1 << 7,     /* protected, and harmless when empty */
    FILE_NO_LINK = 1 << 8,         /* a link here would lead guarded names to an unguarded place */
    FILE_TRIAL_LINK = 1 << 9,      /* only that link may be made here */
    FILE_DEAD_END = 1 << 10,       /* denied with all beneath it, so a link of this name is not followed */
    FILE_ANCESTOR = 1 << 11,       /* of a place that is granted */
    FILE_RUNS_LATER = 1 << 12,
    FILE_VOLATILE = 1 << 13, /* a temp folder, or memory */
    FILE_FLAGGED = 1 << 14,
    FILE_GATED = 1 << 15, /* exec.ask or exec.deny names this program */
};

/* Why the holder (lib/review/holder.h) is told of a change. */
enum review_flag {
    REVIEW_CONTENT = 1 << 0,     /* new content is held back */
    REVIEW_RESTRICTING = 1 << 1, /* and so is a removal, or an older version */
    REVIEW_LINK = 1 << 2,        /* a link here would lead such a name elsewhere */
    REVIEW_REPOSITORY = 1 << 3,  /* it says what git's history or index holds */
    REVIEW_BENEATH = 1 << 4,     /* one of these may apply beneath it */
};

/* Branches of one family differ only in their review flags. */
#define BRANCH_FAMILY_BITS 20
#define BRANCH_FAMILY(branch) ((branch) & ((1U << BRANCH_FAMILY_BITS) - 1))

struct file_state {
    /* States with the same branch judge everything beneath them alike. */
    __u32 branch;
    __u32 base;
    __u32 other;      /* the next state when no edge matches */
    __u32 read_rule;  /* what a denied read names */
    __u32 write_rule; /* what a denied or vetted change names */
    __u32 note_rule;  /* what FILE_RUNS_LATER, FILE_FLAGGED and FILE_GATED name */
    __u16 flags;
    __u8 rights;
    __u8 owned_rights; /* in a temp folder, for what the sandbox made */
    __u8 read_severity;
    __u8 write_severity;
    __u8 vetter;
    __u8 review;
};
_Static_assert(sizeof(struct file_state) == 32, "a power of two");

/* The vetters that decide_vet.h knows by number. */
#define VETTER_GIT_CONFIG 0
#define VETTER_GIT_POINTER 1
#define VETTER_GIT_LFS_HOOK 11
#define VETTER_GIT_HEAD 14

struct file_edge {
    __u64 token; /* a name's hash, a wildcard class or a device */
    __u32 from;  /* a branch; zero in an empty cell */
    __u32 next;
};

/* The state of what nothing is known of. It denies everything. */
#define STATE_UNKNOWN 0
/* The edges from here lead from a device to the state of its filesystem's root. */
#define BRANCH_ROOTS 0xffffffffU
/* Those from here lead from a name to a number that stands for it, and from a class to a wider one. */
#define BRANCH_ALIASES 0xfffffffeU
#define ALIAS_TOKEN(number) (1ULL << 32 | (__u32)(number))

/* Roots that are not found by device. */
enum pseudo_root {
    ROOT_PROC = 1,
    ROOT_SYS,
    ROOT_SCRATCH,   /* a tmpfs that was mounted inside */
    ROOT_ANONYMOUS, /* pipes, memfds and the like */
    ROOT_ABSTRACT,  /* the names of abstract sockets */
    ROOT_PROGRAMS,  /* programs by their last name */
    ROOT_ROUTINE,   /* see lib/compiled_policy/routine.h */
};
#define PSEUDO_DEVICE(root) ((__u64)(root) << 32)

enum unexpected {
    UNEXPECTED_FLAG,
    UNEXPECTED_ASK,
    UNEXPECTED_DENY,
};

/* Patterns are split at slashes, so in an abstract socket's name this byte stands for one. */
#define ABSTRACT_SLASH '\x01'

/*
 * The wildcard automaton's rows follow the header. A row holds its class, then the next row's offset for each
 * column.
 */
struct file_header {
    __u64 key;
    __u32 states; /* offsets in the table */
    __u32 edges;
    __u32 edge_cells; /* where a search may start; EDGE_PROBES_MAX more follow */
    __u8 audit;
    __u8 unexpected;
    __u8 unexpected_firm;
    __u8 padding;
    __u32 names; /* the rules' names follow the last page, each with a NUL; the kernel does not get them */
    __u8 reserved[100];
    __u8 secret_starts[128]; /* a bit for the first four bytes of each name that FILE_SECRET may hide */
    __u8 columns[256];
    __u8 named[512]; /* a bit for the hash of each name that any rule holds */
};
_Static_assert(sizeof(struct file_header) == 1024, "a power of two");

#define FIRST_ROW sizeof(struct file_header)
#define NAMED_BYTE(hash) ((hash) >> 55)
#define NAMED_BIT(hash) (1 << ((hash)&7))
#define START_BYTES 4
#define START_NUMBER(start) ((__u32)((start)*0x9e3779b1U) >> 22)
#define MAY_BE_SECRET(header, start)                                                                         \
    ((header)->secret_starts[START_NUMBER(start) / 8] >> START_NUMBER(start) % 8 & 1)
/* The class of a name that no pattern but `*` matches. */
#define CLASS_PLAIN 0

/* Each side says how a table is read. `size` is a power of two; the result is NULL past the end. */
#ifdef __bpf__
SHARED_FUNCTION const void *table_item(const void *table, __u32 offset, __u32 size);
#else
struct file_table {
    const char *bytes;
    __u64 size;
};

SHARED_FUNCTION const void *table_item(const void *table, __u32 offset, __u32 size)
{
    const struct file_table *whole = table;
    offset &= ~(size - 1);
    return (__u64)offset + size <= whole->size ? whole->bytes + offset : 0;
}
#endif

SHARED_FUNCTION __u32 state_offset(const struct file_header *header, __u32 state)
{
    return header->states + state * sizeof(struct file_state);
}

/* The offset of the cell that holds the row after one byte of a name. */
SHARED_FUNCTION __u32 wildcard_cell(const struct file_header *header, __u32 row, __u8 byte)
{
    return row + (1 + header->columns[byte]) * sizeof(__u32);
}

SHARED_FUNCTION __u32 edge_cell(const struct file_header *header, __u32 from, __u64 token)
{
    return (__u32)((hash_word(from, token * 0xd6e8feb86659fd93ULL) >> 32) * header->edge_cells >> 32);
}

#define NO_EDGE (-1)

/* One probe of the search for an edge. True if the search goes on; `found` is left alone if there is none. */
SHARED_FUNCTION int edge_probe(const void *table, const struct file_header *header, __u32 from, __u64 token,
                               __u32 probe, int *found)
{
    __u32 offset = header->edges + (edge_cell(header, from, token) + probe) * sizeof(struct file_edge);
    const struct file_edge *edge = table_item(table, offset, sizeof(struct file_edge));
    if (edge && (edge->from != from || edge->token != token))
        return edge->from != 0;
    *found = edge ? (int)edge->next : STATE_UNKNOWN;
    return 0;
}

/* The edge of one branch for a name. */
#define NAME_EDGE(branch, edge, context)                                                                     \
    ({                                                                                                       \
        int next = named ? edge(context, branch, name_token) : NO_EDGE;                                      \
        if (next == NO_EDGE && whole_class != CLASS_PLAIN)                                                   \
            next = edge(context, branch, whole_class);                                                       \
        next == NO_EDGE &&class_alias > CLASS_PLAIN ? edge(context, branch, class_alias) : next;             \
    })

/* The state after a name. `edge(context, from, token)` runs the probes, in the side's own kind of loop. */
#define NEXT_STATE(header, state, hash, class, edge, context)                                                \
    ({                                                                                                       \
        const struct file_state *from = (state);                                                             \
        __u32 whole_class = (class);                                                                         \
        int named = (header)->named[NAMED_BYTE(hash)] & NAMED_BIT(hash);                                     \
        int alias = named ? edge(context, BRANCH_ALIASES, hash) : NO_EDGE;                                   \
        int class_alias = whole_class != CLASS_PLAIN ? edge(context, BRANCH_ALIASES, whole_class) : NO_EDGE; \
        __u64 name_token = alias == NO_EDGE ? (hash) : ALIAS_TOKEN(alias);                                   \
        int found = from->branch != from->base ? NAME_EDGE(from->branch, edge, context) : NO_EDGE;           \
        if (found == NO_EDGE)                                                                                \
            found = NAME_EDGE(from->base, edge, context);                                                    \
        found == NO_EDGE ? from->other : (__u32)found;                                                       \
    })
