/* An exec whose arguments keep leaving memory. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "probe.h"

struct paging {
    int faults;
    char *pages;
    char **words;
    long rounds;
};

/* Brings in the word that is needed, and takes the other away. */
static void *swap_words(void *context)
{
    struct paging *paging = context;
    size_t size = getpagesize();
    AUTO_FREE char *text = calloc(1, size);
    struct uffd_msg fault;
    while (text && read(paging->faults, &fault, sizeof fault) == sizeof fault) {
        size_t needed = fault.arg.pagefault.address >= (uintptr_t)paging->pages + size;
        if (paging->rounds-- > 0)
            madvise(paging->pages + !needed * size, size, MADV_DONTNEED);
        snprintf(text, size, "%s", paging->words[needed]);
        ioctl(paging->faults, UFFDIO_COPY,
              &(struct uffdio_copy){(uintptr_t)paging->pages + needed * size, (uintptr_t)text, size, 0, 0});
    }
    return NULL;
}

/* ROUNDS PROGRAM WORD: for that many page faults, only one of the two words is in memory. If it runs, it
 * replaces the probe. */
VERB(exec_swapped, 3)
{
    size_t size = getpagesize();
    static struct paging paging;
    paging = (struct paging){
        TRY(syscall(SYS_userfaultfd, O_CLOEXEC)),
        (char *)TRY(mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        arguments + 1, number(arguments[0])};
    TRY(ioctl(paging.faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
    TRY(ioctl(
        paging.faults, UFFDIO_REGISTER,
        &(struct uffdio_register){{(uintptr_t)paging.pages, 2 * size}, UFFDIO_REGISTER_MODE_MISSING, 0}));
    pthread_t thread;
    return -pthread_create(&thread, NULL, swap_words, &paging)
               ?: outcome(execv(arguments[1], (char *[]){paging.pages, paging.pages + size, NULL}));
}
