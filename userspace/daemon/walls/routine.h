/* The walls give each denial its full severity. Whether it was only a known program's probe is decided here.
 */
#pragma once

#include "daemon/walls/backend.h"

bool denial_is_routine(const struct walls *walls, const struct notice *notice);
