/* A kernel's printf. The host's printf sees only one conversion at a time, rebuilt here from
 * checked parts, so that no format can make it read or write what it should not. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/ptx/isa/cells.h"
#include "cpu/ptx/isa/decoder.h"
#include "cpu/ptx/isa/floats.h"

enum { MAX_FIELD = 1 << 16 };

typedef struct Printer {
  Warp *warp;
  uint32_t lane;
  const char *format; /* what is left of it */
  uint64_t arguments;
  uint32_t count;
  bool faulted;
} Printer;

static Value next_argument(Printer *printer, uint32_t size) {
  if (printer->faulted) return 0;
  printer->arguments = align_up(printer->arguments, size);
  const char *cell = lane_locate(printer->warp, printer->lane,
                                 access_of(SPACE_GENERIC, size, false), printer->arguments);
  printer->faulted = !cell;
  printer->arguments += size;
  printer->count++;
  return cell ? cell_load(cell, size, __ATOMIC_RELAXED) : 0;
}

static bool accept_letter(Printer *printer, char letter) {
  if (*printer->format != letter) return false;
  printer->format++;
  return true;
}

static int parse_field(Printer *printer) {
  int64_t value = 0;
  if (accept_letter(printer, '*'))
    value = (int32_t)next_argument(printer, 4);
  else
    for (; *printer->format >= '0' && *printer->format <= '9'; printer->format++)
      if (value < MAX_FIELD) value = value * 10 + *printer->format - '0';
  return (int)(value > MAX_FIELD ? MAX_FIELD : value < -MAX_FIELD ? -MAX_FIELD : value);
}

static Shape parse_length(Printer *printer) {
  if (accept_letter(printer, 'h')) return type_shape(accept_letter(printer, 'h') ? S8 : S16, 0);
  size_t length = strspn(printer->format, "lzjtL");
  printer->format += length;
  return type_shape(length ? S64 : S32, 0);
}

static void print_string(Printer *printer, const char *conversion, int width, int precision) {
  Value address = next_argument(printer, 8);
  char *text = address ? read_string(printer->warp, printer->lane, address,
                                     precision < 0 ? SIZE_MAX : (size_t)precision)
                       : NULL;
  printer->faulted |= address && !text;
  if (!printer->faulted) printf(conversion, width, precision, text ? text : "(null)");
  free(text);
}

static void print_conversion(Printer *printer) {
  const char *start = printer->format++;
  char conversion[16] = "%", *end = conversion + 1;
  for (; *printer->format && strchr("-+ #0", *printer->format); printer->format++)
    if (!strchr(conversion, *printer->format)) *end++ = *printer->format;
  int width = parse_field(printer);
  int precision = accept_letter(printer, '.') ? parse_field(printer) : -1;
  Shape shape = parse_length(printer);
  char letter = *printer->format;
  if (!letter || !strchr("diouxXcpsfFeEgGaA", letter)) {
    printer->format += letter == '%';
    fwrite(start, 1, letter == '%' ? 1 : (size_t)(printer->format - start), stdout);
    return;
  }
  printer->format++;
  bool is_integer = strchr("diouxX", letter);
  *stpcpy(end, is_integer ? "*.*ll" : strchr("cp", letter) ? "*" : "*.*") = letter;
  if (letter == 's') {
    print_string(printer, conversion, width, precision);
    return;
  }
  Value value = next_argument(printer, (is_integer && shape.bits < 64) || letter == 'c' ? 4 : 8);
  if (printer->faulted) return;
  if (letter == 'c')
    printf(conversion, width, (int)value);
  else if (letter == 'p')
    printf(conversion, width, (void *)(uintptr_t)value);
  else if (!is_integer)
    printf(conversion, width, precision, as_f64(value));
  else
    printf(conversion, width, precision,
           (unsigned long long)(strchr("di", letter) ? extend(shape, value) : value & shape.mask));
}

/* Returns how many arguments it took, or -1 for no format, as a GPU does. */
static Value print_lane(Printer *printer, uint64_t address) {
  if (!address) return UINT64_MAX;
  char *format = read_string(printer->warp, printer->lane, address, SIZE_MAX);
  printer->faulted = !format;
  for (printer->format = format; !printer->faulted && *printer->format;) {
    size_t plain = strcspn(printer->format, "%");
    fwrite(printer->format, 1, plain, stdout);
    printer->format += plain;
    if (*printer->format) print_conversion(printer);
  }
  free(format);
  return printer->count;
}

Flow execute_printf(Warp *warp, const Instruction *instruction) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return warp_fail(warp, first_lane(warp->active), error_no_memory());
  locale_t host_locale = uselocale(plain);
  warp->grid->printed = true;
  Flow flow = FLOW_NEXT;
  flockfile(stdout);
  EACH_LANE (lane, warp->active) {
    Printer printer = {warp, lane, .arguments = list_row(warp, instruction, 1)[lane]};
    Value count = print_lane(&printer, list_row(warp, instruction, 0)[lane]);
    if (instruction->outputs) list_row(warp, instruction, 2)[lane] = count;
    if (!printer.faulted) continue;
    flow = FLOW_FAULT;
    break;
  }
  funlockfile(stdout);
  uselocale(host_locale);
  freelocale(plain);
  return flow;
}
