/* A loan is two allocations over one range. Scripts hold the outer one, so a reclaim can revoke it
 * and let go of the inner one, whose end is the end of the loan. */
#include "core/interop/loan.h"

#include "core/interop/host_stream.h"
#include "core/interop/pointer.h"

#include <search.h>
#include <stdlib.h>

/* A runtime's loans that have not ended. */
typedef struct Loans {
  void *named;         /* a tsearch tree of those that can be reclaimed */
  Link lent, subloans; /* the host's loans, and scripts' wrappings of them */
} Loans;

static void open_loans(void *attachment, void *runtime) {
  (void)runtime;
  Loans *loans = attachment;
  list_init(&loans->lent);
  list_init(&loans->subloans);
}

static const AttachmentType LOANS = {sizeof(Loans), {[ON_ATTACH] = open_loans}};

/* NULL until the first loan. */
static Loans *loans_of(const Runtime *runtime) {
  return attachment_find(runtime->attachments, &LOANS);
}

typedef struct Loan {
  Allocation allocation;
  Allocation *memory; /* held; NULL once the loan has ended */
  uint64_t serial;    /* its key in Loans.named, which holds a reference; or 0 */
  Link link;          /* in Loans.lent or Loans.subloans, until it has ended */
} Loan;

typedef struct Release {
  void (*function)(void *context);
  void *context;
} Release;

static int compare_serials(const void *a, const void *b) {
  uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
  return (first > second) - (first < second);
}

/* Returns the inner allocation, for the caller to release. */
static Resource *end_loan(Loan *loan) {
  Resource *resource = &loan->allocation.resource, *memory = &loan->memory->resource;
  resource->revoked = true;
  loan->memory = NULL;
  list_remove(&loan->link);
  if (loan->serial) {
    tdelete(&loan->serial, &loans_of(resource->device->runtime)->named, compare_serials);
    resource_release(resource);
  }
  return memory;
}

static void dispose_loan(Resource *resource) {
  Loan *loan = (Loan *)resource;
  if (loan->memory) resource_release(end_loan(loan));
  if (loan->allocation.parent) resource_release(loan->allocation.parent);
}

static const ResourceType LOAN = {"buffer", dispose_loan, .disposes_in_order = true};

/* Puts the outer allocation around the buffer's, and in `list`. On failure the buffer is released.
 */
static Error *enclose(Buffer *buffer, Link *list) {
  Allocation *memory = buffer->allocation;
  Loan *loan = malloc(sizeof *loan);
  if (!loan) {
    buffer_release(buffer);
    return error_no_memory();
  }
  /* It may outlive the loan, so it holds a parent only for the sake of that one's history. */
  bool is_foreign = memory->resource.history == &buffer_device(buffer)->runtime->foreign;
  Resource *parent = is_foreign ? NULL : memory->parent;
  *loan =
      (Loan){.allocation = {.placement = memory->placement, .host = memory->host, .parent = parent},
             .memory = memory};
  list_append(list, &loan->link);
  Resource *resource = &loan->allocation.resource;
  resource_init(resource, &LOAN, memory->resource.device);
  resource->range = memory->resource.range;
  resource->read_only = memory->resource.read_only;
  resource->history = memory->resource.history;
  if (parent) resource_retain(parent);
  buffer->allocation = &loan->allocation;
  return NULL;
}

Error *loan_create(Device *device, Buffer *buffer, bool read_only, CUstream stream) {
  Loans *loans = attachment_get(&device->runtime->attachments, &LOANS, device->runtime);
  if (!loans) return error_no_memory();
  TRY(buffer_wrap(device, buffer, (Borrowing){.read_only = read_only}));
  Error *error = host_stream_hand_over(stream, buffer_use(buffer, ACCESS_WRITE));
  if (error) buffer_release(buffer);
  return error ?: enclose(buffer, &loans->lent);
}

/* What is true of at least one of the host's loans that overlap a range. */
typedef struct Overlap {
  bool can_be_reclaimed, is_read_only;
  bool is_writable; /* and holds all of the range */
} Overlap;

static Overlap survey_loans(Loans *loans, Range range) {
  Overlap overlap = {0};
  LIST_EACH (link, &loans->lent) {
    const Loan *loan = LIST_MEMBER(link, Loan, link);
    const Resource *resource = &loan->allocation.resource;
    if (!ranges_overlap(resource->range, range)) continue;
    overlap.can_be_reclaimed |= loan->serial != 0;
    overlap.is_read_only |= resource->read_only;
    overlap.is_writable |= !resource->read_only && resource->range.begin <= range.begin &&
                           range.end <= resource->range.end;
  }
  return overlap;
}

Error *loan_wrap(Device *device, Buffer *buffer, bool read_only) {
  TRY(buffer_wrap(device, buffer, (Borrowing){.read_only = read_only, .extends_loan = true}));
  Loans *loans = loans_of(device->runtime);
  if (!loans || !buffer->size) return NULL;
  Overlap overlap = survey_loans(loans, buffer->range);
  buffer->allocation->resource.read_only |= overlap.is_read_only && !overlap.is_writable;
  return overlap.can_be_reclaimed ? enclose(buffer, &loans->subloans) : NULL;
}

static bool name_loan(Loan *loan, uint64_t *serial) {
  Runtime *runtime = loan->allocation.resource.device->runtime;
  loan->serial = runtime_serial(runtime);
  if (tsearch(&loan->serial, &loans_of(runtime)->named, compare_serials))
    resource_retain(&loan->allocation.resource);
  else
    loan->serial = 0;
  return (*serial = loan->serial) != 0;
}

static void run_release(Allocation *memory, void *context) {
  (void)memory;
  Release *release = context;
  release->function(release->context);
  free(release);
}

Error *loan_agree(Allocation *loan, LoanTerms terms) {
  Release *release = NULL;
  if (terms.release && !(release = malloc(sizeof *release))) return error_no_memory();
  if (terms.serial && !name_loan((Loan *)loan, terms.serial)) {
    free(release);
    return error_no_memory();
  }
  if (!release) return NULL;
  *release = (Release){terms.release, terms.context};
  allocation_on_release(loan_memory(loan), run_release, release, terms.pacer);
  return NULL;
}

/* Ending one can dispose of others, so they are gathered first. */
static void end_subloans(Loans *loans, Range range) {
  Link ending;
  list_init(&ending);
  for (Link *link = loans->subloans.next, *next; link != &loans->subloans; link = next) {
    next = link->next;
    if (ranges_overlap(LIST_MEMBER(link, Loan, link)->allocation.resource.range, range))
      list_move(&ending, link);
  }
  while (!list_is_empty(&ending))
    resource_release(end_loan(LIST_MEMBER(list_take_first(&ending), Loan, link)));
}

Error *loan_reclaim(Runtime *runtime, uint64_t serial, CUstream stream) {
  Loans *loans = loans_of(runtime);
  uint64_t **found = loans ? tfind(&serial, &loans->named, compare_serials) : NULL;
  if (!found) return NULL;
  Loan *loan = LIST_MEMBER(*found, Loan, serial);
  Error *error = host_stream_take_over(stream, resource_use(&loan->memory->resource, ACCESS_WRITE));
  end_subloans(loans, loan->memory->resource.range);
  resource_release_lazily(end_loan(loan));
  return error;
}

Allocation *loan_memory(Allocation *allocation) {
  return allocation->resource.type == &LOAN ? ((Loan *)allocation)->memory : allocation;
}
