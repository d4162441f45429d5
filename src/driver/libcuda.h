/* NVIDIA's driver, opened at run time. */
#pragma once

#include "driver/driver.h"
#include "driver/error.h"

/* Whether the machine has an NVIDIA driver at all, working or not. */
bool libcuda_is_installed(void);

/* Fills the table on first use. Does not call cuInit. */
MUST_CHECK Error *libcuda_load(const Driver **driver);
