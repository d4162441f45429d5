/* The names that messages use: what the programmer wrote, where a mangled name plainly holds it. */
#include "cpu/ptx/parse/loader.h"

/* Reads a length, and the identifier that it measures, from the start of `rest`. */
static bool take_identifier(Token *rest, Token *identifier) {
  uint32_t digits = 0;
  uint64_t length = 0;
  while (digits < rest->length && length < rest->length && rest->text[digits] >= '0' &&
         rest->text[digits] <= '9')
    length = length * 10 + (uint64_t)(rest->text[digits++] - '0');
  if (!length || digits + length > rest->length) return false;
  *identifier = (Token){rest->text + digits, (uint32_t)length};
  *rest = (Token){identifier->text + length, rest->length - digits - identifier->length};
  return true;
}

/* A function's own variable is _ZZ<function>E<length><name>, and perhaps _<number>. */
static Token local_name(const Token *name) {
  for (uint32_t at = name->length; at-- > 0;) {
    Token rest = {name->text + at + 1, name->length - at - 1}, identifier;
    if (name->text[at] == 'E' && take_identifier(&rest, &identifier) &&
        (!rest.length || *rest.text == '_'))
      return identifier;
  }
  return *name;
}

const char *load_keep_plain_name(Loader *loader, const Token *name) {
  Token plain = *name;
  if (token_starts_with(name, "_ZZ")) {
    plain = local_name(name);
  } else if (token_starts_with(name, "_Z")) {
    bool is_nested = token_starts_with(name, "_ZN");
    uint32_t prefix = is_nested || token_starts_with(name, "_ZL") ? 3 : 2;
    Token rest = {name->text + prefix, name->length - prefix};
    while (take_identifier(&rest, &plain) && is_nested) continue;
  }
  return load_keep_text(loader, plain.text, plain.length);
}
