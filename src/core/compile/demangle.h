/* Reads the names that the compiler mangles, by the Itanium C++ ABI. */
#pragma once

#include "core/compile/signature.h"

/* Working space, too large for a host's stack. NULL without memory; give it back with free. */
typedef struct NameReader NameReader;
NameReader *name_reader_new(void);

/* Gives the C++ name of a function or variable; a symbol that is not understood is its own name. */
MUST_CHECK Error *demangle_name(const char *symbol, char name[TYPE_TEXT_SIZE]);

/* Describe exactly `count` parameters, or return false. Structs and enums, which look alike, come
 * as PARAMETER_STRUCT of size 0. The first reads a function's symbol; the second that of a
 * variable template whose argument is a pointer to the function. */
bool demangle_parameters(NameReader *reader, const char *symbol, Parameter *parameters,
                         size_t count);
bool demangle_probe(NameReader *reader, const char *symbol, Parameter *parameters, size_t count);

/* The type of a C++ or NumPy name such as "unsigned int", "float32" or "float4", if it is known. */
bool parameter_from_name(const char *name, Parameter *parameter);

/* Turns a type into a pointer to it. */
void parameter_make_pointer(Parameter *parameter, bool to_const);
