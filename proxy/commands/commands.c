#include "proxy/commands/commands.h"

#include <stdio.h>
#include <string.h>

int commands_run(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("kfanin " KFANIN_VERSION);
        return EXIT_STATUS_OK;
    }
    fputs("usage: kfanin --version\n", stderr);
    return EXIT_STATUS_USAGE;
}
