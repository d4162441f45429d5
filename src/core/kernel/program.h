/* What a module is made from, and how that becomes an image for one device. */
#pragma once

#include "core/kernel/compilation.h"
#include "core/kernel/jit.h"

/* The text of an input is CUDA C++, or anything else that code_image_format knows. A program made
 * with program_add or program_copy owns its inputs, and is given to program_free. */
typedef struct Program {
  Source *inputs;
  size_t count;
  bool is_linked; /* otherwise there is one input, which stands alone */
  JitOptions jit;
} Program;

/* Adds an input to a linked program, after checking that it compiles for the device. */
MUST_CHECK Error *program_add(Program *program, Device *device, const Source *input);
MUST_CHECK Error *program_copy(const Program *program, Program *copy);
void program_free(Program *program);

/* Compiles, and links where that is asked for or needed. */
MUST_CHECK Error *program_build(const Program *program, Device *device, CodeImage **image);

/* The rest of that, for a program that is not linked. Consumes the image of its one input. */
MUST_CHECK Error *program_complete(const Program *program, Device *device, CodeImage *alone,
                                   CodeImage **image);

/* Consumes the driver's refusal of the program's image, and adds the way out if one is known. */
Error *program_explain(const Program *program, Device *device, Error *error);
