/* The least that a CUDA process can do: open a context, and end. */
#include "peer.h"

int main(void) {
  open_context();
  return 0;
}
