/* What each expression should store beside its result, since it was needed later last time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LESSON_COUNT = 1024, LESSON_ITEMS = 6 };

/* One value of an expression, named so that its like is found in the next round of a loop whatever
 * has been stored meanwhile. A hash of 0 stands for none. */
typedef struct Topic {
  uint64_t hash; /* of the last steps of the newest result */
  uint32_t age;  /* how many steps before that it was recorded */
} Topic;

typedef struct Lesson {
  uint64_t hash;
  uint32_t ages[LESSON_ITEMS];
  uint8_t credits[LESSON_ITEMS]; /* how many more times each is stored with no use for it */
} Lesson;

/* By hash; a newcomer evicts. */
typedef struct Lessons {
  Lesson items[LESSON_COUNT];
} Lessons;

/* The value has been needed after its kernel. */
void lessons_learn(Lessons *lessons, Topic topic);

/* For one more run of the expression: lists the ages to store, and returns how many. */
int lessons_recall(Lessons *lessons, uint64_t hash, uint32_t ages[LESSON_ITEMS]);
