/* What a decision on a file needs to know besides the file's state. */
#pragma once

#include "decision.h"
#include "file_table.h"

/* Git makes one link to this name in each new repository, to see whether links work. */
#define TRIAL_LINK "testing"

enum file_type {
    TYPE_REGULAR,
    TYPE_FOLDER,
    TYPE_LINK,
    TYPE_SPECIAL,
};

struct file_facts {
    __u8 operation;
    __u8 type;
    bool audit : 1;
    bool missing : 1;    /* nothing has the name yet */
    bool empty : 1;      /* it has a size of zero */
    bool owned : 1;      /* the sandbox made it in a temp folder, or is about to */
    bool nested : 1;     /* the task is in a sandbox of the agent's own */
    bool trial_link : 1; /* a new symbolic link to TRIAL_LINK */
    bool by_writer : 1;  /* see is_writer_of */
    bool harmless : 1;   /* at a secret's name: it is the sandbox's own, or QUESTION_HISTORY had a yes */
    bool creates : 1;    /* the call would make the name if it were missing */
    bool looks : 1;      /* it asks only for the file's status */
    bool replaces : 1;   /* for a new name: it goes to a file from the same folder, and not by an exchange */
};

/* What the rules say of an operation, before audit mode. The conditional ones are the questions to ask. */
enum file_answer {
    ANSWER_DENY = QUESTION_NONE,
    ANSWER_IF_CHANGE_PASSES = QUESTION_CHANGE,
    ANSWER_IF_WRITING_PASSES = QUESTION_WRITTEN,
    ANSWER_IF_IN_HISTORY = QUESTION_HISTORY,
    ANSWER_ALLOW,
};

/* mknod takes zero for a regular file. The side's own headers have these constants. */
#define FILE_TYPE(mode)                                                                                      \
    (((mode)&S_IFMT) == S_IFREG || !((mode)&S_IFMT) ? TYPE_REGULAR                                           \
     : ((mode)&S_IFMT) == S_IFDIR                   ? TYPE_FOLDER                                            \
     : ((mode)&S_IFMT) == S_IFLNK                   ? TYPE_LINK                                              \
                                                    : TYPE_SPECIAL)

SHARED_FUNCTION __u8 file_rights(const struct file_state *state, bool owned)
{
    return owned ? state->owned_rights : state->rights;
}

/* A nested sandbox makes an empty file or folder in order to mount on it, and removes it afterwards. */
SHARED_FUNCTION bool is_placeholder(const struct file_facts *facts)
{
    if (facts->type == TYPE_FOLDER)
        return facts->operation == OP_MKDIR || facts->operation == OP_REMOVE;
    return facts->type == TYPE_REGULAR &&
           (facts->operation == OP_CREATE ? facts->nested : facts->operation == OP_REMOVE && facts->empty);
}

/* Whether a file of this type is held back at a name with these review flags. */
SHARED_FUNCTION bool is_reviewed(__u8 review, enum file_type type)
{
    return type != TYPE_FOLDER &&
           review & (type == TYPE_LINK ? REVIEW_CONTENT | REVIEW_LINK : REVIEW_CONTENT);
}
