#include "differ.h"

const char *home;
unsigned first_port;

int main(int argc, char **argv)
{
    home = getenv("HOME");
    struct step step;
    if (argc == 2 && strcmp(argv[1], "once") == 0)
        return read(STDIN_FILENO, &step, sizeof step) == sizeof step ? make_call(&step) : ECHILD;
    if (argc < 4)
        return act();
    seed = strtoul(argv[2], NULL, 10);
    first_port = strtoul(argv[3], NULL, 10);
    return argc < 6 ? plant() : play(strtoul(argv[4], NULL, 10), strcmp(argv[5], "audit") == 0);
}
