/* <stdbool.h>, which C++ does not need. */
