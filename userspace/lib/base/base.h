/* What every file starts from: the C library, memory, errors, text and paths. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
