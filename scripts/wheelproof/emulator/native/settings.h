/* The variables WHEELPROOF_EMULATOR_NAME, which environment.py sets. */
#pragma once

#include <stdlib.h>

#include "stop.h"

#define setting(name) required_variable("WHEELPROOF_EMULATOR_" name)
#define number_setting(name) ((int)strtol(setting(name), NULL, 10))

static inline char *required_variable(const char *name) {
  char *value = getenv(name);
  if (!value)
    stop_broken("%s is not set", name);
  return value;
}
