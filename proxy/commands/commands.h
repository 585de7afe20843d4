/* The program's sub-commands. Each takes the arguments from its own name on. */
#pragma once

enum exit_status {
    EXIT_STATUS_OK = 0,
    EXIT_STATUS_FAILED = 1, /* a failure, or a finding */
    EXIT_STATUS_USAGE = 2,  /* bad usage, or a bad route table */
};

int commands_run(int argc, char **argv);
