/* A history is what its journal says, however that was cut short, and git's index is known by its entries. */
#include <criterion/criterion.h>

#include "lib/undo/git_index.h"
#include "lib/undo/saved_files.h"

#define FILES 3000

static struct file_status status_of(uint32_t number)
{
    return (struct file_status){1, number + 1,     number, 1000 + number, .mode = S_IFREG | 0644,
                                1, .space = number};
}

static int write_history(struct history *history)
{
    history_init(history);
    history->journal.fd = memfd_create("journal", 0);
    for (uint32_t number = 0; number < FILES; number++) {
        AUTO_FREE char *path = format_text("/work/%u/file-%u", number % 7, number);
        const struct file_status status = status_of(number);
        uint32_t name = history_find_path(history, path, true);
        uint32_t file = ADD_FILE(history, &status, .flags = FILE_FOUND, name);
        RECORD(history, RECORD_SAVED, .flags = FILE_LINKED, name, file);
        RECORD(history, RECORD_REMOVE, .name = name);
    }
    cr_assert_eq(journal_flush(&history->journal), 0);
    return dup(history->journal.fd);
}

Test(undo_history, loading_gives_what_was_recorded)
{
    CLEANUP(history_clear) struct history written, read;
    history_init(&read);
    history_load(&read, write_history(&written));
    cr_assert_eq(read.saved_bytes, FILES * (FILES - 1) / 2);
    for (uint32_t number = 0; number < FILES; number++) {
        AUTO_FREE char *path = format_text("/work/%u/file-%u", number % 7, number);
        struct file_status status = status_of(number);
        uint32_t name = history_find_path(&read, path, false), file = name_at(&read, name)->before;
        cr_assert(history_is_changed(&read, name));
        cr_assert_eq(history_first_status(&read, file, NULL).modified, status.modified);
        cr_assert_eq(history_recognise(&read, name, &status, false), file);
        status.modified++;
        cr_assert_eq(history_recognise(&read, name, &status, true), 0);
    }
}

Test(undo_history, damage_loses_only_what_follows_it)
{
    CLEANUP(history_clear) struct history written;
    AUTO_CLOSE int journal = write_history(&written);
    unsigned seed = 1;
    for (off_t end = (off_t)written.journal.written; (end -= 1 + rand_r(&seed) % 20000) > 0;) {
        char byte;
        cr_assert_eq(pread(journal, &byte, 1, end), 1);
        byte ^= 0x10;
        cr_assert_eq(end % 2 ? ftruncate(journal, end) : pwrite(journal, &byte, 1, end) - 1, 0);
        CLEANUP(history_clear) struct history read;
        history_init(&read);
        history_load(&read, dup(journal));
        cr_assert_leq(read.journal.written, (uint64_t)end);
        cr_assert_gt(read.journal.written + 100, (uint64_t)end);
    }
}

Test(undo_history, a_saved_file_names_its_path)
{
    AUTO_RUN struct stored_run run;
    run_begin(&run, &(struct run_header){.name = copy_text("a"), copy_text("/work")});
    for (const char *const *path = WORDS("/work/a-b/%+c%", "/workshop/+", "/else/where"); *path; path++) {
        struct saved_file saved;
        saved_file_at(&run, 7, history_find_path(&run.history, *path, true), &saved);
        AUTO_FREE char *named = saved_file_path(&run, saved.name);
        cr_assert_str_eq(named, *path);
    }
    AUTO_FREE char *deep = format_text("/work/%0200d/%0200d", 1, 2);
    struct saved_file saved;
    saved_file_at(&run, 7, history_find_path(&run.history, deep, true), &saved);
    cr_assert(!saved.names_path && !saved_file_path(&run, saved.name));
}

Test(undo_history, an_index_is_known_without_its_times)
{
    uint8_t index[12 + 64] = "DIRC\0\0\0\2\0\0\0\1";
    index[12 + 61] = 1;
    index[12 + 62] = 'a';
    uint64_t digest = git_index_digest_of((struct blob){index, sizeof index});
    cr_assert_neq(digest, 0);
    index[12 + 8]++;
    cr_assert_eq(git_index_digest_of((struct blob){index, sizeof index}), digest);
    index[12 + 40]++;
    cr_assert_neq(git_index_digest_of((struct blob){index, sizeof index}), digest);
    cr_assert_eq(git_index_digest_of((struct blob){index, sizeof index - 1}), 0);
}
