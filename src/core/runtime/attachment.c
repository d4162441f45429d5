/* Lists of attachments. */
#include "core/runtime/attachment.h"

#include <stdlib.h>

static void notify(Attachment *attachment, Occasion occasion, void *owner) {
  if (attachment->type->hooks[occasion])
    attachment->type->hooks[occasion](attachment->contents, owner);
}

void *attachment_add(Attachment **list, const AttachmentType *type, void *owner) {
  Attachment *attachment = calloc(1, sizeof *attachment + type->size);
  if (!attachment) return NULL;
  attachment->type = type;
  attachment->next = *list;
  *list = attachment;
  notify(attachment, ON_ATTACH, owner);
  return attachment->contents;
}

void attachments_notify(Attachment *list, Occasion occasion, void *owner) {
  for (; list; list = list->next) notify(list, occasion, owner);
}

void attachments_free(Attachment **list) {
  for (Attachment *attachment; (attachment = *list); free(attachment)) *list = attachment->next;
}
