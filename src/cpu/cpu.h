/* The CPU device: a provider of the driver table that interprets PTX. */
#pragma once

#include "driver/driver.h"

const Driver *cpu_driver(void);
