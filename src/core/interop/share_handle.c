/* A handle is a prefix and then, in hexadecimal, the used part of a Record. Both ends are on one
 * machine, so its byte order serves. */
#include "core/interop/share_handle.h"

#include "core/interop/pointer.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PREFIX "luacuda1:"

static const char DIGITS[] = "0123456789abcdef", SPACES[] = " \t\r\n";

typedef struct Record {
  uint64_t checksum; /* of all that follows */
  CUipcMemHandle memory;
  CUuuid device;
  uint64_t offset;
  uint16_t dtype, rank;
  uint32_t read_only;
  struct {
    int64_t length, stride;
  } axes[MAX_DIMENSIONS];
} Record;

_Static_assert(sizeof PREFIX + 2 * sizeof(Record) <= sizeof(ShareHandle), "a handle must fit");

static size_t used_size(const Record *record) {
  return offsetof(Record, axes) + record->rank * sizeof *record->axes;
}

static uint64_t checksum_of(const Record *record, size_t size) {
  if (size < offsetof(Record, axes)) __builtin_unreachable();
  return XXH3_64bits((const char *)record + sizeof record->checksum,
                     size - sizeof record->checksum);
}

ShareHandle share_handle_encode(const Shared *shared) {
  const Buffer *layout = &shared->layout;
  Record record = {.memory = shared->memory,
                   .device = shared->device,
                   .offset = layout->address,
                   .dtype = (uint16_t)layout->dtype,
                   .rank = (uint16_t)layout->shape.rank,
                   .read_only = shared->read_only};
  for (int axis = 0; axis < record.rank; axis++) {
    record.axes[axis].length = layout->shape.lengths[axis];
    record.axes[axis].stride = layout->strides[axis];
  }
  record.checksum = checksum_of(&record, used_size(&record));

  ShareHandle handle = {PREFIX};
  char *digit = handle.text + strlen(PREFIX);
  const uint8_t *bytes = (const uint8_t *)&record;
  for (size_t i = 0; i < used_size(&record); i++) {
    *digit++ = DIGITS[bytes[i] >> 4];
    *digit++ = DIGITS[bytes[i] & 15];
  }
  return handle;
}

static bool is_space(char character) { return character && strchr(SPACES, character); }

static Bytes trim(Bytes text) {
  while (text.size && is_space(text.data[text.size - 1])) text.size--;
  while (text.size && is_space(*text.data)) text = (Bytes){text.data + 1, text.size - 1};
  return text;
}

static bool read_record(const char *digits, size_t count, Record *record) {
  size_t size = count / 2;
  *record = (Record){0};
  if (count % 2 || size > sizeof *record) return false;
  uint8_t *bytes = (uint8_t *)record;
  for (size_t i = 0; i < count; i++) {
    const char *digit = memchr(DIGITS, digits[i], sizeof DIGITS - 1);
    if (!digit) return false;
    bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit - DIGITS));
  }
  return size == used_size(record) && record->checksum == checksum_of(record, size) &&
         record->dtype < DTYPE_COUNT && record->read_only <= 1;
}

Error *share_handle_decode(Bytes text, Shared *shared) {
  text = trim(bytes_without_byte_order_mark(text));
  if (!bytes_start_with(text, PREFIX))
    return error_new("this is no sharing handle of this version of luacuda: x:share() gives one, "
                     "which starts with '" PREFIX "'");
  Record record;
  if (!read_record(text.data + strlen(PREFIX), text.size - strlen(PREFIX), &record))
    return error_new("the sharing handle is damaged or cut short");

  *shared = (Shared){record.memory,
                     record.device,
                     record.read_only,
                     {.address = record.offset, .dtype = record.dtype, .shape.rank = record.rank}};
  for (int axis = 0; axis < record.rank; axis++) {
    shared->layout.shape.lengths[axis] = record.axes[axis].length;
    shared->layout.strides[axis] = record.axes[axis].stride;
  }
  return error_prefix(buffer_check_layout(&shared->layout), "the sharing handle is damaged");
}
