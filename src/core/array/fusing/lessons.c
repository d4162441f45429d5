/* Lessons fade, so that a value which is looked at now and then is not stored each time. */
#include "core/array/fusing/lessons.h"

enum { FULL_CREDIT = 16 };

static Lesson *lesson_for(Lessons *lessons, uint64_t hash) {
  return &lessons->items[(hash >> 32) % LESSON_COUNT];
}

void lessons_learn(Lessons *lessons, Topic topic) {
  if (!topic.hash) return;
  Lesson *lesson = lesson_for(lessons, topic.hash);
  if (lesson->hash != topic.hash) *lesson = (Lesson){.hash = topic.hash};
  int place = 0;
  for (int i = 0; i < LESSON_ITEMS; i++)
    if (lesson->credits[i] < lesson->credits[place]) place = i;
  for (int i = 0; i < LESSON_ITEMS; i++)
    if (lesson->credits[i] && lesson->ages[i] == topic.age) place = i;
  lesson->ages[place] = topic.age;
  lesson->credits[place] = FULL_CREDIT;
}

int lessons_recall(Lessons *lessons, uint64_t hash, uint32_t ages[LESSON_ITEMS]) {
  Lesson *lesson = lesson_for(lessons, hash);
  int count = 0;
  for (int i = 0; lesson->hash == hash && i < LESSON_ITEMS; i++) {
    if (!lesson->credits[i]) continue;
    lesson->credits[i]--;
    ages[count++] = lesson->ages[i];
  }
  return count;
}
