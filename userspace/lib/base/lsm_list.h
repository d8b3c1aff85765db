/* Which security modules the kernel was booted with. */
#pragma once

#include "lib/base/base.h"

/* The boot parameter that keeps them and has BPF-LSM on, or NULL if the kernel does not say. */
char *lsm_boot_setting(bool *in_force);
