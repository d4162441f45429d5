/* Circular lists whose links live inside their members. A link in no list points to itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Link {
  struct Link *previous, *next;
} Link;

#define LIST_MEMBER(link, Type, field) ((Type *)(void *)((char *)(link)-offsetof(Type, field)))

/* The body may remove `link`, and no other. */
#define LIST_EACH(link, list)                                                                      \
  for (Link * (link) = (list)->next, *following = (link)->next; (link) != (list);                  \
       (link) = following, following = (link)->next)

static inline void list_init(Link *link) { link->previous = link->next = link; }

static inline bool list_is_empty(const Link *list) { return list->next == list; }

static inline void list_append(Link *list, Link *link) {
  *link = (Link){list->previous, list};
  list->previous->next = link;
  list->previous = link;
}

static inline void list_remove(Link *link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  list_init(link);
}

/* These unlink one end of a list that is not empty, and return it. */
static inline Link *list_take_first(Link *list) {
  Link *link = list->next;
  (list->next = link->next)->previous = list;
  list_init(link);
  return link;
}

static inline Link *list_take_last(Link *list) {
  Link *link = list->previous;
  (list->previous = link->previous)->next = list;
  list_init(link);
  return link;
}

/* From whatever list it is in to the end of this one. */
static inline void list_move(Link *list, Link *link) {
  list_remove(link);
  list_append(list, link);
}
