/* How much of its pool a device has needed in the last second. The rest goes back to the driver. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Device Device;

enum { DEMAND_PERIODS = 4 };

typedef struct Demand {
  uint64_t period;              /* the number of the latest that was looked at */
  uint64_t trimmed;             /* that in which idle memory was last looked for */
  size_t peaks[DEMAND_PERIODS]; /* a ring: the most bytes held at an allocation or a free */
  bool is_left_to_script;       /* which has set a release threshold */
} Demand;

/* At an allocation or a free, while its bytes are charged to the device's pacer. */
void demand_note(Device *device);

/* Whether the device has gone a second with no allocation and no free. */
bool demand_is_quiet(Device *device);

/* Says that what was freed since demand_is_quiet had long been garbage. */
void demand_discount_frees(Device *device);

/* Gives back what has lain idle. Never waits for the script's work, and defers its errors. */
void demand_trim(Device *device);
